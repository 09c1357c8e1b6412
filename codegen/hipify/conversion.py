"""Judges one run of hipify-clang, whose exit status says little."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from codegen.hipify.portability import Portability
from codegen.hipify.tool import Tool

_GUARD = "put it under #ifndef __HIP_PLATFORM_AMD__, with another way after #else"
_LEFT_AS_IT_WAS = re.compile(
    r"(?:Only '\w+' version of )?'([^']+)' is (?:unsupported|experimental|supported in '\w+'; to hipify)"
)
_REMEDIES = {
    "file not found": "name its folder with -I or CPATH",
    "LLVM to work with not found": "name clang's resource folder with --clang-resource-dir",
    "cannot find CUDA": "name the toolkit with --cuda-path or CUDA_PATH",
}


@dataclass(frozen=True)
class Conversion:
    text: str | None  # only if there are no faults
    faults: list[str]
    notices: list[str]


@dataclass(frozen=True)
class Converter:
    tool: Tool
    includes: Sequence[Path] = ()
    defines: Sequence[str] = ()
    allowed: Collection[str] = ()  # names that the user's HIP has, although the tool does not know it

    def convert(self, text: str, file: str, place_of: Callable[[int], object | None]) -> Conversion:
        """`place_of` gives the user's name for a line of the text, or None if it is not theirs."""
        run, source = self.tool.run(text, self.includes, self.defines), Portability(text)
        faults, notices = [], []

        def matters(line: int) -> bool:
            return place_of(line) is not None and source.reaches_amd(line)

        for said in run.diagnostics:
            place, message = (said.line and place_of(said.line)) or file, said.message.rstrip(".")
            if said.is_error:
                remedy = next((one for cause, one in _REMEDIES.items() if cause in message), "it must compile as CUDA")
                faults.append(f"{place}: {message}; {remedy}")
            elif said.line and not matters(said.line):
                continue
            elif not (left := _LEFT_AS_IT_WAS.match(message)):
                notices.append(f"{place}: {message}")
            elif left[1] not in self.allowed:
                remedy = f"{_GUARD}, or pass --allow {left[1]} if your HIP has it"
                faults.append(f"{place}: hipify-clang cannot convert '{left[1]}'; {remedy}")
        if run.text is None and not any(said.is_error for said in run.diagnostics):
            faults.append(f"{file}: hipify-clang {run.ending}")
        for line in filter(matters, source.inline_ptx()):
            faults.append(f"{place_of(line)}: an AMD GPU cannot run inline PTX; {_GUARD}")
        for line in filter(matters, () if "__CUDA_ARCH__" in self.allowed else source.device_tests()):
            remedy = "test __HIP_DEVICE_COMPILE__ too, or pass --allow __CUDA_ARCH__ if the other branch suits AMD"
            faults.append(f"{place_of(line)}: on AMD, device code would take the host's side of this test; {remedy}")
        return Conversion(None if faults else run.text, [*dict.fromkeys(faults)], [*dict.fromkeys(notices)])

"""Converts one text, and judges the result, since hipify-clang's exit status says little."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from codegen.errors import Place
from codegen.hipify.mending import mend
from codegen.hipify.portability import Portability
from codegen.hipify.tool import Diagnostic, Tool

_GUARD = "put it under #ifdef __NVCC__, with another way after #else"
_LEFT_AS_IT_WAS = re.compile(
    r"(?:Only '\w+' version of )?'([^']+)' is (?:unsupported|experimental|supported in '\w+'; to hipify)"
)
_REMEDIES = {
    "file not found": "add its folder to CPATH, or to codegen hipify's -I",
    "LLVM to work with not found": "install it whole, or give codegen hipify --clang-resource-dir",
    "cannot find CUDA": "set CUDA_PATH to a whole toolkit",
    "": "clang must be able to compile it as CUDA",
}

PlaceOf = Callable[[int], Place | None]  # the user's name for a line of the text, or None if it is not theirs


@dataclass(frozen=True)
class Conversion:
    text: str | None  # only if there are no faults; it has the same lines
    faults: list[str]
    notices: list[str]


@dataclass(frozen=True)
class Converter:
    tool: Tool
    flags: Sequence[str] = ()  # the compiler's
    allowed: Collection[str] = ()  # names that the user's HIP has, although the tool does not know it

    def convert(self, text: str, file: str, place_of: PlaceOf, *, compiles: bool = True) -> Conversion:
        run = self.tool.convert(text, self.flags, compiles=compiles)
        if errors := [said for said in run.diagnostics if said.is_error]:
            return Conversion(None, [f"{_where(said, place_of, file)}: {_explained(said)}" for said in errors], [])
        if run.text is None:
            return Conversion(None, [f"{file}: hipify-clang {run.ending}"], [])
        result = mend(text, run.text, self.tool.header_for)
        source = Portability(result)

        def matters(line: int | None) -> bool:
            return line is None or (place_of(line) is not None and source.reaches_amd(line))

        heard = [(said, _LEFT_AS_IT_WAS.match(said.message)) for said in run.diagnostics if matters(said.line)]
        left = [*((said.line or 1, name[1]) for said, name in heard if name), *source.leftovers(self.tool.toolkit)]
        faults = [
            f"{place_of(line)}: {fault}" for line, fault in sorted({*self._faults(source, left)}) if matters(line)
        ]
        notices = [f"{_where(said, place_of, file)}: {said.message}" for said, name in heard if not name]
        return Conversion(None if faults else result, faults, notices)

    def _faults(self, source: Portability, left: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        for line, name in left:
            if name not in self.allowed:
                yield line, f"hipify-clang cannot convert '{name}'; {_GUARD}, or pass --allow {name} if your HIP has it"
        for line in source.inline_ptx():
            yield line, f"an AMD GPU cannot run inline PTX; {_GUARD}"
        for line in () if "__CUDA_ARCH__" in self.allowed else source.device_tests():
            remedy = "test __HIP_DEVICE_COMPILE__ too, or pass --allow __CUDA_ARCH__ if the other branch suits AMD"
            yield line, f"on AMD, device code would take the host's side of this test; {remedy}"


def _where(said: Diagnostic, place_of: PlaceOf, file: str) -> str:
    return str((said.line and place_of(said.line)) or file)


def _explained(said: Diagnostic) -> str:
    return f"{said.message.rstrip('.')}; {next(one for cause, one in _REMEDIES.items() if cause in said.message)}"

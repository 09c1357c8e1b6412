"""Finds hipify-clang, and runs it on one text."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen.errors import BuildError
from codegen.hipify.text import INCLUDE
from codegen.hipify.toolkit import Toolkit

SECONDS = 120

_GONE_FROM_CUDA = ("curand_mtgp32_kernel.h", "texture_fetch_functions.h")  # clang's own headers still include them
_DIAGNOSTIC = re.compile(
    r"(?:(?P<file>.+?):(?P<line>\d+):\d+: |\[HIPIFY\] )?(?:fatal )?(?P<level>error|warning): (?P<message>.*)"
)
_INCLUDED = re.compile(r"In file included from (?P<file>.+):(?P<line>\d+):")


@dataclass(frozen=True)
class Diagnostic:
    line: int | None  # of the text; for a fault in a header, the line that includes it
    message: str
    is_error: bool


@dataclass(frozen=True)
class Run:
    text: str | None  # if the tool said that it succeeded, and wrote any
    diagnostics: list[Diagnostic]
    ending: str  # how it ended, as a clause


@dataclass(frozen=True)
class Tool:
    program: Path
    toolkit: Toolkit
    resource_folder: Path | None = None
    seconds: float = SECONDS
    _headers: dict[str, str] = field(default_factory=dict)

    def convert(self, text: str, flags: Sequence[str], *, compiles: bool) -> Run:
        """The result has the same lines. A text that does not compile by itself only has its names replaced."""
        before = ["#include <cuda_runtime.h>"]  # else the tool adds a line for it, wherever the first include is
        before, after = (before, [""]) if compiles else ([*before, "#if 0"], ["#endif"])
        whole = "\n".join([*before, text, *after])
        run = self._run(
            whole, [*flags, *(f"-idirafter{one}" for one in self.toolkit.includes)], _GONE_FROM_CUDA, len(before)
        )
        if run.text is None:
            return run
        if run.text.count("\n") != whole.count("\n"):
            return replace(run, text=None, ending="joined or added lines; keep each CUDA call on one line")
        return replace(run, text="\n".join(run.text.split("\n")[len(before) : -len(after)]))

    def header_for(self, name: str) -> str:
        """HIP's for one of NVIDIA's, or else the same."""
        if name not in self._headers and ".." not in name and not name.startswith("/"):
            answer = self._run(f"#include <{name}>\n", ["-nocudainc", "-nostdinc"], [name], 0).text
            self._headers[name] = [name, *(found[2] for found in INCLUDE.finditer(answer or ""))][-1]
        return self._headers.get(name, name)

    def _run(self, text: str, flags: Sequence[str], empty_headers: Sequence[str], skipped: int) -> Run:
        """In a scratch folder and under a plain name, since the tool takes some names for options."""
        with TemporaryDirectory(prefix="codegen-") as folder:
            scratch = Path(folder)
            for header in (scratch / "empty" / name for name in empty_headers):
                header.parent.mkdir(parents=True, exist_ok=True)
                header.touch()
            (scratch / "codegen-in.cu").write_text(text, encoding="utf-8", errors="surrogateescape")
            # A file, where a pipe would stay open for as long as any child of the tool lives.
            with (scratch / "log").open("w+", errors="replace") as log:
                try:
                    status = subprocess.run(
                        self._command(scratch, flags),
                        env=os.environ | {"TMPDIR": folder},
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        timeout=self.seconds,
                    ).returncode
                except subprocess.TimeoutExpired:
                    return Run(
                        None, [], f"was stopped after {self.seconds:g} s; codegen hipify's --timeout allows more"
                    )
                log.seek(0)
                lines = log.read().splitlines()
            result = scratch / "codegen-out.hip"
            written = status == 0 and result.is_file()
            converted = result.read_text(encoding="utf-8", errors="surrogateescape") if written else None
        return Run(converted, _diagnostics(lines, skipped), _ending(status, lines))

    def _command(self, scratch: Path, flags: Sequence[str]) -> list[str]:
        return [
            str(self.program),
            str(scratch / "codegen-in.cu"),
            f"-o={scratch / 'codegen-out.hip'}",
            f"--cuda-path={self.toolkit.root}",
            *([f"--clang-resource-directory={self.resource_folder.absolute()}"] if self.resource_folder else []),
            "--default-preprocessor",  # else it compiles both sides of every #if at once
            "--amap",  # but it still renames in both
            "--",
            "-std=c++17",
            "-Wno-unknown-cuda-version",
            "-fno-caret-diagnostics",
            "-fno-color-diagnostics",
            *flags,
            f"-idirafter{scratch / 'empty'}",
        ]


def _diagnostics(lines: list[str], skipped: int) -> list[Diagnostic]:
    """The tool names its own copy of the input, in the scratch folder."""
    found, including = [], None
    for line in lines:
        if (chain := _INCLUDED.fullmatch(line)) and "codegen-in.cu" in chain["file"]:
            including = int(chain["line"]) - skipped
        elif match := _DIAGNOSTIC.fullmatch(line):
            is_error = match["level"] == "error"
            if not match["file"]:
                found.append(Diagnostic(None, match["message"], is_error))
            elif "codegen-in.cu" in match["file"]:
                found.append(Diagnostic(max(int(match["line"]) - skipped, 1), match["message"], is_error))
            elif is_error:  # a header's warnings come when it is converted itself
                found.append(Diagnostic(including, f"in {match['file']}:{match['line']}: {match['message']}", True))
    return list(dict.fromkeys(found))


def _ending(status: int, lines: list[str]) -> str:
    if status < 0:
        return f"crashed ({signal.strsignal(-status)}); check that it knows this version of CUDA"
    said = next((f" and said: {line.strip():.200}" for line in lines if line.strip()), "")
    return f"ended with status {status}, wrote nothing{said}; use that of ROCm 6.1 or later"


def find_program(given: str | None) -> Path:
    rocm = Path(os.environ.get("ROCM_PATH") or "/opt/rocm")
    if (
        found := shutil.which(given)
        if given
        else shutil.which("hipify-clang") or shutil.which(rocm / "bin/hipify-clang")
    ):
        return Path(found).absolute()
    cause = f"{given} is not a program" if given else f"hipify-clang is neither on PATH nor in {rocm}/bin"
    raise BuildError(
        f"{cause}; install ROCm's package hipify-clang, or build it from https://github.com/ROCm/HIPIFY, "
        "and name it with --hipify-clang"
    )

"""Finds hipify-clang and CUDA's headers, and runs it on one text."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen.errors import BuildError
from codegen.runtime.build import compiler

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
    cuda: Path
    resource_folder: Path | None = None
    seconds: float = SECONDS

    def run(self, text: str, includes: Sequence[Path], defines: Sequence[str]) -> Run:
        """In a scratch folder and under a plain name, since the tool takes some names for options."""
        with TemporaryDirectory(prefix="codegen-") as folder:
            scratch = Path(folder)
            (scratch / "missing").mkdir()
            for header in _GONE_FROM_CUDA:
                (scratch / "missing" / header).touch()
            (scratch / "codegen-in.cu").write_text(text, encoding="utf-8", errors="surrogateescape")
            # A file, where a pipe would stay open for as long as any child of the tool lives.
            with (scratch / "log").open("w+", errors="replace") as log:
                try:
                    status = subprocess.run(
                        self._command(includes, defines),
                        cwd=scratch,
                        env=os.environ | {"TMPDIR": folder},
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        timeout=self.seconds,
                    ).returncode
                except subprocess.TimeoutExpired:
                    return Run(None, [], f"was stopped after {self.seconds:g} s; allow more with --timeout")
                log.seek(0)
                lines = log.read().splitlines()
            result = scratch / "codegen-out.hip"
            written = status == 0 and result.is_file()
            converted = result.read_text(encoding="utf-8", errors="surrogateescape") if written else None
        return Run(converted, _diagnostics(lines), _ending(status, lines))

    def _command(self, includes: Sequence[Path], defines: Sequence[str]) -> list[str]:
        return [
            str(self.program),
            "codegen-in.cu",
            "-o=codegen-out.hip",
            f"--cuda-path={self.cuda}",
            *([f"--clang-resource-directory={self.resource_folder.absolute()}"] if self.resource_folder else []),
            "--default-preprocessor",  # else it compiles both sides of every #if at once
            "--amap",  # but it still renames in both
            "--",
            "-std=c++17",
            "-Wno-unknown-cuda-version",
            "-fno-caret-diagnostics",
            "-fno-color-diagnostics",
            *(f"-I{folder.absolute()}" for folder in includes),
            *(f"-D{define}" for define in defines),
            f"-idirafter{self.cuda / 'include' / 'cccl'}",  # Thrust and CUB, since CUDA 13
            "-idiraftermissing",
        ]


def _diagnostics(lines: list[str]) -> list[Diagnostic]:
    """The tool names its own copy of the input, in the scratch folder."""
    found, including = [], None
    for line in lines:
        if (chain := _INCLUDED.fullmatch(line)) and "codegen-in.cu" in chain["file"]:
            including = int(chain["line"])
        elif match := _DIAGNOSTIC.fullmatch(line):
            is_error = match["level"] == "error"
            if not match["file"]:
                found.append(Diagnostic(None, match["message"], is_error))
            elif "codegen-in.cu" in match["file"]:
                found.append(Diagnostic(int(match["line"]), match["message"], is_error))
            elif is_error:  # a header's warnings come when it is converted itself
                found.append(Diagnostic(including, f"in {match['file']}:{match['line']}: {match['message']}", True))
    return list(dict.fromkeys(found))


def _ending(status: int, lines: list[str]) -> str:
    if status < 0:
        return f"crashed ({signal.strsignal(-status)}); check --cuda-path, and that it knows this version of CUDA"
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


def find_cuda(given: Path | None) -> Path:
    """With a wrong one, the tool crashes or converts only a part."""
    named = given or os.environ.get("CUDA_PATH") or os.environ.get("CUDA_HOME")
    cuda = Path(named or _beside_nvcc() or "/usr/local/cuda").resolve()
    if not (cuda / "include" / "cuda_runtime.h").is_file():
        raise BuildError(
            f"hipify-clang needs CUDA's headers, but there is no {cuda}/include/cuda_runtime.h; "
            "name the toolkit with --cuda-path or CUDA_PATH"
        )
    return cuda


def _beside_nvcc() -> str | None:
    """Asks nvcc, since the one on PATH is often a link or a script."""
    if not (nvcc := shutil.which(compiler("cuda")[0])):
        return None
    steps = subprocess.run([nvcc, "-dryrun", "-x", "cu", "-c", os.devnull], capture_output=True, errors="replace")
    top = re.search(r"^#\$ TOP=(.*)", steps.stderr, re.MULTILINE)
    return top[1] if top else None

"""Emits a spec into a cache and builds it there with its own Makefile."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from codegen import output
from codegen.errors import BuildError
from codegen.plan.library import Library

_COMPILERS = {"cuda": ("NVCC", "nvcc"), "hip": ("HIPCC", "hipcc"), "host": ("CXX", "g++")}
_FLAGS = ("CXXFLAGS", "NVCCFLAGS", "HIPFLAGS", "LDFLAGS", "HIP_PLATFORM")


def compiler(backend: str) -> tuple[str, str]:
    """The program that the generated Makefile will use, and the variable that names another."""
    variable, default = _COMPILERS[backend]
    return [*os.environ.get(variable, "").split(), default][0], variable


def require_compiler(backend: str, purpose: str) -> None:
    program, variable = compiler(backend)
    if not shutil.which(program):
        raise BuildError(f"{purpose} needs {program}, which is not on PATH; install it, or set {variable}")


def make(folder: Path, *arguments: str, include: Path | None = None, failure: str = "") -> str:
    """Runs the generated Makefile, unaffected by any `make` that runs this process."""
    if not shutil.which("make"):
        raise BuildError("building needs GNU make, which is not on PATH; install it")
    environment = {key: value for key, value in os.environ.items() if key not in ("MAKEFLAGS", "CHECKED", "SANITIZE")}
    environment["CPPFLAGS"] = _preprocessor_flags()
    if include:  # through the environment, a path needs no quoting
        environment["CPATH"] = os.pathsep.join(filter(None, [str(include), environment.get("CPATH")]))
    command = ["make", "--silent", "--no-print-directory", *arguments]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise BuildError(f"{failure or f'the generated code in {folder} does not build'}:\n{result.stderr}")
    return result.stdout + result.stderr


def _preprocessor_flags() -> str:
    """A build runs in a folder of its own, but the user's `-Iinclude` means one here."""
    here = shlex.quote(str(Path.cwd())).replace("$", "$$")
    return re.sub(r"(?<!\S)-I\s*(?=[\w.])", lambda _: f"-I{here}/", os.environ.get("CPPFLAGS", ""))


def include_folder(library: Library, spec_path: Path) -> Path | None:
    """Where a prelude's own headers are looked for."""
    return spec_path.resolve().parent if library.foreign else None


def cache_folder(name: str, *key: object) -> Path:
    """One for each key, and for the compiler flags of the environment."""
    text = repr((key, _preprocessor_flags(), [os.environ.get(flags) for flags in _FLAGS]))
    cache = Path(os.environ.get("CODEGEN_CACHE") or user_cache_path("gpu-codegen")).absolute()
    return cache / f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:24]}"


def build_shared(
    library: Library, files: dict[str, str], spec_path: Path, settings: dict[str, str]
) -> tuple[Path, str]:
    """Returns the shared library and its back end. `settings` are the Makefile's variables."""
    include = include_folder(library, spec_path)
    folder = cache_folder(library.spec.name, files, settings, include)
    variables = [f"{name}={value}" for name, value in settings.items()]
    with FileLock(folder.with_suffix(".lock")):
        output.write(folder, library.spec.name, files, force=True)
        backend = settings.get("BACKEND") or make(folder, "backend", *variables).strip()
        require_compiler(backend, f"the {backend} back end")
        make(folder, "shared", *variables, include=include)
        # A process maps a path only once, so a build with a changed header of the user's needs another.
        built = folder / "build" / backend / f"lib{library.spec.name}.so"
        unique = built.with_name(f"{hashlib.sha256(built.read_bytes()).hexdigest()[:16]}.so")
        if not unique.exists():
            shutil.copyfile(built, unique.with_suffix(".part")).replace(unique)
    return unique, backend

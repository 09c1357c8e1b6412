"""Runs kernels on NumPy arrays, on the host back end or on a GPU."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import codegen
from codegen import output
from codegen.pipeline import generate

ROOT = Path(__file__).parent.parent
TOOLCHAINS = ROOT / "tests" / "toolchains"
HIP_ON_NVIDIA = f"-include {TOOLCHAINS / 'hip5_on_cuda13.h'} -Xcompiler -Wno-deprecated-declarations"
EXAMPLES = sorted((ROOT / "examples").glob("*.toml"))
STANDARD_HEADERS = ["algorithm", "deque", "fstream", "map", "math.h", "memory", "sstream", "string", "vector"]


def _missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(program):
    if not shutil.which(program):
        _missing(f"{program} is not on PATH")


def need_hip_headers():
    if subprocess.run(
        ["g++", "-E", "-xc++", "-include", "hip/hip_version.h", os.devnull], capture_output=True
    ).returncode:
        _missing("HIP's headers are not installed")


def newer_hipcc():
    """The environment for architectures that Debian's hipcc does not know."""
    need("clang++-22")
    if not os.environ.get("ROCM_DEVICE_LIBS"):
        _missing("ROCM_DEVICE_LIBS is not set")
    return {"HIPCC": str(TOOLCHAINS / "hipcc-clang22")}


@cache
def quick():
    """The environment for the quickest host build: Clang, which needs half of GCC's time, with precompiled headers.

    Those hide a missing #include, so each kind of generated code also needs a test that builds without this.
    """
    if not shutil.which("clang++-22"):
        return {"CXXFLAGS": "-O0 -Werror"}
    header = Path(os.environ["CODEGEN_CACHE"], "standard.h")
    compiled = header.with_suffix(".pch")
    with FileLock(header.with_suffix(".lock")):
        if not compiled.exists():
            header.write_text("".join(f"#include <{name}>\n" for name in STANDARD_HEADERS))
            run(
                "clang++-22",
                "-std=c++17",
                "-fPIC",
                "-fpch-instantiate-templates",
                "-xc++-header",
                header,
                "-o",
                compiled,
            )
    return {"CXX": "clang++-22", "CXXFLAGS": f"-O0 -Werror -include-pch {shlex.quote(str(compiled))}"}


@cache
def has_gpu():
    return (
        bool(shutil.which("nvidia-smi")) and subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
    )


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(*command, cwd=None, ok=True, env=None):
    environment = {key: value for key, value in os.environ.items() if key != "MAKEFLAGS"} | (env or {})
    result = subprocess.run([*map(str, command)], cwd=cwd, env=environment, capture_output=True, text=True)
    assert (result.returncode == 0) == ok, result.stdout + result.stderr
    return result


def command(*arguments, cwd=None, ok=True, env=None):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return run(sys.executable, "-m", "codegen", *arguments, cwd=cwd, ok=ok, env={"PYTHONPATH": path} | (env or {}))


def write_spec(folder, text, name="spec"):
    path = folder / f"{name}.toml"
    path.write_text(text, encoding="utf-8")
    return path


def emitted(folder, text, name="spec"):
    output.write(folder, name, generate(write_spec(folder, text, name))[1])
    return folder


def kernel(body, args, loops="i", extra="", name="k"):
    """A kernel's TOML, with a loop for each letter. The body stands on line 3, and `extra` starts on line 5."""
    pairs = ", ".join(f'{key} = "{value}"' for key, value in args.items())
    return f"[kernels.{name}]\nloops = {list(loops)}\nbody = '''{body}'''\nargs = {{ {pairs} }}\n{extra}\n"


def aligned(count, dtype):
    """Uninitialised memory that starts on a 256-byte boundary."""
    size = np.dtype(dtype).itemsize
    raw = np.empty(count * size + 256, np.uint8)
    start = -raw.ctypes.data % 256
    return raw[start : start + count * size].view(dtype)


def strided(memory, offset, shape, strides):
    size = memory.itemsize
    return np.ndarray(shape, memory.dtype, memory, offset * size, [stride * size for stride in strides])


@dataclass(frozen=True)
class Machine:
    folder: Path
    backend: str
    source: str = "cu"
    warp: int = 32

    def load(self, spec, flags="", gcc=False, small_box=0, **options):
        """`flags` are nvcc's. On the host, GCC optimises the .cu of an example, or on request; the rest build quickly."""
        gcc = self.source == "cu" and (gcc or spec in EXAMPLES)
        return _load(self, spec, flags, gcc, small_box, tuple(options.items()))

    def call(self, function, /, *positional, **args):
        """On a GPU, each array's whole allocation goes there and back, so that guard zones and aliasing do too."""
        if self.backend == "host":
            return function(*positional, **args)
        import cupy

        copies = {}

        def upload(value):
            if isinstance(value, codegen.Ghosted):
                return codegen.Ghosted(upload(value.array), value.first)
            if isinstance(value, list):
                return [upload(one) for one in value]
            if not isinstance(value, np.ndarray):
                return value
            owner = value
            while getattr(owner, "base", None) is not None:
                owner = owner.base
            if id(owner) not in copies:
                host = owner.reshape(-1, order="A").view(np.uint8)
                device = cupy.empty(host.size + 256, cupy.uint8)[host.ctypes.data % 256 :][: host.size]
                device.set(host)
                copies[id(owner)] = host, device
            host, device = copies[id(owner)]
            memory = cupy.cuda.UnownedMemory(device.data.ptr, max(host.size, 1), device, device.device.id)
            pointer = cupy.cuda.MemoryPointer(memory, value.ctypes.data - host.ctypes.data if value.size else 0)
            return cupy.ndarray(value.shape, value.dtype, pointer, value.strides)

        try:
            return function(*map(upload, positional), **{name: upload(value) for name, value in args.items()})
        finally:
            for host, device in copies.values():
                host[...] = device.get()


@cache
def _load(machine, spec, flags, gcc, small_box, options):
    if isinstance(spec, str):
        folder = machine.folder / hashlib.sha256(spec.encode()).hexdigest()[:12]
        folder.mkdir(exist_ok=True)
        spec = write_spec(folder, spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CPPFLAGS", f"-D{spec.stem.upper()}_SMALL_BOX={small_box}")  # 0 lets small tests reach the tiles
        for name, value in ({"CXXFLAGS": "-O1 -Werror"} if gcc else quick()).items():
            patch.setenv(name, value)
        patch.setenv("NVCCFLAGS", f"{flags} {HIP_ON_NVIDIA}" if machine.source == "hip" else flags)
        return codegen.load(spec, machine.backend, source=machine.source, warp=machine.warp, **dict(options))

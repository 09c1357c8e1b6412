"""The libraries that are timed, and the check that each passes first."""

import ctypes
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch

import codegen
from bench.timing import BUILD, ROOT, nvcc

Tensor = Any
TUNED = ROOT / "bench" / "tuned"


@cache
def peers(source: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(nvcc(f"{source}.so", "-shared", "-Xcompiler", "-fPIC", ROOT / "bench" / f"{source}.cu")))


@cache
def example(name: str) -> Any:
    return codegen.load(ROOT / "examples" / f"{name}.toml", "cuda")


@cache
def tuned(name: str) -> Any:
    """The example with what `python -m bench.tune` found for it."""
    return codegen.load(beside_its_tuning(name), "cuda")


def beside_its_tuning(name: str) -> Path:
    folder = BUILD / "tuned"
    folder.mkdir(parents=True, exist_ok=True)
    for found in TUNED.glob(f"{name}.tuned.toml"):
        shutil.copy(found, folder)
    return Path(shutil.copy(ROOT / "examples" / f"{name}.toml", folder))


def call_peer(function: Any, size: object, arrays: dict[str, Tensor], block: tuple[int, int, int] = (1, 1, 1)) -> None:
    pointers = (ctypes.c_void_p * len(arrays))(*(array.data_ptr() for array in arrays.values()))
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    if status := function(size, (ctypes.c_uint * 3)(*block), stream, pointers):
        raise RuntimeError(f"{function.__name__} failed with CUDA error {status}")


def first_index_fastest(arrays: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: array.permute([*reversed(range(array.ndim))]) for name, array in arrays.items()}


def checked(work: Callable[[], object], output: Tensor, expected: Tensor, epsilons: int = 64) -> Callable[[], object]:
    """Returns the work, once it has turned a poisoned output into the expected one."""
    floating = output.dtype.is_floating_point
    output.fill_(float("nan") if floating else 0)
    work()
    tolerance = epsilons * torch.finfo(output.dtype).eps if floating else 0
    torch.testing.assert_close(output, expected, rtol=tolerance, atol=tolerance)
    return work


def result(ours: float, times: dict[str, float], floor: float, variant: str) -> dict[str, Any]:
    return {
        "ms": round(ours, 5),
        "roof_fraction": round(floor / ours, 4),
        "speedup": round(min(times.values()) / ours, 4),
        "variant": variant,
        "peers": {peer: round(time, 5) for peer, time in times.items()},
    }

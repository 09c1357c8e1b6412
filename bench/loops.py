"""Times a workload and its peers, each after its result has been checked."""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

import codegen
from bench.timing import ROOT, milliseconds, nvcc
from bench.workloads import Workload

_LINES = [(threads, 1, 1) for threads in (128, 256, 512, 1024)]
_BLOCKS = [(128, 1, 1), (256, 1, 1), (128, 2, 1), (64, 4, 1), (32, 8, 1), (64, 2, 2), (32, 4, 2), (128, 2, 2)]


@cache
def peers() -> ctypes.CDLL:
    return ctypes.CDLL(str(nvcc("peers.so", "-shared", "-Xcompiler", "-fPIC", ROOT / "bench" / "peers.cu")))


@cache
def example(name: str) -> Any:
    return codegen.load(ROOT / "examples" / f"{name}.toml", "cuda")


def _call_peer(function: Any, workload: Workload, arrays: dict[str, Any], block: tuple[int, int, int]) -> None:
    pointers = (ctypes.c_void_p * len(arrays))(*(array.data_ptr() for array in arrays.values()))
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    if status := function(workload.size, (ctypes.c_uint * 3)(*block), stream, pointers):
        raise RuntimeError(f"a peer of {workload.name} failed with CUDA error {status}")


def measure(workload: Workload, roof: float, *, with_torch: bool) -> dict[str, Any]:
    arrays = workload.allocate()
    output = workload.interior(arrays[workload.output])
    inputs = [array for name, array in arrays.items() if name != workload.output]
    expected = workload.formula(*inputs)

    def checked_time(work: Callable[[], object]) -> float:
        output.fill_(float("nan") if workload.dtype.is_floating_point else 0)
        work()
        tolerance = 64 * torch.finfo(workload.dtype).eps if workload.dtype.is_floating_point else 0
        torch.testing.assert_close(output, expected, rtol=tolerance, atol=tolerance)
        return milliseconds(work)

    library = example(workload.example)
    views = {name: array.permute(*reversed(range(array.ndim))) for name, array in arrays.items()}
    ours = checked_time(partial(getattr(library, workload.kernel), workload.box, **views, **workload.scalars))

    times = {}
    for peer, blocks in (("plain", _LINES if workload.loops == 1 else _BLOCKS), ("cub", _LINES[:1])):
        if function := getattr(peers(), f"{peer}_{workload.name}", None):
            times[peer] = min(checked_time(partial(_call_peer, function, workload, arrays, one)) for one in blocks)
    if with_torch:
        # Into an array of its own: asked to write the interior of another, it copies the halo too.
        compiled = torch.compile(workload.formula, dynamic=False)
        torch.testing.assert_close(compiled(*inputs), expected, rtol=1e-4, atol=1e-4)
        times["torch.compile"] = milliseconds(partial(compiled, *inputs))
    return {
        "ms": round(ours, 5),
        "roof_fraction": round(workload.bytes / roof / ours, 4),
        "speedup": round(min(times.values()) / ours, 4),
        "variant": library.last_variant(),
        "peers": {peer: round(time, 5) for peer, time in times.items()},
    }

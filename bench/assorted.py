"""Times the default schedule of examples/assorted.toml beside the tuned one and plain CUDA."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from bench.contenders import Tensor, call_peer, example, first_index_fastest, peers, result, tuned
from bench.timing import ROOT, milliseconds
from codegen.spec.model import Arg, Kernel
from codegen.spec.reader import read_spec

_HALOS = {"filter": 8, "advect": 4, "smooth": 2} | dict.fromkeys(
    ("sobel", "divergence", "curl", "diffuse", "conserve"), 1
)
_SHORT_LOOPS = {"conserve": (5,)}  # the first ones, which have no halo
_SCALAR = 0.75
_BLOCKS = {
    1: [(threads, 1, 1) for threads in (128, 256, 512, 1024)],
    2: [(128, 1, 1), (256, 1, 1), (512, 1, 1), (128, 2, 1), (64, 4, 1), (32, 8, 1), (16, 16, 1)],
    3: [(128, 1, 1), (256, 1, 1), (128, 2, 1), (64, 4, 1), (32, 8, 1), (64, 2, 2), (32, 4, 2), (128, 2, 2)],
}


@dataclass(frozen=True)
class Case:
    kernel: Kernel

    @property
    def short(self) -> tuple[int, ...]:
        return _SHORT_LOOPS.get(self.kernel.name, ())

    @property
    def long_loops(self) -> int:
        return len(self.kernel.loops) - len(self.short)

    def shape(self, array: Arg, n: int) -> list[int]:
        return [extent or n for extent in array.extents]

    def bytes(self, n: int) -> int:
        dtypes = self.kernel.instances[0].dtypes
        passes = {array: 2 if array.intent == "inout" else 1 for array in self.kernel.arrays}
        return sum(count * dtypes[a.name].size * math.prod(self.shape(a, n)) for a, count in passes.items())

    @property
    def sizes(self) -> dict[str, int]:
        """Points along each loop: 64^3 in all, an odd number for about 300 MiB, and an even one for about 1 GiB."""
        long = 10**6
        per_point, root = self.bytes(long) / long**self.long_loops, 1 / self.long_loops
        multiple = 8 if self.long_loops < 5 else 2
        return {
            "small": round((64**3 / math.prod(self.short)) ** root),
            "odd": round(((300 << 20) / per_point) ** root) | 1,
            "large": round((2**30 / per_point) ** root / multiple) * multiple,
        }

    def random(self, array: Arg, n: int) -> Tensor:
        """In PyTorch's order."""
        dtype = getattr(torch, self.kernel.instances[0].dtypes[array.name].numpy)
        shape = self.shape(array, n)[:: -1 if array.layout == "left" else 1]
        if dtype.is_floating_point:
            return torch.rand(shape, dtype=dtype, device="cuda") + 0.5
        return torch.randint(*((-4, 5) if array.name == "shift" else (0, 256)), shape, dtype=dtype, device="cuda")


def cases() -> list[Case]:
    return [Case(kernel) for kernel in read_spec(ROOT / "examples" / "assorted.toml").kernels]


def measure(case: Case, n: int, roof: float) -> dict[str, Any]:
    kernel, halo = case.kernel, _HALOS.get(case.kernel.name, 0)
    start = {array.name: case.random(array, n + 2 * halo) for array in kernel.arrays}
    plain = partial(call_peer, getattr(peers("assorted"), f"plain_{kernel.name}"), n)
    blocks = _BLOCKS[min(case.long_loops, 3)]
    expected, arrays = ({name: array.clone() for name, array in start.items()} for _ in range(2))
    plain(expected, blocks[0])

    box = [*((0, count) for count in case.short), *[(halo, halo + n)] * case.long_loops]
    values = first_index_fastest(arrays) if kernel.layout == "left" else arrays
    values = values | {arg.name: _SCALAR for arg in kernel.args if not arg.in_memory}
    times = []
    for library in (example("assorted"), tuned("assorted")):
        for name, array in arrays.items():
            array.copy_(start[name])
        work = partial(getattr(library, kernel.name), box, **values)
        work()
        torch.testing.assert_close(arrays, expected, rtol=1e-3, atol=1e-3)
        times.append(milliseconds(work))
    fastest = min(milliseconds(partial(plain, arrays, block), samples=3) for block in blocks)
    found = result(times[0], {"plain": fastest}, case.bytes(n) / roof, example("assorted").last_variant())
    return found | {"tuned_ms": round(times[1], 5)}

"""The workloads, each with its formula in PyTorch: the reference for results, and torch.compile's input."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch

Tensor = Any


@dataclass(frozen=True)
class Workload:
    name: str
    example: str
    kernel: str
    dtype: Any
    size: int  # points along each loop
    arrays: tuple[str, ...]  # in call order
    output: str
    scalars: dict[str, float]
    formula: Callable[..., Tensor]  # from the inputs to the output's interior
    target: float  # share of the roof
    loops: int = 1
    halo: int = 0

    @property
    def entry(self) -> str:
        return self.name if self.dtype.is_floating_point else self.kernel

    @property
    def box(self) -> list[tuple[int, int]]:
        return [(self.halo, self.halo + self.size)] * self.loops

    @property
    def bytes(self) -> int:
        return int(len(self.arrays) * self.size**self.loops * self.dtype.itemsize)

    def interior(self, array: Tensor) -> Tensor:
        return array[tuple(slice(*bounds) for bounds in self.box)]

    def allocate(self) -> dict[str, Tensor]:
        """Random arrays in PyTorch's order, so that the kernels' first index is their last."""
        shape = (self.size + 2 * self.halo,) * self.loops
        if self.dtype.is_floating_point:
            return {name: torch.rand(shape, dtype=self.dtype, device="cuda") for name in self.arrays}
        return {name: torch.randint(256, shape, dtype=self.dtype, device="cuda") for name in self.arrays}


def _shifted(u: Tensor, halo: int, *offsets: int) -> Tensor:
    return u[tuple(slice(halo + by, extent - halo + by) for by, extent in zip(offsets, u.shape, strict=True))]


def _ring(u: Tensor, halo: int, r: int) -> Tensor:
    sides = [(0, 0, -r), (0, 0, r), (0, -r, 0), (0, r, 0), (-r, 0, 0), (r, 0, 0)]
    return sum(_shifted(u, halo, *side) for side in sides)


def _triad(b: Tensor, c: Tensor) -> Tensor:
    return b + 0.5 * c


def _scale(b: Tensor) -> Tensor:
    return 0.5 * b


def _blend(b: Tensor, c: Tensor) -> Tensor:
    return ((b.short() + c + 1) >> 1).byte()


def _star7(u: Tensor) -> Tensor:
    return 0.4 * _shifted(u, 1, 0, 0, 0) + 0.1 * _ring(u, 1, 1)


_NEIGHBOURS = list(product((-1, 0, 1), repeat=3))


def _box27(u: Tensor) -> Tensor:
    return sum(0.01 * (number + 1) * _shifted(u, 1, *offsets) for number, offsets in enumerate(_NEIGHBOURS))


def _wave25(u: Tensor, prev: Tensor, speed: Tensor) -> Tensor:
    weights = (-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560)
    centre, before, velocity = (_shifted(array, 4, 0, 0, 0) for array in (u, prev, speed))
    lap = 3 * weights[0] * centre + sum(weights[r] * _ring(u, 4, r) for r in range(1, 5))
    return 2 * centre - before + velocity * lap


# Further sizes, by the number of loops.
OTHER_SIZES = {1: (2**18, 100_000_007), 3: (64, 301)}
_STAR = {"centre": 0.4, "side": 0.1}
_WAVE = ("u", "prev", "speed", "next")

# fmt: off
LOOPS = (
    Workload("triad_f64", "streams", "triad", torch.float64, 2**27, ("a", "b", "c"), "a", {"s": 0.5}, _triad, 1.0),
    Workload("scale_f32", "streams", "scale", torch.float32, 2**28, ("a", "b"), "a", {"s": 0.5}, _scale, 0.99),
    Workload("blend_u8", "streams", "blend", torch.uint8, 2**30, ("a", "b", "c"), "a", {}, _blend, 0.99),
    Workload("star7_f64", "stencils", "star7", torch.float64, 512, ("u", "v"), "v", _STAR, _star7, 0.93, 3, 1),
    Workload("star7_f32", "stencils", "star7", torch.float32, 512, ("u", "v"), "v", _STAR, _star7, 0.88, 3, 1),
    Workload("box27_f64", "stencils", "box27", torch.float64, 512, ("u", "v"), "v", {}, _box27, 0.90, 3, 1),
    Workload("box27_f32", "stencils", "box27", torch.float32, 512, ("u", "v"), "v", {}, _box27, 0.85, 3, 1),
    Workload("wave25_f32", "stencils", "wave25", torch.float32, 512, _WAVE, "next", {}, _wave25, 0.90, 3, 4),
)
# fmt: on

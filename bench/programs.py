"""The workloads with stages or time steps, each with its result worked out in PyTorch, one stage after the other."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

Tensor = Any
Size = tuple[int, ...]


@dataclass(frozen=True)
class Inputs:
    box: list[tuple[int, int]]
    args: dict[str, Any]  # in call order
    result: Tensor  # the part of an argument that holds it
    formula: Callable[[], Tensor]
    bytes: int  # that cannot be avoided
    start: Tensor | None = None  # what the result holds before a call, if that is read


@dataclass(frozen=True)
class Program:
    name: str
    example: str
    kernel: str
    dtype: Any
    make: Callable[[Size, Any], Inputs]
    sizes: tuple[Size, ...]  # the full one, a small one and an odd one
    target: float  # share of the roof


def _field(shape: Size, dtype: Any, low: float = 0, high: float = 1) -> Tensor:
    """With its first index contiguous."""
    array = torch.empty(shape[::-1], dtype=dtype, device="cuda").uniform_(low, high)
    return array.permute(*reversed(range(len(shape))))


def _box(size: Size, halo: Size = (0, 0, 0)) -> list[tuple[int, int]]:
    return [(width, width + extent) for extent, width in zip(size, halo, strict=False)]


def diffusion(u: Tensor, coeff: Tensor) -> Tensor:
    lap, inner = 4 * u[1:-1, 1:-1] - (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]), u[1:-1, 1:-1]
    flx, fly = (lap[1:] - lap[:-1])[:, 1:-1], (lap[:, 1:] - lap[:, :-1])[1:-1]
    flx = torch.where(flx * (inner[1:] - inner[:-1])[:, 1:-1] > 0, 0, flx)
    fly = torch.where(fly * (inner[:, 1:] - inner[:, :-1])[1:-1] > 0, 0, fly)
    return u[2:-2, 2:-2] - coeff[2:-2, 2:-2] * (flx[1:] - flx[:-1] + fly[:, 1:] - fly[:, :-1])


def _hdiff(size: Size, dtype: Any) -> Inputs:
    u, coeff, out = (_field((size[0] + 4, size[1] + 4, size[2]), dtype) for _ in range(3))
    result = out[2:-2, 2:-2]
    args = {"u": u, "coeff": coeff, "out": out}
    return Inputs(_box(size, (2, 2, 0)), args, result, partial(diffusion, u, coeff), 3 * result.nbytes)


def _thomas(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    upper, x = c / b, d / b
    for k in range(1, a.shape[2]):
        pivot = b[..., k] - a[..., k] * upper[..., k - 1]
        upper[..., k], x[..., k] = c[..., k] / pivot, (d[..., k] - a[..., k] * x[..., k - 1]) / pivot
    for k in reversed(range(a.shape[2] - 1)):
        x[..., k] -= upper[..., k] * x[..., k + 1]
    return x


def _tridiag(size: Size, dtype: Any) -> Inputs:
    a, c, d, x = (_field(size, dtype, -1, 1) for _ in range(4))
    b = _field(size, dtype, 3, 4)
    return Inputs(_box(size), {"a": a, "b": b, "c": c, "d": d, "x": x}, x, partial(_thomas, a, b, c, d), 5 * x.nbytes)


def _vadv(size: Size, dtype: Any) -> Inputs:
    w = _field((size[0] + 1, *size[1:]), dtype, -0.05, 0.05)
    u, u_pos, utens, start = (_field(size, dtype) for _ in range(4))

    def formula() -> Tensor:
        r, a, c = 0.15, torch.zeros_like(u), torch.zeros_like(u)
        c[..., :-1] = (w[1:, :, 1:] + w[:-1, :, 1:]) / 8
        a[..., 1:] = -c[..., :-1]
        d = r * u_pos + utens + start - a * (u.roll(1, 2) - u) - c * (u.roll(-1, 2) - u)
        return r * (_thomas(a, r - a - c, c, d) - u_pos)

    args = {"w": w, "u": u, "u_pos": u_pos, "utens": utens, "utens_stage": start.clone()}
    return Inputs(_box(size), args, args["utens_stage"], formula, 6 * u.nbytes, start)


def _grid_mesh(columns: int, rows: int) -> tuple[Tensor, Tensor]:
    """The ends of its x, y and anti-diagonal edges, and the edges of each vertex."""
    vertex = torch.arange(columns * rows, device="cuda").reshape(rows, columns)
    pairs = [(vertex[:, :-1], vertex[:, 1:]), (vertex[:-1], vertex[1:]), (vertex[:-1, 1:], vertex[1:, :-1])]
    edges, count = torch.full((6, columns * rows), -1, device="cuda"), 0
    for kind, pair in enumerate(pairs):
        for side, end in enumerate(pair):
            edges[2 * kind + side, end.flatten()] = torch.arange(count, count + end.numel(), device="cuda")
        count += pair[0].numel()
    ends = torch.stack([torch.cat([pair[side].flatten() for pair in pairs]) for side in (0, 1)])
    return ends.int().T, edges.gather(0, (edges < 0).int().argsort(dim=0, stable=True)).int().T


def _nabla(size: Size, dtype: Any) -> Inputs:
    ends, edges = _grid_mesh(*size[:2])
    vertices, levels = len(edges), size[2]
    pp, normal = _field((vertices, levels), dtype), _field((len(ends), levels, 2), dtype, -1, 1)
    sign, volume = _field((vertices, 6), dtype, -1, 1).sign(), _field((vertices,), dtype, 1, 2)
    gradient = _field((vertices, levels, 2), dtype)

    def formula() -> Tensor:
        z = ((pp[ends[:, 0]] + pp[ends[:, 1]]) / 2)[..., None] * normal
        weights = sign * (edges >= 0) / volume[:, None]
        return sum(z[edges[:, n]] * weights[:, n, None, None] for n in range(6))

    args = {"ends": ends, "edges": edges, "pp": pp, "normal": normal, "sign": sign, "volume": volume}
    args["gradient"] = gradient
    moved = sum(array.nbytes for array in (ends, edges, pp, normal, gradient))
    return Inputs(_box((len(ends), vertices, levels)), args, gradient, formula, moved)


def _heat(steps: int, size: Size, dtype: Any) -> Inputs:
    u, after = (_field(tuple(extent + 2 for extent in size), dtype) for _ in range(2))
    inner, side = (slice(1, -1),) * len(size), 0.1

    def formula() -> Tensor:
        now = u.clone()
        for _ in range(steps):
            around = sum(now.roll(by, axis)[inner] for axis in range(len(size)) for by in (-1, 1))
            now[inner] = (1 - 2 * len(size) * side) * now[inner] + side * around
        return now[inner]

    args = {"u": u, "next": after, "centre": 1 - 2 * len(size) * side, "side": side, "steps": steps}
    return Inputs(_box(size, (1, 1, 1)), args, after[inner], formula, 2 * after[inner].nbytes)


_GRIDS = ((1024, 1024, 80), (128, 128, 80), (501, 333, 71))
_TYPES = {"f64": torch.float64, "f32": torch.float32}
PROGRAMS = (
    *(
        Program(f"{kernel}_{suffix}", example, kernel, dtype, make, _GRIDS, target)
        for example, kernel, make, targets in (
            ("weather", "hdiff", _hdiff, (0.98, 0.97)),
            ("weather", "tridiag", _tridiag, (0.97, 0.96)),
            ("weather", "vadv", _vadv, (0.95, 0.95)),
            ("mesh", "nabla", _nabla, (0.90, 0.90)),
        )
        for (suffix, dtype), target in zip(_TYPES.items(), targets, strict=True)
    ),
    Program(
        "heat2d_x8_f32",
        "time_steps",
        "heat2d",
        torch.float32,
        partial(_heat, 8),
        ((16384, 16384), (1280, 1024), (3001, 4003)),
        0.65,
    ),
    Program(
        "heat3d_x4_f32", "time_steps", "heat3d", torch.float32, partial(_heat, 4), ((512, 512, 512), *_GRIDS[1:]), 0.45
    ),
)

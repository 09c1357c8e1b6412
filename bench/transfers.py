"""Times the copies, fills, halos, permutes and reduce-copies beside the CUDA runtime and PyTorch."""

import ctypes
import math
import random
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import Any

import torch

from bench.contenders import Tensor, checked, example, result
from bench.timing import BUILD, ROOT, milliseconds, nvcc
from codegen import output
from codegen.pipeline import generate

Result = dict[str, Any]
Side = tuple[int, int, int]  # pitch, rows in a plane, offset


@dataclass(frozen=True)
class Shape:
    extent: tuple[int, int, int]  # bytes, rows, planes
    source: Side | None = None  # dense
    destination: Side | None = None
    target: float | None = None  # speed-up over the runtime

    @property
    def sides(self) -> list[Side]:
        return [side or (*self.extent[:2], 0) for side in (self.destination, self.source)]


_F64 = (4112, 514, 8)
COPIES = {
    "contiguous": Shape((4096, 512, 512), None, None, 1.5),
    "interior_f32": Shape((2048, 512, 512), (2056, 514, 4), None, 1.6),
    "interior_f64": Shape((4096, 512, 512), _F64, None, 2.0),
    "aligned_half": Shape((2048, 256, 512), (4096, 512, 0), (4096, 512, 0), 1.35),
    "odd_pitch_f32": Shape((2044, 511, 511), None, (2048, 512, 0), 1.6),
    "x_face_pack": Shape((8, 512, 512), _F64, None, 22),
    "x_face_unpack": Shape((8, 512, 512), None, _F64, 12),
    "x_slab_32B": Shape((32, 512, 512), (4160, 520, 32), None, 15),
    "y_face": Shape((4096, 1, 512), _F64, None, 1.0),
    "z_face": Shape((4096, 512, 1), _F64, None, 1.0),
    "cube_32": Shape((256, 32, 32), _F64, None, 0.95),
    "cube_128": Shape((1024, 128, 128), _F64, _F64, 1.45),
    "image_roi_u8": Shape((1021, 1021, 256), (1920, 1080, 3), None, 1.35),
    "rows_100B": Shape((100, 10**6, 1), (1048, 10**6, 0), None, 1.6),
    "deep_small_planes": Shape((64, 16, 65536), (128, 32, 0), None, 12),
    "rgb_of_rgba": Shape((3, 4096, 4096), (4, 4096, 0), None, 100),
}
REDUCE_COPIES = {(1, 1): 0.95, (2, 1): 0.99, (4, 1): 1.0, (8, 1): 1.0, (2, 2): 0.98, (1, 4): 0.95}
PERMUTES = {
    "permute_f32": ((512, 512, 512), (2, 1, 0), torch.float32),
    "permute_odd_f64": ((301, 301, 301), (1, 2, 0), torch.float64),
    "permute_8_axes_f32": ((8, 12, 6, 10, 8, 12, 10, 14), (6, 2, 7, 0, 4, 3, 1, 5), torch.float32),
    "permute_matrix_f16": ((16384, 16384), (1, 0), torch.float16),
    "structs_to_arrays_f32": ((2**25, 3), (1, 0), torch.float32),
    "arrays_to_structs_f64": ((5, 2**24), (1, 0), torch.float64),
    "rgb_to_planes_u8": ((8192, 8192, 3), (2, 0, 1), torch.uint8),
    "permute_small_f32": ((250, 250), (1, 0), torch.float32),
}
_RANDOM_SHAPES = 200
_MOST_BYTES = 3 << 30  # of one side, with its padding


@cache
def drop_ins() -> ctypes.CDLL:
    folder = BUILD / "transfers"
    output.write(folder, "transfers", generate(ROOT / "examples" / "transfers.toml")[1], force=True)
    sources = ROOT / "bench" / "pitched.cu", folder / "transfers.cu"
    library = ctypes.CDLL(str(nvcc("pitched.so", "-shared", "-Xcompiler", "-fPIC", f"-I{folder}", *sources)))
    library.transfers_last_variant.restype = ctypes.c_char_p
    return library


class Pitched:
    """Times the drop-ins from C++, where a call costs what it does in a program."""

    def __init__(self) -> None:
        self.library = drop_ins()
        self.memory = torch.randint(256, (2, _MOST_BYTES), dtype=torch.uint8, device="cuda")

    def measure(self, shape: Shape, roof: float, *, fill: bool) -> Result:
        width, rows, planes = shape.extent
        dst, src = (
            memory[offset:].as_strided((planes, rows, width), (pitch * height, pitch, 1))
            for memory, (pitch, height, offset) in zip(self.memory, shape.sides, strict=True)
        )
        numbers = [*shape.extent, dst.data_ptr(), *shape.sides[0][:2], src.data_ptr(), *shape.sides[1][:2]]
        times = (ctypes.c_float * 2)()
        dst.fill_(0)
        if self.library.time_pitched((ctypes.c_size_t * 9)(*numbers), fill, None):
            raise RuntimeError(f"{shape} was refused")
        variant = self.library.transfers_last_variant().decode()
        if not (bool((dst == 7).all()) if fill else torch.equal(dst, src)):
            raise RuntimeError(f"{shape} went wrong")
        self.library.time_pitched((ctypes.c_size_t * 9)(*numbers), fill, times)
        return result(times[0], {"runtime": times[1]}, dst.numel() * (1 if fill else 2) / roof, variant)


def random_shapes() -> Iterator[Shape]:
    rng, count = random.Random(0), 0
    while count < _RANDOM_SHAPES:
        total = 2 ** rng.uniform(10, 30)
        element = rng.choice([1, 2, 4, 4, 8, 8, 16])
        width = max(round(total ** rng.uniform(0.1, 0.8) / element), 1) * element
        rows = max(round((total / width) ** rng.choice([1, rng.random(), rng.random()])), 1)
        planes = max(round(total / width / rows), 1)
        sides = [
            rng.choice([
                (width, rows, 0),
                (width + -width % 512, rows, 0),
                (width + 2 * element, rows + 2, element),
                (width + element * rng.randrange(400), rows + rng.randrange(9), element * rng.randrange(9)),
            ])
            for _ in range(2)
        ]  # fmt: skip
        if all(pitch * height * planes + offset < _MOST_BYTES for pitch, height, offset in sides):
            count += 1
            yield Shape((width, rows, planes), sides[0], sides[1])


def pitched(roof: float) -> Iterator[tuple[str, Result]]:
    timer, gains = Pitched(), []
    for name, shape in COPIES.items():
        yield f"copy_{name}", timer.measure(shape, roof, fill=False) | {"target_speedup": shape.target}
    for name, shape in COPIES.items():
        filled = timer.measure(Shape(shape.extent, None, shape.source), roof, fill=True)
        gains.append(filled["speedup"])
        yield f"fill_{name}", filled
    yield "fill_geomean", {"speedup": round(statistics.geometric_mean(gains), 2), "target_speedup": 15}
    for kind in ("copy", "fill"):
        pairs = [(shape, timer.measure(shape, roof, fill=kind == "fill")) for shape in random_shapes()]
        behind = [
            (shape, one)
            for shape, one in pairs
            if one["ms"] > max(1.05 * one["peers"]["runtime"], one["peers"]["runtime"] + 1e-3)
        ]
        yield (
            f"{kind}_random",
            {
                "speedup": round(statistics.geometric_mean(one["speedup"] for _, one in pairs), 2),
                "least_speedup": min(one["speedup"] for _, one in pairs),
                "shapes": len(pairs),
                "behind": [{"extent": shape.extent, "sides": shape.sides} | one for shape, one in behind],
            },
        )


def halo_pack(roof: float) -> Result:
    library, n, width = example("transfers"), 132, 2
    fields = [torch.rand((n, n, n), dtype=torch.float64, device="cuda").permute(2, 1, 0) for _ in range(8)]
    spans = {-1: slice(width, 2 * width), 0: slice(width, -width), 1: slice(-2 * width, -width)}
    directions = [way[::-1] for way in product(spans, repeat=3) if any(way)]
    regions = [field[tuple(spans[step] for step in way)].permute(2, 1, 0) for way in directions for field in fields]
    expected = torch.cat([region.flatten() for region in regions])
    buffer = torch.empty_like(expected)
    plan = library.batch.plan_pack(fields, buffer, width)
    ours = milliseconds(checked(plan, buffer, expected, 0))
    variant, runtime = library.last_variant(), drop_ins()

    def one_by_one() -> None:
        address, stream = buffer.data_ptr(), ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        for region in regions:
            planes, rows, cells = region.shape
            numbers = [8 * cells, rows, planes, address, 8 * cells, rows, region.data_ptr(), 8 * n, n]
            runtime.runtime_copy((ctypes.c_size_t * 9)(*numbers), stream)
            address += 8 * region.numel()

    times = {"runtime": milliseconds(checked(one_by_one, buffer, expected, 0), batch=1)}
    return result(ours, times, 2 * buffer.nbytes / roof, variant) | {"target_speedup": 30}


def _beside_torch(
    ours: Callable[[], object], theirs: Callable[[], object], out: Tensor, expected: Tensor, floor: float
) -> Result:
    time = milliseconds(checked(ours, out, expected))
    return result(time, {"torch": milliseconds(theirs)}, floor, example("transfers").last_variant())


def permutes(roof: float) -> Iterator[tuple[str, Result]]:
    for name, (shape, axes, dtype) in PERMUTES.items():
        src = (torch.rand(shape, device="cuda") * 255).to(dtype)
        dst, turned = torch.empty([shape[axis] for axis in axes], dtype=dtype, device="cuda"), src.permute(axes)
        ours = partial(example("transfers").permute, dst, src, axes)
        found = _beside_torch(ours, partial(dst.copy_, turned), dst, turned, 2 * src.nbytes / roof)
        yield name, found | ({"target": 0.95} if name == "permute_f32" else {})


def _sum_into(dsts: list[Tensor], srcs: list[Tensor]) -> None:
    if srcs[1:]:
        torch.add(*srcs[:2], out=dsts[0])
    else:
        dsts[0].copy_(srcs[0])
    for src in srcs[2:]:
        dsts[0].add_(src)
    for dst in dsts[1:]:
        dst.copy_(dsts[0])


def reduce_copies(roof: float) -> Iterator[tuple[str, Result]]:
    library = example("transfers")
    for (sources, destinations), target in REDUCE_COPIES.items():
        srcs, dsts = ([torch.rand(2**26, device="cuda") for _ in range(count)] for count in (sources, destinations))
        expected, floor = sum(srcs), math.fsum(array.nbytes for array in (*srcs, *dsts)) / roof
        engine = milliseconds(checked(partial(library.add_by_engine, dsts, srcs), dsts[-1], expected))
        found = _beside_torch(
            partial(library.add, dsts, srcs), partial(_sum_into, dsts, srcs), dsts[-1], expected, floor
        )
        yield f"reduce_copy_{sources}to{destinations}", found | {"target": target, "tma_ms": round(engine, 5)}


def measure(roof: float) -> Iterator[tuple[str, Result]]:
    yield from pitched(roof)
    yield "halo_pack", halo_pack(roof)
    yield from permutes(roof)
    yield from reduce_copies(roof)

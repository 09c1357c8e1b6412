"""Register tiles: which elements a thread loads and stores, and in how wide pieces."""

import math
from dataclasses import dataclass
from itertools import product, starmap
from typing import Literal

from codegen.plan.boxes import Box, hull, merge
from codegen.plan.footprint import Footprint

MAX_TILE_CELLS = 4096  # of the enclosing box, most of which the compiler drops


@dataclass(frozen=True)
class Piece:
    """A box of elements, relative to the thread's first point, moved `width` at a time."""

    box: Box
    width: int


@dataclass(frozen=True)
class Tile:
    footprint: Footprint
    extent: Box
    loads: tuple[Piece, ...]
    stores: tuple[Piece, ...]
    width: int
    padded: bool  # a wide load holds elements that no point reads

    @property
    def name(self) -> str:
        return self.footprint.array.name

    @property
    def wide_loads(self) -> tuple[Piece, ...]:
        return tuple(piece for piece in self.loads if piece.width > 1)

    @property
    def wide_span(self) -> tuple[int, int]:
        """The first offset and the count of what the wide loads cover along a row."""
        begin, end = hull(piece.box for piece in self.wide_loads)[self.footprint.array.axes_fastest_first[0]]
        return begin, end - begin

    @property
    def reach(self) -> list[int]:
        """How many rows away from the thread's first point it goes, along each axis."""
        along_rows = self.footprint.array.axes_fastest_first[0]
        return [0 if axis == along_rows else max(-begin, end - 1) for axis, (begin, end) in enumerate(self.extent)]

    @property
    def keep(self) -> Literal["none", "touched", "changed"]:
        """How to tell which elements the body wrote."""
        return "none" if not self.stores else "touched" if self.footprint.always_written else "changed"


def _volume(box: Box) -> int:
    return math.prod(end - begin for begin, end in box)


def _swept(box: Box, footprint: Footprint, points: dict[str, int]) -> Box:
    """What a box of offsets covers as the point moves through the tile."""
    return tuple(
        (begin, end + (points[loop] - 1 if loop else 0))
        for (begin, end), loop in zip(box, footprint.loops, strict=True)
    )


def fits(footprint: Footprint, points: dict[str, int]) -> bool:
    return _volume(_swept(footprint.extent, footprint, points)) <= MAX_TILE_CELLS


def cells(boxes: tuple[Box, ...], footprint: Footprint, points: dict[str, int]) -> int:
    """How many elements these of a footprint's offsets cover, over a whole tile."""
    swept = (starmap(range, _swept(box, footprint, points)) for box in boxes)
    return len(set().union(*starmap(product, swept)))


def plan_tile(footprint: Footprint, points: dict[str, int], width: int = 1, anchor: int = 0) -> Tile:
    """`anchor` is the offset, along the contiguous axis, of an element that is aligned to `width`."""

    def pieces(boxes: tuple[Box, ...], exact: bool) -> tuple[Piece, ...]:
        swept = [_swept(box, footprint, points) for box in boxes]
        return _pieces(swept, footprint.array.axes_fastest_first[0], width, anchor, exact)

    reads = footprint.loads
    loads, stores = pieces(reads, exact=False), pieces(footprint.writes, exact=True)
    extent = hull(piece.box for piece in loads + stores)
    padded = width > 1 and loads != pieces(reads, exact=True)
    return Tile(footprint, extent, loads, stores, max(piece.width for piece in loads + stores), padded)


def _pieces(boxes: list[Box], axis: int, width: int, anchor: int, exact: bool) -> tuple[Piece, ...]:
    if width == 1 and len(boxes) == 1:
        return (Piece(boxes[0], 1),)
    chunks: dict[tuple[Box, int], set[int]] = {}
    for box in boxes:
        rows = product(*([(at, at + 1) for at in range(*span)] for span in box[:axis] + box[axis + 1 :]))
        for row, x in product(rows, range(*box[axis])):
            chunks.setdefault((row, (x - anchor) // width), set()).add((x - anchor) % width)
    by_width: dict[int, list[Box]] = {}
    for (row, chunk), used in chunks.items():
        for start, size in _cover(used, 0, width, exact):
            begin = anchor + chunk * width + start
            by_width.setdefault(size, []).append((*row[:axis], (begin, begin + size), *row[axis:]))
    return tuple(Piece(box, size) for size in sorted(by_width, reverse=True) for box in merge(by_width[size]))


def _cover(used: set[int], start: int, size: int, exact: bool) -> list[tuple[int, int]]:
    """Aligned runs that hold `used`: one run, or if `exact`, as few as hold nothing else."""
    inside = used & set(range(start, start + size))
    if len(inside) in (0, size):
        return [(start, size)] if inside else []
    half = size // 2
    runs = _cover(inside, start, half, exact) + _cover(inside, start + half, half, exact)
    return runs if exact or len(runs) == 1 else [(start, size)]

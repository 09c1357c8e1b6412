"""Register tiles: which elements a thread loads and stores, and in how wide pieces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product, starmap
from operator import add
from typing import Literal

from codegen.plan.boxes import Box, hull, merge, volume
from codegen.plan.footprint import Footprint

Cell = tuple[int, ...]
MAX_UNROLLED_POINTS = 64
MAX_TILE_CELLS = 4096  # of the enclosing box, most of which the compiler drops


@dataclass(frozen=True)
class Piece:
    """A box of elements, relative to the thread's first point, moved `width` at a time."""

    box: Box
    width: int


@dataclass(frozen=True)
class March:
    """A thread takes up to `length` points along a loop, a tile at a time."""

    loop: str
    length: int
    prefetch: int = 0  # steps ahead


@dataclass(frozen=True)
class Skew:
    """Rows whose strides leave these remainders, by loop. Each row of a tile starts early enough to be aligned."""

    remainders: dict[str, int] = field(default_factory=dict)
    width: int = 1

    def shift(self, steps: Iterable[tuple[str | None, int]]) -> int:
        """Of the row that is so many steps from the thread's first."""
        return sum(self.remainders.get(loop or "", 0) * step for loop, step in steps) % self.width

    def rows(self, points: dict[str, int]) -> Iterator[tuple[dict[str, int], int]]:
        """The steps along the skewed loops to each row of a tile, and its shift."""
        for steps in product(*(range(points[loop]) for loop in self.remainders)):
            row = dict(zip(self.remainders, steps, strict=True))
            yield row, self.shift(row.items())

    def most(self, points: dict[str, int]) -> int:
        return max(shift for _, shift in self.rows(points))


@dataclass(frozen=True)
class Tile:
    footprint: Footprint
    extent: Box
    loads: tuple[Piece, ...]  # at each step of a march
    carried: tuple[Piece, ...]  # loaded before a march, and then taken from the step before
    stores: tuple[Piece, ...]
    width: int
    padded: bool  # a wide load holds elements that no point reads
    streamed: bool
    kept: tuple[Box, ...]  # what `carried` is for, without its padding

    @property
    def name(self) -> str:
        return self.footprint.array.name

    @property
    def wide_loads(self) -> tuple[Piece, ...]:
        return tuple(piece for piece in self.loads + self.carried if piece.width > 1)

    @property
    def wide_span(self) -> tuple[int, int]:
        """The first offset and the count of what the wide loads cover along a row."""
        begin, end = hull(piece.box for piece in self.wide_loads)[self.footprint.array.axes_fastest_first[0]]
        return begin, end - begin

    def ahead(self, points: dict[str, int], march: March) -> Box | None:
        """The rows that this thread's own points will newly need, some steps on. Its neighbours need the others."""
        if not self.loads or march.loop not in self.footprint.loops:
            return None
        lead, box = next(iter(points)), []
        for loop, (begin, end) in zip(self.footprint.loops, self.extent, strict=True):
            own = begin + self.footprint.reach(loop) // 2 if loop else 0
            if loop == march.loop:
                box.append((end + (march.prefetch - 1) * points[loop], end + march.prefetch * points[loop]))
            else:
                box.append((begin, end) if loop is None else (0, 1) if loop == lead else (own, own + points[loop]))
        return tuple(box)

    @property
    def keep(self) -> Literal["none", "touched", "changed"]:
        """How to tell which elements the body wrote."""
        return "none" if not self.stores else "touched" if self.footprint.always_written else "changed"


def _swept(box: Box, footprint: Footprint, points: dict[str, int]) -> Box:
    """What a box of offsets covers as the point moves through the tile."""
    return tuple(
        (begin, end + (points[loop] - 1 if loop else 0))
        for (begin, end), loop in zip(box, footprint.loops, strict=True)
    )


def fits(footprint: Footprint, points: dict[str, int]) -> bool:
    return volume(_swept(footprint.extent, footprint, points)) <= MAX_TILE_CELLS


def cells(boxes: tuple[Box, ...], footprint: Footprint, points: dict[str, int]) -> int:
    """How many elements these of a footprint's offsets cover, over a whole tile."""
    swept = (starmap(range, _swept(box, footprint, points)) for box in boxes)
    return len(set().union(*starmap(product, swept)))


def plan_tile(
    footprint: Footprint,
    points: dict[str, int],
    width: int,
    anchor: int,
    skew: Skew,
    march: str | None,
    *,
    streamed: bool,
) -> Tile:
    """`anchor` is the offset, along the contiguous axis, of an element of the first row that is aligned to `width`."""

    def pieces(wanted: set[Cell], exact: bool) -> tuple[Piece, ...]:
        return _pieces(wanted, footprint, width, anchor, skew, exact)

    read, written = (_touched(boxes, footprint, points, skew) for boxes in (footprint.loads, footprint.writes))
    step = [points[loop] if loop and loop == march else 0 for loop in footprint.loops]
    kept = {cell for cell in read if march and not written and tuple(map(add, cell, step, strict=True)) in read}
    loads, carried, stores = pieces(read - kept, False), pieces(kept, False), pieces(written, True)
    every = loads + carried + stores
    padded = sum(volume(piece.box) for piece in loads + carried) > len(read)
    widest = max(piece.width for piece in every)
    kept_boxes = tuple(piece.box for piece in (pieces(kept, True) if padded else carried))
    return Tile(footprint, hull(p.box for p in every), loads, carried, stores, widest, padded, streamed, kept_boxes)


def _touched(boxes: tuple[Box, ...], footprint: Footprint, points: dict[str, int], skew: Skew) -> set[Cell]:
    lead, unskewed = next(iter(points)), points | dict.fromkeys(skew.remainders, 1)
    found: set[Cell] = set()
    for (row, shift), box in product(skew.rows(points), boxes):
        moves = [-shift if loop == lead else row.get(loop or "", 0) for loop in footprint.loops]
        spans = zip(_swept(box, footprint, unskewed), moves, strict=True)
        found.update(product(*(range(begin + move, end + move) for (begin, end), move in spans)))
    return found


def _pieces(
    wanted: set[Cell], footprint: Footprint, width: int, anchor: int, skew: Skew, exact: bool
) -> tuple[Piece, ...]:
    axis = footprint.array.axes_fastest_first[0]
    rows: dict[Cell, list[int]] = {}
    for cell in wanted:
        rows.setdefault(cell[:axis] + cell[axis + 1 :], []).append(cell[axis])
    loops = footprint.loops[:axis] + footprint.loops[axis + 1 :]
    by_width: dict[int, list[Box]] = {}
    for row, offsets in rows.items():
        aligned, spans = anchor - skew.shift(zip(loops, row, strict=True)), [(at, at + 1) for at in row]
        for begin, end, size in _runs(frozenset(at - aligned for at in offsets), width, exact):
            by_width.setdefault(size, []).append((*spans[:axis], (aligned + begin, aligned + end), *spans[axis:]))
    return tuple(Piece(box, size) for size in sorted(by_width, reverse=True) for box in merge(by_width[size]))


@lru_cache(maxsize=1024)
def _runs(offsets: frozenset[int], width: int, exact: bool) -> list[tuple[int, int, int]]:
    """The begin, end and width of the accesses for one row, in which offset 0 is aligned."""
    starts = {at - at % width for at in offsets}
    return [(at, at + size, size) for start in starts for at, size in _cover(set(offsets), start, width, exact)]


def _cover(used: set[int], start: int, size: int, exact: bool) -> list[tuple[int, int]]:
    """Aligned runs that hold `used`: one run, or if `exact`, as few as hold nothing else."""
    inside = used & set(range(start, start + size))
    if len(inside) in (0, size):
        return [(start, size)] if inside else []
    half = size // 2
    runs = _cover(inside, start, half, exact) + _cover(inside, start + half, half, exact)
    return runs if exact or len(runs) == 1 else [(start, size)]

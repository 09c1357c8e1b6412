"""Lowers a complete schedule to one GPU kernel, and the conditions under which it may run."""

import math
from dataclasses import dataclass

from codegen.plan.alignment import Alignment, plan_alignments
from codegen.plan.bounds import Bounds, plan_bounds
from codegen.plan.boxes import Box, hull
from codegen.plan.choice import Choice, reasons_for
from codegen.plan.counts import plan_mapping
from codegen.plan.defaults import loads_first
from codegen.plan.footprint import Footprint
from codegen.plan.mapping import Mapping
from codegen.plan.nest import Nest, plan_nest
from codegen.plan.problem import Problem
from codegen.plan.reductions import Outflow, plan_outflows
from codegen.plan.refusals import check_honoured
from codegen.plan.settings import Settings
from codegen.plan.staging import Staged, plan_staging
from codegen.plan.tiles import MAX_UNROLLED_POINTS, March, Skew, Tile, fits, plan_tile


@dataclass(frozen=True)
class Peel:
    """Tiles start before the box, so that in one array, the pacer, the element at `anchor` is aligned."""

    pacer: Footprint
    width: int
    anchor: int


@dataclass(frozen=True)
class Variant:
    name: str
    arch: str | None
    fast: bool  # promises no aliasing and unit strides
    small: bool
    nest: Nest | Mapping
    auto_block: bool
    bounds: Bounds
    unrolled: bool
    tiles: dict[str, Tile]
    narrow: tuple[str, ...]  # the other arrays, whose rows it finds by 32-bit offsets
    packed: dict[str, tuple[int, ...]]  # the arrays whose fastest axes must have no gaps, and those axes' extents
    peel: Peel | None
    ragged: str | None  # the loop along which a partial tile masks its points instead of taking the plain route
    alignments: tuple[Alignment, ...]
    reasons: tuple[str, ...]
    skew: Skew
    march: March | None
    staged: dict[str, Staged]
    block: dict[str, int]  # threads by loop, unless they are any consecutive ones or policies decide
    loads_first: bool
    outflows: dict[str, Outflow]
    rounds: int  # of a scan
    batch: bool
    max_points: int | None = None  # of the box

    @property
    def overhang(self) -> int:
        """How far before the thread's first point the most skewed of its rows starts."""
        return self.skew.most(self.nest.points)

    @property
    def early(self) -> list[str]:
        """The loops whose partial tile comes first. It is slow, and would hold up the end of a launch."""
        return [loop for loop in self.nest.blocked if loop != self.nest.lead and self.unrolled and not self.mapped]

    @property
    def stepping(self) -> list[str]:
        """The loops along which a thread has several points."""
        marched = self.march and self.march.loop
        return [loop for loop, points in self.nest.points.items() if points > 1 or loop == marched]

    @property
    def block_levels(self) -> dict[str, int | None]:
        """For each loop, the level that counts a block's threads along it."""
        loops = [loop for loop in self.nest.points if self.block.get(loop, 1) > 1]
        return dict.fromkeys(self.nest.points) | {loop: number for number, loop in enumerate(loops)}

    def ahead(self, tile: Tile) -> Box | None:
        """What a march prefetches of a tile's array."""
        return tile.ahead(self.nest.points, self.march) if self.march and self.march.prefetch else None

    @property
    def reaches(self) -> dict[str, list[int]]:
        """For the arrays in tiles: how many rows from the thread's first point 32-bit offsets must go, by axis."""
        found = {}
        for name, tile in self.tiles.items():
            box, along_rows = (
                hull(filter(None, [tile.extent, self.ahead(tile)])),
                tile.footprint.array.axes_fastest_first[0],
            )
            found[name] = [0 if axis == along_rows else max(-begin, end - 1) for axis, (begin, end) in enumerate(box)]
        return {name: reach for name, reach in found.items() if any(reach) and name not in self.staged}

    @property
    def mapped(self) -> bool:
        return isinstance(self.nest, Mapping)

    @property
    def peeled(self) -> bool:
        """A policy says which thread takes which point, so under one the box itself must start aligned."""
        return self.peel is not None and not self.mapped

    @property
    def needs_alignment(self) -> bool:
        return bool(self.alignments or (self.peel and self.mapped))

    @property
    def conditional(self) -> bool:
        """Whether it needs more than every fast variant does."""
        return bool(self.small or self.max_points or self.needs_alignment or self.packed)

    @property
    def label(self) -> str:
        return f"{self.name}_{self.arch}" if self.arch else self.name

    @property
    def masked(self) -> bool:
        return self.ragged is not None and self.nest.points[self.ragged] > 1

    def guarded_axis(self, tile: Tile) -> int | None:
        """The axis along which each of a tile's loads is tested against the array's range."""
        loops = tile.footprint.loops
        needed = self.ragged in loops and self.ragged is not None and (self.masked or not tile.footprint.certain)
        return loops.index(self.ragged) if needed else None

    def may_overhang(self, tile: Tile) -> bool:
        """Whether a whole tile's loads may still leave the array, along an axis that is not guarded."""
        return bool(tile.loads or tile.carried) and (
            not tile.footprint.certain or (tile.padded and self.ragged is None)
        )

    def crosses_rows(self, tile: Tile) -> bool:
        """Whether its vectors may reach into the rows before and after, which a march must not change."""
        array, marched = tile.footprint.array, self.march and self.march.loop
        return (
            array.rank > 1
            and not array.writable
            and (not marched or tile.footprint.loops[array.axes_fastest_first[1]] != marched)
        )

    @property
    def straddling(self) -> list[Tile]:
        """The tiles whose wide loads may reach over the end of a row."""
        return [tile for tile in self.tiles.values() if self.masked and tile.wide_loads]


def lower(problem: Problem, settings: Settings, choice: Choice) -> Variant:
    nest: Nest | Mapping
    if settings.mapped:
        nest = plan_mapping(problem, settings, choice.points)
    else:
        nest = plan_nest(
            problem, settings, Nest(choice.points, (), choice.threads, choice.march, choice.kept), choice.block
        )
    unrolled = choice.fast and nest.volume <= MAX_UNROLLED_POINTS
    march = choice.march.loop if choice.march else None
    in_tiles = unrolled and (nest.volume > 1 or march)
    parts = [part for part in problem.tileable if in_tiles and fits(part, choice.points)]
    widths = {part.array.name: _width(problem, choice, part) for part in parts}
    leader = max(parts, key=lambda part: (widths[part.array.name], bool(part.writes)), default=None)
    if choice.vectors == "one":
        widths = {part.array.name: widths[part.array.name] if part is leader else 1 for part in parts}
    skew = Skew(choice.skew, widths[leader.array.name] if leader else 1)
    anchor = _anchor(leader, skew) if leader and leader.writes else 0
    tiles = {
        name: plan_tile(part, choice.points, width, anchor, skew, march, streamed=name in settings.streamed)
        for part, (name, width) in zip(parts, widths.items(), strict=True)
    }

    if choice.fast:
        check_honoured(problem, settings, choice, tiles, skew)

    wide = choice.skew or any(tile.width > 1 for tile in tiles.values())
    peel = Peel(leader, widths[leader.array.name], anchor) if leader and wide else None
    covered = {loop: count * choice.block.get(loop, 1) for loop, count in choice.points.items()}
    staged = plan_staging(problem, settings, choice.staging, covered)
    in_memory = [
        array.name
        for array in problem.kernel.arrays
        if array.rank > 1 and not array.op and array.name not in {*tiles, *staged}
    ]

    outflows = plan_outflows(problem, settings, choice.kept, shared=not (settings.mapped or staged or choice.rounds))
    binned = (f"{name} is added up by atomics, in no set order" for name, one in outflows.items() if one.way == "bins")

    return Variant(
        name=choice.name,
        arch=settings.arch.name if settings.arch else None,
        fast=choice.fast,
        small=choice.small,
        nest=nest,
        auto_block=settings.auto_block,
        bounds=plan_bounds(
            settings, nest.threads, blocks=choice.blocks if tiles or choice.rounds or problem.walked else None
        ),
        unrolled=unrolled,
        tiles=tiles,
        narrow=tuple(in_memory if choice.fast and not (problem.kernel.team or problem.walked) else ()),
        packed=problem.packable if choice.packed else {},
        peel=peel,
        ragged=problem.lead if tiles and len(problem.order) > 1 else None,
        alignments=plan_alignments(tiles, peel.pacer, skew, march) if peel else (),
        reasons=(*reasons_for(problem, settings, choice), *binned),
        skew=skew,
        march=choice.march,
        staged=staged,
        block={} if settings.mapped and not settings.templated else choice.block,
        outflows=outflows,
        rounds=choice.rounds,
        batch=choice.batch,
        loads_first=loads_first(problem, choice.points),
    )


def _anchor(leader: Footprint, skew: Skew) -> int:
    """The offset in the tile's first row that is aligned when the first point's store is."""
    offsets = [begin for begin, _ in leader.writes[0]]
    return offsets[leader.array.axes_fastest_first[0]] + skew.shift(zip(leader.loops, offsets, strict=True))


def _width(problem: Problem, choice: Choice, part: Footprint) -> int:
    """An array that does not follow a skewed loop has one row for all of its shifts."""
    if not part.contiguous_along(problem.lead):
        return 1
    remainders = [remainder for loop, remainder in choice.skew.items() if loop not in part.loops]
    elements = max(choice.vector_bytes // problem.size(part.array.name), 1)
    return math.gcd(choice.points[problem.lead], elements, *remainders)

"""Lowers a complete schedule to one GPU kernel, and the conditions under which it may run."""

import math
from dataclasses import dataclass

from codegen.plan.bounds import Bounds, plan_bounds
from codegen.plan.counts import plan_mapping
from codegen.plan.footprint import Footprint
from codegen.plan.mapping import Mapping
from codegen.plan.nest import Nest, plan_nest
from codegen.plan.problem import Problem
from codegen.plan.schedule import Choice
from codegen.plan.settings import Settings
from codegen.plan.tiles import Tile, fits, plan_tile

MAX_UNROLLED_POINTS = 64


@dataclass(frozen=True)
class Alignment:
    """A stride (with no axis: the place of index zero), less the pacer's, is a multiple of `width`."""

    array: str
    axis: int | None
    width: int
    pacer: tuple[str, int | None] | None = None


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
    small: dict[str, int]
    nest: Nest | Mapping
    auto_block: bool
    bounds: Bounds
    unrolled: bool
    tiles: dict[str, Tile]
    narrow: tuple[str, ...]  # the other arrays, whose rows it finds by 32-bit offsets
    peel: Peel | None
    ragged: str | None  # the loop along which a partial tile masks its points instead of taking the plain route
    alignments: tuple[Alignment, ...]
    reasons: tuple[str, ...]
    max_points: int | None = None  # of the box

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
        return bool(self.small or self.max_points or self.needs_alignment)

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
        return bool(tile.loads) and (not tile.footprint.certain or (tile.padded and self.ragged is None))

    @property
    def straddling(self) -> list[Tile]:
        """The tiles whose wide loads may reach over the end of a row."""
        return [tile for tile in self.tiles.values() if self.masked and tile.wide_loads]


def lower(problem: Problem, settings: Settings, choice: Choice) -> Variant:
    nest: Nest | Mapping
    if settings.mapped:
        nest = plan_mapping(problem, settings, choice.points)
    else:
        nest = plan_nest(problem, settings, choice.points, choice.threads)
    unrolled = choice.fast and nest.volume <= MAX_UNROLLED_POINTS
    parts = [part for part in problem.tileable if unrolled and nest.volume > 1 and fits(part, choice.points)]
    widths = {part.array.name: _width(problem, choice, part) for part in parts}
    leader = max(parts, key=lambda part: (widths[part.array.name], bool(part.writes)), default=None)
    anchor = leader.writes[0][leader.array.axes_fastest_first[0]][0] if leader and leader.writes else 0
    if choice.vectors == "one":
        widths = {part.array.name: widths[part.array.name] if part is leader else 1 for part in parts}
    tiles = {part.array.name: plan_tile(part, choice.points, widths[part.array.name], anchor) for part in parts}

    widest = max((tile.width * problem.size(name) for name, tile in tiles.items() if tile.width > 1), default=0)
    if choice.fast and settings.vector_bytes and widest != settings.vector_bytes:
        raise settings.refuse("vector_bytes", *_why_no_vectors(problem, choice))

    peel = Peel(leader, widths[leader.array.name], anchor) if leader and widest else None

    return Variant(
        name=choice.name,
        arch=settings.arch.name if settings.arch else None,
        fast=choice.fast,
        small=choice.small,
        nest=nest,
        auto_block=settings.auto_block,
        bounds=plan_bounds(settings, nest.threads, all_registers=bool(tiles and problem.reuse)),
        unrolled=unrolled,
        tiles=tiles,
        narrow=tuple(a.name for a in problem.kernel.arrays if choice.fast and a.rank > 1 and a.name not in tiles),
        peel=peel,
        ragged=problem.lead if tiles and len(problem.order) > 1 else None,
        alignments=_alignments(tiles, peel.pacer) if peel else (),
        reasons=choice.reasons,
    )


def _width(problem: Problem, choice: Choice, part: Footprint) -> int:
    if not part.contiguous_along(problem.lead):
        return 1
    return math.gcd(choice.points[problem.lead], max(choice.vector_bytes // problem.size(part.array.name), 1))


def _why_no_vectors(problem: Problem, choice: Choice) -> tuple[str, str]:
    start = f"{problem.instance.name} cannot use accesses of {choice.vector_bytes} bytes"
    if not problem.vectorisable:
        cause = f"no array is proved to be contiguous along '{problem.lead}' at constant offsets"
        return f"{start}: {cause}", "leave vector_bytes out"
    if all(problem.size(part.array.name) >= choice.vector_bytes for part in problem.vectorisable):
        return f"{start}: a vector needs two elements or more", "raise vector_bytes, or set it to false"
    return (
        f"{start} with {choice.points[problem.lead]} of a thread's {math.prod(choice.points.values())} points"
        f" along '{problem.lead}'",
        f"let them fill whole vectors of two elements or more, and keep to {MAX_UNROLLED_POINTS} points",
    )


def _alignments(tiles: dict[str, Tile], pacer: Footprint) -> tuple[Alignment, ...]:
    rules = dict.fromkeys(rule for tile in tiles.values() for rule in _rules(tile, pacer))

    def implied(rule: Alignment) -> bool:
        sides = [(rule.array, rule.axis), rule.pacer]
        return all(side and Alignment(*side, rule.width) in rules for side in sides)

    return tuple(rule for rule in rules if not implied(rule))


def _rules(tile: Tile, pacer: Footprint) -> list[Alignment]:
    """Each row of the tile must be aligned wherever the pacer's first row is."""
    if tile.width == 1:
        return []
    name, loops, paced = tile.name, tile.footprint.loops, pacer.loops
    follows = tile.footprint is not pacer
    rules = [Alignment(name, None, tile.width, (pacer.array.name, None))] if follows else []
    for axis in tile.footprint.array.axes_fastest_first[1:]:
        loop, one_row = loops[axis], tile.extent[axis] == (0, 1)
        shared = loop is not None and loop in paced
        if shared and follows:
            rules.append(Alignment(name, axis, tile.width, (pacer.array.name, paced.index(loop))))
        if not one_row or (loop is not None and not shared):
            rules.append(Alignment(name, axis, tile.width))
    rules += [
        Alignment(pacer.array.name, axis, tile.width) for axis, loop in enumerate(paced) if loop and loop not in loops
    ]
    return rules

"""Lays a pipeline over threads. Lanes hand values over by shuffles, and rows of them through shared memory."""

import math
from dataclasses import dataclass
from itertools import takewhile
from typing import ClassVar

from codegen.plan.boxes import Box, Interval, merge, volume
from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.plan.stages.pipeline import Field, Link, Pipeline
from codegen.plan.stages.touches import Unfusable
from codegen.targets import REGISTERS_PER_UNIT, WIDEST_ACCESS_BYTES

MAX_POINTS = 32  # of a thread in one plane, since a word holds their mask
_LANES = 32
_THREADS = 128  # where a strip is one row of lanes
_ROWS = ((4, 256), (3, 256), (2, 256), (1, 512), (1, 256))  # a thread's, and the threads in a block
_PREFETCH = {False: 4, True: 2}  # planes, by whether a block has several rows
_OTHER_REGISTERS = 40


@dataclass(frozen=True)
class Handover:
    """A thread takes these cells from the neighbour on one side, which has them `points` further in."""

    cells: Box
    side: int
    slot: int = 0  # where they start in a thread's bytes of shared memory


@dataclass(frozen=True)
class Planes:
    """A field as one thread holds it, from its first point in the newest plane."""

    field: Field
    extent: Box
    newest: Box
    by_rows: tuple[Handover, ...]
    by_lanes: tuple[Handover, ...]
    held: int  # the cells that it keeps from one turn to the next


@dataclass(frozen=True)
class Strips:
    kind: ClassVar[str] = "strips"
    pipeline: Pipeline
    points: dict[str, int]  # of a thread, along the lead and the rows
    block: dict[str, int]  # the threads of one strip
    threads: int
    width: int  # of a vector, in elements
    planes: dict[str, Planes]
    slot_bytes: int
    march: int | None
    prefetch: int
    registers: int

    @property
    def team(self) -> int:
        return math.prod(self.block.values())

    @property
    def shared_bytes(self) -> int:
        return 2 * self.slot_bytes * self.threads  # two turns' worth save a barrier

    @property
    def period(self) -> int:
        """Unrolled by this, the planes change their names instead of moving."""
        march = self.pipeline.axes.march
        return min(max(-one.extent[one.field.loops.index(march)][0] + 1 for one in self.planes.values()), 4)

    @property
    def warm_up(self) -> int:
        """The turns that a march takes beyond its own planes."""
        return self.pipeline.halo(self.pipeline.axes.march)[0] + max(link.lag for link in self.pipeline.links)

    @property
    def steady(self) -> Interval:
        """How many turns after the first plane, and after the last, a stage may still start or stop."""
        loop, links = self.pipeline.axes.march, self.pipeline.links
        ends = [(link, *zone.along(loop)) for link in links for zone in link.part.zones]
        starts = (link.lag + max(first, link.lost[loop][0] - self.halo(loop)[0], 0) for link, first, _ in ends)
        return max(starts), min(link.lag + min(last, 0) for link, _, last in ends)

    @property
    def pacer(self) -> Field | None:
        """Whose rows the threads are aligned with."""
        return next(iter([*self.pipeline.stored, *self.pipeline.inputs]), None) if self.width > 1 else None

    def first_read_by(self, link: Link) -> list[Planes]:
        """A thread takes its neighbours' values as late as it can, which saves registers."""
        earlier = takewhile(lambda one: one is not link, self.pipeline.links)
        taken = {field.name for one in earlier for field in one.read}
        return [self.planes[field.name] for field in link.read if field.name not in taken]

    def halo(self, loop: str) -> Interval:
        width = self.width if loop == self.pipeline.axes.lead else 1
        low, high = (math.ceil(end / width) * width for end in self.pipeline.halo(loop))
        return low, high

    def useful(self, loop: str) -> int:
        return self.block[loop] * self.points[loop] - sum(self.halo(loop))

    @property
    def efficiency(self) -> float:
        return math.prod(max(self.useful(loop), 0) / (self.block[loop] * self.points[loop]) for loop in self.block)


def plan_strips(pipeline: Pipeline, problem: Problem, settings: Settings) -> Strips:
    """The layout that fits and computes the fewest points twice. Raises Unfusable."""
    axes, given = pipeline.axes, settings.loop_block or {}
    _check(pipeline, settings)
    widest = max(WIDEST_ACCESS_BYTES // max(problem.size(one.array.name) for one in pipeline.fields), 1)
    along = given.get(axes.lead) or max(min(widest, 4), 1 << max(pipeline.reach(axes.lead) - 1, 0).bit_length())
    lanes = settings.fixed_block.get(axes.lead)
    layouts: list[tuple[dict[str, int], dict[str, int]]] = []
    if axes.rows is None:
        wide_halo = not given and 8 * sum(pipeline.halo(axes.lead)) >= along * _LANES
        layouts = [({axes.lead: along * n}, {axes.lead: lanes or _LANES}) for n in (1, 2)[: 1 + wide_halo]]
    else:
        for rows, threads in _ROWS:
            points = {axes.lead: along, axes.rows: given.get(axes.rows) or max(rows, pipeline.reach(axes.rows))}
            wide = lanes or _LANES // 2
            high = settings.fixed_block.get(axes.rows) or max(settings.threads(threads) // wide, 1)
            layouts.append((points, {axes.lead: wide, axes.rows: high}))
    options = [_lay_out(pipeline, problem, settings, *layout, math.gcd(widest, along)) for layout in layouts]
    faults = [_fault(one, settings) for one in options]
    if all(faults):
        raise Unfusable(faults[0])
    return max((one for one, fault in zip(options, faults, strict=True) if not fault), key=lambda one: one.efficiency)


def _check(pipeline: Pipeline, settings: Settings) -> None:
    axes = pipeline.axes
    for key, known in (("loop_block", axes.across), ("block", axes.across), ("march", (axes.march,))):
        for loop in (getattr(settings, key) or {}).keys() - set(known):
            cause = f"threads lie along {' and '.join(axes.across)}, and march along {axes.march}"
            raise settings.refuse(key, cause, f"leave '{loop}' out", loop)
    if settings.fixed_block.get(axes.lead, _LANES) not in (4, 8, 16, _LANES):
        cause = f"the threads along '{axes.lead}' hand values over within a warp"
        raise settings.refuse("block", cause, f"give 4, 8, 16 or {_LANES} of them", axes.lead)


def _fault(strips: Strips, settings: Settings) -> str | None:
    most = min(settings.vendor.tile_registers + _OTHER_REGISTERS * 3 // 4, REGISTERS_PER_UNIT // strips.threads)
    if math.prod(strips.points.values()) > MAX_POINTS:
        return f"a thread would have over {MAX_POINTS} points in a plane"
    if any(strips.pipeline.reach(loop) > points for loop, points in strips.points.items()):
        return "a thread would have fewer points than its neighbours read"
    if strips.efficiency <= 0 or strips.threads % strips.team:
        return "a block's threads do not make up whole strips that are wider than their halo"
    limits = [arch.shared_kib_per_block << 10 for arch in settings.archs]
    if strips.shared_bytes > (max if settings.block else min)(limits):
        return f"the rows that threads hand over would take {strips.shared_bytes} bytes of shared memory"
    if strips.registers > most and settings.loop_block is None:
        return f"the planes would take {strips.registers} registers"
    return None


def _lay_out(
    pipeline: Pipeline, problem: Problem, settings: Settings, points: dict[str, int], block: dict[str, int], width: int
) -> Strips:
    planes, slot, registers = {}, 0, 0
    for field in pipeline.fields:
        size = problem.size(field.array.name)
        planes[field.name], slot = _planes(pipeline, field, points, size, slot)
        registers += planes[field.name].held * math.ceil(size / 4)
    threads = math.prod(block.values()) if pipeline.axes.rows else settings.any_block or settings.threads(_THREADS)
    march, prefetch = (settings.march or {}).get(pipeline.axes.march), settings.prefetch
    return Strips(
        pipeline,
        points,
        block,
        threads,
        width,
        planes,
        slot,
        march,
        _PREFETCH[bool(pipeline.axes.rows)] if prefetch is None else prefetch,
        registers * 3 // 2 + _OTHER_REGISTERS,  # as measured
    )


def _planes(pipeline: Pipeline, field: Field, points: dict[str, int], size: int, slot: int) -> tuple[Planes, int]:
    """Also returns the next free slot."""
    axes = pipeline.axes
    reads = [by | {axes.march: by[axes.march] + field.lag - lag} for lag, by in field.reads]

    def box(spans: dict[str, Interval]) -> Box:
        own = tuple(spans.get(loop, (0, points.get(loop, 1))) for loop in field.loops)
        return (*own, *((0, extent or 1) for extent in field.array.extents[len(own) :]))

    def beside(loop: str, by: int) -> Interval:
        return (by, 0) if by < 0 else (points[loop], points[loop] + by)

    def furthest(loop: str, side: int) -> int:
        return side * max([0, *(side * by[loop] for by in reads)])

    handed_over = [by[axes.march] for by in reads if any(by[loop] for loop in axes.across)]
    oldest, shared = min(handed_over, default=0), max(handed_over, default=0)
    plane = {axes.march: (shared, shared + 1)}
    by_rows, by_lanes = [], []
    for side in (-1, 1):
        if axes.rows and (far := furthest(axes.rows, side)):
            by_rows.append(Handover(box(plane | {axes.rows: beside(axes.rows, far)}), side, slot))
            slot += math.ceil(volume(by_rows[-1].cells) * size / WIDEST_ACCESS_BYTES) * WIDEST_ACCESS_BYTES
        if far := furthest(axes.lead, side):
            shifts = {by[axes.rows] for by in reads if by[axes.lead] * side > 0} if axes.rows else set()
            rows = [{axes.rows: (by, by + points[axes.rows])} for by in shifts if axes.rows] or [{}]
            by_lanes += [
                Handover(one, side)
                for one in merge(box(plane | {axes.lead: beside(axes.lead, far)} | row) for row in rows)
            ]
    extent = {loop: (furthest(loop, -1), points[loop] + furthest(loop, 1)) for loop in axes.across}
    held = (field in pipeline.inputs) - furthest(axes.march, -1)
    held = held * volume(box({})) + (shared - oldest) * sum(volume(one.cells) for one in (*by_rows, *by_lanes))
    whole = box(extent | {axes.march: (furthest(axes.march, -1), 1)})
    return Planes(field, whole, box({}), tuple(by_rows), tuple(by_lanes), held), slot

"""Stages, and repeats of them, as a pipeline: each runs a few planes behind the ones whose values it reads."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from codegen.plan.boxes import Box, hull
from codegen.plan.footprint import find_footprints
from codegen.plan.stages.program import Program
from codegen.plan.stages.touches import Part, Unfusable, components
from codegen.plan.stages.zones import Offsets, Zone, enclosing
from codegen.spec.model import Arg

MAX_REACH = 8


@dataclass(frozen=True)
class Axes:
    """Lanes lie along `lead`, and rows of them along `rows`. Planes follow each other along `march`."""

    lead: str
    rows: str | None
    march: str

    @property
    def across(self) -> tuple[str, ...]:
        return (self.lead, self.rows) if self.rows else (self.lead,)


@dataclass(eq=False)
class Field:
    """The values of an array or a temporary after one step, of which a thread holds a few planes."""

    name: str
    array: Arg
    loops: tuple[str, ...]
    lag: int = 0  # of its newest plane
    lost: dict[str, tuple[int, int]] = field(default_factory=dict)  # points at each end of a tile that have no value
    reads: list[tuple[int, Offsets]] = field(default_factory=list)  # the reader's lag, and its offsets


@dataclass(frozen=True)
class Link:
    """One stage in one step."""

    part: Part
    step: int
    lag: int
    lost: dict[str, tuple[int, int]]
    fields: dict[str, Field]  # by the names that its body knows them by
    made: dict[str, Field | None]  # and what each starts as
    stored: tuple[str, ...]

    @property
    def unmasked(self) -> bool:
        """Whether it may run where its result is not wanted, on values that mean nothing."""
        return self.part.facts.total and all(one.array in self.fields for one in self.part.accesses)

    @property
    def read(self) -> list[Field]:
        return [field for name, field in self.fields.items() if name not in self.made]

    @property
    def owned(self) -> bool:
        """Whether it writes to memory as it goes, and so may run only once for each point."""
        return bool(self.part.outputs - self.made.keys())


@dataclass(frozen=True)
class Pipeline:
    axes: Axes
    zone: Zone
    inputs: tuple[Field, ...]
    links: tuple[Link, ...]

    @property
    def fields(self) -> list[Field]:
        return [*self.inputs, *(link.fields[name] for link in self.links for name in link.made)]

    @property
    def stored(self) -> list[Field]:
        return [link.fields[name] for link in self.links for name in link.stored]

    def halo(self, loop: str) -> tuple[int, int]:
        lost = [link.lost[loop] for link in self.links if link.stored or link.owned]
        return max(low for low, _ in lost), max(high for _, high in lost)

    def reach(self, loop: str) -> int:
        return max((abs(offsets[loop]) for one in self.fields for _, offsets in one.reads), default=0)


def plan_pipeline(program: Program, order: tuple[str, ...], steps: int) -> Pipeline:
    """Raises Unfusable."""
    kernel = program.kernel
    _check(program)
    footprints = find_footprints(kernel, program.facts)
    whole = {name: one for name, one in footprints.items() if sorted(map(str, one.loops)) == sorted(kernel.loops)}
    if lacking := sorted({*kernel.feeds, *kernel.feeds.values()} - whole.keys()):
        raise Unfusable(f"'{lacking[0]}' has components, or is not used at constant offsets alone")
    axes = _axes(program, order, [whole[name].extent for name in kernel.feeds.values()])
    spanned = {axes.march, *axes.across}
    current = {
        name: Field(f"{name}_0", one.array, tuple(map(str, one.loops)), lost=dict.fromkeys(spanned, (0, 0)))
        for name, one in whole.items()
        if not one.writes and one.mostly_read and one.contiguous_along(axes.lead)
        if all(
            max(-begin, end - 1) <= MAX_REACH * (loop in spanned)
            for loop, (begin, end) in zip(one.loops, one.extent, strict=True)
        )
    }
    if lacking := sorted(set(kernel.feeds.values()) - current.keys()):
        raise Unfusable(f"'{lacking[0]}' is read too far from a point, or across its rows")
    inputs, links = tuple(current.values()), []
    plain = {name for name, one in whole.items() if one.certain and not one.reads and one.contiguous_along(axes.lead)}
    held = {name for name in plain if whole[name].extent == ((0, 1),) * len(kernel.loops)} | kernel.feeds.keys()
    for step in range(steps):
        for part in program.parts:
            links.append(_link(program, part, step, axes, current, held, last=step == steps - 1))
        current |= {fed: current[output] for output, fed in kernel.feeds.items()}
    lasting = [link.part.own for link in links if link.stored or link.owned]
    if not lasting:
        raise Unfusable("no stage writes an array")
    return Pipeline(axes, enclosing(lasting), inputs, tuple(links))


def _check(program: Program) -> None:
    kernel = program.kernel
    if combined := [array.name for array in kernel.arrays if array.combined]:
        raise Unfusable(f"'{combined[0]}' must be updated once for each point")
    for part in program.parts:
        if part.sweep or part.loops != kernel.loops or not kernel.loops[1:]:
            raise Unfusable("a pipeline needs two loops or more, the same in every stage, and no sweep")
        if part.facts.unexplained or not all(read.fixed for read in part.reads):
            raise Unfusable(f"the accesses of stage {part.number} are not all proved")
        if any(zone.bounds for zone in part.zones):
            raise Unfusable(f"where stage {part.number} is needed depends on more than the box")
        others = sorted(part.outputs - kernel.feeds.keys())
        if others and (kernel.feeds or part.written - part.outputs):
            raise Unfusable(f"stage {part.number} would write '{others[0]}' more than once")
        for name in sorted(part.written):
            users = [one for one in program.parts if any(access.array == name for access in one.accesses)]
            if program.writers(name) != [part] or (name in part.outputs and users != [part]):
                raise Unfusable(f"several stages use what is written to '{name}'")
            picked = [components(temp, one) for temp in kernel.temps for one in part.facts.of(temp.name)]
            if any(len(chosen) > MAX_REACH for chosen in picked):
                raise Unfusable(f"stage {part.number} uses too many components")


def _axes(program: Program, order: tuple[str, ...], fed: list[Box]) -> Axes:
    moving = {loop for part in program.parts for read in part.reads for loop, by in read.offsets.items() if by}
    moving |= {loop for loop, span in zip(program.kernel.loops, hull(fed), strict=False) if span != (0, 1)}
    far = any(abs(by) > MAX_REACH for part in program.parts for read in part.reads for by in read.offsets.values())
    *rows, march = [loop for loop in order[1:] if loop in moving] or order[1:2]
    if far or rows[1:]:
        raise Unfusable("values are read too far from a point, or along more than three loops")
    return Axes(order[0], rows[0] if rows else None, march)


def _link(
    program: Program, part: Part, step: int, axes: Axes, current: dict[str, Field], held: set[str], *, last: bool
) -> Link:
    """Enters what the stage makes in `current`."""
    feeds, loops = program.kernel.feeds, program.kernel.loops
    made = {
        name: current[feeds[name]] if name in feeds else None
        for name in sorted(part.written)
        if name in held or name in part.temps
    }
    reads = [*_reads(part, current), *((one, dict.fromkeys(loops, 0)) for one in made.values() if one)]
    # What neighbours hand over must be a plane old, so that all of a turn's exchanges can share one barrier.
    lag = max((one.lag + by[axes.march] + any(by[loop] for loop in axes.across) for one, by in reads), default=0)
    lost = {
        loop: (
            max([0, *(one.lost[loop][0] - by[loop] for one, by in reads)]),
            max([0, *(one.lost[loop][1] + by[loop] for one, by in reads)]),
        )
        for loop in (axes.march, *axes.across)
    }
    for one, by in reads:
        one.reads.append((lag, by))
    fields = {
        one.name: current[one.name]
        for one in part.body.parameters
        if one.name in current and one.name not in part.outputs
    }
    for name in made:
        own = next(
            (tuple(str(index and index.follows) for index in one.indices) for one in part.facts.of(name) if one.writes),
            loops,
        )
        fields[name] = current[name] = Field(f"{name}_{step + 1}", program.arrays[name], own[: len(loops)], lag, lost)
    return Link(part, step, lag, lost, fields, made, tuple(name for name in made if name in held and last))


def _reads(part: Part, current: dict[str, Field]) -> Iterator[tuple[Field, Offsets]]:
    for access in part.facts.accesses:
        if access.array in current and access.array not in part.written:
            one = current[access.array]
            spans = {loop: index.offsets for loop, index in zip(one.loops, access.indices, strict=False) if index}
            for corner in dict.fromkeys(product(*(span or (0,) for span in spans.values()))):
                yield one, dict(zip(spans, corner, strict=True))

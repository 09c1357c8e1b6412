"""Joins stages into one body: a leg. A temporary that it reads at other points is computed again there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from codegen.analysis.access import Access, BodyFacts, Index
from codegen.analysis.flow import SOMEWHERE, Flow
from codegen.analysis.poly import Poly
from codegen.plan.bodies import Body, Parameter
from codegen.plan.boxes import Box
from codegen.plan.footprint import Footprint, find_footprints
from codegen.plan.stages.calls import Call, Copies, extent_of, plan_calls
from codegen.plan.stages.hazards import check_in_step
from codegen.plan.stages.meshes import Gather, find_gather
from codegen.plan.stages.program import Program, own_point
from codegen.plan.stages.touches import Part, Unfusable
from codegen.plan.stages.zones import Offsets, Zone, enclosing, flow_into, opposite
from codegen.spec.model import Kernel, Sweep, Temporary

MAX_WORK = 24_000  # syntax nodes for one point


@dataclass(frozen=True)
class Cells:
    """A temporary in registers."""

    temp: Temporary
    extent: Box
    stored: Flow | None  # where its own point's value goes to memory


@dataclass(frozen=True)
class Cleared:
    """A temporary in memory starts at zero, as one in registers does."""

    temp: Temporary
    offsets: Offsets
    when: Flow


@dataclass(frozen=True, eq=False)
class Leg:
    program: Program
    parts: tuple[Part, ...]
    zone: Zone
    calls: tuple[Call, ...]
    cells: dict[str, Cells]
    cleared: tuple[Cleared, ...]
    gather: Gather | None
    inner: Leg | None  # what the gather calls for each neighbour

    @property
    def loops(self) -> tuple[str, ...]:
        return self.zone.loops

    @property
    def sweep(self) -> Sweep | None:
        return next((part.sweep for part in self.parts if part.sweep), None)

    @property
    def name(self) -> str:
        first, last = (self.inner or self).parts[0].number, self.parts[-1].number
        return f"stage{first}" if first == last else f"stages{first}to{last}"

    def in_memory(self, name: str) -> bool:
        return name not in self.cells and not (self.gather and name in self.gather.temps)

    @property
    def dropped(self) -> set[str]:
        return {name for call in self.calls if not call.owned for name in call.part.outputs}

    def fenced(self, part: Part) -> set[str]:
        """What a stage may index outside of although the spec is sound, so that each of its accesses is tested."""
        arrays = self.program.arrays
        found = set(part.facts.unexplained if part.widened else part.facts.unexplained & part.temps.keys())
        for read in part.reads:
            swept = any(one.sweep for one in self.program.writers(read.temp.name))
            if not read.fixed or (read.moves and swept and not read.access.flow.exact):
                found.add(read.temp.name)
        return {name for name in found if self.in_memory(name) and arrays[name].rank and not arrays[name].op}

    @cached_property
    def kernel(self) -> Kernel:
        """As a kernel of its own, whose arrays are those that it touches in memory."""
        named = {one.name for call in self.calls for one in call.part.body.parameters if self.in_memory(one.name)}
        named |= {name for name, cells in self.cells.items() if cells.stored}
        if self.inner and self.gather:
            named |= {array.name for array in self.inner.kernel.arrays} - self.gather.temps.keys()
        arrays = tuple(array for name, array in self.program.arrays.items() if name in named)
        return replace(self.program.kernel, loops=self.loops, args=arrays, stages=(), temps=())

    @cached_property
    def facts(self) -> BodyFacts:
        names, works = {array.name for array in self.kernel.arrays}, [call.part.facts.work for call in self.calls]
        unexplained = {name for call in self.calls for name in call.part.facts.unexplained}
        if self.inner and self.gather:
            works += [self.inner.facts.work] * len(self.gather.columns)
            unexplained |= self.inner.facts.unexplained
        return replace(
            self.parts[0].facts,
            accesses=tuple(dict.fromkeys(access for access in self._accesses() if access.array in names)),
            unexplained=frozenset(unexplained & names),
            doubts=tuple(dict.fromkeys(doubt for call in self.calls for doubt in call.part.facts.doubts)),
            branches=any(call.part.facts.branches for call in self.calls) and not self.gather,
            work=None if None in works else sum(filter(None, works)),
        )

    @cached_property
    def footprints(self) -> dict[str, Footprint]:
        """What belongs to a row of a table is worth loading once for all levels, though neighbours may be missing."""
        found = find_footprints(self.kernel, self.facts)
        rows = (one for one in found.values() if self.gather and set(one.loops) == {self.gather.row, None})
        return found | {one.array.name: replace(one, mostly_read=True) for one in rows if not one.writes}

    def body(self, prefix: str = "") -> Body:
        loops = (Parameter(loop, "loop") for loop in self.loops)
        arrays = (Parameter(array.name, "array") for array in self.kernel.arrays)
        context = (Parameter(name, "context") for name in ("box", "args", *["strays"] * bool(self.gather)))
        return Body(f"{prefix}{self.name}", (*loops, *context, *arrays))

    def _accesses(self) -> Iterator[Access]:
        stored = [
            Cleared(one.temp, dict.fromkeys(self.loops, 0), one.stored) for one in self.cells.values() if one.stored
        ]
        for one in (*self.cleared, *stored):
            access = own_point(one.temp.array, one.temp.loops, writes=True, flow=one.when)
            yield replace(access, indices=tuple(_moved(index, one.offsets) for index in access.indices))
        if self.inner and self.gather:
            yield from (
                _at_neighbours(one, self.gather.target)
                for one in self.inner.facts.accesses
                if self.in_memory(one.array)
            )
        for call in self.calls:
            for access in call.part.facts.accesses:
                if self.in_memory(access.array) and (call.owned or access.array not in call.part.outputs):
                    flow = access.flow.moved(opposite(call.offsets)) & call.when
                    yield replace(access, indices=tuple(_moved(one, call.offsets) for one in access.indices), flow=flow)


def _moved(index: Index | None, offsets: Offsets) -> Index | None:
    by = sum((step * Poly.of(offsets[loop]) for loop, step in index.steps), Poly()) if index else Poly()
    return index and Index(index.steps, index.first + by, index.last + by)


def _at_neighbours(access: Access, loop: str) -> Access:
    indices = tuple(None if index and loop in dict(index.steps) else index for index in access.indices)
    return replace(access, indices=indices, flow=SOMEWHERE, neighbours=())


def plan_leg(program: Program, parts: Sequence[Part], within: Zone | None = None, copies: Copies | None = None) -> Leg:
    """`within` is where its launch runs it, if that is further than it needs. Raises Unfusable."""
    gather = find_gather(program, parts)
    inner = plan_leg(program, parts[: gather.stages]) if gather else None
    own, after = tuple(parts[gather.stages if gather else 0 :]), program.parts[parts[-1].number :]
    if any(part.loops != own[0].loops for part in own):
        raise Unfusable("they run over different loops")
    later = {read.temp.name for part in after for read in part.reads}
    later |= {name for part in after for name in part.written - part.overwritten}
    temps = {name: temp for part in own for name, temp in part.temps.items() if not (copies and name in later)}
    in_cells = {name: temp for name, temp in temps.items() if _fits_cells(program, own, name)}
    lasting = [part for part in own if part.written - (in_cells.keys() - later) or not part.written] or own[-1:]
    zone = within or enclosing([one for part in lasting for one in part.zones])
    if copies:
        zone = copies.zone.with_ends(copies.loop, zone.along(copies.loop))
    calls = plan_calls(own, zone, set(lasting), set(in_cells), copies)
    check_in_step(calls, set(in_cells), copies)

    cells = {}
    for name, temp in in_cells.items():
        zones = [one for part in program.writers(name) if part in own for one in part.zones]
        cells[name] = Cells(temp, extent_of(temp, calls), flow_into(zones, zone, {}) if name in later else None)
    cleared = tuple(
        Cleared(call.part.temps[name], call.offsets, flow_into(call.part.zones, zone, call.offsets))
        for call in calls
        for name in sorted(call.part.written & call.part.temps.keys() - call.part.defined - in_cells.keys())
        if program.writers(name)[0] is call.part and not call.otherwise
    )
    leg = Leg(program, own, zone, calls, cells, cleared, gather, inner)
    if gather and inner:
        _check_gather(gather, inner, calls)
    if parts[1:] and (leg.facts.work or 0) > MAX_WORK:
        raise Unfusable("computing the temporaries again at each point would take too much code")
    return leg


def _check_gather(gather: Gather, inner: Leg, calls: Sequence[Call]) -> None:
    if inner.gather or inner.sweep or any(map(any, inner.zone.ends)):
        raise Unfusable(f"what is read through '{gather.table}' is no plain function of one neighbour")
    if stored := sorted({name for part in inner.parts for name in part.written} - inner.cells.keys()):
        raise Unfusable(f"the accesses to '{stored[0]}' are not all proved")
    for call in (call for call in calls if call.part in gather.readers):
        if any(call.offsets.values()) or not call.when.everywhere:
            raise Unfusable(f"the stage that reads through '{gather.table}' runs on other points than the others")


def _fits_cells(program: Program, parts: Sequence[Part], name: str) -> bool:
    """Whether the temporary starts here, and each of its values depends on no order."""
    users = [part for part in parts if name in part.temps]
    plain = all(name not in part.facts.unexplained and not (part.sweep and name in part.written) for part in users)
    fixed = all(read.fixed for part in users for read in part.reads if read.temp.name == name)
    return program.writers(name)[0] in parts and plain and fixed

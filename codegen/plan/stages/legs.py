"""Joins stages into one body: a leg. A temporary that it reads at other points is computed again there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from codegen.analysis.access import Access, BodyFacts, Index
from codegen.analysis.flow import EVERYWHERE, SOMEWHERE, Flow
from codegen.analysis.poly import Poly
from codegen.plan.bodies import Body, Parameter
from codegen.plan.boxes import Box, hull
from codegen.plan.footprint import Footprint, find_footprints
from codegen.plan.stages.hazards import Unfusable, check_in_step
from codegen.plan.stages.meshes import Gather, find_gather
from codegen.plan.stages.program import Program, own_point
from codegen.plan.stages.touches import Part
from codegen.plan.stages.zones import Offsets, Zone, enclosing, flow_into, opposite
from codegen.spec.model import Kernel, Sweep, Temporary

MAX_CALLS = 400
MAX_WORK = 24_000  # syntax nodes for one point

Place = tuple[int, ...]  # an offset for each of a leg's loops


@dataclass(frozen=True)
class Call:
    """Of a stage, at an offset from the leg's point."""

    part: Part
    offsets: Offsets
    when: Flow
    owned: bool  # else it runs only for its temporaries, and what it writes to arrays is dropped
    otherwise: bool = False  # it runs only where the call before does not


@dataclass(frozen=True)
class Cells:
    """A temporary in registers."""

    temp: Temporary
    extent: Box
    stored: Flow | None  # where its own point's value goes to memory


@dataclass(frozen=True, eq=False)
class Leg:
    program: Program
    parts: tuple[Part, ...]
    zone: Zone
    calls: tuple[Call, ...]
    cells: dict[str, Cells]
    cleared: dict[str, Flow]  # the temporaries in memory that start at zero here
    gather: Gather | None
    inner: "Leg | None"  # what the gather calls for each neighbour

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
        found = set(part.facts.unexplained if part.widened else part.facts.unexplained & part.temps.keys())
        for read in part.reads:
            swept = any(one.sweep for one in self.program.writers(read.temp.name))
            if not read.fixed or (read.moves and swept and not read.access.flow.exact):
                found.add(read.temp.name)
        return {name for name in found if self.in_memory(name) and self.program.arrays[name].rank}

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
            work=None if None in works else sum(filter(None, works)),
        )

    @cached_property
    def footprints(self) -> dict[str, Footprint]:
        return find_footprints(self.kernel, self.facts)

    def body(self, prefix: str = "") -> Body:
        loops = (Parameter(loop, "loop") for loop in self.loops)
        arrays = (Parameter(array.name, "array") for array in self.kernel.arrays)
        context = Parameter("box", "context"), Parameter("args", "context")
        return Body(f"{prefix}{self.name}", (*loops, *context, *arrays))

    def _accesses(self) -> Iterator[Access]:
        stored = {name: cells.stored for name, cells in self.cells.items() if cells.stored}
        for name, flow in (self.cleared | stored).items():
            temp = self.program.temps[name]
            yield own_point(temp.array, temp.loops, writes=True, flow=flow)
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


def plan_leg(program: Program, parts: Sequence[Part], within: Zone | None = None) -> Leg:
    """`within` is where its launch runs it, if that is further than it needs. Raises Unfusable."""
    gather = find_gather(program, parts)
    inner = plan_leg(program, parts[: gather.stages]) if gather else None
    own = tuple(parts[gather.stages if gather else 0 :])
    in_cells = {name: temp for part in own for name, temp in part.temps.items() if _fits_cells(program, own, name)}
    later = {read.temp.name for part in program.parts[own[-1].number :] for read in part.reads}
    later |= {name for part in program.parts[own[-1].number :] for name in part.written - part.overwritten}
    lasting = [part for part in own if part.written - (in_cells.keys() - later) or not part.written] or own[-1:]
    if any(part.loops != own[0].loops for part in own):
        raise Unfusable("they run over different loops")
    zone = within or enclosing([one for part in lasting for one in part.zones])
    calls = _calls(own, zone, set(lasting), in_cells)
    check_in_step(own, {call.part for call in calls if any(call.offsets.values())}, set(in_cells))

    def written_on(name: str, writers: slice) -> Flow:
        return flow_into([one for part in program.writers(name)[writers] for one in part.zones], zone, {})

    cells = {
        name: Cells(
            temp,
            _extent(temp, calls),
            written_on(name, slice(len(_among(program, own, name)))) if name in later else None,
        )
        for name, temp in in_cells.items()
    }
    cleared = {
        name: written_on(name, slice(1))
        for part in own
        for name in sorted(part.written & part.temps.keys() - part.overwritten - in_cells.keys())
        if program.writers(name)[0] is part
    }
    leg = Leg(program, own, zone, calls, cells, cleared, gather, inner)
    if gather and inner and (inner.gather or inner.sweep or any(map(any, inner.zone.ends))):
        raise Unfusable(f"what is read through '{gather.table}' is no plain function of one neighbour")
    if gather and any(
        call.part in gather.readers and (any(call.offsets.values()) or not call.when.everywhere) for call in calls
    ):
        raise Unfusable(f"the stage that reads through '{gather.table}' runs on other points than the others")
    if parts[1:] and (leg.facts.work or 0) > MAX_WORK:
        raise Unfusable("computing the temporaries again at each point would take too much code")
    return leg


def _among(program: Program, parts: Sequence[Part], name: str) -> list[Part]:
    return [part for part in program.writers(name) if part in parts]


def _fits_cells(program: Program, parts: Sequence[Part], name: str) -> bool:
    """Whether the temporary starts here, and each of its values depends on no order."""
    users = [part for part in parts if name in part.temps]
    plain = all(name not in part.facts.unexplained and not (part.sweep and name in part.written) for part in users)
    fixed = all(read.fixed for part in users for read in part.reads if read.temp.name == name)
    return program.writers(name)[0] in parts and plain and fixed


def _calls(parts: Sequence[Part], zone: Zone, lasting: set[Part], in_cells: dict[str, Temporary]) -> tuple[Call, ...]:
    """From the last stage back, each says where it reads the earlier ones' temporaries, and whether it surely does."""
    wanted: dict[str, dict[Place, bool]] = {name: {} for name in in_cells}
    calls: list[Call] = []
    for part in reversed(parts):
        places = {(0,) * len(zone.loops): False} if part in lasting else {}
        for name in part.written & in_cells.keys():
            places |= {place: sure or places.get(place, False) for place, sure in wanted[name].items()}
        wanted |= {name: {} for name in part.overwritten & in_cells.keys()}
        own = []
        for place in sorted(places, key=lambda place: place[::-1]):
            offsets = dict(zip(zone.loops, place, strict=True))
            when = EVERYWHERE if places[place] else flow_into(part.zones, zone, offsets)
            if any(place) or not part.outputs:
                own.append(Call(part, offsets, when, owned=not any(place)))
            else:
                own.append(Call(part, offsets, mine := flow_into([part.own], zone, {}), owned=True))
                own += [Call(part, offsets, when, False, otherwise=True)] if part.widened and mine != when else []
            for read in (read for read in part.reads if read.temp.name in in_cells):
                further = tuple(offsets[loop] + read.offsets[loop] for loop in zone.loops)
                sure = when.everywhere and () in read.access.flow.at_most
                wanted[read.temp.name][further] = sure or wanted[read.temp.name].get(further, False)
        calls[:0] = own
        if len(calls) > MAX_CALLS:
            raise Unfusable("the temporaries would be computed again at too many points")
    return tuple(calls)


def _extent(temp: Temporary, calls: Sequence[Call]) -> Box:
    places = [dict.fromkeys(temp.loops, 0)]
    for call in (call for call in calls if temp.name in call.part.temps):
        reads = [read.offsets for read in call.part.reads if read.temp is temp]
        places += [call.offsets, *({loop: call.offsets[loop] + one[loop] for loop in temp.loops} for one in reads)]
    box = hull(tuple((place[loop], place[loop] + 1) for loop in temp.loops) for place in places)
    return (*box, (0, temp.components)) if temp.components else box

"""Where each stage must run for the later ones, and whether the stages together have a meaning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from codegen.analysis.access import Access, BodyFacts, Index
from codegen.analysis.body import Surroundings
from codegen.analysis.flow import EVERYWHERE, Flow
from codegen.analysis.poly import Poly
from codegen.analysis.source import Source
from codegen.errors import SpecError
from codegen.plan.checks import Check, plan_checks
from codegen.plan.footprint import find_footprints
from codegen.plan.stages.meaning import check_feeds, check_halos, check_temporaries
from codegen.plan.stages.touches import Part, plan_part
from codegen.plan.stages.zones import Zone, enclosing, union
from codegen.spec.model import Arg, Kernel, Temporary


@dataclass(frozen=True)
class ZoneChecks:
    stage: Part
    zone: Zone
    checks: tuple[Check, ...]


@dataclass(frozen=True, eq=False)
class Program:
    kernel: Kernel
    parts: tuple[Part, ...]

    @cached_property
    def arrays(self) -> dict[str, Arg]:
        """The arguments in device memory, then the temporaries."""
        return {array.name: array for array in (*self.kernel.arrays, *(temp.array for temp in self.kernel.temps))}

    @cached_property
    def temps(self) -> dict[str, Temporary]:
        return {temp.name: temp for temp in self.kernel.temps}

    def writers(self, name: str) -> list[Part]:
        return [part for part in self.parts if name in part.written]

    def extent(self, temp: str) -> Zone:
        return enclosing([zone for part in self.writers(temp) for zone in part.zones])

    @cached_property
    def zeroed(self) -> list[str]:
        """The temporaries with elements that may be read before any stage has run there. Those are 0."""
        found = []
        for name in self.temps:
            first, writers = self.writers(name)[0], self.writers(name)
            blind = any(read.temp.name == name and not read.fixed for read in first.reads)
            if blind or (writers[1:] and not enclosing(first.zones).holds(self.extent(name))):
                found.append(name)
        return found

    @property
    def same_loops(self) -> bool:
        return all(len(part.loops) == len(self.kernel.loops) for part in self.parts)

    @property
    def margin(self) -> int:
        """How far any stage runs outside the box."""
        return max(abs(end) for part in self.parts for zone in part.zones for ends in zone.ends for end in ends)

    @cached_property
    def facts(self) -> BodyFacts:
        """Of all stages, as far as they concern the arguments."""
        every, names = [part.facts for part in self.parts], {array.name for array in self.kernel.arrays}
        accesses = [one for facts in every for one in facts.accesses if one.array in names]
        unexplained = frozenset(name for facts in every for name in facts.unexplained & names)
        return replace(every[0], accesses=(*accesses, *self._fed()), unexplained=unexplained)

    def keeps(self, output: str) -> bool:
        """Whether a time step may read an element of a fed output, or leave one unwritten."""
        accesses = [one for part in self.parts for one in part.accesses if one.array == output]
        whole = self.arrays[output].rank == len(self.kernel.loops) and any(one.flow.everywhere for one in accesses)
        return not whole or any(one.reads for one in accesses)

    def private(self, array: Arg) -> bool:
        """Whether no two points of a stage that run in no set order touch one element."""
        for part in self.parts:
            if array.name in part.written:
                footprint = find_footprints(replace(self.kernel, args=(array,)), part.facts).get(array.name)
                loops = tuple(loop for loop in part.loops if not part.sweep or loop != part.sweep.loop)
                if not footprint or not footprint.private(loops):
                    return False
        return True

    @cached_property
    def checks(self) -> list[ZoneChecks]:
        kernel, found = replace(self.kernel, args=tuple(self.arrays.values())), []
        for part in self.parts:
            accesses = [one for one in part.facts.accesses if _may_stray(part, one)]
            by_zone = {zone: [one for one in accesses if one.array not in part.outputs] for zone in part.zones}
            by_zone.setdefault(part.own, []).extend(one for one in accesses if one.array in part.outputs)
            if part.outputs & self.kernel.feeds.keys():
                by_zone[part.own] += self._fed()
            for zone, own in by_zone.items():
                narrowed = tuple(replace(one, flow=one.flow & Flow((zone.bounds,))) for one in own)
                found.append(ZoneChecks(part, zone, plan_checks(kernel, replace(part.facts, accesses=narrowed))))
        return [one for one in found if one.checks]

    def _fed(self) -> Iterator[Access]:
        for output, fed in self.kernel.feeds.items():
            yield own_point(self.arrays[fed], self.kernel.loops, writes=False)
            yield own_point(self.arrays[output], self.kernel.loops, writes=True)


def own_point(array: Arg, loops: Sequence[str], *, writes: bool, flow: Flow = EVERYWHERE) -> Access:
    """With all its components."""
    indices = [Index(((loop, Poly.of(1)),), Poly(), Poly()) for loop in loops]
    indices += [Index((), Poly(), Poly.of((extent or 1) - 1)) for extent in array.extents[len(loops) :]]
    return Access(array.name, tuple(indices), not writes, writes, flow)


def _may_stray(part: Part, access: Access) -> bool:
    temp = part.temps.get(access.array)
    return not temp or bool(temp.components) or any(read.access == access and read.moves for read in part.reads)


def plan_program(kernel: Kernel, sources: Sequence[Source], around: Surroundings) -> Program:
    parts = [plan_part(kernel, number, source, around) for number, source in enumerate(sources, 1)]
    check_temporaries(parts)
    parts = _with_zones(parts)
    check_halos(parts)
    check_feeds(kernel, parts)
    for temp in kernel.temps:
        if not any(temp.name in part.written for part in parts):
            raise SpecError(kernel.place, f"no stage writes the temporary '{temp.name}'", "write it, or leave it out")
    return Program(kernel, tuple(parts))


def _with_zones(parts: list[Part]) -> list[Part]:
    wanted: dict[str, list[Zone]] = {}
    done: list[Part] = []
    for part in reversed(parts):
        zones = [zone for name in part.written for zone in wanted.get(name, ())]
        if part.sweep:  # it cannot start earlier or end later, and each level needs those before it
            loop = part.sweep.loop
            columns = [replace(zone, bounds=tuple(b for b in zone.bounds if b.loop != loop)) for zone in zones]
            zones = [zone.with_ends(loop, part.own.along(loop)) for zone in columns]
        done.insert(0, replace(part, zones=union([part.own, *zones])))
        wanted |= {name: [] for name in part.overwritten if not part.sweep}
        for name, temp in part.temps.items():
            reached = [
                narrowed.reached(temp.loops, read.offsets)
                for read in part.reads
                for zone in done[0].zones
                for region in read.access.flow.at_most
                if read.temp is temp and (narrowed := zone.narrowed(region))
            ]
            reached += wanted.get(name, ())
            if any(read.temp is temp and not read.fixed for read in part.reads):  # anywhere in its writers' ranges
                reached = [enclosing([*reached, *(one.own for one in parts if name in one.written)])]
            wanted[name] = list(union(reached))
    return done

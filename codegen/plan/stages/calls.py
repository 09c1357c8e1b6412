"""At which offsets from a thread's point each stage runs, so that the later ones find their temporaries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from codegen.analysis.flow import EVERYWHERE, Flow
from codegen.plan.boxes import Box, hull
from codegen.plan.stages.touches import Part, Unfusable
from codegen.plan.stages.zones import Offsets, Zone, flow_into
from codegen.spec.model import Temporary

MAX_CALLS = 400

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
class Copies:
    """Each thread has its own copy of every column that it reads, and so sweeps its neighbours' too."""

    loop: str
    zone: Zone  # of the threads
    wanted: dict[str, set[Place]] = field(default_factory=dict)  # by the stages that have been planned so far


def plan_calls(
    parts: Sequence[Part], zone: Zone, lasting: set[Part], in_cells: set[str], copies: Copies | None
) -> tuple[Call, ...]:
    """From the last stage back, each says where it reads the earlier ones' temporaries, and whether it surely does."""
    wanted: dict[str, dict[Place, bool]] = {name: {} for name in in_cells}
    calls: list[Call] = []
    for part in reversed(parts):
        places = {(0,) * len(zone.loops): False} if part in lasting and (part.outputs or not copies) else {}
        if copies:
            places |= {place: False for name in part.written for place in copies.wanted.get(name, ())}
        for name in part.written & in_cells:
            places |= {place: sure or places.get(place, False) for place, sure in wanted[name].items()}
        wanted |= {name: {} for name in part.overwritten & in_cells}
        own = []
        for place in sorted(places, key=lambda place: place[::-1]):
            offsets = dict(zip(zone.loops, place, strict=True))
            when = EVERYWHERE if places[place] else flow_into(part.zones, zone, offsets)
            if any(place) or not part.outputs:
                own.append(Call(part, offsets, when, owned=not any(place)))
            else:
                own.append(Call(part, offsets, mine := flow_into([part.own], zone, {}), owned=True))
                own += [Call(part, offsets, when, False, otherwise=True)] if part.widened and mine != when else []
            for read in part.reads:
                name, further = read.temp.name, {x: offsets[x] + read.offsets.get(x, 0) for x in zone.loops}
                if name in in_cells:
                    sure = when.everywhere and () in read.access.flow.at_most
                    wanted[name][tuple(further.values())] = sure or wanted[name].get(tuple(further.values()), False)
                elif copies:
                    copies.wanted.setdefault(name, set()).add(tuple((further | {copies.loop: 0}).values()))
        calls[:0] = own
        if len(calls) > MAX_CALLS:
            raise Unfusable("the temporaries would be computed again at too many points")
    return tuple(calls)


def extent_of(temp: Temporary, calls: Iterable[Call]) -> Box:
    places = [dict.fromkeys(temp.loops, 0)]
    for call in (call for call in calls if temp.name in call.part.temps):
        reads = [read.offsets for read in call.part.reads if read.temp is temp]
        places += [call.offsets, *({x: call.offsets[x] + one.get(x, 0) for x in temp.loops} for one in reads)]
    box = hull(tuple((place[loop], place[loop] + 1) for loop in temp.loops) for place in places)
    return (*box, (0, temp.components)) if temp.components else box

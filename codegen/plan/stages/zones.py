"""Sets of points that are given relative to the box, whatever its size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from codegen.analysis.flow import Bound, Flow, Region, moved
from codegen.analysis.poly import Poly, Symbol
from codegen.plan.boxes import Box, Interval, hull, merge

Offsets = dict[str, int]  # by loop
_MAX_ZONES = 16


def _begin(loop: str) -> Poly:
    return Poly.of(Symbol("begin", loop))


def _end(loop: str) -> Poly:
    return Poly.of(Symbol("end", loop))


@dataclass(frozen=True, order=True)
class Zone:
    loops: tuple[str, ...]
    ends: Box  # what is added to each loop's begin and end
    bounds: Region = ()  # that narrow it further

    def along(self, loop: str) -> Interval:
        return self.ends[self.loops.index(loop)]

    def with_ends(self, loop: str, ends: Interval) -> Zone:
        return replace(self, ends=tuple(ends if one == loop else self.along(one) for one in self.loops))

    def narrowed(self, region: Region) -> Zone | None:
        """None if that leaves no point of any box."""
        ends, left = dict(zip(self.loops, self.ends, strict=True)), {*self.bounds, *region}
        while absorbed := next((bound for bound in sorted(left) if bound.loop and _absorb(bound, ends)), None):
            left.remove(absorbed)
        if any(bound.loop and _excludes_all(bound, ends[bound.loop]) for bound in left):
            return None
        return Zone(self.loops, tuple(ends.values()), tuple(sorted(left)))

    def reached(self, loops: tuple[str, ...], offsets: Offsets) -> Zone:
        """The points over `loops` at these offsets from its own. Along a loop with no offset, those of the box."""
        ends = [
            (self.along(x)[0] + offsets[x], self.along(x)[1] + offsets[x]) if x in offsets else (0, 0) for x in loops
        ]
        kept = tuple(bound for bound in self.bounds if not bound.loop or bound.loop in offsets)
        return Zone(loops, tuple(ends), moved(kept, offsets))

    def holds(self, other: Zone) -> bool:
        inside = all(a <= c and d <= b for (a, b), (c, d) in zip(self.ends, other.ends, strict=True))
        return inside and set(self.bounds) <= set(other.bounds)

    def tests(self, within: Zone, offsets: Offsets) -> Region:
        """What a point of `within` must meet for the one at these offsets from it to lie in this zone."""
        tests = list(self.bounds)
        for loop, (first, last) in zip(self.loops, self.ends, strict=True):
            least, most = (end + offsets.get(loop, 0) for end in within.along(loop))
            tests += [Bound(loop, ">=", _begin(loop) + first)] if first > least else []
            tests += [Bound(loop, "<=", _end(loop) + (last - 1))] if last < most else []
        return tuple(sorted(moved(tuple(tests), opposite(offsets))))


def opposite(offsets: Offsets) -> Offsets:
    return {loop: -offset for loop, offset in offsets.items()}


def _absorb(bound: Bound, ends: dict[str, Interval]) -> bool:
    """Moves an end where that says the same as the bound."""
    first, last = ends[bound.loop]
    low, high = (bound.value - _begin(bound.loop)).constant, (bound.value - _end(bound.loop)).constant
    if low is not None and (bound.relation == ">=" or (bound.relation == "!=" and low <= first)):
        ends[bound.loop] = max(first, low + (bound.relation == "!=")), last
    elif high is not None and (bound.relation == "<=" or (bound.relation == "!=" and high >= last - 1)):
        ends[bound.loop] = first, min(last, high + (bound.relation == "<="))
    else:
        return False
    return True


def _excludes_all(bound: Bound, ends: Interval) -> bool:
    low, high = (bound.value - _begin(bound.loop)).constant, (bound.value - _end(bound.loop)).constant
    below = bound.relation == "<=" and low is not None and low < ends[0]
    return below or (bound.relation == ">=" and high is not None and high >= ends[1])


def enclosing(zones: Sequence[Zone]) -> Zone:
    return Zone(zones[0].loops, hull(zone.ends for zone in zones))


def union(zones: Iterable[Zone]) -> tuple[Zone, ...]:
    """In few zones, all over the same loops. Too many become the one that encloses them."""
    every = set(zones)
    # Zones that touch on a box of one point touch on every box.
    solid = {zone for zone in every if not zone.bounds and all(first <= last for first, last in zone.ends)}
    boxes = merge(tuple((first, last + 1) for first, last in zone.ends) for zone in solid)
    merged = [replace(min(solid), ends=tuple((first, end - 1) for first, end in box)) for box in boxes]
    merged += sorted(every - solid)
    kept = tuple(zone for zone in merged if not any(other is not zone and other.holds(zone) for other in merged))
    return kept if len(kept) <= _MAX_ZONES else (enclosing(kept),)


def flow_into(zones: Iterable[Zone], within: Zone, offsets: Offsets) -> Flow:
    """The points of `within` that have a point of these zones at `offsets`."""
    regions = tuple(dict.fromkeys(zone.tests(within, offsets) for zone in zones))
    return Flow(((),) if () in regions else regions)

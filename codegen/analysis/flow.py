"""The points of the box that reach a place in the body."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

from codegen.analysis.poly import Poly

_MAX_REGIONS = 16
_MAX_BOUNDS = 48  # of a region


class Bound(NamedTuple):
    """`loop relation value`, where the value is the same for all points. With no loop, its side is 0."""

    loop: str
    relation: Literal[">=", "<=", "!="]
    value: Poly


Region = tuple[Bound, ...]


@dataclass(frozen=True)
class Flow:
    """Each point of these regions gets here. Unless the flow is exact, others may too, but none outside `fence`."""

    regions: tuple[Region, ...]
    exact: bool = True
    fence: tuple[Region, ...] = ((),)

    @property
    def at_most(self) -> tuple[Region, ...]:
        return self.regions if self.exact else self.fence

    @property
    def dead(self) -> bool:
        return self.exact and not self.regions

    @property
    def everywhere(self) -> bool:
        return () in self.regions

    def __and__(self, other: Flow) -> Flow:
        if self.dead or other.everywhere:
            return self
        if other.dead or self.everywhere:
            return other
        exact, regions = self.exact and other.exact, _common(self.regions, other.regions)
        return _limited(regions, exact, regions if exact else _common(self.at_most, other.at_most))

    def __or__(self, other: Flow) -> Flow:
        return _limited([*self.regions, *other.regions], self.exact and other.exact, [*self.at_most, *other.at_most])

    def moved(self, offsets: dict[str, int]) -> Flow:
        """The points that lie `offsets` from this one's."""
        regions, fence = (tuple(moved(region, offsets) for region in own) for own in (self.regions, self.fence))
        return Flow(regions, self.exact, fence)


EVERYWHERE = Flow(((),))
NOWHERE = Flow(())
SOMEWHERE = Flow((), exact=False)


def moved(region: Region, offsets: dict[str, int]) -> Region:
    return tuple(bound._replace(value=bound.value + offsets.get(bound.loop, 0)) for bound in region)


def _common(these: tuple[Region, ...], those: tuple[Region, ...]) -> list[Region]:
    return list(filter(_possible, (tuple(sorted({*a, *b})) for a in these for b in those)))


def _limited(regions: list[Region], exact: bool, at_most: list[Region]) -> Flow:
    if () in regions:
        return EVERYWHERE
    distinct = tuple(dict.fromkeys(regions))
    kept = tuple(region for region in distinct if len(region) <= _MAX_BOUNDS)[:_MAX_REGIONS]
    if exact and kept == distinct:
        return Flow(kept)
    fence = tuple(dict.fromkeys(region[:_MAX_BOUNDS] for region in at_most))
    return Flow(kept, False, ((),) if () in fence or len(fence) > _MAX_REGIONS else fence)


def _possible(region: Region) -> bool:
    for high, low in combinations(region, 2):  # sorted, so "<=" comes before ">="
        opposite = high.loop == low.loop and (high.relation, low.relation) == ("<=", ">=")
        if opposite and ((high.value - low.value).constant or 0) < 0:
            return False
    return True


@dataclass(frozen=True)
class Truth:
    """Where a condition holds, and where it fails."""

    holds: Flow = SOMEWHERE
    fails: Flow = SOMEWHERE

    def __invert__(self) -> Truth:
        return Truth(self.fails, self.holds)

    def __and__(self, other: Truth) -> Truth:
        return Truth(self.holds & other.holds, self.fails | other.fails)


def _only(*bounds: Bound) -> Flow:
    return Flow((tuple(sorted(bounds)),))


def compare(left: Poly, relation: str, right: Poly) -> Truth:
    if relation in ("<", ">", "!="):
        return ~compare(left, {"<": ">=", ">": "<=", "!=": "=="}[relation], right)
    difference = right - left if relation == "<=" else left - right  # now compared with 0 by >= or ==
    if (known := difference.constant) is not None:
        holds = known == 0 if relation == "==" else known >= 0
        return Truth(EVERYWHERE, NOWHERE) if holds else Truth(NOWHERE, EVERYWHERE)

    steps, rest = difference.split()
    loop, sign = "", -1
    if steps:
        (symbol, step), *others = steps.items()
        if others or symbol.kind != "loop" or step.constant not in (1, -1):
            return Truth()
        loop, sign = symbol.name, step.constant or 0
    edge = -rest if sign > 0 else rest
    at_least, at_most = Bound(loop, ">=", edge), Bound(loop, "<=", edge)
    if relation == "==":
        return Truth(_only(at_least, at_most), _only(Bound(loop, "!=", edge)))
    if sign > 0:
        return Truth(_only(at_least), _only(Bound(loop, "<=", edge - 1)))
    return Truth(_only(at_most), _only(Bound(loop, ">=", edge + 1)))

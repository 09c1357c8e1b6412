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
    """Each point of these regions gets here. Unless the flow is exact, others may too."""

    regions: tuple[Region, ...]
    exact: bool = True

    @property
    def dead(self) -> bool:
        return self.exact and not self.regions

    @property
    def everywhere(self) -> bool:
        return () in self.regions

    def __and__(self, other: "Flow") -> "Flow":
        if self.dead or other.everywhere:
            return self
        if other.dead or self.everywhere:
            return other
        regions = (tuple(sorted({*a, *b})) for a in self.regions for b in other.regions)
        return _limited([region for region in regions if _possible(region)], self.exact and other.exact)

    def __or__(self, other: "Flow") -> "Flow":
        return _limited([*self.regions, *other.regions], self.exact and other.exact)


EVERYWHERE = Flow(((),))
NOWHERE = Flow(())
SOMEWHERE = Flow((), exact=False)


def _limited(regions: list[Region], exact: bool) -> Flow:
    if () in regions:
        return EVERYWHERE
    distinct = tuple(dict.fromkeys(regions))
    kept = tuple(region for region in distinct if len(region) <= _MAX_BOUNDS)[:_MAX_REGIONS]
    return Flow(kept, exact and kept == distinct)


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

    def __invert__(self) -> "Truth":
        return Truth(self.fails, self.holds)

    def __and__(self, other: "Truth") -> "Truth":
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

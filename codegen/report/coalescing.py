"""Whether neighbouring threads touch neighbouring elements, given arrays in the spec's layout."""

from codegen.analysis.access import Access
from codegen.analysis.poly import Poly
from codegen.plan.mapping import Count, Mapping
from codegen.plan.problem import Problem
from codegen.plan.variant import Variant
from codegen.spec.model import Arg

_BEST_TO_WORST = ("unused", "broadcast", "coalesced", "unknown", "strided")


def coalescing(problem: Problem, variant: Variant) -> dict[str, str]:
    """The worst of each array's accesses."""
    adjacent = _adjacent(variant)
    verdicts = {}
    for array in (array for array in problem.kernel.arrays if not array.op):
        found = [_judge(access, array, variant, adjacent) for access in problem.facts.of(array.name)]
        found.append("unknown" if array.name in problem.facts.unexplained else "unused")
        verdicts[array.name] = max(found, key=_BEST_TO_WORST.index)
    return verdicts


def _adjacent(variant: Variant) -> dict[str, bool]:
    """The loops that change from one lane to the next, and whether they do so by one turn."""
    nest = variant.nest
    if not isinstance(nest, Mapping):
        return {nest.levels[0].loop: True}
    counts = {part.slot: nest.counts[part.slot] for part in nest.team_parts}
    slot = next((slot for slot, count in counts.items() if count != Count(Poly.of(1))), None)
    return {
        share.loop: share.covers != "tiles" and part is share.policy.parts[0]
        for share in nest.shares
        for part in share.policy.parts
        if part.slot == slot and part.field != "warp" and part.shift <= 0
    }


def _judge(access: Access, array: Arg, variant: Variant, adjacent: dict[str, bool]) -> str:
    if not array.rank:
        return "broadcast"
    if array.name in variant.staged:
        return "coalesced"
    moves = {
        loop: tuple(dict(index.steps).get(loop, Poly()) if index else None for index in access.indices)
        for loop in variant.nest.points
    } | dict(access.inner_steps)
    loop = next((loop for loop in adjacent if loop in moves), None)
    if loop is None:
        return "broadcast" if access.known else "unknown"
    unit, *others = (moves[loop][axis] for axis in array.axes_fastest_first)
    if any(step not in (None, Poly()) for step in others) or (unit and unit.constant not in (0, 1, -1)):
        return "strided"
    if unit is None or None in others:
        return "unknown"
    if unit == Poly():
        return "broadcast"
    width = variant.tiles[array.name].width if array.name in variant.tiles else 1
    return "coalesced" if adjacent[loop] and variant.nest.points.get(loop, 1) == width else "strided"

"""Puts as many stages as can be into each launch."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

from codegen.plan.stages.calls import Copies
from codegen.plan.stages.hazards import check_in_columns
from codegen.plan.stages.legs import Leg, plan_leg
from codegen.plan.stages.program import Program
from codegen.plan.stages.touches import Unfusable
from codegen.plan.stages.zones import Zone, enclosing

MAX_COPIES = 9  # of a column


@dataclass(frozen=True)
class Group:
    """One leg, or several that a thread runs one after the other over its column."""

    legs: tuple[Leg, ...]
    parted: str | None = None  # why the next stage is not in it
    copied: bool = False  # whether a thread has copies of its neighbours' columns

    @property
    def along(self) -> str | None:
        return next((leg.sweep.loop for leg in self.legs if leg.sweep), None)

    @property
    def zone(self) -> Zone:
        return enclosing([leg.zone for leg in self.legs])


def unfused(program: Program) -> list[Group]:
    return [Group((plan_leg(program, [part]),)) for part in program.parts]


def fused(program: Program) -> list[Group]:
    groups: list[Group] = []
    for leg, parted in _legs(program, None):
        try:
            groups[-1:] = [_joined(program, groups[-1], leg, parted)] if groups else [Group((leg,), parted)]
        except Unfusable as reason:
            groups[-1:] = [replace(groups[-1], parted=str(reason)), Group((leg,), parted)]
    with suppress(Unfusable):
        return [_with_copies(program)] if groups[1:] else groups
    return groups


def _legs(program: Program, copies: Copies | None) -> Iterator[tuple[Leg, str | None]]:
    """Each is as long as it can be, and comes with the reason why it is no longer."""
    left, parted = program.parts, None
    count = len(left)
    while left:
        try:
            yield (
                plan_leg(
                    program,
                    left[:count],
                    copies=copies
                    and replace(copies, wanted={name: {(0,) * len(copies.zone.loops)} for name in program.temps}),
                ),
                parted,
            )
        except Unfusable as reason:
            if count == 1:
                raise
            count, parted = count - 1, str(reason)
        else:
            left, count, parted = left[count:], len(left) - count, None


def _joined(program: Program, group: Group, leg: Leg, parted: str | None) -> Group:
    legs = (*group.legs, leg)
    along = {one.sweep.loop for one in legs if one.sweep}
    if not along or any(one.gather or one.loops != leg.loops for one in legs):
        raise Unfusable(group.parted)
    loop, *others = sorted(along)
    if others:
        raise Unfusable("they sweep along different loops")
    local = {name for one in legs for name, cells in one.cells.items() if not cells.stored}
    for earlier in group.legs:
        check_in_columns(earlier.calls, leg.calls, loop, local)
    whole = enclosing([one.zone for one in legs])
    widened = (plan_leg(program, one.parts, whole.with_ends(loop, one.zone.along(loop))) for one in legs)
    return Group(tuple(widened), parted)


def _with_copies(program: Program) -> Group:
    """All stages in one launch, although some read what a sweep makes in the columns beside their own."""
    parts = program.parts
    along = {part.sweep.loop for part in parts if part.sweep}
    writers = [part.own for part in parts if part.outputs]
    if len(along) != 1 or not writers or any(part.loops != parts[0].loops for part in parts):
        raise Unfusable
    copies = Copies(along.pop(), enclosing(writers))
    reads = [read for part in parts for read in part.reads]
    proved = all(not part.facts.unexplained & part.temps.keys() for part in parts)
    if (
        program.zeroed
        or not proved
        or any(read.offsets.keys() | {copies.loop} != set(read.temp.loops) for read in reads)
    ):
        raise Unfusable
    cuts = [leg.parts for leg, _ in _legs(program, copies)]
    legs = [plan_leg(program, cut, copies=copies) for cut in reversed(cuts)][::-1]
    for earlier, later in combinations(legs, 2):
        check_in_columns(earlier.calls, later.calls, copies.loop, set(program.temps))
    if any(len(places) > MAX_COPIES for places in copies.wanted.values()) or not all(leg.calls for leg in legs):
        raise Unfusable
    return Group(tuple(legs), copied=True)

"""Puts as many stages as can be into each launch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from codegen.plan.stages.hazards import Unfusable, check_in_columns
from codegen.plan.stages.legs import Leg, plan_leg
from codegen.plan.stages.program import Program
from codegen.plan.stages.touches import Part
from codegen.plan.stages.zones import Zone, enclosing


@dataclass(frozen=True)
class Group:
    """One leg, or several that a thread runs one after the other over its column."""

    legs: tuple[Leg, ...]
    parted: str | None = None  # why the next stage is not in it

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
    left = program.parts
    while left:
        leg, parted = _longest_leg(program, left)
        left = program.parts[leg.parts[-1].number :]
        try:
            groups[-1:] = [_joined(program, groups[-1], leg, parted)] if groups else [Group((leg,), parted)]
        except Unfusable as reason:
            groups[-1:] = [replace(groups[-1], parted=str(reason)), Group((leg,), parted)]
    return groups


def _longest_leg(program: Program, parts: Sequence[Part]) -> tuple[Leg, str | None]:
    parted = None
    for count in range(len(parts), 1, -1):
        try:
            return plan_leg(program, parts[:count]), parted
        except Unfusable as reason:
            parted = str(reason)
    return plan_leg(program, parts[:1]), parted


def _joined(program: Program, group: Group, leg: Leg, parted: str | None) -> Group:
    legs = (*group.legs, leg)
    along = {one.sweep.loop for one in legs if one.sweep}
    if not along or any(one.gather or one.loops != leg.loops for one in legs):
        raise Unfusable(group.parted)
    loop, *others = sorted(along)
    if others:
        raise Unfusable("they sweep along different loops")
    parts = [part for one in legs for part in one.parts]
    local = {name for one in legs for name, cells in one.cells.items() if not cells.stored}
    for number, earlier in enumerate(legs):
        for later in legs[number + 1 :]:
            for pair in ((a, b) for a in earlier.parts for b in later.parts):
                check_in_columns(pair, loop, local)
    for one in legs:
        written = {name for part in parts if part not in one.parts for name in part.written}
        for call in (call for call in one.calls if any(by for name, by in call.offsets.items() if name != loop)):
            if shared := sorted(written & {access.array for access in call.part.accesses if access.reads}):
                raise Unfusable(f"stage {call.part.number} is needed in other columns, where it reads '{shared[0]}'")
    whole = enclosing([one.zone for one in legs])
    widened = (plan_leg(program, one.parts, whole.with_ends(loop, one.zone.along(loop))) for one in legs)
    return Group(tuple(widened), parted)

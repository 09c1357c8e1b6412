"""Gives each loop, or its tiles and the points in them, a policy."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

from codegen.plan.policies import AXES, SEQ, Part, Policy, Unit, UnknownPolicy, parse
from codegen.plan.problem import Problem
from codegen.plan.settings import Settings

Covers = Literal["points", "tiles", "tile", "inner"]


@dataclass(frozen=True)
class Share:
    """One level of a loop, shared out by a policy. `tile` is the points in one tile; `inner` is a team's loop."""

    loop: str
    covers: Covers
    policy: Policy

    @property
    def label(self) -> str:
        return {"tiles": "the tile loop of ", "tile": "a tile of "}.get(self.covers, "") + self.loop


def plan_levels(problem: Problem, settings: Settings) -> list[Share]:
    """From the outermost to the innermost, and then a team's inner loops."""
    kernel = problem.kernel
    wanted = {loop: _covers(settings, loop) for loop in kernel.loops}
    wanted |= dict.fromkeys(kernel.team, ("inner",))
    shares = _named(settings, wanted)
    for loop in (*problem.order, *kernel.team):
        if loop not in settings.policy:
            for covers in wanted[loop]:
                shares.append(Share(loop, covers, _default(settings, loop, covers, shares)))
    for share in shares:
        _check_units(settings, share)
    for one, other in combinations((share for share in shares if share.covers != "inner"), 2):
        if one.policy.overlaps(other.policy):
            cause = f"{one.label} ({one.policy.name}) and {other.label} ({other.policy.name}) use the same index"
            raise settings.refuse("policy", cause, "give each its own axis, or its own bits of one", other.loop)
    order = (*reversed(problem.order), *kernel.team)
    depth = {"tiles": 0, "points": 1, "tile": 1, "inner": 3}
    return sorted(
        shares, key=lambda s: (depth[s.covers] + (depth[s.covers] == 1 and s.policy == SEQ), order.index(s.loop))
    )


def _covers(settings: Settings, loop: str) -> tuple[Covers, ...]:
    if loop not in settings.tile:
        return ("points",)
    return ("tiles",) if settings.team else ("tiles", "tile")


def _named(settings: Settings, wanted: dict[str, tuple[Covers, ...]]) -> list[Share]:
    users: dict[tuple[Policy, ...], list[tuple[str, Covers]]] = {}
    for loop, levels in wanted.items():
        names = settings.policy.get(loop)
        if names is not None and len(names) != len(levels):
            pair = "a pair: one for its tiles, and one for the points in a tile"
            remedy = f"give {pair}" if len(levels) == 2 else "give one; only a loop with a 'tile' takes a pair"
            remedy = "give one; a team's inner loops cover its tile" if levels == ("tiles",) else remedy
            count = "one policy" if len(names) == 1 else f"{len(names)} policies"
            raise settings.refuse("policy", f"'{loop}' has {count}", remedy, loop)
        for name, covers in zip(names or (), levels, strict=False):
            try:
                users.setdefault(parse(name), []).append((loop, covers))
            except UnknownPolicy as fault:
                raise settings.refuse("policy", fault.args[0], fault.args[1], loop) from None
    shares = []
    for policies, places in users.items():
        if len(policies) > 1 and len(places) != len(policies):
            cause = f"the policy of '{places[0][0]}' is for {len(policies)} loops, but {len(places)} have it"
            raise settings.refuse("policy", cause, "name one axis, or put flatten_ before it", places[0][0])
        shares += [Share(*place, policies[n % len(policies)]) for n, place in enumerate(places)]
    return shares


def _default(settings: Settings, loop: str, covers: Covers, shares: list[Share]) -> Policy:
    """The first axes that are free, in a way that covers any box."""
    units: list[Unit] = []
    if covers == "inner" or (covers != "tiles" and not settings.team and loop in (settings.block or [loop])):
        units.append("thread")
    if covers in ("points", "tiles"):
        units.append("block")
    # A flattened inner loop spans the axes of the others, and takes none from them.
    own = [share.policy for share in shares if share.covers != "inner" or len(share.policy.parts) == 1]
    taken = {part.slot for policy in own for part in policy.parts}
    parts = [part for unit in units for part in [Part(unit, a) for a in AXES if f"{unit}_{a}" not in taken][:1]]
    if not parts and covers == "inner":
        raise settings.refuse("policy", f"no axis is left for the inner loop '{loop}'", "give it a policy")
    both = len(parts) == 2 and parts[0].axis == parts[1].axis
    name = f"global_{parts[0].axis}" if both else "_".join(part.slot for part in parts)
    if parts and parts[-1].unit == "block" and loop not in settings.grid:
        return Policy(f"{name}_folded", (*parts[:-1], replace(parts[-1], folded=True)), "direct")
    return Policy(f"{name}_loop", tuple(parts)) if parts else SEQ


def _check_units(settings: Settings, share: Share) -> None:
    if share.covers == "inner" and share.policy.of("block"):
        cause = f"the inner loop '{share.loop}' runs within one block, so it cannot be {share.policy.name}"
        raise settings.refuse("policy", cause, "use threads, lanes or warps", share.loop)
    if share.covers != "inner" and settings.team and share.policy.of("thread"):
        cause = f"with {share.policy.name} for '{share.loop}', some of a team's threads would miss its barriers"
        remedy = "use blocks or seq for the box, and threads for the inner loops"
        raise settings.refuse("policy", cause, remedy, share.loop)

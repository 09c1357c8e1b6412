"""Finds how many threads and blocks each axis of a mapping gets.

A count that the spec leaves open is the launcher's to choose. What is known now is checked now.
"""

import math
from dataclasses import replace

from codegen.analysis.poly import Poly, tile_measured_by
from codegen.plan.levels import Share, plan_levels
from codegen.plan.mapping import SLOTS, Count, Length, Mapping
from codegen.plan.policies import AXES, Unit
from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.targets import USUAL_THREADS


def plan_mapping(problem: Problem, settings: Settings, points: dict[str, int]) -> Mapping:
    shares = plan_levels(problem, settings)
    counts = _given_counts(settings, shares)
    lengths = {share.loop: _lengths(problem, share, counts) for share in shares if share.covers == "inner"}
    mapping = Mapping(points, tuple(shares), settings.tile, lengths, counts)
    _check_tiles(settings, mapping)
    mapping = replace(mapping, counts=mapping.counts | _implied_counts(settings, mapping))
    _check_lanes(settings, mapping)
    if settings.templated and mapping.variable:
        raise settings.refuse("block", "a template needs its whole block", "name each loop that has threads")
    along_x, warp = mapping.counts["thread_x"], max(arch.warp for arch in settings.archs)
    rows = mapping.whole_warps or (along_x is not None and (along_x.value.constant or 1) % warp == 0)
    return replace(_with_threads(settings, mapping), rows_of_warps=rows)


def _lengths(problem: Problem, share: Share, counts: dict[str, Count | None]) -> tuple[Length, ...]:
    lengths = []
    for length, flow in problem.facts.lengths[share.loop]:
        by_arguments = flow.exact and not flow.everywhere and not any(b.loop for r in flow.regions for b in r)
        when = flow.regions if by_arguments else ()
        if length and not length.split()[0]:
            lengths.append(Length(value=length, when=when))
        elif length and (loop := tile_measured_by(length)):
            lengths.append(Length(tile_of=loop, when=when))
        else:
            lengths.append(Length())
    left_open = any(part.counted and counts[part.slot] is None for part in share.policy.parts)
    if problem.facts.counts_threads and left_open and share.policy.mapping == "loop":
        lengths.append(Length())  # so that short loops do not shrink a team whose body counts on its threads
    return tuple(dict.fromkeys(lengths))


def _given_counts(settings: Settings, shares: list[Share]) -> dict[str, Count | None]:
    counts: dict[str, Count | None] = dict.fromkeys(SLOTS)
    tables: dict[Unit, tuple[str, dict[str, tuple[Poly, ...]], tuple[int, ...]]] = {
        "thread": ("block", settings.block or {}, settings.vendor.max_block),
        "block": ("grid", settings.grid, settings.vendor.max_grid),
    }
    for unit, (key, table, limits) in tables.items():
        for loop in dict.fromkeys(share.loop for share in shares):
            policies = [share.policy for share in shares if share.loop == loop]
            parts = [part for policy in policies for part in policy.of(unit) if part.counted]
            given = table.get(loop)
            if given is not None and len(given) != len(parts) and (parts or given != (Poly.of(1),)):
                names = " and ".join(policy.name for policy in policies)
                cause = (
                    f"'{loop}' is {names}, so '{key}' needs {len(parts) or 'no'} count{'s' * (len(parts) > 1)} for it"
                )
                raise settings.refuse(
                    key, cause, f"list one for each axis of {unit}s" if parts else "leave it out", loop
                )
            named = [(part, Poly.of(part.count), "policy") for part in parts if part.count]
            for part, value, source in named + [(*pair, key) for pair in zip(parts, given or (), strict=False)]:
                count, most = Count(value, part.field == "warp"), limits[AXES.index(part.axis)]
                if counts[part.slot] not in (None, count):
                    cause = f"'{loop}' gives the {unit}s along {part.axis} a second count"
                    raise settings.refuse(
                        source, cause, "keep that in a policy's <>, or of one loop, but not both", loop
                    )
                if (value.constant or 0) > most:
                    cause = f"'{loop}' has {value.constant} {unit}s along {part.axis}"
                    limit = f"{settings.vendor.title} allows at most {most} there"
                    raise settings.refuse(source, f"{cause}, but {limit}", "use fewer, or the x axis", loop)
                counts[part.slot] = count
    return counts


def _implied_counts(settings: Settings, mapping: Mapping) -> dict[str, Count | None]:
    """An axis that nothing counts has the least that will do. So has one that a `block` leaves out."""
    counted = {part.slot for part in mapping.parts if part.counted}
    if settings.block is not None:
        covering = {p.slot for share in mapping.shares if _threads_cover(mapping, share) for p in share.policy.parts}
        counted &= covering | set(SLOTS[3:])
    least = dict.fromkeys(SLOTS, Count(Poly.of(1)))
    least["thread_x"] = Count(Poly.of(1), True) if mapping.whole_warps else Count(Poly.of(mapping.masked_threads))
    return {slot: least[slot] for slot in SLOTS if slot not in counted and mapping.counts[slot] is None}


def _threads_cover(mapping: Mapping, share: Share) -> bool:
    """Whether a level's length decides a block's size."""
    return share.policy.mapping != "loop" and all(mapping.counts[part.slot] for part in share.policy.of("block"))


def _check_tiles(settings: Settings, mapping: Mapping) -> None:
    for loop, tile in mapping.tiles.items():
        if (points := mapping.points[loop]) > 1 and (tile.constant or 1) % points:
            cause = f"a thread takes {points} points along '{loop}', and its tile is no fixed multiple of that"
            raise settings.refuse("tile", cause, "make it one", loop)
    for share in mapping.inner:
        if share.policy.mapping != "loop" and Length() in mapping.lengths[share.loop]:
            cause = (
                f"the length of '{share.loop}' is not known before the launch, so {share.policy.name} may not cover it"
            )
            remedy = (
                "use a loop policy, a tile's size, or +, -, * and / by a constant on constants and signed arguments"
            )
            raise settings.refuse("policy", cause, remedy, share.loop)


def _check_lanes(settings: Settings, mapping: Mapping) -> None:
    warps = [arch.warp for arch in settings.archs]
    for share in mapping.shares:
        if any(p.mask >= min(warps) and (p.field == "lane" or mapping.whole_warps) for p in share.policy.parts):
            cause = (
                f"the mask of {share.policy.name} reaches past the {min(warps)} lanes that {settings.target} may have"
            )
            raise settings.refuse("policy", cause, "narrow it", share.loop)
    count = mapping.counts["thread_x"]
    multiple = max(warps) if mapping.whole_warps else mapping.masked_threads
    if count and not count.in_warps and (count.value.constant or 0) % multiple:
        cause = f"lanes, warps and masks need a multiple of {multiple} threads along x on {settings.target}"
        raise settings.refuse("block", f"{cause}, not {count.value.constant}", "round it up")


def _with_threads(settings: Settings, mapping: Mapping) -> Mapping:
    """Refuses what cannot fit a block, and finds the largest that the launcher may choose."""
    warp = max(arch.warp for arch in settings.archs)
    fixed = {slot: (n.value.constant or 1) * (warp if n.in_warps else 1) for slot, n in mapping.counts.items() if n}
    open_slots = {slot for slot in SLOTS[:3] if slot not in fixed}
    if settings.auto_block and not open_slots:
        raise settings.refuse("block", 'the policies leave block = "auto" no count to choose', "leave it out")
    granule = warp if mapping.whole_warps else mapping.masked_threads
    least = {slot: fixed.get(slot, granule if slot == "thread_x" else 1) for slot in SLOTS[:3]}
    settings.check_threads(math.prod(least.values()))

    bounded = all(count.value.constant for slot in SLOTS[:3] if (count := mapping.counts[slot]))
    growing = set()
    for share in mapping.shares:
        parts, lengths = [part for part in share.policy.parts if part.counted], mapping.longest(share)
        free = [part for part in parts if part.slot in open_slots]
        if not _threads_cover(mapping, share):
            growing |= {part.slot for part in free}
        elif mapping.fixed(share.policy):
            conditions = [one.when for one in mapping.lengths.get(share.loop, [Length()])]
            certain = [length for length, when in zip(lengths, conditions, strict=True) if length and not when]
            _check_cover(settings, mapping, share, certain)
        elif len(parts) == len(free) == 1 and None not in lengths:
            slot, need = (
                parts[0].slot,
                max(filter(None, lengths), default=1) * (warp if parts[0].field == "warp" else 1),
            )
            least[slot] = max(least[slot], need + (-need % granule if slot == "thread_x" else 0))
            if need > (most := settings.vendor.max_block[AXES.index(parts[0].axis)]):
                cause = f"{share.label} needs {need} threads along {parts[0].axis}, but {settings.target} allows {most}"
                raise settings.refuse("policy", cause, "use a loop policy", share.loop)
        elif free:
            bounded = False
    threads = math.prod(least.values())
    settings.check_threads(threads, "policy", "the direct policies need")
    budget = min(USUAL_THREADS, settings.bounds.max_threads or USUAL_THREADS) if growing else 0
    return replace(
        mapping, threads=max(threads, budget) if bounded and not settings.auto_block else None, budget=budget
    )


def _check_cover(settings: Settings, mapping: Mapping, share: Share, lengths: list[int]) -> None:
    for warp in sorted({arch.warp for arch in settings.archs}):
        count = mapping.values(share.policy, warp)
        for length in lengths:
            if length > count or (length < count and share.policy.mapping == "direct_unchecked"):
                cause = (
                    f"{share.label} has {length} iterations, but {share.policy.name} has {count} on {settings.target}"
                )
                raise settings.refuse("policy", cause, "use a loop policy, or make the two agree", share.loop)

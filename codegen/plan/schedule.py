"""Fills in what a spec's schedule leaves open. Each result is complete, and becomes one variant."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.plan.staging import MAX_STAGED_BYTES, plan_stage, stageable, staged_bytes
from codegen.plan.tiles import March, fits
from codegen.targets import REGISTERS_PER_UNIT, USUAL_THREADS, WIDEST_ACCESS_BYTES

# Measured with the benchmark; docs/schedules.md has the reasons.
SMALL_BOX = 1 << 19  # points
_THREADS_WITH_MANY_REGISTERS = 128
_MANY_REGISTERS = 48
_LOOSE_REGISTERS = 160
_POINTS = 16
_POINTS_PER_LOOP = 8
_POINTS_WITHOUT_REUSE = 4
_CARRIED_PER_POINT = 2  # loads that a march must save
_WORTH_DOUBLING = 0.92  # of the accesses for each point, at most
_MARCH = 6  # points
_WARP = 32
_STAGED_ROWS = 4  # for each thread
_WORK = 24_000  # syntax nodes in a thread's unrolled points


@dataclass(frozen=True)
class Choice:
    name: str
    points: dict[str, int]  # for each thread, by loop
    threads: int  # in a block, where no policy decides
    reasons: tuple[str, ...]
    vector_bytes: int = 0
    fast: bool = True
    small: bool = False  # only for boxes that are small, or have short rows
    vectors: Literal["all", "one"] = "all"  # one array can always be aligned, by peeling its rows
    block: dict[str, int] = field(default_factory=dict)  # threads by loop, unless they are any consecutive ones
    blocks: int | None = None  # on an SM, which the compiler is told are enough
    skew: dict[str, int] = field(default_factory=dict)
    march: March | None = None
    staging: tuple[str, ...] = ()


def choose(problem: Problem, settings: Settings) -> list[Choice]:
    """In the order in which the launcher tries them."""
    points = _points(problem, settings.loop_block or {})
    reason = "it takes any strides, alignment and legal overlap, so it assumes nothing"
    general = Choice(
        "general", points, settings.threads(USUAL_THREADS), (reason,), fast=False, block=settings.fixed_block
    )
    if not problem.kernel.arrays:
        for key in ("skew", "march"):
            if getattr(settings, key):
                raise settings.refuse(key, f"'{key}' is about arrays, and this kernel has none", "leave it out")
        return [general]
    fast = _fast_choices(problem, settings)
    if not settings.binds_tiles and any(choice.points[loop] > 1 for choice in fast for loop in problem.order[1:]):
        reason = "a small box cannot fill the GPU with tiles, and tiles would spread a warp over short rows"
        fast.insert(0, replace(general, name="small", reasons=(reason,), fast=True, small=True))
    return [*fast, general]


def _fast_choices(problem: Problem, settings: Settings) -> list[Choice]:
    if staged := _staged_choice(problem, settings):
        return [staged]
    sizes = [problem.size(part.array.name) for part in problem.vectorisable]
    element = max(sizes, default=WIDEST_ACCESS_BYTES)
    given = None if settings.loop_block is None else _points(problem, settings.loop_block)
    if settings.mapped and not given:  # a policy gives each thread one point at a time, or one vector
        given = _points(problem, {problem.lead: max(int(settings.vector_bytes or 0) // element, 1)})

    def choice(vector_bytes: int, skew: dict[str, int] | None = None) -> Choice:
        points = given or _default_points(problem, settings, vector_bytes // element, skew or {})
        if settings.streamed and not given and math.prod(points.values()) == 1:  # a hint needs a tile
            points |= {problem.lead: 2}
        # Loads of single elements can wait for registers, so such a tile needs no more than two blocks leave it.
        loose = not vector_bytes and not settings.places
        capped = loose and problem.registers(points) <= _LOOSE_REGISTERS and math.prod(points.values()) >= _POINTS // 2
        many = problem.registers(points) > _MANY_REGISTERS and not (
            loose and (capped or problem.registers(points) <= 2 * _MANY_REGISTERS)
        )
        name = "skewed" if skew else "vector" if vector_bytes else "mapped" if settings.mapped else "tiled"
        chosen = Choice(
            name=f"{name}{vector_bytes or ''}",
            points=points,
            threads=settings.threads(_THREADS_WITH_MANY_REGISTERS if many else USUAL_THREADS),
            reasons=(),
            vector_bytes=vector_bytes,
            block=settings.fixed_block,
            blocks=None if not problem.reuse else 2 if capped else 1,
            skew=skew or {},
            march=_march(problem, settings, points, vector_bytes),
        )
        return replace(chosen, reasons=tuple(_reasons(problem, settings, chosen)))

    if settings.vector_bytes is not None:
        return [choice(int(settings.vector_bytes), settings.skew)]
    if given:
        width = math.gcd(given[problem.lead], WIDEST_ACCESS_BYTES // element)
    else:
        width = WIDEST_ACCESS_BYTES // element if settings.skew or _vectors_pay(problem) else 1
        while width > 1 and problem.registers(_points(problem, {problem.lead: width})) > _budget(settings):
            width //= 2
        width = width if settings.skew else math.gcd(width, problem.short_rows)
    if settings.skew:
        return [choice(width * element, settings.skew), choice(0)]
    if width == 1:
        return [choice(0)]
    widest = choice(width * element)
    one_row = math.prod(widest.points.values()) == widest.points[problem.lead] and _one_row_written(problem)
    if one_row and not settings.mapped and not widest.march:
        reason = "where arrays are misaligned against each other, the written one alone moves in vectors"
        return [widest, replace(widest, name="peeled", vectors="one", reasons=(*widest.reasons, reason))]
    if width > 2 and not given:  # a halo leaves rows only partly aligned
        halo = max(part.reach(problem.lead) for part in problem.vectorisable)
        narrower = min(max(math.gcd(halo, width), 2), width // 2) if problem.order[1:] else width // 2
        skewable = width == 4 and settings.skew is None and not widest.march and _skew_pays(problem, settings)
        skewed = choice(width * element, {problem.order[1]: 2}) if skewable else None
        return [widest, skewed if skewed and not skewed.march else choice(narrower * element), choice(0)]
    return [widest, choice(0)]


def _skew_pays(problem: Problem, settings: Settings) -> bool:
    rows = problem.order[1:2]
    if not rows or rows[0] not in problem.reuse or rows[0] in (settings.march or {}):
        return False
    least, parts = _points(problem, {problem.lead: 4, rows[0]: 2}), problem.vectorisable
    alike = all(rows[0] in part.loops and problem.size(part.array.name) == 4 and fits(part, least) for part in parts)
    return alike and problem.registers(least) <= _budget(settings)


def _march(problem: Problem, settings: Settings, points: dict[str, int], vector_bytes: int) -> March | None:
    if settings.march is not None:
        return next((March(loop, length, settings.prefetch or 0) for loop, length in settings.march.items()), None)
    planes = problem.order[2:3]
    if settings.places or not vector_bytes or not planes or _MARCH % points[planes[0]]:
        return None
    carried = 2 * problem.loads(points) - problem.loads(points | {planes[0]: 2 * points[planes[0]]})
    pays = planes[0] in problem.reuse and carried >= _CARRIED_PER_POINT * math.prod(points.values())
    room = problem.registers(points, stores=False) <= _budget(settings) * 7 // 8  # for the loop's own
    return March(planes[0], _MARCH, prefetch=1) if pays and room else None


def _staged_choice(problem: Problem, settings: Settings) -> Choice | None:
    """By default, for inputs whose rows lie across a warp's: shared memory turns them."""
    across = {
        part.array.name: loop
        for part in stageable(problem)
        if part.mostly_read
        and problem.lead in part.loops
        and (loop := part.loops[part.array.axes_fastest_first[0]]) not in (None, problem.lead)
    }
    wanted = settings.staging or (
        [] if settings.places or settings.mapped or problem.facts.work is None else list(across)
    )
    if not wanted:
        return None
    second = next(filter(None, [*map(across.get, wanted), *problem.order[1:]]), None)
    parts = [part for part in stageable(problem) if part.array.name in wanted]
    rows = {second: _STAGED_ROWS} if second else {}
    most = settings.threads(USUAL_THREADS)
    block = settings.fixed_block or {
        problem.lead: min(_WARP, most) if second else most,
        **dict.fromkeys(rows, max(most // _WARP, 1)),
    }
    for points in (
        _points(problem, settings.loop_block if settings.loop_block is not None else one) for one in (rows, {})
    ):
        covered = {loop: count * block.get(loop, 1) for loop, count in points.items()}
        fitting = staged_bytes(problem, [plan_stage(problem, part, covered) for part in parts]) <= MAX_STAGED_BYTES
        if fitting and problem.registers(points) <= _budget(settings):
            break
    if not fitting and not settings.staging:
        return None
    chosen = Choice("staged", points, math.prod(block.values()), (), block=block, staging=tuple(wanted))
    return replace(chosen, reasons=tuple(_reasons(problem, settings, chosen)))


def _reasons(problem: Problem, settings: Settings, choice: Choice) -> Iterator[str]:
    points, vector_bytes = choice.points, choice.vector_bytes
    if settings.places:
        yield f"the spec gives {', '.join(sorted(settings.places))}"
    if settings.auto_block:
        yield "the block is the one with the most occupancy, of a build that does not spill more"
    if settings.mapped:
        if free := [loop for loop in (*problem.order, *problem.kernel.team) if loop not in settings.policy]:
            yield f"with no policy, the next free axes go to {', '.join(free)}"
        return
    if problem.facts.accesses and len(problem.order) > 1:
        yield f"{problem.lead} runs along threads, since the most bytes are contiguous along it"
    if unproved := sorted({array.name for array in problem.kernel.arrays if array.rank} - problem.footprints.keys()):
        yield f"no constant offsets are proved for {', '.join(unproved)}, so each access goes to memory"
    if vector_bytes:
        yield f"accesses of {vector_bytes} bytes keep more data in flight for each instruction"
    if choice.skew:
        yield "rows that are not a whole number of vectors apart each start where they are aligned"
    if choice.march and settings.march is None:
        yield f"marching along {choice.march.loop}, with planes kept in registers, saves many loads"
    if choice.staging and not settings.staging:
        yield f"a warp would read across the rows of {', '.join(choice.staging)}, so shared memory turns them"
    if settings.loop_block is None and (blocked := [loop for loop in problem.order[1:] if points[loop] > 1]):
        gain = "share inputs" if problem.reuse else "keep more loads in flight"
        yield f"neighbouring points along {' and '.join(blocked)} {gain}"
    if not settings.places and choice.threads < USUAL_THREADS:
        yield f"tiles of {problem.registers(points)} registers leave room for few threads, so blocks are small"


def _points(problem: Problem, given: dict[str, int]) -> dict[str, int]:
    return {loop: given.get(loop, 1) for loop in problem.order}


def _vectors_pay(problem: Problem) -> bool:
    """Consecutive points spread a warp's accesses out, which costs on any array that is not moved in vectors."""
    facts = problem.facts
    if not problem.vectorisable or facts.work is None or facts.unexplained or facts.work * 4 > _WORK:
        return False
    in_vectors = {part.array.name for part in problem.vectorisable}
    for access in facts.accesses:
        if access.array not in in_vectors:
            gather = not access.writes and len(problem.order) == 1
            moves = any(problem.lead in dict(index.steps) if index else not gather for index in access.indices)
            if moves:
                return False
    return True


def _budget(settings: Settings) -> int:
    return min(settings.vendor.tile_registers, REGISTERS_PER_UNIT // settings.resident_threads() * 7 // 8)


def _one_row_written(problem: Problem) -> bool:
    """Whether peeling alone aligns all that a point writes."""
    written = [part for part in problem.tileable if part.writes]
    return len(written) == 1 and all(span == (0, 1) for span in written[0].extent) and not problem.reuse


def _default_points(problem: Problem, settings: Settings, along_lead: int, skew: dict[str, int]) -> dict[str, int]:
    """Doubles the tile along the loop that saves the most loads, while it fits a thread's registers."""
    points = _points(problem, {problem.lead: max(along_lead, 1)} | dict.fromkeys(skew, 2))
    marched = settings.march or {}
    points |= {loop: along_lead // math.gcd(along_lead, skew[loop]) or 1 for loop in skew.keys() & marched.keys()}
    if problem.facts.work is None:
        return points
    others = problem.order[2 if problem.short_rows else 1 :]  # a warp that spans short rows needs them side by side
    loops, limit = [loop for loop in problem.reuse if loop in others], max(_POINTS, 2 * along_lead)
    if not loops:  # more points only keep more loads in flight, which a vector does already
        loops, limit = list(others[:1]), _POINTS_WITHOUT_REUSE if along_lead <= 1 else 1
    limit = min(limit, _WORK // max(problem.facts.work, 1))
    budget = _budget(settings) * 3 // 4 if skew else _budget(settings)  # shifted rows need wider neighbours
    while math.prod(points.values()) * 2 <= limit:
        larger = [points | {loop: points[loop] * 2} for loop in loops if points[loop] < _POINTS_PER_LOOP]
        larger = [option for option in larger if all(length % option[loop] == 0 for loop, length in marched.items())]
        costs = [(problem.registers(option), option) for option in larger]
        registers, best = min(costs, key=lambda cost: cost[0], default=(budget + 1, points))
        if registers > budget or not all(fits(part, best) or not fits(part, points) for part in problem.tileable):
            break
        if (
            set(loops) <= set(problem.reuse)
            and math.prod(points.values()) >= _POINTS_WITHOUT_REUSE
            and registers > 2 * problem.registers(points) * _WORTH_DOUBLING
        ):
            break
        points = best
    return points

"""What the generator picks where a spec is silent. The numbers are measured; docs/schedules.md has the reasons."""

import math

from codegen.plan.choice import Choice
from codegen.plan.problem import Problem
from codegen.plan.reductions import has_bins
from codegen.plan.settings import Settings
from codegen.plan.staging import stageable
from codegen.plan.tiles import March, fits
from codegen.spec.model import IndexList
from codegen.targets import REGISTERS_PER_UNIT, USUAL_THREADS, WIDEST_ACCESS_BYTES

SMALL_BOX = 1 << 19  # points
_FEW_THREADS = 128
_FEWEST_THREADS = 64
_WALKING_BLOCKS = 2
_MANY_REGISTERS = 48
_CAPPED_REGISTERS = 160  # of a tile that still fits the 128 which two usual blocks leave a thread
_POINTS = 16
_POINTS_PER_LOOP = 8
_POINTS_WITHOUT_REUSE = 4
_WORTH_DOUBLING = 0.92  # of the accesses for each point, at most
_CARRIED_PER_POINT = 2  # loads that a march must save
_MARCH = 6  # points
_MESH_MARCH = 40
_MESH_BLOCKS = 4
_LIGHT_WORK = 1_000  # syntax nodes of a point that still fits the registers which so many blocks leave it
_WORK = 24_000  # syntax nodes in a thread's unrolled points


def register_budget(settings: Settings) -> int:
    return min(settings.vendor.tile_registers, REGISTERS_PER_UNIT // settings.resident_threads() * 7 // 8)


def vectors_pay(problem: Problem) -> bool:
    """Consecutive points spread a warp's accesses out, which costs on any array that is not moved in vectors."""
    facts = problem.facts
    if not problem.vectorisable or facts.work is None or facts.unexplained or facts.work * 4 > _WORK:
        return False
    in_vectors = {part.array.name for part in problem.vectorisable}
    for access in problem.moved:
        if access.array not in in_vectors:
            gather = not access.writes and len(problem.order) == 1
            moves = any(problem.lead in dict(index.steps) if index else not gather for index in access.indices)
            table = access.known and not access.writes and len(access.indices) == 1 < len(problem.order)
            if moves and not table:  # which stays in the cache
                return False
    return True


def skew_pays(problem: Problem, settings: Settings) -> bool:
    rows = problem.order[1:2]
    if not rows or rows[0] not in problem.reuse or rows[0] in (settings.march or {}):
        return False
    least, parts = problem.points({problem.lead: 4, rows[0]: 2}), problem.vectorisable
    alike = all(rows[0] in part.loops and problem.size(part.array.name) == 4 and fits(part, least) for part in parts)
    alike &= {access.array for access in problem.moved} <= {part.array.name for part in parts}
    return alike and problem.registers(least) <= register_budget(settings)


def default_points(problem: Problem, settings: Settings, along_lead: int, skew: dict[str, int]) -> dict[str, int]:
    """Doubles the tile along the loop that saves the most loads, while that pays and fits a thread's registers."""
    points = problem.points({problem.lead: max(along_lead, 1)} | dict.fromkeys(skew, 2))
    marched = settings.march or {}
    points |= {loop: along_lead // math.gcd(along_lead, skew[loop]) or 1 for loop in skew.keys() & marched.keys()}
    if problem.facts.work is None:
        return points
    others = problem.order[2 if problem.short_rows else 1 :]  # a warp that spans short rows needs them side by side
    sharing = [loop for loop in problem.reuse if loop in others]
    if sharing:
        limit = max(_POINTS, 2 * along_lead)
    else:  # more points only keep more loads in flight, which a long vector does already
        limit = 1 if along_lead > 2 else _POINTS_WITHOUT_REUSE // (2 if problem.short_rows else 1)
    limit = min(limit, _WORK // max(problem.facts.work, 1))
    budget = register_budget(settings) if along_lead else min(register_budget(settings), _CAPPED_REGISTERS)
    if skew:  # shifted rows need wider neighbours
        budget = budget * 3 // 4
    while (volume := math.prod(points.values())) * 2 <= limit:
        larger = [
            points | {loop: points[loop] * 2} for loop in sharing or others[:1] if points[loop] < _POINTS_PER_LOOP
        ]
        larger = [option for option in larger if all(length % option[loop] == 0 for loop, length in marched.items())]
        costs = [(problem.registers(option), option) for option in larger]
        registers, best = min(costs, key=lambda cost: cost[0], default=(budget + 1, points))
        if registers > budget or not all(fits(part, best) or not fits(part, points) for part in problem.tileable):
            break
        if sharing and volume >= _POINTS_WITHOUT_REUSE and registers > 2 * problem.registers(points) * _WORTH_DOUBLING:
            break
        points = best
    return points


def kept_points(problem: Problem, settings: Settings, kept: tuple[str, ...]) -> dict[str, int]:
    """Several along the loops that are reduced, to keep loads in flight: a vector of a row, or a piece of a column."""
    loop, work = next((one for one in problem.order if one not in kept), None), problem.facts.work
    if not loop or work is None or not problem.tileable:
        return {}
    count = _POINTS_PER_LOOP
    if loop == problem.lead:
        widest = max((problem.size(part.array.name) for part in problem.vectorisable), default=WIDEST_ACCESS_BYTES)
        count = WIDEST_ACCESS_BYTES // widest if vectors_pay(problem) else 1
    while count > 1 and (
        count * work > _WORK or problem.registers(problem.points({loop: count})) > register_budget(settings) // 2
    ):
        count //= 2
    return reducing_points(problem, problem.points({loop: count}))


def reducing_points(problem: Problem, points: dict[str, int]) -> dict[str, int]:
    """A thread waits for one turn's loads before it starts the next, so a turn needs more than a vector."""
    lead, work = problem.lead, problem.facts.work or _WORK
    if not problem.kernel.reductions or math.prod(points.values()) > points[lead] or work > _LIGHT_WORK // 4:
        return points
    if not problem.moved:
        return points | {lead: _POINTS_PER_LOOP}
    one_vector = 1 < points[lead] <= 4 and 4 * problem.registers(points) <= WIDEST_ACCESS_BYTES
    return points | {lead: 2 * points[lead]} if one_vector else points


def small_points(problem: Problem, usual: dict[str, int]) -> dict[str, int]:
    """One, unless a few share most of their inputs."""
    one, few = problem.points({}), problem.points({loop: min(usual[loop], 2) for loop in problem.reuse[:2]})
    return few if problem.loads(few) * 2 <= problem.loads(one) * math.prod(few.values()) else one


def default_residency(
    problem: Problem, settings: Settings, points: dict[str, int], vectors: bool
) -> tuple[int, int | None]:
    """A block's threads, and how many blocks the compiler is to leave room for.

    Loads of single elements can wait for registers, so their tiles take larger blocks, and a cap.
    """
    registers, loose = problem.registers(points), not vectors and not settings.places
    capped = loose and registers <= _CAPPED_REGISTERS and math.prod(points.values()) >= _POINTS // 2
    many = not capped and registers > _MANY_REGISTERS * (2 if loose else 1)
    blocks = 2 if capped and problem.reuse else 1 if problem.reuse or (loose and problem.order[1:]) else None
    if settings.places:
        return settings.threads(_FEW_THREADS if many else USUAL_THREADS), blocks
    if problem.walked:
        return USUAL_THREADS, _WALKING_BLOCKS
    if (problem.facts.work or 0) > _WORK:
        return _FEWEST_THREADS, blocks
    if has_bins(problem) and not many and (problem.facts.work or _WORK) <= _LIGHT_WORK // 4:
        return 2 * USUAL_THREADS, None
    listed = any(isinstance(one, IndexList) for one in problem.kernel.ranges.values())
    return _FEW_THREADS if many or listed else USUAL_THREADS, blocks


def loads_first(problem: Problem, points: dict[str, int]) -> bool:
    """Whether to pin a tile's loads. nvcc sinks each to its use, where it waits for the branches before it."""
    return problem.facts.branches and problem.registers(points) <= _MANY_REGISTERS


def default_march(problem: Problem, settings: Settings, points: dict[str, int]) -> March | None:
    """For a tile that moves in vectors."""
    planes = problem.order[2:3]
    if settings.places or not planes or _MARCH % points[planes[0]]:
        return None
    carried = 2 * problem.loads(points) - problem.loads(points | {planes[0]: 2 * points[planes[0]]})
    pays = planes[0] in problem.reuse and carried >= _CARRIED_PER_POINT * math.prod(points.values())
    room = problem.registers(points, stores=False) <= register_budget(settings) * 7 // 8  # for the loop's own
    return March(planes[0], _MARCH, prefetch=1) if pays and room else None


def mesh_choice(problem: Problem, settings: Settings) -> Choice | None:
    """A thread marches through the levels with its rows of the tables in registers."""
    loop, work = problem.levels, problem.facts.work
    if not loop or work is None or settings.places or settings.mapped:
        return None
    widest = max(problem.size(array.name) for array in problem.kernel.arrays)
    points = problem.points({loop: 2 if widest <= 4 else 1})
    if problem.registers(points) > _MANY_REGISTERS:
        return None
    blocks = _MESH_BLOCKS if work <= _LIGHT_WORK else 1
    return Choice("tiled", points, _FEW_THREADS, blocks=blocks, march=March(loop, _MESH_MARCH))


def read_across(problem: Problem) -> dict[str, str]:
    """The inputs whose rows lie across a warp's, each with the loop along its rows."""
    rows = {part.array.name: part.loops[part.array.axes_fastest_first[0]] for part in stageable(problem)}
    crossed = [part.array.name for part in stageable(problem) if part.mostly_read and problem.lead in part.loops]
    return {name: loop for name in crossed if (loop := rows[name]) and loop != problem.lead}

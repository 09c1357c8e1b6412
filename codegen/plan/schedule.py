"""Joins a spec's schedule with the defaults. Each result is complete, and becomes one variant."""

import math
from dataclasses import replace

from codegen.plan import defaults
from codegen.plan.choice import Choice
from codegen.plan.problem import Problem
from codegen.plan.reductions import kept_loops
from codegen.plan.scans import scan_choices
from codegen.plan.settings import Settings
from codegen.plan.staging import MAX_STAGED_BYTES, plan_stage, stageable, staged_bytes
from codegen.plan.tiles import March
from codegen.targets import USUAL_THREADS, WIDEST_ACCESS_BYTES

_WARP = 32
_BATCH_THREADS = 128
_STAGED_ROWS = 4  # for each thread


def choose(problem: Problem, settings: Settings) -> list[Choice]:
    """In the order in which the launcher tries them."""
    if problem.kernel.scan:
        return scan_choices(problem, settings, problem.kernel.scan)
    if kept := kept_loops(problem, settings):
        general = _plain(problem, settings)[-1]
        points = settings.loop_block or defaults.kept_points(problem, settings, kept)
        return [
            replace(one, kept=kept, march=None)
            for one in (*_tiled(problem, replace(settings, loop_block=points)), general)
        ]
    return _plain(problem, settings)


def batch_choices(problem: Problem, settings: Settings) -> list[Choice]:
    """Patches are small, and each is aligned in its own way."""
    few = defaults.small_points(problem, defaults.default_points(problem, settings, 0, {}))
    fast = Choice("batch", few, _BATCH_THREADS, batch=True)
    return [fast, replace(fast, name="batch_general", points=problem.points({}), fast=False)]


def _plain(problem: Problem, settings: Settings) -> list[Choice]:
    points, threads = problem.points(settings.loop_block or {}), settings.threads(USUAL_THREADS)
    general = Choice("general", points, threads, fast=False, block=settings.fixed_block)
    if not problem.kernel.arrays:
        for key in ("skew", "march"):
            if getattr(settings, key):
                raise settings.refuse(key, f"'{key}' is about arrays, and this kernel has none", "leave it out")
        return [general]
    if on_mesh := defaults.mesh_choice(problem, settings):
        return [on_mesh, general]
    fast = _staged(problem, settings) or _tiled(problem, settings)
    tiled = any(choice.points[loop] > 1 and not choice.staging for choice in fast for loop in problem.order[1:])
    if tiled and not settings.binds_tiles:
        few = defaults.small_points(problem, fast[-1].points)
        fast.insert(0, replace(general, name="small", points=few, fast=True, small=True))
    if problem.packable:
        fast.insert(0, replace(fast[0], name="packed", packed=True))
    return [*fast, general]


def _tiled(problem: Problem, settings: Settings) -> list[Choice]:
    """From the widest accesses to single elements."""
    sizes = [problem.size(part.array.name) for part in problem.vectorisable]
    element = max(sizes, default=WIDEST_ACCESS_BYTES)
    given = None if settings.loop_block is None else problem.points(settings.loop_block)
    if settings.mapped and not given:  # a policy gives each thread one point at a time, or one vector
        given = problem.points({problem.lead: max(int(settings.vector_bytes or 0) // element, 1)})

    def choice(vector_bytes: int, skew: dict[str, int] | None = None) -> Choice:
        points = given or defaults.default_points(problem, settings, vector_bytes // element, skew or {})
        if not given and not settings.places:
            points = defaults.reducing_points(problem, points)
        return _choice(problem, settings, points, vector_bytes, skew or {})

    if settings.vector_bytes is not None:
        return [choice(int(settings.vector_bytes), settings.skew)]
    widest_possible = WIDEST_ACCESS_BYTES // element
    width = math.gcd(given[problem.lead], widest_possible) if given else _width(problem, settings, widest_possible)
    if settings.skew:
        return [choice(width * element, settings.skew), choice(0)]
    if width == 1:
        return [choice(0)]
    widest = choice(width * element)
    one_row = math.prod(widest.points.values()) == widest.points[problem.lead] and _one_row_written(problem)
    if one_row and not settings.mapped and not widest.march:
        return [widest, replace(widest, name="peeled", vectors="one")]
    if width == 2 or given:
        return [widest, choice(0)]

    # A halo leaves rows only partly aligned.
    halo = max(part.reach(problem.lead) for part in problem.vectorisable)
    narrower = min(max(math.gcd(halo, width), 2), width // 2) if problem.order[1:] else width // 2
    skewable = width == 4 and settings.skew is None and not widest.march and defaults.skew_pays(problem, settings)
    skewed = choice(width * element, {problem.order[1]: 2}) if skewable else None
    return [widest, skewed if skewed and not skewed.march else choice(narrower * element), choice(0)]


def _choice(
    problem: Problem, settings: Settings, points: dict[str, int], vector_bytes: int, skew: dict[str, int]
) -> Choice:
    if settings.streamed and settings.loop_block is None and not settings.mapped and math.prod(points.values()) == 1:
        points = points | {problem.lead: 2}  # a hint needs a tile
    threads, blocks = defaults.default_residency(problem, settings, points, bool(vector_bytes))
    marches = [March(loop, length, settings.prefetch or 0) for loop, length in (settings.march or {}).items()]
    name = "skewed" if skew else "vector" if vector_bytes else "mapped" if settings.mapped else "tiled"
    return Choice(
        name=f"{name}{vector_bytes or ''}",
        points=points,
        threads=threads,
        vector_bytes=vector_bytes,
        block=settings.fixed_block,
        blocks=blocks or (1 if marches else None),
        skew=skew,
        march=marches[0] if marches else defaults.default_march(problem, settings, points) if vector_bytes else None,
    )


def _width(problem: Problem, settings: Settings, widest: int) -> int:
    """The elements in a vector."""
    width = widest if settings.skew or defaults.vectors_pay(problem) else 1
    while width > 1 and problem.registers(problem.points({problem.lead: width})) > defaults.register_budget(settings):
        width //= 2
    return width if settings.skew else math.gcd(width, problem.short_rows)


def _one_row_written(problem: Problem) -> bool:
    """Whether peeling alone aligns all that a point writes."""
    written = [part for part in problem.tileable if part.writes]
    return len(written) == 1 and all(span == (0, 1) for span in written[0].extent) and not problem.reuse


def _staged(problem: Problem, settings: Settings) -> list[Choice]:
    """By default, for inputs whose rows lie across a warp's: shared memory turns them."""
    across = defaults.read_across(problem)
    free = not settings.places and not settings.mapped and problem.facts.work is not None
    wanted = settings.staging or (list(across) if free else [])
    if not wanted:
        return []
    most = settings.threads(USUAL_THREADS)
    if second := next(filter(None, [*map(across.get, wanted), *problem.order[1:]]), None):
        block, tiles = {problem.lead: min(_WARP, most), second: max(most // _WARP, 1)}, [{second: _STAGED_ROWS}, {}]
    else:
        block, tiles = {problem.lead: most}, [{}]
    block = settings.fixed_block or block
    parts = [part for part in stageable(problem) if part.array.name in wanted]
    for points in map(problem.points, tiles if settings.loop_block is None else [settings.loop_block]):
        covered = {loop: count * block.get(loop, 1) for loop, count in points.items()}
        fitting = staged_bytes(problem, [plan_stage(problem, part, covered) for part in parts]) <= MAX_STAGED_BYTES
        if fitting and problem.registers(points) <= defaults.register_budget(settings):
            break
    if not fitting and not settings.staging:
        return []
    return [Choice("staged", points, math.prod(block.values()), block=block, staging=tuple(wanted))]

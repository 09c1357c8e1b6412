"""The schedules of a scan: a block takes a tile of the points, in the order of the kernel's layout."""

from dataclasses import replace

from codegen.plan.choice import Choice
from codegen.plan.problem import Problem
from codegen.plan.reductions import partial_type
from codegen.plan.settings import Settings
from codegen.spec.model import Kernel, Scan
from codegen.targets import CUDA, USUAL_THREADS

TILE_BYTES = 31 << 10  # of shared memory, at most
_BOTH_TILES_BYTES = 44 << 10
_THREAD_BYTES = 44  # of a tile
_MOST_ROUNDS = 64
_BLOCKS = 4  # on an SM
_LIGHT_WORK = 300  # syntax nodes of a point that still fits the registers which they leave it
_FEW_ROUNDS = 4
_WORK = 6_000  # syntax nodes in a thread's unrolled points


def shared_room(kernel: Kernel) -> int:
    """The bytes for a block's two tiles. Reductions need some of their own."""
    reduces = any(kernel.scan and array.name != kernel.scan.total for array in kernel.reductions)
    return TILE_BYTES if reduces else _BOTH_TILES_BYTES


def scan_choices(problem: Problem, settings: Settings, scan: Scan) -> list[Choice]:
    for key in sorted(settings.places.keys() - {"block", "loop_block", "launch_bounds"}):
        raise settings.refuse(key, f"'{key}' does not apply to a scan", "keep to block, loop_block and launch_bounds")
    for key in ("block", "loop_block"):
        if (getattr(settings, key) or {}).keys() - {problem.lead} or settings.auto_block or settings.mapped:
            cause = f"a scan's tiles are runs of points along '{problem.lead}', of a length that is known now"
            raise settings.refuse(key, cause, f"give a number for '{problem.lead}' alone")
    values = partial_type(scan.values, problem.instance.dtypes["scan"], wide=False)
    threads, work = settings.threads(USUAL_THREADS), problem.facts.work or _WORK
    most = min(_odd(TILE_BYTES // threads // values.size), _MOST_ROUNDS)
    given = (settings.loop_block or {}).get(problem.lead)
    if given and given > most:
        raise settings.refuse("loop_block", f"a scan's tile has no room for {given} points a thread", f"keep to {most}")
    rounds = given or min(most, _odd(_THREAD_BYTES // values.size))
    while not given and rounds > _FEW_ROUNDS and rounds * work > _WORK:
        rounds //= 2
    general = Choice("general", problem.points({}), threads, fast=False, rounds=rounds)
    light = work <= _LIGHT_WORK and values.kind != "struct" and not settings.places
    fast = replace(general, name="scan", fast=True, blocks=_BLOCKS if light else None)
    small = [replace(fast, name="small", small=True, rounds=_FEW_ROUNDS)] if not given and rounds > _FEW_ROUNDS else []
    if light and settings.vendor == CUDA and shared_room(problem.kernel) == _BOTH_TILES_BYTES:  # twice the tile
        longer = replace(fast, rounds=_odd(2 * _THREAD_BYTES // values.size))
        fast = longer if values.size > 4 else replace(fast, threads=2 * threads, blocks=_BLOCKS - 1)
    return [*small, fast, general] if problem.kernel.arrays else [general]


def _odd(rounds: int) -> int:
    """An even number would take one more for padding."""
    return max(rounds - 1, 0) | 1

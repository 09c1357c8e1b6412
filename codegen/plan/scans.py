"""The schedules of a scan: a block takes a tile of the points, in the order of the kernel's layout."""

from dataclasses import replace

from codegen.plan.choice import Choice
from codegen.plan.problem import Problem
from codegen.plan.reductions import partial_type
from codegen.plan.settings import Settings
from codegen.spec.model import Scan
from codegen.targets import USUAL_THREADS

TILE_BYTES = 31 << 10  # of shared memory, so that two blocks fit in 64 KiB
_ROUNDS = 32
_FEW_ROUNDS = 4
_WORK = 6_000  # syntax nodes in a thread's unrolled points


def scan_choices(problem: Problem, settings: Settings, scan: Scan) -> list[Choice]:
    for key in sorted(settings.places.keys() - {"block", "loop_block", "launch_bounds"}):
        raise settings.refuse(key, f"'{key}' does not apply to a scan", "keep to block, loop_block and launch_bounds")
    for key in ("block", "loop_block"):
        if (getattr(settings, key) or {}).keys() - {problem.lead} or settings.auto_block or settings.mapped:
            cause = f"a scan's tiles are runs of points along '{problem.lead}', of a length that is known now"
            raise settings.refuse(key, cause, f"give a number for '{problem.lead}' alone")
    threads = settings.threads(USUAL_THREADS)
    room = TILE_BYTES // threads // partial_type(scan.values, problem.instance.dtypes["scan"], wide=False).size
    most = room if room % 2 else max(room - 1, 1)  # an even number takes one more for padding
    given = (settings.loop_block or {}).get(problem.lead)
    if given and given > min(most, 2 * _ROUNDS):
        cause = f"a scan's tile has no room for {given} points a thread"
        raise settings.refuse("loop_block", cause, f"keep to {min(most, 2 * _ROUNDS)}")
    rounds = given or min(most, _ROUNDS)
    while not given and rounds > _FEW_ROUNDS and rounds * (problem.facts.work or _WORK) > _WORK:
        rounds //= 2
    fast = Choice("scan", problem.points({}), threads, rounds=rounds)
    small = [replace(fast, name="small", small=True, rounds=_FEW_ROUNDS)] if not given and rounds > _FEW_ROUNDS else []
    general = replace(fast, name="general", fast=False, rounds=given or min(rounds, 2 * _FEW_ROUNDS))
    return [*small, fast, general] if problem.kernel.arrays else [general]

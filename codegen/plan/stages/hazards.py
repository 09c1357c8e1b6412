"""Whether stages give the same result when one thread runs them together as when each has a launch."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from codegen.analysis.access import Access
from codegen.plan.stages.calls import Call, Copies
from codegen.plan.stages.touches import Part, Unfusable


def check_in_step(calls: Sequence[Call], in_cells: set[str], copies: Copies | None) -> None:
    """For stages that all run at one point before any runs at the next."""
    parts = list(dict.fromkeys(call.part for call in calls))
    sweeps = {part.sweep for part in parts if part.sweep}
    if len(sweeps) > 1:
        raise Unfusable("they sweep in different directions")
    along, step = next(((sweep.loop, sweep.step) for sweep in sweeps), ("", 0))
    repeated = {call.part for call in calls if any(call.offsets.values())}
    at_levels = {call.part for call in calls if call.offsets[copies.loop]} if copies else repeated
    for part in (part for part in parts if part in at_levels):
        if stored := sorted(part.written & part.temps.keys() - in_cells):
            raise Unfusable(f"stage {part.number} is needed at other points, and writes '{stored[0]}' to memory")
    for part in (part for part in parts if part in repeated):
        if updated := sorted(part.outputs & part.consulted):
            raise Unfusable(f"stage {part.number} is needed at other points, and reads '{updated[0]}', which it writes")
    for name, first, second, every in _conflicts(parts, in_cells):
        copied = copies and name in first.temps and {copies.loop: every[copies.loop]}
        distances, moving = (copied, at_levels) if copied else (every, repeated)
        behind = all(by == 0 or (loop == along and (by or 0) * step < 0) for loop, by in distances.items())
        if not behind or any(part in moving and name not in part.outputs - part.consulted for part in (first, second)):
            raise Unfusable(_apart(name, first, second))


def check_in_columns(earlier: Sequence[Call], later: Sequence[Call], along: str, own: set[str]) -> None:
    """For a thread that makes the earlier calls over its whole column first. No other thread sees what is its `own`."""
    beside = {call.part for call in (*earlier, *later) if any(by for loop, by in call.offsets.items() if loop != along)}
    for pair in product(*(dict.fromkeys(call.part for call in calls) for calls in (earlier, later))):
        for name, first, second, distances in _conflicts(pair, own):
            strays = any(part in beside and name not in part.outputs - part.consulted for part in pair)
            if strays or any(by != 0 for loop, by in distances.items() if loop != along):
                raise Unfusable(_apart(name, first, second))


def _apart(name: str, first: Part, second: Part) -> str:
    return f"stages {first.number} and {second.number} may use one element of '{name}' at different points"


def _conflicts(parts: Sequence[Part], in_cells: set[str]) -> Iterator[tuple[str, Part, Part, dict[str, int | None]]]:
    """For each pair of accesses of which one writes: how far the later stage's lies from the earlier's, by loop."""
    for first, second in combinations(parts, 2):
        for name in sorted((first.written | second.written) - in_cells - first.reduced):
            accesses = [{_pattern(part, one) for one in part.accesses if one.array == name} for part in (first, second)]
            for (writes, mine), (writes_too, theirs) in product(*accesses):
                if writes or writes_too:
                    yield name, first, second, {loop: _distance(loop, mine, theirs) for loop in first.loops}


_Pattern = tuple[tuple[str, int] | None, ...]  # for each axis, its loop and offset


def _pattern(part: Part, access: Access) -> tuple[bool, _Pattern]:
    proved = access.array not in part.facts.unexplained
    return access.writes, tuple(
        (index.follows, index.offsets[0])
        if proved and index and index.follows and index.offsets and index.first == index.last
        else None
        for index in access.indices
    )


def _distance(loop: str, mine: _Pattern, theirs: _Pattern) -> int | None:
    return next((b[1] - a[1] for a, b in zip(mine, theirs, strict=True) if a and b and a[0] == b[0] == loop), None)

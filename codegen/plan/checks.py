"""The accesses that the launcher checks, in as few rows as say the same."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from codegen.analysis.access import BodyFacts, Index
from codegen.analysis.flow import Bound, Region
from codegen.analysis.poly import Poly, Symbol
from codegen.plan.boxes import Box, merge
from codegen.spec.model import Arg, Kernel


@dataclass(frozen=True)
class CheckedIndex:
    steps: tuple[Poly, ...]  # for each loop
    first: Poly
    last: Poly


@dataclass(frozen=True)
class Check:
    """Accesses that each point of a region is certain to make."""

    array: str
    writes: bool
    text: str
    bounds: tuple[Bound, ...]  # of the region, but for its holes
    holes: dict[str, tuple[Poly, ...]]  # by loop
    indices: tuple[CheckedIndex | None, ...]


def plan_checks(kernel: Kernel, facts: BodyFacts) -> tuple[Check, ...]:
    # Accesses that differ only in their constant offsets are boxes of offsets, and can be merged.
    groups: dict[tuple[str, bool, Region, tuple[Index | None, ...]], list[Box]] = {}
    for access in facts.accesses:
        if any(access.indices):
            bases, box = zip(*map(_apart, access.indices), strict=True)
            for region in access.flow.regions:
                groups.setdefault((access.array, access.writes, region, bases), []).append(box)
    scalars = {array.name for array in kernel.arrays if not array.rank}
    checks = []
    for (array, writes, region, bases), boxes in groups.items():
        holes = [bound for bound in region if bound.loop and bound.relation == "!="]
        for box in merge(boxes):
            indices = [
                base and Index(base.steps, base.first + begin, base.last + (end - 1))
                for base, (begin, end) in zip(bases, box, strict=True)
            ]
            checks.append(
                Check(
                    array,
                    writes,
                    array if array in scalars else f"{array}({', '.join(map(_text, indices))})",
                    tuple(bound for bound in region if bound not in holes),
                    {hole.loop: tuple(h.value for h in holes if h.loop == hole.loop) for hole in holes},
                    tuple(_checked(index, kernel.loops) if index else None for index in indices),
                )
            )
    return tuple(checks)


def known_from(kernel: Kernel, checks: tuple[Check, ...], given: Iterable[Arg]) -> tuple[Check, ...]:
    """Those that need no other argument. A batch's plan has the patches' views, and its run has the rest."""
    own = {arg.name for arg in given}
    others = {arg.name for arg in kernel.args} - own

    def values(check: Check) -> list[Poly]:
        indices = [value for one in check.indices if one for value in (*one.steps, one.first, one.last)]
        return [*indices, *(bound.value for bound in check.bounds), *chain(*check.holes.values())]

    return tuple(one for one in checks if one.array in own and not any(value.names & others for value in values(one)))


def _apart(index: Index | None) -> tuple[Index | None, tuple[int, int]]:
    """An index without its constant offsets, and those."""
    length = (index.last - index.first).constant if index else None
    if index is None or length is None:
        return index, (0, 1)
    offset = dict(index.first.terms).get((), 0)
    base = index.first - offset
    return Index(index.steps, base, base), (offset, offset + length + 1)


def _checked(index: Index, loops: tuple[str, ...]) -> CheckedIndex:
    steps = dict(index.steps)
    return CheckedIndex(tuple(steps.get(loop, Poly()) for loop in loops), index.first, index.last)


def _text(index: Index | None) -> str:
    if index is None:
        return "?"
    moving = sum((step * Poly.of(Symbol("loop", loop)) for loop, step in index.steps), Poly())
    ends = dict.fromkeys((moving + end).spell(_symbol_text).replace(" ", "") for end in (index.first, index.last))
    return "..".join(ends)


def _symbol_text(symbol: Symbol) -> str:
    if symbol.kind in ("view_begin", "view_end"):
        return f"{symbol.name}.{symbol.kind.removeprefix('view_')}({symbol.axis})"
    return f"{symbol.name}_{symbol.kind}" if symbol.kind in ("begin", "end") else symbol.name

"""How the points' contributions to a reduction come together, and in which type."""

import math
from dataclasses import dataclass
from typing import Literal

from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.spec.dtypes import DTYPES, DType, located
from codegen.spec.model import Arg

MAX_CELLS = 16  # elements of which each thread keeps its own
SHARED_BIN_BYTES = 24 << 10  # of a block
_MOST_COPIES = 32  # of a bin, one for each bank

Axes = tuple[tuple[str, int], ...]  # the loop that each axis follows, and its offset


@dataclass(frozen=True)
class Outflow:
    """Each thread keeps a whole `total`, or the one element that it is `kept` to. `bins` take atomics.

    The `last` tile of a scan knows its total.
    """

    array: Arg
    way: Literal["total", "kept", "bins", "last"]
    cells: int = 1  # in registers, or for bins in shared memory
    axes: Axes = ()


def partial_type(array: Arg, dtype: DType, *, wide: bool = True) -> DType:
    """Integers wrap, so they are unsigned. With `wide`, floats add up as doubles."""
    if dtype.kind == "located" and dtype.part:
        return located(partial_type(array, dtype.part), dtype.places)
    ordered = array.located or array.op in ("min", "max")
    if dtype.whole:
        return DTYPES[f"{'' if ordered and dtype.kind == 'signed' else 'u'}int{max(8 * dtype.size, 32)}_t"]
    if wide and not ordered and dtype.kind != "struct":
        return DTYPES["complex128" if dtype.kind == "complex" else "double"]
    return DTYPES["float"] if dtype.short_float else dtype


def _followed(problem: Problem, array: Arg) -> Axes | None:
    """Where every point touches one element, whose axes each follow a loop of their own."""
    patterns = {access.indices for access in problem.facts.of(array.name)}
    if len(patterns) != 1 or array.name in problem.facts.unexplained or not array.rank:
        return None
    axes = [(x.follows, x.offsets[0]) for x in patterns.pop() if x and x.follows and x.offsets and x.first == x.last]
    return tuple(axes) if len(dict(axes)) == array.rank and all(abs(by) < 2**31 for _, by in axes) else None


def _cells(array: Arg) -> int:
    return math.prod(extent or MAX_CELLS + 1 for extent in array.extents)


def has_bins(problem: Problem) -> bool:
    """Under any schedule."""
    return any(_cells(array) > MAX_CELLS and not _followed(problem, array) for array in problem.kernel.reductions)


def kept_loops(problem: Problem, settings: Settings) -> tuple[str, ...]:
    """Those along which a thread stays put, so that one element's contributions meet with no atomics."""
    followed = filter(None, (_followed(problem, array) for array in problem.kernel.reductions))
    loops = min(map(dict, followed), key=lambda one: problem.lead in one, default={})  # atomics along rows coalesce
    placed = settings.mapped or settings.block or settings.block_order or settings.panel or settings.staging
    moving = settings.march or settings.skew or any((settings.loop_block or {}).get(loop, 1) > 1 for loop in loops)
    return () if placed or moving else tuple(loop for loop in problem.order if loop in loops)


def plan_outflows(problem: Problem, settings: Settings, kept: tuple[str, ...], *, shared: bool) -> dict[str, Outflow]:
    """With `shared`, a block runs long enough for bins of its own, and has the room."""
    found, scan = {}, problem.kernel.scan
    for array in problem.kernel.reductions:
        axes, cells = _followed(problem, array), _cells(array)
        if scan and array.name == scan.total:
            found[array.name] = Outflow(array, "last")
        elif axes and dict(axes).keys() == set(kept):
            found[array.name] = Outflow(array, "kept", axes=axes)
        elif cells <= MAX_CELLS:
            found[array.name] = Outflow(array, "total", cells)
    bins = [array for array in problem.kernel.reductions if array.name not in found]
    for array in bins:
        dtype = problem.instance.dtypes[array.name]
        if dtype.kind in ("located", "struct") or (dtype.kind, array.op) == ("complex", "product"):
            cause = f"no atomic can update an element of '{array.name}', which several threads contribute to"
            remedy = f"index it by loops alone under the default schedule, or fix it to at most {MAX_CELLS} elements"
            raise settings.refuse("", cause, remedy)
        room = SHARED_BIN_BYTES // len(bins) // partial_type(array, dtype).size
        wanted = math.prod(extent or room for extent in array.extents) * _MOST_COPIES
        found[array.name] = Outflow(array, "bins", min(room, wanted) * shared)
    return found

"""What a loop's index is where the schedule deals out positions in a range."""

from collections.abc import Iterator

from codegen.analysis.access import Access, Index
from codegen.analysis.flow import EVERYWHERE, SOMEWHERE, Flow
from codegen.analysis.poly import Poly, Symbol
from codegen.analysis.values import Value, as_number, combine
from codegen.spec.model import IndexList, Kernel, Ragged, Step


def indices(kernel: Kernel, parameters: dict[str, Value]) -> dict[str, Value]:
    """A loop's symbol stands for the position."""
    found: dict[str, Value] = dict.fromkeys(kernel.ranges)
    for loop, one in kernel.ranges.items():
        if isinstance(one, Step):
            size = Poly.of(one.size) if isinstance(one.size, int) else parameters[one.size]
            begin = parameters[f"{loop}_begin"]
            found[loop] = combine(begin, "+", combine(combine(parameters[loop], "-", begin), "*", size))
    return found


def flow(kernel: Kernel) -> Flow:
    """The positions at which the body runs."""
    skips = kernel.ragged or any(isinstance(one, IndexList) and one.count for one in kernel.ranges.values())
    return SOMEWHERE if skips else EVERYWHERE


def accesses(kernel: Kernel, parameters: dict[str, Value]) -> Iterator[Access]:
    """Those that find the indices."""
    counted = any(isinstance(one, IndexList) and one.count for one in kernel.ranges.values())
    where = SOMEWHERE if counted else EVERYWHERE
    for loop, one in kernel.ranges.items():
        if isinstance(one, IndexList):
            yield Access(one.array, (_index(Poly.of(Symbol("loop", loop)), 0),), True, False, where)
        elif isinstance(one, Ragged):
            yield Access(one.offsets, (_index(as_number(parameters[one.of]), 1),), True, False, where)


def _index(first: Poly | None, further: int) -> Index | None:
    if first is None:
        return None
    steps, rest = first.split()
    return Index(tuple((symbol.name, step) for symbol, step in steps.items()), rest, rest + further)

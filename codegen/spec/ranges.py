"""Reads what a loop runs over when that is not every index: a step, a list, or a ragged range."""

from codegen.errors import Place, SpecError, suggest
from codegen.spec.document import Cursor
from codegen.spec.model import IndexList, Kernel, Ragged, Range, Step
from codegen.spec.schema import KernelTable, RangeTable

_WANTED = {
    (None, 0): "an integer scalar",
    ("in", 0): "an 'in' integer scalar",
    ("in", 1): "an 'in' integer array of one axis",
}


def read_ranges(table: KernelTable, at: Cursor, kernel: Kernel) -> dict[str, Range]:
    """In the order in which their indices are computed."""
    ranges = {}
    for loop, given in table.ranges.items():
        if loop not in kernel.loops:
            raise SpecError(at[loop].place, f"'ranges' names the unknown loop {loop!r}", suggest(loop, kernel.loops))
        if loop in kernel.tiled:
            raise SpecError(at[loop].place, f"'{loop}' has both a range and a tile", "keep one")
        ranges[loop] = _range(given, at[loop], kernel, loop)
    for number, loop in enumerate(loop for loop, one in ranges.items() if isinstance(one, Ragged)):
        if number or kernel.team or kernel.scan:
            cause = "only one loop can be ragged" if number else "a team kernel or a scan has no ragged loop"
            raise SpecError(at[loop].place, cause, "write it as a loop in the body")
    return dict(sorted(ranges.items(), key=lambda pair: isinstance(pair[1], Ragged)))


def _range(given: RangeTable, at: Cursor, kernel: Kernel, loop: str) -> Range:
    def argument(key: str, intent: str | None, rank: int) -> str:
        return _argument(kernel, getattr(given, key), at[key].place, intent, rank)

    keys = given.model_fields_set
    if keys == {"step"}:
        return Step(given.step if isinstance(given.step, int) else argument("step", None, 0))
    if keys - {"count"} == {"list"}:
        return IndexList(argument("list", "in", 1), argument("count", "in", 0) if "count" in keys else None)
    if keys != {"offsets", "of"}:
        remedy = "give a 'step'; a 'list', and perhaps its 'count'; or 'offsets', and the loop that they are 'of'"
        raise SpecError(at.place, f"cannot read the range of '{loop}'", remedy)
    others = [one for one in kernel.loops if one != loop]
    if given.of not in others:
        remedy = suggest(str(given.of), others) if others else "add a loop over the rows"
        raise SpecError(at["of"].place, f"{given.of!r} is no other loop", remedy)
    return Ragged(argument("offsets", "in", 1), str(given.of))


def _argument(kernel: Kernel, name: str, place: Place, intent: str | None, rank: int) -> str:
    args = {arg.name: arg for arg in kernel.args}
    if name not in args:
        raise SpecError(place, f"there is no argument {name!r}", suggest(name, args))
    integer = all(one.dtypes[name].kind in ("signed", "unsigned") for one in kernel.instances)
    if not integer or (args[name].intent, args[name].rank) != (intent, rank):
        raise SpecError(place, f"'{name}' cannot give this range", f"make it {_WANTED[intent, rank]}")
    return name

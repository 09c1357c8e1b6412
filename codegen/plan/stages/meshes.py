"""Temporaries that a later stage reads through a table of neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

from codegen.analysis.access import Neighbour
from codegen.plan.stages.program import Program
from codegen.plan.stages.touches import Part, Read, Unfusable, offsets_of
from codegen.spec.model import Temporary

MAX_NEIGHBOURS = 16


@dataclass(frozen=True)
class Gather:
    """The first `stages` run once for each neighbour in a row of the table, with that neighbour as `target`."""

    stages: int
    table: str
    row: str  # the loop
    columns: range
    target: str
    temps: dict[str, Temporary]
    readers: tuple[Part, ...]


def find_gather(program: Program, parts: Sequence[Part]) -> Gather | None:
    def crosses(read: Read, earlier: Sequence[Part]) -> bool:
        return not read.fixed and any(read.access.neighbours) and any(read.temp.name in one.written for one in earlier)

    split = next((n for n, part in enumerate(parts) if any(crosses(read, parts[:n]) for read in part.reads)), None)
    if split is None:
        return None
    made = {name for part in parts[:split] for name in part.written}
    reads = [(part, read) for part in parts[split:] for read in part.reads if read.temp.name in made]
    ways = [_way(part, read) for part, read in reads]
    (neighbour, target), readers = ways[0], tuple(dict.fromkeys(part for part, _ in reads))
    if any((one.table, one.loop, loop) != (neighbour.table, neighbour.loop, target) for one, loop in ways):
        raise Unfusable("temporaries are read through several tables")
    columns = range(min(one.column for one, _ in ways), max(one.column for one, _ in ways) + 1)
    sure = [one.indices for part in readers for one in part.facts.of(neighbour.table) if one.flow.everywhere]
    read_columns = {
        column.offsets for row, column in sure if row and column and _is_point(row.follows, row.offsets, neighbour)
    }
    if len(columns) > MAX_NEIGHBOURS or not {(columns[0],) * 2, (columns[-1],) * 2} <= read_columns:
        raise Unfusable(f"the rows of '{neighbour.table}' are long, or are not always read to their ends")
    _check_pure(program, parts, split, made, target)
    temps = {read.temp.name: read.temp for _, read in reads}
    return Gather(split, neighbour.table, neighbour.loop, columns, target, temps, readers)


def _is_point(loop: str | None, offsets: tuple[int, int] | None, neighbour: Neighbour) -> bool:
    return (loop, offsets) == (neighbour.loop, (0, 0))


def _way(part: Part, read: Read) -> tuple[Neighbour, str]:
    """The entry of a table that it is read through, and the loop of the temporary that this stands for."""
    offsets = offsets_of(read.temp.loops, read.access)
    others = [
        (one, loop) for one, loop in zip(read.access.neighbours, read.temp.loops, strict=False) if loop not in offsets
    ]
    if len(others) != 1 or others[0][0] is None or any(offsets.values()) or read.access.doubtful:
        raise Unfusable(f"stage {part.number} reads '{read.temp.name}' other than at its neighbours in a table")
    return others[0][0], others[0][1]


def _check_pure(program: Program, parts: Sequence[Part], split: int, made: set[str], target: str) -> None:
    inputs = {access.array for part in parts[:split] for access in part.accesses}
    for part in parts[:split]:
        if part.outputs or any(program.writers(name)[0] not in parts for name in part.written):
            raise Unfusable(f"stage {part.number} writes to memory, so it cannot run again for each neighbour")
    for part in parts[split:]:
        shared = [loop for loop in parts[0].loops if loop != target]
        if any(zone.along(loop) != (0, 0) for zone in part.zones for loop in shared if loop in part.loops):
            raise Unfusable(f"stage {part.number} runs outside the box")
        if changed := sorted(part.written & inputs):
            raise Unfusable(f"stage {part.number} writes '{changed[0]}', which its neighbours' stages use")
    for part in program.parts[parts[-1].number :]:
        if needed := sorted(made & part.temps.keys()):
            raise Unfusable(f"stage {part.number} needs '{needed[0]}' too")

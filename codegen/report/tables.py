"""The report, as people read it."""

from collections.abc import Iterator
from itertools import groupby

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table

from codegen.report.rows import Row

_HEADERS = ("variant", "threads", "registers", "spills", "local", "shared", "occupancy", "limited by")
_WIDTH_OF_A_FILE = 120


def print_report(rows: list[Row]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_FILE
    for (arch, kernel), group in groupby(rows, key=lambda row: (row.arch, row.kernel)):
        own = list(group)
        console.print(f"{kernel} on {arch}", style="bold")
        table = Table(*(Column(header, overflow="fold") for header in _HEADERS), box=None, pad_edge=False)
        for row in own:
            table.add_row(*_cells(row), style="red" if row.spill_bytes or not row.occupancy.blocks else None)
        console.print(Padding.indent(table, 2))
        for row in {row.variant: row for row in own}.values():
            console.print(f"  {row.variant} runs when {', '.join(row.runs_when)}")
            for line in _details(row):
                console.print(Padding.indent(line, 4))
        console.print()


def _cells(row: Row) -> Iterator[str]:
    yield row.variant
    yield f"{'' if row.threads_exact else 'up to '}{row.threads}"
    yield f"{row.registers}" + (f" + {row.scalar_registers} scalar" if row.scalar_registers else "")
    yield from (f"{size} B" for size in (row.spill_bytes, row.local_bytes))
    yield f"{row.shared_bytes} B" + (f" + more by {', '.join(row.missing_args)}" if row.missing_args else "")
    yield f"{row.occupancy.fraction:.0%} ({row.occupancy.blocks} blocks)" if row.occupancy.blocks else "cannot launch"
    yield ", ".join(row.occupancy.limited_by) or "nothing"


def _details(row: Row) -> Iterator[str]:
    schedule = [f"{policy} for {level}" for level, policy in row.policies.items()]
    schedule += [f"tiles of {size} along {loop}" for loop, size in row.tiles.items()]
    if row.block:
        schedule.append(f"a block of {' x '.join(row.block)}")
    if row.points_per_thread and (not row.policies or max(row.points_per_thread.values()) > 1):
        points = " x ".join(map(str, row.points_per_thread.values()))
        schedule.append(f"{points} point{'s' * (points != '1')} for a thread")
    schedule += [f"a skew of {remainder} along {loop}" for loop, remainder in row.skew.items()]
    schedule += [f"a march of {length} along {loop}" for loop, length in row.march.items()]
    schedule += [f"a prefetch {row.prefetch} ahead"] if row.prefetch else []
    homes = {"in registers": row.in_registers, "in shared memory": row.in_shared_memory, "streamed": row.streamed}
    schedule += [f"{' and '.join(arrays)} {home}" for home, arrays in homes.items() if arrays]
    if schedule:
        yield f"schedule: {', '.join(schedule)}"
    yield from (f"why: {reason}" for reason in row.reasons)
    if row.accesses:
        yield "accesses: " + ", ".join(f"{array} {verdict}" for array, verdict in row.accesses.items())

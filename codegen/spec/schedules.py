"""A kernel's schedule tables, and the names in them."""

from collections.abc import Sequence

from codegen.errors import SpecError, suggest
from codegen.spec.document import Cursor
from codegen.spec.model import Arg, ScheduleTable
from codegen.spec.schema import OVERRIDES, Schedule


def read_schedules(table: Schedule | None, at: Cursor) -> dict[str, ScheduleTable]:
    """By vendor or architecture; "" holds for all."""
    if table is None:
        return {}
    schedules = {"": ScheduleTable(table, at)}
    for target in OVERRIDES:
        if (override := getattr(table, target)) is not None:
            schedules[target] = ScheduleTable(override, at[target])
    return schedules


def check_names(schedule: ScheduleTable, loops: Sequence[str], inner: Sequence[str], args: Sequence[Arg]) -> None:
    for key in Schedule.model_fields:
        what, known = "loop", [*loops, *(inner if key in ("block", "policy") else ())]
        if key in ("cache", "staging"):
            what, known = "array", [arg.name for arg in args if arg.rank]
        value = getattr(schedule.settings, key)
        for name in value if isinstance(value, dict | list) else ():
            if name not in known:
                remedy = suggest(name, known) if known else "leave it out"
                raise SpecError(schedule.at[key][name].place, f"'{key}' names the unknown {what} {name!r}", remedy)

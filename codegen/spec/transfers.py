"""Reads the kernels that have a `kind` instead of a body."""

from codegen.errors import SpecError
from codegen.spec.document import Cursor
from codegen.spec.dtypes import DTYPES, DType
from codegen.spec.instances import instances_of, read_types
from codegen.spec.model import ScheduleTable, Transfer
from codegen.spec.schedules import read_schedules
from codegen.spec.schema import KernelTable, Kind, Schedule, SpecTable
from codegen.targets import VENDORS

# What the header exports besides a kernel's own name.
COMPANIONS = {"copy_batch": ("plan", "free", "messages", "plan_pack", "plan_unpack", "plan_wrap")}
DROP_INS = [f"{vendor}{call}Async" for vendor in VENDORS for call in ("Memcpy3D", "Memcpy2D", "Memset3D")]


def read_transfer(name: str, kind: Kind, spec: SpecTable, root: Cursor) -> Transfer:
    table, at = spec.kernels[name], root["kernels"][name]
    allowed = {"kind", "op", "types", "schedule"} if kind == "reduce_copy" else {"kind", "layout"}
    for key in sorted(table.model_fields_set - allowed):
        raise SpecError(at[key].place, f"a {kind} has no '{key}'", "leave it out")
    schedules = read_schedules(table.schedule, at["schedule"])
    for schedule in schedules.values():
        for key in sorted(schedule.settings.model_fields_set & Schedule.model_fields.keys() - {"engine"}):
            raise SpecError(schedule.at[key].place, f"the schedule of a {kind} has no '{key}'", "give only 'engine'")
    instances = instances_of(name, _element_types(table, at) if kind == "reduce_copy" else {}, (), at["types"])
    return Transfer(
        name, at.place, kind, table.layout or spec.layout or "left", table.op or "sum", instances, schedules
    )


def _element_types(table: KernelTable, at: Cursor) -> dict[str, list[DType]]:
    numbers = [dtype for dtype in DTYPES.values() if dtype.kind not in ("bool", "complex")]
    chosen, *more = list(read_types(table, at).values()) or [numbers]
    if more or not set(chosen) <= set(numbers):
        remedy = 'give one list of integer or floating types, as in types.element = ["float"]'
        raise SpecError(at["types"].place, "a reduce_copy combines numbers of one type", remedy)
    return {"element": chosen}


def refuse_transfer_keys(table: KernelTable, schedules: dict[str, ScheduleTable], at: Cursor) -> None:
    """In a kernel with a body."""
    places = [("op", at)] if table.op else []
    places += [("engine", schedule.at) for schedule in schedules.values() if schedule.settings.engine]
    for key, place in places:
        raise SpecError(place[key].place, f"only a reduce_copy has an '{key}'", "leave it out")

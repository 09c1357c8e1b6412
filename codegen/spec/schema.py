"""The keys of a spec and the shapes of their values."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from codegen.errors import SpecError, suggest
from codegen.spec.document import Cursor
from codegen.targets import ARCHS, VENDORS

MAX_LOOPS = 8
MAX_ARGS = 128
MAX_KERNELS = 5000
MAX_PREFETCH = 16
MAX_STAGES = 64
MAX_STEPS_PER_PASS = 16

_any_case = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Layout = Literal["left", "right"]
Kind = Literal["copy3d", "fill3d", "copy_batch", "permute", "reduce_copy"]
Operation = Literal["sum", "min", "max"]
Engine = Literal["vector", "tma", "tdm"]
Fusion = Literal["recompute", "exchange"]
CacheHint = Literal["normal", "streaming"]
Count = Annotated[int, Field(ge=1, lt=2**31)]
Size = Count | str  # a string is C++ arithmetic on constants and integer arguments


class Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                context = {"key": key, "remedy": suggest(key, cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown key", context)
        return data


class LaunchBounds(Table):
    max_threads: Count | None = None
    min_blocks_per_sm: Count | None = None
    min_waves_per_eu: Count | None = None


class Schedule(Table):
    """How a kernel is laid over the GPU. What is None is the generator's to choose."""

    block: dict[str, Size | list[Size]] | Count | Annotated[Literal["auto"], _any_case] | None = None
    grid: dict[str, Size | list[Size]] | None = None
    tile: dict[str, Size] | None = None
    policy: dict[str, str | list[str]] | None = None
    loop_block: dict[str, Count] | None = None
    launch_bounds: LaunchBounds | Literal[False] | None = None
    vector_bytes: Count | Literal[False] | None = None
    block_order: list[str] | None = None
    panel: dict[str, Count] | None = None
    skew: dict[str, Count] | None = None
    march: dict[str, Count] | None = None
    prefetch: Annotated[int, Field(ge=0, lt=MAX_PREFETCH + 1)] | None = None
    staging: list[str] | None = None
    cache: dict[str, Annotated[CacheHint, _any_case]] | None = None
    fusion: Annotated[Fusion, _any_case] | Literal[False] | None = None
    steps_per_pass: Annotated[int, Field(ge=1, lt=MAX_STEPS_PER_PASS + 1)] | None = None
    engine: Annotated[Engine, _any_case] | None = None


OVERRIDES = (*VENDORS, *ARCHS)
if TYPE_CHECKING:
    Schedules = Schedule
else:
    Schedules = create_model("Schedules", __base__=Schedule, **dict.fromkeys(OVERRIDES, (Schedule | None, None)))


class Shared(Table):
    """Keys that stand in a kernel, or at the top for every kernel."""

    layout: Annotated[Layout, _any_case] | None = None
    index: Annotated[Literal["int32", "int64"], _any_case] | None = None
    types: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    constants: dict[str, Any] = {}
    prelude: str | None = None


class Work(Table):
    """Keys that stand in a kernel, or in each of its stages."""

    loops: Annotated[list[str], Field(min_length=1, max_length=MAX_LOOPS)] = []
    sweep: str | None = None
    body: str | None = None
    body_file: str | None = None


class StageTable(Work):
    extend: dict[str, Annotated[list[int], Field(min_length=2, max_length=2)]] = {}


class RangeTable(Table):
    step: Count | str | None = None
    list: str | None = None
    count: str | None = None
    offsets: str | None = None
    of: str | None = None


class ScanTable(Table):
    of: str
    body: str | None = None
    body_file: str | None = None
    total: str | None = None


class KernelTable(Shared, Work):
    kind: Annotated[Kind, _any_case] | None = None
    op: Annotated[Operation, _any_case] | None = None
    args: Annotated[dict[str, str], Field(max_length=MAX_ARGS)] = {}
    team: Annotated[list[str], Field(min_length=1, max_length=MAX_LOOPS)] | None = None
    shared: Annotated[dict[str, str], Field(max_length=MAX_ARGS)] = {}
    template: str | None = None
    temps: Annotated[dict[str, str], Field(max_length=MAX_ARGS)] = {}
    stages: Annotated[list[StageTable], Field(min_length=1, max_length=MAX_STAGES)] = []
    feeds: dict[str, str] = {}
    ranges: dict[str, RangeTable] = {}
    scan: ScanTable | None = None
    batch: bool = False
    schedule: Schedules | None = None


class StructTable(Table):
    header: str
    example: str | None = None
    combine: str | None = None
    identity: str | None = None


class SpecTable(Shared):
    name: str | None = None
    contract: bool = True
    structs: Annotated[dict[str, str | StructTable], Field(max_length=MAX_ARGS)] = {}
    overrides: str | None = None
    kernels: Annotated[dict[str, KernelTable], Field(min_length=1, max_length=MAX_KERNELS)]


_EXPECTED = {
    "bool_type": "true or false",
    "float_type": "a number",
    "dict_type": "a table, such as {{ name = value }}",
    "greater_than_equal": "a number of at least {ge}",
    "int_type": "a whole number",
    "less_than": "a number below {lt}",
    "list_type": "a list in square brackets",
    "literal_error": "{expected}",
    "model_type": "a table, such as {{ name = value }}",
    "string_type": "a string in quotes",
    "too_long": "at most {max_length} entries",
    "too_short": "{min_length} or more entries",
}


def validate[AnyTable: Table](model: type[AnyTable], data: dict[str, Any], root: Cursor) -> AnyTable:
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = [(_locate(error, root), error) for error in failure.errors()]
    # A value that fits no branch of a union has an error for each. The one that got furthest says the most.
    start = errors[0][0][0]
    keys, at = max((found for found, _ in errors if found[0][: len(start)] == start), key=lambda found: len(found[0]))
    branches = [error for found, error in errors if found[0] == keys]
    error, path = branches[0], ".".join(keys) or "the spec"
    if error["type"] == "unknown_key":
        key, remedy = error["ctx"]["key"], error["ctx"]["remedy"]
        raise SpecError(at[key].place, f"unknown key {key!r} in {path}", remedy)
    if error["type"] == "missing":
        raise SpecError(at.place, f"{path} has no '{error['loc'][-1]}'", "add it")
    wanted = branches if error["type"].endswith("_type") else [error]
    expected = [_EXPECTED.get(one["type"], "a valid value").format(**one.get("ctx", {})) for one in wanted]
    raise SpecError(at.place, f"{path} cannot be {error['input']!r:.60}", f"give {', or '.join(expected)}")


def _locate(error: ErrorDetails, at: Cursor) -> tuple[list[str], Cursor]:
    keys = []
    for key in error["loc"]:
        if at[key] is not at:  # pydantic also lists the branches of a union
            at = at[key]
            keys.append(str(key))
    return keys, at

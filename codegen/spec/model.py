"""A spec once it has been read and found to make sense."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from codegen.errors import Place
from codegen.spec.document import Cursor
from codegen.spec.dtypes import DType
from codegen.spec.schema import Kind, Layout, Operation, Schedule, StructTable
from codegen.targets import Arch, Vendor

Intent = Literal["in", "out", "inout", "atomic"]
Op = Literal["sum", "product", "min", "max", "minloc", "maxloc", "and", "or", "reduce"]
TileFact = Literal["tile", "size", "local"]  # its number, its points, and a point's index in it
type ConstantValue = bool | int | float | tuple[ConstantValue, ...]


@dataclass(frozen=True)
class Code:
    """C++ that the user wrote."""

    text: str
    place: Place
    label: str  # the file's name in `#line`, which must not depend on where the spec lies

    @cached_property
    def macros(self) -> list[str]:
        """The name in each `#define` and `#undef`."""
        return re.findall(r"#[ \t]*(?:define|undef)[ \t]+([A-Za-z_]\w*)", self.text)


@dataclass(frozen=True)
class Arg:
    """A scalar passed by value (no intent), a scalar in device memory (no extents), or an array."""

    name: str
    type: str  # the name of a DType, of a struct, or of one of the kernel's `types`
    intent: Intent | None = None
    extents: tuple[int | None, ...] = ()
    layout: Layout = "left"
    struct: bool = False
    op: Op | None = None  # of a reduction

    @property
    def rank(self) -> int:
        return len(self.extents)

    @property
    def in_memory(self) -> bool:
        return self.intent is not None

    @property
    def writable(self) -> bool:
        return self.intent in ("out", "inout", "atomic")

    @property
    def combined(self) -> bool:
        """Whether many points may update one element."""
        return self.op is not None or self.intent == "atomic"

    @property
    def located(self) -> bool:
        return self.op in ("minloc", "maxloc")

    @property
    def axes_fastest_first(self) -> tuple[int, ...]:
        return tuple(range(self.rank))[:: 1 if self.layout == "left" else -1]


@dataclass(frozen=True)
class SharedArray:
    """One for each team. Its extents are arithmetic on constants and integer arguments."""

    name: str
    type: str  # as in Arg
    extents: tuple[str, ...]
    place: Place


@dataclass(frozen=True)
class Constant:
    name: str
    type: str  # as in Arg
    value: ConstantValue
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Sweep:
    loop: str
    step: Literal[1, -1]


@dataclass(frozen=True)
class Stage:
    body: Code
    loops: tuple[str, ...]
    sweep: Sweep | None
    extend: tuple[tuple[int, int], ...]  # for each of its loops, what it adds to the begin and to the end


@dataclass(frozen=True)
class Temporary:
    """As an array, it has an axis for each of its loops, and then one for its components, if any."""

    array: Arg
    loops: tuple[str, ...]  # of the first stage that names it

    @property
    def name(self) -> str:
        return self.array.name

    @property
    def components(self) -> int | None:
        return self.array.extents[-1]


@dataclass(frozen=True)
class Step:
    size: int | str  # or the name of an argument


@dataclass(frozen=True)
class IndexList:
    array: str
    count: str | None


@dataclass(frozen=True)
class Ragged:
    offsets: str
    of: str  # the loop over the rows


type Range = Step | IndexList | Ragged


@dataclass(frozen=True)
class Scan:
    values: Arg  # as its own body sees it: a reduction
    body: Code
    total: str | None


@dataclass(frozen=True)
class Instance:
    """One choice of a kernel's `types`, and so one entry point."""

    name: str  # the kernel's, with a suffix for each type
    types: dict[str, DType]
    dtypes: dict[str, DType]  # of each argument and temporary


@dataclass(frozen=True)
class ScheduleTable:
    settings: Schedule
    at: Cursor


@dataclass(frozen=True)
class Tuned:
    """A variant from the tuning file. Its schedule adds to the spec's."""

    max_points: int | None
    schedule: ScheduleTable


@dataclass(frozen=True)
class Kernel:
    name: str
    place: Place
    loops: tuple[str, ...]
    args: tuple[Arg, ...]
    body: Code  # with stages, the first one's
    layout: Layout
    index: DType
    instances: tuple[Instance, ...]
    constants: tuple[Constant, ...]
    prelude: Code | None
    schedules: dict[str, ScheduleTable]  # by vendor or architecture; "" holds for all
    team: tuple[str, ...]  # the inner loops of a team kernel
    shared: tuple[SharedArray, ...]
    tiled: tuple[str, ...]  # the loops that have a `tile` for any target
    stages: tuple[Stage, ...] = ()  # a body with a sweep, temporaries or feeds is one too
    temps: tuple[Temporary, ...] = ()
    feeds: dict[str, str] = field(default_factory=dict)  # by output
    ranges: dict[str, Range] = field(default_factory=dict)  # by loop; the schedule deals out positions in them
    scan: Scan | None = None
    batch: bool = False
    templated: bool = False  # its body is a Jinja template of a whole kernel
    tuned: dict[tuple[str, str], tuple[Tuned, ...]] = field(default_factory=dict)  # by instance and architecture

    def schedules_for(self, vendor: Vendor, arch: Arch | None) -> list[ScheduleTable]:
        """A later one overrides an earlier one's keys."""
        keys = ("", vendor.name, *([arch.name] if arch else []))
        return [self.schedules[key] for key in keys if key in self.schedules]

    def given_schedule(self, arch: Arch) -> dict[str, Any]:
        """The keys that the spec sets for an architecture, as TOML has them."""
        tables = [table.settings for table in self.schedules_for(arch.vendor, arch)]
        dumps = [table.model_dump(include=set(Schedule.model_fields), exclude_unset=True) for table in tables]
        return {key: value for dump in dumps for key, value in dump.items()}

    def tile_names(self, loop: str) -> dict[str, TileFact]:
        """What a body can see of a loop's tiles."""
        facts: tuple[TileFact, ...] = ("tile", "size") if self.team else ("tile", "size", "local")
        return {f"{loop}_{fact}": fact for fact in facts if loop in self.tiled}

    @property
    def takes_structs(self) -> bool:
        return any(arg.struct for arg in self.args)

    @property
    def bodies(self) -> list[Code]:
        return [stage.body for stage in self.stages] or ([self.scan.body, self.body] if self.scan else [self.body])

    @property
    def ragged(self) -> str | None:
        return next((loop for loop, one in self.ranges.items() if isinstance(one, Ragged)), None)

    @property
    def reductions(self) -> tuple[Arg, ...]:
        return tuple(arg for arg in self.args if arg.op)

    @property
    def per_patch(self) -> tuple[Arg, ...]:
        """The arguments of which each box of a batch has its own."""
        return tuple(arg for arg in self.args if arg.rank and not arg.op)

    @property
    def arrays(self) -> tuple[Arg, ...]:
        """The arguments that lie in device memory."""
        return tuple(arg for arg in self.args if arg.in_memory)

    @property
    def type_names(self) -> tuple[str, ...]:
        return tuple(self.instances[0].types)


@dataclass(frozen=True)
class Transfer:
    """A kernel of a `kind`, which moves data and has no body."""

    name: str
    place: Place
    kind: Kind
    layout: Layout
    op: Operation
    instances: tuple[Instance, ...]  # only a reduce_copy has types
    schedules: dict[str, ScheduleTable]


@dataclass(frozen=True)
class Spec:
    name: str
    file_name: str
    contract: bool
    constants: tuple[Constant, ...]
    prelude: Code | None
    kernels: tuple[Kernel, ...]
    transfers: tuple[Transfer, ...]
    structs: dict[str, StructTable] = field(default_factory=dict)
    overrides: Code | None = None  # of named blocks in the templates

    def only(self, *kernels: Kernel | Transfer) -> Spec:
        loops = tuple(one for one in kernels if isinstance(one, Kernel))
        return replace(self, kernels=loops, transfers=tuple(one for one in kernels if isinstance(one, Transfer)))

    @cached_property
    def reduced_rank(self) -> int:
        return max([1, *(array.rank for kernel in self.kernels for array in kernel.reductions)])

    def can_fill(self, kernel: Kernel) -> bool:
        """Whether values can be made up for all its arguments."""
        return all(not arg.in_memory and self.structs[arg.type].example for arg in kernel.args if arg.struct)

    def entries(self) -> dict[str, tuple[Kernel, Instance]]:
        """The entry points, by name."""
        return {one.name: (kernel, one) for kernel in self.kernels for one in kernel.instances}

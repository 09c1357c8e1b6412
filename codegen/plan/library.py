"""The plan of a whole library: all that the templates are given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from codegen.analysis.access import BodyFacts
from codegen.analysis.body import Surroundings, analyse
from codegen.analysis.source import Source
from codegen.errors import SpecError
from codegen.plan.checks import Check, plan_checks
from codegen.plan.footprint import Footprint, find_footprints
from codegen.plan.problem import Problem
from codegen.plan.schedule import choose
from codegen.plan.settings import settings_for
from codegen.plan.variant import Variant, lower
from codegen.spec.dtypes import DType
from codegen.spec.model import Arg, Code, Constant, Instance, Kernel, Spec
from codegen.targets import MAX_PARAMETER_BYTES, VENDORS

_FIXED_PARAMETER_BYTES = 600  # the grid and the box, at their largest


@dataclass(frozen=True)
class Prelude:
    code: Code
    includes: tuple[str, ...]


@dataclass(frozen=True)
class Parameter:
    """Of the body. A `pointed` scalar lies in device memory, and `begin` and `end` belong to a loop."""

    name: str
    kind: Literal["loop", "begin", "end", "array", "pointed", "scalar"]
    type: str
    loop: str = ""


@dataclass(frozen=True)
class Entry:
    """One C function."""

    instance: Instance
    order: tuple[str, ...]  # of the loops, the one along threads first
    variants: dict[str, tuple[Variant, ...]]  # by vendor, in the order in which they are tried


@dataclass(frozen=True)
class KernelPlan:
    kernel: Kernel
    facts: BodyFacts
    footprints: dict[str, Footprint]
    prelude: Prelude | None
    checks: tuple[Check, ...]
    entries: tuple[Entry, ...]
    typed_constants: tuple[Constant, ...]  # of one of its `types`, and so declared inside the body

    @cached_property
    def parameters(self) -> list[Parameter]:
        index = self.kernel.index.name
        parameters = [Parameter(loop, "loop", index) for loop in self.kernel.loops]
        for loop in self.kernel.loops:
            ends = (
                Parameter(f"{loop}_begin", "begin", index, loop),
                Parameter(f"{loop}_end", "end", index, loop),
            )
            parameters += [end for end in ends if end.name in self.facts.mentioned]
        for arg in self.kernel.args:
            parameters.append(
                Parameter(arg.name, "array" if arg.rank else "pointed" if arg.intent else "scalar", arg.type)
            )
        return parameters

    @property
    def unchecked(self) -> list[str]:
        """The arrays with accesses that the launcher cannot check."""
        return [array.name for array in self.kernel.arrays if array.rank and not self.facts.proved(array.name)]

    @property
    def overloaded(self) -> bool:
        """Whether C++ can tell the entry points apart by their pointers."""
        pointers = {tuple(entry.instance.dtypes[a.name] for a in self.kernel.arrays) for entry in self.entries}
        return bool(self.kernel.type_names) and len(pointers) == len(self.entries)

    def private(self, array: Arg) -> bool:
        return array.name in self.footprints and self.footprints[array.name].private(self.kernel.loops)

    def axis_loops(self, array: Arg) -> tuple[int, ...]:
        """For the self-test: the number of the loop that each axis most likely follows, or -1."""
        loops = self.kernel.loops
        numbers = list(range(array.rank)) if array.rank == len(loops) else [-1] * array.rank
        for access in self.facts.of(array.name)[:1]:
            for axis, index in enumerate(access.indices[: array.rank]):
                if index:
                    numbers[axis] = loops.index(index.steps[0][0]) if index.steps else -1
        return tuple(numbers)


@dataclass(frozen=True)
class Library:
    spec: Spec
    prelude: Prelude | None
    kernels: tuple[KernelPlan, ...]
    words: frozenset[str]  # of all the user's code
    macros: tuple[str, ...]  # that it defines
    foreign: bool  # whether it includes headers of the user's

    @cached_property
    def includes(self) -> tuple[str, ...]:
        preludes = [self.prelude, *(plan.prelude for plan in self.kernels)]
        return tuple(dict.fromkeys(line for prelude in preludes if prelude for line in prelude.includes))

    @cached_property
    def views(self) -> tuple[tuple[DType, int, bool], ...]:
        """The element type, rank and writability of each kind of array."""
        return tuple(
            dict.fromkeys(
                (entry.instance.dtypes[array.name], array.rank, array.writable)
                for plan in self.kernels
                for entry in plan.entries
                for array in plan.kernel.arrays
                if array.rank
            )
        )

    @cached_property
    def type_names(self) -> frozenset[str]:
        """The element types in the interface."""
        instances = [entry.instance for plan in self.kernels for entry in plan.entries]
        return frozenset(dtype.name for one in instances for dtype in (*one.dtypes.values(), *one.types.values()))

    @cached_property
    def loop_counts(self) -> list[int]:
        return sorted({len(plan.kernel.loops) for plan in self.kernels})

    @property
    def max_rank(self) -> int:
        return max((rank for _, rank, _ in self.views), default=1)

    @property
    def max_arrays(self) -> int:
        return max(1, *(len(plan.kernel.arrays) for plan in self.kernels))

    def uses(self, type_name: str) -> bool:
        return type_name in self.type_names or type_name in self.words

    def variants(self, vendor: str) -> list[Variant]:
        return [variant for plan in self.kernels for entry in plan.entries for variant in entry.variants[vendor]]


def plan_library(spec: Spec) -> Library:
    shared = Source.of_prelude(spec.prelude) if spec.prelude else None
    outer = Surroundings(spec.constants, shared, None)
    sources, kernels = [shared] if shared else [], []
    for kernel in spec.kernels:
        own, body = Source.of_prelude(kernel.prelude) if kernel.prelude else None, Source.of_body(kernel.body)
        sources += [own, body] if own else [body]
        kernels.append(
            _plan_kernel(spec, kernel, analyse(kernel, body, Surroundings(kernel.constants, own, outer)), own)
        )
    return Library(
        spec,
        _prelude(shared),
        tuple(kernels),
        words=frozenset().union(*(source.words for source in sources)),
        macros=tuple(dict.fromkeys(name for source in sources for name in source.macros)),
        foreign=any(source.foreign for source in sources),
    )


def _prelude(source: Source | None) -> Prelude | None:
    if source is None:
        return None
    includes, text = source.for_device()
    return Prelude(Code(text, source.code.place, source.code.label), tuple(includes))


def _plan_kernel(spec: Spec, kernel: Kernel, facts: BodyFacts, prelude: Source | None) -> KernelPlan:
    size = _FIXED_PARAMETER_BYTES + sum(16 + 24 * max(arg.rank, 1) if arg.in_memory else 8 for arg in kernel.args)
    if size > MAX_PARAMETER_BYTES:
        cause = f"the arguments of '{kernel.name}' take {size} bytes, but a launch holds {MAX_PARAMETER_BYTES}"
        raise SpecError(kernel.place, cause, "join arrays along a component axis, or split the kernel")
    footprints = find_footprints(kernel, facts)
    entries = tuple(_plan_entry(Problem(kernel, instance, facts, footprints)) for instance in kernel.instances)
    visible = {constant.name: constant for constant in (*spec.constants, *kernel.constants)}
    typed = tuple(constant for constant in visible.values() if constant.type in kernel.type_names)
    return KernelPlan(kernel, facts, footprints, _prelude(prelude), plan_checks(kernel, facts), entries, typed)


def _plan_entry(problem: Problem) -> Entry:
    variants = {}
    for vendor in VENDORS.values():
        lowered: list[Variant] = []
        for settings in settings_for(problem.kernel, vendor):
            own = [lower(problem, settings, choice) for choice in choose(problem, settings)]
            # What follows a fast variant with no condition of its own could never run.
            last = next(n for n, variant in enumerate(own) if not (variant.small or variant.alignments))
            lowered += [variant for n, variant in enumerate(own) if n <= last or not variant.fast]
        variants[vendor.name] = tuple(lowered)
    return Entry(problem.instance, problem.order, variants)

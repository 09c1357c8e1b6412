"""The plan of a whole library: all that the templates are given."""

from dataclasses import dataclass
from functools import cached_property

from codegen.analysis.body import Surroundings
from codegen.analysis.source import Source
from codegen.errors import Place
from codegen.plan.kernels import KernelPlan, Prelude, plan_kernel, plan_prelude
from codegen.plan.stages.launches import Launch, Scheme
from codegen.plan.stages.routes import Route
from codegen.plan.transfers import TransferPlan, plan_transfer
from codegen.plan.variant import Variant
from codegen.spec.dtypes import DTYPES, DType, dtype_named
from codegen.spec.model import Code, Kernel, Spec


@dataclass(frozen=True)
class Library:
    spec: Spec
    prelude: Prelude | None
    kernels: tuple[KernelPlan, ...]
    transfers: tuple[TransferPlan, ...]
    words: frozenset[str]  # of all the user's code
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
        instances += [one for transfer in self.spec.transfers for one in transfer.instances]
        dtypes = {dtype for one in instances for dtype in (*one.dtypes.values(), *one.types.values())}
        return frozenset(one.name for dtype in dtypes for one in (dtype, dtype.part) if one)

    @cached_property
    def structs(self) -> list[DType]:
        return [dtype_named(name) for name in self.spec.structs]

    @property
    def testable(self) -> list[KernelPlan]:
        return [plan for plan in self.kernels if self.spec.can_fill(plan.kernel)]

    @cached_property
    def loop_counts(self) -> list[int]:
        return sorted({len(plan.kernel.loops) for plan in self.kernels})

    @property
    def max_rank(self) -> int:
        temps = (temp.array.rank for plan in self.kernels for temp in plan.kernel.temps)
        return max([1, *temps, *(rank for _, rank, _ in self.views)])

    @property
    def max_arrays(self) -> int:
        return max(1, *(len(plan.kernel.arrays) + len(plan.kernel.temps) for plan in self.kernels))

    def uses(self, type_name: str) -> bool:
        shared = (array for plan in self.kernels for array in plan.kernel.shared)
        return type_name in self.type_names or type_name in self.words or any(a.type == type_name for a in shared)

    @property
    def skews(self) -> bool:
        return any(entry.skew for plan in self.kernels for entry in plan.entries)

    @property
    def has_stages(self) -> bool:
        return any(plan.program for plan in self.kernels)

    def routes(self, vendor: str) -> list[Route]:
        return [route for plan in self.kernels for entry in plan.entries for route in entry.routes.get(vendor, ())]

    def launches(self, vendor: str) -> list[Launch]:
        return [launch for route in self.routes(vendor) for launch in route.launches]

    def gathers(self, vendor: str) -> bool:
        return any(leg.gather for launch in self.launches(vendor) for leg in launch.legs.values())

    def schemes(self, vendor: str, kind: str) -> list[Scheme]:
        return [one for launch in self.launches(vendor) for one in launch.schemes.values() if one.kind == kind]

    @property
    def has_teams(self) -> bool:
        return any(plan.kernel.team for plan in self.kernels)

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The name of the first kernel of each kind."""
        return {transfer.kind: transfer.name for transfer in reversed(self.spec.transfers)}

    @cached_property
    def engines(self) -> list[str]:
        return sorted({engine.name for plan in self.transfers for engine in plan.engines})

    @property
    def moves_regions(self) -> bool:
        return bool(self.kinds.keys() - {"reduce_copy"})

    @property
    def has_drop_ins(self) -> bool:
        return bool(self.kinds.keys() & {"copy3d", "fill3d"})

    def variants(self, vendor: str) -> list[Variant]:
        entries = (entry for plan in self.kernels for entry in plan.entries)
        return [variant for entry in entries for variant in (*entry.variants[vendor], *entry.batch.get(vendor, ()))]

    def having(self, key: str) -> list[Kernel]:
        """The kernels with any `reductions`, `ranges`, `scan` and so on."""
        return [kernel for kernel in self.spec.kernels if getattr(kernel, key)]

    @cached_property
    def ops(self) -> set[str]:
        """Of the reductions and scans."""
        scans = [kernel.scan.values for kernel in self.spec.kernels if kernel.scan]
        return {arg.op for arg in (*scans, *(arg for kernel in self.spec.kernels for arg in kernel.args)) if arg.op}

    @cached_property
    def has_atomics(self) -> bool:
        return any(arg.intent == "atomic" for kernel in self.spec.kernels for arg in kernel.args)

    @cached_property
    def complex_types(self) -> list[DType]:
        return [dtype for dtype in DTYPES.values() if dtype.kind == "complex" and self.uses(dtype.name)]

    @cached_property
    def located_types(self) -> list[DType]:
        dtypes = (dtype for kernel in self.spec.kernels for one in kernel.instances for dtype in one.dtypes.values())
        return [dtype for dtype in dict.fromkeys(dtypes) if dtype.kind == "located"]


def plan_library(spec: Spec) -> Library:
    shared = Source.of_prelude(spec.prelude) if spec.prelude else None
    headers = Source.of_prelude(Code('#include "structs.h"', Place(spec.file_name), "")) if spec.structs else None
    outer = Surroundings(spec.constants, shared, Surroundings((), headers, None))
    sources, kernels = [one for one in (headers, shared) if one], []
    for kernel in spec.kernels:
        own = Source.of_prelude(kernel.prelude) if kernel.prelude else None
        bodies = [Source.of_body(body) for body in kernel.bodies]
        sources += [own, *bodies] if own else bodies
        kernels.append(plan_kernel(spec, kernel, bodies, own, Surroundings(kernel.constants, own, outer)))
    return Library(
        spec,
        plan_prelude(shared),
        tuple(kernels),
        tuple(map(plan_transfer, spec.transfers)),
        words=frozenset().union(*(source.words for source in sources)),
        foreign=any(source.foreign for source in sources),
    )

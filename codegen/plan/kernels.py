"""The plan of one kernel, and of each of its entry points."""

from dataclasses import dataclass, field, replace
from functools import partial

from codegen.analysis.access import BodyFacts, joined
from codegen.analysis.barriers import check_barriers
from codegen.analysis.body import Surroundings, analyse_bodies
from codegen.analysis.poly import Poly
from codegen.analysis.sizes import Sizes
from codegen.analysis.source import Source
from codegen.errors import SpecError
from codegen.plan.bodies import Body, plan_body
from codegen.plan.chains import plan_batch, plan_chains
from codegen.plan.checks import Check, known_from, plan_checks
from codegen.plan.footprint import Footprint, find_footprints
from codegen.plan.mapping import Mapping
from codegen.plan.problem import Problem
from codegen.plan.settings import Settings, settings_for
from codegen.plan.stages.legs import Leg
from codegen.plan.stages.program import Program, plan_program
from codegen.plan.stages.routes import Route, Router
from codegen.plan.team import Shared, inner_loops, plan_shared
from codegen.plan.variant import Variant
from codegen.spec.model import Arg, Code, Constant, Instance, Kernel, Spec
from codegen.targets import MAX_PARAMETER_BYTES, VENDORS, Arch

_FIXED_PARAMETER_BYTES = 600  # the grid and the box, at their largest


@dataclass(frozen=True)
class Prelude:
    code: Code
    includes: tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    """One C function."""

    problem: Problem
    variants: dict[str, tuple[Variant, ...]]  # by vendor, in the order in which they are tried
    shared: tuple[Shared, ...] = ()
    routes: dict[str, tuple[Route, ...]] = field(default_factory=dict)  # with stages, whose launches have the variants
    batch: dict[str, tuple[Variant, ...]] = field(default_factory=dict)

    @property
    def instance(self) -> Instance:
        return self.problem.instance

    @property
    def order(self) -> tuple[str, ...]:
        return self.problem.order

    @property
    def skew(self) -> dict[str, int]:
        """Of the first variant that has one."""
        return next((one.skew.remainders for own in self.variants.values() for one in own if one.skew.remainders), {})

    def variants_on(self, arch: Arch) -> list[Variant]:
        """The architecture's own, or else those for its vendor's other devices."""
        variants = self.variants[arch.vendor.name]
        return [one for one in variants if one.arch == arch.name] or [one for one in variants if one.arch is None]

    @property
    def most_steps(self) -> int:
        """In one pass, on any device."""
        return max(route.steps for routes in self.routes.values() for route in routes)

    def routes_on(self, arch: Arch) -> list[Route]:
        """Up to the first that takes any call, less those that an earlier one leaves nothing to."""
        found: list[Route] = []
        for route in (one for one in self.routes[arch.vendor.name] if one.arch in (arch.name, None)):
            covering = [one for one in found if not one.max_points and not one.small]
            if all(one.fast for one in covering) and not (covering and route.fast):
                found.append(route)
        return found

    def tiles(self, vendor: str, loop: str) -> list[Poly | None]:
        """The sizes that a team's tiles have along a loop, on any of a vendor's devices."""
        nests = [variant.nest for variant in self.variants[vendor]]
        return list(dict.fromkeys(nest.tiles.get(loop) for nest in nests if isinstance(nest, Mapping)))


@dataclass(frozen=True)
class KernelPlan:
    kernel: Kernel
    facts: BodyFacts
    footprints: dict[str, Footprint]
    prelude: Prelude | None
    checks: tuple[Check, ...]
    entries: tuple[Entry, ...]
    typed_constants: tuple[Constant, ...]  # of one of its `types`, and so declared inside the body
    bodies: tuple[Body, ...]  # one for each stage, or a scan's and then the kernel's own
    program: Program | None = None
    plain_legs: tuple[Leg, ...] = ()  # one for each stage, for the self-test
    patch_checks: tuple[Check, ...] = ()  # those that need only what a batch's plan knows
    run_checks: tuple[Check, ...] = ()  # and those that need only its boxes, and what a run is given

    @property
    def body(self) -> Body:
        return self.bodies[-1]

    def body_of(self, entry: Entry, variant: Variant, code: Code | None = None) -> Body:
        """A template gives each variant its own."""
        return replace(self.body, name=f"{entry.instance.name}_{variant.label}", code=code or self.body.code)

    @property
    def sees_schedule(self) -> bool:
        """Whether the body cannot run in a plain loop."""
        return any(one.kind in ("team", "tile", "size", "local", "context") for one in self.body.parameters)

    @property
    def sized_by_arguments(self) -> bool:
        """Whether a scalar may decide the size of a tile, a block or a shared array."""
        mapped = any(one.mapped for variants in self.entries[0].variants.values() for one in variants)
        return mapped and any(not arg.in_memory for arg in self.kernel.args)

    @property
    def unchecked(self) -> list[str]:
        """The arrays with accesses that the launcher cannot check."""
        return [array.name for array in self.kernel.arrays if array.rank and not self.facts.proved(array.name)]

    @property
    def overloaded(self) -> bool:
        """Whether C++ can tell the entry points apart by their pointers."""
        pointers = {tuple(entry.instance.dtypes[a.name] for a in self.kernel.arrays) for entry in self.entries}
        return bool(self.kernel.type_names) and len(pointers) == len(self.entries)

    def as_computed(self, constant: Constant) -> Constant:
        """A 16-bit float cannot be a C++ constant, so one of such a type is the float that it computes as."""
        short = any(entry.instance.types[constant.type].short_float for entry in self.entries)
        return replace(constant, type=f"decltype(+{constant.type}{{}})") if short else constant

    def private(self, array: Arg) -> bool:
        """Whether no two points race for an index of it."""
        if array.combined:
            return True
        if self.program:
            return self.program.private(array)
        return array.name in self.footprints and self.footprints[array.name].private(self.kernel.loops)

    @property
    def sweeps(self) -> bool:
        return any(stage.sweep for stage in self.kernel.stages)

    @property
    def any_order(self) -> bool:
        written = [array for array in self.kernel.arrays if array.writable]
        return not self.sees_schedule and all(self.private(one) and one.intent != "atomic" for one in written)

    def in_order(self, entry: Entry) -> bool:
        """Whether a plain loop on one thread gets its reductions right. One in 16 bits soon stops adding."""
        sums = [array for array in self.kernel.reductions if array.op in ("sum", "product")]
        return not self.sees_schedule and not any(entry.instance.dtypes[array.name].short_float for array in sums)

    def axis_loops(self, array: Arg, entry: Entry) -> list[tuple[int, bool, int]]:
        """For the self-test: the loop that each axis likely follows, or -1; whether it surely does; and its skew."""
        loops = self.kernel.loops
        axes = [(axis if array.rank == len(loops) else -1, False) for axis in range(array.rank)]
        for access in self.facts.of(array.name)[:1]:
            for axis, index in enumerate(access.indices[: array.rank]):
                if index:
                    axes[axis] = (loops.index(index.steps[0][0]), True) if index.steps else (-1, False)
        return [(n, surely, entry.skew.get(loops[n], 0) if n >= 0 else 0) for n, surely in axes or [(-1, False)]]


def plan_prelude(source: Source | None) -> Prelude | None:
    if source is None:
        return None
    includes, text = source.for_device()
    return Prelude(Code(text, source.code.place, source.code.label), tuple(includes))


def plan_kernel(
    spec: Spec, kernel: Kernel, bodies: list[Source], prelude: Source | None, around: Surroundings
) -> KernelPlan:
    program = plan_program(kernel, bodies, around) if kernel.stages else None
    analysed = [] if program else analyse_bodies(kernel, bodies, around)
    facts, sizes = program.facts if program else joined(analysed), Sizes(kernel, around)
    _check_parameters(kernel, spec.reduced_rank)
    footprints = find_footprints(kernel, facts)
    targets = [settings for vendor in VENDORS.values() for settings in settings_for(kernel, vendor, sizes)]
    problems = [Problem(kernel, one, facts, footprints) for one in kernel.instances]
    visible = {constant.name: constant for constant in (*spec.constants, *kernel.constants)}
    typed = tuple(constant for constant in visible.values() if constant.type in kernel.type_names)
    plan = partial(KernelPlan, kernel, facts, footprints, plan_prelude(prelude))
    if program:
        router = Router(program)
        entries = tuple(_routed_entry(problem, router.routes(problem, targets, sizes)) for problem in problems)
        legs = tuple(leg for group in router.unfused for leg in group.legs)
        return plan((), entries, typed, tuple(part.body for part in program.parts), program, legs)
    for settings in targets:
        _check_tile_names(kernel, facts, settings)
    entries = tuple(_plan_entry(problem, targets, sizes) for problem in problems)
    nests = [variant.nest for variants in entries[0].variants.values() for variant in variants if not variant.fast]
    for inner in () if kernel.templated else dict.fromkeys(map(inner_loops, nests)):
        for source in bodies:
            check_barriers(source, around.preludes, {loop.name: loop for loop in inner})
    names = [f"{kernel.name}_{word}" for word in ("values", "body")[-len(bodies) :]]
    planned = tuple(
        plan_body(name, replace(kernel, body=source.code), own, kernel.loops)
        for name, source, own in zip(names, bodies, analysed, strict=True)
    )
    checks = plan_checks(kernel, facts)
    if not kernel.batch:
        return plan(checks, entries, typed, planned)
    common = [arg for arg in kernel.args if arg not in kernel.per_patch and (arg.rank or not arg.in_memory)]
    early, late = (known_from(kernel, checks, given) for given in (kernel.per_patch, common))
    return plan(checks, entries, typed, planned, patch_checks=early, run_checks=late)


def _check_parameters(kernel: Kernel, reduced_rank: int) -> None:
    args = (*kernel.args, *(temp.array for temp in kernel.temps))
    size = _FIXED_PARAMETER_BYTES + sum(16 + 24 * max(arg.rank, 1) if arg.in_memory else 8 for arg in args)
    size += len(kernel.reductions) * (56 + 32 * reduced_rank)
    if size > MAX_PARAMETER_BYTES:
        cause = f"the arguments of '{kernel.name}' take {size} bytes, but a launch holds {MAX_PARAMETER_BYTES}"
        raise SpecError(kernel.place, cause, "join arrays along a component axis, or split the kernel")


def _routed_entry(problem: Problem, routes: dict[str, tuple[Route, ...]]) -> Entry:
    launches = {vendor: [launch for route in own for launch in route.launches] for vendor, own in routes.items()}
    variants = {vendor: tuple(one for launch in own for one in launch.variants) for vendor, own in launches.items()}
    return Entry(problem, variants, routes=routes)


def _check_tile_names(kernel: Kernel, facts: BodyFacts, settings: Settings) -> None:
    for loop in kernel.tiled:
        if loop not in settings.tile and (names := sorted(kernel.tile_names(loop).keys() & facts.mentioned)):
            cause = f"the body uses {names[0]}, but '{loop}' has no tile on {settings.target}"
            raise settings.refuse("tile", cause, "give it one for every target")


def _plan_entry(problem: Problem, targets: list[Settings], sizes: Sizes) -> Entry:
    shared = plan_shared(problem.kernel, problem.instance, problem.facts, sizes)
    return Entry(problem, plan_chains(problem, targets, sizes), shared, batch=plan_batch(problem, targets))

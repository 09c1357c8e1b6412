"""The ways to run an entry point's stages, in the order in which its launcher tries them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from codegen.analysis.sizes import Sizes
from codegen.plan.problem import Problem
from codegen.plan.settings import Settings, merged
from codegen.plan.stages import grouping
from codegen.plan.stages.bricks import plan_bricks
from codegen.plan.stages.grouping import Group
from codegen.plan.stages.launches import Launch, bricks_launch, plan_launch, strips_launch
from codegen.plan.stages.pipeline import plan_pipeline
from codegen.plan.stages.program import Program
from codegen.plan.stages.strips import plan_strips
from codegen.plan.stages.touches import Unfusable
from codegen.spec.model import Temporary
from codegen.targets import ARCHS, VENDORS

_STEPS = {False: 8, True: 4}  # in a pass, by whether a block has several rows
_LEAST_EFFICIENCY = 0.5
_WORTH_EXCHANGING = 2_000  # syntax nodes for one point that recomputes its temporaries


@dataclass(frozen=True)
class Route:
    name: str
    arch: str | None
    launches: tuple[Launch, ...]
    scratch: tuple[Temporary, ...]
    fast: bool  # it needs contiguous rows, a box with no empty loop, and nothing that is written to overlap
    steps: int = 1  # that one run of its launches takes
    max_points: int | None = None
    small: bool = False  # only for a small box

    @property
    def on_chip(self) -> list[Launch]:
        """The launches that hold columns in shared memory, and so only up to some height."""
        return [launch for launch in self.launches if launch.columns and launch.columns.shared]

    @property
    def exchanges(self) -> bool:
        return any(scheme.kind != "columns" for launch in self.launches for scheme in launch.schemes.values())


class Router:
    def __init__(self, program: Program) -> None:
        self.program, self.fused, self.unfused = program, grouping.fused(program), grouping.unfused(program)

    def routes(self, problem: Problem, targets: list[Settings], sizes: Sizes) -> dict[str, tuple[Route, ...]]:
        """By vendor. The last of each takes any call."""
        found: dict[str, list[Route]] = {name: [] for name in VENDORS}
        tuned = {arch: own for (name, arch), own in problem.kernel.tuned.items() if name == problem.instance.name}
        for arch, own in ((ARCHS[name], own) for name, own in tuned.items()):
            for number, one in enumerate(own, 1):
                settings = merged(problem.kernel, arch.vendor, arch, sizes, one.schedule)
                route = self._best(f"tuned{number}", problem, settings)
                found[arch.vendor.name].append(replace(route, max_points=one.max_points))
        for settings in targets:
            route = self._best("unfused" if settings.fusion is False else "fused", problem, settings)
            found[settings.vendor.name] += [*self._small(route, problem, settings), route]
        for settings in (one for one in targets if one.arch is None):
            routes = found[settings.vendor.name]
            if routes[-1].fast:
                tall = any(route.on_chip for route in routes)
                routes.append(self._apart("unfused", problem, settings.blank, fast=tall))
        return {vendor: tuple(own) for vendor, own in found.items()}

    def _best(self, name: str, problem: Problem, settings: Settings) -> Route:
        name += f"_{settings.arch.name}" if settings.arch else ""
        several = (settings.steps_per_pass or 1) > 1
        if several and settings.fusion not in (None, "exchange"):
            remedy = "leave 'fusion' or 'steps_per_pass' out"
            raise settings.refuse("steps_per_pass", "several steps in a pass exchange their values", remedy)
        if settings.fusion is False:
            return self._apart(name, problem, settings, fast=True)
        demanded, why = several or settings.fusion == "exchange", None
        if demanded or (settings.fusion is None and settings.steps_per_pass is None and self._worth_exchanging()):
            try:
                return self._exchanging(name, problem, settings, demanded)
            except Unfusable as reason:
                if demanded:
                    key = "steps_per_pass" if several else "fusion"
                    raise settings.refuse(
                        key, f"these stages cannot exchange values: {reason}", "leave it out"
                    ) from None
                why = f"a pass takes one time step, since {reason}" if self.program.kernel.feeds else None
        if len(self.fused) == len(self.unfused) and not any(group.along for group in self.fused):
            return self._apart(f"un{name}" if name.startswith("fused") else name, problem, settings, fast=True, why=why)
        return self._route(name, problem, settings, self.fused, fast=True, on_chip=True, why=why)

    def _small(self, usual: Route, problem: Problem, settings: Settings) -> list[Route]:
        """On a small box, strips would spend most of a few light time steps warming up."""
        light = (self.program.parts[0].facts.work or _WORTH_EXCHANGING) < _WORTH_EXCHANGING // 2
        chosen = settings.places or settings.arch
        if chosen or usual.steps == 1 or not light or self.program.parts[1:] or not problem.order[1:]:
            return []
        try:
            route = self._bricks("small", problem, settings)
        except Unfusable:
            route = self._apart("small", problem, replace(settings, loop_block={}), fast=True)
        return [replace(route, fast=True, small=True)]

    def _worth_exchanging(self) -> bool:
        legs = [leg for group in self.fused for leg in group.legs]
        repeats = any(any(call.offsets.values()) for leg in legs for call in leg.calls)
        costly = repeats and any((leg.facts.work or _WORTH_EXCHANGING) >= _WORTH_EXCHANGING for leg in legs)
        return bool(self.program.kernel.feeds or self.fused[1:] or costly)

    def _exchanging(self, name: str, problem: Problem, settings: Settings, demanded: bool) -> Route:
        program = self.program
        if program.kernel.feeds and not problem.order[1:] and (demanded or not settings.places):
            return self._bricks(name, problem, settings)
        rows = plan_pipeline(program, problem.order, 1).axes.rows is not None
        most = settings.steps_per_pass or (_STEPS[rows] if program.kernel.feeds else 1)
        reason = Unfusable("most of the points that a block computes would be its neighbours'")
        for steps in [most] if settings.steps_per_pass else range(most, 0, -1):
            try:
                strips = plan_strips(plan_pipeline(program, problem.order, steps), problem, settings)
            except Unfusable as fault:
                reason = fault
                continue
            alone = steps == 1 and (
                not program.parts[1:] or (not demanded and bool(program.kernel.feeds) and not self.fused[1:])
            )
            if (demanded and steps in (1, settings.steps_per_pass)) or (
                strips.efficiency >= _LEAST_EFFICIENCY and not alone
            ):
                launch = strips_launch(name, program, strips, problem, settings)
                return Route(name, settings.arch.name if settings.arch else None, (launch,), (), True, steps)
        raise reason

    def _bricks(self, name: str, problem: Problem, settings: Settings) -> Route:
        bricks = plan_bricks(self.program, problem, settings)
        launch = bricks_launch(name, self.program, bricks, problem, settings)
        return Route(name, settings.arch.name if settings.arch else None, (launch,), (), True, bricks.steps)

    def _apart(self, name: str, problem: Problem, settings: Settings, *, fast: bool, why: str | None = None) -> Route:
        groups = self.fused if len(self.fused) == len(self.unfused) and fast else self.unfused
        return self._route(name, problem, settings, groups, fast=fast, on_chip=False, why=why)

    def _route(
        self,
        name: str,
        problem: Problem,
        settings: Settings,
        groups: list[Group],
        *,
        fast: bool,
        on_chip: bool,
        why: str | None,
    ) -> Route:
        launches = []
        for number, group in enumerate(groups, 1):
            own = f"{name}_{number}" if groups[1:] else name
            launch = plan_launch(own, group, problem.instance, settings, fast=fast, on_chip=on_chip)
            more = (*_reasons(group), *filter(None, [why]))
            launches.append(
                replace(launch, variants=tuple(replace(v, reasons=(*more, *v.reasons)) for v in launch.variants))
            )
        stored = {array.name for launch in launches for array in launch.problem.kernel.arrays}
        scratch = tuple(temp for temp in self.program.kernel.temps if temp.name in stored)
        return Route(name, settings.arch.name if settings.arch else None, tuple(launches), scratch, on_chip)


def _reasons(group: Group) -> Iterator[str]:
    for leg in group.legs:
        if leg.gather:
            yield f"{', '.join(leg.gather.temps)} is computed again for each neighbour in {leg.gather.table}"
        if cells := [
            name
            for name, one in leg.cells.items()
            if any(end - begin > 1 for begin, end in one.extent[: len(leg.loops)])
        ]:
            yield f"{', '.join(cells)} stay in registers, and neighbouring threads compute some twice"
    if group.copied:
        yield "a thread also sweeps the columns beside its own, whose temporaries it reads"
    if group.parted:
        yield f"stage {group.legs[-1].parts[-1].number + 1} has a launch of its own, since {group.parted}"

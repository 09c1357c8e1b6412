"""Lowers a group of stages to one launch, with its variants."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from codegen.plan.bodies import Body
from codegen.plan.bounds import plan_bounds
from codegen.plan.chains import plan_chain
from codegen.plan.choice import Choice
from codegen.plan.nest import Level, Nest, plan_nest
from codegen.plan.problem import Problem
from codegen.plan.reductions import plan_outflows
from codegen.plan.settings import Settings
from codegen.plan.stages.bricks import Bricks
from codegen.plan.stages.columns import Columns, plain_columns, plan_columns
from codegen.plan.stages.grouping import Group
from codegen.plan.stages.legs import Leg
from codegen.plan.stages.program import Program
from codegen.plan.stages.strips import Strips
from codegen.plan.stages.zones import Zone
from codegen.plan.variant import Variant, lower
from codegen.spec.model import Instance
from codegen.targets import USUAL_THREADS

_BY_LOOP = ("block", "loop_block", "panel", "skew", "march")
_NOT_FOR_COLUMNS = ("vector_bytes", "skew", "march")
_NOT_FOR_STRIPS = ("vector_bytes", "skew", "staging", "cache", "block_order", "panel")

type Scheme = Columns | Strips | Bricks


@dataclass(frozen=True)
class Launch:
    name: str
    problem: Problem  # whose kernel has the arrays that the launch is given
    zone: Zone
    legs: dict[str, Leg]  # by the names of their functions
    variants: tuple[Variant, ...]
    schemes: dict[str, Scheme]  # by variant; any other is one that a plain kernel might have

    @property
    def body(self) -> Body:
        name, leg = next(iter(self.legs.items()))
        return leg.body(name.removesuffix(leg.name))

    @property
    def columns(self) -> Columns | None:
        return next((scheme for scheme in self.schemes.values() if isinstance(scheme, Columns)), None)


def plan_launch(
    name: str, group: Group, instance: Instance, settings: Settings, *, fast: bool, on_chip: bool
) -> Launch:
    legs = {f"{name}_{leg.name}": leg for leg in group.legs}
    problem = _problem(group.legs, instance)
    own = _restricted(settings, problem)
    schemes: dict[str, Scheme] = {}
    if loop := group.along:
        variants = []
        if fast:
            _refuse(own, _NOT_FOR_COLUMNS, "a sweep")
            schemes["columns"] = scheme = plan_columns(group, loop, problem, own, on_chip=on_chip)
            problem = _problem(group.legs, instance, scheme.on_chip)
            variants.append(_sweeping("columns", problem, own, scheme))
        if not (fast and on_chip):
            schemes["general"] = plain = plain_columns(group, loop)
            variants.append(_sweeping("general", problem, own, plain))
    else:
        settings.check_prefetch()
        if own.staging and (own.march or own.skew or own.vector_bytes or own.auto_block or own.any_block):
            raise settings.refuse("staging", "staging needs a plain tile, and a block by loop", "leave it out")
        variants = plan_chain(problem, own) if fast else plan_chain(problem, own.blank)[-1:]
    named = tuple(replace(variant, name=f"{name}_{variant.name}", arch=None) for variant in variants)
    return Launch(name, problem, group.zone, legs, named, {f"{name}_{key}": one for key, one in schemes.items()})


def strips_launch(name: str, program: Program, strips: Strips, problem: Problem, settings: Settings) -> Launch:
    _refuse(settings, _NOT_FOR_STRIPS, "stages that exchange their values")
    axes, steps = strips.pipeline.axes, strips.pipeline.links[-1].step + 1
    order = dict.fromkeys([*axes.across, axes.march, *problem.order])
    points = {loop: strips.useful(loop) if loop in axes.across else 1 for loop in order}
    what = f"{steps} time steps" if program.kernel.feeds else "the stages"
    reasons = (
        f"{what} follow each other along {axes.march}, and threads hand the values between them over",
        f"{strips.efficiency:.0%} of the points that a strip computes are its own",
    )
    return _exchanging(name, strips, strips.pipeline.zone, points, reasons, problem, settings)


def bricks_launch(name: str, program: Program, bricks: Bricks, problem: Problem, settings: Settings) -> Launch:
    for key in sorted(settings.places.keys() - {"fusion", "steps_per_pass", "launch_bounds"}):
        raise settings.refuse(key, f"'{key}' does not apply to time steps in shared memory", "leave it out")
    settings.check_threads(bricks.threads)
    points = {loop: bricks.useful(loop) for loop in bricks.cells}
    shape = " x ".join(map(str, bricks.cells.values()))
    reasons = (f"a block takes {bricks.steps} time steps on {shape} points in shared memory",)
    return _exchanging(name, bricks, program.parts[0].own, points, reasons, problem, settings)


def _exchanging(
    name: str,
    scheme: Strips | Bricks,
    zone: Zone,
    points: dict[str, int],
    reasons: tuple[str, ...],
    problem: Problem,
    settings: Settings,
) -> Launch:
    """`points` are those that the threads of one strip or brick leave in memory."""
    nest = Nest(points, tuple(Level(loop, "rest") for loop in points), scheme.threads)
    variant = replace(_bare(scheme.kind, problem, settings), name=f"{name}_{scheme.kind}", nest=nest, arch=None)
    bounds = plan_bounds(settings, scheme.threads, blocks=2 if scheme.kind == "bricks" else None)
    variant = replace(variant, bounds=bounds, reasons=reasons, narrow=())
    return Launch(name, problem, zone, {}, (variant,), {variant.name: scheme})


def _problem(legs: tuple[Leg, ...], instance: Instance, absent: Iterable[str] = ()) -> Problem:
    named = {array.name for leg in legs for array in leg.kernel.arrays} - set(absent)
    kernel = replace(legs[0].kernel, args=tuple(one for name, one in legs[0].program.arrays.items() if name in named))
    facts = replace(
        legs[0].facts, accesses=tuple(one for leg in legs for one in leg.facts.accesses if one.array in named)
    )
    return Problem(kernel, instance, facts, legs[0].footprints if len(legs) == 1 else {})


def _restricted(settings: Settings, problem: Problem) -> Settings:
    """To the loops and arrays that one launch has."""
    known = {*problem.kernel.loops, *(array.name for array in problem.kernel.arrays)}
    changes: dict[str, Any] = {}
    for key in (*_BY_LOOP, "cache", "staging", "block_order"):
        if given := getattr(settings, key):
            kept = [name for name in given if name in known]
            changes[key] = {name: given[name] for name in kept} if isinstance(given, dict) else kept
    places = {key: at for key, at in settings.places.items() if key not in ("fusion", "steps_per_pass")}
    changes["block"] = changes.get("block") or None
    return replace(settings, places=places, **changes)


def _refuse(settings: Settings, keys: tuple[str, ...], what: str) -> None:
    for key in keys:
        if getattr(settings, key):
            raise settings.refuse(key, f"'{key}' does not apply to {what}", "leave it out")
    if settings.auto_block:
        raise settings.refuse("block", f"the block of {what} must be known when it is compiled", "give a number")


def _bare(name: str, problem: Problem, settings: Settings) -> Variant:
    blank = settings.blank
    return lower(problem, blank, Choice(name, problem.points({}), USUAL_THREADS, fast=name != "general"))


def _sweeping(name: str, problem: Problem, settings: Settings, scheme: Columns) -> Variant:
    loop, block = scheme.loop, settings.fixed_block
    if block.get(loop, 1) > 1 or (settings.loop_block or {}).keys() - {loop}:
        key = "block" if block.get(loop, 1) > 1 else "loop_block"
        remedy = f"give 'block' the other loops, and 'loop_block' only '{loop}'"
        raise settings.refuse(key, f"a thread takes one whole column along '{loop}'", remedy)
    threads = settings.threads(scheme.threads(problem))
    if scheme.turned and threads % math.lcm(*(walk.levels for walk in scheme.walks)):
        cause = f"lanes move the levels of a column together, since an array is contiguous along '{loop}'"
        raise settings.refuse("block", cause, "give a multiple of 32 threads")
    order = [*(one for one in settings.block_order or problem.order if one != loop), loop]
    shape = Nest(dict.fromkeys(order, 1), (), threads)
    nest = plan_nest(problem, replace(settings, block_order=order), shape, block)
    bounds, outflows = plan_bounds(settings, threads, blocks=1), plan_outflows(problem, settings, (), shared=False)
    variant = replace(_bare(name, problem, settings), nest=nest, bounds=bounds, narrow=(), outflows=outflows)
    if name == "general":
        return variant
    levels = " or ".join(dict.fromkeys(str(walk.levels) for walk in scheme.walks))
    reasons = [f"a thread sweeps a column along {loop}, and loads the next {levels} levels while it computes"]
    if scheme.shared:
        reasons.append(f"the columns of {', '.join(one.name for one in scheme.shared)} stay in shared memory")
    if scheme.turned:
        reasons.append(f"{loop} is contiguous, so neighbouring lanes move a column's levels together")
    return replace(variant, reasons=tuple(reasons))

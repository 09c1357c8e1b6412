"""Splits each loop into levels, which together number a launch's threads."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.plan.tiles import March
from codegen.targets import USUAL_THREADS

PANEL_BYTES = 24 << 20  # about half of the last-level cache of a data-centre GPU
PATCH_POINTS = 4096


@dataclass(frozen=True)
class Level:
    """One digit of a thread's number. `rest` covers what is left of its loop.

    A `panel` is as long as lets the faster levels and itself cover no more than `size` points. `lanes` is a power of
    two within a warp.
    """

    loop: str
    kind: Literal["fixed", "panel", "lanes", "rest"]
    size: int = 0


@dataclass(frozen=True)
class Blocking:
    points: dict[str, int]  # consecutive ones for each thread, by loop, the lead first

    @property
    def volume(self) -> int:
        return math.prod(self.points.values())

    @property
    def lead(self) -> str:
        return next(iter(self.points))

    @property
    def blocked(self) -> list[str]:
        return [loop for loop, points in self.points.items() if points > 1]


@dataclass(frozen=True)
class Nest(Blocking):
    levels: tuple[Level, ...]  # the fastest first
    threads: int | None  # in a block; None if occupancy decides
    march: March | None = None
    kept: tuple[str, ...] = ()

    @property
    def kept_levels(self) -> int:
        """The first ones, which a thread keeps from turn to turn."""
        return sum(level.kind == "lanes" or level.loop in self.kept for level in self.levels)

    @property
    def spans(self) -> dict[str, int]:
        """All the points of a thread."""
        return self.points | ({self.march.loop: self.march.length} if self.march else {})

    @property
    def overshooting(self) -> list[str]:
        """The loops along which a thread may find no point at all."""
        lead_peeled = self.blocked[:1] == [self.lead]
        return [loop for loop in self.points if len(self.levels_of(loop)) > 1 or (lead_peeled and loop == self.lead)]

    def levels_of(self, loop: str) -> list[int]:
        return [number for number, level in enumerate(self.levels) if level.loop == loop]


def plan_nest(problem: Problem, settings: Settings, shape: Nest, block: dict[str, int]) -> Nest:
    """Adds the levels. With no `block`, a block is any run of consecutive threads, so none idles on any box."""
    points = shape.spans
    order = settings.block_order or problem.order
    if shape.kept:
        lanes = [] if problem.lead in shape.kept else [Level(problem.lead, "lanes")]
        rests = [Level(loop, "rest") for loop in sorted(order, key=lambda loop: loop not in shape.kept)]
        return replace(shape, levels=(*lanes, *rests), threads=None if settings.auto_block else shape.threads)
    levels = [Level(loop, "fixed", block[loop]) for loop in problem.order if block.get(loop, 1) > 1]

    panels = {}
    for loop, length in (settings.panel or {}).items():
        covered = block.get(loop, 1) * points[loop]
        if length % covered:
            cause = f"the panel of {length} points along '{loop}' is no multiple of the {covered} that a block covers"
            raise settings.refuse("panel", cause, "round it, or set 'block' and 'loop_block' too")
        panels[loop] = Level(loop, "fixed", length // covered)
    if settings.panel is None and settings.block_order is None:
        if problem.walked and not block and shape.volume == 1:
            levels = _rectangle(problem)
        else:
            panels = _cache_panel(problem, shape.points) or _patch(problem)

    levels += [panels.get(loop, Level(loop, "rest")) for loop in order]
    levels += [Level(loop, "rest") for loop in order if loop in panels]
    if math.prod([*points.values(), *(level.size for level in levels if level.kind == "fixed")]) > 1 << 26:
        key, what = ("panel", "a panel") if settings.panel else ("block", "a block")
        raise settings.refuse(key, f"{what} covers more than 2^26 points", "make it smaller")
    return replace(shape, levels=tuple(levels), threads=None if settings.auto_block else shape.threads)


def _rectangle(problem: Problem) -> list[Level]:
    """A block spans several rows, which share inputs. Where lanes stride through those, so does a warp."""
    width = 32 if problem.walked == "contiguous" else 4
    return [Level(problem.lead, "panel", width), Level(problem.order[1], "panel", USUAL_THREADS)]


def _patch(problem: Problem) -> dict[str, Level]:
    """On a mesh, all levels of one patch run together, while its rows of the tables are cached."""
    return {problem.lead: Level(problem.lead, "panel", PATCH_POINTS)} if problem.levels else {}


def _cache_panel(problem: Problem, points: dict[str, int]) -> dict[str, Level]:
    """Planes that a stencil reads again must still be cached, so large ones are walked in strips."""
    if len(problem.order) < 3:
        return {}
    rows, planes = problem.order[1:3]
    reach = {name: footprint.reach(planes) for name, footprint in problem.footprints.items()}
    if not any(reach.values()):
        return {}
    bytes_per_point = sum(problem.size(name) * (points[planes] + reach[name]) for name in reach)
    return {rows: Level(rows, "panel", max(PANEL_BYTES // bytes_per_point, 1))}

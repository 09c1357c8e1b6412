"""Sweeps: a thread walks its column a few levels at a time, and loads the next ones while it computes these."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from codegen.plan.boxes import Box, volume
from codegen.plan.defaults import register_budget
from codegen.plan.footprint import Footprint
from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.plan.stages.calls import extent_of
from codegen.plan.stages.grouping import Group
from codegen.plan.stages.legs import Leg
from codegen.spec.model import Instance, Temporary

_THREADS = 128
_LIGHT_LEVEL = 8  # bytes of shared memory
MAX_LEVELS = 32
_LEVELS = (16, 8, 4, 2, 1)
_PREFETCH = 1
_MAX_STRANDS = 16
_MAX_REACH = 16
_WORK = 2_400  # syntax nodes in the unrolled levels


@dataclass(frozen=True)
class Window:
    """The levels of one array that a thread holds in registers."""

    footprint: Footprint
    axis: int
    fetched: bool  # else only what the sweep has written is read
    keep: Literal["none", "touched", "changed"]
    own: int  # the offset that it is written at
    turned: bool  # neighbouring lanes move one column's levels together, since these are contiguous
    streamed: bool
    again: bool = False  # a later walk reads it too, so the cache should hold it until then

    @property
    def name(self) -> str:
        return self.footprint.array.name

    @property
    def strands(self) -> int:
        return math.prod(end - begin for axis, (begin, end) in enumerate(self.footprint.extent) if axis != self.axis)


@dataclass(frozen=True)
class Walk:
    leg: Leg
    step: int
    levels: int
    windows: dict[str, Window]
    keeps: tuple[str, ...] = ()  # the inputs that it copies to shared memory
    finds: tuple[str, ...] = ()  # and those that it finds there


@dataclass(frozen=True)
class Shared:
    """A temporary in shared memory, or a copy of an input that the first walk to read it leaves for the others."""

    temp: Temporary
    section: Box  # what a thread holds of one level

    @property
    def name(self) -> str:
        return self.temp.name

    @property
    def strands(self) -> int:
        return volume(self.section)


@dataclass(frozen=True)
class Columns:
    kind: ClassVar[str] = "columns"
    loop: str
    walks: tuple[Walk, ...]
    shared: tuple[Shared, ...] = ()
    passing: tuple[Temporary, ...] = ()  # only ever in a window
    prefetch: int = 0  # how many times a walk's levels it asks the cache for, beyond those that it loads

    @property
    def inputs(self) -> set[str]:
        return {name for walk in self.walks for name in walk.keeps}

    @property
    def on_chip(self) -> set[str]:
        return ({one.name for one in self.shared} - self.inputs) | {temp.name for temp in self.passing}

    def level_bytes(self, problem: Problem) -> int:
        """Of shared memory, for one level of one thread's column."""
        return sum(problem.size(one.name) * one.strands for one in self.shared)

    def threads(self, problem: Problem) -> int:
        """Small blocks leave the least shared memory unused."""
        level = self.level_bytes(problem)
        return _THREADS if not level else 64 if level <= _LIGHT_LEVEL else 32

    @property
    def strides(self) -> dict[str, int]:
        """The axis that it walks, of each array in a window that lies in global memory."""
        return {name: one.axis for walk in self.walks for name, one in walk.windows.items() if name not in self.on_chip}

    @property
    def turned(self) -> bool:
        return bool(self.turned_arrays)

    @property
    def turned_arrays(self) -> list[str]:
        return [name for walk in self.walks for name, window in walk.windows.items() if window.turned]


def plain_columns(group: Group, loop: str) -> Columns:
    return Columns(loop, tuple(Walk(leg, leg.sweep.step if leg.sweep else 1, 1, {}) for leg in group.legs))


def plan_columns(group: Group, loop: str, problem: Problem, settings: Settings, *, on_chip: bool) -> Columns:
    local = _local_temps(group, loop) if on_chip else []
    kept = _kept_inputs(group, problem, settings) if local else {}
    for name in set(settings.staging) - kept.keys():
        cause = f"'{name}' is no input that several sweeps read at the same points, beside a temporary on the chip"
        raise settings.refuse("staging", cause, "leave it out", name)
    walks, seen = [], set[str]()
    for walk in plain_columns(group, loop).walks:
        names = {temp.name for temp in local} | seen
        found = (
            _window(walk, one, loop, one.array.name not in names, settings) for one in walk.leg.footprints.values()
        )
        windows = {window.name: window for window in found if window}
        keeps, finds = (
            tuple(name for name in kept if name in windows and (name in seen) == was) for was in (False, True)
        )
        levels = _levels(walk.leg, windows, problem.instance, settings, loop)
        walks.append(Walk(walk.leg, walk.step, levels, windows, keeps, finds))
        seen |= set(keeps)
    walks = _with_hints(
        walks, {array.name for array in problem.kernel.arrays if not array.writable} - kept.keys(), settings
    )
    passing = [temp for temp in local if _only_passes(temp.name, walks)]
    shared = tuple(Shared(temp, _section(temp, group, loop)) for temp in local if temp not in passing)
    shared += tuple(Shared(copy, ((0, 1),) * copy.array.rank) for copy in kept.values())
    prefetch = _PREFETCH * bool(shared) if settings.prefetch is None else settings.prefetch
    return Columns(loop, tuple(walks), shared, tuple(passing), prefetch)


def _with_hints(walks: list[Walk], inputs: set[str], settings: Settings) -> list[Walk]:
    """An input that two walks read stays in the cache until the second has."""
    hinted = list(walks)
    for name in sorted(inputs - settings.cache.keys()):
        users = [number for number, walk in enumerate(walks) if name in walk.windows]
        for number in users if users[1:] else ():
            window = replace(walks[number].windows[name], again=number != users[-1], streamed=number == users[-1])
            hinted[number] = replace(hinted[number], windows=hinted[number].windows | {name: window})
    return hinted


def _kept_inputs(group: Group, problem: Problem, settings: Settings) -> dict[str, Temporary]:
    """By default only narrow ones: a wide one would leave room for too few threads."""
    kept = {}
    for array in problem.kernel.arrays:
        users = [leg for leg in group.legs if array in leg.kernel.arrays]
        parts = [leg.footprints.get(array.name) for leg in users]
        wanted = array.name in settings.staging if "staging" in settings.places else problem.size(array.name) <= 4
        plain = all(one and one.certain and one.extent == ((0, 1),) * array.rank and not one.writes for one in parts)
        alike = plain and len({(one and one.loops, leg.zone) for one, leg in zip(parts, users, strict=True)}) == 1
        if wanted and alike and users[1:] and parts[0] and set(parts[0].loops) == set(users[0].loops):
            kept[array.name] = Temporary(array, tuple(map(str, parts[0].loops)))
    return kept


def _section(temp: Temporary, group: Group, loop: str) -> Box:
    extent = extent_of(temp, (call for leg in group.legs for call in leg.calls))
    return tuple((0, 1) if axis == temp.loops.index(loop) else span for axis, span in enumerate(extent))


def _local_temps(group: Group, loop: str) -> list[Temporary]:
    """Those that only this launch uses, and each thread only in its own column."""
    program, parts = group.legs[0].program, [part for leg in group.legs for part in leg.parts]
    stored = {array.name for leg in group.legs for array in leg.kernel.arrays}

    def local(temp: Temporary) -> bool:
        users = [part for part in program.parts if temp.name in part.temps]
        reads = [read for part in users for read in part.reads if read.temp is temp]
        within = group.copied or all(read.offsets.get(one) == 0 for read in reads for one in temp.loops if one != loop)
        return within and all(part in parts and temp.name not in part.facts.unexplained for part in users)

    return [temp for temp in program.kernel.temps if temp.name in stored - set(program.zeroed) and local(temp)]


def _only_passes(name: str, walks: list[Walk]) -> bool:
    users = [walk for walk in walks if any(array.name == name for array in walk.leg.kernel.arrays)]
    ahead = (read for part in users[0].leg.parts for read in part.reads if read.temp.name == name)
    rewritten = len(users[0].leg.program.writers(name)) > 1 and any(read.moves for read in ahead)
    return len(users) == 1 and name in users[0].windows and not rewritten


def _window(walk: Walk, footprint: Footprint, loop: str, in_memory: bool, settings: Settings) -> Window | None:
    if loop not in footprint.loops or footprint.reach(loop) > _MAX_REACH:
        return None
    array, axis = footprint.array, footprint.loops.index(loop)
    turned = in_memory and array.axes_fastest_first[0] == axis and len(walk.leg.loops) > 1
    streamed = in_memory and array.name in settings.streamed
    if not footprint.writes:
        window = Window(footprint, axis, True, "none", 0, turned, streamed)
        return window if footprint.mostly_read and window.strands <= _MAX_STRANDS else None
    spans = {box[axis] for box in footprint.writes}
    own, end = min(spans)
    shared_with_others = in_memory and not footprint.private(tuple(one for one in walk.leg.loops if one != loop))
    if len(spans) > 1 or end - own > 1 or shared_with_others:
        return None
    fetched = any((level - own) * walk.step >= 0 for box in footprint.reads for level in range(*box[axis]))
    temporary = all(array.name != arg.name for arg in walk.leg.program.kernel.args)
    certain = None not in footprint.loops and any(
        one.writes and one.flow.everywhere for one in walk.leg.facts.of(array.name)
    )
    keep: Literal["touched", "changed"] = "touched" if temporary or certain or not fetched else "changed"
    window = Window(footprint, axis, fetched, keep, own, turned, streamed)
    return window if window.strands <= _MAX_STRANDS else None


def _levels(leg: Leg, windows: dict[str, Window], instance: Instance, settings: Settings, loop: str) -> int:
    """As many as a thread's registers hold twice over."""
    if given := (settings.loop_block or {}).get(loop):
        if given > MAX_LEVELS or (given & (given - 1) and any(window.turned for window in windows.values())):
            remedy = f"give at most {MAX_LEVELS} levels, and a power of two where an array is contiguous along '{loop}'"
            raise settings.refuse("loop_block", f"a sweep cannot take {given} levels at a time", remedy, loop)
        return given
    words = [window.strands * math.ceil(instance.dtypes[name].size / 4) for name, window in windows.items()]
    per_level = sum(size * (2 if one.fetched else 0) for size, one in zip(words, windows.values(), strict=True))
    budget = register_budget(settings) * 7 // 8
    fitting = (
        n for n in _LEVELS if n * max(per_level, sum(words)) <= budget and n * (leg.facts.work or _WORK) <= _WORK
    )
    return next(fitting, 1)

"""Reads a kernel's stages, sweeps, temporaries and feeds."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from codegen.errors import Place, SpecError, suggest
from codegen.spec.code import read_body
from codegen.spec.document import Cursor
from codegen.spec.model import Arg, ScheduleTable, Stage, Sweep, Temporary
from codegen.spec.schema import KernelTable, Layout, StageTable, Work
from codegen.spec.values import MAX_RANK, read_type_name

STEPS = Arg("steps", "int64_t")  # the last argument of a kernel with feeds
MAX_EXTEND = 1 << 16
MAX_COMPONENTS = 256
_TEMPORARY = re.compile(r"([^\[\]]+)(?:\[\s*([0-9]{1,9})\s*\]\s*)?")
_ADDRESSED = re.compile(r"(?:(?<!&)&|\baddressof)\s*(?:\(\s*)?(\w+)")
COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)


def read_stages(table: KernelTable, at: Cursor, path: Path) -> tuple[Stage, ...]:
    """None for a plain kernel."""
    keys = [key for key in ("stages", "sweep", "temps", "feeds") if getattr(table, key)]
    if keys and table.team:
        raise SpecError(at[keys[0]].place, f"a team kernel has no '{keys[0]}'", "order its work with team.barrier()")
    if not table.stages:
        return (_stage(table, at, path, table.loops),) if keys else ()
    for key in ("body", "body_file", "sweep"):
        if getattr(table, key) is not None:
            raise SpecError(at[key].place, f"a kernel with stages has no '{key}' of its own", "move it into a stage")
    stages = tuple(_stage(stage, at["stages"][n], path, table.loops) for n, stage in enumerate(table.stages))
    for number, loop in enumerate(table.loops):
        if not any(loop in stage.loops for stage in stages):
            raise SpecError(at["loops"][number].place, f"no stage runs over the loop '{loop}'", "leave it out")
    return stages


def _stage(table: Work, at: Cursor, path: Path, every: list[str]) -> Stage:
    loops = tuple(table.loops or every)
    for number, loop in enumerate(loops):
        _check_loop(loop, every, "loops", at["loops"][number].place)
        if loop in loops[:number]:
            raise SpecError(at["loops"][number].place, f"'loops' names '{loop}' twice", "name each once")
    sweep = None
    if table.sweep is not None:
        given = table.sweep.strip()
        sweep = Sweep(re.sub(r"^[+-]\s*", "", given), -1 if given.startswith("-") else 1)
        _check_loop(sweep.loop, loops, "sweep", at["sweep"].place)
    extend = table.extend if isinstance(table, StageTable) else {}
    for loop, (before, after) in extend.items():
        _check_loop(loop, loops, "extend", at["extend"][loop].place)
        if not (abs(before) <= MAX_EXTEND and 0 <= after <= MAX_EXTEND):
            remedy = f"give the points to add before and after the box, each 0 to {MAX_EXTEND}"
            raise SpecError(at["extend"][loop].place, f"'{loop}' cannot be extended by [{before}, {after}]", remedy)
    ends = [extend.get(loop, [0, 0]) for loop in loops]  # GridTools' users write the first as an offset, -1
    body = read_body(table, at, path, "stage" if isinstance(table, StageTable) else "kernel")
    return Stage(body, loops, sweep, tuple((-abs(before), after) for before, after in ends))


def _check_loop(loop: str, known: Sequence[str], key: str, place: Place) -> None:
    if loop not in known:
        raise SpecError(place, f"'{key}' names the unknown loop {loop!r}", suggest(loop, known))


def words_of(stage: Stage) -> set[str]:
    return set(re.findall(r"\w+", COMMENT.sub(" ", stage.body.text)))


def read_temps(
    table: KernelTable, at: Cursor, stages: Sequence[Stage], layout: Layout, type_names: Collection[str]
) -> tuple[Temporary, ...]:
    first_loops = {word: stage.loops for stage in reversed(stages) for word in words_of(stage)}
    addressed, temps = {name for stage in stages for name in _ADDRESSED.findall(stage.body.text)}, []
    for name, text in table.temps.items():
        place, match = at["temps"][name].place, _TEMPORARY.fullmatch(text)
        if not match or not 1 <= int(match[2] or 1) <= MAX_COMPONENTS:
            remedy = f'write it like "double", or like "double[2]" with up to {MAX_COMPONENTS} components'
            raise SpecError(place, f"cannot read temporary '{name}' = {text!r}", remedy)
        if name not in first_loops:
            raise SpecError(place, f"no stage uses the temporary '{name}'", "leave it out")
        extents = (*(None for _ in first_loops[name]), *([int(match[2])] if match[2] else ()))
        if len(extents) > MAX_RANK:
            raise SpecError(place, f"temporary '{name}' would have {len(extents)} axes", "give each component a name")
        element = read_type_name(match[1].strip(), place, type_names)
        own: Layout = "right" if match[2] and name in addressed else layout  # a pointer finds the next component
        temps.append(Temporary(Arg(name, element, "inout", extents, own), first_loops[name]))
    return tuple(temps)


def check_feeds(table: KernelTable, at: Cursor, args: Sequence[Arg]) -> None:
    arrays, loops = {arg.name: arg for arg in args if arg.rank}, len(table.loops)
    for number, (output, fed) in enumerate(table.feeds.items()):
        place = at["feeds"][output].place
        for name in (output, fed):
            if name not in arrays:
                raise SpecError(place, f"'feeds' names the unknown array {name!r}", suggest(name, arrays))
        new, old = arrays[output], arrays[fed]
        if (new.intent, old.intent) != ("out", "in"):
            cause = f"'{output}' is '{new.intent}' and '{fed}' is '{old.intent}'"
            raise SpecError(place, cause, "let an 'out' array feed an 'in' one, as in feeds = { next = \"u\" }")
        if new.struct:
            raise SpecError(place, f"'{output}' holds structs, which cannot feed", "give each member an array")
        if fed in list(table.feeds.values())[:number]:
            raise SpecError(place, f"two outputs feed '{fed}'", "keep one")
        if (new.type, new.extents, new.layout) != (old.type, old.extents, old.layout):
            raise SpecError(place, f"'{output}' and '{fed}' differ in type, axes or layout", "declare them alike")
        if new.rank < loops or None in new.extents[loops:]:
            remedy = "give it an axis for each loop, in their order, and fixed extents after those"
            raise SpecError(place, f"the axes of '{output}' are not those of the box", remedy)


def check_schedule(schedule: ScheduleTable, stages: Sequence[Stage], feeds: dict[str, str]) -> None:
    settings = schedule.settings
    if settings.fusion is not None and not stages:
        raise SpecError(schedule.at["fusion"].place, "only a kernel with stages has a 'fusion'", "leave it out")
    if settings.steps_per_pass and not feeds:
        raise SpecError(schedule.at["steps_per_pass"].place, "only a kernel with 'feeds' takes steps", "leave it out")
    for key in ("policy", "tile", "grid"):
        if stages and getattr(settings, key):
            cause = f"'{key}' cannot hold for stages, sweeps or time steps, whose launches have boxes of their own"
            raise SpecError(schedule.at[key].place, cause, "use 'block' and 'loop_block'")

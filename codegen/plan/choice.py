"""A complete schedule, which becomes one variant, and the reasons for it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.plan.tiles import March
from codegen.targets import USUAL_THREADS


@dataclass(frozen=True)
class Choice:
    name: str
    points: dict[str, int]  # for each thread, by loop
    threads: int  # in a block, where no policy decides
    vector_bytes: int = 0
    fast: bool = True
    small: bool = False  # only for boxes that are small, or have short rows
    vectors: Literal["all", "one"] = "all"  # one array can always be aligned, by peeling its rows
    block: dict[str, int] = field(default_factory=dict)  # threads by loop, unless they are any consecutive ones
    blocks: int | None = None  # on an SM, which the compiler is told are enough
    skew: dict[str, int] = field(default_factory=dict)
    march: March | None = None
    staging: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()  # the loops along which a thread keeps to one element of a reduction
    rounds: int = 0  # of a scan, in each of which a thread takes one point
    batch: bool = False
    packed: bool = False


def reasons_for(problem: Problem, settings: Settings, choice: Choice) -> Iterator[str]:
    points, vector_bytes = choice.points, choice.vector_bytes
    if choice.rounds:
        yield f"a block scans {choice.rounds} points a thread, and looks back over the totals of the tiles before"
        return
    if choice.batch:
        yield "each block finds its patch in the plan"
        return
    if choice.kept:
        yield f"a thread stays at one {' and '.join(choice.kept)}, and so adds to one element"
    if not choice.fast:
        yield "it takes any strides, alignment and legal overlap, so it assumes nothing"
        return
    if choice.small:
        yield "a small box cannot fill the GPU with tiles, and tiles would spread a warp over short rows"
        return
    if settings.places:
        yield f"the spec gives {', '.join(sorted(settings.places))}"
    if choice.packed:
        yield f"offsets along the fixed axes of {', '.join(problem.packable)} are constants"
    if settings.auto_block:
        yield "the block is the one with the most occupancy, of a build that does not spill more"
    if settings.mapped:
        if free := [loop for loop in (*problem.order, *problem.kernel.team) if loop not in settings.policy]:
            yield f"with no policy, the next free axes go to {', '.join(free)}"
        return
    if problem.facts.accesses and len(problem.order) > 1:
        yield f"{problem.lead} runs along threads, since the most bytes are contiguous along it"
    if unproved := sorted({array.name for array in problem.kernel.arrays if array.rank} - problem.footprints.keys()):
        yield f"no constant offsets are proved for {', '.join(unproved)}, so each access goes to memory"
        yield from problem.facts.doubts
    if problem.walked and math.prod(points.values()) == 1 and not settings.places:
        yield f"points along {problem.order[1]} walk the same inputs, so a block takes several of its rows"
    if vector_bytes:
        yield f"accesses of {vector_bytes} bytes keep more data in flight for each instruction"
    if choice.skew:
        yield "rows that are not a whole number of vectors apart each start where they are aligned"
    if choice.march and settings.march is None:
        kept = "the tables' rows" if problem.levels else "planes"
        yield f"marching along {choice.march.loop}, with {kept} kept in registers, saves many loads"
    if choice.staging and not settings.staging:
        yield f"a warp would read across the rows of {', '.join(choice.staging)}, so shared memory turns them"
    if settings.loop_block is None and (blocked := [loop for loop in problem.order[1:] if points[loop] > 1]):
        gain = "share inputs" if problem.reuse else "keep more loads in flight"
        yield f"neighbouring points along {' and '.join(blocked)} {gain}"
    if not settings.places and choice.threads < USUAL_THREADS:
        yield "blocks are small, so that they fill the registers closely and are replaced soon"
    if choice.vectors == "one":
        yield "where arrays are misaligned against each other, the written one alone moves in vectors"

"""Time steps in shared memory: a block holds a brick of the fields, and each step loses some of its rim."""

import math
from dataclasses import dataclass
from itertools import takewhile
from typing import ClassVar

from codegen.plan.boxes import Interval, hull
from codegen.plan.footprint import find_footprints
from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.plan.stages.program import Program
from codegen.plan.stages.touches import Unfusable

_SHAPES = {1: (1024,), 2: (64, 32)}  # by loops; with three, the rim costs more than the launches that it saves
_MOST_STEPS = 8
_SHARED_BYTES = 64 << 10  # which every target gives a block
_CELLS_PER_THREAD = 4
_MOST_THREADS = 512


@dataclass(frozen=True)
class Bricks:
    kind: ClassVar[str] = "bricks"
    cells: dict[str, int]  # by loop, the lead first
    rim: dict[str, Interval]  # what a step loses at each end
    steps: int
    fed: tuple[tuple[str, str], ...]  # each output and its input, the largest elements first
    sizes: dict[str, int]  # of each input's elements, in that order

    @property
    def volume(self) -> int:
        return math.prod(self.cells.values())

    @property
    def threads(self) -> int:
        return min(self.volume // _CELLS_PER_THREAD, _MOST_THREADS)

    @property
    def shared_bytes(self) -> int:
        return 2 * sum(self.sizes.values()) * self.volume

    def start(self, fed: str) -> int:
        """Of an input's cells, in bytes."""
        return 2 * sum(self.sizes[earlier] for earlier in takewhile(fed.__ne__, self.sizes)) * self.volume

    def stride(self, loop: str) -> int:
        return math.prod(self.cells[faster] for faster in takewhile(loop.__ne__, self.cells))

    def useful(self, loop: str) -> int:
        return self.cells[loop] - self.steps * sum(self.rim[loop])


def plan_bricks(program: Program, problem: Problem, settings: Settings) -> Bricks:
    """With as many steps as leave half of each side. Raises Unfusable."""
    kernel, (part, *others) = program.kernel, program.parts
    footprints = find_footprints(kernel, program.facts)
    if others or kernel.temps or part.sweep or part.loops != kernel.loops or any(map(any, part.own.ends)):
        raise Unfusable("a brick takes one stage over the whole box, with no temporary and no sweep")
    if len(kernel.loops) not in _SHAPES:
        raise Unfusable(f"a brick has at most {max(_SHAPES)} loops")
    if also := sorted(part.written - kernel.feeds.keys() | {one.name for one in kernel.arrays if one.combined}):
        raise Unfusable(f"'{also[0]}' would be written more than once")
    for name in (*kernel.feeds, *kernel.feeds.values()):
        if part.facts.unexplained or name not in footprints or footprints[name].loops != kernel.loops:
            raise Unfusable(f"'{name}' has components, or is not used at constant offsets alone")

    reach = hull(footprints[name].extent for name in kernel.feeds.values())
    rim = {loop: (max(-begin, 0), max(end - 1, 0)) for loop, (begin, end) in zip(kernel.loops, reach, strict=True)}
    fed = tuple(sorted(kernel.feeds.items(), key=lambda pair: -problem.size(pair[0])))
    shape = _SHAPES[len(kernel.loops)]
    cells, sizes = dict(zip(problem.order, shape, strict=True)), {name: problem.size(name) for _, name in fed}
    while 2 * sum(sizes.values()) * math.prod(cells.values()) > _SHARED_BYTES:
        cells[max(reversed(cells), key=cells.__getitem__)] //= 2
    room = min([_MOST_STEPS, *(cells[loop] // (2 * sum(rim[loop])) for loop in cells if any(rim[loop]))])
    bricks = Bricks(cells, rim, settings.steps_per_pass or room, fed, sizes)
    if (room < 2 and not settings.steps_per_pass) or min(map(bricks.useful, cells)) < 1:
        raise Unfusable("most of the points that a block computes would be its neighbours'")
    return bricks

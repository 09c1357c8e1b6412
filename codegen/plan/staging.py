"""Inputs that a block copies to shared memory before its threads read them."""

import math
from dataclasses import dataclass

from codegen.plan.boxes import Box
from codegen.plan.footprint import Footprint
from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.targets import WIDEST_ACCESS_BYTES

MAX_STAGED_BYTES = 48 << 10  # what every device gives a block without opting in
_REDUCTION_BYTES = 32 * 72  # at most: the largest partial result, for each warp


@dataclass(frozen=True)
class Staged:
    """`width` elements move at a time. Rows that a warp reads across move singly, to an odd pitch."""

    footprint: Footprint
    extent: Box  # from the block's first point
    width: int
    cells: int  # with room for any alignment of any row

    @property
    def name(self) -> str:
        return self.footprint.array.name


def stageable(problem: Problem) -> list[Footprint]:
    return [part for part in problem.footprints.values() if not part.array.writable and any(part.loops)]


def plan_stage(problem: Problem, part: Footprint, covered: dict[str, int]) -> Staged:
    """`covered` is a block's points along each loop."""
    extent = tuple(
        (begin, end + (covered[loop] - 1 if loop else 0))
        for loop, (begin, end) in zip(part.loops, part.extent, strict=True)
    )
    width = WIDEST_ACCESS_BYTES // problem.size(part.array.name) if part.contiguous_along(problem.lead) else 1
    row, *others = (extent[axis][1] - extent[axis][0] for axis in part.array.axes_fastest_first)
    cells = math.ceil((row + width - 1) / width) * width
    for size in others:
        cells = (cells + max(width - 1, 1)) * size
    return Staged(part, extent, width, cells + width)


def staged_bytes(problem: Problem, stages: list[Staged]) -> int:
    tiles = sum(one.cells * problem.size(one.name) + WIDEST_ACCESS_BYTES for one in stages)
    return tiles + len(problem.kernel.reductions) * _REDUCTION_BYTES if stages else 0


def plan_staging(
    problem: Problem, settings: Settings, names: tuple[str, ...], covered: dict[str, int]
) -> dict[str, Staged]:
    possible = {part.array.name: part for part in stageable(problem)}
    for name in names:
        if name not in possible:
            cause = f"'{name}' is not an 'in' array that is proved to be read at constant offsets"
            raise settings.refuse("staging", cause, "leave it out")
    stages = [plan_stage(problem, possible[name], covered) for name in dict.fromkeys(names)]
    if (size := staged_bytes(problem, stages)) > MAX_STAGED_BYTES:
        cause = f"a block of {problem.instance.name} would stage {size} bytes, but may stage {MAX_STAGED_BYTES}"
        raise settings.refuse("staging", cause, "make 'block' or 'loop_block' smaller, or stage fewer arrays")
    return {one.name: one for one in stages}

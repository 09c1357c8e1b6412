"""The pattern in which one point touches an array, where there is such a pattern."""

from dataclasses import dataclass
from functools import cached_property

from codegen.analysis.access import Access, BodyFacts
from codegen.analysis.flow import Region
from codegen.plan.boxes import Box, hull, merge
from codegen.spec.model import Arg, Kernel

_MAX_OFFSET = 1 << 20


@dataclass(frozen=True)
class Footprint:
    """Each axis follows one loop, or none, at constant offsets."""

    array: Arg
    loops: tuple[str | None, ...]
    reads: tuple[Box, ...]
    writes: tuple[Box, ...]
    certain: bool  # every point makes every access, so the launcher has checked them all
    mostly_read: bool  # most points read it, so loading it ahead of the body wastes little
    always_written: bool  # a point that touches an element writes it

    @property
    def loads(self) -> tuple[Box, ...]:
        """An element that may be left as it is must be loaded too, to tell whether it was."""
        return self.reads if self.always_written else self.reads + self.writes

    @cached_property
    def extent(self) -> Box:
        return hull(self.reads + self.writes)

    def reach(self, loop: str) -> int:
        """How far apart along a loop the elements lie that one point touches."""
        begin, end = self.extent[self.loops.index(loop)] if loop in self.loops else (0, 1)
        return end - begin - 1

    def private(self, loops: tuple[str, ...]) -> bool:
        """Whether no two points touch one element."""
        return all(loop in self.loops and self.reach(loop) == 0 for loop in loops)

    def contiguous_along(self, loop: str) -> bool:
        return self.loops[self.array.axes_fastest_first[0]] == loop


def find_footprints(kernel: Kernel, facts: BodyFacts) -> dict[str, Footprint]:
    found = {}
    for array in kernel.arrays:
        if array.rank and not array.struct and not array.combined and array.name not in facts.unexplained:
            found[array.name] = _footprint(array, facts.of(array.name))
    return {name: footprint for name, footprint in found.items() if footprint}


def _footprint(array: Arg, accesses: list[Access]) -> Footprint | None:
    patterns, boxes = set(), {}
    for access in accesses:
        loops, box = [], []
        for index in access.indices:
            if not index or not index.offsets or (index.steps and not index.follows):
                return None
            first, last = index.offsets
            if max(-first, last) > _MAX_OFFSET:
                return None
            loops.append(index.follows)
            box.append((first, last + 1))
        patterns.add(tuple(loops))
        boxes[access] = tuple(box)
    if len(patterns) != 1:
        return None
    (pattern,) = patterns
    if any(loop and pattern.count(loop) > 1 for loop in pattern):
        return None
    written = {boxes[access] for access in accesses if access.writes and access.flow.everywhere}
    return Footprint(
        array,
        pattern,
        reads=tuple(merge(boxes[access] for access in accesses if access.reads)),
        writes=tuple(merge(boxes[access] for access in accesses if access.writes)),
        certain=all(access.flow.everywhere for access in accesses),
        mostly_read=any(access.reads and any(map(_wide, access.flow.regions)) for access in accesses),
        always_written=all(not access.reads or boxes[access] in written for access in accesses),
    )


def _wide(region: Region) -> bool:
    """False for a face of the box, and for what a scalar switches on."""
    return not any(
        not bound.loop or (bound.relation == ">=" and bound._replace(relation="<=") in region) for bound in region
    )

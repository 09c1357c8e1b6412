"""What a schedule is chosen for: one entry point of a kernel, and what is known of its body."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Literal

from codegen.analysis.access import Access, BodyFacts
from codegen.plan.footprint import Footprint
from codegen.plan.tiles import cells, fits
from codegen.spec.model import Instance, Kernel

SHORT_ROW = 16  # points
_MOST_PACKED = 1 << 24  # elements


@dataclass(frozen=True)
class Problem:
    kernel: Kernel
    instance: Instance
    facts: BodyFacts
    footprints: dict[str, Footprint]

    def size(self, array: str) -> int:
        return self.instance.dtypes[array].size

    @cached_property
    def moved(self) -> list[Access]:
        """The accesses that go to memory, as those of a reduction do not."""
        reduced = {array.name for array in self.kernel.reductions}
        return [access for access in self.facts.accesses if access.array not in reduced]

    @cached_property
    def order(self) -> tuple[str, ...]:
        """The loops, from the one that should run along threads to the one that strides furthest."""
        arrays = {array.name: array for array in self.kernel.arrays if array.rank}
        places: dict[tuple[str, str], int] = {}  # how far from contiguous an array is along a loop
        for access in () if self.kernel.scan else self.moved:
            if array := arrays.get(access.array):
                moving = [access.indices[axis] for axis in array.axes_fastest_first]
                for place, index in enumerate(index for index in moving if index is None or index.steps):
                    for loop, step in index.steps if index else ():
                        places[array.name, loop] = place + (step.constant not in (1, -1))
        nearness: Counter[str] = Counter()
        for (name, loop), place in places.items():
            weight = self.size(name) * arrays[name].rank * (3 if arrays[name].writable else 2)
            nearness[loop] += weight * 4 ** (8 - place)
        loops = self.kernel.loops[:: 1 if self.kernel.layout == "left" else -1]
        return tuple(sorted(loops, key=lambda loop: (loop != self.kernel.ragged, -nearness[loop])))

    @property
    def lead(self) -> str:
        return self.order[0]

    def points(self, given: dict[str, int]) -> dict[str, int]:
        """A count for every loop, the lead first."""
        return {loop: given.get(loop, 1) for loop in self.order}

    @cached_property
    def short_rows(self) -> int:
        """The extent along the lead, if an array fixes it below that of a row that fills a warp's accesses. Else 0."""
        extents = [
            part.array.extents[part.loops.index(self.lead)]
            for part in self.footprints.values()
            if self.lead in part.loops
        ]
        return min((extent for extent in extents if extent and extent < SHORT_ROW and self.order[1:]), default=0)

    @cached_property
    def tileable(self) -> tuple[Footprint, ...]:
        """The arrays that a thread may keep in registers."""
        return tuple(
            footprint
            for footprint in self.footprints.values()
            if (footprint.mostly_read or footprint.always_written)
            and (not footprint.writes or footprint.private(self.kernel.loops))
        )

    @cached_property
    def vectorisable(self) -> tuple[Footprint, ...]:
        return tuple(footprint for footprint in self.tileable if footprint.contiguous_along(self.lead))

    @cached_property
    def reuse(self) -> tuple[str, ...]:
        """The loops, other than the lead, along which neighbouring points share inputs."""
        one = dict.fromkeys(self.order, 1)
        return tuple(
            loop
            for loop in self.order[1:]
            for two in [one | {loop: 2}]
            if any(
                (part.reach(loop) or (loop not in part.loops and self.lead in part.loops))
                and fits(part, two)
                and cells(part.loads, part, two) < 2 * cells(part.loads, part, one)
                for part in self.tileable
            )
        )

    @cached_property
    def levels(self) -> str | None:
        """On a mesh, the loop along which all points share a row of the tables that they gather through."""
        gathers = any(not access.known for access in self.moved)
        tables = [part for part in self.tileable if self.lead in part.loops and not part.writes]
        second = next(iter(self.order[1:]), None)
        return second if gathers and any(second not in part.loops for part in tables) else None

    @cached_property
    def walked(self) -> Literal["contiguous", "strided"] | None:
        """How an input lies along the lead, if a loop in the body walks it, and the next loop's points share it."""
        units = {array.name: array.axes_fastest_first[0] for array in self.kernel.arrays if array.rank}
        in_tiles = {part.array.name for part in self.tileable if fits(part, self.points({}))}
        contiguous = []
        for access in self.moved if self.order[1:] and not self.kernel.team else ():
            indices = [index for index in access.indices if index]
            loops = {loop for index in indices for loop, _ in index.steps}
            shared = access.known and self.lead in loops and self.order[1] not in loops
            if shared and access.array not in in_tiles and any(index.first != index.last for index in indices):
                step = dict(indices[units[access.array]].steps).get(self.lead)
                contiguous.append(step is not None and step.constant in (1, -1))
        return None if not contiguous else "contiguous" if all(contiguous) else "strided"

    @cached_property
    def packable(self) -> dict[str, tuple[int, ...]]:
        """A team's arrays whose two or more fastest axes have fixed extents, and those extents."""
        fixed = {
            array.name: tuple(takewhile(bool, (array.extents[axis] or 0 for axis in array.axes_fastest_first)))
            for array in self.kernel.arrays
            if self.kernel.team and array.rank and not array.combined
        }
        return {name: own for name, own in fixed.items() if own[1:] and math.prod(own) <= _MOST_PACKED}

    def loads(self, points: dict[str, int]) -> int:
        """Of elements, by a thread's tiles."""
        return sum(cells(part.loads, part, points) for part in self.tileable if fits(part, points))

    def registers(self, points: dict[str, int], *, stores: bool = True) -> int:
        """What a thread's tiles take. The body needs some more."""
        return sum(
            cells(boxes, part, points) * math.ceil(self.size(part.array.name) / 4)
            for part in self.tileable
            if fits(part, points)
            for boxes in (part.loads, part.writes if stores else ())
        )

"""What a team kernel has besides its loops: shared memory, and barriers that all its threads must reach."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from codegen.analysis.access import BodyFacts
from codegen.analysis.flow import Region
from codegen.analysis.poly import Poly
from codegen.analysis.sizes import Sizes
from codegen.analysis.spread import Inner, Spread
from codegen.errors import SpecError
from codegen.plan.mapping import Mapping
from codegen.plan.nest import Nest
from codegen.plan.policies import Part
from codegen.spec.dtypes import DTYPES, DType
from codegen.spec.model import Instance, Kernel, SharedArray
from codegen.targets import ARCHS, WIDEST_ACCESS_BYTES

_STATIC_BYTES = 40 << 10  # of the 48 KiB that need no opting in; sums and the body's own take some too


class Reach(NamedTuple):
    """Indices on an axis of a shared array that a team is certain to use, with arguments that meet `when`."""

    axis: int
    first: Poly
    last: Poly
    when: Region


@dataclass(frozen=True)
class Shared:
    """An array in a block's shared memory. Compilers can tell static ones apart, but not dynamic ones."""

    name: str
    dtype: DType
    extents: tuple[Poly, ...]
    reaches: tuple[Reach, ...]
    static: bool = False

    def elements(self, scalars: dict[str, int]) -> int:
        """0 if that depends on other arguments."""
        known = all(extent.names <= scalars.keys() for extent in self.extents)
        return math.prod(max(extent.evaluate(scalars), 0) for extent in self.extents) if known else 0

    def bytes(self, scalars: dict[str, int]) -> int:
        size = self.elements(scalars) * self.dtype.size
        return size + -size % WIDEST_ACCESS_BYTES


def plan_shared(kernel: Kernel, instance: Instance, facts: BodyFacts, sizes: Sizes) -> tuple[Shared, ...]:
    arrays, total, most = [], 0, max(arch.shared_kib_per_block for arch in ARCHS.values())
    for given in kernel.shared:
        extents = tuple(sizes.read(extent, given.place) for extent in given.extents)
        array = Shared(
            given.name, instance.types.get(given.type) or DTYPES[given.type], extents, _reaches(given, extents, facts)
        )
        if (total := total + array.bytes({})) > most << 10:
            cause = f"the shared arrays take {total} bytes, but no GPU gives a block more than {most} KiB"
            raise SpecError(given.place, cause, "make them smaller")
        arrays.append(replace(array, static=array.bytes({}) > 0 and total <= _STATIC_BYTES))
    return tuple(arrays)


def _reaches(array: SharedArray, extents: tuple[Poly, ...], facts: BodyFacts) -> tuple[Reach, ...]:
    """Those that the launcher must check. One that is outside for any call is refused."""
    reaches = [
        Reach(axis, index.first, index.last, region)
        for access in facts.shared
        if access.array == array.name
        for region in access.flow.regions
        if not any(bound.loop for bound in region)
        for axis, index in enumerate(access.indices)
        if index
    ]
    doubtful = []
    for axis, first, last, when in dict.fromkeys(reaches):
        outside = (
            first if (first.constant or 0) < 0 else last if ((last - extents[axis] + 1).constant or 0) > 0 else None
        )
        if outside and not when:
            reached, extent = outside.spell(), extents[axis].spell()
            cause = f"the body reaches index {reached} on axis {axis} of '{array.name}', whose extent is {extent}"
            raise SpecError(array.place, cause, "make the two agree")
        if outside or None in (first.constant, (last - extents[axis]).constant):
            doubtful.append(Reach(axis, first, last, when))
    return tuple(doubtful)


def inner_loops(nest: Nest | Mapping) -> tuple[Inner, ...]:
    if not isinstance(nest, Mapping):
        return ()

    def spread(part: Part) -> Spread:
        return Spread.WARPS if part.field == "warp" or (nest.rows_of_warps and part.axis != "x") else Spread.THREADS

    return tuple(
        Inner(
            share.loop,
            share.policy.name,
            max(map(spread, share.policy.parts), default=Spread.NONE),
            all_take_part=share.policy.syncable or share.policy.mapping == "direct_unchecked",
            syncable=share.policy.syncable,
            rivals=frozenset(other.loop for other in nest.inner if other.policy.overlaps(share.policy)),
        )
        for share in nest.inner
    )

"""What a team kernel has besides its loops: shared memory, and barriers that all its threads must reach."""

import math
from dataclasses import dataclass, replace

from codegen.analysis.barriers import Inner, Spread
from codegen.analysis.poly import Poly
from codegen.analysis.sizes import Sizes
from codegen.errors import SpecError
from codegen.plan.levels import Share
from codegen.spec.dtypes import DTYPES, DType
from codegen.spec.model import Instance, Kernel
from codegen.targets import ARCHS, WIDEST_ACCESS_BYTES

_STATIC_BYTES = 40 << 10  # of the 48 KiB that need no opting in; sums and the body's own take some too


@dataclass(frozen=True)
class Shared:
    """An array in a block's shared memory. Compilers can tell static ones apart, but not dynamic ones."""

    name: str
    dtype: DType
    extents: tuple[Poly, ...]
    static: bool = False

    def elements(self, scalars: dict[str, int]) -> int:
        """0 if that depends on other arguments."""
        known = all(extent.names <= scalars.keys() for extent in self.extents)
        return math.prod(max(extent.evaluate(scalars), 0) for extent in self.extents) if known else 0

    def bytes(self, scalars: dict[str, int]) -> int:
        size = self.elements(scalars) * self.dtype.size
        return size + -size % WIDEST_ACCESS_BYTES


def plan_shared(kernel: Kernel, instance: Instance, sizes: Sizes) -> tuple[Shared, ...]:
    arrays, total, most = [], 0, max(arch.shared_kib_per_block for arch in ARCHS.values())
    for given in kernel.shared:
        extents = tuple(sizes.read(extent, given.place) for extent in given.extents)
        array = Shared(given.name, instance.types.get(given.type) or DTYPES[given.type], extents)
        if (total := total + array.bytes({})) > most << 10:
            cause = f"the shared arrays take {total} bytes, but no GPU gives a block more than {most} KiB"
            raise SpecError(given.place, cause, "make them smaller")
        arrays.append(replace(array, static=array.bytes({}) > 0 and total <= _STATIC_BYTES))
    return tuple(arrays)


def inner_loops(shares: tuple[Share, ...]) -> dict[str, Inner]:
    return {
        share.loop: Inner(
            share.loop,
            policy.name,
            max((Spread.WARPS if p.field == "warp" else Spread.THREADS for p in policy.parts), default=Spread.NONE),
            all_take_part=policy.syncable or policy.mapping == "direct_unchecked",
            syncable=policy.syncable,
            rivals=frozenset(other.loop for other in shares if other.policy.overlaps(policy)),
        )
        for share in shares
        for policy in [share.policy]
    }

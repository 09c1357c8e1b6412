"""A loop nest whose policies name the hardware's axes."""

import math
from dataclasses import dataclass
from functools import cached_property

from codegen.analysis.flow import Region
from codegen.analysis.poly import Poly
from codegen.plan.levels import Share
from codegen.plan.nest import Blocking
from codegen.plan.policies import AXES, LANE_BITS, Part, Policy

SLOTS = tuple(f"{unit}_{axis}" for unit in ("thread", "block") for axis in AXES)
_WARPS = (32, 64)
_MAX_NARROW_BLOCKS = 1 << 20  # times a block's threads, still leaves room in an int


@dataclass(frozen=True)
class Count:
    value: Poly
    in_warps: bool = False


@dataclass(frozen=True)
class Length:
    """Of one use of an inner loop: the size of a loop's tiles, an expression, or neither if it is unknown."""

    tile_of: str | None = None
    value: Poly | None = None
    when: tuple[Region, ...] = ()  # the arguments with which the body gets there, unless that is any


@dataclass(frozen=True)
class Mapping(Blocking):
    shares: tuple[Share, ...]
    tiles: dict[str, Poly]
    lengths: dict[str, tuple[Length, ...]]  # by inner loop
    counts: dict[str, Count | None]  # by slot
    threads: int | None = None  # in the largest block
    budget: int = 0  # the threads that a block's open counts grow to
    rows_of_warps: bool = False  # whether the threads along x fill whole warps

    @property
    def outer(self) -> list[Share]:
        return [share for share in self.shares if share.covers != "inner"]

    @property
    def inner(self) -> list[Share]:
        return [share for share in self.shares if share.covers == "inner"]

    @cached_property
    def parts(self) -> list[Part]:
        return [part for share in self.shares for part in share.policy.parts]

    @property
    def team_parts(self) -> list[Part]:
        """Those of a thread's rank in its block."""
        axes = {"x"} | {part.axis for part in self.parts if part.unit == "thread"}
        return [Part("thread", axis) for axis in sorted(axes)]

    @property
    def whole_warps(self) -> bool:
        return any(part.field != "all" and not part.mask for part in self.parts)

    @property
    def masked_threads(self) -> int:
        """How many threads along x give the masks all their values."""
        return 1 << max((part.mask.bit_length() for part in self.parts), default=0)

    @property
    def idle_bits(self) -> int:
        """Of a thread's number that no loop counts. Only threads in which they are 0 have work."""
        if self.inner or any(part.field == "lane" and not part.mask for part in self.parts):
            return 0
        return (LANE_BITS if self.whole_warps else self.masked_threads - 1) & ~sum(part.mask for part in self.parts)

    @property
    def narrow(self) -> bool:
        """Whether the grid's indices fit an int, if the box's do."""
        given = [self.counts[slot] for slot in SLOTS[3:]]
        return math.prod(n.value.constant or math.inf for n in given if n) <= _MAX_NARROW_BLOCKS

    @property
    def variable(self) -> bool:
        """Whether the launcher has a say in the block."""
        return not all((count := self.counts[slot]) and count.value.constant for slot in SLOTS[:3])

    def fixed(self, policy: Policy) -> bool:
        """Whether the compiler knows its count."""
        counts = [self.counts[part.slot] for part in policy.parts if part.counted]
        return all(count and count.value.constant for count in counts)

    def values(self, policy: Policy, warp: int) -> int:
        """How many the index of a fixed policy takes."""
        product = 1
        for part in policy.parts:
            count = self.counts[part.slot]
            if count is None or not part.counted:
                product *= part.values if part.mask else warp
            else:
                threads = (count.value.constant or 1) * (warp if count.in_warps else 1)
                product *= threads // (warp if part.field == "warp" else 1)
        return product

    def longest(self, share: Share) -> list[int | None]:
        """The most iterations that each use of a level has, where that is known now."""
        if share.covers == "tile":
            tile = self.tiles[share.loop].constant
            return [tile and tile // self.points[share.loop]]
        if share.covers != "inner":
            return [None]
        values = [self.tiles.get(one.tile_of or "", one.value) for one in self.lengths[share.loop]]
        return [value.constant if value else None for value in values]

    def strides(self, share: Share) -> bool:
        """Whether a thread may take several turns of a level."""
        enough = min(self.values(share.policy, warp) for warp in _WARPS) if self.fixed(share.policy) else 0
        return share.policy.mapping == "loop" and any(n is None or n > enough for n in self.longest(share))

    @property
    def unrolled_tiles(self) -> dict[str, int]:
        """The fixed tiles, if knowing that they are whole lets loops over them unroll."""
        gain = self.inner or any(s.covers == "tile" and self.strides(s) and self.fixed(s.policy) for s in self.shares)
        return {loop: tile.constant for loop, tile in self.tiles.items() if gain and tile.constant}

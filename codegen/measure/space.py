"""The schedules that a search may try. A key that the spec sets is never among them."""

import json
import math
from collections.abc import Iterable, Iterator
from itertools import product, zip_longest
from typing import Any

from codegen.plan.kernels import Entry, KernelPlan
from codegen.plan.staging import stageable
from codegen.targets import CUDA, REGISTERS_PER_UNIT, USUAL_THREADS, WIDEST_ACCESS_BYTES, Arch

Candidate = dict[str, Any]  # a schedule, as TOML has it

_POINTS = (1, 2, 4, 8)
_MAX_POINTS = 32
_THREADS = (256, 128, 64, 512)
_SHAPES = ((64, 2), (32, 4), (64, 4), (32, 8), (128, 2))
_PANELS = (32, 128)
_MARCHES = ((8, 1), (4, 0), (4, 1), (16, 1), (8, 0), (16, 2))  # length and prefetch
_MESH_MARCHES = (40, 80, 24)
_STAGED_SHAPES = ((32, 8), (64, 4), (128, 2))


def name_of(candidate: Candidate) -> str:
    return json.dumps(candidate, sort_keys=True, separators=(",", ":"))


class Space:
    def __init__(self, plan: KernelPlan, entry: Entry, arch: Arch) -> None:
        self.arch, self.order, self.problem = arch, entry.order, entry.problem
        self.given = plan.kernel.given_schedule(arch)
        self.fixed = set(self.given) | ({"block"} if plan.facts.counts_threads else set())
        self.defaults = [one for one in entry.variants_on(arch) if one.fast]
        rows = [name for name, footprint in plan.footprints.items() if footprint.contiguous_along(self.order[0])]
        self.element = max((entry.instance.dtypes[name].size for name in rows), default=WIDEST_ACCESS_BYTES)

    @property
    def closed(self) -> str | None:
        """Why there is nothing to search."""
        if not self.defaults:
            return "it has no arrays"
        if self.defaults[0].mapped:
            return "its policies, tiles or team fix its mapping"
        if self.defaults[0].rounds:
            return "a scan's tiles follow from its type"
        wanted = [*self.tiles(), *(near for own in self.own() for near in self.neighbours(own))]
        return None if any(wanted) else "its spec fixes its schedule"

    def _open(self, candidate: Candidate) -> Candidate:
        return {key: value for key, value in candidate.items() if key not in self.fixed}

    def _tile(self, vector_bytes: int, points: tuple[int, ...], threads: int) -> Candidate:
        loop_block = {loop: count for loop, count in zip(self.order, points, strict=False) if count > 1}
        bounds = {"min_blocks_per_sm": 1} if self.arch.vendor == CUDA and len(self.order) > 1 else {}
        most = (self.given.get("launch_bounds") or {}).get("max_threads", threads)
        keys = {"vector_bytes": vector_bytes or False, "loop_block": loop_block, "block": min(threads, most)}
        return self._open(keys | {"launch_bounds": bounds})

    def own(self) -> list[Candidate]:
        """The default's variants."""
        candidates = []
        for variant in self.defaults:
            widths = [tile.width * self.element for tile in variant.tiles.values() if tile.width > 1]
            points = tuple(variant.nest.points[loop] for loop in self.order)
            tile = self._tile(min(widths, default=0), points, variant.nest.threads or USUAL_THREADS)
            more: Candidate = {"skew": variant.skew.remainders, "staging": list(variant.staged), "block": variant.block}
            if march := variant.march:
                more |= {"march": {march.loop: march.length}, "prefetch": march.prefetch}
            candidates.append(self._changed(tile, {key: value for key, value in more.items() if value}))
        return candidates

    def tiles(self) -> list[Candidate]:
        """Every vector width with every tile, the default's first and then the most like them."""
        shapes = []
        for width in (0, *(width for width in (16, 8, 4) if width > self.element)):
            lead = max(width // self.element, 1)
            leads = [lead * count for count in (_POINTS[:3] if len(self.order) == 1 else _POINTS[:1])]
            for points in product(leads, *[_POINTS] * len(self.order[1:3])):
                if math.prod(points) <= max(_MAX_POINTS, leads[-1]):
                    shapes.append((width, points))
        usual = max(variant.nest.volume for variant in self.defaults)
        shapes.sort(key=lambda shape: abs(math.log2(math.prod(shape[1]) / usual)))
        tiles = [self._tile(width, points, 128 if math.prod(points) > 4 else 256) for width, points in shapes]
        return [*self.own(), *self._skews(), *self._stagings(), *tiles]

    def _skews(self) -> Iterator[Candidate]:
        """For the strides that dense arrays with as many rows as columns have."""
        width = WIDEST_ACCESS_BYTES // self.element
        for remainder in range(1, width) if width <= 4 and self.problem.reuse else ():
            skew = {loop: remainder**n % width for n, loop in enumerate(self.order[1:3], 1) if remainder**n % width}
            yield self._changed(self._tile(WIDEST_ACCESS_BYTES, (width, 2, 2), 128), {"skew": skew})

    def _stagings(self) -> Iterator[Candidate]:
        shared = [part.array.name for part in stageable(self.problem) if not part.private(self.order)]
        for shape in _STAGED_SHAPES if shared and self.order[1:] else [(USUAL_THREADS,)] if shared else ():
            block = dict(zip(self.order, shape, strict=False))
            yield self._changed(self._tile(0, (1, 4, 2), USUAL_THREADS), {"staging": shared, "block": block})

    def _changed(self, candidate: Candidate, change: Candidate) -> Candidate:
        """None removes a key."""
        return {key: value for key, value in (candidate | self._open(change)).items() if value is not None}

    def neighbours(self, candidate: Candidate) -> list[Candidate]:
        """Those that differ from it in one respect, the likeliest to gain first."""
        whole = self.given | candidate
        kinds = self._marches(whole), self._steps(whole), self._residencies(whole), self._hints(), self._orders()
        changed = (self._changed(candidate, change) for change in interleaved(kinds))
        return [one for one in changed if one != candidate]

    def _marches(self, schedule: Candidate) -> Iterator[Candidate]:
        for loop in [loop for loop in self.order[1:3] if loop in self.problem.reuse][-1:]:
            yield from ({"march": {loop: length}, "prefetch": ahead} for length, ahead in _MARCHES)
        if self.problem.levels:
            yield from ({"march": {self.problem.levels: length}} for length in _MESH_MARCHES)
        if "march" in schedule:
            yield {"march": None, "prefetch": None}

    def _steps(self, schedule: Candidate) -> Iterator[Candidate]:
        points = schedule.get("loop_block", {})
        for loop, factor in product(self.order[1:3] or self.order, (2, 0.5)):
            resized = points | {loop: int(points.get(loop, 1) * factor)}
            if resized[loop] and math.prod(resized.values()) <= _MAX_POINTS:
                yield {"loop_block": {loop: count for loop, count in resized.items() if count > 1}}

    def _residencies(self, schedule: Candidate) -> Iterator[Candidate]:
        block = schedule.get("block", USUAL_THREADS)
        yield from ({"block": threads} for threads in _THREADS)
        if self.arch.vendor == CUDA:
            threads = block if isinstance(block, int) else math.prod(block.values()) if isinstance(block, dict) else 0
            blocks = {1, *(REGISTERS_PER_UNIT // (threads * registers) for registers in (64, 96, 128) if threads)} - {0}
            yield from ({"launch_bounds": {"min_blocks_per_sm": count}} for count in sorted(blocks))
        else:
            yield from ({"launch_bounds": {"min_waves_per_eu": count}} for count in (1, 2, 4))
        yield {"launch_bounds": {}}

    def _hints(self) -> Iterator[Candidate]:
        once = [part for part in self.problem.tileable if part.private(self.order)]
        for parts in (once, [part for part in once if part.writes]):
            if parts:
                yield {"cache": {part.array.name: "streaming" for part in parts}}

    def _orders(self) -> Iterator[Candidate]:
        if len(self.order) > 1:
            yield from ({"block": dict(zip(self.order, shape, strict=False))} for shape in _SHAPES)
        if len(self.order) > 2:
            lead, rows, planes, *others = self.order
            yield {"block_order": [lead, planes, rows, *others]}
            yield from ({"panel": {rows: length}} for length in _PANELS)


def interleaved(lists: Iterable[Iterable[Candidate]]) -> Iterator[Candidate]:
    """The first of each, then the second of each, and so on."""
    return (one for group in zip_longest(*lists) for one in group if one is not None)

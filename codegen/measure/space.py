"""The schedules that a search may try. A key that the spec sets is never among them."""

import json
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from codegen.plan.library import Entry, KernelPlan
from codegen.targets import CUDA, REGISTERS_PER_UNIT, USUAL_THREADS, WIDEST_ACCESS_BYTES, Arch

Candidate = dict[str, Any]  # a schedule, as TOML has it

_POINTS = (1, 2, 4, 8)
_MAX_POINTS = 32
_THREADS = (64, 128, 256, 512)
_SHAPES = ((32, 4), (32, 8), (64, 2), (64, 4), (128, 2))
_PANELS = (32, 128)


def name_of(candidate: Candidate) -> str:
    return json.dumps(candidate, sort_keys=True, separators=(",", ":"))


class Space:
    def __init__(self, plan: KernelPlan, entry: Entry, arch: Arch) -> None:
        self.arch, self.order = arch, entry.order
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
        return (
            "its spec fixes its schedule"
            if self.fixed >= {"block", "loop_block", "vector_bytes", "launch_bounds", "block_order", "panel"}
            else None
        )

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
            candidates.append(self._tile(min(widths, default=0), points, variant.nest.threads or USUAL_THREADS))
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
        return self.own() + [
            self._tile(width, points, 128 if math.prod(points) > 4 else 256) for width, points in shapes
        ]

    def neighbours(self, candidate: Candidate) -> list[Candidate]:
        """Those that differ from it in one key other than its tile."""
        return [candidate | change for change in map(self._open, self._changes(candidate)) if change]

    def _changes(self, candidate: Candidate) -> Iterator[Candidate]:
        block = (self.given | candidate).get("block", USUAL_THREADS)
        yield from ({"block": threads} for threads in _THREADS)
        if self.arch.vendor == CUDA:
            threads = block if isinstance(block, int) else math.prod(block.values()) if isinstance(block, dict) else 0
            blocks = {1, *(REGISTERS_PER_UNIT // (threads * registers) for registers in (64, 96, 128) if threads)} - {0}
            yield from ({"launch_bounds": {"min_blocks_per_sm": count}} for count in sorted(blocks))
        else:
            yield from ({"launch_bounds": {"min_waves_per_eu": count}} for count in (1, 2, 4))
        yield {"launch_bounds": {}}
        if len(self.order) > 1:
            yield from ({"block": dict(zip(self.order, shape, strict=False))} for shape in _SHAPES)
        if len(self.order) > 2:
            lead, rows, planes, *others = self.order
            yield {"block_order": [lead, planes, rows, *others]}
            yield from ({"panel": {rows: length}} for length in _PANELS)

"""The schedule that a spec gives for one target, checked against that target's limits."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from codegen.analysis.poly import Poly
from codegen.analysis.sizes import Sizes
from codegen.errors import Place, SpecError
from codegen.spec.document import Cursor
from codegen.spec.model import Kernel, ScheduleTable
from codegen.spec.schema import CacheHint, Fusion, LaunchBounds, Schedule
from codegen.targets import ARCHS, MAX_THREADS_PER_BLOCK, USUAL_THREADS, WIDEST_ACCESS_BYTES, Arch, Vendor

MAX_POINTS_PER_THREAD = 1 << 16


@dataclass(frozen=True)
class Settings:
    vendor: Vendor
    arch: Arch | None
    places: dict[str, Cursor]
    fallback: Place  # for a key that the spec does not give
    team: bool
    templated: bool = False
    auto_block: bool = False
    any_block: int | None = None  # that many consecutive threads, whatever loops they span
    block: dict[str, tuple[Poly, ...]] | None = None  # a count for each of a loop's thread axes
    grid: dict[str, tuple[Poly, ...]] = field(default_factory=dict)
    tile: dict[str, Poly] = field(default_factory=dict)
    policy: dict[str, tuple[str, ...]] = field(default_factory=dict)
    loop_block: dict[str, int] | None = None
    launch_bounds: LaunchBounds | Literal[False] | None = None
    vector_bytes: int | Literal[False] | None = None
    block_order: list[str] | None = None
    panel: dict[str, int] | None = None
    skew: dict[str, int] | None = None
    march: dict[str, int] | None = None
    prefetch: int | None = None
    staging: list[str] = field(default_factory=list)
    cache: dict[str, CacheHint] = field(default_factory=dict)
    fusion: Fusion | Literal[False] | None = None
    steps_per_pass: int | None = None

    @property
    def blank(self) -> Settings:
        """For the same target, with no schedule."""
        return Settings(self.vendor, self.arch, {}, self.fallback, self.team)

    def refuse(self, key: str, cause: str, remedy: str, loop: str = "") -> SpecError:
        return SpecError(self.places[key][loop].place if key in self.places else self.fallback, cause, remedy)

    @property
    def target(self) -> str:
        return self.arch.name if self.arch else self.vendor.title

    @property
    def archs(self) -> list[Arch]:
        return [self.arch] if self.arch else [arch for arch in ARCHS.values() if arch.vendor == self.vendor]

    @property
    def mapped(self) -> bool:
        """Whether loops go to the hardware's axes by policies, instead of being numbered as one."""
        plain = all(len(counts) == 1 and counts[0].constant for counts in (self.block or {}).values())
        return bool(self.team or self.templated or self.policy or self.tile or self.grid) or not plain

    @property
    def fixed_block(self) -> dict[str, int]:
        """The threads along each loop, as far as they are known now."""
        return {loop: math.prod(count.constant or 1 for count in counts) for loop, counts in (self.block or {}).items()}

    @property
    def bounds(self) -> LaunchBounds:
        return self.launch_bounds or LaunchBounds()

    @property
    def streamed(self) -> list[str]:
        return [array for array, hint in self.cache.items() if hint == "streaming"]

    @property
    def binds_tiles(self) -> bool:
        """Whether the spec says how a thread's points are to be moved."""
        given = self.skew or self.march or self.staging or self.streamed
        return bool(given) or self.loop_block is not None or self.vector_bytes is not None

    def threads(self, default: int) -> int:
        if self.any_block:
            return self.any_block
        if self.block is not None and not self.team:  # a team's inner loops may count the same threads
            return math.prod(self.fixed_block.values())
        return min(default, self.bounds.max_threads or default)

    def resident_threads(self) -> int:
        """How many threads, at the least, must share a multiprocessor's registers."""
        threads = self.bounds.max_threads or self.threads(USUAL_THREADS)
        blocks = threads * (self.bounds.min_blocks_per_sm or 1)
        return max(blocks, 128 * (self.bounds.min_waves_per_eu or 1))

    def check_prefetch(self) -> None:
        if self.prefetch and not self.march:
            raise self.refuse("prefetch", "'prefetch' counts the steps of a march, and there is none", "add 'march'")

    def check_threads(self, threads: int, key: str = "block", need: str = "the block has") -> None:
        limit = f"a block has at most {MAX_THREADS_PER_BLOCK}"
        if threads > MAX_THREADS_PER_BLOCK:
            raise self.refuse(key, f"{need} {threads} threads, but {limit}", "make it smaller")
        most = self.bounds.max_threads
        if most and most > MAX_THREADS_PER_BLOCK:
            raise self.refuse("launch_bounds", f"max_threads is {most}, but {limit}", "lower it")
        if most and most < threads:
            cause = f"max_threads is {most}, but {need} {threads} threads"
            raise self.refuse("launch_bounds", cause, "raise it, or leave it out")


def settings_for(kernel: Kernel, vendor: Vendor, sizes: Sizes) -> list[Settings]:
    """One for each architecture that has an override, then the one for the vendor's other devices."""
    archs = [arch for arch in ARCHS.values() if arch.vendor == vendor and arch.name in kernel.schedules]
    return [merged(kernel, vendor, arch, sizes) for arch in (*archs, None)]


def merged(kernel: Kernel, vendor: Vendor, arch: Arch | None, sizes: Sizes, *more: ScheduleTable) -> Settings:
    values, places = {}, {}
    for table in (*kernel.schedules_for(vendor, arch), *more):
        for key in table.settings.model_fields_set & Schedule.model_fields.keys():
            values[key], places[key] = getattr(table.settings, key), table.at[key]
    if values.get("block") == "auto":
        values |= {"block": None, "auto_block": True}
    if isinstance(values.get("block"), int):
        values |= {"block": None, "any_block": values["block"]}
    for key in ("block", "grid", "tile", "policy"):
        if values.get(key):
            values[key] = {loop: _read(key, one, places[key][loop].place, sizes) for loop, one in values[key].items()}
    settings = Settings(vendor, arch, places, kernel.place, bool(kernel.team), kernel.templated, **values)
    if kernel.templated:
        _check_templated(settings)
    _check(settings, kernel)
    return settings


def _read(key: str, given: Any, place: Place, sizes: Sizes) -> object:
    if key == "tile":
        return sizes.read(given, place)
    listed = given if isinstance(given, list) else [given]
    return tuple(listed if key == "policy" else (sizes.read(one, place) for one in listed))


def _check_templated(settings: Settings) -> None:
    for key in sorted(settings.places.keys() - {"block", "grid", "policy", "launch_bounds"}):
        raise settings.refuse(key, f"a template does its own '{key}'", "keep to block, grid, policy and launch_bounds")
    if not settings.block or not all(count.constant for counts in settings.block.values() for count in counts):
        remedy = "give numbers by loop, such as schedule.block = { i = 32, j = 8 }"
        raise settings.refuse("block", "a template needs its block when it is rendered", remedy)


def _check(settings: Settings, kernel: Kernel) -> None:
    settings.check_threads(settings.threads(1))
    if (points := math.prod((settings.loop_block or {}).values())) > MAX_POINTS_PER_THREAD:
        cause = f"loop_block gives a thread {points} points"
        raise settings.refuse("loop_block", cause, f"keep to {MAX_POINTS_PER_THREAD}")
    if settings.vector_bytes and settings.vector_bytes not in (2, 4, 8, WIDEST_ACCESS_BYTES):
        cause = f"no access is {settings.vector_bytes} bytes wide"
        raise settings.refuse("vector_bytes", cause, "use 2, 4, 8, 16 or false")
    if settings.block_order is not None and sorted(settings.block_order) != sorted(kernel.loops):
        cause = "block_order does not name each loop once"
        raise settings.refuse("block_order", cause, f"list {', '.join(kernel.loops)}, the fastest first")
    for key in ("block_order", "panel", "skew", "march", "staging"):
        if settings.mapped and getattr(settings, key):
            cause = f"'{key}' cannot hold where policies, tiles or a grid give each loop its axes"
            order = "; blocks run along x first, then y, then z" if key in ("block_order", "panel") else ""
            raise settings.refuse(key, cause, f"leave it out{order}")
    if settings.mapped and settings.any_block:
        raise settings.refuse("block", "under policies, a block's threads belong to loops", "give a table by loop")
    for key in ("loop_block", "vector_bytes"):
        if settings.team and getattr(settings, key):
            raise settings.refuse(key, f"a team kernel has no '{key}'", "give its teams several points with 'tile'")
    if len(settings.march or ()) > 1 or max((settings.march or {}).values(), default=0) > MAX_POINTS_PER_THREAD:
        remedy = f"give one loop, and at most {MAX_POINTS_PER_THREAD} points"
        raise settings.refuse("march", "a thread marches along one loop", remedy)
    if not kernel.stages:
        settings.check_prefetch()
    for key in (
        ("march", "skew", "vector_bytes", "auto_block", "any_block") if settings.staging and not kernel.stages else ()
    ):
        if getattr(settings, key):
            what = "a block that is no table by loop" if key.endswith("block") else f"'{key}'"
            raise settings.refuse("staging", f"staging does not go with {what}", "leave one of them out")

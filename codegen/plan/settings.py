"""The schedule that a spec gives for one target, checked against that target's limits."""

import math
from dataclasses import dataclass
from typing import Literal

from codegen.errors import SpecError
from codegen.spec.document import Cursor
from codegen.spec.model import Kernel
from codegen.spec.schema import LaunchBounds, Schedule
from codegen.targets import ARCHS, MAX_THREADS_PER_BLOCK, WIDEST_ACCESS_BYTES, Arch, Vendor

MAX_POINTS_PER_THREAD = 1 << 16


@dataclass(frozen=True)
class Settings:
    vendor: Vendor
    arch: Arch | None
    places: dict[str, Cursor]
    block: dict[str, int] | None = None
    loop_block: dict[str, int] | None = None
    launch_bounds: LaunchBounds | Literal[False] | None = None
    vector_bytes: int | Literal[False] | None = None
    block_order: list[str] | None = None
    panel: dict[str, int] | None = None

    def refuse(self, key: str, cause: str, remedy: str) -> SpecError:
        return SpecError(self.places[key].place, cause, remedy)

    @property
    def bounds(self) -> LaunchBounds:
        return self.launch_bounds or LaunchBounds()

    @property
    def residency(self) -> int | None:
        """The second argument of `__launch_bounds__`, which means something else to each vendor."""
        value: int | None = getattr(self.bounds, self.vendor.residency_key)
        return value

    def threads(self, default: int) -> int:
        if self.block is not None:
            return math.prod(self.block.values())
        return min(default, self.bounds.max_threads or default)

    def resident_threads(self) -> int:
        """How many threads, at the least, must share a multiprocessor's registers."""
        threads = self.bounds.max_threads or self.threads(256)
        blocks = threads * (self.bounds.min_blocks_per_sm or 1)
        return max(blocks, 128 * (self.bounds.min_waves_per_eu or 1))


def settings_for(kernel: Kernel, vendor: Vendor) -> list[Settings]:
    """One for each architecture that has an override, then the one for the vendor's other devices."""
    archs = [arch for arch in ARCHS.values() if arch.vendor == vendor and arch.name in kernel.schedules]
    return [_merged(kernel, vendor, arch) for arch in (*archs, None)]


def _merged(kernel: Kernel, vendor: Vendor, arch: Arch | None) -> Settings:
    values, places = {}, {}
    for target in ("", vendor.name, *([arch.name] if arch else [])):
        if table := kernel.schedules.get(target):
            for key in table.settings.model_fields_set & Schedule.model_fields.keys():
                values[key], places[key] = getattr(table.settings, key), table.at[key]
    settings = Settings(vendor, arch, places, **values)
    _check(settings, kernel)
    return settings


def _check(settings: Settings, kernel: Kernel) -> None:
    limit = f"a block has at most {MAX_THREADS_PER_BLOCK}"
    threads, most = settings.threads(1), settings.bounds.max_threads
    if threads > MAX_THREADS_PER_BLOCK:
        raise settings.refuse("block", f"the block has {threads} threads, but {limit}", "make it smaller")
    if most and most > MAX_THREADS_PER_BLOCK:
        raise settings.refuse("launch_bounds", f"max_threads is {most}, but {limit}", "lower it")
    if most and most < threads:
        cause = f"max_threads is {most}, but the block has {threads} threads"
        raise settings.refuse("launch_bounds", cause, "raise it, or leave it out")
    if (points := math.prod((settings.loop_block or {}).values())) > MAX_POINTS_PER_THREAD:
        cause = f"loop_block gives a thread {points} points"
        raise settings.refuse("loop_block", cause, f"keep to {MAX_POINTS_PER_THREAD}")
    if settings.vector_bytes and settings.vector_bytes not in (2, 4, 8, WIDEST_ACCESS_BYTES):
        cause = f"no access is {settings.vector_bytes} bytes wide"
        raise settings.refuse("vector_bytes", cause, "use 2, 4, 8, 16 or false")
    if settings.block_order is not None and sorted(settings.block_order) != sorted(kernel.loops):
        cause = "block_order does not name each loop once"
        raise settings.refuse("block_order", cause, f"list {', '.join(kernel.loops)}, the fastest first")


def check_residency(settings: Settings, threads: int) -> None:
    """A compiler drops a bound that its target cannot meet, so one that no target can is refused here."""
    if (wanted := settings.residency) is None:
        return
    archs = [settings.arch] if settings.arch else [arch for arch in ARCHS.values() if arch.vendor == settings.vendor]
    most = max(
        min(arch.blocks_per_unit, arch.warps_per_unit // math.ceil(threads / arch.warp))
        if arch.blocks_per_unit
        else arch.warps_per_unit
        for arch in archs
    )
    if wanted > most:
        target = settings.arch.name if settings.arch else settings.vendor.title
        cause = f"{settings.vendor.residency_key} is {wanted}, but {target} holds at most {most}"
        raise settings.refuse("launch_bounds", f"{cause} with blocks of {threads} threads", "lower it")

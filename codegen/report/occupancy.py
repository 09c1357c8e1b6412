"""How many blocks of a kernel one unit of a GPU holds, and what stops it from holding more."""

import math
from dataclasses import dataclass

from codegen.report.resources import Resources
from codegen.targets import REGISTERS_PER_UNIT, SCHEDULERS_PER_UNIT, USUAL_THREADS, Arch

_REGISTERS_PER_SCHEDULER = REGISTERS_PER_UNIT // SCHEDULERS_PER_UNIT  # NVIDIA's, which go to a warp 256 at a time
_REGISTER_GRANULE = 256
_BLOCK_STEP = 64


@dataclass(frozen=True)
class Occupancy:
    blocks: int
    warps: int
    max_warps: int
    fraction: float
    limited_by: tuple[str, ...]


def _round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


def occupancy(arch: Arch, used: Resources, threads: int, dynamic_shared: int) -> Occupancy:
    warps = math.ceil(threads / arch.warp)
    limits = {"warps": arch.warps_per_unit // warps}
    if used.waves_per_eu is None or warps > 1:  # on AMD the limit is the barriers, and one wave needs none
        limits["blocks"] = arch.blocks_per_unit
    if shared := used.static_shared_bytes + dynamic_shared:
        taken = _round_up(shared + arch.reserved_shared, arch.shared_granule)
        fits = shared <= arch.shared_kib_per_block << 10
        limits["shared memory"] = (arch.shared_kib_per_unit << 10) // taken if fits else 0
    per_warp = _round_up(max(used.registers, 1) * arch.warp, _REGISTER_GRANULE)
    by_registers = (used.waves_per_eu or _REGISTERS_PER_SCHEDULER // per_warp) * SCHEDULERS_PER_UNIT // warps
    if by_registers < min(limits.values()):
        limits["registers"] = by_registers
    blocks = min(limits.values())
    causes = () if blocks * warps == arch.warps_per_unit else tuple(key for key in limits if limits[key] == blocks)
    return Occupancy(blocks, blocks * warps, arch.warps_per_unit, blocks * warps / arch.warps_per_unit, causes)


def best_block(arch: Arch, builds: dict[int, Resources], dynamic_shared: int) -> tuple[int, int]:
    """The build and the threads that a launcher finds for `block = "auto"`."""
    fewest = builds[min(builds)].local_bytes
    options = [
        (build, threads)
        for build, used in builds.items()
        if used.local_bytes <= fewest
        for threads in range(min(_BLOCK_STEP, build), build + 1, _BLOCK_STEP)
    ]

    def merit(option: tuple[int, int]) -> tuple[int, int]:
        build, threads = option
        return threads * occupancy(arch, builds[build], threads, dynamic_shared).blocks, -abs(threads - USUAL_THREADS)

    return max(options, key=merit)

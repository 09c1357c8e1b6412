"""What differs between vendors and architectures, as data."""

from dataclasses import dataclass

MAX_THREADS_PER_BLOCK = 1024
MAX_PARAMETER_BYTES = 4096
WIDEST_ACCESS_BYTES = 16


@dataclass(frozen=True)
class Vendor:
    name: str  # also the prefix of the runtime's functions
    title: str
    suffix: str
    runtime_header: str
    half_header: str
    residency_key: str  # the launch bound that is the attribute's second argument
    max_block: tuple[int, int, int]
    max_grid: tuple[int, int, int]
    tile_registers: int  # how many a thread's tiles may take before its compiler starts to spill


CUDA = Vendor(
    name="cuda",
    title="CUDA",
    suffix="cu",
    runtime_header="cuda_runtime.h",
    half_header="cuda_fp16.h",
    residency_key="min_blocks_per_sm",
    max_block=(1024, 1024, 64),
    max_grid=(2**31 - 1, 65535, 65535),
    tile_registers=224,
)
HIP = Vendor(
    name="hip",
    title="HIP",
    suffix="hip",
    runtime_header="hip/hip_runtime.h",
    half_header="hip/hip_fp16.h",
    residency_key="min_waves_per_eu",
    max_block=(1024, 1024, 1024),
    max_grid=(2**31 - 1,) * 3,
    tile_registers=160,
)
VENDORS = {vendor.name: vendor for vendor in (CUDA, HIP)}


@dataclass(frozen=True)
class Arch:
    """One architecture. A unit is a multiprocessor on NVIDIA and an execution unit (SIMD) on AMD."""

    name: str
    vendor: Vendor
    warp: int
    warps_per_unit: int
    blocks_per_unit: int | None = None  # AMD has no such limit for each execution unit


ARCHS = {
    arch.name: arch
    for arch in (
        Arch("sm_70", CUDA, 32, 64, 32),
        Arch("sm_75", CUDA, 32, 32, 16),
        Arch("sm_80", CUDA, 32, 64, 32),
        Arch("sm_86", CUDA, 32, 48, 16),
        Arch("sm_87", CUDA, 32, 48, 16),
        Arch("sm_89", CUDA, 32, 48, 24),
        Arch("sm_90", CUDA, 32, 64, 32),
        Arch("sm_100", CUDA, 32, 64, 32),
        Arch("sm_103", CUDA, 32, 64, 32),
        Arch("sm_120", CUDA, 32, 48, 24),
        Arch("gfx906", HIP, 64, 10),
        Arch("gfx908", HIP, 64, 10),
        Arch("gfx90a", HIP, 64, 8),
        Arch("gfx940", HIP, 64, 8),
        Arch("gfx942", HIP, 64, 8),
        Arch("gfx950", HIP, 64, 8),
        Arch("gfx1030", HIP, 32, 16),
        Arch("gfx1100", HIP, 32, 16),
        Arch("gfx1201", HIP, 32, 16),
        Arch("gfx1250", HIP, 32, 16),
    )
}

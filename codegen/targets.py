"""What differs between vendors and architectures, as data."""

from dataclasses import dataclass

MAX_THREADS_PER_BLOCK = 1024
MAX_PARAMETER_BYTES = 4096
WIDEST_ACCESS_BYTES = 16
REGISTERS_PER_UNIT = 65_536  # NVIDIA's
SCHEDULERS_PER_UNIT = 4  # each has its own registers; AMD calls them execution units, or SIMDs
USUAL_THREADS = 256  # the largest block that costs a thread no registers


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
    max_threads_per_axis: int  # of the grid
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
    max_threads_per_axis=2**63 - 1,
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
    max_threads_per_axis=2**32 - 1,
    tile_registers=160,
)
VENDORS = {vendor.name: vendor for vendor in (CUDA, HIP)}


@dataclass(frozen=True)
class Arch:
    """One architecture. A unit is what a block's warps share: a multiprocessor, or AMD's compute unit or WGP."""

    name: str
    vendor: Vendor
    warp: int
    warps_per_unit: int
    blocks_per_unit: int
    shared_kib_per_unit: int
    shared_kib_per_block: int
    shared_granule: int  # bytes
    reserved_shared: int = 0  # bytes that the driver adds to each block's
    engine: str | None = None  # that copies between global and shared memory while the threads go on


# From cuda_occupancy.h, the CUDA programming guide and LLVM's AMDGPU back end.
ARCHS = {
    arch.name: arch
    for arch in (
        Arch("sm_70", CUDA, 32, 64, 32, 96, 96, 256),
        Arch("sm_75", CUDA, 32, 32, 16, 64, 64, 256),
        Arch("sm_80", CUDA, 32, 64, 32, 164, 163, 128, 1024),
        Arch("sm_86", CUDA, 32, 48, 16, 100, 99, 128, 1024),
        Arch("sm_87", CUDA, 32, 48, 16, 164, 163, 128, 1024),
        Arch("sm_89", CUDA, 32, 48, 24, 100, 99, 128, 1024),
        Arch("sm_90", CUDA, 32, 64, 32, 228, 227, 128, 1024, "tma"),
        Arch("sm_100", CUDA, 32, 64, 32, 228, 227, 128, 1024, "tma"),
        Arch("sm_103", CUDA, 32, 64, 32, 228, 227, 128, 1024, "tma"),
        Arch("sm_120", CUDA, 32, 48, 24, 100, 99, 128, 1024, "tma"),
        Arch("gfx906", HIP, 64, 40, 16, 64, 64, 512),
        Arch("gfx908", HIP, 64, 40, 16, 64, 64, 512),
        Arch("gfx90a", HIP, 64, 32, 16, 64, 64, 512),
        Arch("gfx940", HIP, 64, 32, 16, 64, 64, 512),
        Arch("gfx942", HIP, 64, 32, 16, 64, 64, 512),
        Arch("gfx950", HIP, 64, 32, 16, 160, 160, 1280),
        Arch("gfx1030", HIP, 32, 64, 32, 128, 64, 512),
        Arch("gfx1100", HIP, 32, 64, 32, 128, 64, 512),
        Arch("gfx1201", HIP, 32, 64, 32, 128, 64, 512),
        Arch("gfx1250", HIP, 32, 64, 16, 320, 320, 2048, engine="tdm"),
    )
}

"""Launch bounds: what each build of a kernel promises its compiler."""

import math
from dataclasses import dataclass

from codegen.plan.settings import Settings
from codegen.targets import CUDA, MAX_THREADS_PER_BLOCK, SCHEDULERS_PER_UNIT, USUAL_THREADS, Arch


@dataclass(frozen=True)
class Bounds:
    builds: tuple[int, ...]  # the largest block of each
    declared: bool = True
    residency: int | None = None  # the attribute's second argument, which means something else to each vendor


def plan_bounds(settings: Settings, threads: int | None, *, blocks: int | None = None) -> Bounds:
    """`threads` is the largest block, if that is known now. `blocks` is how many the default wants on an SM.

    Bounds of 1024 threads cap the registers. So a kernel whose blocks may be that large is built twice.
    """
    most = settings.bounds.max_threads or threads
    if settings.launch_bounds is False:
        return Bounds((most or MAX_THREADS_PER_BLOCK,), declared=False)
    key = settings.vendor.residency_key
    wanted: int | None = getattr(settings.bounds, key)
    if most is None:
        if wanted:
            cause = f"{key} needs a largest block, which here is not known before the launch"
            raise settings.refuse("launch_bounds", cause, "add max_threads")
        return Bounds((USUAL_THREADS, MAX_THREADS_PER_BLOCK))
    # A compiler drops a bound that its target cannot meet, so one that no target can is refused here.
    if wanted and wanted > (possible := max(_most_resident(arch, most) for arch in settings.archs)):
        cause = f"{key} is {wanted}, but {settings.target} holds at most {possible} with blocks of {most} threads"
        raise settings.refuse("launch_bounds", cause, "lower it")
    if settings.vendor == CUDA and settings.launch_bounds is None and (settings.march or not settings.places):
        wanted = blocks  # told how few are enough, ptxas loads a whole tile at once instead of saving registers
    return Bounds((most,), residency=wanted)


def _most_resident(arch: Arch, threads: int) -> int:
    if arch.vendor == CUDA:
        return min(arch.blocks_per_unit, arch.warps_per_unit // math.ceil(threads / arch.warp))
    return arch.warps_per_unit // SCHEDULERS_PER_UNIT

"""Puts the plan and the compiler's figures together: a row for each variant and architecture."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from codegen.errors import CodegenError, suggest
from codegen.pipeline import Revision, generate
from codegen.plan.kernels import Entry
from codegen.plan.library import Library
from codegen.plan.mapping import SLOTS, Count, Mapping
from codegen.plan.problem import Problem
from codegen.plan.stages.bricks import Bricks
from codegen.plan.stages.columns import Columns
from codegen.plan.stages.launches import Scheme
from codegen.plan.stages.routes import Route
from codegen.plan.stages.strips import Strips
from codegen.plan.variant import Variant
from codegen.report.coalescing import coalescing
from codegen.report.occupancy import Occupancy, best_block, occupancy
from codegen.report.resources import Resources, compile_resources, find
from codegen.runtime.build import require_compiler
from codegen.targets import MAX_THREADS_PER_BLOCK, Arch


@dataclass(frozen=True, kw_only=True)
class Row:
    kernel: str
    variant: str
    arch: str
    runs_when: tuple[str, ...]
    policies: dict[str, str] = field(default_factory=dict)
    tiles: dict[str, str] = field(default_factory=dict)
    block: tuple[str, ...] = ()
    points_per_thread: dict[str, int] = field(default_factory=dict)
    in_registers: tuple[str, ...] = ()
    in_shared_memory: tuple[str, ...] = ()
    streamed: tuple[str, ...] = ()
    skew: dict[str, int] = field(default_factory=dict)
    march: dict[str, int] = field(default_factory=dict)
    prefetch: int = 0
    reasons: tuple[str, ...] = ()
    threads: int
    threads_exact: bool = True  # else the most that the launcher may choose
    launch_bounds: tuple[int, ...]
    registers: int
    scalar_registers: int | None
    spill_bytes: int
    local_bytes: int
    shared_bytes: int
    missing_args: tuple[str, ...] = ()  # whose share of shared memory is left out
    occupancy: Occupancy
    accesses: dict[str, str] = field(default_factory=dict)


def report(spec_path: Path, archs: list[Arch], scalars: dict[str, int], revise: Revision | None = None) -> list[Row]:
    """`scalars` are the values of arguments that sizes depend on."""
    library, files = generate(spec_path, revise)
    known = {arg.name for kernel in library.spec.kernels for arg in kernel.args if not arg.in_memory}
    known |= {stage.sweep.loop for kernel in library.spec.kernels for stage in kernel.stages if stage.sweep}
    for name in scalars.keys() - known:
        raise CodegenError(f"{spec_path}: no kernel has a scalar '{name}'; {suggest(name, sorted(known))}")
    for arch in archs:
        require_compiler(arch.vendor.name, f"a report for {arch.name}")
    with ThreadPoolExecutor() as pool:
        compiled = list(pool.map(partial(compile_resources, library, files, spec_path), archs))
    return [row for pair in zip(archs, compiled, strict=True) for row in _rows(library, *pair, scalars)]


def _rows(library: Library, arch: Arch, compiled: dict[str, Resources], scalars: dict[str, int]) -> Iterator[Row]:
    for plan in library.kernels:
        for entry in plan.entries:
            if plan.program:
                yield from _stage_rows(entry, arch, compiled, scalars)
            else:
                for variant in (*entry.variants_on(arch), *entry.batch.get(arch.vendor.name, ())):
                    yield from _builds(entry, entry.problem, variant, arch, compiled, scalars)
    for moving in library.transfers:
        for instance in moving.transfer.instances:
            for mover in moving.movers_on(arch):
                used = find(compiled, instance.name, mover.name, None)
                yield Row(
                    kernel=instance.name,
                    variant=mover.name,
                    arch=arch.name,
                    runs_when=(mover.runs_when,),
                    threads=mover.threads,
                    launch_bounds=(mover.threads,),
                    **_figures(arch, used, mover.threads, 0),
                )


def _stage_rows(entry: Entry, arch: Arch, compiled: dict[str, Resources], given: dict[str, int]) -> Iterator[Row]:
    """`given` may have the height of columns, under their loop's name."""
    routes = entry.routes_on(arch)
    for route in routes:
        conditions = list(_route_conditions(route, last=len(routes) > 1 and route is routes[-1]))
        for launch, variant in [(one, variant) for one in route.launches for variant in one.variants]:
            scheme = launch.schemes.get(variant.name)
            shared = scheme.shared_bytes if isinstance(scheme, Strips | Bricks) else 0
            if isinstance(scheme, Columns):
                shared = scheme.level_bytes(launch.problem) * given.get(scheme.loop, 0) * (variant.nest.threads or 0)
            for row in _builds(entry, launch.problem, variant, arch, compiled, given, shared):
                when = (*conditions, *(row.runs_when if launch.variants[1:] else ()))
                yield _in_scheme(replace(row, runs_when=tuple(dict.fromkeys(when))), scheme)


def _in_scheme(row: Row, scheme: Scheme | None) -> Row:
    if isinstance(scheme, Bricks):
        accesses = row.accesses | {name: "coalesced" for pair in scheme.fed for name in pair}
        return replace(row, points_per_thread={}, accesses=accesses, in_shared_memory=tuple(scheme.sizes))
    if isinstance(scheme, Strips):
        moved = [*scheme.pipeline.inputs, *scheme.pipeline.stored]
        accesses = row.accesses | {field.array.name: "coalesced" for field in moved}
        return replace(row, points_per_thread=scheme.points, accesses=accesses, prefetch=scheme.prefetch)
    if isinstance(scheme, Columns):
        return replace(
            row,
            points_per_thread={},
            in_shared_memory=tuple(one.name for one in scheme.shared),
            missing_args=(scheme.loop,) if scheme.shared and not row.shared_bytes else (),
            accesses=row.accesses | dict.fromkeys(scheme.turned_arrays, "coalesced"),
            prefetch=scheme.prefetch,
        )
    return row


def _route_conditions(route: Route, *, last: bool) -> Iterator[str]:
    if last:
        yield "no fused form can"
    if route.small:
        yield "the box is small"
    if route.max_points:
        yield f"the box has at most {route.max_points} points"
    if route.on_chip:
        yield "its columns fit in shared memory"
    if route.fast:
        yield from ("rows are contiguous", "nothing that is written overlaps")


def _figures(arch: Arch, used: Resources, threads: int, dynamic_shared: int) -> dict[str, Any]:
    return {
        "registers": used.registers,
        "scalar_registers": used.scalar_registers,
        "spill_bytes": used.spill_bytes,
        "local_bytes": used.local_bytes,
        "shared_bytes": used.static_shared_bytes + dynamic_shared,
        "occupancy": occupancy(arch, used, threads, dynamic_shared),
    }


def _builds(
    entry: Entry,
    problem: Problem,
    variant: Variant,
    arch: Arch,
    compiled: dict[str, Resources],
    given: dict[str, int],
    shared: int = 0,
) -> Iterator[Row]:
    bounds, nest, name = variant.bounds, variant.nest, entry.instance.name
    builds = {most: find(compiled, name, variant.label, most if bounds.builds[1:] else None) for most in bounds.builds}
    shared += sum(array.bytes(given) for array in entry.shared if not array.static)
    exact = _exact_threads(variant, arch, given)
    if variant.auto_block:
        launches = [best_block(arch, builds, shared)]
    elif exact:
        launches = [(next((most for most in builds if most >= exact), max(builds)), exact)]
    else:
        launches = [(most, most) for most in builds]
    extents = [extent for array in entry.shared for extent in array.extents]
    for build, threads in launches:
        yield Row(
            kernel=name,
            variant=variant.label,
            arch=arch.name,
            runs_when=tuple(_conditions(variant)),
            policies={share.label: share.policy.name for share in nest.shares} if isinstance(nest, Mapping) else {},
            tiles={loop: size.spell() for loop, size in nest.tiles.items()} if isinstance(nest, Mapping) else {},
            block=tuple(_count(nest.counts[slot]) for slot in SLOTS[:3]) if isinstance(nest, Mapping) else (),
            points_per_thread={loop: nest.points[loop] for loop in problem.kernel.loops},
            in_registers=tuple(variant.tiles),
            in_shared_memory=tuple(variant.staged),
            streamed=tuple(name for name, tile in variant.tiles.items() if tile.streamed),
            skew=variant.skew.remainders,
            march={variant.march.loop: variant.march.length} if variant.march else {},
            prefetch=variant.march.prefetch if variant.march else 0,
            reasons=variant.reasons,
            threads=threads,
            threads_exact=bool(exact) or (variant.auto_block and not variant.mapped),
            launch_bounds=tuple(filter(None, (build, bounds.residency))) if bounds.declared else (),
            missing_args=tuple(sorted({name for extent in extents for name in extent.names} - given.keys())),
            accesses=coalescing(problem, variant),
            **_figures(arch, builds[build], threads, shared),
        )


def _count(count: Count | None) -> str:
    return "open" if count is None else count.value.spell() + " warps" * count.in_warps


def _exact_threads(variant: Variant, arch: Arch, scalars: dict[str, int]) -> int | None:
    if not isinstance(variant.nest, Mapping):
        return variant.nest.threads
    counts = [variant.nest.counts[slot] for slot in SLOTS[:3]]
    if not all(count and count.value.names <= scalars.keys() for count in counts):
        return None
    threads = math.prod(n.value.evaluate(scalars) * (arch.warp if n.in_warps else 1) for n in counts if n)
    if not 1 <= threads <= MAX_THREADS_PER_BLOCK:
        raise CodegenError(f"these arguments give a block {threads} threads; keep to 1 to {MAX_THREADS_PER_BLOCK}")
    return threads


def _conditions(variant: Variant) -> Iterator[str]:
    if variant.batch:
        yield "a plan of many boxes runs"
    if not variant.fast:
        yield "no other variant can"
        return
    if variant.small:
        yield "the box is small or its rows are short"
    if variant.max_points:
        yield f"the box has at most {variant.max_points} points"
    aligned = " and aligned but for their skew" if variant.skew.remainders else " and aligned"
    yield f"rows are contiguous{aligned if variant.needs_alignment else ''}"
    yield "nothing that is written overlaps"

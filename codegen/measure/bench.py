"""`codegen bench`: times entry points as `emit` would write them."""

import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from codegen import output
from codegen.errors import CodegenError
from codegen.measure.device import Device
from codegen.measure.program import run_program
from codegen.measure.records import Log, Record, read_logs
from codegen.measure.request import Job
from codegen.plan.library import plan_library
from codegen.render import render
from codegen.runtime.build import cache_folder, include_folder, make
from codegen.spec.model import Spec

SIZES = ["4MiB", "32MiB", "300MiB,odd", "1GiB"]
_PATIENCE = 300  # seconds for one entry point


@dataclass(frozen=True)
class Timing:
    """A size that could not be timed has the reason, and no figures."""

    kernel: str
    box: str
    points: int
    bytes: int
    variant: str | None = None
    ms: float | None = None
    gb_per_s: float | None = None
    roof_fraction: float | None = None
    skipped: str | None = None


@dataclass(frozen=True)
class Benchmark:
    device: str
    roof_gb_per_s: float
    timings: list[Timing]


def bench(spec: Spec, spec_path: Path, jobs: list[Job], device: Device) -> Benchmark:
    kernels = {job.kernel.name: job.kernel for job in jobs}
    library = plan_library(spec.only(*kernels.values()))
    files, include = output.stamp(spec, render(library)), include_folder(library, spec_path)
    folder, program = cache_folder(spec.name, files, device.settings, include), device.built(f"{spec.name}_test")
    with FileLock(folder.with_suffix(".lock")):
        output.write(folder, spec.name, files, force=True)
        make(folder, program, *device.settings, include=include)
        logs = [_run(folder / program, jobs[0])]
        logs += [_run(folder / program, job, f"roof={logs[0].roof}") for job in jobs[1:]]
    roof = logs[0].roof
    return Benchmark(logs[0].device, round(roof / 1e9, 1), [_timing(one, roof) for log in logs for one in log.defaults])


def _run(program: Path, job: Job, *more: str) -> Log:
    with TemporaryDirectory() as inputs:
        job.write_files(Path(inputs))
        command = [str(program), "--records", *job.words, *more]
        try:
            printed = run_program(command, Path(inputs), job.instance.name, _PATIENCE)
        except subprocess.TimeoutExpired:
            cause = f"timing {job.instance.name} did not end in {_PATIENCE} seconds"
            raise CodegenError(f"{cause}; give smaller sizes, or real inputs with --input") from None
    return read_logs(printed)[0]


def _timing(record: Record, roof: float) -> Timing:
    timing = Timing(record.kernel, record.box, record.points, round(record.bytes))
    if not record.seconds:
        return replace(timing, skipped=record.detail)
    return replace(
        timing,
        variant=record.detail,
        ms=round(record.seconds * 1e3, 6),
        gb_per_s=round(record.rate / 1e9, 3),
        roof_fraction=round(record.rate / roof, 4),
    )

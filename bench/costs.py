"""The costs other than kernel time: emitting, compiling and launching."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from bench.contenders import example
from bench.timing import BUILD, ROOT, nvcc

_HEAT = ROOT / "examples" / "heat.toml"


def _seconds(work: Callable[[], object], samples: int = 3) -> float:
    times = []
    for _ in range(samples):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return round(statistics.median(times), 4)


def _emit(spec: Path) -> float:
    """Returns the process's peak memory in MB."""
    # A small parent in between, since a child's peak starts at its parent's.
    meter = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1)[2])"
    command = [sys.executable, "-c", meter, *_emit_command(spec)]
    return round(int(subprocess.check_output(command, cwd=ROOT).split()[-1]) / 1000, 1)


def _emit_command(spec: Path) -> list[str]:
    return [sys.executable, "-m", "codegen", "emit", str(spec), "-o", str(BUILD / spec.stem), "--force"]


def _emit_cost(kernels: int) -> dict[str, float]:
    spec = BUILD / f"heat_{kernels}.toml"
    spec.write_text("".join(_HEAT.read_text().replace("laplace", f"laplace{n}") for n in range(kernels)))
    run = partial(subprocess.run, _emit_command(spec), cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return {"s": _seconds(run), "mb": _emit(spec)}


def _python_call() -> float:
    u, lap = torch.rand((2, 10, 10, 10), dtype=torch.float64, device="cuda").permute(0, 3, 2, 1)
    call = partial(example("heat").laplace, [(1, 9)] * 3, u=u, lap=lap, h=0.1)
    return round(_seconds(lambda: [call() for _ in range(10_000)]) * 100, 1)


def _python_copy() -> float:
    call = partial(example("transfers").copy, *torch.rand((2, 10, 10, 10), device="cuda"))
    return round(_seconds(lambda: [call() for _ in range(10_000)]) * 100, 1)


def _launches() -> dict[str, dict[str, float]]:
    _emit(ROOT / "examples" / "policies.toml")
    sources = [ROOT / "bench" / "launch.cu", ROOT / "bench" / "by_hand.cu", BUILD / "policies" / "policies.cu"]
    includes = [f"-I{BUILD / name}" for name in ("heat", "policies")]
    launcher = nvcc("launch", *includes, *sources, BUILD / "heat.o", BUILD / "plain.o")
    lines = [line.split(",") for line in subprocess.check_output(launcher, text=True).splitlines()]
    return {name: {"ours": float(ours), "plain": float(plain)} for name, ours, plain in lines}


def round_trips() -> dict[str, float]:
    _emit(ROOT / "examples" / "reductions.toml")
    folder = BUILD / "reductions"
    program = nvcc("round_trip", f"-I{folder}", ROOT / "bench" / "round_trip.cu", folder / "reductions.cu")
    lines = [line.split(",") for line in subprocess.check_output(program, text=True).splitlines()]
    return {name: float(time) for name, time in lines}


def measure() -> dict[str, Any]:
    BUILD.mkdir(parents=True, exist_ok=True)
    _emit(_HEAT)
    ours = _seconds(partial(nvcc, "heat.o", "-c", BUILD / "heat" / "heat.cu"))
    plain = _seconds(partial(nvcc, "plain.o", "-c", ROOT / "bench" / "plain_laplace.cu"))
    return {
        "cpus": os.cpu_count(),
        "compile_s": {"ours": ours, "plain": plain},
        "launch_us": _launches(),
        "sum_on_the_host_us": round_trips(),
        "python_call_us": _python_call(),
        "python_copy_us": _python_copy(),
        "emit": {f"{count} kernels": _emit_cost(count) for count in (1, 200)},
    }

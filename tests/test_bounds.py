"""Launch bounds, and the blocks and grids that follow from occupancy."""

import json
import re

import numpy as np
import pytest
from support import command, emitted, kernel, need, run, write_spec

from codegen.pipeline import generate

# Holds 96 doubles at once: more registers than a block of 1024 threads leaves.
HEAVY = """
double v[96];
#pragma unroll
for (int q = 0; q < 96; ++q) v[q] = a(i + q);
for (int round = 0; round < n; ++round) {
#pragma unroll
  for (int q = 0; q < 96; ++q) v[q] = v[q] * v[(q + 1) % 96] + v[(q + 37) % 96];
}
double sum = 0;
#pragma unroll
for (int q = 0; q < 96; ++q) sum += v[q];
assert(sum == sum);
b(i) = sum;
threads(i) = blockDim.x;
"""
HEAVY_ARGS = {"a": "in double[:]", "b": "out double[:]", "threads": "out int[:]", "n": "int"}


def heavy(schedule, name="k"):
    return kernel(HEAVY, HEAVY_ARGS, "i", f"[kernels.{name}.schedule]\n{schedule}", name)


BOUNDED = kernel(
    "a(i) = 1;",
    {"a": "out int[:]"},
    extra="schedule.launch_bounds = { max_threads = 512, min_blocks_per_sm = 3, min_waves_per_eu = 5 }",
)


def test_the_bounds_reach_ptx_as_blocks(tmp_path):
    need("nvcc")
    ptx = run("nvcc", "-std=c++17", "-arch=sm_90", "-ptx", "spec.cu", "-o", "-", cwd=emitted(tmp_path, BOUNDED)).stdout
    assert re.findall(r"\.maxntid (\d+).*\s\.minnctapersm (\d+)", ptx) == [("512", "3")] * ptx.count(".entry")


def test_the_bounds_reach_llvm_as_waves(tmp_path):
    need("hipcc")
    flags = "-std=c++17 -x hip --offload-arch=gfx90a --cuda-device-only -S -emit-llvm spec.hip -o -"
    ir = run("hipcc", *flags.split(), cwd=emitted(tmp_path, BOUNDED), env={"HIP_PLATFORM": "amd"}).stdout
    found = re.findall(r'"amdgpu-flat-work-group-size"="1,(\d+)".*"amdgpu-waves-per-eu"="(\d+)', ir)
    assert set(found) == {("512", "5")}


@pytest.mark.parametrize("schedule", ["", "block = 'auto'", "policy.i = 'thread_x_direct'"])
def test_bounds_can_be_left_out(tmp_path, schedule):
    files = generate(write_spec(tmp_path, heavy(f"launch_bounds = false\n{schedule}")))[1]
    assert "__launch_bounds__" not in files["spec.cu"] + files["spec.hip"]


FULL = heavy("block.i = 1024") + heavy("policy.i = 'thread_x_direct'", "direct")


@pytest.mark.parametrize(
    ("compiler", "settings"), [("nvcc", ["ARCH=sm_90", "NVCCFLAGS=-G"]), ("hipcc", ["ARCH=gfx90a", "HIPFLAGS=-O0 -g"])]
)
def test_a_debug_build_for_1024_threads_keeps_its_assert_and_its_register_limit(tmp_path, compiler, settings):
    need(compiler)
    log = run("make", "-s", "resources", *settings, cwd=emitted(tmp_path, FULL)).stderr
    used = re.findall(r"(?:entry function|Function Name:) (\S+).*?(?:Used | VGPRs: )(\d+)", log, re.DOTALL)
    large = [int(count) for name, count in used if "_kernel" in name and "ILi256E" not in name]
    assert len(large) >= 4
    assert max(large) <= {"nvcc": 64, "hipcc": 128}[compiler]
    assert "NDEBUG" not in (tmp_path / "spec.cu").read_text() + (tmp_path / "Makefile").read_text()


def run_heavy(machine, function, count):
    a, b, threads = np.random.default_rng(0).random(count + 95), np.zeros(count), np.zeros(count, np.int32)
    machine.call(function, [(0, count)], a=a, b=b, threads=threads, n=0)
    np.testing.assert_allclose(b, np.convolve(a, np.ones(96), "valid"))
    return set(threads.tolist())


def test_1024_threads_run_in_a_debug_build(machine):
    library = machine.load(FULL, flags="-G" if machine.backend == "cuda" else "")
    assert run_heavy(machine, library.k, 2000) == run_heavy(machine, library.direct, 1024) == {1024}
    assert run_heavy(machine, library.direct, 200) == {200}


# Much shared memory for each block leaves a multiprocessor short of threads, unless the blocks are large.
AUTO = heavy("block = 'auto'") + kernel(
    "for (int x : t(n)) if (x < words) s(x) = 0; if (team.rank() == 0) threads(e) = team.size();",
    {"threads": "out int[:]", "n": "int", "words": "int"},
    "e",
    "team = ['t']\nshared.s = 'int[words]'\nschedule.block = 'auto'",
    "hungry",
)


def reported(folder, *options):
    result = command("report", write_spec(folder, AUTO), "--arch", "sm_90", "--json", "--fail-on-spill", *options)
    return {row["kernel"]: row for row in json.loads(result.stdout)["variants"] if row["variant"] != "general"}


def test_auto_takes_small_bounds_where_large_ones_spill_and_large_blocks_where_they_pay(tmp_path):
    need("nvcc")
    rows = reported(tmp_path, "--arg", "words=25000")
    assert (rows["k"]["launch_bounds"], rows["k"]["spill_bytes"]) == ([256], 0)
    assert (rows["hungry"]["launch_bounds"], rows["hungry"]["threads"]) == ([1024], 1024)


def test_auto_follows_occupancy(machine):
    library, threads = machine.load(AUTO), np.zeros(1, np.int32)
    for words, size in [(8, 256), (15000 if machine.source == "hip" else 25000, 1024), (8, 256)]:
        machine.call(library.hungry, [(0, 1)], threads=threads, n=5000, words=words)
        assert threads[0] == size
    assert max(run_heavy(machine, library.k, 3000)) <= 256


@pytest.mark.gpu
def test_the_launcher_and_the_report_choose_the_same_block(gpu, tmp_path):
    assert run_heavy(gpu, gpu.load(AUTO).k, 3000) == {reported(tmp_path)["k"]["threads"]}


def test_a_grid_stride_loop_gets_the_blocks_that_are_resident(machine):
    schedule = "schedule.policy.i = 'global_x_loop'\nschedule.block.i = 512"
    library = machine.load(kernel("blocks(i) = gridDim.x;", {"blocks": "out int[:]"}, extra=schedule))
    resident = 3 * 2048 // 512
    if machine.backend == "cuda":
        import cupy

        device = cupy.cuda.Device().attributes
        resident = device["MultiProcessorCount"] * (device["MaxThreadsPerMultiProcessor"] // 512)
    for count, expected in ((1500, 3), (2_000_000, resident)):
        blocks = np.zeros(count, np.int32)
        machine.call(library.k, [(0, count)], blocks=blocks)
        assert (blocks == expected).all()

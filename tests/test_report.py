"""`codegen report`, against the compilers' and the runtime's own figures."""

import json
import random
import subprocess

import pytest
from support import EXAMPLES, ROOT, command, emitted, kernel, need, newer_hipcc, run, write_spec
from test_bounds import heavy

from codegen.pipeline import generate
from codegen.report.coalescing import coalescing
from codegen.report.occupancy import occupancy
from codegen.report.resources import Resources
from codegen.targets import ARCHS, CUDA

TILE = kernel(
    "for (int x : t(n)) fixed(x) = sized(x) = a(x, e);\nteam.barrier();\nfor (int x : t(n)) a(x, e) = fixed(0) + sized(0);",
    {"a": "inout float[:,:]", "n": "int"},
    "e",
    "team = ['t']\nshared = { fixed = 'float[1024]', sized = 'float[n]' }\nschedule.block.t = 128",
    "tile",
)  # fmt: skip


def report(spec, *options, env=None):
    return json.loads(command("report", spec, "--json", *options, env=env).stdout)["variants"]


@pytest.mark.parametrize(
    ("arch", "blocks"), [("sm_80", 4), ("sm_90", 6), ("gfx90a", 1), ("gfx942", 1), ("gfx1100", 3), ("gfx1201", 3)]
)
def test_each_architecture(tmp_path, arch, blocks):
    need("nvcc" if arch.startswith("sm") else "hipcc")
    env = newer_hipcc() if arch in ("gfx942", "gfx1100", "gfx1201") else None
    spec = write_spec(tmp_path, TILE + heavy("block.i = 1024\ngfx942.block.i = 64"))
    rows = {(row["kernel"], row["variant"]): row for row in report(spec, "--arch", arch, "--arg", "n=8000", env=env)}
    tile = rows["tile", "mapped"]
    assert (tile["threads"], tile["shared_bytes"], tile["spill_bytes"]) == (128, 36096, 0)
    assert (tile["occupancy"]["blocks"], tile["occupancy"]["limited_by"]) == (blocks, ["shared memory"])
    assert tile["policies"] == {"e": "block_x_folded", "t": "thread_x_loop"}
    assert tile["accesses"] == {"a": "coalesced"}
    if arch == "gfx942":
        assert (rows["k", "general_gfx942"]["threads"], rows["k", "general_gfx942"]["spill_bytes"]) == (64, 0)
    elif not arch.startswith("gfx1"):
        assert rows["k", "general"]["spill_bytes"] > 0
        assert rows["k", "general"]["occupancy"]["limited_by"] == ["registers"]


def test_the_table_and_failing_on_a_spill(tmp_path):
    need("nvcc")
    write_spec(tmp_path, TILE + heavy("block.i = 1024"))
    result = command("report", "spec.toml", "--arch", "SM_90", "--fail-on-spill", cwd=tmp_path, ok=False)
    assert "spec.toml: k (general) spills" in result.stderr
    assert "tile (" not in result.stderr
    for words in ("tile on sm_90", "4096 B + more by n", "50% (1 blocks)", "why: the spec gives block", "a coalesced"):
        assert words in result.stdout


@pytest.mark.parametrize(
    ("options", "env", "message"),
    [
        (["--arch", "sm_90"], {"NVCC": "absent"}, "a report for sm_90 needs absent, which is not on PATH"),
        (["--arch", "gfx90a"], {"PATH": ""}, "a report for gfx90a needs hipcc, which is not on PATH"),
        ([], {"PATH": ""}, "a report needs nvcc or hipcc, and neither is on PATH"),
        (["--arch", "sm90"], {}, "unknown architecture 'sm90'; did you mean 'sm_90'?"),
        (["--arch", "sm_90", "--arg", "n"], {}, "cannot read --arg 'n'"),
        (["--arch", "sm_90", "--arg", "nn=1"], {}, "spec.toml: no kernel has a scalar 'nn'; did you mean 'n'?"),
        (["--arch", "gfx942"], {"HIPCC": "false"}, "spec.toml: false cannot compile this for gfx942"),
    ],
)
def test_what_stops_a_report_is_named(tmp_path, options, env, message):
    write_spec(tmp_path, TILE)
    assert command("report", "spec.toml", *options, cwd=tmp_path, ok=False, env=env).stderr.startswith(message)


@pytest.mark.parametrize(
    ("body", "schedule", "verdict"),
    [
        ("b(i, j) = a(i + 1, j);", "", "coalesced"),
        ("b(i, j) = a(j, i);", "", "coalesced"),
        ("b(i, j) = a(j, i);", "block = 128", "strided"),
        ("b(i, j) = a(2 * i, j);", "", "strided"),
        ("b(i, j) = a(0, j);", "", "broadcast"),
        ("b(i, j) = a(int(b(i, j)), j);", "", "unknown"),
        ("b(i, j) = 0;", "", "unused"),
        ("b(i, j) = a(i, j);", "policy = {i = 'block_x_loop', j = 'thread_x_loop'}", "strided"),
        ("b(i, j) = a(i, j);", "policy = {i = 'lane_loop', j = 'block_warp_loop'}", "coalesced"),
        ("b(i, j) = a(i, j);", "policy.i = 'flatten_thread_yx_loop'", "strided"),
        ("b(i, j) = a(i, j);", "tile.i = 8\npolicy.i = ['global_x_loop', 'seq']", "strided"),
        ("b(i, j) = a(i, j);", "loop_block.i = 3", "strided"),
        ("b(i, j) = a(i, j);", "loop_block.i = 4", "coalesced"),
        ("b(i, j) = a(i, j);", "block.j = 64", "strided"),
    ],
)
def test_coalescing(tmp_path, body, schedule, verdict):
    text = kernel(body, {"a": "in float[:,:]", "b": "inout float[:,:]"}, "ij", f"[kernels.k.schedule]\n{schedule}")
    (plan,) = generate(write_spec(tmp_path, text))[0].kernels
    assert coalescing(plan.entries[0].problem, plan.entries[0].variants["cuda"][0])["a"] == verdict


def test_occupancy_equals_nvidias_calculator(tmp_path):
    need("nvcc")
    run("nvcc", "-cudart", "none", ROOT / "tests" / "programs" / "occupancy.cpp", "-o", tmp_path / "calculator")
    rng, lines, ours = random.Random(0), [], []
    for arch in [arch for arch in ARCHS.values() if arch.vendor == CUDA] * 300:
        threads, registers = rng.randint(1, 1024), rng.choice([16, rng.randint(8, 64), rng.randint(8, 255)])
        fixed, dynamic = rng.choice([0, rng.randrange(9000)]), rng.choice([0, 0, rng.randrange(240_000)])
        device = arch.name, arch.warps_per_unit, arch.shared_kib_per_unit, arch.shared_kib_per_block
        lines.append(" ".join(map(str, (*device, arch.reserved_shared, threads, registers, fixed, dynamic))))
        ours.append(occupancy(arch, Resources(registers, 0, 0, fixed), threads, dynamic).blocks)
    theirs = subprocess.check_output(tmp_path / "calculator", input="\n".join(lines), text=True)
    assert list(zip(lines, ours, strict=True)) == list(zip(lines, map(int, theirs.split()), strict=True))


QUERY = """
template <class Kernel>
void query(Kernel* kernel, int threads, int shared) {
  cudaFuncAttributes found;
  int blocks = -1;
  cudaFuncGetAttributes(&found, kernel);
  const int dynamic = shared - found.sharedSizeBytes;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, dynamic);
  printf("%d %d %zu\\n", blocks, found.numRegs, found.localSizeBytes);
}
"""


@pytest.mark.gpu
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_occupancy_equals_the_runtimes(tmp_path, example):
    cupy = pytest.importorskip("cupy")
    arch = f"sm_{cupy.cuda.Device().compute_capability}"
    rows = report(example, "--arch", arch, *["--arg", "n=15000"] * (example.stem == "teams"))
    source, calls = (emitted(tmp_path, example.read_text()) / "spec.cu").read_text(), []
    for row in rows:
        name = f"{row['kernel']}_{row['variant']}"
        build = f"<{row['launch_bounds'][0]}>" if f"(MaxThreads) {name}(" in source else ""
        calls.append(
            f"query(spec_detail::{row['kernel']}_kernel::{name}{build}, {row['threads']}, {row['shared_bytes']});"
        )
    (tmp_path / "main.cu").write_text(f'#include "spec.cu"\n{QUERY}\nint main() {{ {" ".join(calls)} }}')
    flags = ["--expt-relaxed-constexpr", *["-DSPEC_NO_CONTRACT", "--fmad=false"] * ("SPEC_NO_CONTRACT" in source)]
    run("nvcc", "-std=c++17", "-O2", f"-arch={arch}", *flags, "main.cu", "-o", "main", cwd=tmp_path)
    ours = [f"{row['occupancy']['blocks']} {row['registers']} {row['local_bytes']}" for row in rows]
    assert run(tmp_path / "main").stdout.splitlines() == ours

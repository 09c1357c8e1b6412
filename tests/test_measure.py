"""`codegen bench` and `codegen tune`. Without a GPU, a test-only macro lets their programs run on the host back end."""

import json
import re
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
from support import ROOT, command, has_gpu, kernel, need, run, write_spec
from typer.testing import CliRunner

from codegen import CodegenError
from codegen.cli import app
from codegen.measure import commands, device, folder, search
from codegen.measure.request import read_jobs
from codegen.pipeline import generate
from codegen.spec.reader import read_spec
from codegen.spec.schema import Schedule
from codegen.spec.tuning import read_results
from codegen.targets import ARCHS

HEAT, INDIRECT = (ROOT / "examples" / f"{name}.toml" for name in ("heat", "indirect"))
STREAM = {"a": "out float[:]", "b": "in float[:]"}
TYPED = {"a": "out real[:]", "b": "in real[:]"}
TYPES = "types.real = ['float', 'double']\nconstants.w = { type = 'real', value = [2] }"
NARROW = "schedule = { block = 256, launch_bounds = {} }"


@pytest.fixture
def on_host(monkeypatch, quick_builds):
    monkeypatch.setenv("CPPFLAGS", "-DCODEGEN_TESTING_THE_TIMER")
    monkeypatch.setattr(device, "find_device", lambda *_: device.Device("host", ARCHS["sm_90"]))
    monkeypatch.setattr(folder, "PATIENCE", 2)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.mark.skipif(has_gpu(), reason="there is a GPU")
@pytest.mark.parametrize("name", ["bench", "tune"])
def test_without_a_gpu_both_say_so(name):
    assert command(name, HEAT, ok=False).stderr.startswith(f"codegen {name} needs a GPU, and this machine has none")


def test_bench_takes_sizes_scalars_and_inputs(on_host, tmp_path):
    np.save(tmp_path / "ends.npy", np.arange(200).reshape(100, 2) * 5)
    options = (
        "--size",
        "50",
        "--size",
        "1 MiB",
        "--arg",
        "n=20",
        "--arg",
        "alpha=0",
        "--input",
        f"ends={tmp_path / 'ends.npy'}",
    )
    result = json.loads(on_host("bench", INDIRECT, *options, "--json", "--plot", tmp_path / "plot.svg"))
    sizes = {(one["kernel"], one["box"]): one["bytes"] for one in result["timings"]}
    assert sizes["edge_mean", "50"] == 4 * 200 + 8 * 496 + 8 * 50
    assert sizes["edge_mean", "100"] == 4 * 200 + 8 * 996 + 8 * 100
    assert sizes["matvec", "50"] == 8 * (50 * 20 + 20 + 50)
    assert 0.99 * 2**20 < sizes["axpy", "87376"] <= 2**20
    assert 0.99 * 2**20 < max(size for (name, _), size in sizes.items() if name == "matvec") <= 2**20
    for one in result["timings"]:
        assert one["roof_fraction"] == pytest.approx(
            one["bytes"] / one["ms"] / 1e6 / result["roof_gb_per_s"], rel=0.1, abs=1e-3
        )
    assert "edge_mean" in (tmp_path / "plot.svg").read_text()


def test_a_stencils_arrays_get_the_same_halo_and_so_vectors(on_host):
    (timing,) = json.loads(on_host("bench", HEAT, "--size", "128x64x64", "--json"))["timings"]
    assert (timing["variant"], timing["bytes"]) == ("vector16", 8 * (130 * 66 * 66 + 128 * 64 * 64))


def test_a_table_that_data_indexes_does_not_cap_the_box_and_counts_as_far_as_it_is_used(on_host, tmp_path):
    args = {"x": "in uint8_t[:]", "t": "in float[256]", "y": "out float[:]"}
    spec = write_spec(tmp_path, kernel("y(i) = t(x(i));", args))
    (timing,) = json.loads(on_host("bench", spec, "--size", "1000", "--json"))["timings"]
    assert (timing["box"], timing["bytes"]) == ("1000", 1000 + 4 * 4 + 4000)


def test_bench_prints_a_table_and_why_it_skips(on_host, tmp_path):
    spec = write_spec(tmp_path, kernel("a(i, j) = a(i + 1, j);", {"a": "inout float[:,:]"}, "ij"))
    table = on_host("bench", spec, "--size", "1x30", "--size", "30")
    assert table.splitlines()[2].split()[:2] == ["k", "1x30"]
    assert "skipped k on 30x30: spec_k: race" in table


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernels": ["axpi"]}, "indirect.toml has no kernel 'axpi'; did you mean 'axpy'?"),
        ({"sizes": ["4x4"]}, "the size 4x4 has 2 extents, but 'edge_mean' has 1 loops"),
        ({"sizes": ["big"]}, "cannot read the size 'big'"),
        ({"sizes": ["9999GiB"]}, "the size 9999GiB is too large"),
        ({"args": ["n=0.5"]}, "--arg n cannot be '0.5'; give a value of int32_t"),
        ({"args": ["alfa=1"]}, "--arg names 'alfa', which none of these kernels takes so; did you mean 'alpha'?"),
        ({"inputs": ["ends"]}, "cannot read --input 'ends'"),
        ({"inputs": ["ends=gone.npy"]}, "cannot read gone.npy: No such file"),
        ({"inputs": [f"ends={HEAT}"]}, f"cannot read {HEAT}: the magic string is not correct"),
        ({"inputs": ["ends=wide.npy"]}, "the input 'ends' has the shape (2, 3); give one of [:, 2]"),
        ({"inputs": ["ends=halves.npy"]}, "the input 'ends' has values that int32_t cannot hold"),
    ],
)
def test_a_faulty_request(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    np.save("wide.npy", np.zeros((2, 3)))
    np.save("halves.npy", np.full((3, 2), 0.5))
    with pytest.raises(CodegenError) as caught:
        read_jobs(read_spec(INDIRECT), **{"kernels": [], "sizes": ["8"], "args": [], "inputs": []} | options)
    assert str(caught.value).startswith(message)


def subject_of(path):
    spec = read_spec(path)
    return folder.Subject(spec, spec.kernels[0], read_jobs(spec, [], ["8"], [], [])[0], ARCHS["sm_90"])


@pytest.mark.parametrize(
    ("body", "settings", "fixed"),
    [
        ("", "", set()),
        (
            "",
            "schedule.loop_block.j = 2\nschedule.sm_90.block.i = 32\nschedule.hip.panel.j = 8",
            {"loop_block", "block", "skew"},
        ),
        ("", "schedule.launch_bounds.max_threads = 32", {"launch_bounds"}),
        ("if (blockDim.x)", "", {"block"}),
    ],
)
def test_the_space_leaves_alone_what_the_spec_fixes_or_the_body_sees(tmp_path, body, settings, fixed):
    text = kernel(
        f"{body} a(i, j, k) = b(i, j + 1, k) + b(i, j, k);",
        {"a": "out float[:,:,:]", "b": "in float[:,:,:]"},
        "ijk",
        settings,
    )
    subject = subject_of(write_spec(tmp_path, text))
    candidates = [*subject.space.tiles(), *subject.space.neighbours(subject.space.own()[-1])]
    keys = {key for candidate in filter(subject.can_be, candidates) for key in candidate}
    every = set(Schedule.model_fields) - {"policy", "tile", "grid", "engine", "fusion", "steps_per_pass"}
    assert not keys & fixed
    assert keys >= every - fixed - ({"skew", "march", "prefetch", "staging", "cache"} if fixed else set())


def test_a_kernel_with_policies_has_nothing_to_search(on_host):
    assert "rows: nothing to search, since its policies" in on_host("tune", ROOT / "examples" / "policies.toml")


# The grid's size tells the candidates apart: on 4096 points, 16 blocks for one point a thread, and so on.
FAULTY = """
volatile int spin = gridDim.x == 8;
while (spin) {}
if (gridDim.x == 4) __trap();
a(i) = b(i) + (gridDim.x == 2);
"""


def test_faulty_candidates_are_reported_and_the_search_goes_on(on_host, tmp_path):
    spec = write_spec(tmp_path, kernel(FAULTY, STREAM, extra=NARROW))
    printed = on_host("tune", spec, "--size", "4096", "--budget", "200")
    for status, points in (("crashed", '{"i":4}'), ("hung", '{"i":2}')):
        assert f'{status} on 4096: {{"loop_block":{points},"vector_bytes":false}}' in printed
    assert 'wrong on 4096: {"loop_block":{"i":8},"vector_bytes":16}' in printed
    ((result, _),) = read_results(spec)
    assert {variant.schedule.loop_block.get("i") for variant in result.variants} <= {None, 16}
    assert [one.box for one in result.measured] == ["4096"]
    assert (tmp_path / "spec.tuned.png").exists()


def test_an_interrupted_search_resumes_and_keeps_earlier_results(on_host, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests" / "stored", tmp_path, dirs_exist_ok=True)
    spec, before = tmp_path / "heat.toml", (tmp_path / "heat.tuned.toml").read_text()
    spec.write_text(spec.read_text() + kernel("a(i) = w[0] * b(i);", TYPED, extra=f"{NARROW}\n{TYPES}"))
    drive, options = search.Search._drive, ("--kernel", "k_f32", "--size", "999", "--size", "4096", "--budget", "200")

    def interrupted(self, argument, doing):
        if argument == "--conclude":
            raise KeyboardInterrupt
        drive(self, argument, doing)

    with monkeypatch.context() as patch:
        patch.setattr(search.Search, "_drive", interrupted)
        on_host("tune", spec, *options)
    assert (tmp_path / "heat.tuned.toml").read_text() == before
    monkeypatch.setattr(folder.Folder, "write_batch", None)  # nothing is compiled again
    assert int(re.search(r"(\d+) candidates tried", on_host("tune", spec, *options))[1]) >= 9
    assert [result.kernel for result, _ in read_results(spec)] == ["laplace", "k_f32"]
    assert "laplace_tuned3_sm_90" in generate(spec)[1]["heat.cu"]


def test_a_resumed_search_starts_over_if_a_header_has_changed(on_host, tmp_path, monkeypatch):
    spec = write_spec(
        tmp_path, kernel("a(i) = b(i) * ::factor;", STREAM, extra=f"{NARROW}\nprelude = '#include \"f.h\"'")
    )
    (tmp_path / "f.h").write_text("constexpr int factor = 2;")
    with monkeypatch.context() as patch:
        patch.setattr(commands, "choose", Mock(side_effect=KeyboardInterrupt))
        on_host("tune", spec, "--size", "99")
    (tmp_path / "f.h").write_text("constexpr int factor = 3;")
    monkeypatch.setattr(folder.Folder, "write_batch", Mock(side_effect=CodegenError("compiled again")))
    with pytest.raises(CodegenError, match="compiled again"):
        on_host("tune", spec, "--size", "99")


def test_a_body_that_never_ends_on_random_data_ends_the_search(on_host, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "PATIENCE", 1)
    spec = write_spec(tmp_path, kernel("volatile float x = b(i); while (x > 0) {} a(i) = x;", STREAM, extra=NARROW))
    with pytest.raises(CodegenError, match="it hangs; it may need real inputs"):
        on_host("tune", spec, "--size", "1MiB")


def test_the_shortest_budget_still_times_some_candidates(on_host, tmp_path):
    printed = on_host("tune", shutil.copy(HEAT, tmp_path), "--size", "9", "--size", "12", "--budget", "1")
    assert re.search(r": [1-9]\d* candidates tried", printed)


def test_candidates_that_cannot_be_built_at_all_end_the_search(on_host, tmp_path, monkeypatch):
    spec = write_spec(tmp_path, kernel("a(i) = b(i);", STREAM, extra=NARROW))
    monkeypatch.setattr(folder.Folder, "write_batch", lambda *_: ".")
    with pytest.raises(CodegenError, match="does not build"):
        on_host("tune", spec, "--size", "99")
    assert read_results(spec) == []


def test_a_candidate_that_spills_is_dropped_before_it_runs(tmp_path):
    need("nvcc")
    subject, messages = subject_of(HEAT), []
    place = folder.Folder(tmp_path, subject, "cuda")
    fits = {"loop_block": {"j": 4, "k": 4}, "vector_bytes": False, "block": 128}
    with search.ThreadPoolExecutor() as pool:
        runner = search.Search(place, device.Device("cuda", ARCHS["sm_90"]), None, messages.append)
        runner._compile(pool, [fits, fits | {"block": 1024, "launch_bounds": {"min_blocks_per_sm": 2}}], float("inf"))
    assert list(map(json.loads, place.planned("candidate"))) == [fits]
    assert list(place.planned("dropped").values()) == ["spills"]
    assert messages[-1] == "compiled 2 of 2 candidates"


@pytest.mark.parametrize(("compiler", "arch"), [("nvcc", "sm_90"), ("hipcc", "gfx90a")])
@pytest.mark.skipif(has_gpu(), reason="there is a GPU")
def test_an_exported_search_builds_and_asks_for_a_gpu(tmp_path, compiler, arch):
    need(compiler)
    spec = write_spec(tmp_path, kernel("a(i) = b(i);", STREAM, extra=f"{NARROW[:-1]}, vector_bytes = 16 }}"))
    assert "name it with --arch" in command("tune", spec, "--export", tmp_path / "out", ok=False).stderr
    assert "is not an empty folder" in command("tune", spec, "--export", tmp_path, "--arch", arch, ok=False).stderr
    command("tune", spec, "--export", tmp_path / "out", "--arch", arch)
    printed = run("make", "-s", "NVCCFLAGS=-O0", "HIPFLAGS=-Xarch_host -O0", cwd=tmp_path / "out", ok=False).stderr
    assert re.sub(".*redefinition for option 'optimize'.*\n", "", printed).startswith("No GPU found.\n")


def gpu_arch():
    return f"sm_{pytest.importorskip('cupy').cuda.Device().compute_capability}"


@pytest.mark.parametrize(
    ("example", "name", "keys"),
    [
        ("weather", "hdiff_f32", {"fusion", "loop_block", "block", "march"}),
        ("weather", "vadv_f64", {"loop_block", "block", "prefetch", "cache"}),
        ("mesh", "nabla_f32", {"loop_block", "block", "march"}),
        ("time_steps", "heat3d_f32", {"fusion", "steps_per_pass", "prefetch"}),
        ("suite/polybench", "jacobi_1d", {"fusion", "steps_per_pass"}),
    ],
)
def test_stages_have_a_space_to_search(example, name, keys):
    spec = read_spec(ROOT / "examples" / f"{example}.toml")
    (job,) = read_jobs(spec, [name], ["8"], [], [])
    subject = folder.Subject(spec, job.kernel, job, ARCHS["sm_90"])
    first = list(filter(subject.can_be, subject.space.tiles()[:4]))
    near = [one for candidate in first for one in filter(subject.can_be, subject.space.neighbours(candidate)[:5])]
    assert keys <= {key for candidate in first + near for key in candidate}


@pytest.mark.gpu
@pytest.mark.parametrize(("example", "name"), [("weather", "tridiag_f32"), ("time_steps", "heat2d_f32")])
def test_stages_are_tuned_on_the_gpu(tmp_path, example, name):
    spec = shutil.copy(ROOT / "examples" / f"{example}.toml", tmp_path)
    printed = command("tune", spec, "--kernel", name, "--size", "64", "--budget", "1").stdout
    assert re.search(r": ([2-9]|\d\d+) candidates tried", printed)
    assert "wrong" not in printed


@pytest.mark.gpu
def test_tune_then_bench_on_the_gpu(tmp_path):
    spec, sizes = shutil.copy(HEAT, tmp_path), ("--size", "40", "--size", "101")
    assert re.search(r": [1-9]\d* candidates tried", command("tune", spec, *sizes, "--budget", "1").stdout)
    ((result, _),) = read_results(tmp_path / "heat.toml")
    timings = json.loads(command("bench", spec, *sizes, "--json").stdout)["timings"]
    assert (result.arch, [one.box for one in result.measured]) == (gpu_arch(), [one["box"] for one in timings])
    assert all(one["variant"].endswith(result.arch) == bool(result.variants) for one in timings)


@pytest.mark.gpu
def test_an_exported_search_survives_faults_on_the_gpu(tmp_path):
    spec = write_spec(tmp_path, kernel(FAULTY.replace("gridDim.x == 8", "gridDim.x == 0"), STREAM, extra=NARROW))
    command("tune", spec, "--export", tmp_path / "out", "--arch", gpu_arch(), "--size", "4096")
    run("make", "-s", "-j3", cwd=tmp_path / "out")
    printed = command("tune", spec, "--read", tmp_path / "out" / "results.tsv").stdout
    assert ("crashed on 4096" in printed, "wrong on 4096" in printed) == (True, True)
    assert read_results(spec)[0][0].measured[0].tuned_ms > 0

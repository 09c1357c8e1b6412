"""The tuning file: what `emit` makes of it, and how a search's times become one. tests/stored/ has format 1."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT, Machine, command, write_spec

from codegen import CodegenError, SpecError
from codegen.measure.choice import choose
from codegen.measure.records import read_logs
from codegen.measure.store import store
from codegen.pipeline import generate
from codegen.spec.tuning import read_results

STORED = ROOT / "tests" / "stored"


@pytest.fixture
def spec(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    return tmp_path / "heat.toml"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("arch", "shape", "step", "variant"),
    [
        ("sm_90", (12, 12, 12), 1, "tuned1_sm_90"),
        ("sm_90", (12, 12, 13), 1, "tuned2_sm_90"),
        ("sm_90", (13, 41, 13), 1, "tuned3_sm_90"),
        ("sm_90", (13, 12, 13), 2, "general_sm_90"),
        ("sm_80", (12, 12, 13), 1, "vector16"),
    ],
)
def test_the_launcher_picks_by_device_and_box(host, arch, shape, step, variant):
    library = Machine(host.folder, "host").load(STORED / "heat.toml", arch=arch)
    u = np.random.default_rng(0).random((shape[2], shape[1], shape[0] * step)).T[::step]
    lap = np.full(shape, np.nan, order="F")
    library.laplace([(1, size - 1) for size in shape], u, lap, 1)
    inner = [np.diff(u, 2, axis)[tuple(np.s_[:] if a == axis else np.s_[1:-1] for a in range(3))] for axis in range(3)]
    np.testing.assert_allclose(lap, np.pad(sum(inner), 1, constant_values=np.nan), atol=1e-14)
    assert library.last_variant() == variant


@pytest.mark.parametrize(
    ("old", "new", "notice"),
    [
        (
            "6 * u",
            "7 * u",
            "heat.tuned.toml:4: the result for 'laplace' on sm_90 is stale, since the kernel has changed",
        ),
        ('args.h = "double"', 'args.h = "double"\nschedule.block = 64', "heat.tuned.toml:4: the result for 'laplace'"),
        ("laplace", "other", "heat.tuned.toml:4: the spec has no 'laplace' any more"),
        ("6 * u", "6*u", ""),
        ('args.h = "double"', 'args.h = "double"\nschedule.hip.block = 64', ""),
    ],
)
def test_emit_says_when_a_result_is_stale_and_leaves_it_out(spec, old, new, notice):
    edit(spec, old, new)
    stderr = command("emit", "heat.toml", "-o", "out", cwd=spec.parent).stderr
    assert (stderr.startswith(notice), stderr.count("\n")) == (True, bool(notice))
    assert ("tuned1" in (spec.parent / "out" / "heat.cu").read_text()) == (not notice)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "2: this tuning file has version 2, but this codegen reads 1"),
        ("sm_90", "sm_9", "6: unknown architecture 'sm_9'"),
        ("{k = 4}", "{z = 4}", "12: 'loop_block' names the unknown loop 'z'"),
        ("block = 64", "block = 2048", "10: the block has 2048 threads"),
        (
            "version = 1",
            "version = 1\n[[results]]\nkernel = 'laplace'\narch = 'sm_90'\ndevice = ''\nfingerprint = ''",
            "9: this is a second",
        ),
        ("max_points", "max_point", "10: unknown key 'max_point'"),
    ],
)
def test_a_faulty_file_is_refused_at_its_line(spec, old, new, message):
    edit(tuning := spec.with_suffix(".tuned.toml"), old, new)
    with pytest.raises(SpecError) as caught:
        generate(spec)
    assert str(caught.value).startswith(f"{tuning}:{message}")


def test_storing_a_result_keeps_the_others_and_what_the_user_added(spec):
    edit(tuning := spec.with_suffix(".tuned.toml"), "kernel =", "# mine\nkernel =")
    tuning.chmod(0o640)
    ((old, _),), before = read_results(spec), tuning.read_text()
    store(spec, new := old.model_copy(update={"arch": "sm_80", "device": 'a "quoted"\nname'}))
    store(spec, newer := new.model_copy(update={"variants": []}))
    assert [result for result, _ in read_results(spec)] == [old, newer]
    assert (tuning.read_text().startswith(before), tuning.stat().st_mode & 0o777) == (True, 0o640)


def log_of(times, fingerprint="x"):
    """`times` has each candidate's on boxes of 10, 1000 and 100,000 points. Those with vectors may be unfit."""
    lines = [f"search\tlaplace\tsm_90\t{fingerprint}", "device\tA GPU\t1000.0"]
    for number, row in times.items():
        vectors = "unfit" in row
        schedule = {"block": number, "vector_bytes": 16 * vectors or False, "loop_block": {"i": 1 + vectors}}
        for points, time in zip((10, 1000, 100_000), row, strict=True):
            status, seconds = (time, 0) if isinstance(time, str) else ("final", time)
            name = json.dumps(schedule) if number else "default"
            fields = "result", "laplace", points, name, status, seconds, 800, points, "vector16" if vectors else "tiled"
            lines.append("\t".join(map(str, fields)))
    return "\n".join([*lines, "result\tlaplace\tcut sh", "end"])


@pytest.mark.parametrize(
    ("times", "chain"),
    [
        ({1: (1, 1.001, 0.999)}, []),
        ({1: (1, 0.9, 0.9), 2: (1, 0.95, 0.899)}, [(1, None)]),
        ({1: (0.5, 2, 2), 2: (2, 0.9, 0.9)}, [(1, 100), (2, None)]),
        ({1: (0.5, 0.5, 2), 2: (2, 2, 0.9)}, [(1, 10_000), (2, None)]),
        ({1: (1, "unfit", 0.8)}, [(1, None)]),
        ({1: (0.5, 2, 2), 2: (3, "unfit", 0.8), 3: (3, 0.9, 1)}, [(1, 100), (2, None), (3, None)]),
        ({1: (0.1, 0.1, 1.5)}, []),
        ({1: (0.1, "wrong", 0.1), 2: ("crashed", 0.1, 0.1), 3: (1, 0.9, 0.9)}, [(3, None)]),
    ],
)
def test_the_fewest_variants_that_win_are_kept(times, chain):
    result, _ = choose(*read_logs(log_of({0: (1, 1, 1)} | times)))
    assert [(variant.schedule.block, variant.max_points) for variant in result.variants] == chain


def test_a_default_that_fails_its_check_ends_the_search():
    with pytest.raises(CodegenError, match=r"cannot be tuned on a box of 1000: .* give it real inputs"):
        choose(*read_logs(log_of({0: (1, "wrong", 1)})))


def test_a_log_that_was_cut_short_has_no_result():
    with pytest.raises(CodegenError, match="has not ended"):
        choose(*read_logs(log_of({0: (1, 1, 1), 1: (0.5,) * 3}).removesuffix("end")))


def test_a_search_that_timed_no_candidate_has_no_result():
    with pytest.raises(CodegenError, match="no candidate for laplace could be timed"):
        choose(*read_logs(log_of({0: (1, 1, 1), 1: ("crashed",) * 3})))


def test_results_are_read_back_only_for_the_same_kernel(spec):
    ((old, _),) = read_results(spec)
    write_spec(spec.parent, log_of({0: (1, 1, 1), 32: (1, 0.5, 0.5)}, "other"), "results")
    result = command("tune", spec, "--read", spec.with_name("results.toml"), ok=False)
    assert "laplace has changed since this search" in result.stderr
    assert read_results(spec)[0][0] == old
    write_spec(spec.parent, log_of({0: (1, 1, 1), 32: (1, 0.5, 0.5)}, old.fingerprint).replace("\n", "\r\n"), "results")
    assert "2.00x" in command("tune", spec, "--read", spec.with_name("results.toml")).stdout
    assert "__launch_bounds__(32) laplace_tuned1_sm_90" in generate(spec)[1]["heat.cu"]
    assert spec.with_suffix(".tuned.png").read_bytes().startswith(b"\x89PNG")

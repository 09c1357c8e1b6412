"""Many host threads, graphs, and a runtime that fails: right results, and nothing leaked."""

import pytest
from support import ROOT, emitted, quick, run

PROGRAMS = ROOT / "tests" / "programs"
SCENES = ["threads", "no_memory", "devices"]


def test_on_the_host_with_no_leak(tmp_path):
    emitted(tmp_path, (PROGRAMS / "load.toml").read_text(), "load")
    run("make", "-s", "BACKEND=host", cwd=tmp_path, env=quick())
    flags = ["-DROUNDS=2", "-fsanitize=leak", "-I.", "-Ihost", "build/host/libload.a"]
    run("g++", PROGRAMS / "load.cpp", *flags, "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main", *SCENES, env={"LSAN_OPTIONS": "allocator_may_return_null=1"}).stdout == "ok\n"


@pytest.mark.gpu
def test_on_the_gpu_with_no_leak(tmp_path):
    emitted(tmp_path, (PROGRAMS / "load.toml").read_text(), "load")
    run("make", "-s", "BACKEND=cuda", cwd=tmp_path)
    run("nvcc", PROGRAMS / "load.cpp", "-DROUNDS=20", "-I.", "build/cuda/libload.a", "-o", "main", cwd=tmp_path)
    for scene in [*SCENES, "capture", "graphs", "pending_error", "reset"]:  # each as a program's first call
        assert run(tmp_path / "main", scene).stdout == "ok\n", scene
    sanitizer = ["compute-sanitizer", "--leak-check=full", "--report-api-errors=no", "--error-exitcode=1"]
    assert "ok\n" in run(*sanitizer, tmp_path / "main", *SCENES).stdout

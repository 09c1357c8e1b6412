"""The generated library, as C, C++, Make and CMake see it."""

import re
import sys

import pytest
from support import ROOT, emitted, has_gpu, kernel, need, quick, run

PROGRAMS = ROOT / "tests" / "programs"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
SHAPES = """
[kernels.shift]
loops = ["i", "j"]
types.real = ["float", "double"]
args = { a = "out real[:,:]", b = "in real[:,:]", by = "real" }
body = "a(i, j) = b(i, j) + by;"

[kernels.gather]
loops = ["i"]
args = { a = "out int64_t[:]", at = "in int[:]" }
body = "a(at(i)) = i;"
"""


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    folder = emitted(tmp_path_factory.mktemp("interface"), SHAPES, "shapes")
    run("make", "BACKEND=host", cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("program", "compiler"),
    [("from_c.c", "gcc -std=c99"), ("from_cpp.cpp", "g++ -std=c++11"), ("from_cpp.cpp", "g++ -std=c++20")],
)
def test_caller(tmp_path, shapes, program, compiler):
    run(*compiler.split(), *STRICT, "-I", shapes, "-c", PROGRAMS / program, "-o", tmp_path / "main.o")
    run("g++", tmp_path / "main.o", shapes / "build/host/libshapes.a", "-pthread", "-o", tmp_path / "main")
    assert run(tmp_path / "main").stdout == "ok\n"


@pytest.mark.parametrize(
    ("arguments", "compiles"),
    [
        ("{{0, n}, {0, n}}, {a, {n, n}}, {b, {n, n}, {1, n}}", True),
        ("{{0, n}}, {a, {n, n}}, {b, {n, n}}", False),
        ("{{0, n}, {n}}, {a, {n, n}}, {b, {n, n}}", False),
        ("{{0, n}, {0, n}}, {a, {n}}, {b, {n, n}}", False),
        ("{{0, n}, {0, n}}, {a}, {b, {n, n}}", False),
        ("{{0, n}, {0, n}}, {a, {n, n}, {1}}, {b, {n, n}}", False),
        ("{{0, n}, {0, n}}, {a, {n, n}, {}}, {b, {n, n}}", False),
        ("{{0, n}, {0, n}}, {a, {n, n}, {}, {1, 1}}, {b, {n, n}}", False),
        ("{{0, n}, {0, 0.5}}, {a, {n, n}}, {b, {n, n}}", False),
        ("{{0, n}, {0, n}}, {b, {n, n}}, {b, {n, n}}", False),
    ],
)
def test_an_incomplete_call_does_not_compile(tmp_path, shapes, arguments, compiles):
    source = tmp_path / "call.cpp"
    source.write_text(
        f'#include "shapes.h"\nint f(float* a, const float* b, int n) {{return shapes_shift({arguments}, 1);}}'
    )
    result = run("g++", "-fsyntax-only", "-I", shapes, source, ok=compiles)
    assert ("error" in result.stderr) != compiles


def test_the_header_names_what_it_cannot_check(shapes):
    assert "Some accesses to a cannot be checked" in (shapes / "shapes.h").read_text()


OVERRUN = """
#include <cuda_runtime.h>
#include "shapes.h"
int main() {
  int64_t* a;
  int* at;
  if (cudaMallocManaged(&a, 4 * sizeof *a) || cudaMallocManaged(&at, sizeof *at)) return 0;
  *at = 4;
  return shapes_gather({{0, 1}}, {a, {4}}, {at, {1}}) || cudaDeviceSynchronize();
}
"""


@pytest.mark.parametrize(
    ("settings", "compiler", "message"),
    [
        ("BACKEND=host CHECKED=1", "g++ -Ihost", "index 4 on axis 0 of a is outside [0, 4)"),
        ("BACKEND=host SANITIZE=1", "g++ -Ihost -fsanitize=address,undefined", "heap-buffer-overflow"),
        pytest.param(
            "BACKEND=cuda CHECKED=1",
            "nvcc",
            "index 4 on axis 0 of a is outside [0, 4)",
            marks=pytest.mark.gpu,
        ),
    ],
)
def test_an_overrun_that_depends_on_data_is_found_on_request(tmp_path, settings, compiler, message):
    folder = emitted(tmp_path, SHAPES, "shapes")
    run("make", *settings.split(), "CXXFLAGS=-O0", cwd=folder)
    (folder / "main.cpp").write_text(OVERRUN)
    run(*compiler.split(), "main.cpp", *folder.glob("build/*/*.a"), "-o", "main", cwd=folder)
    result = run(folder / "main", ok=False)
    assert message in result.stdout + result.stderr


def test_make_rebuilds_for_other_flags_only(tmp_path):
    folder = emitted(tmp_path, kernel("", {}), "idle")
    builds = [
        "idle.cu" in run("make", "BACKEND=host", warp, cwd=folder, env=quick()).stdout
        for warp in ("WARP=32", "WARP=32", "WARP=64")
    ]
    assert builds == [True, False, True]


@pytest.mark.skipif(has_gpu(), reason="needs a machine with no GPU")
def test_without_a_gpu_make_tests_on_the_host_and_does_not_time(tmp_path):
    need("nvcc")
    folder = emitted(tmp_path, kernel("a(i) = i;", {"a": "out int[:]"}), "iota")
    flags = quick() | {"NVCCFLAGS": "-O0"}
    assert "testing on the host back end" in run("make", "test", "ARCH=sm_80", cwd=folder, env=flags).stdout
    assert "needs a GPU" in run("make", "bench", cwd=folder, ok=False, env=flags).stderr


def test_the_readme_runs_as_written(tmp_path):
    readme = (ROOT / "README.md").read_text()
    for name, text in re.findall(r"```\w+\n(?:#|//) (\S+\.(?:toml|cpp))\n(.*?)```", readme, re.DOTALL):
        (tmp_path / name).write_text(text)
    script = re.search(r"```sh\npip install[^\n]*\n(.*?)```", readme, re.DOTALL)[1]
    script = f'codegen() {{ PYTHONPATH="{ROOT}:$PYTHONPATH" "{sys.executable}" -m codegen "$@"; }}\n{script}'
    assert run("bash", "-ec", script, cwd=tmp_path).stdout.endswith("lap = 6\n")


def test_make_demo(tmp_path):
    result = run("make", "demo", f"PYTHON={sys.executable}", f"demo={tmp_path}", cwd=ROOT)
    assert "Laplacian at the centre: 6 (variant vector16)" in result.stdout

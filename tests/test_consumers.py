"""Projects that vendor two generated libraries, and build with no Python on their PATH."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
from support import emitted, kernel, need, run

LIBRARIES = {"one": "a(i) = P{}.size();", "two": "a(i) = 100 + P{}.size();"}
MAIN = """
#include <stdio.h>
#include "one.h"
#include "two.h"
int main(void) {
  int32_t a[2];
  one_k((one_box1_t){{0, 1}}, (one_i32_1d_t){a, {2}, NULL, NULL}, NULL);
  two_k((two_box1_t){{1, 2}}, (two_i32_1d_t){a, {2}, NULL, NULL}, NULL);
  printf("%d %d", a[0], a[1]);
}
"""
CMAKE = """
cmake_minimum_required(VERSION 3.21)
project(user C CXX)
add_subdirectory(one)
add_subdirectory(two)
add_executable(main main.c)
target_link_libraries(main one::one two::two)
"""
MAKE = """
main: main.o one/build/host/libone.$(KIND) two/build/host/libtwo.$(KIND)
\t$(CXX) $^ -o $@
main.o: CPPFLAGS += -Ione -Itwo
%.$(KIND):
\t$(MAKE) -C $(firstword $(subst /, ,$@)) BACKEND=host all shared
"""


@pytest.fixture(scope="module")
def without_python(tmp_path_factory):
    """The environment, with a PATH of links to every other program."""
    folder = tmp_path_factory.mktemp("bin")
    for program in (one for place in os.get_exec_path() for one in Path(place).glob("*")):
        if not program.name.startswith(("py", "codegen", "nvcc")) and not (folder / program.name).is_symlink():
            (folder / program.name).symlink_to(program.absolute())
    return {"PATH": str(folder), "CUDACXX": shutil.which("nvcc") or ""}  # nvcc finds its parts beside itself


@pytest.fixture
def project(tmp_path):
    """Each library has its own `struct P`."""
    folder = tmp_path / "my projéct"
    for (name, body), fields in zip(LIBRARIES.items(), ("char x;", "double x, y;"), strict=True):
        prelude = (
            f"prelude = 'struct P {{ {fields} __attribute__((noinline)) int size() {{ return sizeof *this; }} }};'"
        )
        (folder / name).mkdir(parents=True)
        emitted(folder / name, kernel(body, {"a": "out int[:]"}, extra=prelude), name)
    for name, text in {"main.c": MAIN, "CMakeLists.txt": CMAKE, "Makefile": MAKE}.items():
        (folder / name).write_text(text)
    return folder


def cmake(project, environment, backend, *settings):
    need("cmake")
    backends = [f"-D{name.upper()}_BACKEND={backend}" for name in LIBRARIES]
    run("cmake", "-B", "build", *backends, *settings, cwd=project, env=environment)
    run("cmake", "--build", "build", cwd=project, env=environment)


@pytest.mark.parametrize("kind", ["a", "so"])
def test_make(project, without_python, kind):
    run("make", f"KIND={kind}", cwd=project, env=without_python)
    assert run("./main", cwd=project).stdout == "1 116"


@pytest.mark.parametrize(("shared", "kind"), [("OFF", "a"), ("ON", "so")])
def test_cmake_on_the_host(project, without_python, shared, kind):
    cmake(project, without_python, "host", f"-DBUILD_SHARED_LIBS={shared}")
    assert (project / f"build/one/libone.{kind}").exists()
    assert run(project / "build/main").stdout == "1 116"


@pytest.mark.parametrize(("shared", "binary"), [("OFF", "main"), ("ON", "two/libtwo.so")])
def test_cmakes_cuda_language_for_two_architectures(project, without_python, shared, binary):
    need("nvcc")
    cmake(
        project, without_python, "cuda", f"-DBUILD_SHARED_LIBS={shared}", "-DCMAKE_CUDA_ARCHITECTURES=80-real;90-real"
    )
    code = (project / "build" / binary).read_bytes()
    assert b"-arch sm_80" in code
    assert b"-arch sm_90" in code


def test_cmakes_hip_language_for_two_architectures(project, without_python, tmp_path):
    need("hipcc")
    # Debian spreads ROCm over the system's folders. CMake 3.25 does not look there, and would put /usr/include first.
    libraries, root = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH")), tmp_path / "rocm"
    root.mkdir()
    (root / "lib").symlink_to(libraries)
    settings = {
        "HIP_ARCHITECTURES": "gfx90a;gfx1030",
        "HIP_COMPILER": "/usr/lib/llvm-15/bin/clang++",
        "HIP_COMPILER_ROCM_ROOT": root,
        "HIP_FLAGS": f"--rocm-path=/usr --hip-version=5.2.0 --hip-device-lib-path={libraries}/amdgcn/bitcode",
    }
    environment = without_python | {
        "CMAKE_PREFIX_PATH": f"{libraries}/cmake",
        "CCC_OVERRIDE_OPTIONS": "# s/^.usr.include$/none/",
    }
    cmake(project, environment, "hip", *(f"-DCMAKE_{key}={value}" for key, value in settings.items()))
    code = (project / "build/main").read_bytes()
    assert b"amdhsa--gfx90a" in code
    assert b"amdhsa--gfx1030" in code

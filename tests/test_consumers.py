"""Projects that vendor or install two generated libraries, and build with no Python on their PATH."""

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
FORTRAN_MAIN = """
use one_mod
use two_mod
integer, target :: a(2)
call one_k(one_box(1, 1), a)
call two_k(two_box(2, 2), a)
print "(i0, 1x, i0)", a
end
"""
VENDORED = "add_subdirectory(one)\nadd_subdirectory(two)"
INSTALLED = "find_package(one REQUIRED)\nfind_package(two REQUIRED)\nfind_package(two REQUIRED)"
IN_C = "add_executable(main main.c)\ntarget_link_libraries(main one::one two::two)"
IN_FORTRAN = "add_executable(fortran main.f90)\ntarget_link_libraries(fortran one::one_fortran two::two_fortran)"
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
    (folder / "Makefile").write_text(MAKE)
    return write_project(folder, "C CXX", VENDORED, IN_C)


def write_project(folder, languages, *lines):
    lists = "\n".join(["cmake_minimum_required(VERSION 3.21)", f"project(user {languages})", *lines, ""])
    folder.mkdir(exist_ok=True)
    for name, text in {"main.c": MAIN, "main.f90": FORTRAN_MAIN, "CMakeLists.txt": lists}.items():
        (folder / name).write_text(text)
    return folder


def cmake(project, environment, backend, *settings):
    need("cmake")
    options = [f"-D{name.upper()}_{option}" for name in LIBRARIES for option in (f"BACKEND={backend}", "INSTALL=ON")]
    run("cmake", "-B", "build", *(options if backend else ()), *settings, cwd=project, env=environment)
    run("cmake", "--build", "build", cwd=project, env=environment)


def use_installed(project, environment, *settings, fortran=False):
    """Builds a project that has not enabled C++, against an install that has moved and whose sources are gone."""
    prefix, user = project.with_name("first"), project.with_name("user")
    run("cmake", "--install", "build", "--prefix", prefix, cwd=project, env=environment)
    shutil.rmtree(project)
    write_project(user, "C Fortran" if fortran else "C", INSTALLED, IN_C, IN_FORTRAN if fortran else "")
    cmake(user, environment, None, f"-DCMAKE_PREFIX_PATH={prefix.rename(prefix.with_name('moved é'))}", *settings)
    return user / "build"


@pytest.mark.parametrize("kind", ["a", "so"])
def test_make(project, without_python, kind):
    run("make", f"KIND={kind}", cwd=project, env=without_python)
    assert run("./main", cwd=project).stdout == "1 116"


@pytest.mark.parametrize(("shared", "kind"), [("OFF", "a"), ("ON", "so")])
def test_cmake_on_the_host(project, without_python, shared, kind):
    cmake(project, without_python | {"FC": "false"}, "host", f"-DBUILD_SHARED_LIBS={shared}")
    assert (project / f"build/one/libone.{kind}").exists()
    assert run(project / "build/main").stdout == "1 116"
    need("gfortran")
    built = use_installed(project, without_python, fortran=True)
    assert run(built / "main").stdout == run(built / "fortran").stdout.strip() == "1 116"


def test_cmake_with_fortran(project, without_python):
    need("gfortran")
    cmake(write_project(project, "Fortran", VENDORED, IN_FORTRAN), without_python, "host")
    assert run(project / "build/fortran").stdout == "1 116\n"


def test_a_library_installs_on_its_own_but_not_with_its_parent(project, without_python):
    need("cmake")
    for source, installs in ((project / "one", True), (project, False)):
        run("cmake", "-B", "build", "-DONE_BACKEND=host", "-DTWO_BACKEND=host", cwd=source, env=without_python)
        assert any("oneConfig" in file.read_text() for file in source.glob("build/**/cmake_install.cmake")) == installs


@pytest.mark.parametrize(("shared", "binary"), [("OFF", "main"), ("ON", "two/libtwo.so")])
def test_cmakes_cuda_language_for_two_architectures(project, without_python, shared, binary):
    need("nvcc")
    cmake(
        project, without_python, "cuda", f"-DBUILD_SHARED_LIBS={shared}", "-DCMAKE_CUDA_ARCHITECTURES=80-real;90-real"
    )
    code = (project / "build" / binary).read_bytes()
    assert b"-arch sm_80" in code
    assert b"-arch sm_90" in code
    built = use_installed(
        project, without_python, f"-DCUDAToolkit_ROOT={Path(without_python['CUDACXX']).parent.parent}"
    )
    assert "ONE_ON_GPU" in (built / "CMakeFiles/main.dir/flags.make").read_text()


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
    assert b"amdhsa--gfx90a" in (use_installed(project, without_python) / "main").read_bytes()

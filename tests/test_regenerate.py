"""A CMake project that emits its folder again when the spec's files change."""

import os
import sys

import pytest
from support import ROOT, command, contents, need, run, write_spec

from codegen import output
from codegen.pipeline import generate

SPEC = "name = 'lib'\n[kernels.k]\nloops = ['i']\nargs.a = 'out int[:]'\nbody_file = '''{}'''\n"
MAIN = '#include "lib.h"\nint main() { int a; lib_k({{0, 1}}, {&a, {1}}); return a != EXPECTED; }\n'
ODD = "it's $(touch made) `touch made` #[1]* 热"
ENVIRONMENT = {"PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))}


def project(folder, body, *lines, spec="spec"):
    need("cmake")
    (folder / body).write_text("a(i) = 1;")
    output.write(folder / "out", "lib", generate(write_spec(folder, SPEC.format(body), spec))[1])
    head = ["cmake_minimum_required(VERSION 3.21)", "project(user NONE)", "include(out/cmake/regenerate.cmake)"]
    (folder / "CMakeLists.txt").write_text("\n".join([*head, *lines, ""]))


def configure(folder, *settings, ok=True):
    codegen = f"-DCODEGEN_COMMAND={sys.executable};-m;codegen"
    result = run("cmake", "-B", "build", codegen, *settings, cwd=folder, ok=ok, env=ENVIRONMENT)
    return " ".join(result.stderr.split())


def build(folder, *options, ok=True):
    result = run("cmake", "--build", "build", *options, cwd=folder, ok=ok, env=ENVIRONMENT)
    return result.stdout + result.stderr


def test_one_build_takes_a_change_to_the_program(tmp_path):
    lines = ["enable_language(CXX)", "add_subdirectory(out)", "add_executable(main main.cpp)"]
    project(tmp_path, "k.inc", "lib_regenerate(spec.toml)", *lines, "target_link_libraries(main lib::lib)")
    (tmp_path / "main.cpp").write_text(MAIN.replace("EXPECTED", "2"))
    configure(tmp_path, "-DLIB_BACKEND=host", "-DCMAKE_BUILD_TYPE=Debug")
    (tmp_path / "k.inc").write_text("a(i) = 2;")
    write_spec(tmp_path, "contract = false\n" + SPEC.format("k.inc"))  # which needs other flags
    build(tmp_path)
    run(tmp_path / "build/main")
    emitted = contents(tmp_path / "out")
    build(tmp_path, "--target", "clean")
    assert contents(tmp_path / "out") == emitted


@pytest.mark.parametrize(("generator", "program"), [("Unix Makefiles", "make"), ("Ninja", "ninja")])
def test_each_input_is_watched_under_an_odd_name(tmp_path, generator, program):
    need(program)
    (folder := tmp_path / "my $projéct").mkdir()
    project(folder, "k.inc", f"lib_regenerate([=[{ODD}.toml]=])", spec=ODD)
    configure(folder, "-G", generator)
    assert "Configuring" not in build(folder)

    write_spec(folder, SPEC.format(f"{ODD}.inc"), ODD)
    assert "cannot read" in build(folder, ok=False)
    for value in (2, 3):
        (folder / f"{ODD}.inc").write_text(f"a(i) = {value};")
        build(folder)
        assert f"a(i) = {value};" in (folder / "out/lib.cu").read_text()

    (folder / f"{ODD}.tuned.toml").write_text("version = 0")
    assert "this tuning file has version 0" in build(folder, ok=False)
    (folder / f"{ODD}.tuned.toml").unlink()
    build(folder)
    assert "Configuring" not in build(folder)
    assert not list(tmp_path.rglob("made"))


@pytest.mark.parametrize("mark", ['"', ";", "\\", "|", "[", "${"])
def test_a_path_that_cmake_cannot_watch_is_refused(tmp_path, mark):
    body, spec = (f"a{mark}b", "spec") if mark in '";' else ("k.inc", f"a{mark}b")
    project(tmp_path, body, f"lib_regenerate([=[{spec}.toml]=])", spec=spec)
    assert f"cannot watch a path with '{mark}' in it" in configure(tmp_path, ok=False)


def test_an_edit_is_kept_unless_an_option_says_otherwise(tmp_path):
    project(tmp_path, "k.inc", "lib_regenerate(spec.toml ${options})")
    with (tmp_path / "out/lib_mod.f90").open("a") as file:
        file.write("! mine\n")
    assert "lib_mod.f90:1: this file was edited" in configure(tmp_path, ok=False)
    configure(tmp_path, "-Doptions=--force")


def test_misuse_is_explained(tmp_path):
    project(
        tmp_path, "k.inc", "if(late)\nadd_library(lib::lib INTERFACE IMPORTED)\nendif()", "lib_regenerate(spec.toml)"
    )
    hidden = [f"-DCMAKE_FIND_USE_{place}_PATH=OFF" for place in ("SYSTEM_ENVIRONMENT", "CMAKE_SYSTEM")]
    assert "set CODEGEN_COMMAND" in configure(
        tmp_path, "-UCODEGEN_COMMAND", "-DCMAKE_MAKE_PROGRAM=true", *hidden, ok=False
    )
    assert "before add_subdirectory" in configure(tmp_path, "-Dlate=ON", ok=False)


def test_inputs(tmp_path):
    write_spec(tmp_path, SPEC.format("a.inc") + "[kernels.l]\nbody_file = 'a.inc'\nargs.body_file = 'int'")
    assert command("inputs", "spec.toml", cwd=tmp_path).stdout == "spec.toml\nspec.tuned.toml\na.inc\n"
    write_spec(tmp_path, SPEC.format("a\nb"))
    assert "line break" in command("inputs", "spec.toml", cwd=tmp_path, ok=False).stderr

"""One library, called from Fortran, and from C++ with the views of other libraries."""

import re

import pytest
from support import EXAMPLES, ROOT, emitted, kernel, need, run

from codegen.pipeline import generate
from codegen.plan.fortran import STATUSES

PROGRAMS = ROOT / "tests" / "programs"
CPP = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
FORTRAN = ["-std=f2018", "-Wall", "-Wextra", "-Werror", "-fcheck=all"]


def fortran_program(folder, name, source):
    need("gfortran")
    run("make", "fortran", "BACKEND=host", "CXXFLAGS=-O0", f"FFLAGS=-O1 {' '.join(FORTRAN)}", cwd=folder)
    libraries = [f"-l{name}_fortran", f"-l{name}", "-lstdc++"]
    run("gfortran", *FORTRAN, "-Ibuild/host", source, "-Lbuild/host", *libraries, "-o", "main", cwd=folder)
    return folder / "main"


@pytest.fixture(scope="module")
def callers(tmp_path_factory):
    folder = emitted(tmp_path_factory.mktemp("my callers"), (PROGRAMS / "callers.toml").read_text(), "callers")
    run("make", "BACKEND=host", "CXXFLAGS=-O0", "FC=false", cwd=folder)
    return folder


def test_fortran(callers):
    main = fortran_program(callers, "callers", PROGRAMS / "from_fortran.f90")
    assert run(main).stdout == "ok\n"
    for mistake, message in {
        "refused": "callers_laplace_f64: u(i-1..i+1, j) reaches index -1",
        "loops": "callers_laplace_f64: the box must have 2 loops",
        "bounds": "callers_box: give a lower and an upper bound for each loop",
        "shape": "callers_f64_1d_t: give one extent for each axis",
        "strides": "callers_mod: give one stride for each axis",
        "value": "callers_fill: the value is not of the type and kind of dst",
        "types": "callers_copy: dst and src are of different types",
        "axes": "callers_permute: axes needs one number for each axis",
        "gaps": "callers_add_f64: an array is not contiguous",
        "lengths": "callers_add_f64: the arrays differ in length",
        "component": "callers_mod: this compiler can",
    }.items():
        assert f"ERROR STOP {message}" in run(main, mistake, ok=False, env={"GFORTRAN_ERROR_BACKTRACE": "0"}).stderr


def test_reductions_complex_numbers_and_batches(tmp_path):
    folder = emitted(tmp_path, (PROGRAMS / "reducers.toml").read_text(), "reducers")
    run(fortran_program(folder, "reducers", PROGRAMS / "reducers.f90"))
    run("gcc", "-std=c99", *CPP, "-fsyntax-only", "reducers.h", cwd=folder)
    run(
        "g++",
        "-std=c++11",
        *CPP,
        "-I.",
        PROGRAMS / "reducers.cpp",
        "build/host/libreducers.a",
        "-o",
        "main",
        cwd=folder,
    )
    run(folder / "main")


def test_fortran_has_the_headers_statuses(callers):
    assert re.findall(r"CALLERS_(\w+) = (\d)", (callers / "callers.h").read_text()) == [
        (status, str(number)) for number, status in enumerate(STATUSES)
    ]


def test_the_manuals_fortran_runs_as_written(tmp_path):
    (tmp_path / "main.f90").write_text(
        re.search("```fortran\n(.*?)```", (ROOT / "docs/calling.md").read_text(), re.S)[1]
    )
    emitted(tmp_path, (ROOT / "examples/heat.toml").read_text(), "heat")
    assert float(run(fortran_program(tmp_path, "heat", "main.f90")).stdout) == 2


LONG = "n" * 96
ODD_ARGS = ["a", "A", "_b", "_1", "stat", "Box", "STREAM", "real", "logical", "c_ptr", "c_p", "finish", "c_view", "ToView1", f"{LONG}1", f"{LONG}2"]  # fmt: skip
ODD_KERNELS = ["k", "K", "mod", "ok", "view", "box", "loc", "size", "Last_Error", "box_T", "k_on_views", f"{LONG}1", f"{LONG}2"]  # fmt: skip
MODULES = {
    "c": "".join(kernel("", dict.fromkeys(ODD_ARGS, "in int[:]") | {"on": "bool"}, name=name) for name in ODD_KERNELS),
    "storage": kernel("", {"a": "in float"}, name="size"),
    f"_{LONG}": kernel("", {f"{LONG}{n}": "bool" for n in range(128)}),
    "no_arrays": kernel("", {}, loops="ijklmnop"),
    "alike": kernel("", {"a": "out x[:,:,:,:,:,:,:,:]"}, extra="types = { x = ['int', 'bool'], y = ['int', 'float'] }"),
    **{kind: f"kernels.k.kind = '{kind}'" for kind in ("fill3d", "reduce_copy")},
}  # fmt: skip


@pytest.mark.parametrize("name", MODULES, ids=lambda name: name[:12])
def test_any_spec_gives_a_module_without_warnings(tmp_path, name):
    need("gfortran")
    run("gfortran", *FORTRAN, "-c", f"{name}_mod.f90", cwd=emitted(tmp_path, MODULES[name], name))


def test_the_examples_give_modules_without_warnings(tmp_path):
    need("gfortran")
    for example in EXAMPLES:
        name = f"{example.stem}_mod.f90"
        (tmp_path / name).write_text(generate(example)[1][name])
    run("gfortran", *FORTRAN, "-fsyntax-only", *tmp_path.glob("*.f90"), cwd=tmp_path)


def test_names_that_differ_in_case_stay_two_kernels(tmp_path):
    spec = kernel("a(i) = 1;", {"a": "out int[:]"}) + kernel("a(i) = 2;", {"a": "out int[:]"}, name="K")
    calls = "call two_k(two_box(1, 1), a)\ncall two_k_2(two_box(2, 2), a)"
    (tmp_path / "main.f90").write_text(f"use two_mod\ninteger, target :: a(2)\n{calls}\nprint *, a\nend\n")
    assert run(fortran_program(emitted(tmp_path, spec, "two"), "two", "main.f90")).stdout.split() == ["1", "2"]


@pytest.mark.parametrize("compiler", ["g++ -std=c++11", "clang++-22 -std=c++20", "nvcc -x cu -DREAL_MDSPAN"])
def test_foreign_views(callers, tmp_path, compiler):
    program, *flags = compiler.split()
    need(program)
    flags += ["-Werror=all-warnings"] if program == "nvcc" else CPP
    run(program, *flags, "-I", callers, "-c", PROGRAMS / "foreign_views.cpp", "-o", tmp_path / "main.o")
    run(program, tmp_path / "main.o", callers / "build/host/libcallers.a", "-o", tmp_path / "main")
    run(tmp_path / "main")


WRITE = "callers_laplace({{0, 1}, {0, 1}}, Mdspan<double, 2>{}, VIEW{}, 1)"
ON_HOST = "Kokkos::View<double, 2, Kokkos::HostSpace>"


@pytest.mark.parametrize(
    ("call", "view", "flags", "error"),
    [
        (WRITE, "Mdspan<double, 3>", "", "no matching function"),
        (WRITE, "Kokkos::View<double, 1>", "", "no matching function"),
        (WRITE, "Mdspan<float, 2>", "", "no matching function"),
        (WRITE, "Mdspan<const double, 2>", "", "no matching function"),
        (WRITE, "Mdspan<double, 2, true, double>", "", "no matching function"),
        (WRITE, "Mdspan<double, 2, false>", "", "layout has no strides"),
        (WRITE, "Kokkos::View<double, 2, Kokkos::CudaSpace, Kokkos::LayoutTiled>", "", "layout has no strides"),
        (WRITE, "Kokkos::HostMdspan", "-DCALLERS_ON_GPU", "in host memory"),
        (WRITE, ON_HOST, "", None),
        (WRITE, ON_HOST, "-DCALLERS_ON_GPU", "in host memory"),
        (WRITE, ON_HOST, "-DCALLERS_ON_GPU -DCALLERS_ALLOW_HOST_VIEWS", None),
        ("callers_fill(VIEW{}, 1)", ON_HOST, "-D__HIPCC__", "in host memory"),
        ("callers_fill(VIEW{}, 1)", "Mdspan<const int, 1>", "", "no matching function"),
        ("callers_copy(Mdspan<int, 1>{}, VIEW{})", "Mdspan<float, 1>", "", "deleted function"),
        ("callers_copy(Mdspan<long long, 1>{}, VIEW{})", "Mdspan<const long, 1>", "", None),
        ("callers_permute(Mdspan<int, 1>{}, VIEW{}, {0})", "Mdspan<int, 2>", "", "deleted function"),
    ],
)
def test_a_wrong_view_does_not_compile(callers, tmp_path, call, view, flags, error):
    source = tmp_path / "call.cpp"
    source.write_text(f'#include "look_alikes.h"\n#include "callers.h"\nint status = {call.replace("VIEW", view)};')
    result = run("g++", "-fsyntax-only", *flags.split(), "-I", callers, "-I", PROGRAMS, source, ok=not error)
    assert (error or "") in result.stderr

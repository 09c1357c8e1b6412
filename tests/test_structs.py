"""The project's own structs and device functions, as scalars and as elements."""

import numpy as np
import pytest
from support import command, emitted, kernel, need, quick, run, write_spec

from codegen import LaunchError, SpecError
from codegen.pipeline import generate

HEADER = """#pragma once
#if !defined(__host__)
#define __host__
#define __device__
#endif
namespace sim {
struct Particle {
  float x, v;
  char kind;
  __host__ __device__ float energy() const { return v * v / 2; }
};
}
struct Forces { double pull, dt; };
__host__ __device__ inline void push(sim::Particle& p, const Forces& f) { p.v += f.pull * f.dt * p.kind, p.x += p.v * f.dt; }
"""
ARGS = {"p": "inout sim::Particle[:]", "forces": "Forces", "energy": "out float[:]"}
SPEC = "structs = { 'sim::Particle' = 'my particle.h', Forces = 'my particle.h' }\n"
SPEC += kernel("push(p(i), forces); energy(i) = p(i).energy();", ARGS)
PARTICLE = np.dtype([("x", "f4"), ("v", "f4"), ("kind", "i1")], align=True)
FORCES = np.array((2, 0.5), [("pull", "f8"), ("dt", "f8")])
CALLERS = {
    "cpp": """#include "spec.h"
int main() {
  sim::Particle p[] = {{0, 1, 1}, {0, 1, 3}};
  float energy[2];
  return spec_k({{0, 2}}, {p, {2}}, Forces{2, 0.5}, {energy, {2}}) || p[1].x != 2 || energy[1] != 8;
}""",
    "c": """#include "spec.h"
int main(void) {
  struct { float x, v; char kind; } p[] = {{0, 1, 1}, {0, 1, 3}};
  const double forces[] = {2, 0.5};
  float energy[2];
  const spec_box1_t box = {{0, 2}};
  const spec_sim_Particle_1d_t particles = {p, {2}, 0, 0};
  const spec_f32_1d_t energies = {energy, {2}, 0, 0};
  return spec_k(box, particles, 0, energies, 0) != SPEC_INVALID_ARGUMENT || spec_k(box, particles, forces, energies, 0) || energy[1] != 8;
}""",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my particle.h").write_text(HEADER)
    return emitted(tmp_path, SPEC)


def test_from_python(machine, folder):
    library, energy = machine.load(folder / "spec.toml"), np.full(300, np.nan, np.float32)
    p = np.array([(0, n, n % 3) for n in range(301)], PARTICLE)
    machine.call(lambda *box, **args: library.k(*box, forces=FORCES, **args), [(0, 300)], p=p[1:], energy=energy)
    speed = np.arange(1, 301) + np.arange(1, 301) % 3
    assert (p["x"] == [0, *speed / 2]).all()
    assert (energy == speed**2 / 2).all()


def test_a_struct_of_another_size_is_refused(host, folder):
    library, packed = host.load(folder / "spec.toml"), np.zeros(4, "f4, f4, i1")
    with pytest.raises(LaunchError, match="p has 9 bytes in an element, but its struct has 12"):
        library.k([(0, 4)], packed, FORCES, np.zeros(4, np.float32))
    with pytest.raises(LaunchError, match="pass one element of a structured"):
        library.k([(0, 4)], np.zeros(4, PARTICLE), 2.0, np.zeros(4, np.float32))


def test_from_cpp_and_c(folder):
    assert "skipped k: " in run("make", "-s", "all", "test", "BACKEND=host", "CXXFLAGS=-O0 -Werror", cwd=folder).stdout
    for suffix, compiler in (("cpp", "g++"), ("c", "gcc")):
        (folder / f"main.{suffix}").write_text(CALLERS[suffix])
        run(compiler, "-Wall", "-Wextra", "-Werror", f"main.{suffix}", "build/host/libspec.a", "-lstdc++", cwd=folder)
        run(folder / "a.out")


def test_an_example_lets_the_self_test_run_and_the_report_says_what_is_unproved(tmp_path):
    need("nvcc")
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "forces.h").write_text(HEADER + "__device__ inline float twice(float x) { return 2 * x; }")
    spec, args = (
        "structs.Forces = { header = 'forces.h', example = '{2, 0.5}' }\n",
        {"f": "Forces", "u": "inout float[:]"},
    )
    bodies = {"bare": "twice(u(i))", "bound": "::twice(u(i))", "copied": "::twice(+u(i))"}
    emitted(tmp_path, spec + "".join(kernel(f"u(i) = f.dt * {one};", args, name=name) for name, one in bodies.items()))
    flags = {"CPPFLAGS": "-Iinclude"}
    output = run("make", "-s", "test", "BACKEND=host", cwd=tmp_path, env=quick() | flags).stdout
    assert "copied: aligned rows (vector16)" in output
    assert "3 passed, 0 failed, 0 skipped" in output
    report = " ".join(command("report", "spec.toml", "--arch", "sm_90", cwd=tmp_path, env=flags).stdout.split())
    assert "may be a macro; write ::twice" in report
    assert "line 9 may take the address of an element of u; pass a copy, as in +u(i)" in report


@pytest.mark.parametrize(("compiler", "arch"), [("nvcc", "sm_90"), ("hipcc", "gfx90a")])
def test_both_vendors_compile_them(folder, compiler, arch):
    need(compiler)
    assert f"k on {arch}" in command("report", folder / "spec.toml", "--arch", arch).stdout


@pytest.mark.parametrize(
    ("structs", "message"),
    [
        ("'P<int>' = 'p.h'", "is not a C\\+\\+ name"),
        ("P = 'p.h\" // x'", "cannot stand in an #include"),
        ("half = 'p.h'", "is already a type"),
    ],
)
def test_a_faulty_struct_is_refused(tmp_path, structs, message):
    with pytest.raises(SpecError, match=f"spec.toml:1: .*{message}"):
        generate(write_spec(tmp_path, f"structs = {{ {structs} }}\n" + kernel(";", {})))

"""One launch over many boxes."""

import numpy as np
import pytest
from support import ROOT, kernel

import codegen

EXAMPLE = ROOT / "examples" / "reductions.toml"
SHIFTED = kernel(
    "b(i) = a(i + by) * scale; counts(i_end - i_begin) += 1;",
    {"a": "in int[:]", "by": "int", "b": "out int[:]", "scale": "in int", "counts": "sum int[:]"},
    extra="batch = true",
)


@pytest.mark.parametrize(("step", "variant"), [(1, "batch"), (2, "batch_general")])
def test_a_stencil_and_its_reduction_span_the_patches(machine, step, variant):
    lib, random = machine.load(EXAMPLE), np.random.default_rng(step)
    u = np.asfortranarray(random.random((40, 12, 9, 12)))
    after, sizes = np.full_like(u, np.nan), [(0, 1, 1), (1, 1, 1), *random.integers(1, [19, 11, 8], (10, 3))]

    def relax(u, after):
        patches = [
            (
                [(n + 1, n + 1 + extent) for extent in size],
                {"u": codegen.Ghosted(u[::step, :, :, n], n), "next": codegen.Ghosted(after[::step, :, :, n], n)},
            )
            for n, size in enumerate(sizes)
        ]
        plan = lib.relax.plan(patches)
        return plan(), plan(), lib.last_variant()

    found = machine.call(relax, u, after)
    view, wanted = u[::step], np.full_like(u, np.nan)
    mean = sum(np.roll(view, by, axis) for axis in range(3) for by in (1, -1)) / 6
    for n, size in enumerate(sizes):
        inside = (*(slice(1, 1 + extent) for extent in size), n)
        wanted[::step][inside] = mean[inside]
    np.testing.assert_allclose(after, wanted, rtol=1e-14)
    assert found[0] == found[1] == {"change": np.nanmax(abs(after - u))}
    assert found[2] == variant


def test_scalars_and_bins_come_with_the_run(machine):
    lib, a, b, counts = (
        machine.load(SHIFTED),
        np.arange(30, dtype=np.int32),
        np.zeros(30, np.int32),
        np.ones(9, np.int32),
    )

    def run(a, b, scale, counts):
        lib.k.plan([([box], {"a": a, "b": b}) for box in [(0, 4), (10, 18), (20, 24)]])(2, scale, counts=counts)

    machine.call(run, a, b, np.array([3], np.int32), counts)
    assert (b == 3 * (a + 2) * np.isin(a, np.r_[0:4, 10:18, 20:24])).all()
    assert counts.tolist() == [0, 0, 0, 0, 8, 0, 0, 0, 8]


def test_one_strided_patch_makes_the_whole_plan_general(host):
    lib, a, b = host.load(SHIFTED), np.arange(30, dtype=np.int32), np.zeros((3, 5), np.int32)
    plan = lib.k.plan([([(0, 5)], {"a": a[::step], "b": row}) for step, row in zip([1, 3, 1], b, strict=True)])
    plan(0, np.ones(1, np.int32), counts=np.zeros(6, np.int32))
    assert (b == np.outer([1, 3, 1], range(5))).all()
    assert lib.last_variant() == "batch_general"


def test_a_run_checks_a_reduction_against_each_patch(host):
    lib = host.load(kernel("r(i) += u(i);", {"u": "in double[:]", "r": "sum double[:]"}, extra="batch = true"))
    plan, r = lib.k.plan([([box], {"u": np.ones(9)}) for box in [(0, 3), (2, 8)]]), np.full(8, np.nan)
    with pytest.raises(codegen.LaunchError, match=r"k_run: r\(i\) reaches index 7"):
        plan(r=r[:7])
    assert np.isnan(r).all()
    plan(r=r)
    assert r.tolist() == [1, 1, 2, 1, 1, 1, 1, 1]


def test_a_plan_checks_each_patch(host):
    lib, u = host.load(EXAMPLE), np.zeros((6, 6, 6), order="F")
    good, arrays = [(1, 5)] * 3, {"u": u, "next": np.zeros_like(u)}
    assert lib.relax.plan([])() == {"change": -np.inf}
    for patch, message in [
        (([(1, 6)] * 3, arrays), "relax_plan, patch 1: u.* reaches index 6"),
        ((good, {"u": u, "next": u}), "patch 1: race"),
        ((good, {"u": u}), "next is missing"),
        (good, "give a box, and a dict of its arrays"),
    ]:
        with pytest.raises(codegen.LaunchError, match=message):
            lib.relax.plan([(good, arrays), patch])
    with pytest.raises(codegen.LaunchError, match="set batch = true"):
        lib.dot.plan([])

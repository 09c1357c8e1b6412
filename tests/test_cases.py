"""Small forms of inputs that broke other GPU libraries, and traps in this design."""

import numpy as np
import pytest
from support import ROOT, aligned, kernel

from codegen import Ghosted, LaunchError

COUNT = {"n": "inout int[:,:]"}
TOTAL = {"total": "inout unsigned long long[:]"}
ADD = "atomicAdd(reinterpret_cast<unsigned long long*>(&total({})), {})"
SAMPLE = kernel(f"if (i % (1 << 20) == 4) {ADD.format(0, 'i')};", TOTAL)
SPEC = "".join(
    [
        kernel("n(i, j) += 1;", COUNT, "ij", "schedule.block = { i = 1, j = 2 }", "narrow"),
        kernel("n(i, j) += 1; x(i, j) = i;", COUNT | {"x": "out int[:,:]"}, "ij", name="visit"),
        kernel(
            "if (i < n && t > (u(i+1))) a(i) = 1;",
            {"a": "out int[:]", "u": "in double[:]", "n": "int", "t": "double"},
            name="guard",
        ),
        kernel("if (i > 0) a(i) = u(i-1);", {"a": "out double[:]", "u": "in double[:]"}, name="shift"),
        kernel("a(i) = abs(b(i));", {"a": "out double[:]", "b": "in double[:]"}, name="magnitude"),
        kernel("a(i, j) = b(i, j);", {"a": "out double[:,:]", "b": "in double[:,:]"}, "ij", name="copy"),
        kernel("a(i) += 1;", {"a": "inout uint8_t[:]"}, name="bump"),
        kernel(
            f"if (i % 4096 == 0) {ADD.format('i / 4096 % 1024', 'min(4096, i_end - i)')};",
            TOTAL,
            extra="schedule.loop_block.i = 16",
            name="count",
        ),
    ]
)


def test_a_grid_is_folded_past_the_limit_in_y(machine):
    library, n = machine.load(SPEC), np.zeros((2, 131072), np.int32, order="F")
    machine.call(library.narrow, [(0, 2), (0, 131072)], n=n)
    assert (n == 1).all()


def test_a_box_around_zero(machine):
    n, x = np.zeros((8, 8), np.int32, order="F"), np.zeros((8, 8), np.int32, order="F")
    machine.call(machine.load(SPEC).visit, [(-4, 4)] * 2, n=Ghosted(n, (-4, -4)), x=Ghosted(x, (-4, -4)))
    assert (n == 1).all()
    assert x.sum() == -32


@pytest.mark.parametrize("box", [[(0, 0), (0, 4)], [(0, 4), (3, 1)], [(2**62, -(2**62)), (0, 2**62)]])
def test_an_empty_or_reversed_box_succeeds(machine, box):
    library, n = machine.load(SPEC), np.zeros((4, 4), np.int32, order="F")
    machine.call(library.narrow, box, n=n)
    assert not n.any()
    assert library.last_variant() == "none"


def test_a_box_too_large_for_one_launch_is_split(host):
    total, end = np.zeros(1, np.uint64), 2**30 + 5
    host.load(SAMPLE, gcc=True).k([(0, end)], total)
    assert total[0] == sum(range(4, end, 1 << 20))


@pytest.mark.gpu
def test_more_than_32_bits_of_points(gpu):
    import cupy

    library, size = gpu.load(SPEC), 2**32 + 5
    a = cupy.zeros(size + 2, cupy.uint8)
    library.bump([(1, size + 1)], a)
    assert (int(a[0]), int(a[1:-1].min()), int(a[1:-1].max()), int(a[-1])) == (0, 1, 1, 0)
    assert library.last_variant() == "vector16"
    total = cupy.zeros(1024, cupy.uint64)
    library.count([(0, 2**39 - 255)], total)
    assert int(total.sum()) == 2**39 - 255


def test_a_guard_that_parses_as_a_template(machine):
    a = np.zeros(5, np.int32)
    machine.call(machine.load(SPEC, checked=True).guard, [(0, 5)], a=a, u=np.arange(5.0), n=4, t=3.5)
    assert a.tolist() == [1, 1, 1, 0, 0]


def test_a_condition_keeps_an_access_inside(machine):
    library, a, u = machine.load(SPEC), aligned(40, float), aligned(40, float)
    a[:], u[:] = -1, np.arange(40)
    machine.call(library.shift, [(0, 40)], a=a, u=u)
    assert a.tolist() == list(range(-1, 39))
    assert library.last_variant() == "vector16"


def test_abs_is_overloaded(machine):
    a = np.zeros(1)
    machine.call(machine.load(SPEC).magnitude, [(0, 1)], a=a, b=np.array([-0.7]))
    assert a[0] == 0.7


def test_a_broadcast_input(machine):
    a = np.zeros((5, 4), order="F")
    machine.call(machine.load(SPEC).copy, [(0, 5), (0, 4)], a=a, b=np.broadcast_to(np.array([2.0]), (5, 4)))
    assert (a == 2).all()


def test_a_ghost_fill_is_a_race_on_a_thicker_box(machine):
    library = machine.load(ROOT / "examples" / "boundaries.toml")
    u = np.asfortranarray(np.arange(24.0).reshape(4, 6))
    expected = u.copy()
    with pytest.raises(LaunchError, match=r"race: point \(1, \d\) writes u\(i, j\), and point \(0, \d\) reads .*sweep"):
        machine.call(library.fill_ghosts, [(0, 2), (0, 6)], u=u)
    assert (u == expected).all()
    machine.call(library.fill_ghosts, [(0, 1), (0, 6)], u=u)
    expected[0] = expected[1]
    assert (u == expected).all()

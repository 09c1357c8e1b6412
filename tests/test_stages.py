"""Stages, sweeps, meshes and time steps: their meaning, their refusals, and the form that runs."""

import sys
from itertools import starmap

import numpy as np
import pytest
from support import ROOT, command, emitted, kernel, need, quick, run, write_spec

from codegen import BuildError, Ghosted, LaunchError, SpecError, load
from codegen.pipeline import generate
from codegen.spec.reader import read_spec
from codegen.spec.tuning import fingerprint

IN, OUT = "in double[:,:]", "out double[:,:]"
FORMS = {"": "fused_", "schedule.fusion = 'exchange'": "fused_strips", "schedule.fusion = false": "unfused_"}


@pytest.fixture(params=["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def machine(request):
    """The random programs and the examples cover the other warp width."""
    return request.getfixturevalue(request.param)


def staged(*stages, args=None, loops="ik", extra="", temps="t = 'double'", name="k"):
    """A stage is its body, or its keys and its body."""
    pairs = ", ".join(f"{key} = '{value}'" for key, value in (args or {"a": IN, "x": OUT}).items())
    text = f"[kernels.{name}]\nloops = {list(loops)}\nargs = {{ {pairs} }}\ntemps = {{ {temps} }}\n{extra}\n"
    for keys, body in (stage if isinstance(stage, tuple) else ("", stage) for stage in stages):
        text += f"[[kernels.{name}.stages]]\n{keys}\nbody = '''{body}'''\n"
    return text


def field(*shape, dtype=np.float64, order="F"):
    return np.asarray(np.random.default_rng(shape).random(shape), dtype, order)


def poisoned(*shape, dtype=np.float64, order="F"):
    return np.full(shape, np.nan, dtype, order)


def example(machine, name):
    return machine.load(ROOT / "examples" / f"{name}.toml")


def box_of(*sizes):
    return [(0, size) for size in sizes]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hdiff_on_partial_tiles(any_machine, dtype):
    library, u, coeff = example(any_machine, "weather"), field(69, 13, 8, dtype=dtype), field(65, 9, 8, dtype=dtype)
    lap, inner = 4 * u[1:-1, 1:-1] - (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]), u[1:-1, 1:-1]
    flx, fly = (np.where(np.diff(lap, axis=n) * np.diff(inner, axis=n) > 0, 0, np.diff(lap, axis=n)) for n in (0, 1))
    expected = u[2:-2, 2:-2] - coeff * (np.diff(flx[:, 1:-1], axis=0) + np.diff(fly[1:-1], axis=1))
    out = poisoned(67, 11, 8, dtype=dtype)
    arrays = {"u": Ghosted(u, (-2, -2, 0)), "coeff": coeff, "out": Ghosted(out, (-1, -1, 0))}
    any_machine.call(library.hdiff, box_of(65, 9, 8), **arrays)
    assert library.last_variant().startswith("fused_")
    np.testing.assert_allclose(out, np.pad(expected, [(1, 1), (1, 1), (0, 0)], constant_values=np.nan), atol=1e-5)
    with pytest.raises(LaunchError, match=r"u\(.*\) reaches index 67 on axis 0"):
        any_machine.call(library.hdiff, [(0, 66), (0, 9), (0, 8)], **arrays | {"coeff": field(66, 9, 8, dtype=dtype)})


def solve(a, b, c, d):
    """With dense matrices."""
    n = a.shape[-1]
    matrices = a[..., None] * np.eye(n, k=-1) + b[..., None] * np.eye(n) + c[..., None] * np.eye(n, k=1)
    return np.linalg.solve(matrices, d[..., None])[..., 0]


@pytest.mark.parametrize(
    ("levels", "variant"), [(1, "fused_columns"), (37, "fused_columns"), (300, "unfused_2_columns")]
)
def test_tridiag_on_the_chip_and_too_tall_for_it(any_machine, levels, variant):
    library, (a, b, c, d) = example(any_machine, "weather"), np.moveaxis(field(7, 5, levels, 4), -1, 0)
    b += 3
    x = poisoned(7, 5, levels + 2)
    any_machine.call(library.tridiag, box_of(7, 5, levels), a=a, b=b, c=c, d=d, x=Ghosted(x, (0, 0, -1)))
    assert library.last_variant() == variant
    np.testing.assert_allclose(x, np.pad(solve(a, b, c, d), [(0, 0), (0, 0), (1, 1)], constant_values=np.nan))


def test_a_solve_in_place_runs_stage_by_stage(machine):
    library, (a, b, c, d) = example(machine, "weather"), np.moveaxis(field(9, 4, 20, 4), -1, 0)
    b += 3
    expected = solve(a, b, c, d)
    machine.call(library.tridiag, box_of(9, 4, 20), a=a, b=b, c=c, d=d, x=d)
    assert library.last_variant() == "unfused_2_general"
    np.testing.assert_allclose(d, expected)


def test_vadv(any_machine):
    library, w = example(any_machine, "weather"), field(36, 3, 21) / 10
    u, u_pos, utens, stage = np.moveaxis(field(35, 3, 21, 4), -1, 0)
    c = np.pad((w[1:] + w[:-1])[..., 1:] / 8, [(0, 0), (0, 0), (0, 1)])
    a = -np.roll(c, 1, 2)
    d = 0.15 * u_pos + utens + stage - a * (np.roll(u, 1, 2) - u) - c * (np.roll(u, -1, 2) - u)
    any_machine.call(library.vadv, box_of(35, 3, 21), w=w, u=u, u_pos=u_pos, utens=utens, utens_stage=stage)
    assert library.last_variant() == "fused_columns"
    np.testing.assert_allclose(stage, 0.15 * (solve(a, 0.15 - a - c, c, d) - u_pos))


def test_nabla(any_machine):
    library, numbers = example(any_machine, "mesh"), np.random.default_rng(0)
    ends, edges = (
        np.asarray(numbers.integers(*limits, shape), np.int32, "F")
        for limits, shape in [((0, 300), (800, 2)), ((-200, 800), (300, 6))]
    )
    edges[edges < 0] = -1
    pp, normal, sign, volume = field(300, 19), field(800, 19, 2), field(300, 6), field(300) + 1
    z = pp[ends].mean(axis=1)[..., None] * normal
    expected = np.einsum("vnkc,vn->vkc", z[edges], sign * (edges >= 0) / volume[:, None])
    gradient, arrays = poisoned(300, 19, 2), {"ends": ends, "edges": edges, "pp": pp, "normal": normal}
    any_machine.call(library.nabla, box_of(800, 300, 19), **arrays, sign=sign, volume=volume, gradient=gradient)
    assert library.last_variant() == "fused_tiled"
    np.testing.assert_allclose(gradient, expected)


def test_csr_product(any_machine):
    matrix, x, y = field(70, 90) * (field(90, 70).T < 0.3), field(90), poisoned(70)
    matrix[5] = 0
    rows, columns = np.nonzero(matrix)
    table = {"starts": np.searchsorted(rows, np.arange(71)).astype(np.int32), "columns": columns.astype(np.int32)}
    any_machine.call(
        example(any_machine, "mesh").csr_product, [(0, 70)], **table, values=matrix[rows, columns], x=x, y=y
    )
    np.testing.assert_allclose(y, matrix @ x)


NEIGHBOURS = staged(
    ("loops = ['e']", "t(e) = values(e) + 10;"),
    ("loops = ['v']", "x(v) = 0; for (int n = 0; n < 2; ++n) if (table(v, n) >= 0) x(v) += t(table(v, n));"),
    args={"table": "in int32_t[:,2]", "values": "in double[:]", "x": "out double[:]"},
    loops="ev",
    extra="EXTRA",
)


@pytest.mark.parametrize("schedule", ["", "schedule.fusion = false"])
def test_a_missing_neighbour_adds_nothing(machine, schedule):
    library, x = machine.load(NEIGHBOURS.replace("EXTRA", schedule)), poisoned(2)
    table = np.array([[0, 1], [2, -1]], np.int32, order="F")
    machine.call(library.k, box_of(3, 2), table=table, values=np.array([1.0, 2, 4]), x=x)
    assert x.tolist() == [23, 14]
    assert library.last_variant().startswith(FORMS[schedule])
    table[...] = -1
    machine.call(library.k, box_of(0, 2), table=table, values=np.zeros(0), x=x)
    assert x.tolist() == [0, 0]


@pytest.mark.parametrize("schedule", ["", "schedule.fusion = false"])
@pytest.mark.usefixtures("quick_builds")
def test_a_neighbour_outside_the_box_stops_the_kernel(tmp_path, schedule):
    program = f"""import codegen, numpy as np
library = codegen.load({str(write_spec(tmp_path, NEIGHBOURS.replace("EXTRA", schedule)))!r}, "host")
library.k([(0, 2), (0, 1)], np.array([[0, 2]], np.int32), np.ones(3), np.ones(1))"""
    assert run(sys.executable, "-c", program, cwd=ROOT, ok=False).returncode == -6  # SIGABRT


@pytest.mark.parametrize("schedule", FORMS)
def test_a_temporary_at_offsets_0_to_4(machine, schedule):
    reads = [f"x(i, k) = t(i + {n}, k) - t(i, k - {n});" for n in range(5)]
    library = machine.load(
        "".join(
            staged("t(i, k) = a(i, k) * a(i, k);", read, extra=schedule, name=f"k{n}") for n, read in enumerate(reads)
        )
    )
    for n in range(5):
        a, x = field(150 + n, 9 + n), poisoned(150, 9)
        machine.call(getattr(library, f"k{n}"), box_of(150, 9), a=Ghosted(a, (0, -n)), x=x)
        np.testing.assert_allclose(x, a[n:, n:] ** 2 - a[:150, :9] ** 2, atol=1e-15)
        assert library.last_variant().startswith(FORMS[schedule])


SUM_UP = "sweep = 'k'", "t(i, k) = a(i, k) + (k == k_begin ? 0 : t(i, k-1));"


@pytest.mark.parametrize("order", ["F", "C"])
def test_nothing_is_fetched_below_a_sweep(machine, order):
    layout = "layout = 'right'" * (order == "C")
    library = machine.load(staged(SUM_UP, "x(i, k) = k > k_begin ? t(i, k-1) : 0;", extra=layout))
    a, x = field(45, 21, order=order), poisoned(45, 21, order=order)
    machine.call(library.k, [(0, 45), (5, 26)], a=Ghosted(a, (0, 5)), x=Ghosted(x, (0, 5)))
    np.testing.assert_allclose(x, a.cumsum(axis=1) - a, atol=1e-14)
    assert library.last_variant() == "fused_columns"


def test_a_gradient_of_a_vertical_integral_is_one_launch(machine):
    library = machine.load(staged(SUM_UP, ("sweep = '-k'", "x(i, k) = t(i+1, k) - t(i-1, k);")))
    a, x = field(47, 21), poisoned(45, 21)
    machine.call(library.k, box_of(45, 21), a=Ghosted(a, (-1, 0)), x=x)
    np.testing.assert_allclose(x, (a[2:] - a[:-2]).cumsum(axis=1), atol=1e-13)
    assert library.last_variant() == "fused_columns"


def test_a_sweep_over_an_array_with_a_far_offset(machine):
    library = machine.load(kernel("u(i, k) += u(i, k+3);", {"u": "inout double[:,:]"}, "ik", "sweep = '-k'"))
    u = field(40, 23)
    expected = u.copy()
    for k in reversed(range(20)):
        expected[:, k] += expected[:, k + 3]
    machine.call(library.k, box_of(40, 20), u=u)
    assert library.last_variant() == "fused_columns"
    assert (u == expected).all()


def test_a_sweep_does_not_excuse_a_race_across_columns(host):
    library = host.load(kernel("u(i, k) = u(i+1, k-1);", {"u": "inout double[:,:]"}, "ik", "sweep = 'k'"))
    with pytest.raises(LaunchError, match="race"):
        library.k([(0, 4), (1, 4)], u=field(5, 4))


@pytest.mark.parametrize("schedule", ["", "schedule.fusion = false"])
def test_a_write_takes_effect_once_and_on_its_own_range(machine, schedule):
    stages = ("extend.i = [0, 1]", "t(i, k) = a(i, k); visits(i, k) += 1;"), "x(i, k) = t(i-1, k) + t(i+2, k);"
    library = machine.load(staged(*stages, args={"a": IN, "x": OUT, "visits": "inout double[:,:]"}, extra=schedule))
    a, x, visits = field(23, 6), poisoned(20, 6), np.zeros((23, 6), order="F")
    machine.call(library.k, [(1, 21), (0, 6)], a=a, x=Ghosted(x, (1, 0)), visits=visits)
    assert (x == a[:20] + a[3:]).all()
    assert (visits == np.pad(np.ones((21, 6)), [(1, 1), (0, 0)])).all()
    assert library.last_variant().startswith(FORMS[schedule])


def test_a_halo_is_needed_only_where_it_is_read(machine):
    read = "x(i, k) = i > i_begin && a(i, k) > 0.5 ? t(i-1, k) : 0;"
    library, a, x = machine.load(staged("t(i, k) = 2 * a(i, k);", read)), field(30, 7), poisoned(30, 7)
    machine.call(library.k, box_of(30, 7), a=a, x=x)
    assert (x == np.pad(2 * a[:-1], [(1, 0), (0, 0)]) * (a > 0.5)).all()


def test_stages_on_one_array_passed_twice(machine):
    library, a = machine.load(staged("t(i, k) = 2 * a(i, k);", "x(i, k) = t(i-1, k) + t(i+1, k);")), field(90, 7)
    expected = 2 * a[:-2] + 2 * a[2:]
    machine.call(library.k, [(1, 89), (0, 7)], a=a, x=a)
    assert (a[1:-1] == expected).all()


def test_unproved_stages_are_still_right(machine):
    extra = "prelude = '#define TWICE(x) (2 * (x))'"
    stages = "t(i, k) = TWICE(a(i, k));", "x(i, k) = TWICE(t(i+1, k)) + t(max(i - 1, i_begin), k);"
    library, a, x = machine.load(staged(*stages, extra=extra)), field(31, 7), poisoned(30, 7)
    machine.call(library.k, box_of(30, 7), a=a, x=x)
    assert (x == 4 * a[1:] + 2 * a[[0, *range(29)]]).all()


@pytest.mark.parametrize("wrap", ["{}", "TWICE({}) / 2"])
def test_halos_are_inferred_however_an_offset_is_spelt(machine, wrap):
    extra = "constants.R = 2\nprelude = '''#define TWICE(x) (2 * (x))\n#define FAR 3 /* cells */'''"
    uses = {
        "named": ("x(i, k) = {};", "t(R + i, k)", [2]),
        "defined": ("x(i, k) = {};", "t(i + FAR, k)", [3]),
        "local": ("int next = i + 1; x(i, k) = {};", "t(next, k)", [1]),
        "looped": ("x(i, k) = 0; for (int d = -1; d <= R; ++d) if (d > 0) x(i, k) += {};", "t(i + d, k)", [1, 2]),
        "debugged": ("int next = i + 1;\n#ifdef DEBUG\nreturn;\n#endif\nx(i, k) = {};", "t(next, k)", [1]),
        "jumped": ("goto on; on: x(i, k) = {};", "t(i + 2 * R, k)", [4]),
        "guarded": ("x(i, k) = i > i_begin ? t(i - 1, k) * 0 + {0} : {0};", "t(i, k)", [0]),  # a has no halo there
    }
    specs = (
        staged("t(i, k) = TWICE(a(i, k));", body.format(wrap.format(read)), extra=extra, name=name)
        for name, (body, read, _) in uses.items()
    )
    library = machine.load("".join(specs))
    for name, (*_, offsets) in uses.items():
        a, x = field(30 + offsets[-1], 7), poisoned(30, 7)
        machine.call(getattr(library, name), box_of(30, 7), a=a, x=x)
        assert (x == sum(2 * a[by : 30 + by] for by in offsets)).all(), name


HIDDEN = """prelude = '''namespace lim { double sum(double a, double b) { return a + b; } }
void both(double a, double& t, double& y) { t = a, y = -a; }
#define NEXT(d) t(i + d, k)'''"""
UNUSUAL = {
    "corner": ([("extend.k = [0, 1]", "t(i, k) = a(i, k);"), "x(i, k) = t(i+1, k_end);"], lambda a: a[1:, -1:]),
    "clamped": (
        ["t(i, k) = a(i, k);", "x(i, k) = t(i+1, k) + t(i, k+1) + t(min(i + 1, i_end), min(k + 1, k_end));"],
        lambda a: a[1:, :-1] + a[:-1, 1:] + a[1:, 1:],
    ),
    "itself": (
        [("sweep = 'k'", "t(i, k) = a(i, k) + t(i, max(k - 1, k_begin));"), "x(i, k) = t(i, k);"],
        lambda a: a[:-1, :-1].cumsum(axis=1),
    ),
    "passed": (["t(i, k) = a(i, k);", "x(i, k) = lim::sum(t(i, k), t(i+1, k));"], lambda a: a[:-1, :-1] + a[1:, :-1]),
    "macro": (["t(i, k) = a(i, k);", "x(i, k) = NEXT(1) + t(i+1, k);"], lambda a: 2 * a[1:, :-1]),
    "outputs": (["both(a(i, k), t(i, k), x(i, k));", "x(i, k) += t(i+1, k);"], lambda a: a[1:, :-1] - a[:-1, :-1]),
    "profile": (
        [("loops = ['k']", "c(k) = k;"), "t(i, k) = a(i, k) * c(k);", "x(i, k) = t(i+1, k);"],
        lambda a: a[1:, :-1] * np.arange(9),
    ),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_but_sound_programs(machine, name):
    args = {"a": IN, "x": OUT, "c": "out double[:]"}
    specs = (
        staged(*stages, args=args, extra=HIDDEN * (key in ("passed", "macro", "outputs")), name=key)
        for key, (stages, _) in UNUSUAL.items()
    )
    a, x = field(41, 10), poisoned(40, 9)
    machine.call(getattr(machine.load("".join(specs)), name), box_of(40, 9), a=a, x=x, c=poisoned(9))
    np.testing.assert_allclose(x, np.broadcast_to(UNUSUAL[name][1](a), x.shape), atol=1e-14)


def test_time_steps_on_a_box_that_is_empty_along_one_loop(machine):
    stages = ("loops = ['k']", "t(k) = k;"), "x(i, k) = t(k) + a(i+1, k);"
    library, x = machine.load(staged(*stages, extra="feeds.x = 'a'")), poisoned(40, 30)
    machine.call(library.k, [(100_000, 100_000), (1, 29)], a=field(40, 30), x=x, steps=3)
    assert np.isnan(x).all()


HEAT = (ROOT / "examples" / "time_steps.toml").read_text()


@pytest.mark.parametrize(("name", "sizes"), [("heat2d", (130, 41)), ("heat3d", (61, 30, 9))])
def test_time_steps_have_the_bits_of_single_steps(any_machine, name, sizes):
    library, inner = any_machine.load("contract = false\n" + HEAT, gcc=True), (slice(1, -1),) * len(sizes)
    u = field(*np.add(sizes, 2), dtype=np.float32)
    before, now, weights = u.copy(), u.copy(), {"centre": np.float32(0.4), "side": np.float32(0.1)}
    for steps in range(19):
        if steps in (0, 1, 8, 18):
            after = poisoned(*u.shape, dtype=np.float32)
            any_machine.call(
                getattr(library, name), [(1, size + 1) for size in sizes], u=u, next=after, **weights, steps=steps
            )
            np.testing.assert_array_equal(after, np.pad(now[inner], 1, constant_values=np.nan))
            assert library.last_variant() == ("fused_strips" if steps else "copy")
            assert (u == before).all()
        around = sum(np.roll(now, by, axis)[inner] for axis in range(len(sizes)) for by in (1, -1))
        now[inner] = weights["centre"] * now[inner] + weights["side"] * around


def test_two_fields_feed_each_other(machine):
    body = "next(i, j) = 2 * u(i, j) - old(i, j) + c(j) * (u(i-1, j) - u(i, j+1)); now(i, j) = u(i, j);"
    args = {"u": IN, "old": IN, "c": "in double[:]", "next": OUT, "now": OUT}
    library = machine.load(kernel(body, args, "ij", "feeds = { next = 'u', now = 'old' }"))
    u, old, c, after, now = field(71, 21), field(71, 21) / 2, field(20), poisoned(71, 21), poisoned(71, 21)
    machine.call(library.k, [(1, 71), (0, 20)], u=u, old=old, c=c, next=after, now=now, steps=11)
    assert library.last_variant() == "fused_strips"
    for _ in range(11):
        u[1:, :-1], old = 2 * u[1:, :-1] - old[1:, :-1] + c * (u[:-1, :-1] - u[1:, 1:]), u.copy()
    np.testing.assert_allclose([after[1:, :-1], now[1:, :-1]], [u[1:, :-1], old[1:, :-1]], atol=1e-9)


def brick_kernel(loops, layout, schedule=""):
    """Two fields of different types feed, one of them only at some points."""
    at, axes = ", ".join(loops), ",".join(":" * len(loops))
    far, near = at.replace("i", "i-2"), at.replace(loops[-1], f"{loops[-1]}+1")
    body = (
        f"x({at}) = (u({far}) + 3 * u({near}) + v({near}) + c(i) + u.begin(0)) & 1023; if (i % 3) y({at}) += u({at});"
    )
    args = {"v": f"in uint8_t[{axes}]", "u": f"in int[{axes}]", "c": "in int[:]"}
    args |= {"y": f"out uint8_t[{axes}]", "x": f"out int[{axes}]"}
    return kernel(body, args, loops, f"feeds = {{ y = 'v', x = 'u' }}\nlayout = '{layout}'\n{schedule}", loops + layout)


BRICKS = {
    ("i", "left", ""): "fused_bricks",
    ("i", "right", "schedule.steps_per_pass = 13"): "fused_bricks",
    ("ij", "left", ""): "small_bricks",
    ("ij", "right", ""): "small_bricks",
    ("ijk", "right", ""): "small_tiled",
}


@pytest.mark.parametrize(("loops", "layout", "schedule"), BRICKS)
def test_time_steps_on_a_line_or_a_small_box(machine, loops, layout, schedule):
    library, random = machine.load("".join(starmap(brick_kernel, BRICKS)), small_box=10**5), np.random.default_rng(0)
    for sizes, steps in (((1, 1, 1), 3), ((60, 1, 2), 1), ((67, 21, 11), 19), ((5, 3, 30), 8)):
        sizes = (40 * sizes[0] - 39,) if loops == "i" else sizes[: len(loops)]
        shape, order = np.add(sizes, 3), "F" if layout == "left" else "C"
        u, v = (random.integers(99, size=shape).astype(dtype, order) for dtype in (np.int32, np.uint8))
        x, y, c = np.full_like(u, -7), np.full_like(v, 7), random.integers(9, size=shape[0], dtype=np.int32)
        views = {name: Ghosted(one, [-2] * one.ndim) for name, one in zip("uvxyc", (u, v, x, y, c), strict=True)}
        machine.call(getattr(library, loops + layout), box_of(*sizes), **views, steps=steps)
        assert library.last_variant() == BRICKS[loops, layout, schedule]
        inside, i = (slice(2, -1),) * len(loops), np.indices(shape)[0] - 2
        for _ in range(steps):
            after = (np.roll(u, 2, 0) + np.roll(3 * u + v, -1, -1) + c[i + 2] - 2) & 1023
            u[inside], v[inside] = after[inside], np.where(i % 3, v + u, v)[inside]
        for found, wanted, poison in ((x, u, -7), (y, v, 7)):
            np.testing.assert_array_equal(found, np.pad(wanted[inside], (2, 1), constant_values=poison))


def test_time_steps_that_no_pass_can_share(machine):
    args = {"u": "in double[:,2]", "next": "out double[:,2]"}
    library = machine.load(kernel("next(i, 0) = u(i-1, 0) + u(i, 1);", args, "i", "feeds.next = 'u'"))
    u, after = field(51, 2), poisoned(51, 2)
    machine.call(library.k, [(1, 51)], u=u, next=after, steps=4)
    for _ in range(4):
        u[1:, 0] = u[:-1, 0] + u[1:, 1]
    assert (after[1:] == u[1:]).all()
    for arguments, message in [((u, after, -1), "cannot be negative"), ((u, u, 2), "next overlaps u")]:
        with pytest.raises(LaunchError, match=message):
            machine.call(library.k, [(1, 51)], *arguments)


@pytest.mark.gpu
def test_time_steps_past_two_billion_elements(gpu):
    import cupy

    u, after = (cupy.zeros((2**16, 2**15 + 40), cupy.float32, order="F") for _ in range(2))
    u[5, -5] = 1
    box = [(1, 2**16 - 1), (2**15, 2**15 + 39)]
    example(gpu, "time_steps").heat2d(box, u=u, next=after, centre=0, side=1, steps=2)
    assert (after[5, -5], after[6, -4], after[5, -7]) == (4, 2, 1)


def test_scratch_memory_that_cannot_be_had(machine):
    stages = "t(i, k) = i;", "if (i + k == 0) x(0, 0) = t(i, k);"
    library, x = machine.load(staged(*stages, args={"x": OUT}, extra="schedule.fusion = false")), poisoned(1, 1)
    with pytest.raises(LaunchError, match="bytes of scratch memory for t failed"):
        machine.call(library.k, box_of(2**24, 2**24), x=x)
    assert np.isnan(x).all()


SET = "prelude = '#define SET(to, value) to = (value)'"
FED = {"args": {"a": IN, "x": OUT}, "temps": "", "extra": "feeds.x = 'a'"}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (staged("x(i, k) = t(i, k);", "t(i, k) = 1;"), "stage 1 reads the temporary 't' before it is written"),
        (staged("t(i, k) = t(i, k) + 1;"), "before it is written"),
        (staged("t(i, k, 0) = 1;", "x(i, k) = t(i, k, 1);", temps="t = 'int[2]'"), "before it is written"),
        (staged("t(i, k, 2) = 1;", temps="t = 'int[2]'"), "a component that 't' lacks"),
        (staged(("sweep = 'k'", "t(i, k) = k + 1 < k_end ? t(i, k+1) : 0;")), "ahead of its sweep along 'k'"),
        (staged(("sweep = 'k'", "t(i, k) = t(i, k-1);")), "beyond the begin of its sweep.*where k - 1 >= k_begin"),
        (staged(SUM_UP, "x(i, k) = t(i, k+1);"), "stage 2 reads 't' beyond the end of its sweep"),
        (staged("t(i, k) = i > i_begin ? t(i-1, k) : 0;"), 'in no set order.*sweep = "i"'),
        (staged(SUM_UP, "if (a(i, k) > 0) t(i, k) = 7;", "x(i, k) = t(i, k+1);"), "beyond the end of its sweep"),
        (staged("t(i, k) = t.end(0);"), "has no range to ask for"),
        (staged("t(i+1, k) = 1;"), "at another point than its own"),
        (staged("x(i, k) = 1;", "t(i, k) = x(i, k);", "x(i, k) = t(i+1, k);"), "which stage 1 writes only inside"),
        (staged("x(i, k) = 1;"), "no stage uses the temporary 't'"),
        (staged("t(i, k) = 1;", temps="t = 'double[:]'"), "cannot read temporary 't'"),
        (staged("a(i, k) = 1;", temps="a = 'double'"), "temporary 'a' is already the name of an argument"),
        (staged(("sweep = '-j'", "t(i, k) = 1;")), "'sweep' names the unknown loop 'j'"),
        (staged(("loops = ['i']", "t(i) = 1;")), "no stage runs over the loop 'k'"),
        (staged(("extend.i = [0, -1]", "t(i, k) = 1;")), "cannot be extended by"),
        (staged("t(i, k) = 1;", extra="body = ';'"), "has no 'body' of its own"),
        (staged("t(i, k) = 1;", extra="schedule.policy.i = 'seq'"), "'policy' cannot hold for stages"),
        (staged(SUM_UP, extra="schedule.fusion = 'exchange'"), "cannot exchange values: .* no sweep"),
        (staged(SUM_UP, extra="schedule.vector_bytes = 16"), "'vector_bytes' does not apply to a sweep"),
        (staged(SUM_UP, extra="schedule.block.k = 2"), "one whole column"),
        (staged("t(i, k) = 1;", extra="schedule.steps_per_pass = 2"), "only a kernel with 'feeds'"),
        (staged("x(i+1, k) = 1;", **FED), "outside its own point"),
        (
            staged("t(i, k) = x(i, k);", "x(i, k) = t(i-1, k);", **FED | {"temps": "t = 'double'"}),
            "outside its own point",
        ),
        (
            staged("t(i, k) = OLD; x(i, k) = 0;", "x(i, k) = t(i-1, k);", extra="prelude = '#define OLD x(i, k)'"),
            "writes only inside",
        ),
        (staged("double &p = x(i, k); p = 1; t(i, k) = p;", "x(i, k) = t(i-1, k);"), "writes only inside"),
        (
            staged(
                "t(i, k) = f(x(i, k));",
                "x(i, k) = t(i-1, k);",
                extra="prelude = 'auto f(const double& v) { return v; }'",
            ),
            "writes only inside",
        ),
        (staged("x(i, k) = i == x.begin(0);", **FED), "no range to ask for"),
        (staged("t(i, k) = 1; SET(x(i, k), 1);", "x(i, k) += t(i-1, k);", extra=SET), "store to it directly"),
        (staged(";", **FED), "is never written"),
        (staged(";", **FED | {"args": {"a": IN, "x": "out float[:,:]"}}), "differ in type"),
        (staged(";", **FED | {"extra": "feeds.a = 'x'"}), "let an 'out' array feed an 'in' one"),
        (kernel(";", {}, extra="schedule.fusion = false"), "only a kernel with stages"),
    ],
)
def test_stages_with_no_meaning_are_refused(tmp_path, spec, message):
    with pytest.raises(SpecError, match=rf"spec.toml:\d+: .*{message}"):
        generate(write_spec(tmp_path, spec))


def test_a_compiler_error_points_into_its_stage(tmp_path):
    emitted(tmp_path, staged("t(i, k) = 1;", "x(i, k) = t(i, k) + nothing;"))
    assert "spec.toml:11:" in run("make", "BACKEND=host", cwd=tmp_path, ok=False).stderr


def test_the_report_says_why_stages_are_apart(tmp_path):
    need("nvcc")
    spec = write_spec(tmp_path, staged(SUM_UP, ("sweep = 'i'", "x(i, k) = t(i, k);")))
    text = " ".join(command("report", spec, "--arch", "sm_90").stdout.split())
    assert "stage 2 has a launch of its own, since they sweep along different loops" in text


@pytest.mark.usefixtures("quick_builds")
def test_tuned_stages_run_on_their_architecture_and_size(tmp_path):
    path = write_spec(tmp_path, staged("t(i, k) = 2 * a(i, k);", "x(i, k) = t(i+1, k) - t(i, k+1);"))
    spec = read_spec(path)
    mark = fingerprint(spec, *spec.entries()["k"], "sm_90")
    (tmp_path / "spec.tuned.toml").write_text(
        f"version = 1\n[[results]]\nkernel = 'k'\narch = 'sm_90'\ndevice = 'a GPU'\nfingerprint = '{mark}'\n"
        "variants = [{ max_points = 100, schedule.fusion = false }, { schedule.fusion = 'exchange' }]"
    )
    for arch, variants in (("sm_90", ["tuned1_sm_90_2_", "tuned2_sm_90_strips"]), ("sm_80", ["fused_", "fused_"])):
        library = load(path, "host", arch=arch)
        for size, variant in zip((9, 40), variants, strict=True):
            a, x = field(size + 1, size + 1), poisoned(size, size)
            library.k(box_of(size, size), a=a, x=x)
            assert library.last_variant().startswith(variant)
            assert (x == 2 * a[1:, :-1] - 2 * a[:-1, 1:]).all()


@pytest.mark.parametrize(("factor", "passes"), [("1.000001f", True), ("1.01f", False)])
def test_the_self_test_tells_magnified_rounding_from_a_fault(tmp_path, factor, passes):
    drift = f"(sizeof(a_accessor) == sizeof(void*) ? 1 : {factor})"  # only the reference's accessors are so small
    body = f"x(i, k) = {drift} / (b(i, k) - a(i, k) * (k > k_begin ? x(i, k-1) : 0));"
    args = {"a": "in float[:,:]", "b": "in float[:,:]", "x": "out float[:,:]"}
    emitted(tmp_path, staged(("sweep = 'k'", body), args=args, temps=""))
    printed = run("make", "-s", "test", "BACKEND=host", cwd=tmp_path, ok=passes, env=quick()).stdout
    assert ("1 passed, 0 failed" if passes else "differs from its reference in x") in printed


@pytest.mark.parametrize(
    ("first", "source"), [("t(i) = a(i); a(i) = 0;", "inout int[:]"), ("t(i) = a.add(1);", "atomic int")]
)
def test_a_stage_that_updates_what_it_reads_runs_once_for_each_point(machine, first, source):
    args = {"a": source, "own": "out int[:]", "left": "out int[:]"}
    spec = staged(first, "own(i) = t(i); left(i) = i > i_begin ? t(i-1) : -1;", args=args, loops="i", temps="t = 'int'")
    own, left, a = np.zeros(999, np.int32), np.zeros(999, np.int32), np.arange(999 if ":" in source else 1, dtype="i4")
    machine.call(machine.load(spec).k, [(0, 999)], a=a, own=own, left=left)
    assert (np.sort(own) == np.arange(999)).all()
    assert (left == [-1, *own[:-1]]).all()


@pytest.mark.parametrize(("schedule", "form"), [("", "fused_columns"), ("schedule.fusion = false", "unfused_")])
def test_a_temporary_that_a_sweep_adds_to_starts_at_0(machine, schedule, form):
    up = "sweep = 'k'", "if (k > k_begin) t(i, k) = t(i, k-1); t(i, k) += a(i, k);"
    library = machine.load(staged(up, ("sweep = '-k'", "x(i, k) = t(i, k);"), extra=schedule))
    for _ in range(2):  # the second call may get the first one's scratch memory
        a, x = field(70, 9), poisoned(70, 9)
        machine.call(library.k, box_of(70, 9), a=a, x=x)
        np.testing.assert_allclose(x, a.cumsum(axis=1))
    assert library.last_variant().startswith(form)


def test_a_stage_that_is_needed_at_other_points_reads_an_output_by_reference(machine):
    stages = "z(i, k) = a(i, k);", "t(i, k) = more(z(i, k));", "x(i, k) = i > i_begin ? t(i-1, k) : -1;"
    prelude = "prelude = 'double more(const double& v) { return v + 1; }'"
    library, a = machine.load(staged(*stages, args={"a": IN, "z": OUT, "x": OUT}, extra=prelude)), field(70, 9)
    machine.call(library.k, box_of(70, 9), a=a, z=poisoned(70, 9), x=(x := poisoned(70, 9)))
    assert (x[1:] == a[:-1] + 1).all()


@pytest.mark.parametrize(
    ("producer", "fused"),
    [
        ("t(e, k) = a(e, k); f(e, k) = t(e, k);", True),
        ("t(e, k) = 1; double* p = &f(e, k); *p = a(e, k);", False),
        ("double* p = &t(e, k); *p = a(e, k); *p += 1; f(e, k) = *p;", False),  # neighbours would share t's memory
    ],
)
def test_a_gather_recomputes_only_what_stays_in_registers(tmp_path, producer, fused):
    gather = "double sum = 0; for (int n = 0; n < 3; ++n) sum += f(near(v, n), k); x(v, k) = sum;"
    stages = ("loops = ['e', 'k']", producer), ("loops = ['v', 'k']", gather)
    args = {"near": "in int[:,3]", "a": IN, "x": OUT}
    spec = staged(*stages, args=args, loops="evk", temps="t = 'double', f = 'double'")
    assert ("gpu::Neighbours<" in generate(write_spec(tmp_path, spec))[1]["spec.cu"]) == fused


def test_what_a_macro_or_a_pointer_changes(machine):
    first, shifted = "t(i, k) = a(i, k);", "x(i, k) = t(i+1, k);"
    stages = {
        "given": (first, "SET(t(i, k), 3 * a(i, k));", shifted),
        "returned": (first, "#define SAME(cell) (cell)\nSAME(t(i, k)) *= 3;", shifted),
        "named": (first, "#define HERE t(i, k)\nHERE = 3 * t(i, k);", shifted),
        "ordered": ("SET(z(i, k), 3 * a(i+1, k));", "x(i, k) = z(i, k == k_begin ? k : k-1) * 0 + z(i, k);"),
        "components": (
            "t(i, k, 0) = a(i, k); t(i, k, 1) = 2 * a(i, k);",
            "auto* p = &t(i+1, k, 0); x(i, k) = p[0] + p[1];",
        ),
    }
    temps, args = {"ordered": "", "components": "t = 'double[2]'"}, {"a": IN, "x": OUT, "z": OUT}
    specs = (
        staged(*own, args=args, extra=SET * ("SET" in str(own)), temps=temps.get(name, "t = 'double'"), name=name)
        for name, own in stages.items()
    )
    library, a = machine.load("".join(specs)), field(71, 9)
    for name in stages:
        machine.call(getattr(library, name), box_of(70, 9), a=a, x=(x := poisoned(70, 9)), z=poisoned(70, 9))
        np.testing.assert_allclose(x, 3 * a[1:], err_msg=name)


def test_a_pointer_into_a_fed_input_keeps_its_strides(machine):
    body = "const double* c = &a(i, k); x(i, k) = (c[-1] + c[1] + c[-pitch] + c[pitch]) / 4;"
    library = machine.load(staged(body, **FED | {"args": {"a": IN, "x": OUT, "pitch": "int"}}))
    whole = field(13, 7)
    for a, pitch in ((whole, 13), (whole[1:10, ::-1], -13)):
        x, wanted = poisoned(*a.shape), a.copy()
        for _ in range(3):
            wanted[1:-1, 1:-1] = (wanted[:-2, 1:-1] + wanted[2:, 1:-1] + wanted[1:-1, :-2] + wanted[1:-1, 2:]) / 4
        machine.call(library.k, [(1, len(a) - 1), (1, 6)], a=a, x=x, pitch=pitch, steps=3)
        np.testing.assert_allclose(x[1:-1, 1:-1], wanted[1:-1, 1:-1])


def test_a_headers_macro_cannot_hide_what_is_written(tmp_path):
    (tmp_path / "mine.h").write_text(
        "#define AT(x, ...) x(__VA_ARGS__)\n#define GIVEN a(i, k)\n#define X(d) x(i + d, k)\n"
    )
    include, a, x = "prelude = '#include \"mine.h\"'", field(6, 3), poisoned(5, 3)
    sound = write_spec(tmp_path, staged("t(i, k) = GIVEN;", "AT(x, i, k) = t(i+1, k);", extra=include))
    load(sound, "host").k(box_of(5, 3), a=a, x=x)
    assert (x == a[1:]).all()
    with pytest.raises(BuildError, match="a header's macro X names x"):
        load(write_spec(tmp_path, staged("t(i, k) = GIVEN; X(0) = 1;", "x(i, k) += t(i+1, k);", extra=include)), "host")


def test_a_stage_that_does_not_parse_is_left_to_the_compiler(tmp_path):
    broken = "const double x0 = a(i, k), x1 = i > i_begin ? a(i, k-1\nconst double y0 = t(i, k), y1 = k < k_end - 1 ? t(i+1, k) : 0;\nx(i, k) = y0;"
    assert broken.splitlines()[0] in generate(write_spec(tmp_path, staged("t(i, k) = 1;", broken)))[1]["spec.cu"]

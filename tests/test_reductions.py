"""Reductions against NumPy: of a box, over some loops, and into bins."""

import numpy as np
import pytest
from support import ROOT, emitted, kernel, quick, run

import codegen

EXAMPLE = ROOT / "examples" / "reductions.toml"
EVERY = {
    "x": "in T[:,:]",
    "total": "sum T",
    "times": "product T",
    "least": "min T",
    "most": "max T",
    "low": "minloc T",
    "high": "maxloc T",
}
ALL_OF = "total += x(i, j); times *= x(i, j); least.min(x(i, j)); most.max(x(i, j)); low.minloc(x(i, j)); high.maxloc(x(i, j));"
MIXED = {"x": "in int[:,:]", "y": "out int[:,:]", "total": "sum int64_t", "low": "minloc int"}
MIXED |= {"rows": "sum int[:]", "columns": "inout max int[:]", "bins": "sum int64_t[:]", "parity": "sum int[2]"}
MIXED_BODY = """const int v = x(i, j);
if (v == 3) return;
y(i, j) = v; total += v; low.minloc(v); rows(j + 1) += v; columns(i).max(v); bins(v + 50) -= 1; ++parity(v & 1);"""
SCHEDULES = {
    "usual": "",
    "one": "schedule.block = 1",
    "odd": "schedule.block = 31",
    "over": "schedule.block = 33",
    "auto_block": 'schedule.block = "auto"',
    "table": "schedule = { block = { i = 5, j = 7 }, loop_block = { j = 3 } }",
    "staged": 'schedule.staging = ["x"]',
    "direct": 'schedule = { policy = { i = "global_x_direct", j = "block_y_direct" }, block.i = 50 }',
    "strided": 'schedule = { policy = { i = "thread_x_loop", j = "block_x_loop" }, block.i = 70 }',
    "in_turn": 'schedule.policy = { i = "seq", j = "seq" }',
}
STAGES = """
[kernels.staged_sum]
loops = ["i", "k"]
args = { a = "in int[:,:]", b = "out int[:,:]", total = "sum int", top = "maxloc int", rows = "sum int[:]", hits = "atomic int" }
temps = { t = "int", s = "int" }
[[kernels.staged_sum.stages]]
body = "t(i, k) = a(i, k); total += a(i, k); top.maxloc(a(i, k)); rows(k) += 1; hits += 1;"
[[kernels.staged_sum.stages]]
SWEEP
body = "s(i, k) = t(i - 1, k) + t(i + 1, k); b(i, k) = s(i, k); total += s(i, k);"
"""
OTHERS = (
    kernel(ALL_OF, EVERY, "ij", 'types.T = ["int8_t", "uint64_t", "half", "double"]', "every")
    + kernel("best.minloc(x(i, j));", {"x": "in int[:,:]", "best": "minloc int"}, "ij", 'layout = "right"', "in_rows")
    + kernel("best(j).maxloc(x(i, j));", {"x": "in float[:,:]", "best": "maxloc float[:]"}, "ij", name="each_row")
    + kernel("s(k, i) += x(i, j, k);", {"x": "in double[:,:,:]", "s": "sum double[:,:]"}, "ijk", name="middle")
    + kernel(
        "all &= x(i) > 0; any |= x(i);", {"x": "in uint8_t[:]", "all": "and bool", "any": "or uint8_t"}, name="logic"
    )
    + kernel("total += i; count += 1;", {"total": "inout sum int64_t", "count": "sum uint64_t"}, name="indices")
    + kernel("total += x(i);", {"x": "in float[:]", "total": "sum float"}, name="floats")
    + kernel(
        "w(b(i)) += x(i); lo(b(i)).min(x(i));",
        {"b": "in int[:]", "x": "in float[:]", "w": "sum float[:]", "lo": "min float[:]"},
        name="weights",
    )
    + kernel(
        "for (int n : threads(100)) total += x(n, i);",
        {"x": "in int[:,:]", "total": "sum int"},
        extra='team = ["threads"]\nschedule.block.threads = 40',
        name="of_teams",
    )
    + kernel(
        "next(i) = u(i) + 1; total += u(i);",
        {"u": "in int[:]", "next": "out int[:]", "total": "sum int"},
        extra='feeds.next = "u"',
        name="stepped",
    )
    + STAGES.replace("SWEEP", "")
    + STAGES.replace("SWEEP", 'sweep = "k"').replace("staged_sum", "swept_sum")
    + STAGES.replace("SWEEP", "")
    .replace("staged_sum", "unfused_sum")
    .replace("temps =", "schedule.fusion = false\ntemps =")
)
SCHEDULED = "".join(kernel(MIXED_BODY, MIXED, "ij", extra, name) for name, extra in SCHEDULES.items())
POISON = -77


def guarded(shape, dtype=np.int32):
    """A poisoned view with room around each element, and a check of that room."""
    whole = np.full([2 * extent + 1 for extent in shape], POISON, dtype, order="F")
    view = whole[(slice(1, None, 2),) * len(shape)]

    def untouched():
        around = whole.copy()
        around[(slice(1, None, 2),) * len(shape)] = POISON
        return (around == POISON).all()

    return view, untouched


def first_place(values, pick):
    return tuple(map(int, np.unravel_index(pick(values.ravel("F")), values.shape, order="F")))


@pytest.mark.parametrize("name", SCHEDULES)
def test_any_schedule_on_any_box(machine, name):
    lib, random = machine.load(SCHEDULED), np.random.default_rng(len(name))
    for size in [(0, 3), (1, 1), (5, 1), *random.integers(1, [150, 12], (2, 2)), (3, 70), (333, 9)]:
        begin = random.integers(0, 4, 2)
        inside = tuple(slice(first, first + count) for first, count in zip(begin, size, strict=True))
        x = np.asfortranarray(random.integers(-50, 50, np.add(size, 6), np.int32))
        y, (rows, rows_intact), (bins, bins_intact) = (
            np.full_like(x, POISON),
            guarded([x.shape[1] + 1]),
            guarded([100], np.int64),
        )
        columns, parity = random.integers(-9, 9, x.shape[0], np.int32), np.full(2, POISON, np.int32)
        counted = np.zeros(x.shape, bool)
        counted[inside] = x[inside] != 3
        tops = np.maximum(columns, np.where(counted, x, -99).max(1))
        box = [(part.start, part.stop) for part in inside]
        found = machine.call(getattr(lib, name), box, x=x, y=y, rows=rows, columns=columns, bins=bins, parity=parity)
        low = (
            (x[counted].min(), first_place(np.where(counted, x, 99), np.argmin)) if counted.any() else (2**31 - 1, None)
        )
        assert found == {"total": x[counted].sum(), "low": low}
        assert (y == np.where(counted, x, POISON)).all()
        assert list(rows) == [0, *(x * counted).sum(0)]
        assert (columns == tops).all()
        assert (bins == -np.bincount(x[counted] + 50, minlength=100)).all()
        assert (parity == np.bincount(x[counted] & 1, minlength=2)).all()
        assert rows_intact()
        assert bins_intact()


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float16, np.float64])
def test_every_operation(machine, dtype):
    lib, random = machine.load(OTHERS), np.random.default_rng(1)
    x = np.asfortranarray(random.choice([1, 3, 5], (77, 31)).astype(dtype))
    if x.dtype.kind == "f":
        x = np.asfortranarray(random.choice([0.5, 1, 2], x.shape, p=[0.01, 0.98, 0.01]).astype(dtype))
    wide = np.float64 if x.dtype.kind == "f" else dtype
    assert machine.call(lib.every, [(0, 77), (0, 31)], x=x) == {
        "total": dtype(x.sum(dtype=wide)),
        "times": dtype(x.prod(dtype=wide)),
        "least": x.min(),
        "most": x.max(),
        "low": (x.min(), first_place(x, np.argmin)),
        "high": (x.max(), first_place(x, np.argmax)),
    }
    low, high = (-np.inf, np.inf) if x.dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    identities = {"total": 0, "times": 1, "least": high, "most": low, "low": (high, None), "high": (low, None)}
    assert machine.call(lib.every, [(5, 2), (0, 31)], x=x) == identities


def test_nans_are_skipped_but_spoil_a_sum(machine):
    lib, x = machine.load(OTHERS), np.full((40, 3), np.nan, order="F")
    found = machine.call(lib.every, [(0, 40), (0, 3)], x=x)
    assert (found["least"], found["low"], found["high"]) == (np.inf, (np.inf, None), (-np.inf, None))
    x[7, 1] = x[30, 2] = np.inf
    found = machine.call(lib.every, [(0, 40), (0, 3)], x=x)
    assert found["low"] == found["high"] == (np.inf, (7, 1))
    assert np.isnan(found["total"])


def test_ties_follow_the_layout(machine):
    lib, x = machine.load(OTHERS), np.ones((50, 60), np.int32)
    x[9, 40] = x[20, 3] = 0
    assert machine.call(lib.in_rows, [(0, 50), (0, 60)], x=x) == {"best": (0, (9, 40))}


@pytest.mark.parametrize("shape", [(3, 500), (9000, 2), (130, 40)])
def test_over_some_loops(machine, shape):
    lib, example, random = machine.load(OTHERS), machine.load(EXAMPLE), np.random.default_rng(2)
    x, box = np.asfortranarray(random.standard_normal(shape, np.float32)), [(0, extent) for extent in shape]
    best = np.zeros(shape[1], np.dtype([("value", np.float32), ("index", np.int64, 2)], align=True))
    machine.call(lib.each_row, box, x=x, best=best)
    assert (best["value"] == x.max(0)).all()
    assert (best["index"] == np.stack([x.argmax(0), np.arange(shape[1])], 1)).all()
    (sums, sums_intact), (tops, tops_intact) = guarded(shape[1:], np.float32), guarded(shape[:1], np.float32)
    machine.call(example.sum_along, box, a=x, sums=sums)
    np.testing.assert_allclose(sums, x.sum(0, np.float64), rtol=1e-6)
    machine.call(example.max_across, box, a=x, tops=tops)
    assert (tops == x.max(1)).all()
    assert sums_intact()
    assert tops_intact()


def test_over_a_middle_loop_with_first_indices(machine):
    x = np.asfortranarray(np.random.default_rng(3).random((9, 200, 4)))
    s, intact = guarded([4, 9], np.float64)
    ghosted = {"x": codegen.Ghosted(x, -2), "s": codegen.Ghosted(s, -2)}
    machine.call(machine.load(OTHERS).middle, [(-1, 7), (-2, 198), (-2, 2)], **ghosted)
    np.testing.assert_allclose(s, np.where(np.arange(9) > 0, x.sum(1).T, 0), rtol=1e-13)
    assert intact()


def test_and_or(machine):
    lib, x = machine.load(OTHERS), np.full(3000, 1, np.uint8)
    x[2222] = 64
    assert machine.call(lib.logic, [(0, 3000)], x=x) == {"all": True, "any": 65}
    x[5] = 0
    assert machine.call(lib.logic, [(0, 3000)], x=x) == {"all": False, "any": 65}
    assert machine.call(lib.logic, [(0, 0)], x=x) == {"all": True, "any": 0}


def test_inout_adds_and_out_overwrites(machine):
    lib, total, count = machine.load(OTHERS), np.array([100], np.int64), np.array([100], np.uint64)
    for box, wanted in [
        ((-4, 4), (96, 8)),
        ((0, 5), (106, 5)),
        ((3, 3), (106, 0)),
        ((0, 5000), (106 + 4999 * 2500, 5000)),
    ]:
        assert machine.call(lib.indices, [box], total=total, count=count) == {}
        assert (total[0], count[0]) == wanted


@pytest.mark.parametrize(("bins", "points"), [(1, 3000), (256, 40_000), (3000, 100), (5000, 20_000)])
def test_bins(machine, bins, points):
    random = np.random.default_rng(bins)
    b, x = random.integers(0, bins, points, np.int32), random.random(points, np.float32)
    (w, intact), lo, counts = guarded([bins], np.float32), np.zeros(bins, np.float32), np.full(bins, POISON, np.int64)
    machine.call(machine.load(OTHERS).weights, [(0, points)], b=b, x=x, w=w, lo=lo)
    machine.call(machine.load(EXAMPLE).histogram, [(0, points)], values=b, counts=counts)
    lowest = np.full(bins, np.inf, np.float32)
    np.minimum.at(lowest, b, x)
    np.testing.assert_allclose(w, np.bincount(b, x, bins), rtol=1e-6)
    assert (lo == lowest).all()
    assert (counts == np.bincount(b, minlength=bins)).all()
    assert intact()


def test_in_teams_and_time_steps(machine):
    lib, x = machine.load(OTHERS), np.asfortranarray(np.random.default_rng(4).integers(0, 99, (100, 7), np.int32))
    assert machine.call(lib.of_teams, [(0, 7)], x=x) == {"total": x.sum()}
    u = x[:, 0].copy()
    assert machine.call(lib.stepped, [(0, 100)], u=u, next=np.empty_like(u), steps=3) == {"total": 3 * u.sum() + 300}
    assert machine.call(lib.stepped, [(0, 100)], u=u, next=np.empty_like(u), steps=0) == {"total": 0}


@pytest.mark.parametrize("name", ["staged_sum", "swept_sum", "unfused_sum"])
def test_a_stage_counts_each_point_once(machine, name):
    lib, a = machine.load(OTHERS), np.asfortranarray(np.random.default_rng(5).integers(0, 999, (302, 9), np.int32))
    a[0], b, rows, hits = 5000, np.zeros_like(a), np.full(9, POISON, np.int32), np.zeros(1, np.int32)
    found = machine.call(getattr(lib, name), [(1, 301), (0, 9)], a=a, b=b, rows=rows, hits=hits)
    assert lib.last_variant().startswith("unfused" if name == "unfused_sum" else "fused")
    i, k = first_place(a[1:-1], np.argmax)
    assert (b[1:-1] == a[:-2] + a[2:]).all()
    assert found == {"total": a[1:-1].sum() + b.sum(), "top": (a[1:-1].max(), (i + 1, k))}
    assert (rows == 300).all()
    assert hits[0] == 2700


def test_a_struct_with_its_own_operation(machine, tmp_path):
    (tmp_path / "moments.h").write_text("struct Moments { double count, sum, squares; };\n")
    (tmp_path / "own.toml").write_text(
        'structs.Moments = { header = "moments.h", combine = "merge", identity = "{0, 0, 0}" }\n'
        'prelude = "Moments merge(Moments a, Moments b) { return {a.count + b.count, a.sum + b.sum, a.squares + b.squares}; }"\n'
        + kernel("m.combine({1, x(i), x(i) * x(i)});", {"x": "in double[:]", "m": "reduce Moments"})
    )
    x, m = np.arange(5000.0), np.ones(1, [(name, float) for name in "abc"])
    machine.call(machine.load(tmp_path / "own.toml").k, [(0, 5000)], x=x, m=m)
    assert m.tolist() == [(5000, x.sum(), x @ x)]


def test_refusals_write_nothing(host):
    lib, a = host.load(EXAMPLE), np.ones((4, 6), np.float32, order="F")
    sums = np.full(5, POISON, np.float32)
    with pytest.raises(codegen.LaunchError, match=r"sums\(j\) reaches index 5 on axis 0"):
        lib.sum_along([(0, 4), (0, 6)], a=a, sums=sums)
    with pytest.raises(codegen.LaunchError, match="the reduction sums shares an element with a"):
        lib.sum_along([(0, 4), (0, 6)], a=a, sums=a[0])
    with pytest.raises(codegen.LaunchError, match="best has 4 bytes, but needs 16"):
        lib.lowest([(0, 4)], x=a[:, 0], best=np.zeros(1, np.float32))
    assert (sums == POISON).all()
    assert (a == 1).all()


@pytest.mark.gpu
def test_large_sums_are_accurate_and_repeat(gpu):
    import cupy

    lib, example, x = gpu.load(OTHERS), gpu.load(EXAMPLE), cupy.random.default_rng(6).random(2**28, np.float32)
    sums = {lib.floats([(0, x.size)], x=x)["total"] for _ in range(5)}
    assert len(sums) == 1
    assert abs(sums.pop() / float(x.sum(dtype=np.float64)) - 1) < 1e-6
    for rows in (3, 4096, 2**22):
        a, found = x[: 2**26 // rows * rows].reshape(rows, -1).T, cupy.empty((2, rows), np.float32)
        for sums in found:
            example.sum_along([(0, extent) for extent in a.shape], a=a, sums=sums)
        assert (found[0] == found[1]).all()
        cupy.testing.assert_allclose(found[0], a.sum(0, np.float64), rtol=1e-6)
    count = 2**39 - 255
    assert lib.indices([(0, count)], total=cupy.zeros(1, np.int64)) == {"count": count}


@pytest.mark.gpu
def test_millions_of_blocks(gpu):
    x = np.asfortranarray(np.random.default_rng(7).integers(4, 50, (1500, 30_000), np.int32))
    arrays = {"y": np.empty_like(x), "rows": np.empty(30_001, np.int32), "columns": np.zeros(1500, np.int32)}
    arrays |= {"bins": np.empty(100, np.int64), "parity": np.empty(2, np.int32)}
    found = gpu.call(gpu.load(SCHEDULED).direct, [(0, 1500), (0, 30_000)], x=x, **arrays)
    assert found == {"total": x.sum(), "low": (4, first_place(x, np.argmin))}


@pytest.mark.gpu
def test_streams_and_graphs_share_no_scratch(gpu):
    import cupy

    lib, count = gpu.load(EXAMPLE), 1 << 20
    inputs, totals = [cupy.full(count, n, np.float64) for n in range(8)], cupy.zeros((8, 20))
    streams, graphs = [cupy.cuda.Stream(non_blocking=True) for _ in inputs], {}
    cupy.cuda.Device().synchronize()
    for n in range(4):
        streams[n].begin_capture()
        for total in totals[n]:
            lib.dot([(0, count)], x=inputs[n], y=inputs[n], total=total, stream=streams[n])
        graphs[n] = streams[n].end_capture()
    for turn in range(20):
        for n, stream in enumerate(streams):
            if n in graphs:
                graphs[n].launch(stream)
            else:
                lib.dot([(0, count)], x=inputs[n], y=inputs[n], total=totals[n, turn], stream=stream)
    cupy.cuda.Device().synchronize()
    assert (totals.get() == count * np.arange(8)[:, None] ** 2).all()


def test_a_team_names_the_place_of_an_extreme(machine):
    body, args = "for (int a : x(i_size)) top.maxloc(u(i + a), i + a);", {"u": "in double[:]", "top": "maxloc double"}
    lib = machine.load(kernel(body, args, extra="team = ['x']\nschedule.tile.i = 8"))
    assert machine.call(lib.k, [(0, 20)], u=-abs(np.arange(20.0) - 13)) == {"top": (0, (13,))}


def test_what_a_reduction_is_given_stays_proved_beside_foreign_code(host):
    spec = "prelude = '#include \"stdint.h\"'\n" + kernel("top.max(u(i));", {"u": "in double[:]", "top": "max double"})
    with pytest.raises(codegen.LaunchError, match="reaches index 8"):
        host.load(spec).k([(0, 9)], u=np.zeros(4))


@pytest.mark.parametrize(
    ("backend", "compiler", "edge"),
    [("host", "g++ -Ihost", 9), pytest.param("cuda", "nvcc", 200, marks=pytest.mark.gpu)],
)
def test_the_conjugate_gradient_solver(tmp_path, backend, compiler, edge):
    emitted(tmp_path, (ROOT / "examples" / "conjugate.toml").read_text(), "conjugate")
    run("make", "-s", f"BACKEND={backend}", cwd=tmp_path, env=quick())
    sources = ROOT / "examples" / "conjugate.cpp", f"build/{backend}/libconjugate.a"
    run(*compiler.split(), "-I.", *sources, "-o", "solve", cwd=tmp_path)
    iterations, *_, error = run(tmp_path / "solve", edge).stdout.split()
    assert int(iterations) < 4 * edge
    assert float(error) < 1e-7

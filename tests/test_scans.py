"""Scans, and the loops over steps, lists and ragged rows."""

import numpy as np
import pytest
from support import ROOT, emitted, kernel, need, quick, run

import codegen

EXAMPLE = ROOT / "examples" / "scans.toml"
BOTH = {"x": "in T[:,:]", "before": "out T[:,:]", "with": "out T[:,:]", "total": "out T"}
BOTH_BODY = "before(i, j) = scan.exclusive; with(i, j) = scan.inclusive;"
SUM = 'scan = { of = "sum T", body = "scan += x(i, j);", total = "total" }\n'
SCHEDULES = {
    "usual": "",
    "one": "block = 1",
    "odd": "block = 31, loop_block.i = 3",
    "over": "block = 33, loop_block.i = 2",
}
OTHERS = (
    "".join(
        kernel(BOTH_BODY, BOTH, "ij", f'{SUM}types.T = ["int64_t"]\nschedule = {{ {keys} }}', name)
        for name, keys in SCHEDULES.items()
    )
    + kernel(BOTH_BODY, BOTH, "ij", f'{SUM}types.T = ["float"]\nlayout = "right"', "in_rows")
    + kernel(
        "x(i) = scan.inclusive; changes += scan.inclusive != scan.value;",
        {"x": "inout int16_t[:]", "changes": "sum int"},
        extra='scan = { of = "max int16_t", body = "if (i % 7) scan.max(x(i));" }',
        name="running",
    )
    + kernel(
        "a(i, j) += i + 100 * j; ends.max(i_end); last.maxloc(j);",
        {"a": "inout int[:,:]", "by": "int", "ends": "max int", "last": "maxloc int"},
        "ij",
        'ranges = { i.step = 3, j.step = "by" }',
        "stepped",
    )
    + kernel(
        "a(i, j) = i; best.minloc(-i);",
        {"rows": "in int64_t[:]", "a": "out int[:,:]", "best": "minloc int"},
        "ij",
        'ranges.i.list = "rows"',
        "listed",
    )
    + kernel(
        "if (k % 5 == 0) return; owner(k) = r; lengths(r) += 1;",
        {"starts": "in int[:]", "owner": "out int[:]", "lengths": "sum int[:]"},
        "rk",
        'ranges.k = { offsets = "starts", of = "r" }\nindex = "int32"',
        "ragged",
    )
)


@pytest.mark.parametrize("name", [*SCHEDULES, "in_rows"])
def test_prefixes_follow_the_layout(machine, name):
    lib, random = machine.load(OTHERS), np.random.default_rng(len(name))
    order, dtype = ("C", np.float32) if name == "in_rows" else ("F", np.int64)
    for size in [(0, 4), (1, 1), *random.integers(1, 70, (2, 2)), (1, 900), (130, 80)]:
        x = random.integers(-99, 99, np.add(size, 3)).astype(dtype, order=order)
        arrays, inside = {"before": np.full_like(x, -7), "with": np.full_like(x, -7)}, np.s_[1:-2, 2:-1]
        found = machine.call(getattr(lib, name), [(1, 1 + size[0]), (2, 2 + size[1])], x=x, **arrays)
        sums, wanted = x[inside].ravel(order).cumsum().reshape(size, order=order), np.full_like(x, -7)
        assert found == {"total": x[inside].sum()}
        for array, prefixes in zip(arrays.values(), (sums - x[inside], sums), strict=True):
            wanted[inside] = prefixes
            assert (array == wanted).all()


def test_in_place_with_a_reduction(machine):
    count = 100_000  # so that a block of the host's takes several tiles
    lib, x = (
        machine.load(OTHERS),
        (np.random.default_rng(1).integers(0, 99, count) + np.arange(count) // 4).astype(np.int16),
    )
    values = np.where(np.arange(x.size) % 7, x, -(2**15))
    found = machine.call(lib.running, [(0, x.size)], x=x)
    assert (x == np.maximum.accumulate(values)).all()
    assert found == {"changes": (x != values).sum()}
    assert lib.last_variant() == "scan"


def test_one_array_as_input_and_output(machine):
    lib, x = machine.load(EXAMPLE), np.random.default_rng(2).integers(0, 99, 5000, np.int32)
    wanted = x.cumsum()
    machine.call(lib.cumulate, [(0, x.size)], x=x, sums=x)
    assert (x == wanted).all()
    assert lib.last_variant() == "general"


def test_an_operation_that_does_not_commute(machine, tmp_path):
    (tmp_path / "line.h").write_text("struct Line { unsigned slope, offset; };\n")
    (tmp_path / "own.toml").write_text(
        'structs.Line = { header = "line.h", combine = "then", identity = "{1, 0}" }\n'
        'prelude = "Line then(Line f, Line g) { return {g.slope * f.slope, g.slope * f.offset + g.offset}; }"\n'
        + kernel(
            "x(i) = scan.inclusive.offset;",
            {"a": "in unsigned[:]", "x": "inout unsigned[:]"},
            extra='scan = { of = "reduce Line", body = "scan.combine({a(i), x(i)});" }\nschedule = { block = 40, loop_block.i = 2 }',
        )
    )
    a, x = np.random.default_rng(3).integers(0, 2**31, (2, 5000), np.uint32) * 2 + 1
    wanted = [0]
    for slope, offset in zip(a.tolist(), x.tolist(), strict=True):
        wanted.append((slope * wanted[-1] + offset) % 2**32)
    machine.call(machine.load(tmp_path / "own.toml").k, [(0, 5000)], a=a, x=x)
    assert x.tolist() == wanted[1:]


def test_a_compacted_list_drives_a_loop(machine):
    lib, random = machine.load(EXAMPLE), np.random.default_rng(4)
    heat, cell = random.random(20_000, np.float32), random.integers(0, 50, 20_000, np.int32)
    hot, count, grid = np.full(20_000, -(2**30), np.int32), np.zeros(1, np.int32), np.zeros(50, np.float32)
    machine.call(lib.find_hot, [(0, 20_000)], heat=heat, limit=0.75, hot=hot, count=count)
    wanted = np.flatnonzero(heat > 0.75)
    assert (hot[: count[0]] == wanted).all()
    assert (hot[count[0] :] == -(2**30)).all()
    machine.call(lib.deposit, [(0, 20_000)], hot=hot, count=count, heat=heat, cell=cell, grid=grid)
    np.testing.assert_allclose(grid, np.bincount(cell[wanted], heat[wanted]), rtol=1e-5)


def test_steps(machine):
    lib, a = machine.load(OTHERS), np.zeros((20, 11), np.int32, order="F")
    found = machine.call(lib.stepped, [(1, 22), (2, 12)], a=a, by=4)
    i, j = np.ogrid[:20, :11]
    assert (a == (i + 100 * j) * (i % 3 == 1) * (j % 4 == 2)).all()
    assert found == {"ends": 22, "last": (10, (1, 10))}
    with pytest.raises(codegen.LaunchError, match="reaches index 22 on axis 0"):
        machine.call(lib.stepped, [(1, 23), (2, 12)], a=a, by=4)
    with pytest.raises(codegen.LaunchError, match="loop j has the step 0; give 1 or more"):
        machine.call(lib.stepped, [(1, 22), (2, 12)], a=a, by=0)


def test_a_step_keeps_neighbours_from_racing(machine):
    u = np.random.default_rng(5).random(1001, np.float32)
    wanted = u.copy()
    wanted[1::2] = (u[:-1:2] + u[2::2]) / 2
    machine.call(machine.load(EXAMPLE).every_other, [(1, 1000)], u=u)
    assert (u == wanted).all()


def test_lists(machine):
    lib, rows, a = (
        machine.load(OTHERS),
        np.random.default_rng(6).permutation(90)[:41],
        np.full((90, 5), -1, np.int32, order="F"),
    )
    found = machine.call(lib.listed, [(1, 41), (0, 5)], rows=rows, a=a)
    assert (np.where(np.isin(np.arange(90), rows[1:]), np.arange(90), -1) == a.T).all()
    assert found == {"best": (-rows[1:].max(), (rows[1:].max(), 0))}
    with pytest.raises(codegen.LaunchError, match="reaches index 41 on axis 0, but rows has"):
        machine.call(lib.listed, [(1, 42), (0, 5)], rows=rows, a=a)


@pytest.mark.parametrize(("rows", "longest"), [(300, 3), (40, 90), (3, 5000)])
def test_ragged_rows(machine, rows, longest):
    random = np.random.default_rng(rows)
    starts = np.cumsum([0, *random.integers(0, longest, rows)], dtype=np.int32)
    count, row_of = starts[-1], np.repeat(np.arange(rows), np.diff(starts))
    owner, lengths, k = np.full(count, -1, np.int32), np.full(rows, -1, np.int32), np.arange(count)
    machine.call(machine.load(OTHERS).ragged, [(0, rows), (2, count - 2)], starts=starts, owner=owner, lengths=lengths)
    visited = (k % 5 != 0) & (k >= 2) & (k < count - 2)
    assert (owner == np.where(visited, row_of, -1)).all()
    assert (lengths == np.bincount(row_of[visited], minlength=rows)).all()

    column, (a, x) = random.integers(0, count, count, np.int32), random.random((2, 2 * count)).view(complex)
    y, wanted = np.full(rows, np.nan, complex), np.zeros(rows, complex)
    machine.call(
        machine.load(EXAMPLE).csr_product, [(0, rows), (0, count)], starts=starts, column=column, a=a, x=x, y=y
    )
    np.add.at(wanted, row_of, a * x[column])
    np.testing.assert_allclose(y, wanted, rtol=1e-12)


def test_the_self_test_tells_a_race_on_its_own_inputs_from_a_fault(tmp_path):
    args = {"u": "in int[:]", "place": "in int[:]", "v": "out int[:]"}
    emitted(tmp_path, kernel("v(place(i)) = scan.inclusive;", args, extra="scan = { of = 'sum int', body = 'scan += u(i);' }\nschedule.block = 8"))  # fmt: skip
    assert (
        "some points touch what others write" in run("make", "test", "BACKEND=host", cwd=tmp_path, env=quick()).stdout
    )


def test_the_default_bounds_suit_the_smallest_sm(tmp_path):
    need("nvcc")
    scan = "scan = { of = 'sum int', body = 'scan += x(i);' }"
    emitted(tmp_path, kernel("x(i) = scan.inclusive;", {"x": "inout int[:]"}, extra=scan))
    assert "scan_blocks<512, 3>" in (tmp_path / "spec.cu").read_text()
    run("nvcc", "-std=c++17", "-arch=sm_75", "-Werror", "all-warnings", "-cubin", "spec.cu", cwd=tmp_path)


@pytest.mark.gpu
def test_long_scans_are_right_and_repeat(gpu):
    import cupy

    x = cupy.random.default_rng(7).integers(0, 2**31, 2**27 + 5, np.int32)
    sums = cupy.empty_like(x)
    gpu.load(EXAMPLE).cumulate([(0, x.size)], x=x, sums=sums)
    assert (sums == x.cumsum(dtype=np.int32)).all()
    a = cupy.random.default_rng(8).random((5000, 4001), np.float32)
    first, second, unused = cupy.empty((3, *a.shape), np.float32)
    for inclusive in (first, second):
        gpu.load(OTHERS).in_rows([(0, 5000), (0, 4001)], a, unused, inclusive)
    assert (first == second).all()
    cupy.testing.assert_allclose(first.ravel(), a.cumsum(dtype=np.float64), rtol=2e-6)

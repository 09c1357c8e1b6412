"""Copies, fills, permutes and reduce-copies, against NumPy, with guard bytes around everything."""

import itertools
import math
import random
import re
from collections import Counter
from functools import reduce

import numpy as np
import pytest
from support import ROOT, aligned, command, emitted, need, quick, run

from codegen import LaunchError

TRANSFERS = ROOT / "examples" / "transfers.toml"
PITCHED = "[kernels.copy]\nkind = 'copy3d'\n[kernels.fill]\nkind = 'fill3d'\n"
WORDS = {f"words{n}" for n in (1, 2, 4, 8, 16)}


def noise(rng, count):
    memory = aligned(count, np.uint8)
    memory[:] = np.random.default_rng(rng.getrandbits(32)).integers(256, size=count)
    return memory


def place(rng, shape, size, order=None, flips=0.1):
    """Random bytes, and a view of elements of `size` bytes in any copy of them."""
    strides, span, offset = [0] * len(shape), size * rng.choice([1] * 9 + [2]), 32
    for axis in order or range(len(shape)):
        strides[axis], span = span, span * shape[axis]
        if rng.random() < flips:
            offset, strides[axis] = offset + strides[axis] * (shape[axis] - 1), -strides[axis]
        span += size * rng.choice([0, 0, 1, 5])
    offset += rng.choice([0, size, rng.randrange(16)])
    return noise(rng, span + 96), lambda of: np.ndarray(shape, f"V{size}", of, offset, strides)


def random_shape(rng):
    return [rng.choice([1, 3, 37, 300]), *(rng.randint(1, 4) for _ in range(rng.choice([0, 1, 2, 2, 4])))]


def test_copy(any_machine):
    library, rng, ran = any_machine.load(TRANSFERS), random.Random(0), set()
    for _ in range(400):
        shape, size = random_shape(rng), rng.choice([1, 1, 2, 3, 4, 8, 16, 24])
        (target, dst), (source, src) = (place(rng, shape, size) for _ in range(2))
        expected = target.copy()
        dst(expected)[...] = src(source)
        any_machine.call(library.copy, dst(target), src(source))
        assert (target == expected).all(), (shape, size, library.last_variant())
        ran.add(library.last_variant())
    assert ran == WORDS | {"chunks"}


def test_fill(any_machine):
    library, rng, ran = any_machine.load(TRANSFERS), random.Random(0), set()
    for size in [*range(1, 17)] * 25:
        target, dst = place(rng, random_shape(rng), size)
        value, expected = np.void(rng.randbytes(size)), target.copy()
        dst(expected)[...] = value
        any_machine.call(library.fill, dst(target), value)
        assert (target == expected).all(), (size, library.last_variant())
        ran.add(library.last_variant())
    assert ran == WORDS | {"chunks"}


def test_permute(any_machine):
    library, rng, ran = any_machine.load(TRANSFERS), random.Random(0), set()
    for size in [*range(1, 17), 1, 4, 8, 16] * 6:
        rank = rng.randint(1, 8)
        shape = [
            rng.choice([2, 3, 67, 1100] if rank == 2 else [1, 2, 5, 70] if rank < 4 else [1, 2, 3, 4])
            for _ in range(rank)
        ]
        shape[0] = min(shape[0], max(30_000 // math.prod(shape[1:]), 2))
        axes = rng.sample(range(rank), rank)
        source, src = place(rng, shape, size, flips=0.03)
        target, dst = place(rng, [shape[axis] for axis in axes], size, flips=0.03)
        expected = target.copy()
        dst(expected)[...] = src(source).transpose(axes)
        any_machine.call(library.permute, dst(target), src(source), axes)
        assert (target == expected).all(), (shape, axes, size, library.last_variant())
        ran.add(library.last_variant())
    assert {f"tiles{n}" for n in (1, 2, 4, 8, 16)} <= ran


def test_permute_of_dense_arrays(any_machine):
    library, rng, ran = any_machine.load(TRANSFERS), random.Random(0), Counter()
    for size in [1, 2, 4, 1, 2, 4, 8, 6] * 25:
        shape = [rng.choice([2, 3, 5, 16, 48, 144, 272, 6000]) for _ in range(rng.randint(2, 4))]
        while math.prod(shape) > 40_000:
            shape[rng.randrange(len(shape))] = rng.choice([2, 3, 16])
        axes, count = rng.sample(range(len(shape)), len(shape)), math.prod(shape) * size
        src, target = noise(rng, count).view(f"V{size}").reshape(shape), noise(rng, count + 64)
        expected = target.copy()
        expected[32:-32] = np.frombuffer(src.transpose(axes).tobytes(), np.uint8)
        any_machine.call(library.permute, target[32:-32].view(src.dtype).reshape(src.transpose(axes).shape), src, axes)
        assert (target == expected).all(), (shape, axes, size, library.last_variant())
        ran[library.last_variant()] += 1
    assert min(ran[f"vectors{size}"] for size in (1, 2, 4)) > 3


def test_a_cube_out_of_a_cube(machine):
    v, out = np.arange(64, dtype=np.int32).reshape(4, 4, 4), np.zeros((2, 2, 2), np.int32)
    machine.call(machine.load(TRANSFERS).copy, out, v[1:3, 1:3, 1:3])
    assert out.ravel().tolist() == [21, 22, 25, 26, 37, 38, 41, 42]


def test_zeroing_part_of_a_cube(machine):
    v = np.arange(1, 65, dtype=np.int32).reshape(4, 4, 4)
    machine.call(machine.load(TRANSFERS).fill, v.view(np.uint8)[:, :3, :12], 0)
    assert (v == 0).sum() == 36


def test_rows_at_a_pitch_of_a_gibibyte(machine):
    memory, out = np.zeros((3, 2**30), np.uint8), np.zeros((3, 100), np.uint8)
    memory[:, 1:101] = np.arange(300).reshape(3, 100) % 251
    machine.call(machine.load(TRANSFERS).copy, out, memory[:, 1:101])
    assert (out == memory[:, 1:101]).all()


def test_a_fill_of_nearly_two_gibibytes(host):
    memory = np.zeros(2**31 + 1, np.uint8)
    host.load(TRANSFERS).fill(memory[1:-1], 9)
    assert (memory[0], memory[-1], memory[1:-1].min()) == (0, 0, 9)


@pytest.mark.gpu
def test_past_four_gibibytes(gpu):
    import cupy

    library, count = gpu.load(TRANSFERS), 2**32 + 5
    a, b = cupy.zeros(count + 2, cupy.uint8), cupy.zeros(count + 4, cupy.uint8)
    library.fill(a[1 : 2**31], 9)
    assert int(a.sum(dtype=cupy.int64)) == 9 * (2**31 - 1)
    a[:] = cupy.random.randint(1, 256, a.size, cupy.uint8)
    library.copy(b[3:-1], a[1:-1])
    assert bool((b[3:-1] == a[1:-1]).all())
    assert b[:3].tolist() + b[-1:].tolist() == [0] * 4
    library.permute(b[: 2**32].reshape(2**15, 2**17), a[: 2**32].reshape(2**17, 2**15))
    assert bool((b[: 2**32].reshape(2**15, 2**17)[::7] == a[: 2**32].reshape(2**17, 2**15).T[::7]).all())
    library.largest([a[:count], b[1 : count + 1]], [])
    assert (int(a[:count].max()), int(b[1 : count + 1].max())) == (0, 0)


def test_a_permute_longer_than_a_grid_is_high(machine):
    src, dst = np.random.default_rng(0).random((65537, 2, 2)), np.zeros((2, 2, 65537))
    machine.call(machine.load(TRANSFERS).permute, dst, src)
    assert (dst == src.T).all()


def test_views_of_one_array(host):
    library, u = host.load(TRANSFERS), np.random.default_rng(0).random((9, 10, 11))
    for dst, src in [(u[:, :, 0], u[:, :, -2]), (u[:, 0], u[:, 1]), (u[:, :, 0:10:2], u[:, :, 1::2])]:
        library.copy(dst, src)
        assert (dst == src).all()
    before = u.copy()
    twice = np.lib.stride_tricks.as_strided(u, (3, 4), (16, 8))
    for call in (lambda: library.copy(u[1:], u[:-1]), lambda: library.copy(u, u), lambda: library.copy(u[:9, :9, 0], u[:9, 3, :9]),
                 lambda: library.permute(u[0, :, :10], u[0, :, :10]), lambda: library.fill(twice, 0)):  # fmt: skip
        with pytest.raises(LaunchError, match="race"):
            call()
    assert (u == before).all()


def test_long_disjoint_columns_and_a_field_of_records(host):
    library, n = host.load(TRANSFERS), 9_000_000
    a = np.zeros((2 * n, 8), np.uint8)
    a[-2, 6] = 5
    library.copy(a[:n, 0:4:2], a[::2, 4:8:2])
    records, x = np.ones(9, [("x", "f8"), ("id", "i4")]), np.zeros(9)
    library.permute(x, records["x"], np.arange(1))
    assert (a[n - 1, 2], x.sum()) == (5, 9)


def test_a_source_may_be_broadcast(machine):
    row, out = np.arange(50.0), np.zeros((7, 50))
    machine.call(machine.load(TRANSFERS).copy, out, np.broadcast_to(row, out.shape))
    assert (out == row).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lib, a: lib.copy(a[:2], a[2:5]), "axis 0 of dst has extent 2, but that of src has 3"),
        (lambda lib, a: lib.copy(a, a.astype(np.int32)), "dst: float32, src: int32"),
        (lambda lib, a: lib.copy(a, a[0]), "dst has 2 axes and elements of 4 bytes, but src has 1"),
        (lambda lib, a: lib.copy(np.broadcast_to(a[0], a.shape), a), "dst is read-only"),
        (lambda lib, a: lib.fill(a.view(np.uint8), 256), "the value is 256, which is no element of uint8"),
        (lambda lib, a: lib.fill(a.view(np.int32), 1.5), "the value is 1.5"),
        (lambda lib, a: lib.fill(a.view("V32"), bytes(32)), "a fill takes 1 to 16"),
        (lambda lib, a: lib.permute(a, a.copy(), (0, 0)), "axes must list each of 0 to 1 once"),
        (lambda lib, a: lib.permute(a, a.copy(), (0,)), "list the 2 axes of src"),
        (lambda lib, a: lib.permute(a, a.copy()), "that of the permuted src has 8"),
        (lambda lib, a: lib.add(a, [a]), "pass a list of arrays"),
        (lambda lib, a: lib.add([a], [a] * 33), "each may be 0 to 32"),
        (lambda lib, a: lib.add([a[0, 1:]], [a[0, :-1]]), r"race: dsts\[0\] and srcs\[0\] overlap, 1 elements apart"),
        (lambda lib, a: lib.add([a[:, :4]], []), "is not dense"),
        (lambda lib, a: lib.add([a], [np.asfortranarray(a)]), "in one order with the others"),
        (lambda lib, a: lib.add([a.view(np.int32)], []), "got int32, but takes float16, float32, float64"),
    ],
)
def test_refusals(host, call, message):
    a = np.ones((6, 8), np.float32)
    with pytest.raises(LaunchError, match=message):
        call(host.load(TRANSFERS), a)
    assert (a == 1).all()


OPERATIONS = {"sum": np.add, "min": np.fmin, "max": np.fmax}


def identity(op, dtype):
    if op == "sum":
        return 0
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-np.inf, np.inf)
    return high if op == "min" else low


def reduce_copy_trial(machine, function, op, dtype, rng):
    length = rng.choice([0, 1, rng.randrange(40), rng.randrange(3000), 20_000 // dtype.itemsize])
    counts, skew = (rng.choice([0, 1, 1, 2, 3, 5, 16]) for _ in range(2)), rng.choice(["none", "none", "srcs", "all"])
    slot, start = length + -length % 16 + 48, rng.randrange(16)
    memory = aligned(32 * slot, dtype)
    values = np.random.default_rng(rng.getrandbits(32))
    memory[:] = values.integers(2**63, size=memory.size) if dtype.kind in "iu" else values.normal(size=memory.size)
    if op != "sum" and dtype.kind == "f":
        memory[::7] = np.nan
    dsts, srcs = (
        [(first + n) * slot + (rng.randrange(16) if skew in skewed else start) for n in range(count)]
        for first, count, skewed in zip((0, 16), counts, (["all"], ["srcs", "all"]), strict=True)
    )
    if dsts and srcs and rng.random() < 0.3:
        dsts[0] = rng.choice(srcs)
    expected = memory.copy()
    total = reduce(OPERATIONS[op], [memory[at : at + length] for at in srcs]) if srcs else identity(op, dtype)
    for at in dsts:
        expected[at : at + length] = total
    machine.call(function, *([memory[at : at + length] for at in places] for places in (dsts, srcs)))
    np.testing.assert_array_equal(
        memory.astype(np.longdouble if dtype.kind in "iu" else float), expected.astype(np.longdouble)
    )


@pytest.mark.parametrize("op", OPERATIONS)
def test_reduce_copy_of_every_type(machine, op):
    library, rng, ran = machine.load(f"[kernels.k]\nkind = 'reduce_copy'\nop = '{op}'"), random.Random(op), Counter()
    for name in [
        "float16",
        "float32",
        "float64",
        *map("".join, itertools.product(["int", "uint"], ["8", "16", "32", "64"])),
    ]:
        for _ in range(12):
            reduce_copy_trial(machine, library.k, op, np.dtype(name), rng)
            ran[library.last_variant()] += 1
    assert min(ran["vector"], ran["elements"]) > 10


def test_reduce_copy_with_the_longest_lists(machine):
    sources, results = np.random.default_rng(0).integers(99, size=(2, 32, 100), dtype=np.int32)
    machine.call(machine.load("[kernels.k]\nkind = 'reduce_copy'\nop = 'sum'").k, list(results), list(sources))
    assert (results == sources.sum(0)).all()


def test_reduce_copy_of_bfloat16(host):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    a, b, c = np.random.default_rng(0).normal(size=(3, 333)).astype(bfloat16)
    expected = a + b + c
    host.load("[kernels.k]\nkind = 'reduce_copy'\ntypes.t = ['bfloat16']").k([a], [a, b, c])
    assert (a == expected).all()


def engine_spec(engine, types="'float', 'uint8_t'", table="schedule"):
    return f"[kernels.k]\nkind = 'reduce_copy'\ntypes.t = [{types}]\n{table}.engine = '{engine}'"


@pytest.mark.parametrize("engine", ["tma", "tdm"])
def test_engines(any_machine, engine):
    library, rng, ran = any_machine.load(engine_spec(engine)), random.Random(0), Counter()
    for name in ["float32", "uint8"] * 30:
        reduce_copy_trial(any_machine, library.k, "sum", np.dtype(name), rng)
        ran[library.last_variant()] += 1
    has_it = any_machine.backend == "host"
    if not has_it and engine == "tma":
        import cupy

        has_it = int(cupy.cuda.Device().compute_capability) >= 90
    assert ran[engine] > 15 if has_it else engine not in ran


@pytest.mark.parametrize(("arch", "variant"), [("sm_90", "tma"), ("sm_100", "vector")])
def test_an_engine_for_one_architecture(host, arch, variant):
    library, a = host.load(engine_spec("tma", "'float'", "schedule.sm_90"), arch=arch), np.ones(100, np.float32)
    library.k([a], [a, a])
    assert (library.last_variant(), set(a)) == (variant, {2})


@pytest.mark.parametrize(
    "left_out", ["fence.*have read", "wait_for_loads", "fence.*has landed", "fence.*lanes wrote", "wait_for_stores"]
)
def test_the_host_back_end_catches_a_missing_wait_or_fence(tmp_path, left_out):
    source = emitted(tmp_path, engine_spec("tdm", "'float'")) / "spec.hip"
    text, count = re.subn(rf".*engine\.{left_out}.*\n", "", source.read_text())
    source.write_text(text)
    result = run("make", "-s", "test", "BACKEND=host", "SOURCE=hip", cwd=tmp_path, env=quick(), ok=False)
    assert (count, "differs from its reference, in the variant tdm" in result.stdout) == (1, True)


def test_the_tensor_data_mover_compiles(tmp_path):
    need("clang++-22")
    shim = ROOT / "tests" / "toolchains" / "hip5_on_clang22.h"
    options = "-x hip -std=c++17 -O2 --rocm-path=/usr --offload-arch=gfx1250 -nogpulib --cuda-device-only -S -o -"
    assembly = run(
        "clang++-22",
        *options.split(),
        "-include",
        shim,
        "spec.hip",
        cwd=emitted(tmp_path, engine_spec("tdm", "'float'")),
    ).stdout
    kernel = re.search(r"^_Z\w*k_f32_tdm\w*:.*?s_endpgm\n\s*\.section", assembly, re.DOTALL | re.MULTILINE)[0]
    assert re.search(r"tensor_load_to_lds.*s_wait_tensorcnt 0x0", kernel, re.DOTALL)
    assert re.search(r"ds_store.*s_wait_\w*dscnt 0x0.*tensor_store_from_lds.*s_wait_tensorcnt 0x0", kernel, re.DOTALL)
    assert "s_barrier" not in kernel


@pytest.mark.parametrize("kernels", [1, 0])
@pytest.mark.parametrize("backend", ["host", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_drop_ins_equal_the_runtime(tmp_path, backend, kernels):
    emitted(tmp_path, PITCHED)
    assert (
        "0 failed"
        in run(
            "make", "-s", "all", "test", f"BACKEND={backend}", f"COPY_KERNELS={kernels}", cwd=tmp_path, env=quick()
        ).stdout
    )
    compiler = ["nvcc"] if backend == "cuda" else ["g++", "-Ihost"]
    run(
        *compiler,
        "-std=c++17",
        "-I.",
        ROOT / "tests" / "programs" / "drop_ins.cpp",
        f"build/{backend}/libspec.a",
        "-o",
        "main",
        cwd=tmp_path,
    )
    by_kernel, refused = map(int, re.findall(r"\d+", run(tmp_path / "main").stdout))
    assert refused > 100
    assert by_kernel > 1200 if kernels else by_kernel == 0


@pytest.mark.parametrize(("switch", "variant"), [("ON", "chunks"), ("OFF", "runtime")])
def test_cmake_switches_the_copy_kernels(tmp_path, switch, variant):
    need("cmake")
    emitted(tmp_path, PITCHED)
    run(
        "cmake",
        "-B",
        "b",
        "-DSPEC_BACKEND=host",
        f"-DSPEC_COPY_KERNELS={switch}",
        "-DCMAKE_BUILD_TYPE=Debug",
        cwd=tmp_path,
    )
    run("cmake", "--build", "b", "-t", "spec_test", cwd=tmp_path)
    assert f"copy: random shapes ({variant})" in run(tmp_path / "b" / "spec_test").stdout


def test_from_c_and_cpp(tmp_path):
    command("emit", TRANSFERS, "-o", tmp_path)
    run("make", "-s", "BACKEND=host", "CXXFLAGS=-O0", cwd=tmp_path)
    strict, library = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I."], "build/host/libtransfers.a"
    run(
        "gcc",
        "-std=c99",
        *strict,
        ROOT / "tests" / "programs" / "transfers.c",
        library,
        "-lstdc++",
        "-lm",
        "-o",
        "c",
        cwd=tmp_path,
    )
    run(
        "g++",
        "-std=c++17",
        *strict,
        "-Ihost",
        ROOT / "tests" / "programs" / "transfers.cpp",
        library,
        "-o",
        "cpp",
        cwd=tmp_path,
    )
    for program in ("c", "cpp"):
        run(tmp_path / program)


@pytest.mark.parametrize("kind", ["copy3d", "fill3d", "copy_batch", "permute"])
def test_each_kind_stands_alone(tmp_path, kind):
    emitted(tmp_path, f"layout = 'right'\n[kernels.k]\nkind = '{kind}'")
    assert "1 passed" in run("make", "-s", "test", "BACKEND=host", "CXXFLAGS=-O0 -Werror", cwd=tmp_path).stdout

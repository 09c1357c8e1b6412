"""Policies put each point on the thread that they name, once, or refuse the box."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from support import aligned, command, kernel, strided, write_spec

from codegen import Ghosted, LaunchError, SpecError
from codegen.pipeline import generate
from codegen.plan.library import plan_library
from codegen.plan.policies import canonical_names, parse
from codegen.spec.reader import read_spec

GUARD = 32
INDEXERS = [
    *(f"{scope}_{axis}" for scope in ("thread", "block", "global", "global") for axis in "xyz"),
    *("flatten_thread_xy", "flatten_thread_zyx", "flatten_block_yx", "flatten_global_xz", "flatten_global_xyz"),
    *("lane", "lane", "block_warp", "global_warp", "lane_masked", "thread_masked", "thread_masked", "seq", "seq"),
]


def draw_policy(rng):
    indexer = rng.choice(INDEXERS)
    mapping = rng.choice(["loop", "loop", "syncable_loop", "direct", "direct", "direct_unchecked"])
    mask = f"<{rng.randint(1, 3)}, {rng.randint(0, 3)}>" if "masked" in indexer else ""
    return "seq" if indexer == "seq" else f"{indexer}_{mapping}{mask}"


def draw_kernel(rng, name):
    """`visits` counts each point, and `tiles` notes what the body sees of the first loop's tile."""
    loops, lines, tiles = "abcd"[: rng.choice([1, 2, 2, 3, 3, 4])], [], {}
    auto = rng.random() < 0.1
    for loop in loops:
        if rng.random() < 0.35:
            tiles[loop] = rng.choice([1, 4, 8, 12, "n"])
            lines.append(f"tile.{loop} = {tiles[loop]!r}")
        if rng.random() < 0.15:
            lines.append(f"loop_block.{loop} = {rng.choice([2, 4])}")
        policies = [draw_policy(rng) for _ in range(1 + (loop in tiles))]
        named = loop == "a" or rng.random() < 0.7
        if named:
            lines.append(f"policy.{loop} = {policies}")
        parts = [part for policy in policies for part in parse(policy)[0].parts if part.counted]
        for key, unit in (("block", "thread"), ("grid", "block")):
            count = sum(part.unit == unit for part in parts) if named else 1
            if count and rng.random() < 0.4 and not (auto and key == "block"):
                lines.append(f"{key}.{loop} = {[rng.choice([1, 2, 3, 4, 8, 'n']) for _ in range(count)]}")
    point, array = ", ".join(loops), f"[{','.join(':' * len(loops))}]"
    seen = "10000 * a_tile + 100 * a_size + a_local" if "a" in tiles else "a"
    schedule = "\n".join(f"schedule.{line}" for line in [*lines, *["block = 'auto'"] * auto])
    args = {"visits": f"inout int{array}", "seen": f"out int{array}", "n": "int"}
    return loops, tiles.get("a"), kernel(f"visits({point}) += 1; seen({point}) = {seen};", args, loops, schedule, name)


def valid_kernel(rng, name, folder):
    while True:
        drawn = draw_kernel(rng, name)
        try:
            plan_library(read_spec(write_spec(folder, drawn[-1])))
        except SpecError:
            continue
        return drawn


def trial(machine, function, rng, loops, tile, text):
    n, longest = rng.choice([1, 2, 4, 5]), {1: 1500, 2: 70, 3: 14}.get(len(loops), 7)
    extents = [rng.choice([1, 2, 4, 8, min(32, longest), rng.randint(1, longest)]) for _ in loops]
    begins, step = [rng.choice([0, 0, rng.randint(-9, 9)]) for _ in loops], rng.choice([1, 1, 1, 2])
    strides = np.cumprod([step, *(extent + -extent % 4 for extent in extents)]).tolist()
    memory = {name: aligned(strides[-1] + 2 * GUARD, np.int32) for name in ("visits", "seen")}
    for array in memory.values():
        array[:] = np.random.default_rng(rng.getrandbits(32)).integers(100, size=array.size)
    expected = {name: array.copy() for name, array in memory.items()}
    views = {
        name: Ghosted(strided(array, GUARD, extents, strides[:-1]), tuple(begins)) for name, array in memory.items()
    }
    try:
        machine.call(
            function, [(begin, begin + size) for begin, size in zip(begins, extents, strict=True)], **views, n=n
        )
    except LaunchError as error:
        refusal = str(error)
        assert "direct" in text or "'n'" in text, f"{refusal}\n{text}"
        assert "use a loop policy" in refusal or "are asked for" in refusal
    else:
        refusal, offsets, size = None, np.arange(extents[0]), n if tile == "n" else tile
        seen = offsets + begins[0]
        if size:
            seen = (
                10000 * (offsets // size) + 100 * np.minimum(size, extents[0] - offsets // size * size) + offsets % size
            )
        strided(expected["visits"], GUARD, extents, strides[:-1])[...] += 1
        strided(expected["seen"], GUARD, extents, strides[:-1]).T[...] = seen
    for name in memory:
        assert (memory[name] == expected[name]).all(), f"{name}, {begins}, {extents}, n = {n}, {refusal}\n{text}"


@pytest.mark.parametrize("seed", range(3))
def test_every_point_once_or_a_refusal(any_machine, seed, tmp_path):
    rng = random.Random(f"{seed} {any_machine.backend} {any_machine.source}")
    drawn = [valid_kernel(rng, f"k{number}", tmp_path) for number in range(24)]
    library, ran = any_machine.load("".join(text for *_, text in drawn)), Counter()
    for number, case in enumerate(drawn):
        for _ in range(20):
            trial(any_machine, getattr(library, f"k{number}"), rng, *case)
            ran[library.last_variant()] += 1
    assert min(ran["mapped"], 3 * ran["general"]) > 100, ran
    assert ran["none"] > 0


# Each schedule, and the thread and block (x, y, z) of point (i, j) with w lanes in a warp, on a box of 70 x 9.
# fmt: off
PLACES = [
    ("policy = {i = 'global_x_direct', j = 'block_y_direct'}\nblock.i = 32", "(i % 32, 0, 0), (i // 32, j, 0)"),
    ("policy = {i = 'thread_y_direct', j = 'block_z_direct'}", "(0, i, 0), (0, 0, j)"),
    ("policy = {i = 'global_x_loop', j = 'seq'}\nblock.i = 8\ngrid.i = 3", "(i % 8, 0, 0), (i // 8 % 3, 0, 0)"),
    ("policy = {i = 'cuda_exec<16>', j = 'cuda_block_size_y_loop<2>'}", "(i % 16, 0, 0), (i // 16, j % 2, 0)"),
    ("policy = {i = 'hip_thread_size_zx_loop<4, 2>', j = 'hip_thread_size_zx_loop<4, 2>'}",
     "(j % 2, 0, i % 4), (0, 0, 0)"),
    ("policy = {i = 'flatten_thread_yx_loop', j = 'block_x_direct'}\nblock.i = [3, 5]",
     "(i // 3 % 5, i % 3, 0), (j, 0, 0)"),
    ("policy = {i = 'flatten_global_size_xy_loop<2, 3, 4, 2>', j = 'seq'}",
     "(i % 2, i // 8 % 3, 0), (i // 2 % 4, i // 24 % 2, 0)"),
    ("policy = {i = 'cuda_warp_loop', j = 'global_warp_direct'}\nblock.j = 2",
     "(i % w + j % 2 * w, 0, 0), (j // 2, 0, 0)"),
    ("policy = {i = 'warp_masked_loop<BitMask<2, 1>>', j = 'block_warp_direct'}",
     "(i % 4 * 2 + j * w, 0, 0), (0, 0, 0)"),
    ("policy = {i = 'thread_masked_loop<3, 4>', j = 'thread_masked_direct<4, 0>'}", "(i % 8 * 16 + j, 0, 0), (0, 0, 0)"),
    ("tile = {i = 32, j = 4}\npolicy = {i = ['block_y_direct', 'thread_x_loop'], j = ['seq', 'thread_z_direct']}"
     "\nblock.i = 10", "(i % 32 % 10, 0, j % 4), (0, i // 32, 0)"),
    ("policy = {i = 'global_x_direct', j = 'block_y_direct'}\nblock.i = 8\nloop_block = {i = 4, j = 2}",
     "(i // 4 % 8, 0, 0), (i // 32, j // 2, 0)"),
    ("policy.j = 'seq'\nblock.i = 64", "(i % 64, 0, 0), (i // 64, 0, 0)"),
]
# fmt: on


def test_each_point_runs_where_its_policy_says(any_machine):
    indices = [f"{unit}Idx.{axis}" for unit in ("thread", "block") for axis in "xyz"]
    body = " ".join(f"at(i, j, {number}) = {index};" for number, index in enumerate(indices))
    kernels = [
        kernel(body, {"at": "out int[:,:,6]"}, "ij", f"[kernels.k{n}.schedule]\n{schedule}", f"k{n}")
        for n, (schedule, _) in enumerate(PLACES)
    ]
    library = any_machine.load("".join(kernels))
    for number, (schedule, place) in enumerate(PLACES):
        at = np.full((70, 9, 6), -1, np.int32, order="F")
        any_machine.call(getattr(library, f"k{number}"), [(0, 70), (0, 9)], at=at)
        for i, j in np.ndindex(70, 9):
            assert tuple(at[i, j]) == sum(eval(place, {"i": i, "j": j, "w": any_machine.warp}), ()), (schedule, i, j)


def counter(name, schedule, loops="ij"):
    args = {"visits": f"inout uint8_t[{','.join(':' * len(loops))}]", "n": "int"}
    return kernel(f"visits({', '.join(loops)}) += 1;", args, loops, f"[kernels.{name}.schedule]\n{schedule}", name)


COUNTERS = (
    counter("threads", "policy = {i = 'thread_x_direct', j = 'thread_y_direct'}")
    + counter("blocks", "policy = {i = 'thread_x_loop', j = 'block_y_direct'}")
    + counter("fixed", "policy.i = 'global_x_direct'\nblock.i = 16\ngrid.i = 'n'")
    + counter("exact", "policy.i = 'global_x_direct_unchecked'\nblock.i = 16")
    + counter("last_tile", "tile.i = 'n'\npolicy.i = ['block_x_direct', 'thread_x_direct_unchecked']")
    + counter("folded", "policy.i = 'thread_x_direct'\nblock.j = 2\ntile.j = 2")
    + counter("folded_y", "policy.i = 'global_x_direct'\nblock = {i = 2, j = 2}")
    + counter("tile_loop", "tile = {i = 32, j = 32}\nlaunch_bounds.max_threads = 256")
    + counter("long_z", "block.j = 128")
)


@pytest.mark.parametrize(
    ("name", "shape", "n", "message"),
    [
        ("threads", (32, 32), 0, None),
        ("threads", (1025, 1), 0, "i has 1025 iterations, but thread_x_direct covers at most 1024; use a loop policy"),
        ("threads", (33, 32), 0, "a block needs 33 x 32 x 1 threads, but has at most 1024"),
        ("fixed", (48, 2), 3, None),
        ("fixed", (49, 2), 3, "i has 49 iterations, but global_x_direct covers at most 48"),
        ("fixed", (4, 2), 0, "0 blocks along x are asked for"),
        ("exact", (48, 2), 0, None),
        ("exact", (47, 2), 0, "i has 47 iterations, but global_x_direct_unchecked covers exactly 48"),
        ("last_tile", (21, 2), 7, None),
        ("last_tile", (20, 2), 7, "a tile of i has 6 iterations, but thread_x_direct_unchecked covers exactly 7"),
        ("last_tile", (20, 2), -1, "a tile of i has -1 points"),
        ("folded", (2, 131072 + 5), 0, None),
        ("folded_y", (2, 131072), 0, None),
        ("folded_y", (3, 300001), 0, None),
        ("tile_loop", (70, 65), 0, None),
        ("long_z", (2, 300), 0, None),
    ],
)
def test_a_box_is_covered_or_refused(machine, name, shape, n, message):
    function, visits = getattr(machine.load(COUNTERS), name), np.zeros(shape, np.uint8, order="F")
    box = [(0, size) for size in shape]
    if message:
        with pytest.raises(LaunchError, match=message):
            machine.call(function, box, visits=visits, n=n)
    else:
        machine.call(function, box, visits=visits, n=n)
    assert (visits == (message is None)).all()


def test_a_direct_policy_keeps_to_its_vendors_grid(any_machine):
    library, visits = any_machine.load(COUNTERS), np.zeros((1, 65536), np.uint8, order="F")
    if (any_machine.backend, any_machine.source) == ("host", "hip"):
        library.blocks([(0, 1), (0, 65536)], visits, 0)
        assert visits.all()
    else:
        with pytest.raises(LaunchError, match="j has 65536 iterations, but block_y_direct covers at most 65535"):
            any_machine.call(library.blocks, [(0, 1), (0, 65536)], visits=visits, n=0)


@pytest.mark.gpu
@pytest.mark.parametrize("policy", ["global_x_direct", "global_x_loop"])
def test_more_than_32_bits_of_points(gpu, policy):
    import cupy

    count = 2**32 + 5
    visits = cupy.zeros(count + 1, cupy.uint8)
    gpu.load(counter("k", f"policy.i = '{policy}'", "i")).k([(0, count)], visits, 0)
    assert (visits[:-1].min(), visits[:-1].max(), visits[-1]) == (1, 1, 0)


def test_vectors_under_a_policy_need_an_aligned_box(machine):
    schedule = "schedule.policy.i = 'global_x_direct'\nschedule.vector_bytes = 16"
    library = machine.load(kernel("a(i) = b(i) + 1;", {"a": "out float[:]", "b": "in float[:]"}, extra=schedule))
    for begin, variant in ((4, "vector16"), (1, "general")):
        a, b = aligned(103, np.float32), aligned(103, np.float32)
        a[:], b[:] = 0, range(103)
        machine.call(library.k, [(begin, 101)], a=a, b=b)
        assert a.tolist() == [0] * begin + list(range(begin + 1, 102)) + [0, 0]
        assert library.last_variant() == variant


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("RAJA::cuda_thread_x_loop", "thread_x_loop"),
        (" Hip_Global_X_Direct ", "global_x_direct"),
        ("seq_exec", "seq"),
        ("cuda_global_thread_y", "global_y_direct"),
        ("hip_warp_direct_unchecked", "lane_direct_unchecked"),
        ("cuda_flatten_block_threads_xy_direct", "flatten_thread_xy_direct"),
        ("cuda_flatten_thread_x_loop", "thread_x_loop"),
        ("cuda_block_xy_nested_loop", "block_xy_loop"),
        ("cuda_exec_async<128>", "global_size_x_direct<128>"),
        ("hip_exec<128, true>", "global_size_x_direct<128, 0>"),
        ("cuda_exec_grid<128, 64>", "global_size_x_loop<128, 64>"),
        ("cuda_exec_occ_calc<256>", "global_size_x_loop<256>"),
        ("cuda_thread_masked_loop<RAJA::BitMask<2, 3>>", "thread_masked_loop<2, 3>"),
    ],
)
def test_rajas_names(alias, name):
    assert parse(alias) == parse(name)


def test_the_list_has_every_policy_with_the_index_that_is_emitted(tmp_path):
    listed = dict(line.split("  ", 1) for line in command("policies").stdout.partition("\n\n")[0].splitlines())
    assert list(listed) == list(canonical_names())
    assert len(listed) == 1 + 5 * (9 + 5 + 3 * math.perm(3, 2) + 3 * math.perm(3))
    index = "threadIdx.y + threads_y * (blockIdx.y + blocks_y * (threadIdx.x + threads_x * blockIdx.x))"
    assert listed["flatten_global_yx_direct"].strip() == f"i = {index}; if (i < n)"
    spec = write_spec(tmp_path, counter("k", "policy.i = 'flatten_global_yx_direct'", "i"))
    assert index in generate(spec)[1]["spec.cu"]
    assert "did you mean 'thread_x_loop'?" in command("policies", "thred_x_loop", ok=False).stderr

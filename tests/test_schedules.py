"""Seeded random kernels, schedules, boxes, strides and alignments, against NumPy."""

import ctypes
import math
import mmap
import random
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import ROOT, aligned, emitted, kernel, strided

from codegen import Ghosted

TYPES = {"float": np.float32, "double": np.float64, "int16_t": np.int16, "uint8_t": np.uint8}
GUARD = 64


@dataclass
class Case:
    """`visits` counts each point. `v` gets a weighted sum of `u`, where a rule allows it."""

    name: str
    loops: str
    type: str
    layout: str
    offsets: list
    rule: str
    schedule: str
    turned: bool = False  # whether `u` has the other layout
    skew: tuple = ()  # for each loop

    @staticmethod
    def draw(rng, number):
        loops = "abcdefgh"[: (1, 2, 3, 3, 2, 4, 3, 8)[number % 8]]
        layout, radius = rng.choice(["left", "right"]), rng.choice([0, 1, 1, 2]) if len(loops) < 5 else 0
        offsets = [[rng.randint(-radius, radius) for _ in loops] for _ in range(rng.randint(1, 5))]
        lead = loops[0 if layout == "left" else -1]

        def table(key, sizes):
            chosen = {lead, *rng.sample(loops, min(len(loops), 2))}
            return f"schedule.{key} = {{ {', '.join(f'{loop} = {rng.choice(sizes)}' for loop in sorted(chosen))} }}"

        options = [
            rng.choice([table("block", [1, 2, 3, 8])] * 3 + ["schedule.block = 96", "schedule.block = 'auto'"]),
            table("loop_block", [1, 2, 3, 4, 4, 8]),
            f"schedule.block_order = {rng.sample(loops, len(loops))}",
            f"schedule.panel.{rng.choice(loops)} = 384",
            "schedule.vector_bytes = false",
            "index = 'int32'",
        ]
        chances = (0.5, 0.5, 0.3, 0.2, 0.1, 0.3) if number % 3 else (0,) * 6
        schedule = "\n".join(option for option, chance in zip(options, chances, strict=True) if rng.random() < chance)
        rule = rng.choice(["always", "always", "inside", "odd", "update"])
        return Case(f"k{number}", loops, rng.choice(list(TYPES)), layout, offsets, rule, schedule)

    @staticmethod
    def draw_with(rng, number, feature):
        """One that is sure to have a feature, and often has others."""
        case = Case.draw(rng, rng.choice([9, 12, 18, 21, 27, 30]))  # which have 2 to 4 loops, and no schedule
        lead, *others = case.loops[:: 1 if case.layout == "left" else -1]
        width = 16 // np.dtype(TYPES[case.type]).itemsize
        often = {feature} | {key for key in ("skew", "march", "cache") if rng.random() < 0.3}
        often -= {"skew", "march"} if feature in ("staging", "turned") else set()
        points = {lead: width if "skew" in often else rng.choice([1, 2, width])}
        for loop in rng.sample(others, len(others)):
            points[loop] = min(rng.choice([1, 2, 2, 3, 4]), 64 // math.prod(points.values()))
        keys, skew, marched = {"loop_block": points} if rng.random() < 0.8 else {}, {}, rng.choice(others)
        if "skew" in often:
            keys["skew"] = skew = {loop: rng.randrange(1, width) for loop in rng.sample(others, min(len(others), 2))}
            keys["loop_block"] = points
            often -= {"march"} if skew.get(marched, 0) * points[marched] % width else set()
        if "march" in often:
            steps = rng.choice([1, 2, 5])
            keys |= {
                "march": {marched: points[marched] * steps},
                "prefetch": rng.randrange(steps) * ("loop_block" in keys),
            }
        if "cache" in often:
            keys |= {"cache": {"visits": "'streaming'"}, "loop_block": points | {lead: max(points[lead], 2)}}
            keys["loop_block"] = points if math.prod(points.values()) > 1 else keys["loop_block"]
        if feature == "staging" or (feature != "turned" and rng.random() < 0.3):
            keys["block"] = {lead: rng.choice([3, 8]), marched: rng.choice([1, 2])}
        if feature == "staging":
            keys |= {"staging": ["u"], "loop_block": keys.get("loop_block", {lead: 2})}
        text = {
            key: re.sub(r"'(\w)':|'(visits)':", r"\1\2 =", str(value)).replace('"', "") for key, value in keys.items()
        }
        schedule = "" if feature == "turned" else "\n".join(f"schedule.{key} = {value}" for key, value in text.items())
        turned = feature == "turned" or (feature == "staging" and rng.random() < 0.4)
        return replace(
            case,
            name=f"k{number}",
            schedule=schedule,
            turned=turned,
            skew=tuple(skew.get(loop, 0) for loop in case.loops),
        )

    def layout_of(self, array):
        return {"left": "right", "right": "left"}[self.layout] if self.turned and array == "u" else self.layout

    def toml(self):
        point = ", ".join(self.loops)
        terms = []
        for weight, offset in enumerate(self.offsets, 1):
            indices = [f"{loop}{by:+}" for loop, by in zip(self.loops, offset, strict=True)]
            inside = " && ".join(f"{x} >= u.begin({n}) && u.end({n}) > {x}" for n, x in enumerate(indices))
            read = f"u({', '.join(indices)})"
            terms.append(f"{weight} * " + (f"({inside} ? {read} : 0)" if self.rule == "inside" else read))
        value = " + ".join([*terms, f"({self.loops[-1]} & 3)"])
        store = {
            "odd": f"if (({' + '.join(self.loops)}) & 1) v({point}) = {value};",
            "update": f"if (v({point}) < 4) v({point}) += {value};",
        }.get(self.rule, f"v({point}) = {value};")
        array = f"{self.type}[{','.join(':' * len(self.loops))}]"
        args = {"u": f"in {array} {self.layout_of('u')}", "v": f"inout {array}", "visits": f"inout {array}"}
        body = f"visits({point}) += 1; {store}"
        return kernel(body, args, self.loops, f"layout = '{self.layout}'\n{self.schedule}", self.name)


def place(rng, case, name, shape, first, style):
    """Random values in a view, and in the memory around it."""
    axes = list(range(len(shape)))[:: 1 if case.layout_of(name) == "left" else -1]
    if style == "any":
        rng.shuffle(axes)
    size = np.dtype(TYPES[case.type]).itemsize
    strides, span, offset = [0] * len(shape), rng.choice([1, 2]) if style == "any" else 1, GUARD
    for axis in axes:
        if style == "remainders" and axis != axes[0]:
            span += (case.skew[axis] - span) % (16 // size)
        strides[axis], span = span, span * shape[axis]
        if style == "any" and rng.random() < 0.3:
            offset, strides[axis] = offset + strides[axis] * (shape[axis] - 1), -strides[axis]
        if axis == axes[0] and style not in ("dense", "remainders"):
            multiple = 16 // size
            span += -span % multiple + {"aligned": 0, "half": multiple // 2}.get(style, rng.randrange(4))
    offset += first[axes[0]] % 16 if style in ("aligned", "half", "dense", "remainders") else rng.randrange(16)
    memory = aligned(span + 2 * GUARD + 16, TYPES[case.type])
    memory[:] = np.random.default_rng(rng.getrandbits(32)).integers(0, 8, memory.size)
    return memory, lambda of: strided(of, offset, shape, strides)


def trial(machine, library, case, rng):
    rank, style = (
        len(case.loops),
        rng.choice(["aligned", "aligned", "half", "dense", "skewed", "any"] + ["remainders"] * 6 * any(case.skew)),
    )
    longest = {1: 700, 2: 40, 3: 20, 4: 9}.get(rank, 3)
    extents = [rng.choice([1, rng.randint(1, longest), longest]) for _ in range(rank)]
    extents[0 if case.layout == "left" else -1] += rng.choice([0, 33])
    begins = [rng.randint(-9, 9) for _ in range(rank)]
    reach = np.abs(case.offsets).max(axis=0)
    halo = [rng.randint(0, r) if case.rule == "inside" else r for r in reach.tolist()]
    first, shape = np.subtract(begins, halo).tolist(), np.add(extents, np.multiply(halo, 2)).tolist()
    arrays = {name: place(rng, case, name, shape, first, style) for name in ("u", "v", "visits")}

    expected = {name: memory.copy() for name, (memory, _) in arrays.items()}
    u, v, visits = (view(expected[name]) for name, (_, view) in arrays.items())
    box = tuple(slice(h, h + n) for h, n in zip(halo, extents, strict=True))
    indices = np.ix_(*(np.arange(b, b + n) for b, n in zip(begins, extents, strict=True)))
    padded = np.pad(u.astype(np.int64), [(r - h,) * 2 for r, h in zip(reach, halo, strict=True)])
    value = indices[-1] & 3
    for weight, offset in enumerate(case.offsets, 1):
        window = tuple(slice(r + by, r + by + n) for r, by, n in zip(reach, offset, extents, strict=True))
        value = value + weight * padded[window]
    stored = {"odd": sum(indices) & 1, "update": v[box] < 4}.get(case.rule, True)
    v[box] = np.where(stored, value + (v[box] if case.rule == "update" else 0), v[box])
    visits[box] += 1

    views = {name: Ghosted(view(memory), tuple(first)) for name, (memory, view) in arrays.items()}
    machine.call(getattr(library, case.name), [(b, b + n) for b, n in zip(begins, extents, strict=True)], **views)
    for name, (memory, _) in arrays.items():
        assert (memory == expected[name]).all(), f"{name}, {style}, {extents}, {library.last_variant()}\n{case.toml()}"
    assert style == "any" or library.last_variant() != "general"
    return library.last_variant(), math.prod(extents)


@pytest.mark.filterwarnings("ignore:.*laid out against")
@pytest.mark.parametrize("seed", range(4))
def test_every_point_once_and_nothing_else(machine, seed):
    rng = random.Random(f"{seed} {machine.backend} {machine.source}")
    cases = [Case.draw(rng, number) for number in range(12)]
    library = machine.load("".join(case.toml() for case in cases))
    ran = Counter(trial(machine, library, case, rng)[0] for case in cases for _ in range(40))
    assert {"vector16", "tiled", "general"} <= ran.keys(), ran


@pytest.mark.filterwarnings("ignore:.*laid out against")
@pytest.mark.parametrize(
    ("feature", "variant"),
    [("skew", "skewed16"), ("march", "tiled"), ("cache", "tiled"), ("staging", "staged"), ("turned", "staged")],
)
def test_every_point_once_with_each_feature(machine, feature, variant):
    rng = random.Random(f"{feature} {machine.backend} {machine.source}")
    cases = [Case.draw_with(rng, number, feature) for number in range(8)]
    library = machine.load("".join(case.toml() for case in cases))
    ran = Counter(trial(machine, library, case, rng)[0] for case in cases for _ in range(40))
    assert ran[variant] > 40, ran


@pytest.mark.parametrize(("pitch", "variant"), [(44, "vector16"), (42, "skewed16"), (41, "tiled")])
def test_the_widest_access_that_the_rows_allow(machine, pitch, variant):
    library = machine.load(ROOT / "examples" / "stencils.toml")
    u, v = (strided(aligned(pitch * 144, np.float32), 0, (40, 12, 12), (1, pitch, pitch * 12)) for _ in "uv")
    u[...] = 1
    machine.call(library.star7, [(1, 39), (1, 11), (1, 11)], u=u, v=v, centre=2, side=1)
    assert (v[1:-1, 1:-1, 1:-1] == 8).all()
    assert library.last_variant() == variant


def test_arrays_that_are_misaligned_against_each_other_are_peeled(machine):
    library = machine.load(ROOT / "examples" / "streams.toml")
    a, b = aligned(100, np.float32)[1:], aligned(100, np.float32)[:-1]
    b[:] = range(99)
    machine.call(library.scale, [(0, 99)], a=a, b=b, s=2)
    assert a.tolist() == list(range(0, 198, 2))
    assert library.last_variant() == "peeled"


def test_vectors_stay_inside_an_array_that_is_far_shorter_than_the_box(host):
    library = host.load(
        kernel("v(i, j) = i < u.end(0) ? u(i, j) : 0;", {"u": "in float[:,:]", "v": "out float[:,:]"}, "ij")
    )
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    memory = np.frombuffer(pages, np.float32)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + mmap.PAGESIZE), mmap.PAGESIZE, 0) == 0
    u, v = memory[: mmap.PAGESIZE // 4][-32:].reshape(4, 8).T, aligned(256, np.float32).reshape(4, 64).T
    u[...] = 3
    library.k([(0, 64), (1, 3)], u, v)
    assert (library.last_variant(), v[:, 1:3].sum()) == ("vector16", 48)


def test_a_skewed_tile_may_store_to_other_rows(machine):
    args = {"u": "in double[:,:]", "v": "out double[:,:]"}
    library = machine.load(kernel("v(i+1, j+1) = u(i+1, j+1);", args, "ij", "schedule.skew = { j = 1 }"))
    u, v = (strided(aligned(21 * 9, np.float64), 0, (21, 9), (1, 21)) for _ in "uv")
    u[...], v[...] = np.random.default_rng(0).random(u.shape), 0
    machine.call(library.k, [(2, 17), (0, 7)], u=u, v=v)
    assert library.last_variant() == "skewed16"
    assert (v == np.pad(u[3:18, 1:8], [(3, 3), (1, 1)])).all()


def test_a_wide_stencil_is_not_given_a_skew_that_it_cannot_take(tmp_path):
    body = "if (u(i, j) + u(i, j+1) > u(i-31, j-31) + u(i+31, j+31)) flag(0) = 1;"
    source = emitted(tmp_path, kernel(body, {"u": "in float[:,:]", "flag": "out int[:]"}, "ij")) / "spec.cu"
    assert "skewed" not in source.read_text()


def test_planes_too_large_for_the_cache_are_walked_in_panels(machine):
    body = "v(i, j, k) += u(i, j, k - 40) + u(i, j, k + 40);"
    library = machine.load(kernel(body, {"u": "in double[:,:,:]", "v": "inout double[:,:,:]"}, "ijk"))
    u, v = np.random.default_rng(0).random((83, 401, 200)).T, np.zeros((3, 401, 200)).T
    machine.call(library.k, [(0, 200), (0, 401), (0, 3)], u=Ghosted(u, (0, 0, -40)), v=v)
    assert (v == u[:, :, :3] + u[:, :, 80:]).all()


@pytest.mark.parametrize(
    ("source", "arch", "variant", "threads"),
    [
        ("cu", "sm_90", "tiled_sm_90", 32),
        ("cu", "sm_80", "tiled", 16),
        ("hip", "gfx90a", "tiled_gfx90a", 64),
        ("hip", "gfx942", "tiled", 48),
    ],
)
def test_overrides_by_vendor_and_architecture(host, source, arch, variant, threads):
    blocks = "block.i = 16\nhip.block.i = 48\nsm_90.block.i = 32\ngfx90a.block.i = 64"
    spec = kernel("a(i) = blockDim.x;", {"a": "out int[:]"}, extra=f"[kernels.k.schedule]\nloop_block = {{}}\n{blocks}")
    library, a = type(host)(host.folder, "host", source).load(spec, arch=arch), np.zeros(100, np.int32)
    library.k([(0, 100)], a)
    assert (library.last_variant(), set(a.tolist())) == (variant, {threads})


@pytest.mark.parametrize(("term", "width"), [("b(i, m)", 32), ("b(m, i)", 4)])
def test_rows_that_walk_the_same_input_share_a_block(machine, tmp_path, term, width):
    args = {"a": "in int[:,:,:]", "b": "in int[:,:]", "c": "inout int[:,:,:]", "n": "int"}
    spec = kernel(f"for (int m = 0; m < n; ++m) c(i, j, k) += a(m, j, k) * {term};", args, "ijk")
    assert f"{{i_loop, gpu::Level::panel, {width}}}" in (emitted(tmp_path, spec) / "spec.cu").read_text()
    lib, rng = machine.load(spec), np.random.default_rng(width)
    for ni, nj, nk in ((1, 1, 1), (25, 70, 3), (67, 9, 2), (1, 300, 1), (300, 1, 2)):
        a, b = rng.integers(99, size=(5, nj, nk), dtype=np.int32), rng.integers(99, size=(ni, 5), dtype=np.int32)
        c = np.full((ni + 1, nj + 1, nk + 1), 7, np.int32, order="F")
        wanted = c.copy()
        wanted[:-1, :-1, :-1] += np.tensordot(b, a, 1)
        inputs = {"a": np.asfortranarray(a), "b": np.asfortranarray(b if width == 32 else b.T)}
        machine.call(lib.k, [(0, ni), (0, nj), (0, nk)], **inputs, c=c, n=5)
        assert (c == wanted).all()
        assert lib.last_variant() == "tiled"

"""Random bodies, types, layouts and schedules against a plain loop, under sanitizers. DIFFERENTIAL_SEEDS asks for more."""

import os
import random
from collections import Counter
from dataclasses import dataclass

import pytest
from jinja2 import Template
from random_bodies import CX, PRELUDE, Body
from support import ROOT, emitted, kernel, quick, run, write_spec

from codegen import SpecError
from codegen.plan.library import plan_library
from codegen.spec.reader import read_spec

KERNELS = 10
SEEDS = range(*map(int, os.environ.get("DIFFERENTIAL_SEEDS", "1").split(":")))
PROGRAMS = ROOT / "tests" / "programs"
TYPES = ["float", "float", "double", "double", "int32_t", "int16_t", "uint8_t", "int64_t"]
FEATURES = {
    "block": lambda rng, lead, other: rng.choice(
        ["64", "'auto'", f"{{ {lead} = 8, {other} = 2 }}", f"{{ {lead} = 5 }}"]
    ),
    "loop_block": lambda rng, lead, other: (
        f"{{ {lead} = {rng.choice([1, 2, 3, 4, 8])}, {other} = {rng.choice([1, 2, 3])} }}"
    ),
    "vector_bytes": lambda rng, lead, other: rng.choice(["4", "8", "16", "false"]),
    "march": lambda rng, lead, other: f"{{ {other} = {rng.choice([2, 6, 12])} }}",
    "prefetch": lambda rng, lead, other: "1",
    "skew": lambda rng, lead, other: f"{{ {other} = {rng.choice([1, 2, 3])} }}",
    "staging": lambda rng, lead, other: rng.choice(["['u']", "['u', 'g']", "['w']"]),
    "cache": lambda rng, lead, other: f"{{ {rng.choice('uv')} = 'streaming' }}",
    "panel": lambda rng, lead, other: f"{{ {other} = 6 }}",
    "tile": lambda rng, lead, other: f"{{ {lead} = {rng.choice([8, 12])} }}",
    "policy": lambda rng, lead, other: (
        f"{{ {lead} = '{rng.choice(['global_x_direct', 'thread_x_loop', 'lane_loop'])}' }}"
    ),
}


@dataclass
class Case:
    name: str
    body: Body
    layout: str
    index: str
    arrays: dict  # intent, type, rank and layout
    ranges: dict  # by loop: a step, or the loop over its rows
    schedule: str = ""

    @staticmethod
    def draw(rng, name, folder):
        loops, layout, usual = (
            "ijkl"[: rng.choice([1, 2, 2, 2, 3, 3, 4])],
            rng.choice(["left", "right"]),
            rng.choice(TYPES),
        )
        body, rank = Body(rng, loops), len(loops)

        def array(intent, rank, alike=False):
            mixed, turned = (not alike and rng.random() < chance for chance in (0.2, 0.08))
            return intent, rng.choice(TYPES) if mixed else usual, rank, (layout == "left") != turned

        arrays = {
            "u": array("in", rank, body.pointwise),
            "v": array("inout", rank, body.pointwise),
            "g": array("in", rank),
        }
        arrays |= {"w": array("in", max(rank - 1, 1)), "c": array("inout", rank + 1), "at": ("in", "int32_t", 1, True)}
        if body.combines:
            arrays["r"] = rng.choice(["sum", "inout sum"]), rng.choice(TYPES), len(body.kept), rng.random() < 0.5
            arrays["h"] = "atomic", rng.choice(TYPES[:5]), 1, True
        ranged, *rows = rng.sample(loops, rank)
        ranges = {ranged: rng.choice([2, 3, *([] if body.scans else rows)])} if rng.random() < 0.15 else {}
        case = Case(name, body, layout, rng.choice(["int32", "int64", "int64"]), arrays, ranges)
        lead, *others = loops[:: 1 if layout == "left" else -1]
        for key in rng.sample(list(FEATURES), rng.choice([0, 0, 2, 3, 5])):  # each is kept if it can be honoured
            before = case.schedule
            case.schedule += f"schedule.{key} = {FEATURES[key](rng, lead, rng.choice(others or [lead]))}\n"
            try:
                plan_library(read_spec(write_spec(folder, case.toml())))
            except SpecError:
                case.schedule = before
        return case

    def toml(self):
        args = {
            name: f"{intent} {element}[{','.join(':' * rank)}] {'left' if left else 'right'}"
            for name, (intent, element, rank, left) in self.arrays.items()
        }
        keys = f"layout = '{self.layout}'\nindex = '{self.index}'\nconstants.cx = {CX}\n{self.schedule}"
        keys += f"prelude = '''{PRELUDE}'''" * self.body.tricks
        keys += f"\nscan = {{ of = 'sum int', body = '{self.body.scanned}' }}" * self.body.scans
        for loop, how in self.ranges.items():
            keys += f"\nranges.{loop} = " + (
                f"{{ offsets = 'at', of = '{how}' }}" if how in [*self.body.loops] else f"{{ step = {how} }}"
            )
        args |= {"total": "sum int64_t", "low": "minloc int"} if self.body.combines else {}
        return kernel(self.body.text, args | {"n": "int"}, self.body.loops, keys, self.name)


def prepare(folder, seed):
    rng = random.Random(seed)
    cases = [Case.draw(rng, f"k{number}", folder) for number in range(KERNELS)]
    emitted(folder, "".join(case.toml() for case in cases))
    template = Template((PROGRAMS / "differential.cpp.j2").read_text())
    (folder / "main.cpp").write_text(template.render(cases=cases, prelude=PRELUDE, cx=CX, seed=seed))


def check(folder):
    ran = Counter(run(folder / "main", env={"ASAN_OPTIONS": "detect_stack_use_after_return=0"}).stdout.split())
    print(dict(ran))  # pytest -rP shows it
    assert ran.total() == 24 * KERNELS
    assert ran["general"] < ran.total() * 0.7, ran


@pytest.mark.parametrize("seed", SEEDS)
def test_a_library_agrees_with_a_plain_loop(tmp_path, seed):
    prepare(tmp_path, seed)
    source, warp = [("cu", 32), ("hip", 64)][seed % 2]
    settings = [f"SOURCE={source}", f"WARP={warp}", "CXXFLAGS=-O0 -g0 -w", "CPPFLAGS=-DSPEC_SMALL_BOX=0"]
    compiler = quick().get("CXX", "g++")
    run("make", "BACKEND=host", "SANITIZE=1", f"CXX={compiler}", *settings, cwd=tmp_path)
    flags = ["-std=c++17", "-w", "-fsanitize=address,undefined", f"-I{PROGRAMS}", "main.cpp", "build/host/libspec.a"]
    run(compiler, *flags, "-o", "main", cwd=tmp_path)
    check(tmp_path)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", SEEDS)
def test_a_library_agrees_with_a_plain_loop_on_the_gpu(tmp_path, seed):
    prepare(tmp_path, seed)
    run("make", "BACKEND=cuda", "NVCCFLAGS=-O0 -w", "CPPFLAGS=-DSPEC_SMALL_BOX=0", cwd=tmp_path)
    run("nvcc", "-std=c++17", "-w", f"-I{PROGRAMS}", "main.cpp", "build/cuda/libspec.a", "-o", "main", cwd=tmp_path)
    check(tmp_path)

"""Seeded random stage programs against NumPy. STAGE_SEEDS asks for more."""

import os
import random
import re
from collections import Counter

import numpy as np
import pytest
from random_stages import HALO, TYPES, Program
from support import aligned, emitted, run, strided, write_spec

from codegen import Ghosted, SpecError
from codegen.plan.library import plan_library
from codegen.spec.reader import read_spec

PROGRAMS = 2
SCHEDULES = {
    "recompute": ("horizontal", ["fusion = 'recompute'"], "fused_(tiled|vector|skewed|small|staged|peeled)"),
    "exchange": ("horizontal", ["fusion = 'exchange'"], "fused_strips"),
    "columns": ("columns", ["", "block = 64", "loop_block = {}"], "fused_columns"),
    "beside": ("beside", [""], "fused_columns"),
    "steps": ("steps", ["steps_per_pass = 2", "steps_per_pass = 3"], "fused_strips"),
    "mixed": ("mixed", ["", "", "fusion = false"], "(un)?fused"),
    "indirect": (None, None, "(un)?fused"),  # of any other kind
}
UNFUSABLE = ("mixed", "indirect")


def draw(rng, name, kind, folder):
    """One that has a meaning, and that can take its schedule."""
    for _ in range(100):
        family, schedules, _ = SCHEDULES[rng.choice(list(SCHEDULES)[:-1]) if kind == "indirect" else kind]
        program = Program.draw(rng, name, family, indirect=kind == "indirect")
        program.schedule = f"schedule = {{ {rng.choice(schedules)} }}"
        try:
            plan = plan_library(read_spec(write_spec(folder, program.toml())))
        except SpecError:
            continue
        if kind in UNFUSABLE or len(plan.kernels[0].entries[0].routes["cuda"][0].launches) == 1:
            return program
    raise AssertionError(f"no {kind} program can be planned")


def field(numbers, program, sizes, step):
    """With padded rows, any alignment, and `step` between the elements of a row."""
    shape, strides, span = [size + 2 * HALO for size in sizes], [0] * len(sizes), step
    for axis in range(len(sizes))[:: 1 if program.layout == "left" else -1]:
        strides[axis], span = span, span * shape[axis] + numbers.choice([0, 0, 1])
    array = strided(aligned(span + 4, TYPES[program.type]), numbers.choice([0, 0, 0, 1, 2]), shape, strides)
    array[...] = numbers.integers(0, 6, shape)
    return array


@pytest.mark.parametrize("seed", range(int(os.environ.get("STAGE_SEEDS", 1))))
@pytest.mark.parametrize("kind", SCHEDULES)
def test_stages_equal_numpy(machine, tmp_path, kind, seed):
    rng, numbers = random.Random(f"{kind} {seed} {machine.backend} {machine.warp}"), np.random.default_rng(seed)
    programs = [draw(rng, f"k{number}", kind, tmp_path) for number in range(PROGRAMS)]
    library, ran = machine.load("".join(program.toml() for program in programs)), Counter()
    for program in programs:
        swept = {stage.sweep[-1:] for stage in program.stages}
        for trial in range(5):
            sizes = [rng.choice([1, 2, 5, 9, 17]) for _ in program.loops]
            if trial < 2:
                sizes[rng.randrange(len(sizes))] = rng.choice([65, 130]) if kind not in UNFUSABLE else 33
            if trial == 3:  # columns that surely fit on the chip
                sizes = [2 if loop in swept else size for loop, size in zip(program.loops, sizes, strict=True)]
            arrays = {name: field(numbers, program, sizes, step=1 + (trial == 4)) for name in "abxy"}
            steps = {"steps": rng.choice([1, 2, 3, 7])} if program.feeds else {}
            after, reductions = program.run(arrays, sizes, **steps)
            expected = {name: array.copy() for name, array in after.items()}
            first = [rng.randint(-20, 20) for _ in sizes]
            box = [(begin + HALO, begin + HALO + size) for begin, size in zip(first, sizes, strict=True)]
            views = {name: Ghosted(array, first) for name, array in arrays.items()}
            assert machine.call(getattr(library, program.name), box, **views, **steps) == reductions, program.toml()
            for name, array in arrays.items():
                wrong = np.argwhere(array != expected[name]) - HALO
                assert not len(wrong), f"{name} at {wrong[:4]} of {sizes}, {library.last_variant()}\n{program.toml()}"
            ran[library.last_variant()] += 1
            wanted = "general" if trial == 4 else SCHEDULES[kind][2]
            too_tall = trial < 3 and re.fullmatch("unfused_.*", library.last_variant()) and any(swept)
            assert re.search(wanted, library.last_variant()) or too_tall, program.toml()
    print(dict(ran))  # pytest -rP shows it


@pytest.mark.gpu
@pytest.mark.parametrize("kind", SCHEDULES)
def test_compute_sanitizer_finds_nothing(tmp_path, kind):
    rng = random.Random(kind)
    emitted(tmp_path, "".join(draw(rng, f"k{number}", kind, tmp_path).toml() for number in range(PROGRAMS)))
    run("make", "-s", "build/cuda/spec_test", "BACKEND=cuda", cwd=tmp_path)
    for tool in ("memcheck", "racecheck"):
        output = run("compute-sanitizer", "--tool", tool, "--error-exitcode", "1", tmp_path / "build/cuda/spec_test")
        assert re.search(r"^[1-9] passed, 0 failed", output.stdout, re.MULTILINE)

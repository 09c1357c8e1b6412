"""Damaged specs and tuning files give a result or a clear error. FUZZ_RUNS asks for more than the usual sample."""

import os
import random
import re
import tomllib

import pytest
import tomlkit
from support import EXAMPLES, ROOT

from codegen import SpecError
from codegen.pipeline import generate
from codegen.spec.schema import KernelTable, Schedule

TOKEN = re.compile(r"\w+|\s+|.")
CODE = """
    ( ) [ ] { } < > ; , : :: ? = == += ++ & && * . -> - / % # ' " \\ // /* 0 1 -1 64 65536 2147483648 1e999 0x 1u i j k u
    if else for while do switch case return break continue goto auto const int float half struct template operator
    decltype sizeof using namespace static_cast<> [&] team team.sync() i_begin u.begin(9) __syncthreads() é
"""
WORDS = [*CODE.split(), *"\n\r\0\f\u2028", "\n#define ", "\n#if ", "\n#endif\n", "\n#include "]
POLICIES = [
    "seq",
    "global_x_direct",
    "block_y_loop",
    "thread_x_direct",
    "lane_loop",
    "thread_masked_loop<3, 2>",
    "cuda_exec<64>",
]
LEAVES = [
    0,
    1,
    2,
    3,
    4,
    8,
    16,
    32,
    64,
    1024,
    65536,
    2**31 - 1,
    -1,
    2**63 - 1,
    0.5,
    True,
    False,
    "",
    "auto",
    "n",
    "n / 2",
]
KEYS = [
    *KernelTable.model_fields,
    *Schedule.model_fields,
    "cuda",
    "hip",
    "sm_90",
    "gfx90a",
    "max_threads",
    "min_blocks_per_sm",
]


def single_kernels():
    for path in EXAMPLES:
        spec = tomllib.loads(path.read_text())
        yield from (tomlkit.dumps(spec | {"kernels": {name: table}}) for name, table in spec["kernels"].items())


SPECS = list(single_kernels())
STORED = {path.name: path.read_text() for path in (ROOT / "tests" / "stored").iterdir()}


def damage_text(rng, text):
    tokens = TOKEN.findall(text) or [""]
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(tokens) + 1), rng.randrange(len(tokens) + 1)
        tokens[at : at + rng.choice([0, 1, 1, 6])] = rng.choice(
            [[], [rng.choice(WORDS)], tokens[other : other + rng.choice([1, 9])]]
        )
    return "".join(tokens)


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


def some_value(rng, names, depth=0):
    count = rng.choice([0, 1, 1, 2, 3])
    match rng.randrange(5 if depth < 2 else 2):
        case 0:
            return rng.choice(LEAVES)
        case 1:
            return rng.choice(rng.choice([names, POLICIES, LEAVES[1:10]]))
        case 2:
            return [some_value(rng, names, depth + 1) for _ in range(count)]
    return {
        rng.choice(rng.choice([names, names, KEYS])): some_value(rng, names, depth + rng.choice([1, 2]))
        for _ in range(count)
    }


def damage_values(rng, text):
    """Keeps it TOML, so that the damage gets past the first reader."""
    data = tomllib.loads(text)
    kernel = next(iter(data.get("kernels", {"": {}}).values()))
    names = [*kernel.get("loops", "ijk") * 3, *kernel.get("team", ()), *kernel.get("args", ())]
    for _ in range(rng.choice([1, 1, 2, 3])):
        every = list(slots(data)) or [(data, "kernels")]
        strings = [(node, key) for node, key in every if key in node and isinstance(node[key], str)]
        node, key = rng.choice(every)
        how = rng.choice(["code", "code", "schedule", "schedule", "value", "key"])
        if how == "code" and strings:
            node, key = rng.choices(strings, [len(node[key]) + 1 for node, key in strings])[0]
            node[key] = damage_text(rng, node[key])
        elif how == "schedule" and isinstance(schedule := kernel.setdefault("schedule", {}), dict):
            by_loop = {name: rng.choice(rng.choice([LEAVES[1:12], POLICIES])) for name in rng.sample(names, 2)}
            schedule[rng.choice(list(Schedule.model_fields))] = rng.choice([by_loop, some_value(rng, names)])
        elif how == "key" and isinstance(node, dict):
            node[rng.choice(KEYS + names)] = node.pop(key, 0)
        else:
            node[key] = some_value(rng, names)
    return tomlkit.dumps(data)


def attempt(folder, seed):
    """Returns whether the files were accepted."""
    rng = random.Random(seed)
    files = dict(STORED) if seed % 5 == 0 else {"heat.toml": rng.choice(SPECS), "heat.tuned.toml": "version = 1"}
    name = "heat.tuned.toml" if seed % 5 == 0 else "heat.toml"
    files[name] = rng.choice([damage_text, *[damage_values] * 4])(rng, files[name])
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    try:
        return bool(generate(folder / "heat.toml")[1])
    except SpecError as error:
        message = str(error)
    assert re.fullmatch(rf"{re.escape(str(folder))}/[\w.]+:[1-9]\d*: .+; .+", message), message
    return False


@pytest.mark.filterwarnings("ignore::codegen.errors.StaleTuning")
def test_a_result_or_a_clear_error(tmp_path):
    runs = int(os.environ.get("FUZZ_RUNS", 600))
    accepted = sum(attempt(tmp_path, seed) for seed in range(runs))
    assert runs // 20 < accepted < runs // 2

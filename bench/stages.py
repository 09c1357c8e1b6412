"""Times each workload with stages beside its own unfused form and its peers."""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import tomlkit
import torch

import codegen
from bench.contenders import call_peer, example, peers, result
from bench.programs import Inputs, Program, Size, diffusion
from bench.timing import BUILD, ROOT, milliseconds

_BLOCKS = [(128, 1, 1), (256, 1, 1), (64, 4, 1), (32, 8, 1), (128, 2, 1), (32, 16, 1)]
_LIMITED = 1e-6  # of hdiff's points, whose limiter may go the other way by rounding


@cache
def unfused(name: str) -> Any:
    spec = tomlkit.parse((ROOT / "examples" / f"{name}.toml").read_text()).unwrap()
    staged = {key: one for key, one in spec["kernels"].items() if "stages" in one or "feeds" in one}
    spec["kernels"] = {key: one | {"schedule": {"fusion": False}} for key, one in staged.items()}
    BUILD.mkdir(parents=True, exist_ok=True)
    (path := BUILD / f"unfused_{name}.toml").write_text(tomlkit.dumps(spec))
    return codegen.load(path, "cuda")


def _time(inputs: Inputs, expected: Any, work: Callable[[], object]) -> float:
    inputs.result.fill_(float("nan")) if inputs.start is None else inputs.result.copy_(inputs.start)
    work()
    tolerance = 1000 * torch.finfo(expected.dtype).eps
    if (~torch.isclose(inputs.result, expected, tolerance, tolerance)).float().mean() > _LIMITED:
        raise AssertionError(f"{work} gives a wrong result")
    return milliseconds(work, 5, 5)


def _plain(program: Program, inputs: Inputs) -> list[Callable[[], object]]:
    extents = [end - begin for begin, end in inputs.box]
    extents = [*extents[1:], extents[0]] if program.kernel == "nabla" else [*extents, 1][:3]
    arrays = {name: array for name, array in inputs.args.items() if torch.is_tensor(array)}
    spare = arrays["u"] if "steps" in inputs.args else inputs.result
    arrays |= {f"spare{number}": spare.clone() for number in range(2)}
    function = getattr(peers("stages"), program.name)
    return [partial(call_peer, function, (ctypes.c_int * 3)(*extents), arrays, block) for block in _BLOCKS]


def measure(program: Program, size: Size, roof: float, *, with_torch: bool) -> dict[str, Any]:
    inputs = program.make(size, program.dtype)
    time, library = partial(_time, inputs, inputs.formula()), example(program.example)
    ours, apart = (
        time(partial(getattr(one, program.kernel), inputs.box, **inputs.args))
        for one in (library, unfused(program.example))
    )
    times = {"plain": min(map(time, _plain(program, inputs)))}
    if with_torch and program.kernel == "hdiff":
        compiled = torch.compile(diffusion, dynamic=False)
        times["torch.compile"] = milliseconds(partial(compiled, inputs.args["u"], inputs.args["coeff"]))
    return result(ours, times, inputs.bytes / roof, library.last_variant()) | {"unfused_ms": round(apart, 5)}

"""Times each family of policies, and each team example, beside the same mapping written by hand."""

import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from bench.contenders import Tensor, call_peer, checked, example, first_index_fastest, peers, result
from bench.timing import ROOT, milliseconds

_ROUNDS = 3


@dataclass(frozen=True)
class Case:
    example: str
    kernel: str
    size: int
    loops: int
    shapes: dict[str, tuple[int, ...]]  # in PyTorch's order, the output last
    formula: Callable[..., Tensor]
    scalars: dict[str, float] = field(default_factory=dict)


def _contract(d: Tensor, u: Tensor) -> Tensor:
    return torch.einsum("ecba,ax,by,cz->ezyx", u, d, d, d)


def policies() -> Iterator[Case]:
    for name, kernel in tomllib.loads((ROOT / "examples" / "policies.toml").read_text())["kernels"].items():
        scalars = {key: value for key, value in {"a": 0.5, "width": 128}.items() if key in kernel["args"]}
        for n in (256, 8192):
            yield Case("policies", name, n, 2, dict.fromkeys("xy", (n, n)), lambda x: 0.5 * x, scalars)


def teams() -> Iterator[Case]:
    for n, side, elements in ((250, 250, 100), (12000, 4096, 262144)):
        square, cubes = (n, n), (elements, 8, 8, 8)
        yield Case("teams", "transpose", n, 2, dict.fromkeys("ab", square), lambda a: a.T.contiguous())
        yield Case("teams", "matmul", side, 2, dict.fromkeys("abc", (side, side)), lambda a, b: b @ a, {"n": side})
        yield Case("teams", "contract", elements, 1, {"d": (8, 8), "u": cubes, "v": cubes}, _contract)
        yield Case("teams", "normalise", n, 1, dict.fromkeys("ab", square), torch.nn.functional.normalize, {"n": n})
        yield Case("teams", "column_sums", n, 1, {"a": square, "sums": (n,)}, lambda a: a.sum(dim=1), {"n": n})


def measure(case: Case, roof: float) -> dict[str, Any]:
    dtype = torch.float32 if case.example == "teams" else torch.float64
    arrays = {name: torch.rand(shape, dtype=dtype, device="cuda") for name, shape in case.shapes.items()}
    *inputs, output = arrays.values()
    expected, library = case.formula(*(array.double() for array in inputs)).to(dtype), example(case.example)
    box = [(0, case.size)] * case.loops
    ours = partial(getattr(library, case.kernel), box, **first_index_fastest(arrays), **case.scalars)
    by_hand = partial(call_peer, getattr(peers("by_hand"), f"by_hand_{case.kernel}"), case.size, arrays)
    pair = [checked(work, output, expected, epsilons=256) for work in (ours, by_hand)]
    rounds = [[milliseconds(work) for work in pair] for _ in range(_ROUNDS)]  # in turn, since they are close
    best, times = min(one for one, _ in rounds), {"by_hand": min(other for _, other in rounds)}
    if case.example == "teams":
        times["torch"] = milliseconds(partial(case.formula, *inputs))
    return result(best, times, sum(array.nbytes for array in arrays.values()) / roof, library.last_variant())

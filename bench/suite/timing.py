"""Times each case beside its peers, once ours has given their result."""

import ctypes
import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

import codegen
from bench.contenders import call_peer, result
from bench.suite import CASES, GROUPS
from bench.suite.cases import OWN_BLOCK, SPECS, TOLERANCE, Array, Arrays, Case, Shape
from bench.timing import milliseconds, nvcc

_CALLS_IN_A_GRAPH = {"small": 10, "large": 3}


class DeviceArrays(Arrays):
    def random(self, shape: Shape, low: float, high: float, dtype: str) -> Array:
        values = self.full(shape, 0, dtype)
        return values.uniform_(low, high) if dtype == "float64" else values.random_(low, high)

    def full(self, shape: Shape, value: float, dtype: str) -> Array:
        extents = (shape,) if isinstance(shape, int) else shape
        return torch.full(extents, value, dtype=getattr(torch, dtype), device="cuda")

    def convert(self, values: Array) -> Array:
        return torch.tensor(values, device="cuda")


@cache
def _ours(group: str) -> Any:
    return codegen.load(SPECS / f"{group}.toml", "cuda")


@cache
def _peers(group: str) -> ctypes.CDLL:
    source = Path(__file__).with_name(f"{group}.cu")
    return ctypes.CDLL(str(nvcc(f"suite_{group}.so", "-shared", "-Xcompiler", "-fPIC", source)))


def build(groups: Sequence[str] = GROUPS) -> None:
    with ThreadPoolExecutor(2 * len(groups)) as pool:
        for built in [pool.submit(load, group) for group in groups for load in (_ours, _peers)]:
            built.result()


def _rivals(case: Case, n: int, new: Arrays) -> dict[str, list[Callable[[], None]]]:
    """Each kind of peer that the case has, with each block."""
    arrays = {str(number): array for number, array in enumerate(new.made)}
    found: dict[str, list[Callable[[], None]]] = {}
    for kind in ("plain", "cub", "runtime"):
        if function := getattr(_peers(case.group), f"{kind}_{case.peer}", None):
            blocks = case.sizes.blocks if kind == "plain" else OWN_BLOCK
            found[kind] = [partial(call_peer, function, n, arrays, block) for block in blocks]
    return found


def measure_one(case: Case, label: str, rate: float) -> dict[str, Any]:
    torch.manual_seed(0)
    n, new, library = getattr(case.sizes, label), DeviceArrays(), _ours(case.group)
    calls = [call.prepare(library, *call.positional, **call.named) for call in next(case.steps(n, new))]
    rivals, start = _rivals(case, n, new), [array.clone() for array in new.written]

    def ours() -> None:
        for call in calls:
            call()

    def afresh(work: Callable[[], None]) -> Callable[[], None]:
        for array, values in zip(new.written, start, strict=True):
            array.copy_(values)
        return work

    afresh(ours)()
    variant, found = library.last_variant(), [array.clone() for array in new.written]
    for works in rivals.values():
        afresh(works[0])()
        for mine, theirs in zip(found, new.written, strict=True):
            tolerance = TOLERANCE if mine.dtype.is_floating_point else 0
            torch.testing.assert_close(mine, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)

    time = partial(milliseconds, samples=3, batch=_CALLS_IN_A_GRAPH[label])
    times = {kind: min(time(afresh(work)) for work in works) for kind, works in rivals.items()}
    return result(time(afresh(ours)), times, new.bytes / rate, variant) | {"size": n}


@contextmanager
def short_collections() -> Iterator[None]:
    """PyTorch may collect garbage before it captures a graph, which takes longer than most of these timings."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def runs(cases: Sequence[Case] = CASES) -> list[tuple[str, Case, str]]:
    return [(f"{case.name}, {label}", case, label) for case in cases for label in _CALLS_IN_A_GRAPH]


def measure(rate: float) -> Iterator[tuple[str, dict[str, Any]]]:
    with short_collections():
        for name, case, label in runs():
            yield name, measure_one(case, label, rate)

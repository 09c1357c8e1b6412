"""Times reductions, scans and a batch of patches beside CUB, plain CUDA and a captured graph."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from bench.contenders import Tensor, call_peer, example, first_index_fastest, peers, result
from bench.timing import milliseconds

_LINE, _CUBE, _SQUARE = (2**18, 100_000_007), (64, 301), (512, 7001)


@dataclass(frozen=True)
class Job:
    box: list[tuple[int, int]]
    arrays: dict[str, Tensor]  # as the peer takes them
    results: dict[str, Callable[[Tensor], Tensor]]  # what of each must be as expected
    expected: list[Tensor]
    bytes: int
    replaced: dict[str, Any] = field(default_factory=dict)  # the arguments that are not one of `arrays`


@dataclass(frozen=True)
class Case:
    name: str
    example: str
    kernel: str
    make: Callable[[int], Job]
    sizes: tuple[int, ...]
    target: float | None = None


def _random(*shape: int, dtype: Any = torch.float32) -> Tensor:
    if dtype.is_floating_point:
        return torch.rand(shape, dtype=dtype, device="cuda")
    return torch.randint(256, shape, dtype=dtype, device="cuda")


def _all(array: Tensor) -> Tensor:
    return array


def _dot(n: int) -> Job:
    x, y, total = (_random(count, dtype=torch.float64) for count in (n, n, 1))
    return Job([(0, n)], {"x": x, "y": y, "total": total}, {"total": _all}, [(x @ y).reshape(1)], 16 * n)


def _lowest(n: int) -> Job:
    x = _random(n)
    return Job([(0, n)], {"x": x, "best": _random(2, dtype=torch.int64)}, {"best": lambda b: b[1]}, [x.argmin()], 4 * n)


def _stats(n: int) -> Job:
    u, three = _random(n + 2, n + 2, n + 2, dtype=torch.float64), _random(3, dtype=torch.float64)
    inside, apart = u[1:-1, 1:-1, 1:-1], dict(zip(("total", "least", "most"), three, strict=True))
    expected = torch.stack([inside.sum(), inside.min(), inside.max()])
    return Job([(1, n + 1)] * 3, {"u": u, "three": three}, {"three": _all}, [expected], 8 * n**3, apart)


def _cumulate(n: int) -> Job:
    x, sums = _random(n, dtype=torch.int32), _random(n, dtype=torch.int32)
    return Job([(0, n)], {"x": x, "sums": sums}, {"sums": _all}, [x.cumsum(0, dtype=torch.int32)], 8 * n)


def _histogram(n: int) -> Job:
    arrays = {"values": _random(n, dtype=torch.int32), "counts": _random(256, dtype=torch.int64)}
    return Job([(0, n)], arrays, {"counts": _all}, [arrays["values"].bincount()], 4 * n)


def _partly(output: str, formula: Callable[[Tensor], Tensor], n: int) -> Job:
    a = _random(n, n)
    return Job([(0, n)] * 2, {"a": a, output: _random(n)}, {output: _all}, [formula(a)], 4 * n * n)


def _find_hot(n: int) -> Job:
    arrays = {"heat": _random(n), "hot": _random(n, dtype=torch.int32), "count": _random(1, dtype=torch.int32)}
    hot = (arrays["heat"] > 0.5).nonzero()[:, 0].int()
    return Job([(0, n)], arrays, {"hot": lambda x: x[: len(hot)]}, [hot], 4 * (n + len(hot)), {"limit": 0.5})


CASES = (
    Case("dot_f64", "reductions", "dot", _dot, (2**27, *_LINE), 1.03),
    Case("minloc_f32", "reductions", "lowest", _lowest, (2**28, *_LINE), 1.0),
    Case("stats3d_f64", "reductions", "stats", _stats, (512, *_CUBE), 0.97),
    Case("scan_i32", "scans", "cumulate", _cumulate, (2**28, *_LINE), 0.88),
    Case("histogram_256", "reductions", "histogram", _histogram, (2**28, *_LINE), 0.9),
    Case("row_sums_f32", "reductions", "sum_along", partial(_partly, "sums", lambda a: a.sum(1)), (16384, *_SQUARE)),
    Case(
        "column_maxima_f32",
        "reductions",
        "max_across",
        partial(_partly, "tops", lambda a: a.amax(0)),
        (16384, *_SQUARE),
    ),
    Case("compact_f32", "scans", "find_hot", _find_hot, (2**28, *_LINE)),
)


def _time(job: Job, work: Callable[[], object]) -> float:
    for name in job.results:
        job.arrays[name].fill_(-1)
    work()
    found = [part(job.arrays[name]) for name, part in job.results.items()]
    torch.testing.assert_close(found, job.expected, rtol=1e-5 if found[0].is_floating_point() else 0, atol=0)
    return milliseconds(work)


def ours(library: Any, case: Case, job: Job) -> float:
    values = {name: array for name, array in first_index_fastest(job.arrays).items() if name != "three"}
    return _time(job, partial(getattr(library, case.kernel), job.box, **values, **job.replaced))


def _measure(case: Case, size: int, roof: float) -> dict[str, Any]:
    job, library, times = case.make(size), example(case.example), {}
    for peer, blocks in (("cub", [1]), ("plain", [32, 64, 256])):
        if function := getattr(peers("reductions"), f"{peer}_{case.kernel}", None):
            times[peer] = min(_time(job, partial(call_peer, function, size, job.arrays, (n, 1, 1))) for n in blocks)
    return result(ours(library, case, job), times, job.bytes / roof, library.last_variant())


def _patches(roof: float, count: int = 1000, edge: int = 16) -> dict[str, Any]:
    """A Jacobi step and its residual. The graph has a call for each patch."""
    library, box = example("reductions"), [(1, edge + 1)] * 3
    u, changes = _random(count, *[edge + 2] * 3, dtype=torch.float64), _random(count + 1, dtype=torch.float64)
    together, apart = torch.zeros_like(u), torch.zeros_like(u)
    plan = library.relax.plan([(box, first_index_fastest({"u": u[n], "next": together[n]})) for n in range(count)])
    calls = [first_index_fastest({"u": u[n], "next": apart[n], "change": changes[n]}) for n in range(count)]
    graph = milliseconds(lambda: [library.relax(box, **arrays) for arrays in calls], samples=3, batch=1)
    batched = milliseconds(partial(plan, change=changes[-1]))
    torch.testing.assert_close((together, changes[-1]), (apart, changes[:-1].max()))
    return result(batched, {"graph": graph}, 16 * count * edge**3 / roof, library.last_variant())


def measure(roof: float) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for case in CASES:
        full, *others = case.sizes
        yield "workloads", case.name, _measure(case, full, roof) | ({"target": case.target} if case.target else {})
        for size in others:
            yield "other_sizes", f"{case.name} at {size}", _measure(case, size, roof)
    yield "workloads", "patches_16", _patches(roof)

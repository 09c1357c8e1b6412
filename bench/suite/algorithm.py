"""The Algorithm group."""

import numpy as np

from bench.suite.basic import BINS
from bench.suite.cases import Arrays, Call, Steps, case


@case()
def scan(n: int, new: Arrays) -> Steps:
    x, y = new.given(n), new.result(n)
    yield [Call("prefix_sum", [(0, n)], x, y)]
    y[:] = np.cumsum(x) - x


@case(large=2**26)
def reduce_sum(n: int, new: Arrays) -> Steps:
    x, total = new.given(n), new.result(1)
    yield [Call("add_up", [(0, n)], x, total)]
    total[:] = x.sum()


@case(large=2**26)
def memset(n: int, new: Arrays) -> Steps:
    x = new.result(n)
    yield [Call("fill", x, 0.0)]
    x[:] = 0


@case()
def memcpy(n: int, new: Arrays) -> Steps:
    x, y = new.given(n), new.result(n)
    yield [Call("copy", y, x)]
    y[:] = x


@case()
def atomic(n: int, new: Arrays) -> Steps:
    counters = new.updated(4096)
    yield [Call("count_in_turn", [(0, n)], counters)]
    counters += np.bincount(np.arange(n) % 4096)


@case(large=2**26)
def histogram(n: int, new: Arrays) -> Steps:
    bins, counts = new.given(n, 0, BINS, "int64"), new.result(BINS, "int64")
    yield [Call("histogram", [(0, n)], bins, counts)]
    counts[:] = np.bincount(bins)

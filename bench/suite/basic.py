"""The Basic group."""

import numpy as np

from bench.suite.cases import ALPHA, BETA, CUBE, GAMMA, OWN_BLOCK, PLANE, Arrays, Call, Steps, case
from codegen import Ghosted

BINS = 10


@case(large=2**22)
def array_of_ptrs(n: int, new: Arrays) -> Steps:
    y, xs = new.result(n), [new.given(n) for _ in range(26)]
    yield [Call("add_arrays", [y], xs)]
    y[:] = np.sum(xs, axis=0)


@case(large=2**22)
def copy8(n: int, new: Arrays) -> Steps:
    xs, ys = [new.given(n) for _ in range(8)], [new.result(n) for _ in range(8)]
    yield [Call("copy8", [(0, n)], *xs, *ys)]
    for x, y in zip(xs, ys, strict=True):
        y[:] = x


@case()
def daxpy(n: int, new: Arrays) -> Steps:
    x, y = new.given(n), new.updated(n)
    yield [Call("daxpy", [(0, n)], x, y, ALPHA)]
    y += ALPHA * x


@case()
def daxpy_atomic(n: int, new: Arrays) -> Steps:
    x, y = new.given(n), new.updated(n)
    yield [Call("daxpy_atomic", [(0, n)], x, y, ALPHA)]
    y += ALPHA * x


@case(large=2**24)
def if_quad(n: int, new: Arrays) -> Steps:
    a, b, c, lower, upper = new.given(n), new.given(n, 1, 3), new.given(n), new.result(n), new.result(n)
    yield [Call("roots", [(0, n)], a, b, c, lower, upper)]
    middle = -b / a / 2
    radius = np.sqrt(middle**2 - c / a + 0j)
    lower[:], upper[:] = (np.where(radius.imag, 0, middle + sign * radius.real) for sign in (-1, 1))


@case()
def indexlist(n: int, new: Arrays) -> Steps:
    x, listed, count = new.given(n, -1, 1), new.result(n, "int32"), new.result(1, "int64")
    new.bytes -= listed.nbytes // 2
    yield [Call("list_negatives", [(0, n)], x, listed, count)]
    count[:] = (x < 0).sum()
    listed[: count[0]] = np.flatnonzero(x < 0)


@case(large=2**24)
def indexlist_3loop(n: int, new: Arrays) -> Steps:
    x, places, listed = new.given(n, -1, 1), new.result(n + 1, "int64"), new.result(n, "int32")
    new.bytes -= listed.nbytes // 2
    yield [
        Call("flag_negatives", [(0, n)], x, places),
        Call("number_flags", [(0, n + 1)], places),
        Call("list_flagged", [(0, n)], places, listed),
    ]
    places[:] = [0, *np.cumsum(x < 0)]
    listed[: places[n]] = np.flatnonzero(x < 0)


@case(large=2**24)
def init3(n: int, new: Arrays) -> Steps:
    a, b, x, y, z = new.given(n), new.given(n), new.result(n), new.result(n), new.result(n)
    yield [Call("init3", [(0, n)], a, b, x, y, z)]
    x[:] = y[:] = z[:] = -a - b


@case(large=2**26)
def init_view1d(n: int, new: Arrays) -> Steps:
    a = new.result(n)
    yield [Call("ramp", [(0, n)], a, ALPHA)]
    a[:] = ALPHA * np.arange(1, n + 1)


@case(large=2**26)
def init_view1d_offset(n: int, new: Arrays) -> Steps:
    a = new.result(n)
    yield [Call("ramp_from_one", [(1, n + 1)], Ghosted(a, 1), ALPHA)]
    a[:] = ALPHA * np.arange(1, n + 1)


@case(PLANE, small=256, large=1280, blocks=OWN_BLOCK)
def mat_mat_shared(n: int, new: Arrays) -> Steps:
    a, b, c = new.given((n, n)), new.given((n, n)), new.result((n, n))
    yield [Call("tiled_product", [(0, n)] * 2, a, b, c, n)]
    c[:] = a @ b


@case(large=2**24)
def muladdsub(n: int, new: Arrays) -> Steps:
    a, b, x, y, z = new.given(n), new.given(n), new.result(n), new.result(n), new.result(n)
    yield [Call("muladdsub", [(0, n)], a, b, x, y, z)]
    x[:], y[:], z[:] = a * b, a + b, a - b


@case(CUBE, large=384)
def nested_init(n: int, new: Arrays) -> Steps:
    a = new.result((n, n, n))
    yield [Call("nested_init", [(0, n)] * 3, a)]
    a[:] = 1e-8 * np.indices(a.shape).prod(axis=0)


def _midpoint_pi(n: int) -> float:
    return float(np.mean(4 / (1 + ((np.arange(n) + 0.5) / n) ** 2)))


@case(small=2**15, large=2**18)  # every point waits for the one address
def pi_atomic(n: int, new: Arrays) -> Steps:
    pi = new.updated(1)
    yield [Call("pi_atomic", [(0, n)], pi, 1 / n)]
    pi += _midpoint_pi(n)


@case(large=2**27)
def pi_reduce(n: int, new: Arrays) -> Steps:
    pi = new.result(1)
    yield [Call("pi_reduce", [(0, n)], pi, 1 / n)]
    pi[:] = _midpoint_pi(n)


@case(large=2**27)
def reduce3_int(n: int, new: Arrays) -> Steps:
    x, found = new.given(n, -1000, 1000, "int32"), new.result((3, 1), "int32")
    yield [Call("summarise", [(0, n)], x, *found)]
    found[:, 0] = x.sum(), x.min(), x.max()


@case()
def reduce_struct(n: int, new: Arrays) -> Steps:
    x, y, found = new.given(n), new.given(n, 2, 3), new.result((6, 1))
    yield [Call("bound_points", [(0, n)], x, y, *found)]
    found[:, 0] = x.sum(), x.min(), x.max(), y.sum(), y.min(), y.max()


@case(large=2**26)
def trap_int(n: int, new: Arrays) -> Steps:
    total = new.result(1)
    yield [Call("potential", [(0, n)], total, start=GAMMA, h=1 / n, y=ALPHA, px=ALPHA, py=BETA)]
    total[:] = np.mean(1 / np.hypot(GAMMA + np.arange(n) / n - ALPHA, ALPHA - BETA))


@case()
def multi_reduce(n: int, new: Arrays) -> Steps:
    bins, x, sums = new.given(n, 0, BINS, "int64"), new.given(n), new.result(BINS)
    yield [Call("sum_by_bin", [(0, n)], bins, x, sums)]
    sums[:] = np.bincount(bins, x)

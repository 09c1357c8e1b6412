"""The Polybench group."""

from dataclasses import replace

import numpy as np

from bench.suite.cases import ALPHA, BETA, CUBE, PLANE, Array, Arrays, Call, Steps, case

_PRODUCT = replace(PLANE, small=256, large=1024)
_BY_ROWS = replace(PLANE, large=6144, blocks=((32, 1, 1), (64, 1, 1), (256, 1, 1)))  # the peer has a thread for each


def _product(a: Array, b: Array, c: Array, scale: float = 1, shift: float = 0) -> Call:
    return Call("product", [(0, extent) for extent in c.shape], a, b, c, len(b), scale, shift)


@case(_PRODUCT)
def _2mm(n: int, new: Arrays) -> Steps:
    a, b, c, ab, d = *(new.given((n, n)) for _ in range(3)), new.result((n, n)), new.result((n, n))
    yield [_product(a, b, ab, scale=ALPHA), _product(ab, c, d, shift=BETA)]
    ab[:] = ALPHA * a @ b
    d[:] = BETA + ab @ c


@case(_PRODUCT, large=768)
def _3mm(n: int, new: Arrays) -> Steps:
    a, b, c, d = (new.given((n, n)) for _ in range(4))
    e, f, g = (new.result((n, n)) for _ in range(3))
    yield [_product(a, b, e), _product(c, d, f), _product(e, f, g)]
    e[:], f[:], g[:] = a @ b, c @ d, a @ b @ c @ d


@case(_BY_ROWS, small=192, large=2048)
def adi(n: int, new: Arrays) -> Steps:
    u, v = new.updated((n, n)), new.updated((n, n))
    new.scratch((2, n, n))
    yield [
        Call("adi_columns", [(0, n), (1, n - 1)], u, v, along=ALPHA, across=BETA),
        Call("adi_rows", [(1, n - 1), (0, n)], v, u, along=BETA, across=ALPHA),
    ]
    second = np.pad(np.diff(np.eye(n), 2, axis=0), [(1, 1), (0, 0)])
    for old, solved, along, across in ((u, v, ALPHA, BETA), (v.T, u.T, BETA, ALPHA)):
        right = old + across * old @ second.T
        right[[0, -1]] = 1
        solved[:, 1:-1] = np.linalg.solve(np.eye(n) - along * second, right[:, 1:-1])


@case(_BY_ROWS)
def atax(n: int, new: Arrays) -> Steps:
    a, x, ax, y = new.given((n, n)), new.given(n), new.result(n), new.result(n)
    yield [Call("times", [(0, n)] * 2, a, x, ax), Call("transposed_times", [(0, n)] * 2, a, ax, y)]
    ax[:], y[:] = a @ x, a.T @ a @ x


@case(PLANE, large=3072)
def fdtd_2d(n: int, new: Arrays) -> Steps:
    ex, ey, hz, sources = new.updated((n, n)), new.updated((n, n)), new.updated((n, n)), new.given((2, 1))
    yield [Call("fdtd", [(0, n)] * 2, ex, ey, hz, source) for source in sources]
    for source in sources:
        ey[0] = source
        ey[1:] -= np.diff(hz, axis=0) / 2
        ex[:, 1:] -= np.diff(hz) / 2
        hz[:-1, :-1] -= 0.7 * (np.diff(ex)[:-1] + np.diff(ey, axis=0)[:, :-1])


@case(PLANE)
def floyd_warshall(n: int, new: Arrays) -> Steps:
    path, shorter = new.given((n, n), 0, 1), new.result((n, n))
    new.bytes *= 2
    yield [Call("shorten", [(0, n)] * 2, path, shorter, k) for k in (n - 2, n - 1)]
    shorter[:] = np.minimum(path, np.add.outer(path[:, -1], path[-1]))


@case(_PRODUCT)
def gemm(n: int, new: Arrays) -> Steps:
    a, b, c = new.given((n, n)), new.given((n, n)), new.result((n, n))
    yield [_product(a, b, c, scale=ALPHA)]
    c[:] = ALPHA * a @ b


@case(_BY_ROWS)
def gemver(n: int, new: Arrays) -> Steps:
    a, x, w = new.updated((n, n)), new.updated(n), new.updated(n)
    u1, v1, u2, v2, y, z = (new.given(n) for _ in range(6))
    yield [
        Call("update_rank2", [(0, n)] * 2, a, u1, v1, u2, v2, y, x, BETA),
        Call("add", [(0, n)], z, x),
        Call("add_times", [(0, n)] * 2, a, x, w, ALPHA),
    ]
    a += np.outer(u1, v1) + np.outer(u2, v2)
    x += BETA * a.T @ y + z
    w += ALPHA * a @ x


@case(_BY_ROWS)
def gesummv(n: int, new: Arrays) -> Steps:
    a, b, x, y = new.given((n, n)), new.given((n, n)), new.given(n), new.result(n)
    yield [Call("gesummv", [(0, n)] * 2, a, b, x, y, ALPHA, BETA)]
    y[:] = ALPHA * a @ x + BETA * b @ x


def _relax(kernel: str, shape: tuple[int, ...], new: Arrays, centre: float, side: float) -> Steps:
    u, last, steps = new.given(shape), new.result(shape), 8
    new.scratch((2, *shape))[:] = u  # the peer's steps in between need its edges
    yield [Call(kernel, [(1, extent - 1) for extent in shape], u, last, steps)]
    now, inner = u.copy(), (slice(1, -1),) * u.ndim
    for _ in range(steps):
        now[inner] = (centre * now + side * sum(np.roll(now, by, axis) for axis in range(u.ndim) for by in (-1, 1)))[
            inner
        ]
    last[inner] = now[inner]


@case(CUBE)
def heat_3d(n: int, new: Arrays) -> Steps:
    return _relax("heat_3d", (n, n, n), new, 1 - 6 / 8, 1 / 8)


@case(large=2**24)
def jacobi_1d(n: int, new: Arrays) -> Steps:
    return _relax("jacobi_1d", (n,), new, 0.33333, 0.33333)


@case(PLANE)
def jacobi_2d(n: int, new: Arrays) -> Steps:
    return _relax("jacobi_2d", (n, n), new, 0.2, 0.2)


@case(_BY_ROWS)
def mvt(n: int, new: Arrays) -> Steps:
    a, y1, y2, x1, x2 = new.given((n, n)), new.given(n), new.given(n), new.updated(n), new.updated(n)
    yield [Call("mvt", [(0, n)] * 2, a, y1, y2, x1, x2)]
    x1 += a @ y1
    x2 += a.T @ y2

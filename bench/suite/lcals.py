"""The Lcals group."""

import numpy as np

from bench.suite.cases import ALPHA, BETA, GAMMA, PLANE, Arrays, Call, Steps, case


@case(large=2**22)
def diff_predict(n: int, new: Arrays) -> Steps:
    fresh, table = new.given(n), new.updated((14, n))
    new.bytes = 20 * fresh.nbytes
    yield [Call("diff_predict", [(0, n)], fresh, table)]
    table[5:] = fresh - np.cumsum(table[4:13], axis=0)
    table[4] = fresh


@case(large=2**24)
def eos(n: int, new: Arrays) -> Steps:
    u, y, z, x = new.given(n + 6), new.given(n), new.given(n), new.result(n)
    q, r, t = ALPHA, BETA, GAMMA
    yield [Call("eos", [(0, n)], u, y, z, x, q, r, t)]
    x[:] = r * z + r**2 * y + np.correlate(u, [1, t * r**2, t * r, t, (t * q) ** 2, t**2 * q, t**2])


@case()
def first_diff(n: int, new: Arrays) -> Steps:
    y, x = new.given(n + 1), new.result(n)
    yield [Call("first_diff", [(0, n)], y, x)]
    x[:] = np.diff(y)


@case(large=2**26)
def first_min(n: int, new: Arrays) -> Steps:
    x, least = new.given(n), new.result(2, "int64")
    x[n // 2] = x[n - 2] = -1  # of equals, the first counts
    yield [Call("first_min", [(0, n)], x, least)]
    least[:] = x.min().view(np.int64), x.argmin()


@case()
def first_sum(n: int, new: Arrays) -> Steps:
    y, x = new.given(n), new.result(n)
    yield [Call("first_sum", [(1, n)], y, x)]
    x[1:] = y[:-1] + y[1:]


@case(large=2**24)
def gen_lin_recur(n: int, new: Arrays) -> Steps:
    a, b, state, x = new.given(n), new.given(n), new.updated(n), new.result(n)
    yield [Call("recur", [(0, n)], a, b, state, x)]
    between = a + (b - 1) * state
    x[:], state[:] = a + b * between, a + (b - 1) * between


@case()
def hydro_1d(n: int, new: Arrays) -> Steps:
    y, z, x = new.given(n), new.given(n + 11), new.result(n)
    yield [Call("hydro_1d", [(0, n)], y, z, x, ALPHA, BETA, GAMMA)]
    x[:] = ALPHA + y * np.correlate(z[10:], [BETA, GAMMA])


@case(PLANE, large=3072)
def hydro_2d(n: int, new: Arrays) -> Steps:
    p, q, mass, r, z = (new.given((n, n)) for _ in range(5))
    u, v, r_next, z_next = new.updated((n, n)), new.updated((n, n)), new.result((n, n)), new.result((n, n))
    a, b = new.scratch((n, n)), new.scratch((n, n))
    yield [Call("hydro_2d", [(1, n - 1)] * 2, p, q, mass, r, z, u, v, r_next, z_next, ALPHA, BETA)]
    inner, stress, a, b = np.s_[1:-1, 1:-1], p + q, a.copy(), b.copy()
    a[inner] = np.diff(stress, axis=0)[1:, :-2] * (r[inner] + r[1:-1, :-2]) / (mass[1:-1, :-2] + mass[2:, :-2])
    b[inner] = -np.diff(stress)[1:-1, :-1] * (r[inner] + r[:-2, 1:-1]) / (mass[inner] + mass[1:-1, :-2])
    for speed, across, place, moved in ((u, z, r, r_next), (v, r, z, z_next)):
        along_j, along_k = a[:, :-1] * np.diff(across), b[1:] * np.diff(across, axis=0)
        speed[inner] -= ALPHA * (along_j[1:-1, 1:] + along_j[1:-1, :-1] + along_k[1:, 1:-1] + along_k[:-1, 1:-1])
        moved[inner] = (place + BETA * speed)[inner]


@case(large=2**23)
def int_predict(n: int, new: Arrays) -> Steps:
    table, weights = new.updated((13, n)), [row / 16 + 0.01 for row in range(6, 13)]
    new.bytes = 11 * table[0].nbytes
    yield [Call("int_predict", [(0, n)], table, ALPHA, *weights)]
    table[0] = np.array([0, 0, 1, 0, ALPHA, ALPHA, *weights]) @ table


@case(large=2**24)
def planckian(n: int, new: Arrays) -> Steps:
    u, v, x, y, w = new.given(n), new.given(n), new.given(n), new.result(n), new.result(n)
    yield [Call("planckian", [(0, n)], u, v, x, y, w)]
    y[:], w[:] = u / v, x / np.expm1(u / v)


@case(large=2**24)
def tridiag_elim(n: int, new: Arrays) -> Steps:
    x, y, z, following = new.given(n), new.given(n), new.given(n), new.result(n)
    yield [Call("eliminate", [(1, n)], x, y, z, following)]
    following[1:] = z[1:] * (y[1:] - x[:-1])

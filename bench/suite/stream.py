"""The Stream group."""

from bench.suite.cases import ALPHA, Arrays, Call, Steps, case


@case()
def add(n: int, new: Arrays) -> Steps:
    a, b, c = new.given(n), new.given(n), new.result(n)
    yield [Call("add", [(0, n)], a, b, c)]
    c[:] = a + b


@case()
def copy(n: int, new: Arrays) -> Steps:
    a, c = new.given(n), new.result(n)
    yield [Call("copy", [(0, n)], a, c)]
    c[:] = a


@case()
def dot(n: int, new: Arrays) -> Steps:
    a, b, total = new.given(n), new.given(n), new.result(1)
    yield [Call("dot", [(0, n)], a, b, total)]
    total[:] = a @ b


@case()
def mul(n: int, new: Arrays) -> Steps:
    c, b = new.given(n), new.result(n)
    yield [Call("mul", [(0, n)], c, b, ALPHA)]
    b[:] = ALPHA * c


@case()
def triad(n: int, new: Arrays) -> Steps:
    b, c, a = new.given(n), new.given(n), new.result(n)
    yield [Call("triad", [(0, n)], b, c, a, ALPHA)]
    a[:] = b + ALPHA * c

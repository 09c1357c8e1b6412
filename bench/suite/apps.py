"""The Apps group."""

from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np

from bench.suite.cases import ALPHA, BETA, CUBE, GAMMA, LINE, OWN_BLOCK, Array, Arrays, Call, Steps, case

_ELEMENTS = replace(LINE, test=5, small=2**11, large=2**18, blocks=OWN_BLOCK)
_LISTED_CUBE = replace(CUBE, test=7, blocks=LINE.blocks)
_ZONES = replace(LINE, test=3, small=128, large=2**13, blocks=((32, 8, 1), (32, 4, 2), (32, 2, 2)))
_GROUPS, _MOMENTS, _DIRECTIONS = 32, 25, 64
_CORNERS = list(product((0, 1), repeat=3))
_GAUSS = [0.5 - 12**-0.5, 0.5 + 12**-0.5]


def _on_cube(*factors: Array) -> Array:
    """The matrix that applies these along z, y and x."""
    return reduce(np.kron, factors)


def _gradient(basis: Array, slope: Array) -> Array:
    return np.array([_on_cube(basis, basis, slope), _on_cube(basis, slope, basis), _on_cube(slope, basis, basis)])


def _zones(n: int, axes: int) -> Array:
    """The numbers of the n^axes zones inside one layer of others."""
    return reduce(np.add.outer, [np.arange(1, n + 1) * (n + 2) ** axis for axis in reversed(range(axes))]).ravel()


def _corner(nodes: Array, corner: tuple[int, ...]) -> Array:
    return nodes[tuple(slice(side, len(nodes) - 1 + side) for side in corner)]


def _hats(point: tuple[float, ...], corner: tuple[int, ...]) -> Array:
    return np.where(corner, point, 1 - np.array(point))


def _hat_slope(point: tuple[float, ...], corner: tuple[int, ...], axis: int, *skipped: int) -> float:
    return float((2 * corner[axis] - 1) * np.delete(_hats(point, corner), [axis, *skipped]).prod())


def _jacobian(coordinates: list[Array], point: tuple[float, ...]) -> Array:
    """Of the trilinear map at a point of each zone: [..., d, c] is the derivative of coordinate c along axis d."""
    nodes = np.stack(coordinates[::-1], axis=-1)
    rows = [sum(_hat_slope(point, corner, axis) * _corner(nodes, corner) for corner in _CORNERS) for axis in range(3)]
    return np.stack(rows, axis=-2)


@case(_ELEMENTS)
def convection3dpa(n: int, new: Arrays) -> Steps:
    basis, slope, velocity = new.given((4, 3)), new.given((4, 3)), new.given((n, 3, 4, 4, 4))
    u, v = new.given((n, 3, 3, 3)), new.updated((n, 3, 3, 3))
    yield [Call("convection", [(0, n)], basis, slope, velocity, u, v)]
    change = np.einsum("ecq,cqd,ed->eq", velocity.reshape(n, 3, -1), _gradient(basis, slope), u.reshape(n, -1))
    v += (change @ _on_cube(basis, basis, basis)).reshape(v.shape)


@case(test=45, small=384, large=3072)
def del_dot_vec_2d(n: int, new: Arrays) -> Steps:
    shape = (n + 2, n + 2)
    zones, (x, y) = new.table(_zones(n, 2)), new.coordinates(shape)
    u, v, div = new.given(shape), new.given(shape), new.result(shape)
    yield [Call("divergence", [(0, n * n)], zones, *(one.ravel() for one in (x, y, u, v, div)), n + 2)]

    def around(f: Array) -> Array:
        return np.array([_corner(f, corner) for corner in ((0, 0), (0, 1), (1, 1), (1, 0))])

    def integral(f: Array, g: Array) -> Array:  # of f dg around each zone
        return ((around(f) + np.roll(around(f), -1, 0)) * (np.roll(around(g), -1, 0) - around(g))).sum(axis=0) / 2

    found = (integral(u, y) - integral(v, x)) / integral(x, y) + around(v).mean(axis=0) / around(y).mean(axis=0)
    div[1:-1, 1:-1] = found[1:, 1:]


@case(_ELEMENTS)
def diffusion3dpa(n: int, new: Arrays) -> Steps:
    basis, slope, tensor = new.given((4, 3)), new.given((4, 3)), new.given((n, 6, 4, 4, 4))
    u, v = new.given((n, 3, 3, 3)), new.updated((n, 3, 3, 3))
    yield [Call("diffusion", [(0, n)], basis, slope, tensor, u, v)]
    full, gradient = tensor.reshape(n, 6, -1)[:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]], _gradient(basis, slope)
    v += np.einsum("aqc,eabq,bqd,ed->ec", gradient, full, gradient, u.reshape(n, -1)).reshape(v.shape)


@case(CUBE, test=7, small=32, large=128, blocks=((32, 2, 1), (32, 4, 1), (32, 8, 1)))
def edge3d(n: int, new: Arrays) -> Steps:
    nodes, total = new.coordinates((n + 1,) * 3), new.result((n, n, n))
    yield [Call("edge_matrix", [(0, n)] * 3, *nodes, total)]
    total[:] = 0
    edges = [(axis, corner) for axis in range(3) for corner in _CORNERS if not corner[axis]]
    for point in product(_GAUSS, repeat=3):
        values = [np.delete(_hats(point, corner), axis).prod() * np.eye(3)[axis] for axis, corner in edges]
        curls = [
            np.cross([_hat_slope(point, corner, d, axis) * (d != axis) for d in range(3)], np.eye(3)[axis])
            for axis, corner in edges
        ]
        jacobian = _jacobian(nodes, point)
        volume = abs(np.linalg.det(jacobian))
        value, curl = np.array(values) @ np.linalg.inv(jacobian).swapaxes(-1, -2), np.array(curls) @ jacobian
        mass, stiffness = (np.einsum("...mc,...pc->...", one, one) for one in (value, curl))
        total += (volume * mass + stiffness / volume) / 8


@case(large=2**23)
def energy(n: int, new: Arrays) -> Steps:
    e_old, p_old, q_old, p_half, p_new, compression, volume = (new.given(n) for _ in range(7))
    dv, work = new.given(n, -1, 1), new.given(n, -2, 2)
    by_energy, by_pressure, linear, quadratic = (new.given(n, 0, 1) for _ in range(4))
    e, q = new.result(n), new.result(n)
    density, e_cut, e_min, q_cut = ALPHA, GAMMA, -ALPHA, BETA
    yield [Call("energy", [(0, n)], *new.made, density, e_cut, e_min, q_cut)]

    def viscosity(v: Array, p: Array) -> Array:
        speed = np.sqrt(np.maximum(by_energy * e + v**2 * by_pressure * p, 0) / density)
        return (dv <= 0) * (linear * speed + quadratic)

    def limited(value: Array) -> Array:
        return np.maximum(value * (abs(value) >= e_cut), e_min)

    old = p_old + q_old
    e[:] = e_old - dv * old / 2 + work / 2
    half = p_half + viscosity(1 / (1 + compression), p_half)
    e[:] = limited(e + dv * (1.5 * old - 2 * half) + work / 2)
    e[:] = limited(e - dv * (7 * old - 8 * half + p_new + viscosity(volume, p_new)) / 6)
    q[:] = viscosity(volume, p_new)
    q[abs(q) < q_cut] = 0


@case()
def fir(n: int, new: Arrays) -> Steps:
    x, y = new.given(n + 15), new.result(n)
    yield [Call("fir", [(0, n)], x, y)]
    y[:] = np.correlate(x, 4 * np.eye(4).ravel() - 1)


def _moments(kernel: str, n: int, new: Arrays, *, flat: bool) -> Steps:
    ell, psi = new.given((_MOMENTS, _DIRECTIONS)), new.given((n, _GROUPS, _DIRECTIONS))
    phi = new.updated((n, _GROUPS, _MOMENTS))
    arrays = [one.ravel() if flat else one for one in (ell, psi, phi)]
    yield [Call(kernel, [(0, extent) for extent in phi.shape], *arrays, _DIRECTIONS)]
    phi += psi @ ell.T


@case(_ZONES)
def ltimes(n: int, new: Arrays) -> Steps:
    return _moments("moments", n, new, flat=False)


@case(_ZONES)
def ltimes_noview(n: int, new: Arrays) -> Steps:
    return _moments("moments_flat", n, new, flat=True)


@case(_ELEMENTS, test=3, small=64, large=2**12)
def mass3dea(n: int, new: Arrays) -> Steps:
    basis, weight, matrix = new.given((5, 4)), new.given((n, 5, 5, 5)), new.result((n, 64, 4, 4, 4))
    yield [Call("mass_matrix", [(0, n)], basis, weight, matrix)]
    values = _on_cube(basis, basis, basis)
    matrix[:] = (values.T * weight.reshape(n, 1, -1) @ values).reshape(matrix.shape)


@case(_ELEMENTS)
def mass3dpa(n: int, new: Arrays) -> Steps:
    basis, weight = new.given((5, 4)), new.given((n, 5, 5, 5))
    u, v = new.given((n, 4, 4, 4)), new.updated((n, 4, 4, 4))
    yield [Call("mass", [(0, n)], basis, weight, u, v)]
    values = _on_cube(basis, basis, basis)
    v += (u.reshape(n, -1) @ values.T * weight.reshape(n, -1) @ values).reshape(v.shape)


@case(_LISTED_CUBE, large=160)
def matvec_3d_stencil(n: int, new: Arrays) -> Steps:
    row, size = n + 2, (n + 2) ** 3
    zones, matrix, x, b = new.table(_zones(n, 3)), new.given((14, size)), new.given(size), new.result(size)
    yield [Call("stencil_product", [(0, n**3)], zones, matrix, x, b, row, row**2)]
    offsets = [np.dot(step, [row**2, row, 1]) for step in product((-1, 0, 1), repeat=3)]
    lower = sum(np.diag(matrix[m, -offset:], int(offset)) for m, offset in enumerate(offsets[:13]))
    b[zones] = ((lower + np.diag(matrix[13]) + np.transpose(lower)) @ x)[zones]


@case(_LISTED_CUBE)
def nodal_accumulation_3d(n: int, new: Arrays) -> Steps:
    row = n + 2
    zones, zonal, nodal = new.table(_zones(n, 3)), new.given((row,) * 3), new.updated((row,) * 3)
    yield [Call("zones_to_nodes", [(0, n**3)], zones, zonal.ravel(), nodal.ravel(), row, row**2)]
    for corner in _CORNERS:
        _corner(nodal[1:, 1:, 1:], corner)[:] += zonal[1:-1, 1:-1, 1:-1] / 8


@case(large=2**24)
def pressure(n: int, new: Arrays) -> Steps:
    compression, e, volume = new.given(n), new.given(n, -1, 1), new.given(n, 0, 1)
    factor, p = new.result(n), new.result(n)
    yield [Call("pressure", [(0, n)], *new.made, scale=BETA, p_cut=GAMMA, p_min=-BETA, volume_max=ALPHA)]
    factor[:] = BETA * (compression + 1)
    p[:] = np.maximum(factor * e * (abs(factor * e) >= GAMMA) * (volume < ALPHA), -BETA)


@case(CUBE)
def vol3d(n: int, new: Arrays) -> Steps:
    nodes, volume = new.coordinates((n + 1,) * 3), new.result((n, n, n))
    yield [Call("volumes", [(0, n)] * 3, *nodes, volume)]
    volume[:] = sum(np.linalg.det(_jacobian(nodes, point)) for point in product(_GAUSS, repeat=3)) / 8


@case(_LISTED_CUBE)
def zonal_accumulation_3d(n: int, new: Arrays) -> Steps:
    row = n + 2
    zones, nodal, zonal = new.table(_zones(n, 3)), new.given((row,) * 3), new.result((row,) * 3)
    yield [Call("nodes_to_zones", [(0, n**3)], zones, nodal.ravel(), zonal.ravel(), row, row**2)]
    zonal[1:-1, 1:-1, 1:-1] = np.mean([_corner(nodal[1:, 1:, 1:], corner) for corner in _CORNERS], axis=0)

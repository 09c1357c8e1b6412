"""The Comm group: three fields of n^3 cells, with one layer of ghost cells and 26 neighbours."""

from dataclasses import replace
from itertools import product

import numpy as np

from bench.suite.cases import LINE, Array, Arrays, Call, Steps, case

_FIELDS = 3
_SIZES = replace(LINE, test=5, small=48, large=384)
_DIRECTIONS = [direction[::-1] for direction in product((-1, 0, 1), repeat=3) if any(direction)]


def _cells(n: int, low: int, high: int) -> list[Array]:
    """The numbers of the cells on each neighbour's side, where the layers at the two ends are `low` and `high`."""
    along = {-1: [low], 0: list(range(1, n + 1)), 1: [high]}
    sides = (np.ix_(*(along[way] for way in direction)) for direction in _DIRECTIONS)
    return [np.ravel_multi_index(side, (n + 2,) * 3).ravel().astype(np.int32) for side in sides]


def _packing(n: int, new: Arrays, *, fused: bool) -> Steps:
    inner, ghosts = _cells(n, 1, n), _cells(n, 0, n + 1)
    # For each neighbour and field: the field, the start in the buffer, the start in the lists of cells, and the length.
    pieces, size, listed = [], 0, 0
    for cells in inner:
        for field in range(_FIELDS):
            pieces.append((field, size, listed, len(cells)))
            size += len(cells) + len(cells) % 2  # a halo plan pads to 16 bytes
        listed += len(cells)

    fields, sent, received = new.updated((_FIELDS, n + 2, n + 2, n + 2)), new.result(size), new.given(size)
    sources, targets = new.table(np.concatenate(inner)), new.table(np.concatenate(ghosts))
    new.table(np.array(pieces, np.int32))
    new.bytes = 4 * sent.nbytes
    flat = fields.reshape(_FIELDS, -1)
    views = [(flat[field], slice(at, at + count), slice(first, first + count)) for field, at, first, count in pieces]
    if fused:
        yield [
            Call("halo.plan_pack", list(fields), sent, 1, plan=True),
            Call("halo.plan_unpack", list(fields), received, 1, plan=True),
        ]
    else:
        yield [
            *(Call("pack", [(0, len(sent[at]))], field, sources[cells], sent[at]) for field, at, cells in views),
            *(Call("unpack", [(0, len(sent[at]))], received[at], targets[cells], field) for field, at, cells in views),
        ]
    for values, at, where in views:
        sent[at], values[targets[where]] = values[sources[where]], received[at]


@case(_SIZES)
def halo_packing(n: int, new: Arrays) -> Steps:
    return _packing(n, new, fused=False)


@case(_SIZES)
def halo_packing_fused(n: int, new: Arrays) -> Steps:
    return _packing(n, new, fused=True)

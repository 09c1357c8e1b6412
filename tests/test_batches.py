"""Plans of many copies, and the halo helper, against NumPy."""

import random
import re
from contextlib import nullcontext
from itertools import product

import numpy as np
import pytest
from support import ROOT, command, need, run
from test_transfers import TRANSFERS, place, random_shape

from codegen import LaunchError


def test_many_regions_in_one_launch(any_machine):
    library, rng = any_machine.load(TRANSFERS), random.Random(0)
    shapes = [(random_shape(rng), rng.choice([1, 2, 3, 4, 8, 16])) for _ in range(60)] + [([9000, 3], 4), ([0, 3], 4)]
    targets, sources = ([place(rng, *shape, flips=0.1 * all(shape[0])) for shape in shapes] for _ in range(2))
    expected = [memory.copy() for memory, _ in targets]
    for memory, (_, dst), (source, src) in zip(expected, targets, sources, strict=True):
        dst(memory)[...] = src(source)
    any_machine.call(library.batch, *([view(memory) for memory, view in side] for side in (targets, sources)))
    assert all((memory == wanted).all() for (memory, _), wanted in zip(targets, expected, strict=True))


def test_a_plan_is_refused_exactly_if_one_copy_touches_what_another_writes(host):
    batch, rng, a, verdicts = host.load(TRANSFERS).batch, random.Random(0), np.zeros((9, 10, 11), np.int16), []
    for _ in range(1500):
        shapes = [[rng.randint(1, 3) for _ in a.shape] for _ in range(rng.randint(1, 5))]

        def somewhere(shape):
            steps = [rng.choice([1, 1, 1, 2]) for _ in shape]
            starts = [rng.randint(0, n - (m - 1) * step - 1) for n, m, step in zip(a.shape, shape, steps, strict=True)]
            return tuple(slice(at, at + m * step, step) for at, m, step in zip(starts, shape, steps, strict=True))

        dsts, srcs = ([somewhere(shape) for shape in shapes] for _ in range(2))
        written, read = np.zeros((2, *a.shape), int)
        for dst, src in zip(dsts, srcs, strict=True):
            written[dst] += 1
            read[src] = 1
        verdicts.append((written + read * (written > 0)).max() > 1)
        with pytest.raises(LaunchError, match="race") if verdicts[-1] else nullcontext():
            batch.plan([a[dst] for dst in dsts], [a[src][:: rng.choice([1, -1])] for src in srcs])
    assert 300 < sum(verdicts) < 1200


def filled(shape, widths, neighbours, walls):
    """Which cells an exchange fills."""
    sides = np.ix_(*(np.repeat([-1, 0, 1], [w, n - 2 * w, w]) for n, w in zip(shape, widths, strict=True)))
    turns = sum(side != 0 for side in sides)
    blocked = sum((sides[axis] == side for axis, side in walls), np.zeros(shape, int))
    return (turns > 0) & (turns <= {6: 1, 18: 2, 26: 3}[neighbours]) & (blocked == 0)


@pytest.mark.parametrize("neighbours", [6, 18, 26])
@pytest.mark.parametrize(("widths", "walls"), [((2, 1, 3), []), ((1, 1, 0), []), ((1, 2, 1), [(1, -1), (1, 1)])])
@pytest.mark.parametrize("route", ["wrap", "buffer"])
def test_a_periodic_grid(machine, neighbours, widths, walls, route):
    batch, rng, shape = machine.load(TRANSFERS).batch, np.random.default_rng(0), (41, 7, 9)
    fields = [
        rng.random(shape[::-1]).T,
        rng.integers(256, size=shape, dtype=np.uint8),
        rng.random((*shape, 3), np.float32),
    ]
    expected = [field.copy() for field in fields]
    for field in expected:
        inner = field[tuple(slice(w, n - w) for n, w in zip(shape, widths, strict=True))]
        ghosts = filled(shape, widths, neighbours, walls)
        field[ghosts] = np.pad(inner, [(w, w) for w in (*widths, 0)[: field.ndim]], "wrap")[ghosts]

    def exchange(fields, sent, received):
        if route == "wrap":
            return batch.plan_wrap(fields, widths, neighbours, walls)()
        batch.plan_pack(fields, sent, widths, neighbours, walls)()
        for message, opposite in zip(messages, reversed(messages), strict=True):  # this grid is each of its neighbours
            assert message.direction == tuple(-step for step in opposite.direction)
            received[message.offset :][: message.bytes] = sent[opposite.offset :][: opposite.bytes]
        return batch.plan_unpack(fields, received, widths, neighbours, walls)()

    messages = batch.messages(fields, widths, neighbours, walls)
    size = messages[-1].offset + messages[-1].bytes
    machine.call(exchange, fields, np.zeros(size, np.uint8), np.zeros(size, np.uint8))
    assert len(messages) == neighbours
    for field, wanted in zip(fields, expected, strict=True):
        assert (field == wanted).all()


def test_a_grid_of_two_axes(host):
    u = np.random.default_rng(0).random((9, 12))
    expected = np.pad(u[2:-2, 2:-2], 2, "wrap")
    host.load(TRANSFERS).batch.plan_wrap([u], 2)()
    assert (u == expected).all()


def test_one_wall_leaves_its_messages_empty(host):
    messages = host.load(TRANSFERS).batch.messages([np.zeros((6, 6, 6))], 1, walls=[(0, -1)])
    assert [one.direction for one in messages] == [way[::-1] for way in product((-1, 0, 1), repeat=3) if any(way)]
    assert all((one.bytes == 0) == (one.direction[0] == -1) for one in messages)


@pytest.mark.gpu
def test_a_plan_runs_from_a_graph(gpu):
    import cupy

    a, b = cupy.arange(1000.0), cupy.zeros(1000)
    plan, stream = gpu.load(TRANSFERS).batch.plan([b[:400], b[500:]], [a[600:], a[:500]]), cupy.cuda.Stream()
    with stream:
        stream.begin_capture()
        plan()
        graph = stream.end_capture()
        assert not b.any()
        a += 1
        graph.launch(stream)
        assert b.tolist() == [*range(601, 1001), *[0] * 100, *range(1, 501)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda batch, a: batch([a[0], a[1]], [a[2], a[0]]), "race: copy 0 writes an element that copy 1 reads"),
        (
            lambda batch, a: batch([a[0], a[:, 1]], [a[2].copy(), a[3].copy()]),
            r"race: copy \d writes an element that copy \d writes",
        ),
        (
            lambda batch, a: batch([a[0], a[1]], [a[2], a[3, :5]]),
            r"axis 0 of dsts\[1\] has extent 6, but that of srcs\[1\] has 5",
        ),
        (lambda batch, a: batch([a[0]], []), "1 dsts, but 0 srcs"),
        (lambda batch, a: batch.plan_wrap([a], 3), "cannot hold a halo of 3"),
        (lambda batch, a: batch.plan_wrap([a], 1, 8), "may have 6, 18 or 26"),
        (lambda batch, a: batch.plan_wrap([a, a], 1), "race: field"),
        (lambda batch, a: batch.plan_wrap([a], 1, walls=[0]), "walls as pairs"),
        (lambda batch, a: batch.plan_pack([a], np.zeros(5), 1), "the buffer has 40 bytes, but these halos take 192"),
    ],
)
def test_refusals(host, call, message):
    a = np.arange(36.0).reshape(6, 6)
    with pytest.raises(LaunchError, match=message):
        call(host.load(TRANSFERS).batch, a)
    assert (a.ravel() == range(36)).all()


def test_the_heat_equation_has_the_same_bits_on_any_number_of_ranks(tmp_path):
    need("mpicxx")
    command("emit", ROOT / "examples" / "heat_mpi.toml", "-o", tmp_path)
    run("make", "-s", "BACKEND=host", cwd=tmp_path)
    sources = ROOT / "examples" / "heat_mpi.cpp", "build/host/libheat_mpi.a"
    run("mpicxx", "-Wall", "-Wextra", "-Werror", "-I.", "-Ihost", *sources, "-o", "heat", cwd=tmp_path)
    (printed,) = {run("mpiexec", "-n", ranks, "./heat", 37, 6, cwd=tmp_path).stdout for ranks in (1, 2, 8)}
    amplitude, error = map(float, re.findall(r"(?:amplitude|error) (\S+),", printed))
    assert error < 0.02 * (1 - amplitude)

"""Atomic arrays of every type."""

import numpy as np
import pytest
from support import kernel

TYPES = ["int8_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t", "half", "float", "double"]
BODY = """const int b = i % 5;
sums(b) += x(i); sums(b) -= 1; lows(b).min(x(i)); highs(b).max(x(i));
taken(i) = slots(b).exchange(x(i));
if (flags(b).compare_and_swap(0, 1) == T(0)) ++winners;"""
ARGS = {"x": "in T[:]", "taken": "out T[:]", "winners": "atomic int"}
ARGS |= dict.fromkeys(("sums", "lows", "highs", "slots", "flags"), "atomic T[:]")
SPEC = kernel(BODY, ARGS, extra=f"types.T = {TYPES}", name="every") + kernel(
    "queue(next.add(1)) = i; bits(i % 3) |= 1 << i % 8; seen(i % 3) |= true; z(0) += complex64(1, -i); last(i) = limit.load();",
    {"next": "atomic int", "queue": "out int[:]", "bits": "atomic uint8_t[:]", "seen": "atomic bool[:]"}
    | {"z": "atomic complex64[:]", "limit": "atomic double", "last": "out double[:]"},
    name="others",
)


@pytest.mark.parametrize("name", TYPES)
def test_every_operation(machine, name):
    dtype = np.dtype({"float": "float32"}.get(name, name.removesuffix("_t")))
    x = np.random.default_rng(1).integers(0 if dtype.kind == "u" else -3, 4, 2000).astype(dtype)
    memory = np.full((5, 8), 2, dtype)  # narrow neighbours share a word
    memory[4] = 0
    before, taken, winners = memory.copy(), np.empty_like(x), np.zeros(1, np.int32)
    machine.call(machine.load(SPEC).every, [(0, 2000)], x, taken, winners, *memory[:, 1:6])
    by_bin, (sums, lows, highs, slots, flags) = x.reshape(-1, 5), memory[:, 1:6]
    assert (sums == (2 - 400 + by_bin.astype(np.int64).sum(0)).astype(dtype)).all()
    assert (lows == by_bin.min(0)).all()
    assert (highs == by_bin.max(0)).all()
    assert (np.sort([*taken.reshape(-1, 5), slots], 0) == np.sort([*by_bin, before[3, 1:6]], 0)).all()
    assert (flags == 1).all()
    assert winners[0] == 5
    assert (memory[:, [0, 6, 7]] == before[:, [0, 6, 7]]).all()


def test_tickets_bits_and_complex_numbers(machine):
    count, queue, bits, seen = np.zeros(1, np.int32), np.empty(999, np.int32), np.zeros(4, np.uint8), np.zeros(4, bool)
    z, last = np.zeros(1, np.complex64), np.empty(999)
    machine.call(machine.load(SPEC).others, [(0, 999)], count, queue, bits, seen, z, np.array([2.5]), last)
    assert count[0] == 999
    assert sorted(queue) == list(range(999))
    assert (last == 2.5).all()
    assert bits.tolist() == [255, 255, 255, 0]
    assert seen.tolist() == [True, True, True, False]
    assert z[0] == 999 - 998 * 999j / 2

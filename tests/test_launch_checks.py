"""The launcher refuses what is provably wrong, and nothing else."""

import random
from collections import Counter
from itertools import product

import numpy as np
import pytest
from support import kernel, strided

from codegen import Ghosted, LaunchError

PAIR = {"a": "inout int[:,:]", "b": "in int[:,:]"}

# Each body, with the element of `a` that a point writes and that of `b` that it reads, or None.
PATTERNS = {
    "same": ("a(i, j) = b(i, j) + 1;", lambda i, j, n: ((i, j), (i, j))),
    "shift": ("a(i, j) = b(i + n, j - 1) + 1;", lambda i, j, n: ((i, j), (i + n, j - 1))),
    "transpose": ("a(i, j) = b(j, i) + 1;", lambda i, j, n: ((i, j), (j, i))),
    "mirror": ("a(2 * i, j) = b(n - i, j) + 1;", lambda i, j, n: ((2 * i, j), (n - i, j))),
    "flat": ("a(i + n * j, 0) = b(0, j) + 1;", lambda i, j, n: ((i + n * j, 0), (0, j))),
    "guarded": (
        "if (i != 0 && i != n && j >= 1) a(i - 1, j - 1) = b(i + 1, j) + 1;",
        lambda i, j, n: ((i - 1, j - 1), (i + 1, j)) if i not in (0, n) and j >= 1 else None,
    ),
}
SPEC = "".join(kernel(body, PAIR | {"n": "int"}, "ij", name=name) for name, (body, _) in PATTERNS.items())
SPEC += kernel("a(i, 2) = s;", {"a": "out int[:,3]", "s": "in int"}, extra="index = 'int32'", name="small")


def verdict(pattern, box, n, views):
    """By trying every point: the fault, or else the address that each writes and reads."""
    touched = []
    for point in product(*(range(*bounds) for bounds in box)):
        if indices := pattern(*point, n):
            pairs = list(zip(indices, views, strict=True))
            if any(not 0 <= x < size for index, (_, shape, _) in pairs for x, size in zip(index, shape, strict=True)):
                return "reaches index", []
            touched.append([offset + np.dot(index, strides) for index, (offset, _, strides) in pairs])
    race = any(one is not other and one[0] in other for one in touched for other in touched)
    return "race" if race else None, touched


@pytest.mark.filterwarnings("ignore:.*laid out against")
@pytest.mark.parametrize("name", PATTERNS)
def test_refusals_agree_with_brute_force(machine, name):
    rng, library, seen = random.Random(name), machine.load(SPEC), Counter()
    for _ in range(600):
        memory = np.arange(400, dtype=np.int32)
        views = [
            (
                200 + rng.randint(-6, 6),
                (rng.randint(5, 9), 6),
                (rng.choice([1, 1, 2, -1, 6]), rng.choice([9, 9, 18, -9, 1, 0])),
            )
            for _ in "ab"
        ]
        if rng.random() < 0.3:
            views[1] = views[0]
        box = [(begin := rng.randint(0, 2), begin + rng.randint(1, 4)) for _ in "ij"]
        n = rng.randint(0, 4)
        fault, touched = verdict(PATTERNS[name][1], box, n, views)
        if fault == "race" and name == "guarded" and box[0][0] < n < box[0][1] - 1:
            continue  # a region with a hole in it is not proved
        arguments = {"a": strided(memory, *views[0]), "b": strided(memory, *views[1]), "n": n}
        expected = memory.copy()
        if fault:
            with pytest.raises(LaunchError, match=fault):
                machine.call(getattr(library, name), box, **arguments)
        else:
            machine.call(getattr(library, name), box, **arguments)
            for written, read in touched:
                expected[written] = read + 1
        assert (memory == expected).all(), (box, n, views)
        seen[fault] += 1
    assert min(seen[fault] for fault in (None, "race", "reaches index")) > 0, seen


@pytest.mark.parametrize(
    ("a", "b"),
    [(np.s_[0::2], np.s_[1::2]), (np.s_[:500], np.s_[500:]), (np.s_[:1], np.s_[-1:])],
    ids=["interleaved", "halves", "faces"],
)
def test_views_that_share_no_element_do_not_overlap(host, a, b):
    library, memory = host.load(SPEC), np.zeros((1000, 1000), np.int32, order="F")
    library.same([(0, len(memory[a])), (0, 1000)], memory[a], memory[b], 0)
    assert memory.sum() == memory[a].size
    assert (library.last_variant() == "general") == (a.step == 2)


def test_a_scalar_in_memory_may_not_be_overwritten_by_another_point(host):
    library, a = host.load(SPEC), np.zeros((4, 3), np.int32)
    a[0, 0] = 7
    library.small([(0, 4)], a, a[0, :1])
    assert a[:, 2].tolist() == [7] * 4
    with pytest.raises(LaunchError, match="race"):
        library.small([(0, 4)], a, a[0, 2:])


@pytest.mark.parametrize(
    ("box", "a", "message"),
    [
        (
            (0, 5),
            np.zeros((4, 3), np.int32),
            r"spec_small: a\(i, 2\) reaches index 4 on axis 0, but a has \[0, 4\) there",
        ),
        ((0, 4), np.zeros((4, 4), np.int32), "axis 1 of a has extent 4, but the spec fixes 3"),
        ((0, 2**31), np.zeros((4, 3), np.int32), r"loop i runs over \[0, 2147483648\), but must keep within"),
        ((0, 4), np.zeros(49, np.uint8)[1:].view(np.int32).reshape(4, 3), "not aligned to its 4 bytes"),
        ((0, 4), Ghosted(np.zeros((4, 3), np.int32), (2**60, 0)), "nor an index beyond"),
    ],
)
def test_messages(host, box, a, message):
    with pytest.raises(LaunchError, match=message):
        host.load(SPEC).small([box], a, np.ones(1, np.int32))

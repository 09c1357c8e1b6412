"""What a case is made of.

A case is a generator, like a fixture. It makes its arrays and yields the calls. The code after the `yield` does
the same to those arrays in NumPy. Its peer in GROUP.cu has its name, and receives the arrays in the order in which
they were made.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

SPECS = Path(__file__).parents[2] / "examples" / "suite"
ALPHA, BETA, GAMMA = 0.75, 0.375, 0.125  # scalar arguments, as in peer.h
TOLERANCE = 1e-9

Array = Any  # NumPy's or PyTorch's
Shape = int | tuple[int, ...]


class Arrays:
    """Makes a case's arrays in C order, and counts the bytes that must move if each moves once."""

    def __init__(self) -> None:
        self.made: list[Array] = []
        self.written: list[Array] = []
        self.bytes = 0
        self._random = np.random.default_rng(0)

    def given(self, shape: Shape, low: float = 0.5, high: float = 1.5, dtype: str = "float64") -> Array:
        return self._keep(self.random(shape, low, high, dtype), passes=1)

    def table(self, values: Array) -> Array:
        return self._keep(self.convert(values), passes=1)

    def updated(self, shape: Shape) -> Array:
        self.written.append(self.random(shape, 0.5, 1.5, "float64"))
        return self._keep(self.written[-1], passes=2)

    def result(self, shape: Shape, dtype: str = "float64") -> Array:
        self.written.append(self.full(shape, np.nan if dtype == "float64" else -7, dtype))
        return self._keep(self.written[-1], passes=1)

    def scratch(self, shape: Shape) -> Array:
        """Zeros, for the peer alone."""
        return self._keep(self.full(shape, 0, "float64"), passes=0)

    def coordinates(self, shape: tuple[int, ...]) -> list[Array]:
        """Of a grid's nodes, each a little out of place. The first runs along the last axis."""
        places = reversed(np.indices(shape, float, sparse=True))
        return [self._keep(self.random(shape, 1, 1.3, "float64") + self.convert(one), passes=1) for one in places]

    def _keep(self, array: Array, passes: int) -> Array:
        self.made.append(array)
        self.bytes += passes * array.nbytes
        return array

    def random(self, shape: Shape, low: float, high: float, dtype: str) -> Array:
        return self._random.uniform(low, high, shape).astype(dtype)

    def full(self, shape: Shape, value: float, dtype: str) -> Array:
        return np.full(shape, value, dtype)

    def convert(self, values: Array) -> Array:
        return values


class Call:
    """A kernel's name and its arguments. With `plan`, the name is of what makes a plan from them."""

    def __init__(self, kernel: str, /, *positional: Any, plan: bool = False, **named: Any) -> None:
        self.kernel, self.positional, self.named, self._plan = kernel, positional, named, plan

    def prepare(self, library: Any, /, *positional: Any, **named: Any) -> Callable[[], object]:
        """Takes the arguments again, since a test may have moved them to a GPU."""
        work = partial(attrgetter(self.kernel)(library), *positional, **named)
        return work() if self._plan else work


Steps = Iterator[list[Call]]


@dataclass(frozen=True)
class Sizes:
    """The values of a case's n, and the blocks that a plain peer is tried with."""

    test: int
    small: int
    large: int
    blocks: tuple[tuple[int, int, int], ...]


LINE = Sizes(5003, 2**17, 2**25, ((128, 1, 1), (256, 1, 1), (1024, 1, 1)))
PLANE = Sizes(45, 384, 4096, ((32, 8, 1), (64, 4, 1), (256, 1, 1)))
CUBE = Sizes(13, 48, 256, ((32, 8, 1), (32, 4, 2), (64, 4, 1), (256, 1, 1)))
OWN_BLOCK = ((1, 1, 1),)  # for a peer that has only one


@dataclass(frozen=True)
class Case:
    steps: Callable[[int, Arrays], Steps]
    sizes: Sizes

    @property
    def group(self) -> str:
        return self.steps.__module__.rpartition(".")[2]

    @property
    def peer(self) -> str:
        return self.steps.__name__.strip("_")

    @property
    def name(self) -> str:
        """As the suite has it."""
        return f"{self.group.capitalize()}_{self.peer.upper()}"


def case(sizes: Sizes = LINE, **changes: Any) -> Callable[[Callable[[int, Arrays], Steps]], Case]:
    return lambda steps: Case(steps, replace(sizes, **changes))

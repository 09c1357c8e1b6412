"""What the analysis finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from codegen.analysis.flow import Flow
from codegen.analysis.poly import Poly


@dataclass(frozen=True)
class Index:
    """The sum of `step * loop` over the loops, plus each of `first` to `last` in turn."""

    steps: tuple[tuple[str, Poly], ...]
    first: Poly
    last: Poly

    @property
    def offsets(self) -> tuple[int, int] | None:
        first, last = self.first.constant, self.last.constant
        return None if first is None or last is None else (first, last)

    @property
    def follows(self) -> str | None:
        """The loop that it moves with, element by element."""
        return self.steps[0][0] if len(self.steps) == 1 and self.steps[0][1].constant == 1 else None


class Neighbour(NamedTuple):
    """An index that is `table(loop, column)`."""

    table: str
    loop: str
    column: int


@dataclass(frozen=True)
class Access:
    array: str
    indices: tuple[Index | None, ...]  # None where an index depends on data
    reads: bool
    writes: bool
    flow: Flow
    inner_steps: tuple[tuple[str, tuple[Poly | None, ...]], ...] = ()  # of each index, along a team's inner loops
    doubtful: bool = False  # it writes only if the reference that may be bound to it is written through
    neighbours: tuple[Neighbour | None, ...] = ()  # for each index; only a stage's tables are followed

    @property
    def known(self) -> bool:
        return None not in self.indices


@dataclass(frozen=True)
class BodyFacts:
    accesses: tuple[Access, ...]
    unexplained: frozenset[str]  # arrays that may have accesses besides those
    used: frozenset[str]  # parameters that the body is sure to name
    mentioned: frozenset[str]  # and those that it may
    work: int | None  # syntax nodes on the way through one point; None with a loop of unknown length
    lengths: dict[str, tuple[tuple[Poly | None, Flow], ...]]  # of each use of a team's inner loops, and where
    shared: tuple[Access, ...]  # to a team's shared arrays
    counts_threads: bool  # whether it may depend on how many threads a team has
    doubts: tuple[str, ...] = ()  # why accesses are unexplained, and what would help
    total: bool = False  # whether no value in its arrays can make it fault, hang or have any other effect
    branches: bool = False  # whether its arithmetic hides a branch, as a division does

    def of(self, array: str) -> list[Access]:
        return [access for access in self.accesses if access.array == array]

    def proved(self, array: str) -> bool:
        """Whether the launcher knows every element of the array that a call touches."""
        return array not in self.unexplained and all(a.known and a.flow.exact for a in self.of(array))


def joined(bodies: Sequence[BodyFacts]) -> BodyFacts:
    """Of bodies that one point runs in turn."""
    works = [one.work for one in bodies]
    return replace(
        bodies[-1],
        accesses=tuple(dict.fromkeys(access for one in bodies for access in one.accesses)),
        unexplained=frozenset().union(*(one.unexplained for one in bodies)),
        work=None if None in works else sum(filter(None, works)),
        doubts=tuple(doubt for one in bodies for doubt in one.doubts),
    )

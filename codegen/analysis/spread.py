"""Among which of a team's threads a value may differ, and what the team's functions need and give."""

import re
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

BARRIERS = re.compile(r"\b(__syncthreads\w*|team\s*\.\s*(barrier|sum|min|max|reduce))\b")
OWN_VALUES = re.compile(
    r"\b(team\s*\.\s*(rank|lane|warp|warp_\w+|shuffle\w*)|threadIdx|clock(64)?|atomic[A-Z]\w*|__shfl\w*|__(ballot|any|all|activemask|lane_id)\w*)\b"
)


class Spread(IntEnum):
    NONE = 0
    WARPS = 1
    THREADS = 2


# For each of a team's functions: the spread that the place of a call may have, and that of its result.
TEAM_FUNCTIONS = {
    **dict.fromkeys(("barrier", "sum", "min", "max", "reduce"), (Spread.NONE, Spread.NONE)),
    **dict.fromkeys(("warp_barrier", "warp_sum", "warp_min", "warp_max", "warp_reduce"), (Spread.WARPS, Spread.WARPS)),
    "shuffle": (Spread.WARPS, Spread.WARPS),
    **dict.fromkeys(("shuffle_up", "shuffle_down", "shuffle_xor"), (Spread.WARPS, Spread.THREADS)),
    **dict.fromkeys(("size", "lanes", "warps"), (Spread.THREADS, Spread.NONE)),
    "warp": (Spread.THREADS, Spread.WARPS),
}


@dataclass(frozen=True)
class Inner:
    """An inner loop of a team, under its policy."""

    name: str
    policy: str
    index: Spread
    all_take_part: bool  # in each trip, whatever the length
    syncable: bool
    rivals: frozenset[str]  # the inner loops that count some of the same threads
    length: Spread = Spread.NONE


class Cause(NamedTuple):
    """Why only some threads may be at a place."""

    spread: Spread = Spread.NONE
    what: str = ""
    remedy: str = ""


def worst(*causes: Cause) -> Cause:
    return max(causes, key=lambda cause: cause.spread)


def has_width(function: str, arguments: int) -> bool:
    """Whether a call of a team's function narrows it to groups of lanes."""
    return function.startswith("warp_") and arguments > 1 + (function == "warp_reduce")

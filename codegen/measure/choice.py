"""From a search's times to the few variants that the launcher will pick among."""

import json
import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

from codegen.errors import CodegenError
from codegen.measure.records import DEFAULT, Log, Record
from codegen.spec.tuning import Measured, Result, StoredVariant

_WORTH_A_VARIANT = 0.005  # of the mean time
_NEVER_SLOWER = 1.02  # than the default on any size, to within the timer's noise
_UNALIGNED = ("tiled", "staged", "peeled")  # the variants that need no alignment
_FAULTS = {
    "wrong": "its result in {detail} depends on the order of its points; give it real inputs with --input",
    "crashed": "it crashes, or memory runs out; it must survive its own output, and may need real inputs (--input)",
    "hung": "it hangs; it may need real inputs (--input)",
}


class Fruitless(CodegenError):
    """A search whose times give no result, so that there is nothing to resume."""


class Link(NamedTuple):
    candidate: str
    max_points: int | None = None


def choose(log: Log) -> tuple[Result, list[Record]]:
    """The result, and for each size the record of what will run there."""
    for default in log.defaults:
        if not default.seconds:
            cause = _FAULTS.get(default.status, "{detail}").format(detail=default.detail)
            raise Fruitless(f"{log.kernel} cannot be tuned on a box of {default.box}: {cause}")
    if not log.defaults or not log.ended:
        raise Fruitless(f"the search of {log.kernel} has not ended; run it again")

    if all(len(log.timed(default.size)) < 2 for default in log.defaults):
        statuses = {record.status for record in log.records.values() if record.candidate != DEFAULT}
        why = ", ".join(sorted(statuses)).replace("unfit", "the arrays are not aligned for its vectors") or "all spill"
        raise Fruitless(f"no candidate for {log.kernel} could be timed ({why}); its earlier result, if any, stays")

    def cost(chain: list[Link]) -> float:
        pairs = [(_taken(log, chain, default), default) for default in log.defaults]
        ratios = [one.seconds / default.seconds if one else math.inf for one, default in pairs]
        return math.inf if max(ratios) > _NEVER_SLOWER else sum(ratios) / len(ratios) + _WORTH_A_VARIANT * len(chain)

    chain = min(_chains(log), key=cost)
    winners = [_taken(log, chain, default) or default for default in log.defaults]
    return Result(
        kernel=log.kernel,
        arch=log.arch,
        device=log.device,
        fingerprint=log.fingerprint,
        variants=[StoredVariant(max_points=link.max_points, schedule=json.loads(link.candidate)) for link in chain],
        measured=[
            Measured(box=one.box, default_ms=_ms(default), tuned_ms=_ms(one))
            for one, default in zip(winners, log.defaults, strict=True)
        ],
    ), winners


def _takes_any_rows(variant: str) -> bool:
    """A candidate with stages has variants for all."""
    return variant in _UNALIGNED or "fused_" in variant


def _ms(record: Record) -> float:
    return float(f"{record.seconds * 1e3:.4g}")


def _chains(log: Log) -> Iterator[list[Link]]:
    """Up to one for small boxes, one that needs aligned rows, and one that does not."""
    finalists = {one.candidate: one.detail for one in log.records.values() if one.status == "final"}
    finalists.pop(DEFAULT, None)
    faulty = {one.candidate for one in log.records.values() if not one.seconds and one.status != "unfit"}
    names = [name for name in finalists if name not in faulty]
    limits = [math.isqrt(small.points * large.points) for small, large in pairwise(log.defaults)]
    smalls = [Link(name, limit) for name in names for limit in limits]
    aligned, plain = (
        [Link(name) for name in names if _takes_any_rows(finalists[name]) == tiled] for tiled in (False, True)
    )
    yield []
    for links in product([None, *smalls], [None, *aligned], [None, *plain]):
        if any(links[1:]):
            yield [link for link in links if link]


def _taken(log: Log, chain: list[Link], default: Record) -> Record | None:
    """What the launcher would run on a size, unless that was not timed."""
    for link in chain:
        record = log.records.get((default.size, link.candidate))
        if default.points <= (link.max_points or math.inf) and (record is None or record.status != "unfit"):
            return record if record and record.status == "final" else None
    return default if not chain or _takes_any_rows(default.detail) else None

"""What a variant's wide accesses need of the arrays' addresses and strides."""

from dataclasses import dataclass

from codegen.plan.footprint import Footprint
from codegen.plan.tiles import Skew, Tile


@dataclass(frozen=True)
class Alignment:
    """A stride (with no axis: the place of index zero), less the pacer's, leaves `remainder` over `width`."""

    array: str
    axis: int | None
    width: int
    pacer: tuple[str, int | None] | None = None
    remainder: int = 0


def plan_alignments(tiles: dict[str, Tile], pacer: Footprint, skew: Skew, march: str | None) -> tuple[Alignment, ...]:
    rules = dict.fromkeys(rule for tile in tiles.values() for rule in _rules(tile, pacer, skew, march))
    own = {(rule.array, rule.axis, rule.width) for rule in rules if not rule.pacer}

    def implied(rule: Alignment) -> bool:
        return bool(rule.pacer and {(rule.array, rule.axis, rule.width), (*rule.pacer, rule.width)} <= own)

    return tuple(rule for rule in rules if not implied(rule))


def _rules(tile: Tile, pacer: Footprint, skew: Skew, march: str | None) -> list[Alignment]:
    """Each row of the tile must be aligned wherever the pacer's first row is, but for its skew."""
    if tile.width == 1:
        return []
    name, loops, paced = tile.name, tile.footprint.loops, pacer.loops
    follows = tile.footprint is not pacer
    rules = [Alignment(name, None, tile.width, (pacer.array.name, None))] if follows else []
    for axis in tile.footprint.array.axes_fastest_first[1:]:
        loop = loops[axis]
        one_row = tile.extent[axis] == (0, 1) and (loop is None or loop != march)
        shared = loop is not None and loop in paced
        if shared and follows:
            rules.append(Alignment(name, axis, tile.width, (pacer.array.name, paced.index(loop))))
        if not one_row or (loop is not None and not shared):
            rules.append(Alignment(name, axis, tile.width, remainder=skew.shift([(loop, 1)]) % tile.width))
    rules += [
        Alignment(pacer.array.name, axis, tile.width) for axis, loop in enumerate(paced) if loop and loop not in loops
    ]
    return rules

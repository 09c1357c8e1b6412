"""Covers a set of small integer boxes with fewer of them."""

import math
from collections.abc import Iterable

Interval = tuple[int, int]  # half open
Box = tuple[Interval, ...]


def merge(boxes: Iterable[Box]) -> list[Box]:
    """The same cells: boxes that differ along one axis only, and touch there, become one."""
    merged = sorted(set(boxes))
    for axis in range(len(merged[0]) if merged else 0):
        lines: dict[Box, list[Interval]] = {}
        for box in sorted(merged, key=lambda box: box[axis]):
            line = lines.setdefault(box[:axis] + box[axis + 1 :], [])
            begin, end = box[axis]
            if line and begin <= line[-1][1]:
                line[-1] = (line[-1][0], max(line[-1][1], end))
            else:
                line.append((begin, end))
        merged = [(*rest[:axis], span, *rest[axis:]) for rest, line in lines.items() for span in line]
    return sorted(merged)


def hull(boxes: Iterable[Box]) -> Box:
    return tuple((min(s[0] for s in spans), max(s[1] for s in spans)) for spans in zip(*boxes, strict=True))


def volume(box: Box) -> int:
    return math.prod(end - begin for begin, end in box)

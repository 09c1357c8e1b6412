"""Plots of a benchmark and of a search."""

import json
import math
from itertools import groupby
from pathlib import Path

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from codegen.errors import OutputError
from codegen.measure.bench import Benchmark
from codegen.measure.records import DEFAULT, Log, Record


def check_path(path: Path) -> None:
    """Before the timing, so that none is lost."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise OutputError(f"cannot draw {path}; name a .png, .svg or .pdf file in a folder that exists")


def _figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def _save(figure: Figure, path: Path) -> None:
    try:
        figure.savefig(path, dpi=120)
    except OSError as error:
        raise OutputError(f"{path}: {error.strerror}; choose another file") from None


def _share_axis(axes: Axes) -> None:
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.set_ylabel("share of the roof")


def plot_benchmark(benchmark: Benchmark, path: Path) -> None:
    figure = _figure(8, 5)
    axes = figure.subplots()
    timed = [timing for timing in benchmark.timings if timing.roof_fraction]
    for kernel, group in groupby(timed, key=lambda timing: timing.kernel):
        sizes, shares = zip(*((one.bytes / 2**20, one.roof_fraction) for one in group), strict=True)
        axes.plot(sizes, shares, "o-", label=kernel)
    axes.set(xscale="log", xlabel="MiB moved", title=f"{benchmark.device}: roof {benchmark.roof_gb_per_s:.0f} GB/s")
    _share_axis(axes)
    if timed:
        axes.legend()
    _save(figure, path)


def plot_searches(searches: list[tuple[Log, list[Record]]], path: Path) -> None:
    """A row for each search, with the winners on its sizes."""
    columns = max(len(winners) for _, winners in searches)
    figure = _figure(4.5 * columns, 3.6 * len(searches))
    for row, (log, winners) in zip(figure.subplots(len(searches), columns, squeeze=False), searches, strict=True):
        for axes, winner in zip(row, winners, strict=False):
            _landscape(axes, log, winner)
    _save(figure, path)


def _landscape(axes: Axes, log: Log, winner: Record) -> None:
    places: dict[int, list[tuple[float, float]]] = {}
    for record in log.timed(winner.size):
        if record.candidate != DEFAULT:
            schedule = json.loads(record.candidate)
            width = int(schedule.get("vector_bytes", 0))
            place = math.prod(schedule.get("loop_block", {}).values()) * (1 + width / 80), record.rate / log.roof
            places.setdefault(width, []).append(place)
            if record == winner:
                axes.plot(*place, "k*", markersize=14, markerfacecolor="none", label="tuned", zorder=3)
    for width, points in sorted(places.items()):
        label = f"{width}-byte vectors" if width else "no vectors"
        axes.plot(*zip(*points, strict=True), ".", color=f"C{width.bit_length()}", alpha=0.7, label=label)
    axes.axhline(log.records[winner.size, DEFAULT].rate / log.roof, color="black", linestyle="--", label="default")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="points for a thread", title=f"{log.kernel} on {winner.box}")
    _share_axis(axes)
    axes.legend(fontsize="small")

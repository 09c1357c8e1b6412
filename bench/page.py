"""Rewrites the tables of docs/performance.md, and its chart, from the results. A comment names each table."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

ROOT = Path(__file__).parent.parent
PAGE, RESULTS = ROOT / "docs" / "performance.md", ROOT / "bench" / "results" / "h100.json"

Found = dict[str, Any]  # of one timing, with each peer's time beside ours
Row = list[Found]  # by size
Cell = Callable[[Row], str]

_LOOPS, _STAGES = "triad|scale|blend|star|box|wave", "hdiff|tridiag|vadv|nabla|heat"
_REDUCTIONS, _MOVES = "dot|minloc|stats|scan|histogram|row|column|compact", "permute|.*_to_|reduce_copy"


def _cell(spell: Callable[[float], str]) -> Callable[..., Cell]:
    return lambda key="ms", size=0: lambda row: spell(row[size][key]) if key in row[size] else ""


_ms = _cell(lambda ms: f"{ms:.3f}" if ms >= 0.1 else f"{ms:.4f}")
_us = _cell(lambda ms: f"{1000 * ms:.1f}")
_percent = _cell(lambda share: f"{share:.1%}".replace(".0%", "%"))
_times = _cell(lambda ratio: f"{ratio:,.{2 if ratio < 10 else 0}f}\N{MULTIPLICATION SIGN}")


def _rows(results: dict[str, Any], sections: str, wanted: str = "") -> dict[str, Row]:
    """The timings whose names start alike make a row."""
    rows: dict[str, Row] = {}
    for name, found in (pair for section in sections.split() for pair in results.get(section, {}).items()):
        if "ms" in found and re.match(wanted, name):
            derived = {"peer": min(found["peers"].values()), "to_tuned": found.get("tuned_ms", 0) / found["ms"]}
            rows.setdefault(re.sub(r"^(copy|fill)_|( at|,) .*", "", name), []).append(found | found["peers"] | derived)
    return rows


def _tables(results: dict[str, Any]) -> dict[str, tuple[dict[str, Row], list[Cell]]]:
    """The rows and the cells of each. The page has the headings."""
    loops, stages, reductions, moves = (
        _rows(results, "workloads other_sizes", names) for names in (_LOOPS, _STAGES, _REDUCTIONS, _MOVES)
    )
    roof, gain, unfused = "roof_fraction", "speedup", "unfused_ms"
    main = [_ms(), _percent(roof), _percent("target")]
    return {
        "loops": (loops, [*main, *map(_ms, ("tuned_ms", "plain", "cub", "torch.compile"))]),
        "loop sizes": (
            loops,
            [_us("ms", 1), _us("tuned_ms", 1), _us("peer", 1), _ms("ms", 2), _percent(roof, 2), _ms("peer", 2)],
        ),
        "assorted": (
            _rows(results, "assorted"),
            [
                _us(),
                _us("plain"),
                *(cell for n in (1, 2) for cell in (_percent(roof, n), _times(gain, n), _times("to_tuned", n))),
            ],
        ),
        "stages": (stages, [*main, *map(_ms, (unfused, "plain", "torch.compile"))]),
        "stage sizes": (
            stages,
            [
                *(_us(key, 1) for key in ("ms", unfused, "plain")),
                _ms("ms", 2),
                _percent(roof, 2),
                _ms(unfused, 2),
                _ms("plain", 2),
            ],
        ),
        "reductions": (reductions, [*main, _ms("peer"), _us("ms", 1), _us("peer", 1), _ms("ms", 2), _ms("peer", 2)]),
        "copies": (
            _rows(results, "workloads", "copy_|fill_"),
            [_ms(), _ms("peer"), _times(gain), _times("target_speedup"), _ms("ms", 1), _ms("peer", 1), _times(gain, 1)],
        ),
        "moves": (moves, [*main, _ms("torch"), _ms("tma_ms")]),
        "policies": (_rows(results, "policies"), [_us(), _us("by_hand"), _ms("ms", 1), _ms("by_hand", 1)]),
        "teams": (
            _rows(results, "teams"),
            [_us(), _us("by_hand"), _ms("ms", 1), _ms("by_hand", 1), _ms("torch", 1), _percent(roof, 1)],
        ),
        "suite": (_rows(results, "suite"), [_us(), _us("peer"), _ms("ms", 1), _ms("peer", 1), _times(gain, 1)]),
        "apps": (
            _rows(results, "apps"),
            [_ms(), _percent(roof), _ms("plain"), _us("ms", 1), _us("plain", 1), _ms("ms", 2), _ms("plain", 2)],
        ),
    }


def with_tables(page: str, results: dict[str, Any]) -> str:
    tables = _tables(results)

    def filled(match: re.Match[str]) -> str:
        rows, cells = tables[match["name"]]
        lines = (" | ".join([name, *(cell(row) for cell in cells)]) for name, row in rows.items())
        return match["head"] + "".join(f"| {line} |\n" for line in lines)

    return re.sub(r"(?P<head><!-- (?P<name>[a-z ]+) -->\n.*\n.*\n)(\|.*\n)*", filled, page)


def draw(results: dict[str, Any], path: Path) -> None:
    """Ours and the fastest peer, as shares of the roof, on each workload that has an aim."""
    rows = {name: row[0] for name, row in _rows(results, "workloads").items() if "target" in row[0]}
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        figure = Figure(figsize=(7, 1 + len(rows) / 4), layout="constrained")
        axes = figure.subplots()
        axes.barh(list(rows), [one["roof_fraction"] for one in rows.values()], 0.7, color="#2a7ab0", label="codegen")
        peers = [one["roof_fraction"] / one["speedup"] for one in rows.values()]
        axes.barh(list(rows), peers, 0.25, color="#f2a541", label="the fastest peer")
        axes.axvline(1, color="grey", linewidth=0.8)
        axes.set(xlabel=f"share of the roof, {results['device']}", ylim=(len(rows) - 0.4, -0.6))
        axes.xaxis.set_major_formatter("{x:.0%}")
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    measured = json.loads(RESULTS.read_text())
    PAGE.write_text(with_tables(PAGE.read_text(), measured))
    draw(measured, PAGE.with_suffix(".svg"))

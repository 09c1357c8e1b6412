"""Times the cases whose names contain one of the arguments, or all of them, and goes on after one that fails."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bench.suite import CASES
from bench.suite.timing import build, measure_one, runs, short_collections
from bench.timing import roof


def main(
    names: Annotated[list[str] | None, typer.Argument(help="Such as daxpy or lcals.")] = None,
    output: Annotated[Path | None, typer.Option(help="Write the figures there too, as JSON.")] = None,
) -> None:
    chosen = [case for case in CASES if any(name.lower() in case.name.lower() for name in names or [""])]
    if not chosen:
        raise typer.BadParameter("no case has such a name; docs/suite.md lists them")
    build(sorted({case.group for case in chosen}))
    rate, results = roof(), {}
    print("case, size: microseconds, speed-up on the best peer, share of the roof, last variant")
    with short_collections():
        for name, case, label in runs(chosen):
            try:
                found = results[name] = measure_one(case, label, rate)
                figures = f"{1000 * found['ms']:.1f} {found['speedup']:.2f}x {found['roof_fraction']:.0%}"
                print(f"{name}: {figures} {found['variant']}", flush=True)
            except Exception as error:
                print(f"{name}: FAILED {type(error).__name__}: {' '.join(str(error).split())[:200]}", flush=True)
    if output:
        output.write_text(json.dumps(results, indent=2) + "\n")
    raise typer.Exit(int(len(results) < len(runs(chosen))))


typer.run(main)

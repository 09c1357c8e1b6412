"""Runs the benchmark and writes its figures."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
import typer

from bench import apps, assorted, costs, loops, mappings, reductions, stages, transfers
from bench.contenders import example, peers, tuned
from bench.programs import PROGRAMS
from bench.suite import timing as suite
from bench.timing import ROOT, roof
from bench.workloads import LOOPS, OTHER_SIZES


def _build() -> None:
    """All at once, and before anything is timed."""
    searched = ("assorted", "stencils", "streams")
    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(tuned, name) for name in searched]
        builds += [
            pool.submit(example, name)
            for name in (*searched, "transfers", "policies", "teams", "heat", "reductions", "scans")
        ]
        builds += [pool.submit(peers, name) for name in ("peers", "by_hand", "assorted", "stages", "reductions")]
        staged = dict.fromkeys(program.example for program in PROGRAMS)
        builds += [pool.submit(load, name) for name in staged for load in (example, stages.unfused)]
        for build in (*builds, pool.submit(transfers.drop_ins), pool.submit(suite.build), pool.submit(apps.build)):
            build.result()


def _measure(rate: float, with_torch: bool) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The section, name and figures of each."""
    for workload in LOOPS:
        found = loops.measure(workload, rate, with_torch=with_torch)
        yield "workloads", workload.name, found | {"target": workload.target}
    for program in PROGRAMS:
        full, *others = program.sizes
        found = stages.measure(program, full, rate, with_torch=with_torch)
        yield "workloads", program.name, found | {"target": program.target}
        for extents in others:
            found = stages.measure(program, extents, rate, with_torch=False)
            yield "other_sizes", f"{program.name} at {'x'.join(map(str, extents))}", found
    yield from reductions.measure(rate)
    for name, found in transfers.measure(rate):
        yield "workloads", name, found
    for workload in LOOPS:
        for size in OTHER_SIZES[workload.loops]:
            found = loops.measure(replace(workload, size=size), rate, with_torch=False)
            yield "other_sizes", f"{workload.name} at {size}", found
    for one in assorted.cases():
        for label, size in one.sizes.items():
            yield "assorted", f"{one.kernel.name}, {label}", assorted.measure(one, size, rate) | {"size": size}
    for case in (*mappings.policies(), *mappings.teams()):
        yield case.example, f"{case.kernel} at {case.size}", mappings.measure(case, rate)
    for section, measure in (("suite", suite.measure), ("apps", apps.measure)):
        for name, found in measure(rate):
            yield section, name, found


def main(
    output: Annotated[Path | None, typer.Option(help="Default: bench/results/DEVICE.json.")] = None,
    with_torch: Annotated[bool, typer.Option("--torch/--no-torch", help="Time torch.compile too.")] = True,
) -> None:
    _build()
    device, rate = torch.cuda.get_device_name(), roof()
    print(f"{device}: the roof is {rate / 1e9:.3f} TB/s")
    results = {"device": device, "cuda": torch.version.cuda, "torch": torch.__version__}
    results["roof_tb_per_s"] = round(rate / 1e9, 3)
    for section, name, found in _measure(rate, with_torch):
        results.setdefault(section, {})[name] = found
        print(f"{name:26} {json.dumps(found)}")
    results["costs"] = costs.measure()
    print(json.dumps(results["costs"]))
    model = re.search(r"\w*\d\w*", device.lower())
    output = output or ROOT / "bench" / "results" / f"{model[0] if model else 'gpu'}.json"
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(results, indent=2) + "\n")


typer.run(main)

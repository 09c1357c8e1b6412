"""Runs the benchmark and writes its figures."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
import typer

from bench import costs, loops, mappings
from bench.timing import ROOT, roof
from bench.workloads import LOOPS

# Sizes that the default schedule was not chosen on, by the number of loops.
_OTHER_SIZES = {1: (2**18, 100_000_007), 3: (64, 301)}


def _show(name: str, result: dict[str, Any]) -> None:
    peers = ", ".join(f"{peer} {time:.4f}" for peer, time in result["peers"].items())
    share = f"{result['roof_fraction']:6.1%} of the roof"
    print(f"{name:24} {result['ms']:7.4f} ms {share} {result['speedup']:5.2f}x  {result['variant']:9} {peers}")


def main(
    output: Annotated[Path | None, typer.Option(help="Default: bench/results/DEVICE.json.")] = None,
    with_torch: Annotated[bool, typer.Option("--torch/--no-torch", help="Time torch.compile too.")] = True,
) -> None:
    device, rate = torch.cuda.get_device_name(), roof()
    print(f"{device}: the roof is {rate / 1e9:.3f} TB/s")
    workloads, others = {}, {}
    for workload in LOOPS:
        workloads[workload.name] = loops.measure(workload, rate, with_torch=with_torch) | {"target": workload.target}
        _show(workload.name, workloads[workload.name])
    for workload in LOOPS:
        for size in _OTHER_SIZES[workload.loops]:
            name = f"{workload.name} at {size}"
            others[name] = loops.measure(replace(workload, size=size), rate, with_torch=False)
            _show(name, others[name])
    by_hand: dict[str, dict[str, Any]] = {"policies": {}, "teams": {}}
    for case in (*mappings.policies(), *mappings.teams()):
        name = f"{case.kernel} at {case.size}"
        by_hand[case.example][name] = mappings.measure(case, rate)
        _show(name, by_hand[case.example][name])
    results = {
        "device": device,
        "cuda": torch.version.cuda,
        "torch": torch.__version__,
        "roof_tb_per_s": round(rate / 1e9, 3),
        "workloads": workloads,
        "other_sizes": others,
        **by_hand,
        "costs": costs.measure(),
    }
    print(json.dumps(results["costs"]))
    model = re.search(r"\w*\d\w*", device.lower())
    output = output or ROOT / "bench" / "results" / f"{model[0] if model else 'gpu'}.json"
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(results, indent=2) + "\n")


typer.run(main)

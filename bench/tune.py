"""Runs `codegen tune` on the benchmark's loops, at their sizes, and keeps the results in bench/tuned/."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from bench import assorted
from bench.contenders import TUNED, beside_its_tuning
from bench.workloads import LOOPS, OTHER_SIZES
from codegen.spec.tuning import tuning_path


def main(
    kernels: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None,
    budget: Annotated[float, typer.Option(help="Seconds for each.")] = 45,
    at_once: Annotated[int, typer.Option(help="One search compiles while another is timed.")] = 1,
) -> None:
    searches = {
        **{one.name: (one.example, one.entry, [one.size, *OTHER_SIZES[one.loops]]) for one in LOOPS},
        **{one.kernel.name: ("assorted", one.kernel.name, [*one.sizes.values()]) for one in assorted.cases()},
    }
    specs = {example: beside_its_tuning(example) for example, _, _ in searches.values()}

    def search(name: str) -> None:
        example, entry, sizes = searches[name]
        options = [f"--kernel={entry}", f"--budget={budget}", *(f"--size={size}" for size in sizes)]
        picture = f"--picture={specs[example].with_name(f'{name}.png')}"
        subprocess.run([sys.executable, "-m", "codegen", "tune", specs[example], *options, picture], check=False)

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(search, kernels or searches))
    TUNED.mkdir(exist_ok=True)
    for spec in specs.values():
        if tuning_path(spec).exists():
            shutil.copy(tuning_path(spec), TUNED)


typer.run(main)

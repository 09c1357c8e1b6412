"""Times the applications of examples/apps, and the same programs with their steps written by hand."""

import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from bench.contenders import result
from bench.timing import BUILD, ROOT, nvcc
from codegen import output
from codegen.pipeline import generate

_SOURCES = ROOT / "examples" / "apps"
_STEPS = 100
# The loops of the grid, the bytes that a step cannot avoid for each cell, and the edges that are timed.
_APPS = {
    "flow": (3, 2 * 19 * 4, (256, 64, 201)),
    "wave": (3, 3 * 4, (768, 96, 501)),
    "plasma": (2, 16 * 8 * 8 + 12 * 8, (1024, 128, 701)),
}


@cache
def _programs(name: str) -> tuple[Path, ...]:
    folder = BUILD / name
    output.write(folder, name, generate(_SOURCES / f"{name}.toml")[1], force=True)
    kernels = nvcc(f"{name}.o", "-c", folder / f"{name}.cu")
    mains = {"ours": _SOURCES / f"{name}.cpp", "plain": Path(__file__).with_name(f"{name}.cu")}
    return tuple(nvcc(f"{name}_{who}", f"-I{folder}", main, kernels) for who, main in mains.items())


def build() -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(_programs, _APPS))


def _step(program: Path, edge: int) -> tuple[float, str]:
    """Its milliseconds and its variant. A program fails if its checks do."""
    report = subprocess.check_output([program, str(edge), str(_STEPS)], cwd=BUILD, text=True)
    time, variant = re.findall(r"ms per step: (\S+) \((.*)\)", report)[0]
    return float(time), variant


def measure(roof: float) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, (loops, cell_bytes, edges) in _APPS.items():
        for edge in edges:
            (ours, variant), (plain, _) = (_step(program, edge) for program in _programs(name))
            yield f"{name} at {edge}", result(ours, {"plain": plain}, cell_bytes * edge**loops / roof, variant)

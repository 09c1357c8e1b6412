"""How everything is timed and built."""

import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

import torch

ROOT = Path(__file__).parent.parent
BUILD = ROOT / "build" / "bench"


def milliseconds(work: Callable[[], object], samples: int = 9, batch: int = 10) -> float:
    """The median, over samples, of the time of one of several back-to-back calls.

    The calls are replayed from a graph, so that Python's share of a small launch stays out.
    """
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(batch):
            work()
    graph.replay()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(samples + 1)]
    events[0].record()
    for event in events[1:]:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(events[n].elapsed_time(events[n + 1]) for n in range(samples)) / batch)


def roof() -> float:
    """Bytes read plus bytes written in a millisecond, by a device-to-device copy of 1 GiB."""
    source = torch.randint(256, (2**30,), dtype=torch.uint8, device="cuda")
    destination = torch.empty_like(source)
    times = []
    for _ in range(11):  # not from a graph, where a copy takes another route
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        destination.copy_(source)
        start.record()
        for _ in range(10):
            destination.copy_(source)
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 10)
    return float(2 * source.numel() / statistics.median(times))


def nvcc(product: str, *arguments: str | Path) -> Path:
    BUILD.mkdir(parents=True, exist_ok=True)
    subprocess.run(["nvcc", "-std=c++17", "-O2", "-arch=native", *arguments, "-o", BUILD / product], check=True)
    return BUILD / product

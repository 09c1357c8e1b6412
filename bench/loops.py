"""Times a workload of the default schedule beside its peers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from bench.contenders import call_peer, checked, example, first_index_fastest, peers, result, tuned
from bench.timing import milliseconds
from bench.workloads import Workload

_LINES = [(threads, 1, 1) for threads in (128, 256, 512, 1024)]
_BLOCKS = [(128, 1, 1), (256, 1, 1), (128, 2, 1), (64, 4, 1), (32, 8, 1), (64, 2, 2), (32, 4, 2), (128, 2, 2)]


def measure(workload: Workload, roof: float, *, with_torch: bool) -> dict[str, Any]:
    arrays = workload.allocate()
    inputs = [array for name, array in arrays.items() if name != workload.output]
    expected = workload.formula(*inputs)

    def time(work: Callable[[], object]) -> float:
        return milliseconds(checked(work, workload.interior(arrays[workload.output]), expected))

    library, values = example(workload.example), first_index_fastest(arrays) | workload.scalars
    ours, best = (
        time(partial(getattr(one, workload.kernel), workload.box, **values))
        for one in (library, tuned(workload.example))
    )

    times = {}
    for peer, blocks in (("plain", _LINES if workload.loops == 1 else _BLOCKS), ("cub", _LINES[:1])):
        if function := getattr(peers("peers"), f"{peer}_{workload.name}", None):
            times[peer] = min(time(partial(call_peer, function, workload.size, arrays, block)) for block in blocks)
    if with_torch:
        # Into an array of its own: asked to write the interior of another, it copies the halo too.
        compiled = torch.compile(workload.formula, dynamic=False)
        torch.testing.assert_close(compiled(*inputs), expected, rtol=1e-4, atol=1e-4)
        times["torch.compile"] = milliseconds(partial(compiled, *inputs))
    return result(ours, times, workload.bytes / roof, library.last_variant()) | {"tuned_ms": round(best, 5)}

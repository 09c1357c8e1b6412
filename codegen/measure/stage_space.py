"""The schedules that a search may try for stages, sweeps and time steps."""

from collections.abc import Iterator
from itertools import product

from codegen.measure.space import Candidate, Space, interleaved
from codegen.plan.kernels import Entry, KernelPlan
from codegen.plan.stages.columns import Columns
from codegen.plan.stages.pipeline import Axes, plan_pipeline
from codegen.plan.stages.touches import Unfusable
from codegen.targets import Arch

_LEVELS = (8, 16, 4)
_COLUMN_THREADS = (32, 64, 128)
_STEPS = (4, 8, 2, 6, 3, 12)
_STRIP_ROWS = ((2, 16), (4, 16), (2, 32), (1, 32), (3, 16))  # a thread's, and the rows of threads
_PREFETCHES = (0, 1, 2, 4)


class StageSpace(Space):
    """Tiles are those of the last launch."""

    def __init__(self, plan: KernelPlan, entry: Entry, arch: Arch) -> None:
        super().__init__(plan, entry, arch)
        assert plan.program
        launches, self.program = next(one for one in entry.routes_on(arch) if not one.small).launches, plan.program
        self.columns: Columns | None = next((one.columns for one in launches if one.columns), None)
        self.problem, self.order = launches[-1].problem, launches[-1].problem.order
        self.bricks = any(scheme.kind == "bricks" for scheme in launches[-1].schemes.values())
        self.defaults = [one for one in launches[-1].variants if one.fast]
        self.fixed |= {"skew", "vector_bytes"}  # so that a candidate has variants for any alignment
        try:
            self.axes: Axes | None = plan_pipeline(plan.program, entry.order, 1).axes
        except Unfusable:
            self.axes = None

    @property
    def closed(self) -> str | None:
        return None if any(self.tiles()) else "its spec fixes its schedule"

    def own(self) -> list[Candidate]:
        return super().own() if self.problem.levels else []

    def tiles(self) -> list[Candidate]:
        if self.columns:
            loop = self.columns.loop
            found = [{"loop_block": {loop: n}, "block": threads} for threads, n in product(_COLUMN_THREADS, _LEVELS)]
            return list(map(self._open, found))
        if self.bricks:
            return [self._open({"fusion": "exchange", "steps_per_pass": steps}) for steps in (*_STEPS, 16)]
        recomputing = [self._changed(one, {"fusion": "recompute"}) for one in super().tiles()]
        return list(interleaved([map(self._open, self._strips()), recomputing]))

    def _strips(self) -> Iterator[Candidate]:
        axes, feeds = self.axes, self.program.kernel.feeds
        if not axes:
            return
        for steps in _STEPS if feeds else _STEPS[:1]:
            common = {"fusion": "exchange"} | ({"steps_per_pass": steps} if feeds else {})
            if axes.rows:
                for along, (points, rows) in product((4, 2), _STRIP_ROWS):
                    yield common | {
                        "loop_block": {axes.lead: along, axes.rows: points},
                        "block": {axes.lead: 16, axes.rows: rows},
                    }
            else:
                yield from (common | {"loop_block": {axes.lead: along}} for along in (4, 8, 2))

    def neighbours(self, candidate: Candidate) -> list[Candidate]:
        if self.bricks:
            return []
        whole = self.given | candidate
        if not self.columns and whole.get("fusion") != "exchange":
            return super().neighbours(candidate)
        prefetches = ({"prefetch": ahead} for ahead in _PREFETCHES)
        kinds = [prefetches, self._streams() if self.columns else self._residencies(whole)]
        changed = (self._changed(candidate, change) for change in interleaved(kinds))
        return [one for one in changed if one != candidate]

    def _streams(self) -> Iterator[Candidate]:
        """For the arrays that only one sweep uses."""
        walks = self.columns.walks if self.columns else ()
        names = [name for walk in walks for name in walk.windows if name not in self.program.temps]
        yield {"cache": {name: "streaming" for name in names if names.count(name) == 1}}

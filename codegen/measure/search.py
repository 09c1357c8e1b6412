"""Searches one entry point's schedules on this machine's GPU, or writes the search out for another."""

import json
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from filelock import FileLock

from codegen import output
from codegen.errors import BuildError, CodegenError
from codegen.measure.choice import Fruitless
from codegen.measure.device import Device
from codegen.measure.folder import Folder, Subject, symbol_of
from codegen.measure.program import run_program
from codegen.measure.records import DEFAULT, Log
from codegen.measure.space import Candidate, interleaved, name_of
from codegen.render import render_text
from codegen.report.resources import Resources, read_resources
from codegen.runtime.build import cache_folder, make

SIZES = ["4MiB", "300MiB,odd", "1GiB"]
_BATCH = 6  # candidates in a library, at most: each library pays for the headers
_LEADERS = 2  # for each size, whose neighbours are tried
_UNLIMITED = 10**9
_SHARE_FOR_CONCLUDING = 0.1


class Search:
    def __init__(self, folder: Folder, device: Device, include: Path | None, progress: Callable[[str], None]) -> None:
        self.folder, self.device, self.include, self.progress = folder, device, include, progress
        self.subject, self.workers = folder.subject, len(os.sched_getaffinity(0))
        self.program = device.built(f"{self.subject.spec.name}_test")

    def run(self, budget: float) -> Log:
        """First every tile, then the neighbours of the best so far, while there are new ones and time."""
        if self.folder.started and self._driver_changed():
            self.folder.start_over()
        if (log := self.folder.log()).ended:
            return log
        deadline = time.monotonic() + budget * (1 - _SHARE_FOR_CONCLUDING)
        pool = ThreadPoolExecutor(self.workers)
        try:
            driver = pool.submit(self._driver_changed)
            wanted, last_round = self.subject.space.tiles(), 0.0
            while True:
                started = time.monotonic()
                self._compile(pool, self._new(wanted), started + 0.7 * (deadline - started))
                driver.result()
                seconds = deadline - time.monotonic() if last_round else _UNLIMITED  # a result needs one whole round
                self._drive(str(math.ceil(seconds)), "timing")
                last_round = min(last_round or math.inf, time.monotonic() - started)
                wanted = [*self._near_leaders(), *wanted]
                if time.monotonic() + last_round / 2 > deadline or not self._new(wanted, 1):
                    break
        finally:
            pool.shutdown(cancel_futures=True)
        self._drive("--conclude", "timing the best again")
        return self.folder.log()

    def _driver_changed(self) -> bool:
        """Builds it. It changes with the user's headers, and then what was found before no longer holds."""
        program = self.folder.path / "driver" / self.program
        before = program.exists() and program.stat().st_mtime_ns
        self._make("driver", self.program, f"LDFLAGS={os.environ.get('LDFLAGS', '')} -ldl")
        return program.stat().st_mtime_ns != before

    def _make(self, part: str, *arguments: str) -> str:
        return make(self.folder.path / part, *arguments, *self.device.settings, include=self.include)

    def _new(self, candidates: list[Candidate], most: int | None = None) -> list[Candidate]:
        seen = self.folder.planned("candidate").keys() | self.folder.planned("dropped").keys()
        fresh = {name: one for one in candidates if (name := name_of(one)) not in seen}
        return list(islice(filter(self.subject.can_be, fresh.values()), most))

    def _near_leaders(self) -> Iterator[Candidate]:
        log = self.folder.log()
        rankings = [log.timed(default.size) for default in reversed(log.defaults) if default.seconds]
        names = [[record.candidate for record in ranking if record.candidate != DEFAULT] for ranking in rankings]
        for rank in range(_LEADERS):
            leaders = [json.loads(own[rank]) for own in names if own[rank:]]
            yield from interleaved(map(self.subject.space.neighbours, leaders))

    def _compile(self, pool: ThreadPoolExecutor, candidates: list[Candidate], deadline: float) -> None:
        size = min(math.ceil(len(candidates) / max(self.workers - 1, 1)), _BATCH) or 1
        batches = [candidates[start : start + size] for start in range(0, len(candidates), size)]

        def build(batch: list[Candidate]) -> tuple[str, dict[str, Resources] | None] | None:
            if time.monotonic() > deadline and batch is not batches[0]:
                return None
            name = self.folder.write_batch(batch)
            try:
                return name, read_resources(self._make(name, "shared", "REMARKS=1"), self.device.arch)
            except BuildError:
                if batch is batches[0] and not self.folder.planned("candidate"):  # so it is no fault of a schedule
                    raise
                return name, None

        self.progress(f"compiling {len(candidates)} candidates")
        for number, (batch, built) in enumerate(zip(batches, pool.map(build, batches), strict=True), 1):
            self.progress(f"compiled {min(number * size, len(candidates))} of {len(candidates)} candidates")
            if built is None:
                continue
            name, resources = built
            for candidate in batch:
                if reason := _why_to_drop(symbol_of(name_of(candidate)), resources):
                    self.folder.drop(candidate, reason)
                else:
                    self.folder.enter(candidate, name)

    def _drive(self, argument: str, doing: str) -> None:
        self.progress(f"{doing}, {len(self.folder.planned('candidate'))} candidates so far")
        command = [str(self.folder.path / "driver" / self.program), argument]
        run_program(command, self.folder.path, self.subject.job.instance.name)


def _why_to_drop(kernel: str, resources: dict[str, Resources] | None) -> str | None:
    if resources is None:
        return "does not compile"
    own = {name: used.local_bytes for name, used in resources.items() if f"{kernel}_kernel" in name}
    unavoidable = min((size for name, size in own.items() if f"{kernel}_general" in name), default=0)
    return (
        "spills" if any(size > unavoidable for name, size in own.items() if f"{kernel}_general" not in name) else None
    )


@contextmanager
def resumable(subject: Subject, device: Device, include: Path | None) -> Iterator[Folder]:
    """A folder in the cache, which stays until it is removed or its search has turned out fruitless."""
    path = cache_folder(f"{subject.spec.name}-search", subject.driver, subject.job.words, device.settings, include)
    with FileLock(path.with_suffix(".lock")):
        try:
            yield Folder(path, subject, device.backend)
        except Fruitless:
            shutil.rmtree(path)
            raise


def export(subjects: list[Subject], path: Path) -> None:
    """With nobody there to look at the results, it tries every tile, and the neighbours of the default's."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise CodegenError(f"{path} is not an empty folder; export to one that is, or to a new one")
    if not subjects:
        raise CodegenError("there is nothing to export")
    batches: dict[str, list[str]] = {}
    for subject in subjects:
        name, space = subject.job.instance.name, subject.space
        folder = Folder(path / name, subject, subject.arch.vendor.name)
        wanted = [*space.tiles(), *(near for own in space.own() for near in space.neighbours(own))]
        candidates = list(filter(subject.can_be, {name_of(one): one for one in wanted}.values()))
        batches[name] = []
        for start in range(0, len(candidates), _BATCH):
            batches[name].append(folder.write_batch(candidates[start : start + _BATCH]))
            for candidate in candidates[start : start + _BATCH]:
                folder.enter(candidate, batches[name][-1])
    spec, arch = subjects[0].spec, subjects[0].arch
    text = render_text("search/Makefile.j2", name=spec.name, arch=arch, batches=batches)
    output.write(path, spec.name, output.stamp(spec, {"Makefile": text}))

"""The folder of one entry point's search: its driver, its candidates in batches, its plan and its results."""

import hashlib
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from codegen import output
from codegen.errors import SpecError
from codegen.measure.records import Log, read_logs
from codegen.measure.request import Job
from codegen.measure.space import Candidate, Space, name_of
from codegen.measure.stage_space import StageSpace
from codegen.measure.template_space import TemplateSpace
from codegen.plan.library import Library, plan_library
from codegen.render import render
from codegen.spec.document import Cursor
from codegen.spec.model import Kernel, ScheduleTable, Spec
from codegen.spec.schema import Schedule
from codegen.spec.tuning import fingerprint
from codegen.targets import Arch

PATIENCE = 10  # seconds, after which a candidate counts as hung; more for a slow kernel


@dataclass(frozen=True)
class Subject:
    """An entry point with nothing tuned, on one architecture."""

    spec: Spec
    kernel: Kernel
    job: Job
    arch: Arch

    @cached_property
    def library(self) -> Library:
        kernel = replace(self.kernel, instances=(self.job.instance,), tuned={})
        return plan_library(self.spec.only(kernel))

    @cached_property
    def space(self) -> Space:
        (plan,) = self.library.kernels
        kind = StageSpace if plan.program else TemplateSpace if plan.kernel.templated else Space
        return kind(plan, plan.entries[0], self.arch)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.spec, self.kernel, self.job.instance, self.arch.name)

    @cached_property
    def driver(self) -> dict[str, str]:
        files = render(
            self.library, "search/main.cpp.j2", vendor=self.arch.vendor, api=self.arch.vendor.name, patience=PATIENCE
        )
        return output.stamp(self.spec, files)

    def kernel_for(self, candidate: Candidate) -> Kernel:
        name, kernel = symbol_of(name_of(candidate)), self.kernel
        schedule = Schedule.model_validate(kernel.given_schedule(self.arch) | candidate)
        table = ScheduleTable(schedule, Cursor(kernel.place.file, {}, kernel.place.line))
        instance = replace(self.job.instance, name=name)
        schedules = {"" if kernel.templated else self.arch.vendor.name: table}
        # With `types`, a kernel's own name is an overload beside that of its entry point.
        return replace(kernel, name=f"any_{name}", instances=(instance,), schedules=schedules, tuned={}, batch=False)

    def can_be(self, candidate: Candidate) -> bool:
        try:
            plan_library(self.spec.only(self.kernel_for(candidate)))
        except SpecError:
            return False
        return True


def symbol_of(name: str) -> str:
    return f"c{hashlib.sha256(name.encode()).hexdigest()[:10]}"


class Folder:
    def __init__(self, path: Path, subject: Subject, backend: str) -> None:
        self.path, self.subject, self.backend = path, subject, backend
        subject.job.write_files(path)
        output.write(path / "driver", subject.spec.name, subject.driver, force=True)
        if not self.started:
            self.start_over()

    @property
    def started(self) -> bool:
        return (self.path / "plan.tsv").exists() and bool(self.planned("candidate") or self.planned("dropped"))

    def start_over(self) -> None:
        for name in ("results.tsv", "plan.tsv"):
            (self.path / name).unlink(missing_ok=True)
        self._plan("search", self.subject.job.instance.name, self.subject.arch.name, self.subject.fingerprint)
        for word in self.subject.job.words:
            self._plan("request", word)

    def _plan(self, *fields: str) -> None:
        with (self.path / "plan.tsv").open("a") as plan:
            plan.write("\t".join(fields) + "\n")

    def write_batch(self, candidates: list[Candidate]) -> str:
        """Returns its folder's name."""
        spec = self.subject.spec.only(*map(self.subject.kernel_for, candidates))
        batch = symbol_of("".join(map(name_of, candidates)))
        shutil.rmtree(self.path / batch, ignore_errors=True)  # only a fresh build tells its resources
        output.write(self.path / batch, spec.name, output.stamp(spec, render(plan_library(spec))), force=True)
        return batch

    def enter(self, candidate: Candidate, batch: str) -> None:
        name, library = name_of(candidate), self.subject.spec.name
        self._plan("candidate", name, f"{batch}/build/{self.backend}/lib{library}.so", f"{library}_{symbol_of(name)}")

    def drop(self, candidate: Candidate, reason: str) -> None:
        self._plan("dropped", name_of(candidate), reason)

    def planned(self, kind: str) -> dict[str, str]:
        """The candidates that were entered, or dropped, with their library or their reason."""
        rows = [line.split("\t") for line in (self.path / "plan.tsv").read_text().splitlines()]
        return {row[1]: row[2] for row in rows if row[0] == kind and row[2:]}

    def log(self) -> Log:
        results = self.path / "results.tsv"
        return next(iter(read_logs(results.read_text(errors="replace") if results.exists() else "")), Log())

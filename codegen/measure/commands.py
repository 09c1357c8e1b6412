"""What `codegen bench` and `codegen tune` do and print."""

import dataclasses
import json
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from codegen.errors import CodegenError, Place
from codegen.measure import bench, pictures, search
from codegen.measure.choice import choose
from codegen.measure.device import Device
from codegen.measure.folder import Subject
from codegen.measure.records import Log, Record, read_logs
from codegen.measure.request import Job
from codegen.measure.store import store
from codegen.runtime.build import include_folder
from codegen.spec.document import read_text
from codegen.spec.model import Kernel, Spec
from codegen.spec.tuning import fingerprint, tuning_path
from codegen.targets import ARCHS, Arch

_TROUBLE = ("wrong", "crashed", "hung", "refused", "unbuilt")


def _console(*, stderr: bool = False) -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=False, stderr=stderr)


def _print_table(names: list[str], figures: list[str], rows: list[list[str]]) -> None:
    columns = [
        Column(name, overflow="fold", justify="right" if name in figures else "left") for name in names + figures
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    _console().print(table)


def run_bench(spec: Spec, path: Path, jobs: list[Job], device: Device, as_json: bool, plot: Path | None) -> None:
    if plot:
        pictures.check_path(plot)
    with _console(stderr=True).status("building and timing"):
        result = bench.bench(spec, path, jobs, device)
    if as_json:
        print(json.dumps(dataclasses.asdict(result), indent=2))
    else:
        print(f"{result.device}: the roof is {result.roof_gb_per_s:.0f} GB/s")
        timed = [one for one in result.timings if one.variant]
        rows = [
            [t.kernel, t.box, f"{t.variant}", f"{t.ms:.4f}", f"{t.gb_per_s:.0f}", f"{t.roof_fraction:.1%}"]
            for t in timed
        ]
        _print_table(["kernel", "box", "variant"], ["ms", "GB/s", "of the roof"], rows)
        for one in result.timings:
            if one.skipped:
                print(f"skipped {one.kernel} on {one.box}: {one.skipped}")
    if plot:
        pictures.plot_benchmark(result, plot)


def searchable(spec: Spec, jobs: list[Job], arch: Arch) -> list[Subject]:
    subjects = [Subject(spec, job.kernel, job, arch) for job in jobs if isinstance(job.kernel, Kernel)]
    for job in jobs:
        if not isinstance(job.kernel, Kernel):
            print(f"{job.instance.name}: nothing to search, since it only moves data")
    for subject in subjects:
        if subject.space.closed:
            print(f"{subject.job.instance.name}: nothing to search, since {subject.space.closed}")
    return [subject for subject in subjects if not subject.space.closed]


def run_tune(subjects: list[Subject], path: Path, device: Device, budget: float, picture: Path) -> None:
    pictures.check_path(picture)
    done, faults, folders = [], [], []
    for subject in subjects:
        include = include_folder(subject.library, path)
        try:
            with search.resumable(subject, device, include) as folder:
                with _progress(subject.job.instance.name) as progress:
                    log = search.Search(folder, device, include, progress).run(budget)
                done.append(_conclude(log, path, Counter(folder.planned("dropped").values())))
                folders.append(folder.path)
        except CodegenError as error:
            faults.append(str(error))
    for ended in folders:  # only now, so that after an interruption these are not searched again
        shutil.rmtree(ended, ignore_errors=True)
    _finish(done, faults, path, picture)


@contextmanager
def _progress(name: str) -> Iterator[Callable[[str], None]]:
    console = _console(stderr=True)

    def show(doing: str) -> None:
        if not console.is_terminal and not doing.startswith("compiled"):
            console.print(f"{name}: {doing}")
        status.update(f"{name}: {doing}")

    with console.status(name) as status:
        yield show


def read_back(spec: Spec, path: Path, results: Path, picture: Path) -> None:
    pictures.check_path(picture)
    logs = [log for log in read_logs(read_text(results, Place(str(results)))) if log.arch in ARCHS and log.roof]
    if not logs:
        raise CodegenError(f"{results} holds no search; give the results.tsv that an exported search writes")
    entries = spec.entries()
    done, faults = [], []
    for log in logs:
        try:
            if log.kernel not in entries or fingerprint(spec, *entries[log.kernel], log.arch) != log.fingerprint:
                raise CodegenError(f"{results}: {log.kernel} has changed since this search; export it again")
            done.append(_conclude(log, path, Counter()))
        except CodegenError as error:
            faults.append(str(error))
    _finish(done, faults, path, picture)


def _conclude(log: Log, path: Path, dropped: Counter[str]) -> tuple[Log, list[Record]]:
    result, winners = choose(log)
    store(path, result)
    tried = len({candidate for _, candidate in log.records}) - 1
    left_out = "".join(f", {count} dropped ({reason})" for reason, count in dropped.items())
    print(f"{log.kernel} on {log.device}: {tried} candidates tried{left_out}")
    rows = []
    for one, best in zip(result.measured, winners, strict=True):
        times = f"{one.default_ms:.4f}", f"{one.tuned_ms:.4f}", f"{one.default_ms / one.tuned_ms:.2f}x"
        rows.append([one.box, *times, f"{best.rate / log.roof:.1%}"])
    _print_table(["box"], ["default ms", "tuned ms", "gain", "of the roof"], rows)
    if not result.variants:
        print("the default is as fast as any, and stays")
    for record in log.records.values():
        if record.status in _TROUBLE:
            print(f"{record.status} on {record.box}: {record.candidate}")
    return log, winners


def _finish(done: list[tuple[Log, list[Record]]], faults: list[str], path: Path, picture: Path) -> None:
    if done:
        pictures.plot_searches(done, picture)
        print(f"wrote {tuning_path(path)} and {picture}; run `codegen emit` to compile the result in")
    if faults:
        raise CodegenError("\n".join(faults))

"""The tuning file beside a spec: for each entry point and architecture, the schedules that a search found."""

import hashlib
import json
from dataclasses import astuple, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from codegen.errors import SpecError, suggest
from codegen.spec.document import Cursor, read_document
from codegen.spec.model import Instance, Kernel, ScheduleTable, Spec, Tuned
from codegen.spec.schedules import check_names
from codegen.spec.schema import Schedule, Table, validate
from codegen.spec.stages import check_schedule
from codegen.targets import ARCHS

VERSION = 1
MAX_TUNED_VARIANTS = 3  # `general` is the fourth


class StoredVariant(Table):
    max_points: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    schedule: Schedule


class Measured(Table):
    box: str
    default_ms: float
    tuned_ms: float


class Result(Table):
    """With no variants, the default was as fast as any."""

    kernel: str
    arch: str
    device: str
    fingerprint: str
    variants: list[StoredVariant] = Field([], max_length=MAX_TUNED_VARIANTS)
    measured: list[Measured] = Field([])


class _File(Table):
    version: int
    results: list[Result] = Field([])


def tuning_path(spec_path: Path) -> Path:
    return spec_path.with_name(f"{spec_path.stem}.tuned.toml")


def fingerprint(spec: Spec, kernel: Kernel, instance: Instance, arch: str) -> str:
    """Of all that a result depends on. Files store it, so it must stay the same from release to release."""
    facts: list[object] = [
        ["".join(code.text.split()) for code in (spec.prelude, kernel.prelude, *kernel.bodies) if code],
        [[one.name, one.type, one.value] for one in (*spec.constants, *kernel.constants)],
        [[arg.name, instance.dtypes[arg.name].name, arg.intent, arg.extents, arg.layout] for arg in kernel.args],
        [kernel.loops, kernel.index.name, spec.contract, kernel.given_schedule(ARCHS[arch])],
    ]
    if kernel.stages:
        facts += [[one.loops, one.sweep and [one.sweep.loop, one.sweep.step], one.extend] for one in kernel.stages]
        facts += [[one.name, instance.dtypes[one.name].name, one.components] for one in kernel.temps]
        facts.append(kernel.feeds)
    facts += [[arg.name, arg.op] for arg in kernel.reductions]
    facts += [[loop, *astuple(one)] for loop, one in kernel.ranges.items()]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def read_results(spec_path: Path) -> list[tuple[Result, Cursor]]:
    path = tuning_path(spec_path)
    if not path.exists():
        return []
    data, root = read_document(path)
    if data.get("version") != VERSION:
        cause = f"this tuning file has version {data.get('version')!r}, but this codegen reads {VERSION}"
        raise SpecError(root["version"].place, cause, "upgrade codegen, or move the file away")
    results = [(result, root["results"][n]) for n, result in enumerate(validate(_File, data, root).results)]
    seen = set()
    for result, at in results:
        if (result.kernel, result.arch) in seen:
            raise SpecError(at.place, f"this is a second result for '{result.kernel}' on {result.arch}", "keep one")
        seen.add((result.kernel, result.arch))
        if result.arch not in ARCHS:
            raise SpecError(at["arch"].place, f"unknown architecture {result.arch!r}", suggest(result.arch, ARCHS))
    return results


def with_tuning(spec: Spec, spec_path: Path) -> tuple[Spec, list[str]]:
    """The spec with the results that still hold, and a notice for each that does not."""
    entries = spec.entries()
    tuned: dict[str, dict[tuple[str, str], tuple[Tuned, ...]]] = {}
    notices = []
    for result, at in read_results(spec_path):
        kernel, instance = entries.get(result.kernel, (None, None))
        if not kernel or not instance:
            notices.append(f"{at.place}: the spec has no '{result.kernel}' any more; remove its result")
        elif result.fingerprint != fingerprint(spec, kernel, instance, result.arch):
            cause = f"the result for '{result.kernel}' on {result.arch} is stale, since the kernel has changed"
            notices.append(f"{at.place}: {cause}; it has the default schedule until `codegen tune` runs again")
        elif result.variants:
            tables = [
                ScheduleTable(one.schedule, at["variants"][n]["schedule"]) for n, one in enumerate(result.variants)
            ]
            for table in tables:
                check_names(table, kernel.loops, kernel.team, kernel.args)
                check_schedule(table, kernel.stages, kernel.feeds)
                if table.settings.engine:
                    raise SpecError(table.at["engine"].place, "only a reduce_copy has an 'engine'", "leave it out")
                fixed = kernel.given_schedule(ARCHS[result.arch]).keys() - ({"block"} if kernel.templated else set())
                for key in table.settings.model_fields_set & fixed:
                    raise SpecError(table.at[key].place, f"the spec sets '{key}' already", "remove it here, or there")
            variants = tuple(Tuned(one.max_points, table) for one, table in zip(result.variants, tables, strict=True))
            tuned.setdefault(kernel.name, {})[instance.name, result.arch] = variants
    return replace(spec, kernels=tuple(replace(one, tuned=tuned.get(one.name, {})) for one in spec.kernels)), notices

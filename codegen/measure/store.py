"""Writes the tuning file."""

from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from codegen.errors import OutputError, Place
from codegen.files import replace_files
from codegen.runtime.build import cache_folder
from codegen.spec.document import read_text
from codegen.spec.tuning import VERSION, Result, read_results, tuning_path

_HEADING = "# Written by `codegen tune`. Keep it beside its spec: `codegen emit` compiles these schedules in.\n"


def store(spec_path: Path, result: Result) -> None:
    """Replaces the result for one entry point and architecture, and keeps the others and any comments."""
    path = tuning_path(spec_path).resolve()
    with FileLock(cache_folder("tuning", path).with_suffix(".lock")):
        keys = [(old.kernel, old.arch) for old, _ in read_results(spec_path)]
        text = read_text(path, Place(str(path))) if path.exists() else f"{_HEADING}version = {VERSION}\n"
        document = tomlkit.parse(text)
        table = {key: _lines(one) for key, one in result.model_dump(exclude_none=True).items()}
        if not keys:
            document["results"] = tomlkit.aot()
        results: Any = document["results"]
        if (result.kernel, result.arch) in keys:
            results[keys.index((result.kernel, result.arch))].update(table)
        else:
            results.append(table)
        try:
            replace_files({path: tomlkit.dumps(document)})
        except OSError as error:
            raise OutputError(
                f"{path}: {error.strerror}; make it writable, and tune again to store the result"
            ) from None


def _lines(value: Any) -> Any:
    """A line for each variant and each measurement."""
    if not isinstance(value, list):
        return value
    rows = tomlkit.array().multiline(True)
    rows.extend(map(_inline, value))
    return rows


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(one) for key, one in value.items()})
    return table

"""Writes the tuning file."""

import secrets
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from codegen.errors import OutputError
from codegen.runtime.build import cache_folder
from codegen.spec.tuning import VERSION, Result, read_results, tuning_path

_HEADING = "# Written by `codegen tune`. Keep it beside its spec: `codegen emit` compiles these schedules in.\n"


def store(spec_path: Path, result: Result) -> None:
    """Replaces the result for one entry point and architecture, and keeps the others."""
    path = tuning_path(spec_path).resolve()
    draft = path.with_name(f".codegen-{secrets.token_hex(8)}")
    with FileLock(cache_folder("tuning", path).with_suffix(".lock")):
        results = {(one.kernel, one.arch): one for one in [*(old for old, _ in read_results(spec_path)), result]}
        tables = [results[key].model_dump(exclude_none=True) for key in sorted(results)]
        document = {"version": VERSION, "results": [{k: _lines(v) for k, v in table.items()} for table in tables]}
        try:
            draft.write_text(_HEADING + tomlkit.dumps(document), encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            raise OutputError(
                f"{path}: {error.strerror}; make it writable, and tune again to store the result"
            ) from None
        finally:
            draft.unlink(missing_ok=True)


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

"""The files that a spec's output depends on."""

from collections.abc import Iterator
from pathlib import Path

from codegen.spec.document import read_document
from codegen.spec.schema import SpecTable, Table, validate
from codegen.spec.tuning import tuning_path

_FILE_KEYS = ("body_file", "template", "overrides")  # in any table of the schema


def input_files(spec_path: Path) -> list[Path]:
    """Also those that do not exist yet, as a tuning file may not."""
    named = _named_files(validate(SpecTable, *read_document(spec_path)))
    return list(dict.fromkeys([spec_path, tuning_path(spec_path), *(spec_path.parent / name for name in named)]))


def _named_files(value: object) -> Iterator[str]:
    if isinstance(value, Table):
        yield from filter(None, (getattr(value, key, None) for key in _FILE_KEYS))
        value = dict(value)
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _named_files(inner)

"""A TOML file that remembers on which line each value stands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import toml_rs

from codegen.errors import Place, SpecError

MAX_FILE_BYTES = 4 << 20


def read_text(path: Path, blame: Place) -> str:
    """The text of one of the user's files. `blame` is the place that names it."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SpecError(blame, f"{path.name} is larger than {MAX_FILE_BYTES >> 20} MiB", "split it")
        if not path.is_file():
            raise SpecError(blame, f"{path} is not a file", "name a text file")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise SpecError(Place(str(path), line), "this is not UTF-8 text", "save the file as UTF-8") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SpecError(blame, f"cannot read {path}: {reason}", "check the path") from None


@dataclass(frozen=True)
class Cursor:
    """Points at a key. A key that is absent stands where its table does."""

    file: str
    node: Any
    fallback: int = 1

    def __getitem__(self, key: str | int) -> "Cursor":
        inner = self.node["value"] if _has_position(self.node) else self.node
        if isinstance(inner, list) and isinstance(key, int):
            return Cursor(self.file, inner[key], self.fallback)
        if isinstance(inner, dict) and key in inner:
            return Cursor(self.file, inner[key], self.fallback)
        return self

    @property
    def place(self) -> Place:
        node = self.node
        while node and not _has_position(node):  # a table header has no position, but its first key has
            node = next(iter(node.values()))
        line = node.get("key_line", node.get("value_line")) if node else self.fallback
        return Place(self.file, line if isinstance(line, int) else line[0])

    @property
    def text_place(self) -> Place:
        """Where a string's text starts: TOML drops a line break that follows the opening quotes."""
        return self.place.below(self.node["value_raw"].startswith(("'''\n", '"""\n')))


def _has_position(node: dict[str, Any]) -> bool:
    return not isinstance(node.get("key_line", node.get("value_line", {})), dict)


def read_document(path: Path) -> tuple[dict[str, Any], Cursor]:
    text = read_text(path, Place(str(path)))
    try:
        document = toml_rs.load_with_metadata(text)
    except toml_rs.TOMLDecodeError as error:
        cause = error.msg.splitlines()[-1]
        place = Place(str(path), error.lineno)
        raise SpecError(place, f"not valid TOML: {cause}", f"correct it near column {error.colno}") from None
    return document.value, Cursor(str(path), document.meta["nodes"])

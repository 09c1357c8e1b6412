"""A TOML file that remembers on which line each value stands."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import toml_rs

from codegen.errors import Place, SpecError

MAX_FILE_BYTES = 4 << 20
MAX_DEPTH = 64
MAX_WORD_LENGTH = 1000

_TOKEN = re.compile(
    r"""#[^\n]*"""
    r"""|'''.*?(?:'{3,5}|\Z)|\"\"\"(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z)|'[^'\n]*'?|"(?:\\.|[^"\\\n])*"?"""
    r"""|(?P<word>[\w+-]+)|(?P<mark>[][{}.=,\n])""",
    re.DOTALL,
)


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

    def __getitem__(self, key: str | int) -> Cursor:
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


def _check_limits(text: str, file: str) -> None:
    """The TOML library has none: deep nesting overflows its stack, and Python cannot print a huge number."""
    closers: list[str] = []
    dots = 0
    for token in _TOKEN.finditer(text):
        if mark := token["mark"]:
            dots = dots + 1 if mark == "." else 0
            if mark in "[{":
                closers.append("]" if mark == "[" else "}")
            elif closers[-1:] == [mark]:
                closers.pop()
        if len(closers) + dots > MAX_DEPTH:
            cause, remedy = f"tables and lists are nested over {MAX_DEPTH} deep", "close them, or flatten them"
        elif len(token["word"] or "") > MAX_WORD_LENGTH:
            cause, remedy = f"a key or a number has over {MAX_WORD_LENGTH} characters", "shorten it"
        else:
            continue
        raise SpecError(Place(file, text.count("\n", 0, token.start()) + 1), cause, remedy)


def read_document(path: Path) -> tuple[dict[str, Any], Cursor]:
    text = read_text(path, Place(str(path)))
    _check_limits(text, str(path))
    try:
        document = toml_rs.load_with_metadata(text)
    except toml_rs.TOMLDecodeError as error:
        cause = error.msg.splitlines()[-1]
        place = Place(str(path), error.lineno)
        line = "".join(text.split("\n")[error.lineno - 1 : error.lineno])
        pasted = re.search(r"[^\t -~]", line[max(error.colno - 2, 0) : error.colno + 1])  # from a page or a document
        remedy = f"retype the {unicodedata.name(pasted[0], 'character').lower()}" if pasted else "correct it"
        raise SpecError(place, f"not valid TOML: {cause}", f"{remedy} near column {error.colno}") from None
    return document.value, Cursor(str(path), document.meta["nodes"])

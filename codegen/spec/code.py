"""The C++ in a spec, or in a file that it names."""

from pathlib import Path

from codegen.errors import Place, SpecError
from codegen.spec.document import Cursor, read_text
from codegen.spec.model import Code
from codegen.spec.schema import Work


def read_prelude(text: str | None, at: Cursor, path: Path) -> Code | None:
    return Code(text, at.text_place, path.name) if text and text.strip() else None


def read_body(table: Work, at: Cursor, path: Path, owner: str) -> Code:
    if table.body is not None and table.body_file is not None:
        raise SpecError(at["body_file"].place, f"a {owner} has both 'body' and 'body_file'", "keep one")
    if table.body_file is not None:
        given = Path(table.body_file)
        file = path.parent / given
        text = read_text(file, at["body_file"].place)
        label = given.name if given.is_absolute() else given.as_posix()
        return Code(text, Place(str(file)), label)
    if table.body is None:
        raise SpecError(at.place, f"a {owner} has no body", "add 'body' or 'body_file'")
    return Code(table.body, at["body"].text_place, path.name)

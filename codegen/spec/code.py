"""The C++ in a spec, or in a file that it names."""

from pathlib import Path

from codegen.errors import Place, SpecError
from codegen.spec.document import Cursor, read_text
from codegen.spec.model import Code
from codegen.spec.schema import KernelTable, ScanTable, Work


def read_prelude(text: str | None, at: Cursor, path: Path) -> Code | None:
    return Code(text, at.text_place, path.name) if text and text.strip() else None


def read_file(name: str, at: Cursor, path: Path) -> Code:
    given = Path(name)
    file = path.parent / given
    return Code(read_text(file, at.place), Place(str(file)), given.name if given.is_absolute() else given.as_posix())


def read_template(table: KernelTable, at: Cursor, path: Path) -> Code | None:
    if table.template is None:
        return None
    for key in ("body", "body_file", "stages", "sweep", "temps", "feeds", "team"):
        if key in table.model_fields_set:
            raise SpecError(at[key].place, f"a kernel with a template has no '{key}'", "keep one of them")
    return read_file(table.template, at["template"], path)


def read_body(table: Work | ScanTable, at: Cursor, path: Path, owner: str) -> Code:
    if table.body is not None and table.body_file is not None:
        raise SpecError(at["body_file"].place, f"a {owner} has both 'body' and 'body_file'", "keep one")
    if table.body_file is not None:
        return read_file(table.body_file, at["body_file"], path)
    if table.body is None:
        raise SpecError(at.place, f"a {owner} has no body", "add 'body' or 'body_file'")
    return Code(table.body, at["body"].text_place, path.name)

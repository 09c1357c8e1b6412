"""`codegen new`: the examples, as specs to start from."""

import re
from pathlib import Path

from codegen.errors import CodegenError, OutputError, Place, suggest
from codegen.files import replace_files
from codegen.resources import shipped
from codegen.spec.names import check_library_name


def examples() -> dict[str, str]:
    """What each one's first line says of it, by name."""
    paths = sorted(shipped("examples").glob("*.toml"))
    return {path.stem: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for path in paths}


def start(example: str, path: Path | None) -> Path:
    """Writes a copy of an example, and returns its path."""
    known, chosen = examples(), example.lower().removesuffix(".toml")
    if chosen not in known:
        raise CodegenError(f"there is no example {example!r}; {suggest(chosen, known)}")
    path = path or Path(f"{chosen}.toml")
    if path.is_dir():
        raise OutputError(f"{path} is a folder; name the spec in it, such as {path / chosen}.toml")
    if path.suffix.lower() != ".toml":
        path = path.with_name(f"{path.name}.toml")
    if path.exists() or path.is_symlink():
        raise OutputError(f"{Place(str(path))}: this file exists; choose another name")
    text = (shipped("examples") / f"{chosen}.toml").read_text(encoding="utf-8")
    if (name := _library_name(path, chosen)) != path.stem:
        summary, _, rest = text.partition("\n")
        text = f'{summary}\nname = "{name}" # of the generated files, and the prefix of their symbols\n{rest}'
    replace_files({path: text})
    return path


def _library_name(path: Path, example: str) -> str:
    """The nearest to the file's name that C allows."""
    stem = "_".join(re.findall("[A-Za-z0-9]+", path.stem))
    for name in (path.stem, stem, f"{stem}_kernels" if stem else example):
        try:
            check_library_name(name, Place(str(path)))
        except CodegenError:
            continue
        return name
    return example

"""`codegen hipify`: the user's own files and folders."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from codegen import output
from codegen.errors import CodegenError, OutputError, Place
from codegen.hipify.conversion import Conversion, Converter

SUFFIXES = (".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx")
MAX_SOURCE_BYTES = 64 << 20
_INCLUDED_SOURCE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*"[^"\n]*)\.cu"', re.MULTILINE | re.IGNORECASE)


def plan_outputs(inputs: Sequence[Path], folder: Path) -> dict[str, Path]:
    """Each source, by its path in the output folder. Headers keep their names, so that includes stay right."""
    sources: dict[str, Path] = {}
    for source, relative in (found for given in inputs for found in _sources(given, folder)):
        path = (relative.with_suffix(".hip") if relative.suffix.lower() == ".cu" else relative).as_posix()
        if not sources.setdefault(path, source).samefile(source):
            raise OutputError(f"{sources[path]} and {source} would both become {folder / path}; name their folder")
        if source.stat().st_size > MAX_SOURCE_BYTES:
            raise CodegenError(f"{source} is larger than {MAX_SOURCE_BYTES >> 20} MiB; split it")
    originals = {source.resolve() for source in sources.values()}
    for path in sources:
        if (folder / path).resolve() in originals:
            raise OutputError(f"{folder / path} is one of the inputs; choose another output folder")
    return sources


def _sources(given: Path, folder: Path) -> list[tuple[Path, Path]]:
    if given.is_file():
        return [(given, Path(given.name))]
    if not given.is_dir():
        raise CodegenError(f"{given} is not a file or a folder; check the path")
    inner_output = folder.resolve() if given.resolve() in folder.resolve().parents else None
    found = [
        (path, path.relative_to(given))
        for path in sorted(given.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(given).parts)
        and inner_output not in path.resolve().parents
    ]
    if not found:
        raise CodegenError(f"{given} holds no source; name a folder with files that end in {', '.join(SUFFIXES)}")
    return found


def convert_files(
    converter: Converter, sources: dict[str, Path], folder: Path, jobs: int, *, force: bool
) -> Iterator[Conversion]:
    """Writes each file that converts in full, and yields what became of each, in order."""

    def convert(path: str) -> Conversion:
        source = sources[path]
        try:
            text = source.read_text(encoding="utf-8-sig", errors="surrogateescape")
            beside = replace(converter, includes=[source.parent, *converter.includes])
            done = beside.convert(text, str(source), lambda line: Place(str(source), line))
            if done.text is not None:
                stamped = output.stamped(output.HIPIFY, path, _INCLUDED_SOURCE.sub(r'\1.hip"', done.text))
                output.update(folder, output.HIPIFY, {path: stamped}, force=force)
        except OutputError as error:
            return Conversion(None, [str(error)], [])
        except OSError as error:
            return Conversion(None, [f"{error.filename or source}: {error.strerror}"], [])
        return done

    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(convert, sources)
    finally:
        pool.shutdown(cancel_futures=True)

"""`codegen hipify`: the user's own files and folders."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from codegen import output
from codegen.errors import CodegenError, OutputError, Place
from codegen.hipify.conversion import Conversion, Converter
from codegen.hipify.text import only_code
from codegen.targets import HIP

_NOT_WHOLE_CUDA = (".c", ".inc", ".inl", ".ipp", ".tcc", ".tpp")  # renamed without being compiled
SUFFIXES = (".cu", ".cuh", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", *_NOT_WHOLE_CUDA)
MAX_SOURCE_BYTES = 64 << 20
_INCLUDED_SOURCE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*[<"][^>"\n]*)\.cu(?=[>"])', re.MULTILINE | re.IGNORECASE)


def plan_outputs(inputs: Sequence[Path], folder: Path) -> dict[str, Path]:
    """Each source, by its path in the output folder. They lie as they did, so that includes stay right."""
    found = [source for given in inputs for source in _sources(given)]
    base = os.path.commonpath([_plain(given if given.is_dir() else given.parent) for given in inputs])
    sources: dict[str, Path] = {}
    for source in found:
        relative = _plain(source).relative_to(base)
        path = (relative.with_suffix(".hip") if relative.suffix.lower() == ".cu" else relative).as_posix()
        if not sources.setdefault(path, source).samefile(source):
            raise OutputError(f"{sources[path]} and {source} would both become {folder / path}; rename one")
        if source.stat().st_size > MAX_SOURCE_BYTES:
            raise CodegenError(f"{source} is larger than {MAX_SOURCE_BYTES >> 20} MiB; split it")
    originals = set(map(os.path.realpath, found))
    for path in sources:
        if os.path.realpath(folder / path) in originals:
            raise OutputError(f"{folder / path} is one of the inputs; choose another output folder")
    return sources


def _plain(path: Path) -> Path:
    """Absolute, with no `..`, and with links as the user named them."""
    return Path(os.path.normpath(path.absolute()))


def _sources(given: Path) -> list[Path]:
    if not (given.is_dir() or given.is_file()):
        raise CodegenError(f"{given} is not a file or a folder; check the path")
    inside = (
        path
        for path in sorted(given.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(given).parts)
    )
    found = [path for path in (inside if given.is_dir() else [given]) if not output.is_generated(path)]
    if not found:
        raise CodegenError(
            f"{given} holds no source but what codegen wrote; name files that end in {', '.join(SUFFIXES)}"
        )
    return found


def convert_files(
    converter: Converter, sources: dict[str, Path], folder: Path, jobs: int, *, force: bool
) -> Iterator[Conversion]:
    """Writes each file that converts in full, and yields what became of each, in order."""

    def convert(path: str) -> Conversion:
        try:
            done = _convert(converter, sources[path])
            if done.text is not None:
                target = folder / path  # stamped by its name alone, so that it can be converted again by itself
                stamped = output.stamped(output.HIPIFY, target.name, done.text)
                output.update(target.parent, output.HIPIFY, {target.name: stamped}, force=force)
        except OutputError as error:
            return Conversion(None, [str(error)], [])
        except OSError as error:
            return Conversion(None, [f"{error.filename or sources[path]}: {error.strerror}"], [])
        return done

    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(convert, sources)
    finally:
        pool.shutdown(cancel_futures=True)


def _convert(converter: Converter, source: Path) -> Conversion:
    text, suffix = source.read_text(encoding="utf-8-sig", errors="surrogateescape"), source.suffix.lower()
    flags = [f"-iquote{source.parent.absolute()}", *converter.flags]
    if re.search(r"#\s*pragma\s+once", text) and ";" not in str(source.absolute()):
        # The tool works on a copy, which would not count as the same file if a header included it back.
        flags += ["-Xclang", "-remap-file", "-Xclang", f"{source.absolute()};{os.devnull}"]
    done = replace(converter, flags=flags).convert(
        text, str(source), lambda line: Place(str(source), line), compiles=suffix not in _NOT_WHOLE_CUDA
    )
    if done.text is None:
        return done
    by_nvcc = suffix in (".cu", ".cuh") or "<<<" in only_code(text)  # which includes the runtime unasked
    head = f"#include <{HIP.runtime_header}>\n"
    return replace(
        done, text=head * (by_nvcc and not done.text.startswith(head)) + _INCLUDED_SOURCE.sub(r"\1.hip", done.text)
    )

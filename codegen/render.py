"""Step 4: lay a plan out as files."""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping
from functools import cache

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined

from codegen.analysis.poly import INDEX_BITS
from codegen.own_templates import OwnTemplates
from codegen.plan.defaults import SMALL_BOX
from codegen.plan.fortran import STATUSES, plan_module
from codegen.plan.library import Library
from codegen.plan.problem import SHORT_ROW
from codegen.plan.reductions import partial_type
from codegen.plan.scans import TILE_BYTES, shared_room
from codegen.plan.transfers import ENGINE_THREADS, WORDS
from codegen.resources import shipped
from codegen.spec.dtypes import DTYPES
from codegen.spec.model import Constant, ConstantValue, Kernel
from codegen.spec.transfers import COMPANIONS
from codegen.spec.values import MAX_RANK
from codegen.targets import ARCHS, MAX_THREADS_PER_BLOCK, USUAL_THREADS, VENDORS

# Stands where the user's text ends, until the line's number is known. No UTF-8 file can hold it.
_RESUME = "\ud800"

_FORTRAN_COLUMNS = 120  # of the 132 that it allows
_AS_NAMED = (
    "Makefile",
    "CMakeLists.txt",
    "cmake/config.cmake.in",
    "cmake/regenerate.cmake",
    "host/threads.h",
    "host/device.h",
)

# Standard headers cost compile time, so each is included only for code that names something from it.
_STANDARD_HEADERS = {
    "algorithm": {"min", "max", "clamp", "minmax"},
    "array": {"array"},
    "cmath": {"std"},
    "cstdint": {"std"},
    "limits": {"numeric_limits"},
    "tuple": {"tuple", "tie", "make_tuple"},
}


def render(library: Library, program: str = "selftest/main.cpp.j2", **extra: object) -> dict[str, str]:
    """The text of each file, by its path in the output folder. `program` is the template of the self-test."""
    name = library.spec.name
    files, own = {}, OwnTemplates(library)
    common = {"library": library, "name": name, "NAME": name.upper(), "own": own.block, "hand_written": own.kernel}

    def add(path: str, template: str, **context: object) -> None:
        template_object = _environment().get_template(template)
        files[path] = _number_lines(template_object.render(**common, **context), path)

    add(f"{name}.h", "header.h.j2")
    for vendor in VENDORS.values():
        add(f"{name}.{vendor.suffix}", "source.j2", vendor=vendor, api=vendor.name)
        add(f"host/{vendor.runtime_header}", "host/runtime.h.j2", vendor=vendor, api=vendor.name)
        if library.uses("half"):
            add(f"host/{vendor.half_header}", "host/half.h.j2", vendor=vendor)
    add(f"{name}_test.cpp", program, **extra)
    add(fortran := f"{name}_mod.f90", "fortran/module.f90.j2", module=plan_module(library.spec), statuses=STATUSES)
    files[fortran] = re.sub(f"^.{{{_FORTRAN_COLUMNS + 1},}}", _continued, files[fortran], flags=re.MULTILINE)
    for path in _AS_NAMED:
        add(path, f"{path}.j2")
    if library.engines:
        add("host/engine.h", "host/engine.h.j2")
    return files


def render_text(template: str, **context: object) -> str:
    return _environment().get_template(template).render(**context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(shipped("templates")),
        bytecode_cache=FileSystemBytecodeCache(pattern="gpu-codegen-%s.cache"),  # compiling takes a third of an emit
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        optimized=False,
        extensions=["jinja2.ext.do"],
    )
    environment.globals.update(
        archs=ARCHS,
        dtypes=DTYPES,
        companions=COMPANIONS,
        engine_threads=ENGINE_THREADS,
        max_axes=MAX_RANK,
        words=WORDS,
        index_bits=INDEX_BITS,
        max_threads_per_block=MAX_THREADS_PER_BLOCK,
        partial_type=partial_type,
        scan_tile_bytes=TILE_BYTES,
        scan_room=shared_room,
        resume_lines=_RESUME,
        usual_threads=USUAL_THREADS,
        vendors=VENDORS,
        short_row=SHORT_ROW,
        small_box=SMALL_BOX,
        standard_headers=_standard_headers,
    )
    environment.filters.update(
        added=_added, dedent=_dedent, box_name=_box_name, c_string=_c_string, c_value=_c_value, each=_each, pick=_pick
    )
    return environment


def _number_lines(text: str, path: str) -> str:
    first_line = 2  # the banner comes before it
    lines = enumerate(text.split("\n"), first_line)
    return "\n".join(f'#line {number + 1} "{path}"' if line == _RESUME else line for number, line in lines)


def _continued(match: re.Match[str]) -> str:
    """A long line of Fortran, as several. With an ampersand on both sides, a break may fall even inside a string."""
    code = match[0].lstrip()
    indent = match[0].removesuffix(code)
    seam = f"\n{indent}! " if code.startswith("!") else f"&\n{indent}    &"
    return indent + seam.join(textwrap.wrap(code, _FORTRAN_COLUMNS - len(seam), drop_whitespace=False))


def _standard_headers(words: frozenset[str]) -> list[str]:
    return [header for header, names in _STANDARD_HEADERS.items() if "std" in words and names & words]


def _each(items: Iterable[object], pattern: str, separator: str = ", ") -> str:
    return separator.join(map(pattern.format, items))


def _pick(keys: Iterable[str], table: Mapping[str, object]) -> list[object]:
    return [table[key] for key in keys]


def _dedent(code: str) -> str:
    return re.sub("^  ", "", code, flags=re.MULTILINE)


def _added(offset: int) -> str:
    return f" {'-' if offset < 0 else '+'} {abs(offset)}" if offset else ""


def _box_name(kernel: Kernel) -> str:
    name = "box"
    while any(arg.name == name for arg in kernel.args):
        name = f"the_{name}"
    return name


def _c_string(text: str) -> str:
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda byte: b"\\%03o" % ord(byte[0]), text.encode(errors="replace"))
    return f'"{escaped.decode()}"'


def _c_value(constant: Constant) -> str:
    dtype = DTYPES.get(constant.type)

    def spell(value: ConstantValue) -> str:
        if isinstance(value, tuple):
            return "{" + ", ".join(map(spell, value)) + "}"
        if dtype and dtype.kind == "bool":
            return str(bool(value)).lower()
        if dtype and dtype.kind != "float":
            return "INT64_MIN" if value == -(2**63) else f"{value:d}{'u' if value >= 2**63 else ''}"
        number = repr(float(value)) if math.isfinite(value) else str(value).upper().replace("INF", "INFINITY")
        return number if constant.type == "double" else f"{constant.type}({number})"

    return spell(constant.value)

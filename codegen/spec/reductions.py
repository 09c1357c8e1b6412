"""Reads a kernel's scan, and checks that its reductions and atomics suit their types."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from codegen.errors import Place, SpecError, suggest
from codegen.spec.code import read_body
from codegen.spec.document import Cursor
from codegen.spec.dtypes import DType
from codegen.spec.model import Arg, Kernel, Scan
from codegen.spec.schema import KernelTable, StructTable
from codegen.spec.values import OPS, read_arg

MAX_REDUCTIONS = 24
_NUMBERS = ("signed", "unsigned", "float")
_KINDS = {
    **dict.fromkeys(("sum", "product"), (*_NUMBERS, "complex")),
    **dict.fromkeys(("min", "max", "minloc", "maxloc"), _NUMBERS),
    **dict.fromkeys(("and", "or"), ("signed", "unsigned", "bool")),
    "reduce": ("struct",),
    "atomic": (*_NUMBERS, "bool", "complex"),
}
_REMEDIES = {"bool": 'use "and" or "or", or an integer', "struct": 'use "reduce"', "complex": 'use "sum" or "product"'}


def read_scan(table: KernelTable, at: Cursor, path: Path, types: Collection[str]) -> Scan | None:
    if table.scan is None:
        return None
    place, op = at["scan"]["of"].place, "".join(table.scan.of.lower().split()[:1])
    values = read_arg("scan", table.scan.of, place, "left", types) if op in OPS else None
    if not values or values.rank or values.located:
        remedy = 'give an operation and a type, such as "sum int32_t" or "max float"'
        raise SpecError(place, f"a scan cannot be of {table.scan.of!r}", remedy)
    total = table.scan.total
    if total is not None and total not in table.args:
        raise SpecError(at["scan"]["total"].place, f"there is no argument {total!r}", suggest(total, table.args))
    return Scan(values, read_body(table.scan, at["scan"], path, "scan"), total)


def read_total(scan: Scan, text: str, place: Place, types: Collection[str]) -> Arg:
    """It is the reduction of the scan's values."""
    words = re.fullmatch(r"\s*out\s+([^\[\]]+)", text, re.IGNORECASE)
    if not words or read_arg("total", words[1], place, "left", types) != Arg("total", scan.values.type):
        raise SpecError(place, f"the scan's total is {text!r}", f'make it "out {scan.values.type}"')
    return replace(scan.values, name=str(scan.total))


def check_reductions(kernel: Kernel, structs: dict[str, StructTable], at: Cursor) -> None:
    if len(kernel.reductions) > MAX_REDUCTIONS:
        raise SpecError(
            at["args"].place, f"'{kernel.name}' has over {MAX_REDUCTIONS} reductions", "join some in an array"
        )
    combined = [(arg, at["args"][arg.name].place) for arg in kernel.args if arg.combined]
    for arg, place in [(kernel.scan.values, at["scan"]["of"].place), *combined] if kernel.scan else combined:
        for instance in kernel.instances:
            _check_type(arg, instance.dtypes[arg.name], place)
        if arg.op == "reduce" and not (structs[arg.type].combine and structs[arg.type].identity):
            remedy = f"give structs.{arg.type} a 'combine' and an 'identity'"
            raise SpecError(place, f"nothing says how to reduce {arg.type}", remedy)
        if arg.op and kernel.templated:
            raise SpecError(place, "a kernel with a template has no reductions", f"make '{arg.name}' atomic")
        if arg.combined and arg.name in kernel.feeds:
            raise SpecError(place, f"reduction '{arg.name}' cannot feed the next step", "make it 'out'")


def _check_type(arg: Arg, dtype: DType, place: Place) -> None:
    word, dtype = arg.op or "atomic", (arg.located and dtype.part) or dtype
    if dtype.kind not in _KINDS[word]:
        usual = 'use a struct, or an operation such as "sum"' if word == "reduce" else "use an integer or bool"
        remedy = _REMEDIES.get(dtype.kind, usual) if arg.op else "give each member an array"
        raise SpecError(place, f"'{arg.name}' cannot be \"{word}\" of {dtype.name.removeprefix('::')}", remedy)

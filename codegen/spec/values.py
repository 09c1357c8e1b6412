"""Reads the small languages inside a spec: arguments, shared arrays and constants."""

import math
import re
from collections.abc import Collection
from typing import Any, cast, get_args

from codegen.errors import Place, SpecError, suggest
from codegen.spec.dtypes import DTYPES, SPELLINGS, DType, find_dtype
from codegen.spec.model import Arg, Constant, ConstantValue, Intent, Op, SharedArray
from codegen.spec.schema import Layout

MAX_RANK = 8
_INTENTS, OPS = get_args(Intent), get_args(Op)
_ARG = re.compile(r"(?P<words>[^\[\]]*)(?:\[(?P<extents>[^\[\]]*)\](?P<layout>[^\[\]]*))?")


def read_dtype(text: str, place: Place, type_names: Collection[str] = ()) -> DType:
    if dtype := find_dtype(text):
        return dtype
    raise SpecError(place, f"unknown type {text!r}", suggest(text, [*type_names, *DTYPES, "int", "size_t"]))


def read_type_name(text: str, place: Place, type_names: Collection[str]) -> str:
    return text if text in type_names else read_dtype(text, place, type_names).name


def read_arg(name: str, text: str, place: Place, layout: Layout, type_names: Collection[str]) -> Arg:
    match = _ARG.fullmatch(text)
    words = match["words"].split() if match else []
    if not match or not words:
        remedy = 'write it like "double" or "in double[:,:]"'
        raise SpecError(place, f"cannot read argument '{name}' = {text!r}", remedy)

    intent = cast(Intent, words.pop(0).lower()) if words[0].lower() in _INTENTS else None
    op = cast(Op, words.pop(0).lower()) if words[1:] and words[0].lower() in OPS else None
    if intent is None and op is None and len(words) > 1 and words[0].lower() not in SPELLINGS:
        remedy = suggest(words[0], (*_INTENTS, *OPS))
        raise SpecError(place, f"argument '{name}' has the unknown intent {words[0]!r}", remedy)
    if op and intent in ("in", "atomic"):
        raise SpecError(place, f"reduction '{name}' cannot be '{intent}'", "leave that out, or make it 'inout'")
    intent = intent or ("out" if op else None)
    element = read_type_name(" ".join(words), place, type_names)

    if match["extents"] is None:
        if intent in ("out", "inout") and not op:
            remedy = f'make it a reduction, such as "sum {element}", or an array, such as "{intent} {element}[1]"'
            raise SpecError(place, f"scalar '{name}' cannot be '{intent}'", remedy)
        return Arg(name, element, intent, op=op)
    if intent is None:
        raise SpecError(place, f"array '{name}' has no intent", "start it with in, out or inout")

    own_layout = match["layout"].strip().lower() or layout
    if own_layout not in ("left", "right"):
        raise SpecError(place, f"array '{name}' has the unknown layout {own_layout!r}", "use left or right")
    extents = tuple(_extent(name, part.strip(), place) for part in match["extents"].split(","))
    if len(extents) > MAX_RANK:
        raise SpecError(place, f"array '{name}' has {len(extents)} axes", f"use at most {MAX_RANK}")
    return Arg(name, element, intent, extents, cast(Layout, own_layout), op=op)


def read_shared(name: str, text: str, place: Place, type_names: Collection[str]) -> SharedArray:
    element, _, rest = text.strip().partition("[")
    extents = tuple(part.strip() for part in rest.removesuffix("]").split(","))
    if not rest.endswith("]") or ":" in extents or not all(extents) or len(extents) > MAX_RANK:
        remedy = f'give a type and 1 to {MAX_RANK} extents, like "float[33, 32]" or "double[n]"'
        raise SpecError(place, f"cannot read shared array '{name}' = {text!r}", remedy)
    return SharedArray(name, read_type_name(element.strip(), place, type_names), extents, place)


def _extent(name: str, text: str, place: Place) -> int | None:
    if text == ":":
        return None
    if re.fullmatch("[0-9]{1,12}", text) and int(text) > 0:
        return int(text)
    raise SpecError(place, f"array '{name}' has the extent {text!r}", "use ':' or a positive number")


def read_constant(name: str, given: Any, place: Place, type_names: Collection[str]) -> Constant:
    def fault(cause: str, remedy: str) -> SpecError:
        return SpecError(place, f"constant '{name}' {cause}", remedy)

    element = None
    if isinstance(given, dict):
        if set(given) != {"type", "value"} or not isinstance(given["type"], str):
            raise fault("is a table with other keys", 'write it like { type = "float", value = 0.5 }')
        element, given = read_type_name(given["type"], place, type_names), given["value"]

    shape, leaves = [], [given]
    while any(isinstance(leaf, list) for leaf in leaves):
        if not all(isinstance(leaf, list) and leaf and len(leaf) == len(leaves[0]) for leaf in leaves):
            raise fault("is not rectangular", "give every row the same length, of at least 1")
        shape.append(len(leaves[0]))
        leaves = [item for leaf in leaves for item in leaf]
    if not all(isinstance(leaf, int | float) for leaf in leaves):
        raise fault("is not a number", "use numbers or booleans, and put C++ expressions in the prelude")

    element = element or _natural_type(leaves)
    dtype = DTYPES.get(element)
    if dtype and (dtype.short_float or dtype.kind == "complex"):
        raise fault(f"cannot be {element}", "make it a float")
    if misfits := [leaf for leaf in leaves if not _fits(leaf, dtype or DTYPES["double"])]:
        raise fault(f"has the value {misfits[0]}, which does not fit {element}", "change the value or the type")
    return Constant(name, element, _frozen(given), tuple(shape))


def _natural_type(leaves: list[Any]) -> str:
    if all(isinstance(leaf, bool) for leaf in leaves):
        return "bool"
    if any(isinstance(leaf, float) for leaf in leaves):
        return "double"
    return next((name for name in ("int32_t", "int64_t") if all(_fits(x, DTYPES[name]) for x in leaves)), "uint64_t")


def _fits(value: float, dtype: DType) -> bool:
    if dtype.kind == "float":
        largest = 3.4028234663852886e38 if dtype.size == 4 else 1.7976931348623157e308
        return abs(value) <= largest or (isinstance(value, float) and not math.isfinite(value))
    return isinstance(value, int) and dtype.holds(value)


def _frozen(value: Any) -> ConstantValue:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value

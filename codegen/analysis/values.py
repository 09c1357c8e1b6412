"""What an expression may be known to be, and C++'s arithmetic on it."""

import operator
import re
from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tree_sitter import Node

from codegen.analysis.flow import Truth, compare
from codegen.analysis.poly import Poly, Symbol
from codegen.analysis.syntax import holds_indices, text
from codegen.spec.dtypes import DTYPES, DType
from codegen.spec.model import Arg, Constant, ConstantValue


@dataclass(frozen=True)
class Closure:
    node: Node
    scope: Scope


@dataclass(frozen=True)
class InnerLoop:
    """A team's inner loop and, once it has been called, its range."""

    name: str
    first: Poly | None = None
    length: Poly | None = None


# A tuple is a constant table, an Arg lies in device memory, and None is anything else.
type Value = Poly | Truth | Closure | InnerLoop | Arg | tuple[Value, ...] | None
type Scope = ChainMap[str, Value]

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_INTEGER = re.compile(r"([+-]?)(0[xX][0-9a-fA-F]{1,7}|0[bB][01]{1,31}|[0-9]{1,18})[lL]{0,2}")
_ON_POLYS: dict[str, Callable[[Poly, Poly], Poly]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ON_NATURALS: dict[str, Callable[[int, int], int]] = {
    "/": operator.floordiv,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


def computes_signed(type_name: str) -> bool:
    """Whether C++ does signed integer arithmetic on the type. Unsigned arithmetic wraps, and is not modelled."""
    dtype = DTYPES.get(type_name)
    return dtype is not None and dtype.whole and (dtype.kind == "signed" or dtype.size < 4)


def of_scalar(name: str, dtypes: Iterable[DType]) -> Poly:
    """An integer argument, which has one of these types in each entry point."""
    return Poly.of(Symbol("scalar", name, bits=8 * max(dtype.size for dtype in dtypes)))


def of_constant(constant: Constant) -> Value:
    def convert(value: ConstantValue) -> Value:
        return tuple(map(convert, value)) if isinstance(value, tuple) else Poly.of(int(value))

    return convert(constant.value) if computes_signed(constant.type) else None


def of_literal(literal: str) -> Poly | None:
    if not (match := _INTEGER.fullmatch(literal.replace("'", ""))):
        return None
    sign, digits = match.groups()
    if re.fullmatch("0[0-9]+", digits):  # octal
        return None
    return Poly.of(int(sign + digits, 0))


def constant_of(value: Value) -> int | None:
    value = as_number(value)
    return value.constant if value else None


def as_number(value: Value) -> Poly | None:
    if isinstance(value, Truth) and (value.holds.dead or value.fails.dead):
        return Poly.of(int(value.fails.dead))
    return value if isinstance(value, Poly) else None


def as_truth(value: Value) -> Truth:
    if isinstance(value, Poly):
        return compare(value, "!=", Poly())
    return value if isinstance(value, Truth) else Truth()


def converted(type_node: Node, value: Value) -> Poly | None:
    """A value as this type holds it. An `int` is trusted with an index, but not with any 64-bit number."""
    number = as_number(value) if holds_indices(type_node) else None
    if number and text(type_node).removeprefix("std::") in ("int", "int32_t"):
        wide = any(symbol.kind == "scalar" and symbol.bits > 32 for symbol in number.symbols)
        return None if wide or any(abs(factor) >= 2**31 for _, factor in number.terms) else number
    return number


def combine(left_value: Value, symbol: str, right_value: Value) -> Value:
    left, right = as_number(left_value), as_number(right_value)
    if left is None or right is None:
        return None
    if symbol in COMPARISONS:
        return compare(left, symbol, right)
    if symbol in _ON_POLYS:
        result = _ON_POLYS[symbol](left, right)
        return result if result.checkable else None
    a, b = left.constant, right.constant
    if symbol == "/" and a is None and b is not None and b > 0 and not left.split()[0]:
        return left.quotient(b)
    if symbol not in _ON_NATURALS or a is None or b is None or a < 0 or b < 0:
        return None
    if (symbol in ("/", "%") and b == 0) or (symbol in ("<<", ">>") and b + a.bit_length() > 31):
        return None
    return Poly.of(_ON_NATURALS[symbol](a, b))

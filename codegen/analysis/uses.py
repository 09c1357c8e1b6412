"""What happens to the object that an expression names. The parser knows no types, so a doubt counts as a reference."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from tree_sitter import Node

from codegen.analysis.source import Source
from codegen.analysis.syntax import PURE_FUNCTIONS, descendants, field, operator, parts, text
from codegen.spec.dtypes import find_dtype

_RETURNS_AN_ARGUMENT = re.compile(r"(::)?(std::)?(min|max|clamp)")


class Use(Enum):
    READ = auto()
    WRITE = auto()
    UPDATE = auto()
    BOUND = auto()  # a reference may be bound to it
    ADDRESS = auto()


class Uses:
    def __init__(self, context: list[Source], type_names: Iterable[str] = (), sinks: Iterable[str] = ()) -> None:
        """`context` is all the user's code that can be reached, and `type_names` are known to be numbers.

        `sinks` are the reductions and atomics, whose functions only read what they are given.
        """
        self._sinks = frozenset(sinks)
        self._foreign = any(source.foreign for source in context)
        self._bound = Use.BOUND if any(source.references for source in context) else Use.READ
        self._declared = frozenset().union(*(source.declared for source in context))
        self._aliases = {text(parts(node)[0]) for source in context for node in source.all("alias_declaration")}
        self._type_names = {"auto", *type_names}
        self._macros = {name for source in context for name in source.macros}
        self._macros_store = any(source.macros_store for source in context)
        self._operators = any(source.has_binding_operator for source in context)

    def of(self, node: Node) -> Use:
        while parent := node.parent:
            match parent.type:
                case "parenthesized_expression" | "comma_expression":
                    pass
                case "conditional_expression" if node != field(parent, "condition"):
                    return self._passed_on(parent)
                case "assignment_expression" if node == field(parent, "left"):
                    return self._after_store(parent, Use.WRITE if operator(parent) == "=" else Use.UPDATE)
                case "update_expression":
                    return self._after_store(parent, Use.UPDATE)
                case "pointer_expression":
                    return Use.ADDRESS if operator(parent) == "&" else Use.READ
                case "cast_expression":
                    return self._cast_to(text(field(parent, "type")))
                case "init_declarator":
                    return self._initialising(parent)
                case "argument_list":
                    return self._as_argument(parent)
                case "initializer_list" | "return_statement":
                    return self._bound
                case "field_expression":
                    part = not self._foreign and text(field(parent, "field")) in {"real", "imag"} - self._declared
                    return Use.READ if part else Use.BOUND
                case "binary_expression" | "assignment_expression" | "subscript_argument_list":
                    extracts = self._foreign and parent.type == "binary_expression" and operator(parent) == ">>"
                    return Use.BOUND if self._operators or (extracts and node == field(parent, "right")) else Use.READ
                case _:
                    return Use.READ
            node = parent
        return Use.READ

    def _is_number(self, spelt: str) -> bool:
        name = " ".join(word for word in spelt.split() if word != "const")
        known = name in self._type_names or find_dtype(name) is not None
        return known and name not in self._declared and name not in self._aliases

    def _passed_on(self, whole: Node) -> Use:
        """Of an operand that an expression may name again."""
        use = self.of(whole)
        return use if use in (Use.READ, Use.ADDRESS) else Use.BOUND

    def _after_store(self, store: Node, use: Use) -> Use:
        """An assignment names its target again, which `&(a(i) = 0)` would let escape."""
        onward = self._passed_on(store)
        return use if onward == Use.READ else onward

    def _cast_to(self, spelt: str) -> Use:
        if self._is_number(spelt):
            return Use.READ
        return Use.ADDRESS if "&" in spelt or self._bound == Use.BOUND else Use.READ

    def _initialising(self, declarator: Node) -> Use:
        if any(node.type == "reference_declarator" for node in descendants(field(declarator, "declarator"))):
            return Use.BOUND
        spelt = text(field(declarator.parent, "type")) if declarator.parent else ""
        return Use.READ if self._is_number(spelt) else Use.BOUND if "::" in spelt else self._bound

    def _as_argument(self, arguments: Node) -> Use:
        call = arguments.parent
        callee = call and call.child_by_field_name("function")
        if call is None or callee is None:
            return self._initialising(call) if call and call.type == "init_declarator" else self._bound
        if callee.type == "field_expression" and re.split(r"\W", text(callee))[0] in self._sinks - self._declared:
            return Use.READ
        name, _, template = text(callee).partition("<")
        if name in self._macros:
            return Use.BOUND if self._macros_store or self._bound == Use.BOUND else self._passed_on(call)
        if name.endswith("_cast"):
            return self._cast_to(template.removesuffix(">"))
        if "&" in template or name.endswith("addressof"):
            return Use.ADDRESS
        standard = "std::" in name or not (self._foreign or name.removeprefix("::") in self._declared)
        if standard and _RETURNS_AN_ARGUMENT.fullmatch(name):
            return self._passed_on(call)
        if (standard and PURE_FUNCTIONS.fullmatch(name)) or self._is_number(name):
            return Use.READ
        return Use.BOUND if "::" in name else self._bound

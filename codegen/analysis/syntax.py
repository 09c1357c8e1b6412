"""The C++ parser, and what can be told from a node's surroundings alone."""

import re
from collections.abc import Iterator
from enum import Enum, auto

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

_CUDA = Language(tree_sitter_cuda.language())

# Functions that take their arguments by value or by const reference, in `std` or bare.
PURE_FUNCTIONS = re.compile(
    r"(::)?(std::)?(min|max|clamp|abs|printf|isnan|isinf|isfinite|signbit|(a?(sin|cos|tan)h?|atan2|r?sqrt|r?cbrt"
    r"|exp(2|10|m1)?|log(2|10|1p)?|pow|hypot|erfc?|[lt]gamma|fabs|fmin|fmax|fmod|fdim|fma|floor|ceil|trunc"
    r"|l*round|l*rint|nearbyint|copysign|ldexp|remainder|(sin|cos)pi|normcdf)f?)"
)
_SIGNED = re.compile(r"(std::)?(auto|int|long|long int|long long|int32_t|int64_t|ptrdiff_t)")


class Unproved(Exception):
    """The parse tree cannot be trusted, or holds something that the analysis does not model."""


class Use(Enum):
    READ = auto()
    WRITE = auto()
    UPDATE = auto()
    BOUND = auto()  # a reference may be bound to it
    ADDRESS = auto()


def parse(source: str) -> Node:
    return Parser(_CUDA).parse(source.encode()).root_node


def text(node: Node) -> str:
    return (node.text or b"").decode()


def field(node: Node, name: str) -> Node:
    if (child := node.child_by_field_name(name)) is None:
        raise Unproved
    return child


def operator(node: Node) -> str:
    spelt = text(field(node, "operator"))
    return {"and": "&&", "or": "||", "not": "!", "not_eq": "!="}.get(spelt, spelt)


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(node.named_children))


def holds_indices(type_node: Node) -> bool:
    """Whether a value of this type computes as a plain signed integer."""
    return _SIGNED.fullmatch(" ".join(text(type_node).split())) is not None


def is_const(declaration: Node) -> bool:
    return any(text(child) in ("const", "constexpr") for child in declaration.children)


def declared_name(declarator: Node) -> Node:
    while not declarator.type.endswith("identifier") and parts(declarator):
        declarator = declarator.child_by_field_name("declarator") or parts(declarator)[-1]
    return declarator


def use_of(node: Node, *, references: bool) -> Use:
    """What happens to the object that `node` names. Without `references`, the code declares none."""
    bound = Use.BOUND if references else Use.READ
    while parent := node.parent:
        match parent.type:
            case "parenthesized_expression" | "comma_expression":
                pass
            case "conditional_expression" if node != field(parent, "condition"):
                use = use_of(parent, references=references)
                return use if use in (Use.READ, Use.ADDRESS) else Use.BOUND
            case "assignment_expression" if node == field(parent, "left"):
                return _after_store(parent, Use.WRITE if operator(parent) == "=" else Use.UPDATE, references)
            case "update_expression":
                return _after_store(parent, Use.UPDATE, references)
            case "pointer_expression":
                return Use.ADDRESS if operator(parent) == "&" else Use.READ
            case "cast_expression":
                return Use.ADDRESS if "&" in text(field(parent, "type")) else Use.READ
            case "init_declarator":
                return Use.BOUND if field(parent, "declarator").type == "reference_declarator" else Use.READ
            case "argument_list":
                return _as_argument(parent, bound)
            case "initializer_list" | "return_statement":
                return bound
            case "field_expression":
                return Use.BOUND
            case _:
                return Use.READ
        node = parent
    return Use.READ


def _after_store(store: Node, use: Use, references: bool) -> Use:
    """An assignment names its target again, which `&(a(i) = 0)` would let escape."""
    onward = use_of(store, references=references)
    return use if onward == Use.READ else Use.ADDRESS if onward == Use.ADDRESS else Use.BOUND


def _as_argument(arguments: Node, bound: Use) -> Use:
    callee = arguments.parent and arguments.parent.child_by_field_name("function")
    if callee is None:
        return bound
    name, _, template = text(callee).partition("<")
    if "&" in template or name.endswith("addressof"):
        return Use.ADDRESS
    if PURE_FUNCTIONS.fullmatch(name) or name == "static_cast" or callee.type == "primitive_type":
        return Use.READ
    return Use.BOUND if "::" in name else bound

"""The C++ parser, and what can be told from a node's surroundings alone."""

import re
from collections.abc import Iterator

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
    while not declarator.type.endswith("identifier"):
        inside = [part for part in parts(declarator) if part.type != "attribute_declaration"]
        if not inside:
            break
        declarator = declarator.child_by_field_name("declarator") or inside[-1]
    return declarator

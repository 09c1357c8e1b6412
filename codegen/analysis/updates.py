"""How a body may use a reduction or an atomic."""

from tree_sitter import Node

from codegen.analysis.syntax import field, operator, text
from codegen.spec.model import Arg

_VERBS: dict[str | None, tuple[str, ...]] = {
    "sum": ("+=", "-=", "++", "--"),
    "product": ("*=",),
    "and": ("&=",),
    "or": ("|=",),
    "reduce": ("combine",),
    **{op: (op,) for op in ("min", "max", "minloc", "maxloc")},
    None: ("add", "min", "max", "exchange", "compare_and_swap", "load", "+=", "-=", "++", "--", "&=", "|=", "^="),
}
_PASSED_ON = (
    "argument_list",
    "init_declarator",
    "lambda_capture_specifier",
    "return_statement",
    "conditional_expression",
)


def _outermost(node: Node) -> Node:
    while node.parent and node.parent.type == "parenthesized_expression":
        node = node.parent
    return node


def _update(node: Node) -> tuple[str, Node] | None:
    """What is done to the element that a node names, and the whole expression that does it."""
    node = _outermost(node)
    if (parent := node.parent) is None:
        return None
    if parent.type == "update_expression" or (parent.type == "assignment_expression" and node == field(parent, "left")):
        return operator(parent), parent
    return (
        (text(field(parent, "field")), parent.parent) if parent.type == "field_expression" and parent.parent else None
    )


def misuse(array: Arg, node: Node) -> tuple[str, str] | None:
    """The cause and the remedy."""
    update, parent, verbs = _update(node), _outermost(node).parent, _VERBS[array.op]
    if update[0] in verbs if update else not parent or parent.type in (*_PASSED_ON, "expression_statement"):
        return None
    element = " ".join(text(node).split())[:60]
    if not array.op:
        return f"'{array.name}' is atomic", f"use {element}.load(), or {', '.join(verbs[:5])}"
    usual = f"{element}.{verbs[0]}(x);" if verbs[0].isalpha() else f"{element} {verbs[0]} x;"
    return f"'{array.name}' is a reduction, which has no value until all points have run", f"only write {usual}"


def consulted(array: Arg, node: Node) -> bool:
    """Whether a value may come out of it."""
    update = _update(node)
    whole = update and _outermost(update[1]).parent
    return not array.op and not (whole and whole.type == "expression_statement")

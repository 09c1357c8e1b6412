"""What a body seems to do to an array whose accesses are unproved. It may order stages, but never speeds them up."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tree_sitter import Node

from codegen.analysis.access import Access, Index
from codegen.analysis.flow import SOMEWHERE
from codegen.analysis.poly import Poly
from codegen.analysis.source import Source
from codegen.analysis.syntax import Unproved, parts, text
from codegen.analysis.uses import Use, Uses
from codegen.spec.model import Arg

_OFFSET = re.compile(r"([A-Za-z_]\w*)([+-][1-9][0-9]{0,3})?")


def guess_accesses(context: list[Source], array: Arg, loops: Sequence[str]) -> list[Access]:
    """`context` ends with the body."""
    uses, found = Uses(context), []
    for call in _calls(context[-1], array.name):
        indices, use = [text(part) for part in parts(parts(call)[1])], Use.BOUND
        with suppress(Unproved, RecursionError):
            use = uses.of(call)
        known = [_index(one, loops) for one in indices] if len(indices) == array.rank else [None] * array.rank
        found.append(_access(array, known, use))
    return (
        found
        if found and not array.combined and not _escapes(context, array.name)
        else [*found, _access(array, [None] * array.rank)]
    )


def only_stored(context: list[Source], name: str) -> bool:
    """Whether no value ever comes out of the array, as with `count(i) += 1;`."""

    def stored(call: Node) -> bool:
        store = call.parent
        changes = store and store.type in ("assignment_expression", "update_expression") and parts(store)[0] == call
        return bool(changes and store and store.parent and store.parent.type == "expression_statement")

    return not _escapes(context, name) and all(map(stored, _calls(context[-1], name)))


def lent_once(context: list[Source], name: str) -> bool:
    """Whether just one element is named, as a function's argument, which is how a function returns several results."""
    calls = list(_calls(context[-1], name))
    lent = len(calls) == 1 and calls[0].parent is not None and calls[0].parent.type == "argument_list"
    return lent and not _escapes(context, name)


def _access(array: Arg, indices: Sequence[Index | None], use: Use = Use.BOUND) -> Access:
    writes, doubtful = array.writable and use != Use.READ, use in (Use.BOUND, Use.ADDRESS)
    return Access(array.name, tuple(indices), use != Use.WRITE, writes, SOMEWHERE, doubtful=writes and doubtful)


def _calls(body: Source, name: str) -> Iterator[Node]:
    return (call for call in body.all("call_expression") if text(parts(call)[0]) == name and parts(call)[1:])


def _asks_for_range(node: Node | None) -> bool:
    return node is not None and node.type == "field_expression" and text(parts(node)[-1]) in ("begin", "end")


def _escapes(context: list[Source], name: str) -> bool:
    """Whether it is named other than to index it, or to ask for its range."""
    named = [node for node in context[-1].all("identifier", "type_identifier") if text(node) == name]
    asked = [node for node in named if _asks_for_range(node.parent)]
    in_macros = any(name in source.macro_words for source in context[:-1])
    return in_macros or len(named) > len(asked) + len(list(_calls(context[-1], name)))


def _index(spelt: str, loops: Sequence[str]) -> Index | None:
    match = _OFFSET.fullmatch("".join(spelt.split()))
    if not match or match[1] not in loops:
        return None
    offset = Poly.of(int(match[2] or 0))
    return Index(((match[1], Poly.of(1)),), offset, offset)

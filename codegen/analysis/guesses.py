"""What a body seems to do to an array whose accesses are unproved. It may order stages, but never speeds them up."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from tree_sitter import Node

from codegen.analysis.access import Access, Index
from codegen.analysis.body import Surroundings, parameters_of
from codegen.analysis.flow import SOMEWHERE, Flow
from codegen.analysis.source import Source
from codegen.analysis.statements import Statements
from codegen.analysis.syntax import Unproved, declared_name, field, is_const, parts, text
from codegen.analysis.uses import Use
from codegen.analysis.values import Scope, Value
from codegen.spec.model import Arg, Kernel, Stage

type _Sighting = tuple[tuple[Index | None, ...], Flow]


class _Guesser(Statements):
    """Follows a body as if its macros were functions."""

    def __init__(self, context: list[Source], scope: Scope) -> None:
        super().__init__(context[-1], scope, context)
        self.context = context
        self.seen: dict[Node, dict[_Sighting, None]] = {}

    @cached_property
    def _changing(self) -> set[str]:
        macros = {name for source in self.context for name in source.macros}
        given = (one for name in macros for call in _calls(self.source, name) for one in parts(parts(call)[1]))
        return super()._changing.union(map(text, given), *(source.macro_words for source in self.context))

    def _statement(self, node: Node) -> None:
        """Skips one that cannot be followed."""
        before = self.scope, self.flow, self._exits
        try:
            super()._statement(node)
        except Unproved:
            self.scope, self.flow, self._exits = before

    def _access(self, node: Node, array: Arg, arguments: list[Value]) -> None:
        if not self.flow.dead:
            indices = self._indices([poly.split() if poly else None for poly in self._polys(arguments)])
            self.seen.setdefault(node, {})[indices, self.flow & SOMEWHERE] = None


def guess_accesses(kernel: Kernel, body: Source, around: Surroundings, stage: Stage, arrays: list[Arg]) -> list[Access]:
    if not arrays:
        return []
    context, scope = [*around.preludes, body], around.scope.new_child(parameters_of(kernel, stage))
    walker, seen, found = _Guesser(context, scope), {}, []
    with suppress(Unproved, RecursionError):
        if not body.root.has_error:
            walker.run(field(parts(body.root)[0], "body"))
            seen = walker.seen
    alone = _Guesser(context, scope.new_child(dict.fromkeys(body.declared)))  # for what the walk did not reach
    for array in arrays:
        calls, anywhere = list(_calls(body, array.name)), ((None,) * array.rank, SOMEWHERE)
        for call in calls:
            use = Use.BOUND
            with suppress(Unproved, RecursionError):
                use = walker.uses.of(call)
            with suppress(Unproved, RecursionError):
                if call not in seen:
                    alone.evaluate(call)
            found += [_access(array, one, use) for one in seen.get(call) or alone.seen.get(call) or [anywhere]]
        if not calls or array.combined or _escapes(context, array.name):
            found.append(_access(array, anywhere, Use.BOUND))
    return found


def only_stored(context: list[Source], name: str) -> bool:
    """Whether no value ever comes out of the array, as with `count(i) += 1;`."""

    def stored(call: Node) -> bool:
        store = call.parent
        changes = store and store.type in ("assignment_expression", "update_expression") and parts(store)[0] == call
        return bool(changes and store and store.parent and store.parent.type == "expression_statement")

    return not _escapes(context, name) and all(map(stored, _calls(context[-1], name)))


def lent_once(context: list[Source], name: str) -> bool:
    """Whether just one element is named, and given to a function to change: how a function returns several results."""
    calls = list(_calls(context[-1], name))
    arguments = calls[0].parent if len(calls) == 1 else None
    if not arguments or arguments.type != "argument_list" or not arguments.parent or _escapes(context, name):
        return False
    callee, place = text(parts(arguments.parent)[0]).rpartition("::")[2], parts(arguments).index(calls[0])
    functions = (one for source in context for one in source.all("function_declarator"))
    lists = [parts(field(one, "parameters")) for one in functions if text(declared_name(one)) == callee]
    takers = [parameters[place] for parameters in lists if place < len(parameters)]
    return bool(takers) and all(text(one).count("&") == 1 and not is_const(one) for one in takers)


def _access(array: Arg, sighting: _Sighting, use: Use) -> Access:
    indices, flow = sighting
    writes, doubtful = array.writable and use != Use.READ, use in (Use.BOUND, Use.ADDRESS)
    return Access(array.name, indices, use != Use.WRITE, writes, flow, doubtful=writes and doubtful)


def _calls(body: Source, name: str) -> Iterator[Node]:
    return (call for call in body.all("call_expression") if text(parts(call)[0]) == name and parts(call)[1:])


def _asks_for_range(node: Node | None) -> bool:
    return node is not None and node.type == "field_expression" and text(parts(node)[-1]) in ("begin", "end")


def _escapes(context: list[Source], name: str) -> bool:
    """Whether it is named other than to index it, or to ask for its range."""
    named = [node for node in context[-1].all("identifier", "type_identifier") if text(node) == name]
    asked = [node for node in named if _asks_for_range(node.parent)]
    in_macros = any(name in source.macro_words for source in context)
    return in_macros or len(named) > len(asked) + len(list(_calls(context[-1], name)))

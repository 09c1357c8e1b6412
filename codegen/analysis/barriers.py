"""Finds a barrier or a shuffle that only some threads may reach.

Each value and each place gets a Spread: among which threads it may differ. Spreads only grow, so the body is walked
until none does. Lambdas and the prelude's functions are followed into.
"""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from tree_sitter import Node

from codegen.analysis.source import Source
from codegen.analysis.syntax import Unproved, Use, declared_name, descendants, field, is_const, parts, text, use_of
from codegen.errors import SpecError

_MAX_STEPS = 200_000
_BARRIER = re.compile(r"\b(__syncthreads\w*|team\s*\.\s*(barrier|sum|min|max|reduce))\b")
_OWN = re.compile(r"\b(threadIdx|clock(64)?|atomic[A-Z]\w*|__shfl\w*|__(ballot|any|all|activemask|lane_id)\w*)\b")
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement", "switch_statement")


class Spread(IntEnum):
    NONE = 0
    WARPS = 1
    THREADS = 2


# For each of a team's functions: the spread that the place of a call may have, and that of its result.
_TEAM = {
    **dict.fromkeys(("barrier", "sum", "min", "max", "reduce"), (Spread.NONE, Spread.NONE)),
    **dict.fromkeys(("warp_barrier", "warp_sum", "warp_min", "warp_max", "warp_reduce"), (Spread.WARPS, Spread.WARPS)),
    **dict.fromkeys(("shuffle", "shuffle_up", "shuffle_down", "shuffle_xor"), (Spread.WARPS, Spread.THREADS)),
    **dict.fromkeys(("size", "lanes", "warps"), (Spread.THREADS, Spread.NONE)),
    "warp": (Spread.THREADS, Spread.WARPS),
}


@dataclass(frozen=True)
class Inner:
    """An inner loop of a team, under its policy."""

    name: str
    policy: str
    index: Spread
    all_take_part: bool  # in each trip, whatever the length
    syncable: bool
    rivals: frozenset[str]  # the inner loops that count some of the same threads
    length: Spread = Spread.NONE


class _Cause(NamedTuple):
    """Why only some threads may be at a place."""

    spread: Spread = Spread.NONE
    what: str = ""
    remedy: str = ""


@dataclass(frozen=True)
class _Function:
    node: Node
    source: Source
    scope: "_Scope"


class _Team: ...


_Key: TypeAlias = tuple[int, ...]  # of a variable or a loop: the calls that lead to its node, then that
_Value: TypeAlias = "Spread | Inner | _Function | _Team"
_Scope: TypeAlias = "ChainMap[str, _Key | Inner | _Function | _Team]"


def check_barriers(body: Source, preludes: list[Source], inner: Mapping[str, Inner]) -> None:
    """Without inner loops, the kernel is no team's and may have no barrier at all."""
    if body.root.has_error or not (inner or any(_BARRIER.search(one.code.text) for one in (body, *preludes))):
        return
    walker = _Walker(body, preludes, inner)
    with suppress(Unproved, RecursionError):
        while walker.walk():
            pass


class _Walker:
    def __init__(self, body: Source, preludes: list[Source], inner: Mapping[str, Inner]) -> None:
        self.source, self.inner, self.steps = body, inner, 0
        self.scope: _Scope = ChainMap({"team": _Team(), **inner} if inner else {})
        self.functions: dict[str, list[_Function]] = {}
        self.macros: dict[str, str] = {}
        for source in (*preludes, body):
            self.macros |= {text(parts(n)[0]): text(n) for n in source.all("preproc_def", "preproc_function_def")}
            for node in source.all("function_definition") if source is not body else ():
                self.functions.setdefault(text(declared_name(node)), []).append(_Function(node, source, ChainMap()))
        self.variables: dict[_Key, Spread] = {}
        self.cut_short: dict[_Key, _Cause] = {}  # loops that some threads leave before others
        self.path: _Key = ()
        self.loops: list[Node] = []
        self.open: list[Inner] = []
        self.condition = self.returned = self.continued = _Cause()
        self.result = Spread.NONE

    def walk(self) -> bool:
        """Returns whether it learnt anything."""
        before = dict(self.variables), dict(self.cut_short)
        self.returned = _Cause()
        self.spread(field(parts(self.source.root)[0], "body"))
        return before != (self.variables, self.cut_short)

    @property
    def here(self) -> _Cause:
        return _worst(self.condition, self.returned, self.continued)

    def refuse(self, node: Node, cause: str, remedy: str) -> SpecError:
        return SpecError(self.source.code.place.below(node.start_point[0]), cause, remedy)

    def cause(self, spread: Spread, node: Node, what: str, remedy: str) -> _Cause:
        return _Cause(spread, f"{what} on line {self.source.code.place.line + node.start_point[0]}", remedy)

    @contextmanager
    def under(self, cause: _Cause) -> Iterator[None]:
        before = self.condition, self.scope
        self.condition, self.scope = _worst(self.condition, cause), self.scope.new_child()
        yield
        self.condition, self.scope = before

    def test(self, node: Node | None) -> _Cause:
        remedy = "move it out, or make the condition the same for all"
        return self.cause(self.spread(node), node, "the condition", remedy) if node else _Cause()

    def spread(self, node: Node) -> Spread:
        """Of a value that goes to code that is not followed, which may call a lambda from any thread."""
        value = self.value(node)
        if isinstance(value, _Function):
            return self.invoke(value, node, None)
        return value if isinstance(value, Spread) else Spread.THREADS

    def widest(self, nodes: list[Node]) -> Spread:
        return max(map(self.spread, nodes), default=Spread.NONE)

    def value(self, node: Node) -> _Value:
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise Unproved
        match node.type:
            case "identifier" | "type_identifier":
                return self.name(node)
            case "lambda_expression":
                return _Function(node, self.source, self.scope)
            case "call_expression":
                return self.call(node)
            case "declaration":
                for declarator in node.children_by_field_name("declarator"):
                    initial = declarator.child_by_field_name("value")
                    target = field(declarator, "declarator") if initial else declarator
                    self.bind(target, self.value(initial) if initial else Spread.NONE)
                    if initial and target.type == "reference_declarator" and not is_const(node):
                        self.assign(initial, Spread.THREADS)
            case "assignment_expression" | "update_expression":
                return self.assign(parts(node)[0], self.widest(parts(node)))
            case "if_statement" | "conditional_expression":
                return self.branch(field(node, "condition"), parts(node))
            case "binary_expression" if text(field(node, "operator")) in ("&&", "||", "and", "or"):
                return self.branch(field(node, "left"), parts(node))
            case "return_statement" | "goto_statement" | "break_statement" | "continue_statement":
                self.jump(node)
            case "compound_statement":
                with self.under(_Cause()):
                    self.widest(parts(node))
            case kind if kind in _LOOPS:
                self.loop(node)
            case kind if not kind.startswith(("preproc_def", "preproc_function_def")):
                return self.widest(parts(node))
        return Spread.NONE

    def name(self, node: Node) -> _Value:
        known = self.scope.get(text(node))
        if isinstance(known, tuple):
            if use_of(node, references=False) == Use.ADDRESS:
                self.assign(node, Spread.THREADS)
            return self.variables[known]
        if known:
            return known
        spelt = self.macros.get(text(node), text(node))
        if _BARRIER.search(spelt):
            self.meet(node, text(node), Spread.NONE)
        return Spread.THREADS if _OWN.search(spelt) else Spread.NONE

    def bind(self, declarator: Node, value: _Value) -> None:
        pairs = [node for node in descendants(declarator) if node.type == "structured_binding_declarator"]
        for name in parts(pairs[0]) if pairs else [declared_name(declarator)]:
            if isinstance(value, Spread):
                self.scope[text(name)] = key = (*self.path, name.id)
                self.variables[key] = max(self.variables.get(key, value), value)
            else:
                self.scope[text(name)] = value

    def assign(self, target: Node, spread: Spread) -> Spread:
        while target.type.endswith("_expression") and target.type != "call_expression":
            target = parts(target)[0]
        if isinstance(key := self.scope.get(text(target)), tuple):
            self.variables[key] = max(self.variables[key], spread, self.here.spread)
        return spread

    def branch(self, condition: Node, pieces: list[Node]) -> Spread:
        with self.under(_Cause()):
            cause = self.test(condition)
            with self.under(cause):
                return max(cause.spread, self.widest([piece for piece in pieces if piece != condition]))

    def jump(self, node: Node) -> None:
        self.result = max(self.result, self.widest(parts(node)), self.here.spread if parts(node) else Spread.NONE)
        word = node.type.removesuffix("_statement")
        cause = self.cause(self.here.spread, node, f"the {word}", "guard the work with `if` instead")
        if word == "continue":
            self.continued = _worst(self.continued, cause)
            return
        for loop in self.loops[-1:] if word == "break" else self.loops:
            self.cut_short[*self.path, loop.id] = _worst(self.cut_short.get((*self.path, loop.id), cause), cause)
        if word != "break":
            self.returned = _worst(self.returned, cause)

    def loop(self, node: Node) -> None:
        continued, opened = self.continued, self.open
        with self.under(_Cause()):
            self.widest(node.children_by_field_name("initializer"))
            cause = self.range_of(node) if node.type == "for_range_loop" else _Cause()
            with self.under(_worst(cause, self.cut_short.get((*self.path, node.id), cause))):
                cause = self.test(node.child_by_field_name("condition"))
                with self.under(cause):
                    self.loops.append(node)
                    self.spread(field(node, "body"))
                    self.loops.pop()
                    if node.type != "switch_statement":
                        self.continued = continued
                    self.widest(node.children_by_field_name("update"))
                    self.test(node.child_by_field_name("condition"))  # now that some may have left
        self.open = opened

    def range_of(self, loop: Node) -> _Cause:
        declarator, inner = field(loop, "declarator"), self.value(field(loop, "right"))
        if not isinstance(inner, Inner):
            self.bind(declarator, inner if isinstance(inner, Spread) else Spread.THREADS)
            return _Cause()
        if outer := next((outer for outer in self.open if outer.name in inner.rivals), None):
            cause = f"'{inner.name}' is nested in '{outer.name}', and both count the same threads"
            raise self.refuse(loop, cause, "give them different axes, or make one a plain loop")
        if inner.syncable != any(n.type == "structured_binding_declarator" for n in descendants(declarator)):
            wanted = "auto [index, active]" if inner.syncable else "int index"
            cause = f"this loop does not fit the policy of '{inner.name}', {inner.policy}"
            raise self.refuse(loop, cause, f"write for ({wanted} : {inner.name}(...))")
        self.open = [*self.open, inner]
        self.bind(declarator, max(inner.index, inner.length))
        if inner.length or inner.all_take_part:
            spread = inner.length if inner.all_take_part else max(inner.index, inner.length)
            return self.cause(spread, loop, f"the range of '{inner.name}'", "make the range the same for all")
        remedy = "move it out of the loop, or use a syncable or unchecked policy"
        return self.cause(inner.index, loop, f"the policy {inner.policy} of '{inner.name}'", remedy)

    def meet(self, node: Node, what: str, allowed: Spread) -> None:
        if not self.inner:
            remedy = 'make it a team kernel, with a line such as team = ["threads"]'
            raise self.refuse(node, f"{what} needs a team, but here each point runs on its own", remedy)
        if self.here.spread > allowed:
            who = "lanes of a warp" if allowed else "threads of a team"
            raise self.refuse(node, f"some {who} may miss {what}, because of {self.here.what}", self.here.remedy)

    def call(self, node: Node) -> _Value:
        function, given = field(node, "function"), parts(field(node, "arguments"))
        method = function.type == "field_expression"
        callee = self.value(field(function, "argument") if method else function)
        name = re.findall(r"\w+", text(field(function, "field") if method else function).partition("<")[0])[-1:]
        if isinstance(callee, _Team) and name:
            self.widest(given)
            allowed, result = _TEAM.get(name[0], (Spread.THREADS, Spread.THREADS))
            self.meet(node, f"team.{name[0]}()", allowed)
            has_width = name[0].startswith("warp_") and len(given) > 1 + (name[0] == "warp_reduce")
            return Spread.THREADS if has_width else result
        if isinstance(callee, Inner):
            return replace(callee, length=self.widest(given))
        known = [callee] if isinstance(callee, _Function) else self.functions.get("".join(name), [])
        if known:
            values = [self.value(argument) for argument in given]
            spreads = [self.invoke(one, node, values) for one in known] + [v for v in values if isinstance(v, Spread)]
        else:
            spreads = [self.widest(given)]
        spread = max(*spreads, callee if isinstance(callee, Spread) else Spread.NONE)
        if method:
            self.assign(field(function, "argument"), spread)
        elif name == ["swap"]:
            for argument in given:
                self.assign(argument, spread)
        return spread

    def invoke(self, function: _Function, call: Node, values: list[_Value] | None) -> Spread:
        if call.id in self.path:
            return Spread.NONE
        heads = function.node.children_by_field_name("declarator")
        lists = [node for head in heads for node in descendants(head) if node.type == "parameter_list"]
        saved = self.source, self.scope, self.path, self.loops, self.returned, self.continued, self.result
        self.source, self.scope, self.path = function.source, function.scope.new_child(), (*self.path, call.id)
        self.loops, self.result = [], Spread.NONE
        references = {}
        for number, parameter in enumerate(parts(lists[0]) if lists else ()):
            if declarator := parameter.child_by_field_name("declarator"):
                self.bind(declarator, values[number] if values and number < len(values) else Spread.THREADS)
                key = self.scope[text(declared_name(declarator))]
                if declarator.type == "reference_declarator" and isinstance(key, tuple) and not is_const(parameter):
                    references[number] = key
        self.widest(function.node.children_by_field_name("body"))
        result = self.result
        self.source, self.scope, self.path, self.loops, self.returned, self.continued, self.result = saved
        for number, argument in enumerate(parts(field(call, "arguments")) if values else ()):
            if number in references:
                self.assign(argument, self.variables[references[number]])
        return result


def _worst(*causes: _Cause) -> _Cause:
    return max(causes, key=lambda cause: cause.spread)

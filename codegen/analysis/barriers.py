"""Finds a barrier or a shuffle that only some threads may reach.

Each value and each place gets a Spread: among which threads it may differ. What reaches the start of a loop only
grows, so the body is walked until nothing does. Lambdas and the prelude's functions are followed into.
"""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from tree_sitter import Node

from codegen.analysis.source import Source
from codegen.analysis.spread import BARRIERS, OWN_VALUES, TEAM_FUNCTIONS, Cause, Inner, Spread, has_width, worst
from codegen.analysis.syntax import Unproved, declared_name, descendants, field, is_const, parts, text
from codegen.analysis.uses import Use, Uses
from codegen.errors import SpecError

_MAX_STEPS = 200_000
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement", "switch_statement")


@dataclass(frozen=True)
class _Function:
    node: Node
    source: Source
    scope: _Scope


class _Team: ...


type _Key = tuple[int, ...]  # of a variable or a loop: the calls that lead to its node, then that
type _State = dict[_Key, Spread]
type _Value = Spread | Inner | _Function | _Team
type _Scope = ChainMap[str, _Key | Inner | _Function | _Team]


def check_barriers(body: Source, preludes: list[Source], inner: Mapping[str, Inner]) -> None:
    """Without inner loops, the kernel is no team's and may have no barrier at all."""
    if body.root.has_error or not (inner or any(BARRIERS.search(one.code.text) for one in (body, *preludes))):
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
        self.uses = Uses([])
        self.variables: _State = {}
        self.jumped: _State = {}  # at the jumps out of the loop or function at hand
        self.looped: dict[_Key, _State] = {}  # at the end of each loop's body
        self.aliased: set[_Key] = set()
        self.cut_short: dict[_Key, Cause] = {}  # loops that some threads leave before others
        self.path: _Key = ()
        self.loops: list[Node] = []
        self.open: list[Inner] = []
        self.condition = self.returned = self.continued = Cause()
        self.result = Spread.NONE

    def walk(self) -> bool:
        """Returns whether it learnt anything."""
        before = dict(self.looped), dict(self.cut_short), set(self.aliased)
        self.variables, self.jumped, self.returned = {}, {}, Cause()
        self.spread(field(parts(self.source.root)[0], "body"))
        return before != (self.looped, self.cut_short, self.aliased)

    def join(self, other: _State) -> None:
        """Control may also have come here with these variables."""
        self.variables = _joined(self.variables, other)

    @property
    def here(self) -> Cause:
        return worst(self.condition, self.returned, self.continued)

    def refuse(self, node: Node, cause: str, remedy: str) -> SpecError:
        return SpecError(self.source.place_of(node), cause, remedy)

    def cause(self, spread: Spread, node: Node, what: str, remedy: str) -> Cause:
        return Cause(spread, f"{what} on line {self.source.place_of(node).line}", remedy)

    @contextmanager
    def under(self, cause: Cause) -> Iterator[None]:
        before = self.condition, self.scope
        self.condition, self.scope = worst(self.condition, cause), self.scope.new_child()
        yield
        self.condition, self.scope = before

    def test(self, node: Node | None) -> Cause:
        remedy = "move it out, or test only what all of them agree on"
        return self.cause(self.spread(node), node, "the condition", remedy) if node else Cause()

    def spread(self, node: Node) -> Spread:
        """Of a value that goes to code that is not followed, which may call a lambda from any thread."""
        value = self.value(node)
        if isinstance(value, _Function):
            before = dict(self.variables)
            spread = self.invoke(value, node, None)
            self.join(before)
            return spread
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
                return self.declare(node)
            case "assignment_expression" | "update_expression":
                whole = node.type == "assignment_expression" and text(field(node, "operator")) == "="
                whole &= parts(node)[0].type == "identifier"
                return self.assign(parts(node)[0], self.widest(parts(node)[whole:]), whole=whole)
            case "if_statement" | "conditional_expression":
                return self.branch(field(node, "condition"), parts(node))
            case "binary_expression" if text(field(node, "operator")) in ("&&", "||", "and", "or"):
                return self.branch(field(node, "left"), parts(node))
            case "return_statement" | "goto_statement" | "break_statement" | "continue_statement":
                self.jump(node)
            case "compound_statement":
                with self.under(Cause()):
                    self.widest(parts(node))
            case kind if kind in _LOOPS:
                self.loop(node)
            case kind if not kind.startswith(("preproc_def", "preproc_function_def", "sizeof", "alignof", "decltype")):
                return self.widest(parts(node))
        return Spread.NONE

    def name(self, node: Node) -> _Value:
        known = self.scope.get(text(node))
        if isinstance(known, tuple):
            if self.uses.of(node) == Use.ADDRESS:
                self.aliased.add(known)
            return Spread.THREADS if known in self.aliased else self.variables[known]
        if known:
            return known
        spelt = self.expanded(text(node), frozenset())
        if BARRIERS.search(spelt):
            self.meet(node, text(node), Spread.NONE)
        return Spread.THREADS if OWN_VALUES.search(spelt) else Spread.NONE

    def expanded(self, word: str, inside: frozenset[str]) -> str:
        self.steps += 1
        if word not in self.macros or word in inside or self.steps > _MAX_STEPS:
            return word
        return re.sub(r"\w+", lambda found: self.expanded(found[0], inside | {word}), self.macros[word])

    def declare(self, node: Node) -> Spread:
        """One that is a condition has its value beside its declarator."""
        value: _Value = Spread.NONE
        for declarator in node.children_by_field_name("declarator"):
            initial = declarator.child_by_field_name("value") or node.child_by_field_name("value")
            target = field(declarator, "declarator") if declarator.type == "init_declarator" else declarator
            value = self.value(initial) if initial else Spread.NONE
            if initial:
                self.alias(node, target, initial)
            self.bind(target, value)
        return value if isinstance(value, Spread) else Spread.NONE

    def alias(self, declaration: Node, declarator: Node, source: Node) -> None:
        if declarator.type == "reference_declarator" and not is_const(declaration) and (key := self.root(source)):
            self.aliased.add(key)

    def bind(self, declarator: Node, value: _Value) -> None:
        pairs = [node for node in descendants(declarator) if node.type == "structured_binding_declarator"]
        for name in parts(pairs[0]) if pairs else [declared_name(declarator)]:
            if isinstance(value, Spread):
                self.scope[text(name)] = key = (*self.path, name.id)
                self.variables[key] = value
            else:
                self.scope[text(name)] = value

    def root(self, target: Node) -> _Key | None:
        """The variable that an expression is a part of."""
        while target.type.endswith("_expression") and target.type != "call_expression":
            target = parts(target)[0]
        return key if isinstance(key := self.scope.get(text(target)), tuple) else None

    def assign(self, target: Node, spread: Spread, *, whole: bool = False) -> Spread:
        if key := self.root(target):
            self.variables[key] = max(Spread.NONE if whole else self.variables[key], spread, self.here.spread)
        return spread

    def either(self, pieces: list[Node]) -> Spread:
        """Runs each, though it may be skipped."""
        spread = Spread.NONE
        for piece in pieces:
            before = dict(self.variables)
            spread = max(spread, self.spread(piece))
            self.join(before)
        return spread

    def branch(self, condition: Node, pieces: list[Node]) -> Spread:
        with self.under(Cause()):
            cause = self.test(condition)
            with self.under(cause):
                return max(cause.spread, self.either([piece for piece in pieces if piece != condition]))

    def jump(self, node: Node) -> None:
        self.result = max(self.result, self.widest(parts(node)), self.here.spread if parts(node) else Spread.NONE)
        self.jumped = _joined(self.jumped, self.variables)
        word = node.type.removesuffix("_statement")
        cause = self.cause(self.here.spread, node, f"the {word}", "guard the work with `if` instead")
        if word == "continue":
            self.continued = worst(self.continued, cause)
            return
        for loop in self.loops[-1:] if word == "break" else self.loops:
            self.cut((*self.path, loop.id), cause)
        if word != "break":
            self.returned = worst(self.returned, cause)

    def cut(self, loop: _Key, cause: Cause) -> Cause:
        self.cut_short[loop] = worst(self.cut_short.get(loop, cause), cause)
        return self.cut_short[loop]

    def loop(self, node: Node) -> None:
        continued, opened, jumped, key = self.continued, self.open, self.jumped, (*self.path, node.id)
        condition, body = node.child_by_field_name("condition"), field(node, "body")
        with self.under(Cause()):
            self.widest(node.children_by_field_name("initializer"))
            self.join(self.looped.get(key, {}))
            cause = self.range_of(node) if node.type == "for_range_loop" else Cause()
            with (
                self.under(self.cut(key, cause)),
                self.under(self.test(None if node.type == "do_statement" else condition)),
            ):
                start, self.jumped, self.loops = dict(self.variables), {}, [*self.loops, node]
                if node.type == "switch_statement":
                    self.either(parts(body))
                else:
                    self.spread(body)
                    self.continued = continued
                self.join(self.jumped)
                self.widest(node.children_by_field_name("update"))
                if node.type != "switch_statement":
                    self.cut(key, self.test(condition))
                    self.looped[key] = _joined(self.looped.get(key, {}), self.variables)
        self.join(self.jumped if node.type == "do_statement" else _joined(start, self.jumped))
        self.open, self.jumped, self.loops = opened, _joined(jumped, self.jumped), self.loops[:-1]

    def range_of(self, loop: Node) -> Cause:
        declarator, inner = field(loop, "declarator"), self.value(field(loop, "right"))
        if not isinstance(inner, Inner):
            self.alias(loop, declarator, field(loop, "right"))
            self.bind(declarator, inner if isinstance(inner, Spread) else Spread.THREADS)
            return Cause()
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
            remedy = self.here.remedy + ", such as team.warp()" * (allowed and "agree" in self.here.remedy)
            raise self.refuse(node, f"some {who} may miss {what}, because of {self.here.what}", remedy)

    def call(self, node: Node) -> _Value:
        function, given = field(node, "function"), parts(field(node, "arguments"))
        method = function.type == "field_expression"
        callee = self.value(field(function, "argument") if method else function)
        name = re.findall(r"\w+", text(field(function, "field") if method else function).partition("<")[0])[-1:]
        if isinstance(callee, _Team) and name:
            return self.team_call(node, name[0], [self.spread(argument) for argument in given])
        if isinstance(callee, Inner):
            return replace(callee, length=self.widest(given))
        known = [callee] if isinstance(callee, _Function) else self.functions.get("".join(name), [])
        if not known and any(isinstance(self.scope.get(text(argument)), _Team) for argument in given):
            known = self.functions.get("operator()", [])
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

    def team_call(self, node: Node, name: str, given: list[Spread]) -> Spread:
        allowed, result = TEAM_FUNCTIONS.get(name, (Spread.THREADS, Spread.THREADS))
        self.meet(node, f"team.{name}()", allowed)
        if has_width(name, len(given)):
            return Spread.THREADS
        return max([result, *given[1:]]) if name == "shuffle" else result

    def invoke(self, function: _Function, call: Node, values: list[_Value] | None) -> Spread:
        if call.id in self.path:
            return Spread.NONE
        heads = function.node.children_by_field_name("declarator")
        lists = [node for head in heads for node in descendants(head) if node.type == "parameter_list"]
        saved = self.source, self.scope, self.path, self.loops, self.returned, self.continued, self.result
        self.source, self.scope, self.path = function.source, function.scope.new_child(), (*self.path, call.id)
        jumped, self.jumped, self.loops, self.result = self.jumped, {}, [], Spread.NONE
        references = {}
        for number, parameter in enumerate(parts(lists[0]) if lists else ()):
            if declarator := parameter.child_by_field_name("declarator"):
                self.bind(declarator, values[number] if values and number < len(values) else Spread.THREADS)
                key = self.scope[text(declared_name(declarator))]
                if declarator.type == "reference_declarator" and isinstance(key, tuple) and not is_const(parameter):
                    references[number] = key
        self.widest(function.node.children_by_field_name("body"))
        self.join(self.jumped)
        result, self.jumped = self.result, jumped
        self.source, self.scope, self.path, self.loops, self.returned, self.continued, self.result = saved
        for number, argument in enumerate(parts(field(call, "arguments")) if values else ()):
            if number in references:
                self.assign(argument, self.variables[references[number]])
        return result


def _joined(one: _State, other: _State) -> _State:
    return one | {key: max(spread, one.get(key, spread)) for key, spread in other.items()}

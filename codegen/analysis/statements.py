"""Follows a body's statements: conditions narrow the points, and constant loops are run through."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from codegen.analysis.expressions import Expressions
from codegen.analysis.flow import EVERYWHERE, NOWHERE, SOMEWHERE, Flow, Truth, compare
from codegen.analysis.poly import Poly, Symbol, tile_measured_by
from codegen.analysis.source import Source
from codegen.analysis.syntax import (
    Unproved,
    declared_name,
    descendants,
    field,
    holds_indices,
    is_const,
    operator,
    parts,
    text,
)
from codegen.analysis.uses import Use
from codegen.analysis.values import (
    Closure,
    InnerLoop,
    Scope,
    Value,
    as_number,
    as_truth,
    combine,
    constant_of,
    converted,
)
from codegen.spec.model import Arg

_MAX_TRIPS = 64
_HARMLESS = ("alias_declaration", "type_definition", "static_assert_declaration")


@dataclass
class _Exits:
    """The points that have left a stretch of code early."""

    returned: bool = False
    broke: Flow = NOWHERE
    continued: Flow = NOWHERE


class Statements(Expressions):
    def __init__(self, source: Source, scope: Scope, context: list[Source], type_names: Iterable[str] = ()) -> None:
        super().__init__(source, scope, context, type_names)
        self.long_loops = False
        self._exits = _Exits()
        self._jumps = 0  # how many returns, breaks and continues have left the statement at hand

    def run(self, block: Node) -> None:
        self._exits = _Exits()
        self._statement(block)

    @cached_property
    def _changing(self) -> set[str]:
        """The names of variables that may change, other than a `for` loop's counter in its last clause."""
        loops = self.source.all("for_statement")
        counting = {parts(field(loop, "update"))[0].id for loop in loops if _counter(loop)}
        return {
            text(node)
            for node in self.source.all("identifier")
            if node.id not in counting and self.use(node) != Use.READ
        }

    @contextmanager
    def _inside(self, scope: Scope) -> Iterator[None]:
        before, self.scope = self.scope, scope.new_child()
        yield
        self.scope = before

    def _statement(self, node: Node) -> None:
        self.step()
        match node.type:
            case "declaration":
                self.declare(node)
            case "expression_statement":
                for part in parts(node):
                    self.value(part)
            case "return_statement" | "break_statement" | "continue_statement":
                self._jump(node)
            case "preproc_call" if text(node).split()[:2] == ["#pragma", "unroll"]:
                pass
            case kind if kind not in _HARMLESS:
                with self._inside(self.scope):
                    self._compound(node)

    def _compound(self, node: Node) -> None:
        match node.type:
            case "compound_statement" | "else_clause":
                for part in parts(node):
                    self._statement(part)
            case "if_statement":
                self._if(node)
            case "for_statement" | "for_range_loop" | "while_statement" | "do_statement" | "switch_statement":
                self._loop(node)
            case _:
                raise Unproved

    def _jump(self, node: Node) -> None:
        for part in parts(node):
            self.value(part)
        if not self.flow.dead:
            self._jumps += 1
            if node.type == "return_statement":
                self._exits.returned = True
            elif node.type == "break_statement":
                self._exits.broke |= self.flow
            else:
                self._exits.continued |= self.flow
        self.flow = NOWHERE

    def _condition(self, clause: Node) -> Truth:
        if clause.type != "condition_clause":
            return as_truth(self.value(clause))
        if initializer := clause.child_by_field_name("initializer"):
            self._statement(parts(initializer)[0])
        return as_truth(self.value(field(clause, "value")))

    def _if(self, node: Node) -> None:
        truth = self._condition(field(node, "condition"))
        before, jumps, after = self.flow, self._jumps, NOWHERE
        for name, flow in (("consequence", truth.holds), ("alternative", truth.fails)):
            self.flow = before & flow
            if branch := node.child_by_field_name(name):
                with self._inside(self.scope):
                    self._statement(branch)
            after |= self.flow
        self.flow = before if self._jumps == jumps else after

    def declare(self, node: Node) -> None:
        for declarator in node.children_by_field_name("declarator"):
            initial = declarator.child_by_field_name("value")
            target = field(declarator, "declarator") if initial else declarator
            self._bind(node, target, None)  # the name is in scope in its own initializer
            if initial:
                kept = initial.type == "lambda_expression" and text(field(node, "type")) == "auto"
                self._bind(node, target, self.evaluate(initial) if kept else self.value(initial))

    def _bind(self, declaration: Node, declarator: Node, value: Value) -> None:
        for node in descendants(declarator):
            if node.type == "function_declarator":  # more likely `x * u(i);` than a local prototype
                raise Unproved
            if node.type == "structured_binding_declarator":
                for part in parts(node):
                    self._bind(declaration, part, None)
        name = text(declared_name(declarator))
        if isinstance(self.scope.get(name), Arg):
            raise Unproved
        self.scope[name] = value if isinstance(value, Closure) else self._held(declaration, declarator, value)

    def _held(self, declaration: Node, declarator: Node, value: Value) -> Value:
        """What a variable is known to hold for as long as it lives."""
        type_node, fixed = field(declaration, "type"), is_const(declaration)
        if declarator.type == "array_declarator":
            return value if fixed and holds_indices(type_node) and isinstance(value, tuple) else None
        if declarator.type != "identifier" or (not fixed and text(declarator) in self._changing):
            return None
        if "static" in map(text, declaration.children) and constant_of(value) is None:
            return None
        if isinstance(value, tuple) and len(value) == 1 and text(type_node) != "auto":
            value = value[0]
        if text(type_node) == "bool" or (text(type_node) == "auto" and isinstance(value, Truth)):
            return as_truth(value)
        return converted(type_node, value)

    def invoke(self, closure: Closure, arguments: list[Value] | None) -> Value:
        captures = parts(field(closure.node, "captures"))
        if any(capture.type not in ("identifier", "lambda_default_capture") for capture in captures):
            raise Unproved
        head = closure.node.child_by_field_name("declarator")
        parameters = parts(field(head, "parameters")) if head else []
        statements = parts(field(closure.node, "body"))
        saved, result = (self._exits, self._jumps), None
        with self._inside(closure.scope), self.only(SOMEWHERE if arguments is None else EVERYWHERE):
            for number, parameter in enumerate(parameters):
                if parameter.type != "parameter_declaration":
                    raise Unproved
                if declarator := parameter.child_by_field_name("declarator"):
                    given = arguments[number] if arguments and number < len(arguments) else None
                    self._bind(parameter, declarator, given)
            if [node.type for node in statements] == ["return_statement"] and parts(statements[0]):
                result = self.value(parts(statements[0])[0])
            else:
                self.run(field(closure.node, "body"))
        self._exits, self._jumps = saved
        return None if head and "->" in text(head) else result

    def _loop(self, node: Node) -> None:
        before, jumps, outer = self.flow, self._jumps, self._exits
        self._exits = exits = _Exits()
        if initializer := node.child_by_field_name("initializer"):
            if initializer.type == "declaration":
                self.declare(initializer)
            else:
                self.value(initializer)
        name = _counter(node) if node.type == "for_statement" else None
        start = as_number(self.scope[name]) if name else None
        if not (self._counted(node) if node.type == "for_statement" else self._shared_out(node)):
            if name:  # where it started still tells how its accesses move from thread to thread
                self.scope[name] = combine(start, "+", Poly.of(Symbol("opaque", name, self.steps + 1)))
            self._uncounted(node)
        self._exits = outer
        outer.returned |= exits.returned
        escaped = exits.returned
        if node.type == "switch_statement" and not exits.continued.dead:
            outer.continued |= SOMEWHERE
            escaped = True
        self._jumps = jumps + escaped
        self.flow = self.flow | exits.broke if escaped else before

    def _counted(self, node: Node) -> bool:
        """Runs `for (int q = a; q < b; ++q)`, trip by trip if they are few, else once for the whole range."""
        name, test = _counter(node), node.child_by_field_name("condition")
        if name is None or test is None or test.type != "binary_expression" or text(field(test, "left")) != name:
            return False
        update = field(node, "update")
        first, relation = as_number(self.scope[name]), operator(test)
        self.scope[name] = None
        size = 1 if update.type == "update_expression" else constant_of(self.value(field(update, "right")))
        limit = as_number(self.value(field(test, "right")))
        sign = 1 if "+" in operator(update) else -1
        if not first or not limit or not size or size < 0 or relation.rstrip("=") != "<>"[sign < 0]:
            return False
        last = limit if relation.endswith("=") else limit - sign
        distance = ((last - first) * Poly.of(sign)).constant
        if distance is not None and distance // size < _MAX_TRIPS:
            for offset in range(0, distance + 1, size):
                self.scope[name] = first + sign * offset
                self._trip(node)
            return True

        self.long_loops = True
        if size != 1 or _leaves(node) or first.split()[0] or last.split()[0]:
            return False
        self.scope[name] = Poly.of(self._over(name, *(first, last)[::sign]))
        self._trip(node)
        return True

    def _over(self, name: str, low: Poly, high: Poly) -> Symbol:
        """A counter that takes every value from `low` to `high`."""
        counter = Symbol("inner", name, len(self.ranges))
        self.ranges[counter] = low, high
        self.flow &= compare(low, "<=", high).holds
        return counter

    def _shared_out(self, node: Node) -> bool:
        """Runs `for (int x : inner(n))`, which a team's threads cover between them, once for its whole range."""
        right = node.child_by_field_name("right")
        callee = right and right.child_by_field_name("function")
        if not right or not callee or not isinstance(self.scope.get(text(callee)), InnerLoop):
            return False
        inner = self.evaluate(right)
        assert isinstance(inner, InnerLoop)
        self.long_loops = True
        counter, value = self._inner_counter(inner, whole=not _leaves(node))
        self._bind(node, field(node, "declarator"), value)
        outer, self.shared_out = self.shared_out, self.shared_out | {inner.name: counter}
        self._trip(node)
        self.shared_out = outer
        return True

    def _inner_counter(self, inner: InnerLoop, whole: bool) -> tuple[Symbol, Poly]:
        """What an inner loop counts, and its variable in terms of that."""
        if whole and inner.first and inner.length:
            if not inner.first.split()[0] and not inner.length.split()[0]:
                counter = self._over(inner.name, inner.first, inner.first + inner.length - 1)
                return counter, Poly.of(counter)
            loop = tile_measured_by(inner.length)
            if loop and Symbol("loop", loop) not in self.shared_out.values():  # all teams together cover the box
                point = Symbol("loop", loop)
                return point, inner.first + Poly.of(point) - Poly.of(Symbol("opaque", loop))
        self.flow &= SOMEWHERE
        counter = Symbol("opaque", inner.name, self.steps)
        return counter, Poly.of(counter)

    def _trip(self, node: Node) -> None:
        before = self.flow
        self._statement(field(node, "body"))
        all_go_on = not self._exits.returned and self._exits.broke.dead
        self.flow, self._exits.continued = before if all_go_on else self.flow | self._exits.continued, NOWHERE

    def _uncounted(self, node: Node) -> None:
        """Each part may run any number of times, and what changes in between is unknown."""
        self.long_loops |= node.type != "switch_statement"
        unsure = self.flow & SOMEWHERE
        for clause in ("right", "condition", "update"):
            self.flow = unsure
            if part := node.child_by_field_name(clause):
                self._condition(part)
        if node.type == "for_range_loop":
            self._bind(node, field(node, "declarator"), None)
        body = field(node, "body")
        for part in parts(body) if node.type == "switch_statement" else [body]:
            self.flow = unsure
            label = part.child_by_field_name("value") if part.type == "case_statement" else None
            for statement in parts(part) if part.type == "case_statement" else [part]:
                if statement != label:
                    self._statement(statement)
        self.flow = unsure


def _leaves(loop: Node) -> bool:
    return any(part.type in ("return_statement", "break_statement") for part in descendants(field(loop, "body")))


def _counter(loop: Node) -> str | None:
    """The variable that a `for` loop declares and whose last clause only adds to it or takes from it."""
    start, update = loop.child_by_field_name("initializer"), loop.child_by_field_name("update")
    if start is None or update is None or update.type not in ("update_expression", "assignment_expression"):
        return None
    name = text(parts(update)[0])
    declared = [text(declared_name(node)) for node in start.children_by_field_name("declarator")]
    return name if name in declared and operator(update) in ("++", "--", "+=", "-=") else None

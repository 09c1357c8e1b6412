"""Evaluates a body's expressions as far as they can be known, and records each array access."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tree_sitter import Node

from codegen.analysis import updates, values
from codegen.analysis.access import Access, Index, Neighbour
from codegen.analysis.flow import EVERYWHERE, SOMEWHERE, Flow, Truth
from codegen.analysis.poly import Poly, Symbol
from codegen.analysis.source import Source
from codegen.analysis.spread import has_width
from codegen.analysis.syntax import Unproved, field, operator, parts, text
from codegen.analysis.uses import Use, Uses
from codegen.analysis.values import Closure, InnerLoop, Scope, Value, as_number, as_truth, combine, constant_of
from codegen.errors import SpecError
from codegen.spec.model import Arg

_MAX_STEPS = 100_000
_UNEVALUATED = ("sizeof_expression", "alignof_expression", "decltype")
_OPAQUE = (
    *_UNEVALUATED,
    *("string_literal", "raw_string_literal", "concatenated_string", "char_literal", "null"),
    *("qualified_identifier", "template_function", "primitive_type", "type_descriptor"),
)
_CONTAINERS = (
    "pointer_expression",
    "compound_literal_expression",
    "argument_list",
    "subscript_argument_list",
)


class Expressions(ABC):
    def __init__(self, source: Source, scope: Scope, context: list[Source], type_names: Iterable[str] = ()) -> None:
        """`context` is all the user's code that `source` can reach, itself included."""
        self.source = source
        self.scope = scope
        self.parameters = scope.maps[0]
        sinks = [name for name, one in self.parameters.items() if isinstance(one, Arg) and one.combined]
        self.uses = Uses(context, type_names, sinks)
        self.takes_addresses = any(part.takes_addresses for part in context)
        definitions = Counter(name for part in context for name in part.code.macros)
        literals = (pair for part in context for pair in part.literals.items())
        self.numbers = {name: values.of_literal(literal) for name, literal in literals if definitions[name] == 1}
        self.flow: Flow = EVERYWHERE
        self.ranges: dict[Symbol, tuple[Poly, Poly]] = {}  # of the local loops' counters
        self.shared: set[str] = set()  # the arrays in a team's shared memory
        self.lengths: dict[str, dict[tuple[Poly | None, Flow], None]] = {}  # of a team's inner loops
        self.shared_out: dict[str, Symbol] = {}  # the inner loops that enclose this place, and what they count
        self.tables: set[str] = set()  # the arrays whose elements are followed as indices
        self.neighbours: dict[Poly | None, Neighbour] = {}
        self.accesses: dict[Access, None] = {}
        self.unexplained: set[str] = set()
        self.doubts: dict[str, str] = {}
        self.used: set[str] = set()
        self.mistakes: list[SpecError] = []
        self.partial = False  # whether some values may lead it astray
        self.divides = False
        self.steps = 0

    @abstractmethod
    def invoke(self, closure: Closure, arguments: list[Value] | None) -> Value:
        """Runs a lambda. Without arguments, it is called by code that cannot be seen."""

    def use(self, node: Node) -> Use:
        call = node.parent.parent if node.parent and node.parent.type == "argument_list" else None
        callee = call and call.child_by_field_name("function")
        if callee and isinstance(self.parameters.get(text(callee)), Arg):
            return Use.READ  # an index
        return self.uses.of(node)

    def step(self) -> None:
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise Unproved

    @contextmanager
    def only(self, flow: Flow) -> Iterator[None]:
        before = self.flow
        self.flow = before & flow
        yield
        self.flow = before

    def value(self, node: Node) -> Value:
        """Evaluates an expression whose result goes to code that is not followed."""
        value = self.evaluate(node)
        if isinstance(value, Closure):
            self.invoke(value, None)
        elif isinstance(value, Arg):
            self.unexplained.add(value.name)
        elif isinstance(value, InnerLoop):
            self.lengths.setdefault(value.name, {})[value.length, self.flow] = None
        else:
            return value
        return None

    def evaluate(self, node: Node) -> Value:
        self.step()
        match node.type:
            case "identifier":
                return self._name(node)
            case "number_literal":
                return values.of_literal(text(node))
            case "true" | "false":
                return as_truth(Poly.of(int(node.type == "true")))
            case "parenthesized_expression" | "comma_expression":
                return [self.value(part) for part in parts(node)][-1]
            case "initializer_list":
                return tuple(self.value(part) for part in parts(node))
            case "binary_expression":
                return self._binary(node)
            case "unary_expression":
                return self._unary(node)
            case "conditional_expression":
                return self._conditional(node)
            case "call_expression":
                return self._call(node)
            case "subscript_expression":
                return self._subscript(node)
            case "cast_expression":
                return values.converted(field(node, "type"), self.value(field(node, "value")))
            case "lambda_expression":
                return Closure(node, self.scope.copy())  # it does not see what is declared later
            case "field_expression":
                self.value(field(node, "argument"))
            case kind if kind in ("assignment_expression", "update_expression", *_CONTAINERS):
                for part in parts(node)[:: -1 if kind == "assignment_expression" else 1]:  # in the order of C++17
                    if part != node.child_by_field_name("type"):
                        self.value(part)
            case kind if kind not in _OPAQUE:
                raise Unproved
        return None

    def _mistake(self, node: Node, cause: str, remedy: str) -> None:
        if not self.flow.dead:
            self.mistakes.append(SpecError(self.source.place_of(node), cause, remedy))

    def _name(self, node: Node) -> Value:
        name = text(node)
        value = self.scope.get(name, self.numbers.get(name))
        if next((names for names in self.scope.maps if name in names), None) is self.parameters:
            self.used.add(name)
            is_array = isinstance(value, Arg) and (value.rank > 0 or value.combined)
            if not is_array and self.use(node) in (Use.WRITE, Use.UPDATE):
                self._mistake(node, f"the body assigns to '{name}', which is constant", "copy it to a variable")
        if isinstance(value, Arg) and value.rank == 0:
            self._access(node, value, [Poly()])
            return None
        return value

    def _unary(self, node: Node) -> Value:
        value = self.value(field(node, "argument"))
        symbol = operator(node)
        return ~as_truth(value) if symbol == "!" else combine(Poly(), symbol, value)

    def _binary(self, node: Node) -> Value:
        left, symbol = self.value(field(node, "left")), operator(node)
        if symbol not in ("&&", "||"):
            right_value = self.value(field(node, "right"))
            self.divides |= symbol in ("/", "%") and not constant_of(right_value)
            return combine(left, symbol, right_value)
        goes_on = as_truth(left) if symbol == "&&" else ~as_truth(left)
        with self.only(goes_on.holds):
            right = as_truth(self.value(field(node, "right")))
        return goes_on & right if symbol == "&&" else ~(goes_on & ~right)

    def _conditional(self, node: Node) -> Value:
        truth = as_truth(self.value(field(node, "condition")))
        with self.only(truth.holds):
            first = as_number(self.value(field(node, "consequence")))
        with self.only(truth.fails):
            second = as_number(self.value(field(node, "alternative")))
        if first is None or second is None:  # the other side decides the type too
            return None
        return first if truth.fails.dead else second if truth.holds.dead else None

    def _subscript(self, node: Node) -> Value:
        table = self.evaluate(field(node, "argument"))
        indices = [constant_of(self.value(part)) for part in parts(field(node, "indices"))]
        self.partial |= None in indices
        if isinstance(table, Arg):
            self._mistake(node, f"array '{table.name}' is indexed with []", f"write {table.name}(...)")
        if isinstance(table, tuple) and len(indices) == 1 and indices[0] in range(len(table)):
            return table[indices[0] or 0]
        return None

    def _call(self, node: Node) -> Value:
        function = field(node, "function")
        if text(function) in ("noexcept", "typeid"):
            return None
        with self.only(SOMEWHERE if text(function) == "assert" else EVERYWHERE):  # NDEBUG removes it
            arguments = [self.value(part) for part in parts(field(node, "arguments"))]
        if function.type == "field_expression":
            return self._method(function, arguments)
        if len(arguments) == 1 and function.type == "primitive_type":
            return values.converted(function, arguments[0])
        if len(arguments) == 1 and text(function).startswith("static_cast<"):
            return values.converted([*parts(field(function, "arguments")), function][0], arguments[0])
        callee = self.evaluate(function)
        if isinstance(callee, Closure):
            return self.invoke(callee, arguments)
        if isinstance(callee, InnerLoop):
            return self._inner_range(node, callee.name, arguments)
        if isinstance(callee, Arg):
            if len(arguments) == callee.rank:
                self._access(node, callee, arguments)
                return self._neighbour(callee.name, *arguments) if callee.name in self.tables else None
            cause = f"'{callee.name}' has rank {callee.rank} but is indexed as {text(node):.60}"
            self._mistake(node, " ".join(cause.split()), "give one index for each axis")
        elif len(arguments) == 1 and function.type == "identifier":
            return values.converted(function, arguments[0])
        return None

    def _neighbour(self, table: str, *indices: Value) -> Poly | None:
        row, column = as_number(indices[0]), constant_of(indices[1])
        loop = next((name for name in row.names if row == Poly.of(Symbol("loop", name))), None) if row else None
        if loop is None or column is None:
            return None
        value = Poly.of(Symbol("opaque", f"{table}({loop})", column))
        self.neighbours[value] = Neighbour(table, loop, column)
        return value

    def _inner_range(self, node: Node, name: str, arguments: list[Value]) -> InnerLoop:
        if len(arguments) not in (1, 2):
            self._mistake(node, f"inner loop '{name}' has no range", f"write {name}(end) or {name}(begin, end)")
            return InnerLoop(name)
        first = as_number(arguments[0]) if len(arguments) == 2 else Poly()
        length = as_number(combine(arguments[-1], "-", first))
        self.lengths.setdefault(name, {})[length, self.flow] = None
        return InnerLoop(name, first, length)

    def _method(self, function: Node, arguments: list[Value]) -> Value:
        owner, name = field(function, "argument"), text(field(function, "field"))
        array = self.scope.get(text(owner))
        width = constant_of(arguments[-1]) if text(owner) == "team" and has_width(name, len(arguments)) else None
        if width not in (None, 1, 2, 4, 8, 16, 32):
            self._mistake(function, f"team.{name}() has groups of {width} lanes", "use a power of two up to 32")
        if not isinstance(array, Arg) or name not in ("begin", "end") or len(arguments) != 1:
            self.value(owner)
            return None
        self.used.add(array.name)
        axis = constant_of(arguments[0])
        if axis is None:
            return None
        if axis not in range(array.rank):
            self._mistake(function, f"'{array.name}' has no axis {axis}", f"count its {array.rank} from 0")
            return None
        if array.name in self.shared:
            return Poly() if name == "begin" else None
        return Poly.of(Symbol("view_begin" if name == "begin" else "view_end", array.name, axis))

    def _access(self, node: Node, array: Arg, arguments: list[Value]) -> None:
        use = self.use(node)
        if array.combined:
            use = Use.UPDATE if updates.consulted(array, node) else Use.WRITE
            if fault := updates.misuse(array, node):
                self._mistake(node, *fault)
        if use in (Use.WRITE, Use.UPDATE) and not array.writable:
            self._mistake(node, f"the body writes to '{array.name}', which is 'in'", "make it 'out' or 'inout'")
        if use == Use.ADDRESS or (use == Use.BOUND and self.takes_addresses):
            self.unexplained.add(array.name)
            remedy = "" if use == Use.ADDRESS or array.struct else f"; pass a copy, as in +{text(node):.40}"
            cause = f"line {self.source.place_of(node).line} may take the address of an element of {array.name}"
            self.doubts.setdefault(array.name, " ".join((cause + remedy).split()))
        elif not self.flow.dead:
            flow = self.flow & SOMEWHERE if use == Use.BOUND else self.flow
            writes = array.writable and use != Use.READ
            polys = self._polys(arguments)
            if array.name in self.shared:
                polys = [poly and self._within_tiles(poly) for poly in polys]
            splits = [poly.split() if poly else None for poly in polys]
            inner_steps = tuple(
                (name, tuple(split[0].get(symbol, Poly()) if split else None for split in splits))
                for name, symbol in self.shared_out.items()
            )
            neighbours = tuple(map(self.neighbours.get, polys)) if self.tables else ()
            how = use != Use.WRITE, writes, flow, inner_steps, writes and use == Use.BOUND, neighbours
            self.accesses[Access(array.name, self._indices(splits), *how)] = None

    @staticmethod
    def _polys(arguments: list[Value]) -> list[Poly | None]:
        return [None if isinstance(argument, Truth) else as_number(argument) for argument in arguments]

    def _within_tiles(self, index: Poly) -> Poly:
        """Each team has its own shared arrays, so there a point's distance from its tile's first is a counter."""
        for point, step in index.split()[0].items():
            if point.kind == "loop":
                local = Symbol("inner", point.name, -1)
                self.ranges[local] = Poly(), Poly.of(Symbol("tile", point.name, bits=31)) - 1
                index += step * (Poly.of(local) - Poly.of(point) + Poly.of(Symbol("opaque", point.name)))
        return index

    def _indices(self, splits: list[tuple[dict[Symbol, Poly], Poly] | None]) -> tuple[Index | None, ...]:
        counters = [symbol for split in splits if split for symbol in split[0] if symbol.kind == "inner"]
        shared = {symbol for symbol in counters if counters.count(symbol) > 1}  # a diagonal is not a range
        return tuple(self._index(*split) if split and not shared & split[0].keys() else None for split in splits)

    def _index(self, steps: dict[Symbol, Poly], rest: Poly) -> Index | None:
        first = last = rest
        for symbol, step in steps.items():
            if symbol.kind == "opaque":
                return None
            if symbol.kind == "inner":
                if step.constant not in (1, -1):
                    return None
                low, high = self.ranges[symbol][:: step.constant]
                first, last = first + step * low, last + step * high
        loops = sorted((symbol.name, step) for symbol, step in steps.items() if symbol.kind == "loop")
        return Index(tuple(loops), first, last)

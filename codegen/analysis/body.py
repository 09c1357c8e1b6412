"""Decides whether a body's parse tree can be trusted, and if so walks it."""

import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from tree_sitter import Node

from codegen.analysis import ranges
from codegen.analysis.access import BodyFacts
from codegen.analysis.flow import EVERYWHERE
from codegen.analysis.poly import Poly, Symbol, tile_size
from codegen.analysis.source import Source
from codegen.analysis.statements import Statements
from codegen.analysis.syntax import PURE_FUNCTIONS, Unproved, field, is_const, parts, text
from codegen.analysis.values import InnerLoop, Scope, Value, computes_signed, of_constant, of_scalar
from codegen.errors import SpecError
from codegen.spec.model import Arg, Constant, Kernel, Stage
from codegen.spec.names import is_standard_macro

_MAX_NODES = 100_000
_BRANCHING = re.compile(r"/=|\b(sqrt|pow|log|sin|cos|tan|fmod)f?\s*\(")
_THREAD_NUMBERS = re.compile(r"\.\s*(rank|size|lanes?|warp\w*|shuffle\w*)\b|\b(threadIdx|blockDim|warpSize)\b")


class Surroundings:
    """The constants and preludes that a body can see."""

    def __init__(self, constants: tuple[Constant, ...], prelude: Source | None, outer: Surroundings | None) -> None:
        known: dict[str, Value] = {constant.name: of_constant(constant) for constant in constants}
        self.scope: Scope = outer.scope.new_child(known) if outer else ChainMap(known)
        self.preludes: list[Source] = [*(outer.preludes if outer else ()), *filter(None, [prelude])]
        if prelude:
            hidden = self.scope.keys() & prelude.declared
            self.scope = self.scope.new_child(dict.fromkeys(hidden)).new_child()
            reader = Statements(prelude, self.scope, self.preludes)
            for node in parts(prelude.root):
                if node.type == "declaration" and is_const(node):
                    with suppress(Unproved, RecursionError):
                        reader.declare(node)
            # A lambda of the prelude is not followed: it cannot see an array unless it is given one.
            self.scope.update({k: None for k, v in self.scope.maps[0].items() if not isinstance(v, Poly | tuple)})


def analyse(kernel: Kernel, body: Source, surroundings: Surroundings, stage: Stage | None = None) -> BodyFacts:
    """Raises SpecError for a mistake that is certain."""
    parameters = parameters_of(kernel, stage)
    context = [*surroundings.preludes, body]
    foreign = kernel.templated or any(source.foreign for source in context)
    mentioned = frozenset(name for name in parameters if foreign or any(name in s.words for s in context))
    mentioned |= {access.array for access in ranges.accesses(kernel, parameters)}
    walker = Statements(body, surroundings.scope.new_child(parameters), context, kernel.type_names)
    walker.flow, walker.long_loops = ranges.flow(kernel), bool(kernel.ragged)
    walker.accesses = dict.fromkeys(ranges.accesses(kernel, parameters))
    walker.shared = {array.name for array in kernel.shared}
    walker.tables = {array.name for array in kernel.arrays if stage and _is_table(kernel, array)}
    counts_threads = foreign or any(_THREAD_NUMBERS.search(source.code.text) for source in context)
    arrays = {array.name for array in kernel.arrays}
    try:
        if kernel.templated:
            raise Unproved
        _trust_parse(body, {*walker.scope, *body.declared}, {*arrays, *kernel.team})
        _trust_names(body, context, {*walker.scope, *kernel.type_names})
        walker.run(field(parts(body.root)[0], "body"))
    except (Unproved, RecursionError) as doubt:
        doubts = doubt.args if isinstance(doubt, Unproved) else ()
        lengths = dict.fromkeys(kernel.team, ((None, EVERYWHERE),))
        return BodyFacts((), mentioned & arrays, frozenset(), mentioned, None, {**lengths}, (), counts_threads, doubts)
    if walker.mistakes:
        raise walker.mistakes[0]
    return BodyFacts(
        accesses=tuple(access for access in walker.accesses if access.array in arrays),
        unexplained=frozenset(walker.unexplained & arrays),
        used=frozenset(walker.used),
        mentioned=mentioned,
        work=None if walker.long_loops else walker.steps,
        lengths={name: tuple(walker.lengths.get(name, ())) for name in kernel.team},
        shared=tuple(access for access in walker.accesses if access.array in walker.shared),
        counts_threads=counts_threads,
        doubts=tuple(walker.doubts.values()),
        total=not (walker.partial or walker.long_loops) and _only_computes(kernel, body, context, walker.divides),
        branches=walker.divides or _BRANCHING.search(body.code.text) is not None,
    )


def analyse_bodies(kernel: Kernel, bodies: list[Source], surroundings: Surroundings) -> list[BodyFacts]:
    """Of a kernel with no stages. A scan's own body may run twice for a point, so it can only read."""
    if not kernel.scan:
        return [analyse(kernel, bodies[0], surroundings)]
    values = analyse(replace(kernel, args=(*kernel.args, kernel.scan.values)), bodies[0], surroundings)
    accesses = tuple(access for access in values.accesses if access.array != "scan")
    for access in (access for access in accesses if access.writes and not access.doubtful):
        raise SpecError(
            kernel.scan.body.place, f"the scan's body writes to '{access.array}'", "leave that to the kernel's body"
        )
    own = analyse(kernel, bodies[1], surroundings)
    if own.of(str(kernel.scan.total)):
        raise SpecError(
            kernel.body.place, f"the body uses '{kernel.scan.total}', which the scan sets", "leave it to the scan"
        )
    return [replace(values, accesses=accesses, unexplained=values.unexplained - {"scan"}), own]


def _only_computes(kernel: Kernel, body: Source, context: list[Source], divides: bool) -> bool:
    """It calls only arithmetic, and no value from an array becomes an integer that it might divide by."""
    arrays = {array.name for array in kernel.arrays}
    floats = {"float", "double", "const", "constexpr", "auto", *kernel.type_names}
    declared = {name for source in context for name in source.declared}
    callees = {text(parts(call)[0]) for call in body.all("call_expression")} - arrays - floats
    kinds = {
        dtype.kind for one in kernel.instances for dtype in (*one.types.values(), *map(one.dtypes.__getitem__, arrays))
    }
    types = {text(node) for node in body.all("primitive_type", "type_identifier", "sized_type_specifier")[1:]}
    whole = kinds != {"float"} or not types <= floats
    if body.all("pointer_expression") or (whole and (divides or re.search("[/%]=", body.code.text))):
        return False
    return all(PURE_FUNCTIONS.fullmatch(name) and name not in declared and "printf" not in name for name in callees)


def _is_table(kernel: Kernel, array: Arg) -> bool:
    signed = all(computes_signed(one.dtypes[array.name].name) for one in kernel.instances)
    return signed and array.intent == "in" and array.rank == 2


def parameters_of(kernel: Kernel, stage: Stage | None) -> dict[str, Value]:
    parameters: dict[str, Value] = {}
    for loop in kernel.loops:
        parameters[loop] = Poly.of(Symbol("loop", loop))
        parameters[f"{loop}_begin"] = Poly.of(Symbol("begin", loop))
        parameters[f"{loop}_end"] = Poly.of(Symbol("end", loop))
        parameters |= dict.fromkeys(kernel.tile_names(loop))
    if kernel.team:
        parameters |= {"team": None} | {name: InnerLoop(name) for name in kernel.team}
        for loop in kernel.tiled:  # a team is given the first point of its tile
            parameters |= {loop: Poly.of(Symbol("opaque", loop)), f"{loop}_size": tile_size(loop)}
        for shared in kernel.shared:
            parameters[shared.name] = Arg(shared.name, shared.type, "inout", (None,) * len(shared.extents))
    for arg in kernel.args:
        dtypes = {instance.dtypes[arg.name] for instance in kernel.instances}
        if arg.in_memory:
            parameters[arg.name] = arg
        elif all(computes_signed(dtype.name) for dtype in dtypes):
            parameters[arg.name] = of_scalar(arg.name, dtypes)
        else:
            parameters[arg.name] = None
    if kernel.scan:
        parameters.setdefault("scan", None)
    parameters |= ranges.indices(kernel, parameters)
    absent = set(kernel.loops) - set((stage or kernel).loops)
    return {name: value for name, value in parameters.items() if name not in absent}


def _trust_parse(body: Source, variables: set[str], arrays: set[str]) -> None:
    """The parser knows no types, so it may take `i < n && t > (x)` for a template, or `(u)(i)` for a cast."""
    if body.root.has_error or body.root.descendant_count > _MAX_NODES or len(parts(body.root)) != 1:
        raise Unproved
    for node in body.all("template_argument_list"):
        owner = node.prev_named_sibling
        words = set(re.findall(r"\w+", text(node)))
        conditional = re.search(r"&&|\|\||\?", text(node)) or words & {"and", "or"}
        if conditional or (owner and text(owner) in variables) or (words & arrays and "decltype" not in words):
            raise Unproved
    if body.all("enumerator") or any(text(node) in arrays for node in body.all("type_identifier")):
        raise Unproved


def _trust_names(body: Source, context: list[Source], known: set[str]) -> None:
    """A macro can hide an access or a jump, and after a foreign header any unknown name may be one."""
    for source in context:
        for name, is_number in source.macros.items():
            if name in body.words and (not is_number or name in known or name in body.declared):
                raise Unproved(f"the macro {name} may hide anything; make it a function or a constant")
        if source.root.has_error:
            raise Unproved
    for name in map(text, strangers(body, context, known)):
        raise Unproved(f"{name} comes from a header, so it may be a macro; write ::{name}, or name its namespace")


def strangers(body: Source, context: list[Source], known: set[str]) -> Iterator[Node]:
    """The bare names that may come from a header of the user's."""
    if any(source.foreign for source in context):
        known = known.union(*(source.declared for source in context))
        for node in body.all("identifier", "type_identifier"):
            name = text(node)
            qualified = node.parent is not None and node.parent.type == "qualified_identifier"
            if not (name in known or qualified or PURE_FUNCTIONS.fullmatch(name) or is_standard_macro(name)):
                yield node

"""What a piece of the user's C++ declares, and the marks that a prelude needs to run on a GPU."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from codegen.analysis.syntax import PURE_FUNCTIONS, declared_name, descendants, field, is_const, parse, parts, text
from codegen.errors import Place, SpecError
from codegen.spec.model import Code
from codegen.spec.stages import COMMENT

_STANDARD_HEADER = re.compile(
    r"<([a-z_]+|(assert|float|limits|math|stddef|stdint|stdio|stdlib|string)\.h|cuda/std/\w+)>"
)
_SCOPES = ("translation_unit", "declaration_list", "template_declaration", "preproc_ifdef", "preproc_if")
_CONDITIONALS = ("preproc_ifdef", "preproc_if", "preproc_else", "preproc_elif")
_CHAINS = ("binary_expression", "comma_expression", "conditional_expression", "if_statement", "else_clause")
MAX_NESTING = 1000
_PASTED = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|([\xa0\xd7\u2000-\u202f\u2212])""")
_LITERAL = re.compile(r"#\s*define\s+(\w+)\s+\(?(-?\w+)\)?\s*")
_STORE = re.compile(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--|(?<!&)&(?!&)|\bswap\b")
_NUMBER = re.compile(r"[\s()+\-*/]*([0-9.][\w.]*[\s()+\-*/]*)*")


@dataclass(frozen=True)
class Source:
    code: Code
    root: Node

    def __post_init__(self) -> None:
        """A long sum, or a row of `else if`, is a deep tree but no nesting."""
        self._check_characters()
        pending = [(self.root, 0)]
        while pending:
            node, depth = pending.pop()
            if depth > MAX_NESTING:
                raise SpecError(self.place_of(node), f"this code is nested over {MAX_NESTING} deep", "flatten it")
            if depth + node.descendant_count > MAX_NESTING:
                pending += [(child, depth + (child.type not in _CHAINS)) for child in node.named_children]

    def _check_characters(self) -> None:
        """Code that is pasted from a page or a document brings spaces, dashes and quotes that no compiler takes."""
        for match in () if self.code.text.isascii() else _PASTED.finditer(self.code.text):
            if match[1]:
                place = self.code.place.below(self.code.text.count("\n", 0, match.start()))
                raise SpecError(place, f"this code has a {unicodedata.name(match[1]).lower()}", "retype it in ASCII")

    @staticmethod
    def of_prelude(code: Code) -> Source:
        return Source(code, parse(code.text + "\n"))

    @staticmethod
    def of_body(code: Code) -> Source:
        return Source(code, parse("void body() {" + code.text + "\n}"))

    @cached_property
    def nodes(self) -> dict[str, list[Node]]:
        """Every node, by type."""
        nodes: dict[str, list[Node]] = {}
        for node in descendants(self.root):
            nodes.setdefault(node.type, []).append(node)
        return nodes

    def all(self, *types: str) -> list[Node]:
        return [node for name in types for node in self.nodes.get(name, ())]

    def place_of(self, node: Node) -> Place:
        return self.code.place.below(node.start_point[0])

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.code.text))

    @cached_property
    def macros(self) -> dict[str, bool]:
        """The macros that it defines, and whether each is a mere number."""
        macros: dict[str, bool] = {}
        for node in self.all("preproc_def", "preproc_function_def"):
            name, *rest = parts(node)
            value = COMMENT.sub(" ", "".join(map(text, rest)))
            number = node.type == "preproc_def" and len(value) < 24 and _NUMBER.fullmatch(value) is not None
            macros[text(name)] = number and macros.get(text(name), True)
        return macros

    @cached_property
    def literals(self) -> dict[str, str]:
        """What the macros that no condition encloses stand for, where that is one word."""
        outer = (node for node in self.all("preproc_def") if node.parent == self.root)
        found = (_LITERAL.fullmatch(COMMENT.sub(" ", text(node))) for node in outer)
        return {match[1]: match[2] for match in found if match}

    @cached_property
    def macros_store(self) -> bool:
        """Whether one of its macros may change what it is given, or take its address."""
        return any(_STORE.search(text(node)) for node in self.all("preproc_def", "preproc_function_def"))

    @cached_property
    def macro_words(self) -> frozenset[str]:
        """The names that its macros may bring into other code."""
        found = set[str]()
        for node in self.all("preproc_def", "preproc_function_def"):
            parameters = node.child_by_field_name("parameters")
            found |= set(re.findall(r"\w+", text(node))) - set(map(text, parts(parameters) if parameters else ()))
        return self.words if self.macros and self.root.has_error else frozenset(found)

    @cached_property
    def foreign(self) -> bool:
        """Whether it includes a header that may declare anything, macros too."""
        return any(not _STANDARD_HEADER.fullmatch(text(parts(node)[0])) for node in self.all("preproc_include"))

    @cached_property
    def references(self) -> bool:
        declared = self.all("reference_declarator", "abstract_reference_declarator", "decltype")
        return bool(declared) or self.foreign or "using" in self.words

    @cached_property
    def takes_addresses(self) -> bool:
        taken = any(text(node).startswith("&") for node in self.all("pointer_expression"))
        return taken or self.foreign or "addressof" in self.words

    @cached_property
    def declared(self) -> frozenset[str]:
        names = {text(parts(node)[0]) for node in self.all("enumerator")}
        names |= {text(parts(node)[-1]).rpartition("::")[2] for node in self.all("using_declaration")}
        for nodes in self.nodes.values():
            for node in nodes:
                names |= {text(declared_name(child)) for child in node.children_by_field_name("declarator")}
        return frozenset(names)

    @cached_property
    def has_binding_operator(self) -> bool:
        """Whether it overloads an operator, other than the call, that may change a number on either side."""
        classes = {text(name) for node in self.all("struct_specifier", "class_specifier") for name in parts(node)[:1]}
        return any(
            parameter.type == "parameter_declaration"
            and parts(parameter)[-1].type.endswith("reference_declarator")
            and not is_const(parameter)
            and text(field(parameter, "type")) not in classes
            for function in self.all("function_declarator")
            if re.search(r"\boperator\s*[^\w\s(]", text(declared_name(function)))
            for parameter in parts(field(function, "parameters"))
        )

    def for_device(self) -> tuple[list[str], str]:
        """A prelude's `#include` lines, which cannot stand in a namespace, and the rest, marked `__device__`.

        Every line keeps its number.
        """
        includes = [node for node in parts(self.root) if _only_includes(node)]
        edits = [(node.start_byte, node.end_byte, b"\n" * text(node).count("\n")) for node in includes]
        for node in self.all("function_definition", "declaration", "field_declaration"):
            if mark := _execution_space(node):
                self._check_constant(node)
                start = next(part for part in node.children if part.type != "attribute_declaration").start_byte
                edits.append((start, start, mark))
        source = self.code.text.encode()
        pieces, done = [], 0
        for start, end, replacement in sorted(edits):
            pieces += [source[done:start], replacement]
            done = end
        return [text(node).strip() for node in includes], b"".join([*pieces, source[done:]]).decode()

    def _check_constant(self, declaration: Node) -> None:
        variables = [part for part in parts(declaration) if part.type == "init_declarator"]
        for node in (node for variable in variables for node in descendants(variable)):
            name = text(parts(node)[0]) if node.type == "call_expression" else ""
            folded = name in self.declared or name.endswith(("min", "max", "clamp"))
            if PURE_FUNCTIONS.fullmatch(name) and not folded and not _inside_function(node):
                cause = f"a GPU cannot call {name} before a kernel starts"
                remedy = "write the number out, or make this a function"
                raise SpecError(self.place_of(node), cause, remedy)


def _only_includes(node: Node) -> bool:
    pending = [node]
    while pending:
        if (node := pending.pop()).type != "preproc_include":
            test = node.child_by_field_name("name") or node.child_by_field_name("condition")
            inside = [part for part in parts(node) if part != test]
            if node.type not in _CONDITIONALS or not inside:
                return False
            pending += inside
    return True


def _execution_space(node: Node) -> bytes:
    declarator = node.child_by_field_name("declarator")
    if declarator is None or node.parent is None:
        return b""
    head = (node.text or b"")[: declarator.start_byte - node.start_byte].decode()
    if re.search(r"\b__(device|host|global|constant|shared)__\b", head) or _inside_function(node):
        return b""
    constexpr = re.search(r"\bconstexpr\b", head) is not None
    if node.type == "function_definition" or _declares_function(declarator):
        if any(part.type in ("default_method_clause", "delete_method_clause") for part in parts(node)):
            return b""
        return b"__host__ __device__ " if constexpr else b"__device__ "  # constants are folded on both sides
    at_namespace_scope = node.type == "declaration" and node.parent.type in (*_SCOPES, *_CONDITIONALS)
    return b"__device__ " if at_namespace_scope else b""


def _declares_function(declarator: Node) -> bool:
    while declarator.type in ("pointer_declarator", "reference_declarator"):
        declarator = parts(declarator)[-1]
    return declarator.type == "operator_cast" or (
        declarator.type == "function_declarator" and parts(declarator)[0].type != "parenthesized_declarator"
    )


def _inside_function(node: Node) -> bool:
    while parent := node.parent:
        if (node := parent).type == "compound_statement":
            return True
    return False

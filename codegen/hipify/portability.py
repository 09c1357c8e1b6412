"""What only CUDA has in a converted text, which hipify-clang passes in silence; and the lines that AMD never sees."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from tree_sitter import Node

from codegen.analysis.syntax import parse, parts, text
from codegen.hipify.text import INCLUDE, NVIDIA_NAME, only_code
from codegen.hipify.toolkit import Toolkit

_ON_AMD = {
    **dict.fromkeys(
        ("__CUDA_ARCH__", "__CUDACC__", "__NVCC__", "__HIP_PLATFORM_NVIDIA__", "__HIP_PLATFORM_NVCC__"), False
    ),
    **dict.fromkeys(("__HIP__", "__HIPCC__", "__HIP_PLATFORM_AMD__", "__HIP_PLATFORM_HCC__"), True),
}
_BRANCHES = ("preproc_if", "preproc_ifdef", "preproc_elif", "preproc_elifdef")
# The tool sees a call only where it is compiled, which is not in a template or under an inactive #if.
_ONLY_CUDA = re.compile(r"\b(?:__\w+_sync|__syncwarp|__activemask|nvcuda)\b|\bcuda(?=\s*(?:::|##))")
_ASM = re.compile(r"\b(?:asm|__asm|__asm__)\b[\s\\]*(?:\w+[\s\\]*)?\(([^:)]*)")
# An opcode with a type, as in ld.global.f32, or one of the few without. Those of CPUs and of AMD's GPUs have no dots.
_PTX = re.compile(r'(?:["{;]|\\[nt])\s*(?:@!?\S+\s+)?(?:[a-z][a-z0-9]+\.[a-z]|\.reg|(?:trap|exit|brkpt)\s*;)')


class Portability:
    def __init__(self, source: str) -> None:
        self._source = source.encode(errors="replace").decode()
        self._root = parse(self._source)
        self._code = only_code(self._source)
        self._breaks = [found.start() for found in re.finditer("\n", self._code)]

    def reaches_amd(self, line: int) -> bool:
        """False where an #if surely keeps the line from an AMD build."""
        row, node = line - 1, self._root
        while inside := next((one for one in node.children if _holds(one, row)), None):
            is_branch = node.type in _BRANCHES and row > node.start_point[0]  # the test itself is always read
            if is_branch and _condition(node) is (inside == node.child_by_field_name("alternative")):
                return False
            node = inside
        return True

    def leftovers(self, toolkit: Toolkit) -> Iterator[tuple[int, str]]:
        """NVIDIA's names and headers, with their lines."""
        yield from ((self._line(found.start()), found[0]) for found in _ONLY_CUDA.finditer(self._code))
        for found in NVIDIA_NAME.finditer(self._code):
            if found[0] in toolkit.names:
                yield self._line(found.start()), found[0]
        for found in INCLUDE.finditer(self._source):
            if "#" in self._code[slice(*found.span(1))] and toolkit.has_header(found[2]):
                yield self._line(found.start()), found[2]

    def inline_ptx(self) -> Iterator[int]:
        """The lines of its statements. Assembly that a macro supplies may be PTX too."""
        for found in _ASM.finditer(self._code):
            if found[1].strip(" \t\n\\") or _PTX.search(self._source, *found.span(1)):
                yield self._line(found.start())

    def device_tests(self) -> Iterator[int]:
        """The lines that tell device code from host code by a macro that only CUDA has."""
        for found in re.finditer(r"^[ \t]*#[ \t]*(?:el)?if(?:.*\\\n)*.*", self._code, re.MULTILINE):
            if "__CUDA_ARCH__" in found[0] and not re.search(r"__HIP|\d{3}", found[0]):  # 800 asks for a feature
                yield self._line(found.start())

    def _line(self, offset: int) -> int:
        return bisect_left(self._breaks, offset) + 1


def _holds(node: Node, row: int) -> bool:
    return node.start_point[0] <= row and (row, 0) < tuple(node.end_point)


def _condition(branch: Node) -> bool | None:
    """On AMD, if it is known."""
    if name := branch.child_by_field_name("name"):
        defined = _ON_AMD.get(text(name))
        return None if defined is None else defined != text(branch.children[0]).endswith("ndef")
    test = branch.child_by_field_name("condition")
    return _truth(test) if test else None


def _truth(node: Node) -> bool | None:
    operands, symbol = (
        parts(node),
        text(node.child_by_field_name("operator") or node.children[0]) if node.children else "",
    )
    if node.type == "identifier":
        return _ON_AMD.get(text(node))
    if node.type == "number_literal":
        return False if text(node) == "0" else None
    values = [_truth(operand) for operand in operands]
    match symbol, values:
        case ("defined" | "(", [value]):
            return value
        case ("!", [value]) if value is not None:
            return not value
        case ("&&" | "||", _):
            decides = symbol == "||"
            return decides if decides in values else None if None in values else not decides
        case (">" | ">=" | "==", [False, None]) if operands[1].type == "number_literal":  # __CUDA_ARCH__ >= 800
            return False
        case (">", [False, False]):
            return False
    return None

"""Corrects, line by line, what hipify-clang is known to get wrong."""

import re
from collections.abc import Callable
from itertools import pairwise

from codegen.hipify.text import INCLUDE, NVIDIA_HEADER, only_code

_CUB = re.compile(r"\bcub(?=\s*::)")  # the tool renames it only in declarations


def mend(source: str, converted: str, header_for: Callable[[str], str]) -> str:
    """Both texts have the same lines."""
    old_code = only_code(source)
    knows_hip = re.search(r"\b__HIP(CC)?__\b", old_code)
    edges = [0, *(found.start() for found in _CUB.finditer(only_code(converted))), len(converted)]
    converted = "hip".join(converted[start:end] for start, end in pairwise(edges))
    lines = []
    for old, code, new in zip(source.split("\n"), old_code.split("\n"), converted.split("\n"), strict=True):
        if "#" in code and (include := INCLUDE.fullmatch(old)):
            # The tool drops what it takes for a repeat, and under an inactive #if takes a header for a variable.
            header = header_for(include[2]) if new != old or NVIDIA_HEADER.match(include[2]) else include[2]
            lines.append(f"{include[1]}{header}{include[3]}")
        else:  # as __HIPCC__, a test of __CUDACC__ would hide the file's own branch for HIP
            lines.append(old if knows_hip and "__CUDACC__" in code else new)
    return "\n".join(lines)

"""Reads C++ as text, since a file that is being ported need not parse on every side of an #if."""

import re

INCLUDE = re.compile(r'([ \t]*#[ \t]*include[ \t]*[<"])([^>"\n]+)([>"].*)')
NVIDIA_HEADER = re.compile(
    r"cuda|cu[A-Z]|cub/|cu(blas|sparse|fft|rand|solver|dnn|tensor|pti|file)|nv[A-Zjmrt]|nccl|npp|mma\.h|cooperative_groups"
    r"|thrust/system/cuda|(builtin|channel|device|driver|library|math|surface|texture|vector)_\w+\.h"
)
NVIDIA_NAME = re.compile(r"\b(?:cu(?:da|blas|sparse|fft|rand|solver|dnn)?[A-Z]|CU(?:DA|DART)?_|CU[a-z]|__nv_)\w+")

_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)


def only_code(source: str) -> str:
    """With comments and literals blanked out, and everything else where it was."""
    return _NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), source)

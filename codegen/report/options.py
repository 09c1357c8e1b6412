"""Reads the report's options."""

import re
import shutil

from codegen.errors import CodegenError, suggest
from codegen.runtime.build import compiler
from codegen.targets import ARCHS, Arch

_DEFAULT_ARCHS = (ARCHS["sm_90"], ARCHS["gfx90a"])


def read_arch(given: str) -> Arch:
    if (name := given.strip().lower()) not in ARCHS:
        raise CodegenError(f"unknown architecture {name!r}; {suggest(name, ARCHS)}")
    return ARCHS[name]


def read_archs(given: list[str]) -> list[Arch]:
    names = dict.fromkeys(name for text in given for name in text.lower().replace(",", " ").split())
    at_hand = [arch for arch in _DEFAULT_ARCHS if shutil.which(compiler(arch.vendor.name)[0])]
    if not names and not at_hand:
        programs = " or ".join(compiler(arch.vendor.name)[0] for arch in _DEFAULT_ARCHS)
        raise CodegenError(f"a report needs {programs}, and neither is on PATH; install one, or set NVCC or HIPCC")
    return list(map(read_arch, names)) or at_hand


def read_scalars(given: list[str]) -> dict[str, int]:
    scalars = {}
    for text in given:
        if not (match := re.fullmatch(r"\s*(\w+)\s*=\s*(-?[0-9]{1,20})\s*", text)):
            raise CodegenError(f"cannot read --arg {text!r}; write it like n=128")
        scalars[match[1]] = int(match[2])
    return scalars

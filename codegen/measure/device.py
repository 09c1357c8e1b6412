"""The GPU that things are timed on."""

import re
import shutil
import subprocess
from dataclasses import dataclass

from codegen.errors import CodegenError
from codegen.runtime.build import require_compiler
from codegen.targets import ARCHS, Arch

_QUERIES = (
    (["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"], r"^(\d+)\.(\d)", r"sm_\1\2"),
    (["rocm_agent_enumerator"], r"^(gfx(?!000)\w+)", r"\1"),
)


@dataclass(frozen=True)
class Device:
    backend: str
    arch: Arch

    @property
    def settings(self) -> tuple[str, ...]:
        """The Makefile's."""
        return f"BACKEND={self.backend}", f"ARCH={self.arch.name}"

    def built(self, file: str) -> str:
        return f"build/{self.backend}/{file}"


def find_device(command: str, wanted: Arch | None) -> Device:
    """`wanted` picks among unlike GPUs, as the vendor's variable of visible devices must then too."""
    names = [
        match.expand(name)
        for query, pattern, name in _QUERIES
        if shutil.which(query[0])
        for match in re.finditer(pattern, subprocess.run(query, capture_output=True, text=True).stdout, re.MULTILINE)
    ]
    if not names:
        elsewhere = "; to search on another machine, use --export" if command == "tune" else ""
        raise CodegenError(f"codegen {command} needs a GPU, and this machine has none{elsewhere}")
    if not wanted and names[0] not in ARCHS:
        raise CodegenError(f"codegen does not know this GPU's architecture, {names[0]}")
    arch = wanted or ARCHS[names[0]]
    if arch.name not in names:
        raise CodegenError(f"this machine has no {arch.name}, but {', '.join(dict.fromkeys(names))}")
    require_compiler(arch.vendor.name, f"codegen {command}")
    return Device(arch.vendor.name, arch)

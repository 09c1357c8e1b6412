"""Compiles a library's kernels for one architecture, and reads what the compiler says of each."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen import output
from codegen.errors import BuildError
from codegen.plan.library import Library
from codegen.runtime.build import compiler, include_folder, make
from codegen.targets import CUDA, Arch

_REGISTER_BYTES = 4


@dataclass(frozen=True)
class Resources:
    registers: int
    spill_bytes: int  # of each thread, as are local ones
    local_bytes: int  # spills, and arrays that are indexed at run time
    static_shared_bytes: int
    scalar_registers: int | None = None  # AMD's, as is the next
    waves_per_eu: int | None = None  # that its registers allow


def compile_resources(library: Library, files: dict[str, str], spec_path: Path, arch: Arch) -> dict[str, Resources]:
    program, variable = compiler(arch.vendor.name)
    failure = f"{spec_path}: {program} cannot compile this for {arch.name}; mend what it names"
    with TemporaryDirectory() as folder:
        output.write(Path(folder), library.spec.name, files)
        settings = f"BACKEND={arch.vendor.name}", f"ARCH={arch.name}"
        include = include_folder(library, spec_path)
        log = make(
            Path(folder), "resources", *settings, include=include, failure=f"{failure}, or set {variable} to another"
        )
    return read_resources(log, arch)


def read_resources(log: str, arch: Arch) -> dict[str, Resources]:
    """By each kernel's mangled name."""
    start = r"Compiling entry function '(\w+)'" if arch.vendor == CUDA else r"Function Name: (\w+)"
    _, *pieces = re.split(start, log)
    read = _from_ptxas if arch.vendor == CUDA else _from_clang
    return {name: read(name, text) for name, text in zip(pieces[::2], pieces[1::2], strict=True)}


def _number(text: str, pattern: str, default: int | None = None) -> int:
    if found := re.search(pattern, text):
        return int(found[1])
    if default is None:
        raise BuildError(f"the compiler gives no figures for a kernel; is a function that it calls undefined?\n{text}")
    return default


def _from_ptxas(name: str, text: str) -> Resources:
    own = text.partition(f"Function properties for {name}")[2]  # those of functions that it calls stand there too
    return Resources(
        registers=_number(text, r"Used (\d+) registers"),
        spill_bytes=_number(own, r"(\d+) bytes spill stores"),
        local_bytes=_number(own, r"(\d+) bytes stack frame"),
        static_shared_bytes=_number(text, r"(\d+) bytes smem", 0),
    )


def _from_clang(_: str, text: str) -> Resources:
    return Resources(
        registers=_number(text, r" VGPRs: (\d+)") + _number(text, r" AGPRs: (\d+)", 0),
        spill_bytes=_number(text, r"VGPRs Spill: (\d+)") * _REGISTER_BYTES,  # scalar ones spill to vector lanes
        local_bytes=_number(text, r"ScratchSize \[bytes/lane\]: (\d+)"),
        static_shared_bytes=_number(text, r"LDS Size \[bytes/block\]: (\d+)", 0),
        scalar_registers=_number(text, r"SGPRs: (\d+)"),
        waves_per_eu=_number(text, r"Occupancy \[waves/SIMD\]: (\d+)"),
    )


def find(resources: dict[str, Resources], instance: str, variant: str, build: int | None) -> Resources:
    """`build` is the kernel's template argument, if it has one."""
    names = f"{instance}_kernel", f"{instance}_{variant}"
    mangled = "".join(f"{len(name)}{name}" for name in names) + (f"ILi{build}E" if build else "E")
    for name, found in resources.items():
        if f"_detail{mangled}" in name:
            return found
    raise BuildError(f"the compiler reports nothing on {names[1]}; use a newer one")

"""The CUDA toolkit whose headers hipify-clang reads."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codegen.errors import BuildError
from codegen.hipify.text import NVIDIA_HEADER, NVIDIA_NAME, only_code
from codegen.runtime.build import compiler


@dataclass(frozen=True)
class Toolkit:
    root: Path

    @property
    def includes(self) -> tuple[Path, ...]:
        return self.root / "include", self.root / "include" / "cccl"  # Thrust and CUB, since CUDA 13

    def has_header(self, name: str) -> bool:
        return bool(NVIDIA_HEADER.match(name)) and any((folder / name).is_file() for folder in self.includes)

    @cached_property
    def names(self) -> frozenset[str]:
        """They tell NVIDIA's own from a user's `cudaCheck` or `CUDA_CALL`."""
        headers = [path for path in self.includes[0].glob("*.h") if NVIDIA_HEADER.match(path.name)]
        texts = (only_code(path.read_text(encoding="latin-1")) for path in headers)
        return frozenset(name for text in texts for name in NVIDIA_NAME.findall(text))


def find_toolkit(given: Path | None) -> Toolkit:
    """With a wrong one, the tool crashes or converts only a part."""
    named = given or os.environ.get("CUDA_PATH") or os.environ.get("CUDA_HOME")
    root = Path(os.path.realpath(named or _beside_nvcc() or "/usr/local/cuda"))
    if not (root / "include" / "cuda_runtime.h").is_file():
        cause = f"hipify-clang needs CUDA's headers, but there is no {root}/include/cuda_runtime.h"
        raise BuildError(f"{cause}; set {'--cuda-path' if given else 'CUDA_PATH'} to the toolkit's folder")
    return Toolkit(root)


def _beside_nvcc() -> str | None:
    """Asks nvcc, since the one on PATH is often a link or a script."""
    if not (nvcc := shutil.which(compiler("cuda")[0])):
        return None
    steps = subprocess.run([nvcc, "-dryrun", "-x", "cu", "-c", os.devnull], capture_output=True, errors="replace")
    top = re.search(r"^#\$ TOP=(.*)", steps.stderr, re.MULTILINE)
    return top[1] if top else None

"""`codegen.load`: a thin layer over a generated library's C entry points."""

import os
from pathlib import Path
from typing import Any, Literal

from codegen.errors import BuildError, suggest
from codegen.pipeline import generate
from codegen.runtime.batches import Batch
from codegen.runtime.build import build_shared
from codegen.runtime.calls import Caller, Symbols
from codegen.runtime.loops import Function
from codegen.runtime.transfers import Copy, Fill, Permute, ReduceCopy
from codegen.spec.model import Instance, Spec
from codegen.targets import ARCHS

_KINDS = {"copy3d": Copy, "fill3d": Fill, "copy_batch": Batch, "permute": Permute, "reduce_copy": ReduceCopy}


def load(
    spec: str | os.PathLike[str],
    backend: Literal["cuda", "hip", "host"] | None = None,
    *,
    arch: str | None = None,
    checked: bool = False,
    source: Literal["cu", "hip"] = "cu",
    warp: Literal[32, 64] = 32,
) -> Library:
    """Emits, builds and loads a spec. The build is cached.

    The default back end is that of this machine's GPU, or else `host`. `warp` is for `host`, and so is
    `source`, which with `cuda` builds the HIP source on HIP's NVIDIA platform.
    """
    choices = (
        ("backend", backend, ("cuda", "hip", "host", None)),
        ("arch", arch, (*ARCHS, None)),
        ("source", source, ("cu", "hip")),
        ("warp", warp, (32, 64)),
    )
    for name, given, allowed in choices:
        if given not in allowed:
            raise BuildError(f"{name} cannot be {given!r}; {suggest(str(given), map(str, filter(None, allowed)))}")
    variables = {"BACKEND": backend, "ARCH": arch, "CHECKED": int(checked), "SOURCE": source, "WARP": warp}
    plan, files = generate(Path(spec))
    path, built = build_shared(plan, files, Path(spec), {k: str(v) for k, v in variables.items() if v is not None})
    return Library(plan.spec, path, built)


class Library:
    """Has each kernel as a method, and each entry point of a kernel with `types` too."""

    def __init__(self, spec: Spec, path: Path, backend: str) -> None:
        self._symbols = Symbols(spec.name, path, backend)
        self._kernels: dict[str, Caller] = {}
        for kernel in spec.kernels:
            for name, instances in _names(kernel.name, kernel.instances):
                self._kernels[name] = Function(self._symbols, name, kernel, instances)
        for transfer in spec.transfers:
            for name, instances in _names(transfer.name, transfer.instances):
                self._kernels[name] = _KINDS[transfer.kind](self._symbols, name, instances)

    def __getattr__(self, name: str) -> Any:
        if name not in self._kernels:
            raise AttributeError(f"{self._symbols.name} has no kernel '{name}'; {suggest(name, self._kernels)}")
        return self._kernels[name]

    def __dir__(self) -> list[str]:
        return [*self._kernels, "last_error", "last_variant"]

    def last_error(self) -> str:
        return self._symbols.text("last_error")

    def last_variant(self) -> str:
        """The variant that this thread's last call launched."""
        return self._symbols.text("last_variant")


def _names(name: str, instances: tuple[Instance, ...]) -> list[tuple[str, tuple[Instance, ...]]]:
    return [(name, instances), *((one.name, (one,)) for one in instances)]

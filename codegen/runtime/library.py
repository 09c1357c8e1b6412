"""`codegen.load`: a thin layer over a generated library's C entry points."""

import ctypes
import os
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal, NamedTuple

from codegen.errors import BuildError, LaunchError, suggest
from codegen.pipeline import generate
from codegen.runtime import abi
from codegen.runtime.arrays import Array, Unusable, describe, device_and_stream, stream_handle
from codegen.runtime.build import build_shared
from codegen.spec.model import Instance, Kernel, Spec
from codegen.targets import ARCHS


class Ghosted(NamedTuple):
    """An array whose indices start at `first` instead of 0."""

    array: Any
    first: int | tuple[int, ...]  # one number stands for every axis


def load(
    spec: str | os.PathLike[str],
    backend: Literal["cuda", "hip", "host"] | None = None,
    *,
    arch: str | None = None,
    checked: bool = False,
    source: Literal["cu", "hip"] = "cu",
    warp: Literal[32, 64] = 32,
) -> "Library":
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
        self._shared = ctypes.CDLL(str(path))
        self._name = spec.name
        self._kernels: dict[str, Function] = {}
        for name in ("last_error", "last_variant"):
            self._symbol(name).restype = ctypes.c_char_p
        for kernel in spec.kernels:
            for name, instances in [
                (kernel.name, kernel.instances),
                *((one.name, (one,)) for one in kernel.instances),
            ]:
                self._kernels[name] = Function(self, f"{spec.name}_{name}", kernel, instances, backend != "host")

    def _symbol(self, name: str) -> Any:
        return getattr(self._shared, f"{self._name}_{name}")

    def __getattr__(self, name: str) -> "Function":
        if name not in self._kernels:
            raise AttributeError(f"{self._name} has no kernel '{name}'; {suggest(name, self._kernels)}")
        return self._kernels[name]

    def __dir__(self) -> list[str]:
        return [*self._kernels, "last_error", "last_variant"]

    def last_error(self) -> str:
        return str(self._symbol("last_error")().decode())

    def last_variant(self) -> str:
        """The variant that this thread's last call launched."""
        return str(self._symbol("last_variant")().decode())


class Function:
    def __init__(self, library: Library, name: str, kernel: Kernel, instances: tuple[Instance, ...], gpu: bool) -> None:
        self._library, self._name, self._kernel, self._gpu = library, name, kernel, gpu
        self._names = [arg.name for arg in kernel.args]
        self._arrays = kernel.arrays
        self._warned = False
        self._entries: dict[tuple[str, ...], list[tuple[Instance, Callable[..., int]]]] = {}
        for instance in instances:
            entry = library._symbol(instance.name)
            types = [abi.parameter_type(arg, instance.dtypes[arg.name]) for arg in kernel.args]
            entry.argtypes = [abi.box_type(len(kernel.loops)), *types, ctypes.c_void_p]
            signature = tuple(instance.dtypes[array.name].numpy for array in kernel.arrays)
            self._entries.setdefault(signature, []).append((instance, entry))

    def __call__(self, box: Any, /, *positional: Any, stream: Any = None, **named: Any) -> None:
        """Launches on `stream`, by default the current one of the arrays' library."""
        values = self._bind(positional, named)
        arrays, firsts, subject = {}, {}, "the box"
        try:
            converted: list[Any] = [abi.box(box, self._kernel.loops)]
            for arg in self._arrays:
                subject = arg.name
                if isinstance(values[subject], Ghosted):
                    values[subject], firsts[subject] = values[subject]
                arrays[subject] = describe(values[subject])
            instance, entry = self._entry(arrays)
            for arg in self._kernel.args:
                subject = arg.name
                if arg.in_memory:
                    converted.append(abi.view(arg, arrays[subject], firsts.get(subject)))
                else:
                    converted.append(abi.scalar(instance.dtypes[subject], values[subject]))
            subject = "stream"
            chosen = None if stream is None else stream_handle(stream)
        except Unusable as reason:
            raise LaunchError(f"{self._name}: {subject} {reason}") from None
        self._check_places(arrays)
        device, current = (
            device_and_stream(values[self._arrays[0].name]) if self._gpu and arrays else (nullcontext(), 0)
        )
        with device:
            if entry(*converted, current if chosen is None else chosen) != 0:
                raise LaunchError(self._library.last_error())
        if self._gpu and not self._warned:
            self._warn_of_layout(arrays)

    def _bind(self, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        values = dict(zip(self._names, positional, strict=False)) | named
        if len(values) == len(positional) + len(named) and values.keys() == set(self._names):
            return values
        if unknown := [name for name in named if name not in self._names]:
            raise LaunchError(f"{self._name}: there is no argument '{unknown[0]}'; {suggest(unknown[0], self._names)}")
        missing = [name for name in self._names if name not in values]
        cause = f"{', '.join(missing)} is missing" if missing else "there are too many arguments"
        raise LaunchError(f"{self._name}: {cause}; pass the box, then {', '.join(self._names)}, each once")

    def _entry(self, arrays: dict[str, Array]) -> tuple[Instance, Callable[..., int]]:
        entries = self._entries.get(tuple(array.dtype for array in arrays.values()), [])
        if len(entries) == 1:
            return entries[0]
        if entries:
            names = " or ".join(instance.name for instance, _ in entries)
            raise LaunchError(f"{self._name}: the arrays do not decide its types; call {names}")
        given = ", ".join(f"{name}: {array.dtype}" for name, array in arrays.items())
        taken = " or ".join(f"({', '.join(signature)})" for signature in self._entries)
        raise LaunchError(f"{self._name}: got ({given}), but takes {taken}; convert the arrays")

    def _check_places(self, arrays: dict[str, Array]) -> None:
        for name, array in arrays.items():
            if (array.device is not None) != self._gpu:
                place, remedy = (
                    ("in host memory", "copy it to the GPU") if self._gpu else ("on a GPU", "load it for one")
                )
                runs = "a GPU" if self._gpu else "the host"
                raise LaunchError(f"{self._name}: {name} is {place}, but the library runs on {runs}; {remedy}")
        if len({array.device for array in arrays.values()}) > 1:
            places = ", ".join(f"{name} on {array.device}" for name, array in arrays.items())
            raise LaunchError(f"{self._name}: the arrays are on several GPUs ({places}); move them to one")

    def _warn_of_layout(self, arrays: dict[str, Array]) -> None:
        for arg in self._arrays:
            if arg.rank > 1:
                array, axes = arrays[arg.name], arg.axes_fastest_first
                first, last = axes[0], axes[-1]
                if array.strides[last] == 1 < array.strides[first] and min(array.shape[first], array.shape[last]) > 1:
                    other, order = ("right", "Fortran") if arg.layout == "left" else ("left", "C")
                    self._warned = True
                    warnings.warn(
                        f'{self._name}: {arg.name} is laid out against the spec\'s layout = "{arg.layout}", which is'
                        f' slow; set layout = "{other}", or pass arrays in {order} order',
                        stacklevel=3,
                    )
                    return

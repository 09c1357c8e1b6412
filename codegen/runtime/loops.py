"""Calls a kernel with a body."""

import ctypes
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from codegen.errors import LaunchError, suggest
from codegen.runtime import abi
from codegen.runtime.arrays import Array, Unusable, describe
from codegen.runtime.calls import Caller, Symbols
from codegen.spec.model import Instance, Kernel


class Ghosted(NamedTuple):
    """An array whose indices start at `first` instead of 0."""

    array: Any
    first: int | tuple[int, ...]  # one number stands for every axis


class Function(Caller):
    def __init__(self, symbols: Symbols, name: str, kernel: Kernel, instances: tuple[Instance, ...]) -> None:
        super().__init__(symbols, name)
        self._kernel = kernel
        self._names = [arg.name for arg in kernel.args]
        self._arrays = kernel.arrays
        self._struct_bytes = {
            arg.name: int(symbols[f"sizeof_{instances[0].dtypes[arg.name].suffix}"]())
            for arg in kernel.args
            if arg.struct
        }
        self._warned = False
        self._entries: dict[tuple[str, ...], list[tuple[Instance, Callable[..., int]]]] = {}
        for instance in instances:
            entry = symbols[instance.name]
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
                if arg.struct and not arg.in_memory:
                    converted.append(abi.struct(values[subject], self._struct_bytes[subject]))
                elif arg.in_memory:
                    if arg.struct:
                        abi.check_struct(arrays[subject].itemsize, self._struct_bytes[subject])
                    converted.append(abi.view(arg, arrays[subject], firsts.get(subject)))
                else:
                    converted.append(abi.scalar(instance.dtypes[subject], values[subject]))
        except Unusable as reason:
            raise LaunchError(f"{self._name}: {subject} {reason}") from None
        self._launch(entry, converted, arrays, values[self._arrays[0].name] if arrays else None, stream)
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
        kinds = tuple("struct" if array.dtype[0] in "[{" else array.dtype for array in arrays.values())
        entries = self._entries.get(kinds, [])
        if len(entries) == 1:
            return entries[0]
        if entries:
            names = " or ".join(instance.name for instance, _ in entries)
            raise LaunchError(f"{self._name}: the arrays do not decide its types; call {names}")
        given = ", ".join(f"{name}: {array.dtype}" for name, array in arrays.items())
        taken = " or ".join(f"({', '.join(signature)})" for signature in self._entries)
        raise LaunchError(f"{self._name}: got ({given}), but takes {taken}; convert the arrays")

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

"""Calls the kernels that only move data."""

import ctypes
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from codegen.errors import LaunchError
from codegen.runtime import abi
from codegen.runtime.arrays import Array, Unusable, describe, element_bytes
from codegen.runtime.calls import Caller, Symbols
from codegen.spec.model import Instance


class Mover(Caller):
    def __init__(self, symbols: Symbols, name: str, instances: tuple[Instance, ...]) -> None:
        super().__init__(symbols, name)
        self._instances, self._entry = instances, symbols[instances[0].name]

    def _describe(self, written: dict[str, Any], read: dict[str, Any]) -> dict[str, Array]:
        arrays = {}
        for name, value in (written | read).items():
            with self._about(name):
                arrays[name] = describe(value)
                if name in written and not arrays[name].writable:
                    raise Unusable("is read-only")
        return arrays

    def _convert(self, arrays: dict[str, Array]) -> list[abi.AnyArray]:
        converted = []
        for name, array in arrays.items():
            with self._about(name):
                converted.append(abi.any_array(array))
        return converted

    def _listed(self, name: str, values: Any) -> dict[str, Any]:
        if not isinstance(values, list | tuple):
            raise LaunchError(f"{self._name}: {name} is a {type(values).__name__}; pass a list of arrays")
        return {f"{name}[{number}]": value for number, value in enumerate(values)}

    def _one_type(self, arrays: dict[str, Array], names: Iterable[str]) -> None:
        types = {name: arrays[name].dtype for name in names}
        if len(set(types.values())) > 1:
            given = ", ".join(f"{name}: {dtype}" for name, dtype in types.items())
            raise LaunchError(f"{self._name}: got ({given}), but converts nothing; give them one type")


class Copy(Mover):
    def __call__(self, dst: Any, src: Any, *, stream: Any = None) -> None:
        arrays = self._describe({"dst": dst}, {"src": src})
        self._one_type(arrays, arrays)
        self._launch(self._entry, self._convert(arrays), arrays, dst, stream)


class Fill(Mover):
    def __call__(self, dst: Any, value: Any, *, stream: Any = None) -> None:
        arrays = self._describe({"dst": dst}, {})
        with self._about("the value"):
            element = element_bytes(value, dst)
        self._launch(self._entry, [*self._convert(arrays), element], arrays, dst, stream)


class Permute(Mover):
    def __call__(self, dst: Any, src: Any, axes: Sequence[int] | None = None, *, stream: Any = None) -> None:
        """As `dst[...] = src.transpose(axes)`, so with no axes they are reversed."""
        arrays = self._describe({"dst": dst}, {"src": src})
        self._one_type(arrays, arrays)
        rank = len(arrays["src"].shape)
        with self._about("axes"):
            if axes is not None and np.shape(axes) != (rank,):
                raise Unusable(f"is {axes!r}; list the {rank} axes of src")
            order = [abi.small_number(axis) for axis in (reversed(range(rank)) if axes is None else axes)]
        listed = (ctypes.c_int * rank)(*(axis + rank if axis < 0 else axis for axis in order))
        self._launch(self._entry, [*self._convert(arrays), listed], arrays, dst, stream)


class ReduceCopy(Mover):
    def __call__(self, dsts: Sequence[Any], srcs: Sequence[Any], *, stream: Any = None) -> None:
        written, read = self._listed("dsts", dsts), self._listed("srcs", srcs)
        arrays = self._describe(written, read)
        if not arrays:
            return
        self._one_type(arrays, arrays)
        first_name, first = next(iter(arrays.items()))
        for name, array in arrays.items():
            with self._about(name):
                if tuple(array.shape) != tuple(first.shape):
                    raise Unusable(f"has the shape {tuple(array.shape)}, but {first_name} has {tuple(first.shape)}")
                if dense_order(array) is None or dense_order(array) != dense_order(first):
                    raise Unusable("is not dense, in one order with the others; copy it")
        entries = {one.types["element"].numpy: one.name for one in self._instances}
        if first.dtype not in entries:
            raise LaunchError(f"{self._name}: got {first.dtype}, but takes {', '.join(entries)}; convert the arrays")
        values: list[Any] = []
        for names in (written, read):
            values += [(ctypes.c_void_p * len(names))(*(arrays[name].address for name in names)), len(names)]
        values.append(ctypes.c_int64(math.prod(first.shape)))
        self._launch(self._symbols[entries[first.dtype]], values, arrays, (written | read)[first_name], stream)


def dense_order(array: Array) -> list[int] | None:
    """The axes of a dense array, the fastest first."""
    if 0 in array.shape:
        return []
    axes = sorted((axis for axis, extent in enumerate(array.shape) if extent > 1), key=array.byte_strides.__getitem__)
    dense = [array.itemsize * math.prod(array.shape[axis] for axis in axes[:count]) for count in range(len(axes))]
    return axes if [array.byte_strides[axis] for axis in axes] == dense else None

"""The header's C types, for ctypes."""

import ctypes
import numbers
import operator
from collections.abc import Sequence, Sized
from functools import cache
from typing import Any

import numpy as np

from codegen.runtime.arrays import Array, Unusable
from codegen.spec.dtypes import DType
from codegen.spec.model import Arg
from codegen.spec.values import MAX_RANK


@cache
def box_type(loops: int) -> type[ctypes.Structure]:
    return type("Box", (ctypes.Structure,), {"_fields_": [("bounds", ctypes.c_int64 * (2 * loops))]})


@cache
def view_type(rank: int) -> type[ctypes.Structure]:
    numbers_at = ctypes.POINTER(ctypes.c_int64)
    fields = [
        ("data", ctypes.c_void_p),
        ("shape", ctypes.c_int64 * rank),
        ("strides", numbers_at),
        ("first", numbers_at),
    ]
    return type("View", (ctypes.Structure,), {"_fields_": fields})


class AnyArray(ctypes.Structure):
    """What the kernels that move data take."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("element_bytes", ctypes.c_int64),
        ("rank", ctypes.c_int),
        ("shape", ctypes.c_int64 * MAX_RANK),
        ("byte_strides", ctypes.POINTER(ctypes.c_int64)),
    )


class Halo(ctypes.Structure):
    _fields_ = (("width", ctypes.c_int64 * 3), ("neighbours", ctypes.c_int), ("walls", ctypes.c_bool * 2 * 3))


class Message(ctypes.Structure):
    _fields_ = (("direction", ctypes.c_int * 3), ("offset", ctypes.c_int64), ("bytes", ctypes.c_int64))


def any_array(array: Array) -> AnyArray:
    if len(array.shape) > MAX_RANK:
        raise Unusable(f"has {len(array.shape)} axes, but may have {MAX_RANK}")
    strides = (ctypes.c_int64 * MAX_RANK)(*array.byte_strides)
    return AnyArray(array.address, array.itemsize, len(array.shape), tuple(array.shape), strides)


def small_number(value: Any) -> int:
    return _whole(value, -(2**31), 2**31, "an int")


@cache
def _pair(part: DType) -> type[ctypes.Structure]:
    number = np.ctypeslib.as_ctypes_type(np.dtype(part.numpy))
    return type("Complex", (ctypes.Structure,), {"_fields_": [("re", number), ("im", number)]})


def parameter_type(arg: Arg, dtype: DType) -> Any:
    if arg.in_memory or arg.struct:
        return view_type(arg.rank) if arg.rank else ctypes.c_void_p
    if dtype.part:
        return _pair(dtype.part)
    return ctypes.c_float if dtype.short_float else np.ctypeslib.as_ctypes_type(np.dtype(dtype.numpy))


def _whole(value: Any, low: int, high: int, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise Unusable(f"has {value!r} where a whole number belongs") from None
    if not low <= number < high:  # ctypes would wrap it
        raise Unusable(f"has {number}, which does not fit {name}")
    return number


def _indices(values: Any) -> tuple[int, ...]:
    return tuple(_whole(value, -(2**63), 2**63, "64 bits") for value in values)


def box(ranges: Any, loops: Sequence[str]) -> ctypes.Structure:
    try:
        pairs = [(part.start, part.stop) if isinstance(part, range) and part.step == 1 else part for part in ranges]
        bounds = [bound for begin, end in pairs for bound in (begin, end)]
        valid = len(pairs) == len(loops) and not any(isinstance(pair, range) for pair in pairs)
    except TypeError, ValueError:
        valid = False
    if not valid:
        raise Unusable(f"is {ranges!r}; give a (begin, end) for each of the loops {', '.join(loops)}")
    return box_type(len(loops))(_indices(bounds))


def view(arg: Arg, dtype: DType, array: Array, first: Any) -> ctypes.Structure | int:
    if arg.writable and not array.writable:
        raise Unusable(f"is read-only, but the spec makes it '{arg.intent}'")
    if arg.located:
        whole = array.itemsize * (
            array.shape[0] if not arg.rank and list(array.byte_strides) == [array.itemsize] else 1
        )
        if whole != dtype.size:
            raise Unusable(f"has {whole} bytes, but needs {dtype.size}: 8 for the value, then an int64 for each loop")
    if not arg.rank:
        if any(extent != 1 for extent in array.shape[arg.located and array.itemsize < dtype.size :]):
            raise Unusable(f"has the shape {tuple(array.shape)}, but must hold one element")
        return array.address
    if len(array.shape) != arg.rank:
        raise Unusable(f"has {len(array.shape)} axes, but the spec gives it {arg.rank}")
    if first is not None and not isinstance(first, Sized):
        first = (first,) * arg.rank
    if first is not None and len(first) != arg.rank:
        raise Unusable(f"has {arg.rank} axes, but {len(first)} first indices")
    numbers = ctypes.c_int64 * arg.rank
    starts = None if first is None else numbers(*_indices(first))
    return view_type(arg.rank)(array.address, tuple(array.shape), numbers(*array.strides), starts)


def struct(value: Any, size: int) -> bytes:
    record = np.asarray(value) if isinstance(value, np.ndarray | np.void) else None
    if record is None or not record.dtype.names or record.size != 1 or record.dtype.hasobject:
        raise Unusable(f"is {value!r:.60}; pass one element of a structured NumPy array")
    check_struct(record.itemsize, size)
    return record.tobytes()


def check_struct(given: int, size: int) -> None:
    if given != size:
        raise Unusable(f"has {given} bytes in an element, but its struct has {size}; make the dtype with align=True")


def scalar(dtype: DType, value: Any) -> float | ctypes.Structure:
    if isinstance(value, np.generic):
        value = value.item()
    if dtype.part and isinstance(value, numbers.Complex):
        return _pair(dtype.part)(scalar(dtype.part, value.real), scalar(dtype.part, value.imag))
    if dtype.whole:
        return _whole(value, dtype.lowest, dtype.lowest + dtype.count, dtype.name)
    if not isinstance(value, numbers.Real):
        raise Unusable(f"is {value!r}; pass a number")
    try:
        return float(value)
    except OverflowError:
        raise Unusable(f"does not fit {dtype.name}") from None

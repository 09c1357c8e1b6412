"""Describes a NumPy, PyTorch or CuPy array without copying it."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import numpy as np


class Array(NamedTuple):
    address: int
    shape: Sequence[int]
    byte_strides: Sequence[int]
    dtype: str  # as NumPy names it
    writable: bool
    device: int | None  # None in host memory
    itemsize: int

    @property
    def strides(self) -> list[int]:
        """In elements."""
        if any(stride % self.itemsize for stride in self.byte_strides):
            cause = f"has the strides {tuple(self.byte_strides)}, which are not multiples of its {self.itemsize} bytes"
            raise Unusable(f"{cause}; copy it")
        return [stride // self.itemsize for stride in self.byte_strides]


class Unusable(Exception):
    """Says, after the argument's name, why it cannot be passed."""


@cache
def _name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")  # a foreign byte order shows, and so matches nothing


def is_from(module: str, kind: str, value: object) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def describe(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            raise Unusable("holds Python objects; pass an array of numbers")
        address, read_only = value.__array_interface__["data"]
        return Array(address, value.shape, value.strides, _name(value.dtype), not read_only, None, value.itemsize or 1)
    if is_from("torch", "Tensor", value):
        if value.is_neg() or value.is_conj():
            raise Unusable("is a lazily negated or conjugated view; pass its clone()")
        if not (value.is_cuda or value.is_cpu) or value.layout != sys.modules["torch"].strided:
            raise Unusable("is not a plain strided tensor on the CPU or a GPU")
        device = value.get_device() if value.is_cuda else None
        size = value.element_size()
        strides = [stride * size for stride in value.stride()]
        return Array(value.data_ptr(), value.shape, strides, _name(value.dtype), True, device, size)
    if is_from("cupy", "ndarray", value):
        return Array(
            value.data.ptr, value.shape, value.strides, _name(value.dtype), True, value.device.id, value.itemsize
        )
    raise Unusable(f"is a {type(value).__name__}; pass a NumPy, PyTorch or CuPy array")


def element_bytes(value: Any, like: Any) -> bytes:
    """A value as an element of an array."""
    try:
        with np.errstate(all="ignore"):
            if is_from("torch", "Tensor", like):
                element = like.new_tensor([value], device="cpu")
                raw, floating = element.view(sys.modules["torch"].uint8).numpy(), element.dtype.is_floating_point
                exact = not (floating or element.dtype.is_complex)
            else:
                raw = element = np.array([value], like.dtype)
                exact = like.dtype.kind in "biu"
            fits = value is not None and tuple(element.shape) == (1,) and not (exact and element.item() != value)
    except TypeError, ValueError, OverflowError, RuntimeError:
        fits = False
    if not fits:
        raise Unusable(f"is {value!r}, which is no element of {_name(like.dtype)}")
    return bytes(raw.tobytes())


def device_and_stream(value: Any) -> tuple[AbstractContextManager[Any], int]:
    """For an array on a GPU: a context that makes its device current, and its library's current stream there."""
    if is_from("torch", "Tensor", value):
        cuda = sys.modules["torch"].cuda
        return cuda.device(value.get_device()), cuda.current_stream(value.get_device()).cuda_stream
    cuda = sys.modules["cupy"].cuda
    return cuda.Device(value.device.id), cuda.get_current_stream(value.device.id).ptr


def stream_handle(stream: Any) -> int:
    for attribute in ("cuda_stream", "ptr"):  # PyTorch's, CuPy's
        stream = getattr(stream, attribute, stream)
    if not isinstance(stream, int):
        raise Unusable(f"is a {type(stream).__name__}; pass a PyTorch or CuPy stream, or a handle")
    return stream

"""What every call into a generated library has: a place for its arrays, a stream, and a status."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from codegen.errors import LaunchError
from codegen.runtime.arrays import Array, Unusable, device_and_stream, stream_handle


class Symbols:
    """A loaded library's C functions."""

    def __init__(self, name: str, path: Path, backend: str) -> None:
        self.name, self.gpu, self._shared = name, backend != "host", ctypes.CDLL(str(path))
        for text in ("last_error", "last_variant"):
            self[text].restype = ctypes.c_char_p

    def __getitem__(self, name: str) -> Any:
        return getattr(self._shared, f"{self.name}_{name}")

    def text(self, name: str) -> str:
        return str(self[name]().decode())

    def check(self, status: int) -> None:
        if status != 0:
            raise LaunchError(self.text("last_error"))


class Caller:
    def __init__(self, symbols: Symbols, name: str) -> None:
        self._symbols, self._name, self._gpu = symbols, f"{symbols.name}_{name}", symbols.gpu

    @contextmanager
    def _about(self, subject: str) -> Iterator[None]:
        try:
            yield
        except Unusable as reason:
            raise LaunchError(f"{self._name}: {subject} {reason}") from None

    def _place(self, arrays: dict[str, Array], one: Any) -> tuple[AbstractContextManager[Any], int]:
        """The device of the arrays, of which `one` is as the user gave it, and its current stream."""
        self._check_places(arrays)
        return device_and_stream(one) if self._gpu and arrays else (nullcontext(), 0)

    def _launch(
        self, entry: Callable[..., int], values: list[Any], arrays: dict[str, Array], one: Any, stream: Any
    ) -> None:
        device, handle = self._place(arrays, one)
        if stream is not None:
            with self._about("stream"):
                handle = stream_handle(stream)
        with device:
            self._symbols.check(entry(*values, ctypes.c_void_p(handle)))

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

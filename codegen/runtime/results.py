"""Memory for the reductions that a caller does not pass, and their values once the call has ended."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from codegen.runtime.arrays import Unusable, is_from, stream_handle
from codegen.spec.dtypes import DType

_ALIGNMENT = 16
_NOWHERE = 2**63 - 1


class Results:
    def __init__(self, dtypes: dict[str, DType], like: Any, stream: Any, *, gpu: bool) -> None:
        """`like` is any array of the call, whose library gives the memory."""
        self._dtypes = dtypes
        self._slot = -(-max(dtype.size for dtype in dtypes.values()) // _ALIGNMENT) * _ALIGNMENT
        count = self._slot * len(dtypes)
        self.memory, self._fetch = _on_gpu(count, like, stream) if gpu else _on_host(count)

    def offsets(self) -> dict[str, int]:
        return {name: number * self._slot for number, name in enumerate(self._dtypes)}

    def read(self) -> dict[str, Any]:
        raw = self._fetch().tobytes()
        return {name: _value(raw[offset:], self._dtypes[name]) for name, offset in self.offsets().items()}


def _on_host(count: int) -> tuple[Any, Callable[[], Any]]:
    memory = np.empty(count // _ALIGNMENT, np.complex128)
    return memory, lambda: memory


def _on_gpu(count: int, like: Any, stream: Any) -> tuple[Any, Callable[[], Any]]:
    if is_from("cupy", "ndarray", like) or (like is None and "cupy" in sys.modules and "torch" not in sys.modules):
        cupy = sys.modules["cupy"]
        with cupy.cuda.Device() if like is None else like.device:
            queue = (
                cupy.cuda.get_current_stream() if stream is None else cupy.cuda.ExternalStream(stream_handle(stream))
            )
            with queue:
                memory = cupy.empty(count, cupy.uint8)
        return memory, lambda: memory.get(stream=queue)
    if "torch" not in sys.modules:
        raise Unusable("needs memory on the GPU; import PyTorch or CuPy")
    torch = sys.modules["torch"]
    device = torch.device("cuda") if like is None else like.device
    given = None if stream is None else torch.cuda.ExternalStream(stream_handle(stream), device)
    with torch.cuda.stream(given):
        tensor = torch.empty(count, dtype=torch.uint8, device=device)

    def fetch() -> Any:
        with torch.cuda.stream(given):
            return tensor.cpu().numpy()

    return tensor, fetch


def _value(raw: bytes, dtype: DType) -> Any:
    if dtype.kind == "located" and dtype.part:
        index = tuple(np.frombuffer(raw, np.int64, dtype.places, offset=8).tolist())
        return _value(raw, dtype.part), None if index[0] == _NOWHERE else index
    if dtype.name == "bfloat16":  # the upper half of a float
        return np.frombuffer(bytes(2) + raw, np.float32, 1).item()
    return np.frombuffer(raw, dtype.numpy, 1).item()

"""Makes and runs the plans of a `copy_batch`."""

import ctypes
import math
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from codegen.errors import LaunchError
from codegen.runtime import abi
from codegen.runtime.arrays import Array, Unusable
from codegen.runtime.transfers import Mover, dense_order

Width = int | Sequence[int]  # one number stands for each of the first three axes
Walls = Collection[tuple[int, int]]  # an axis, and -1 or 1 for its side
_HALO_AXES = 3
_MOST_NEIGHBOURS = 26


class Message(NamedTuple):
    direction: tuple[int, ...]
    offset: int
    bytes: int


class Plan:
    """Keeps its arrays alive. Call it to run it."""

    def __init__(self, run: Callable[[Any], None], kept: object) -> None:
        self._run, self._kept = run, kept

    def __call__(self, *, stream: Any = None) -> None:
        self._run(stream)


class Batch(Mover):
    def __call__(self, dsts: Sequence[Any], srcs: Sequence[Any], *, stream: Any = None) -> None:
        """Plans, runs and waits. Keep a `plan` for copies that repeat."""
        self.plan(dsts, srcs)(stream=stream)

    def plan(self, dsts: Sequence[Any], srcs: Sequence[Any]) -> Plan:
        written, read = self._listed("dsts", dsts), self._listed("srcs", srcs)
        if len(written) != len(read):
            raise LaunchError(f"{self._name}: there are {len(written)} dsts, but {len(read)} srcs; pass as many")
        arrays = self._describe(written, read)
        for pair in zip(written, read, strict=True):
            self._one_type(arrays, pair)
        converted, listed = self._convert(arrays), abi.AnyArray * len(written)
        values = [listed(*converted[: len(written)]), listed(*converted[len(written) :]), len(written)]
        return self._make("plan", values, arrays, written | read)

    def messages(self, fields: Sequence[Any], width: Width, neighbours: int = 26, walls: Walls = ()) -> list[Message]:
        """One for each neighbour. The last one ends where the buffer does."""
        values = self._halo(self._describe({}, self._listed("fields", fields)), width, neighbours, walls)
        found = (abi.Message * _MOST_NEIGHBOURS)()
        self._symbols.check(self._companion("messages")(found, None, *values))
        return [Message(tuple(one.direction), one.offset, one.bytes) for one in found[:neighbours]]

    def plan_pack(
        self, fields: Sequence[Any], buffer: Any, width: Width, neighbours: int = 26, walls: Walls = ()
    ) -> Plan:
        return self._exchange("plan_pack", {"buffer": buffer}, self._listed("fields", fields), width, neighbours, walls)

    def plan_unpack(
        self, fields: Sequence[Any], buffer: Any, width: Width, neighbours: int = 26, walls: Walls = ()
    ) -> Plan:
        return self._exchange(
            "plan_unpack", self._listed("fields", fields), {"buffer": buffer}, width, neighbours, walls
        )

    def plan_wrap(self, fields: Sequence[Any], width: Width, neighbours: int = 26, walls: Walls = ()) -> Plan:
        return self._exchange("plan_wrap", self._listed("fields", fields), {}, width, neighbours, walls)

    def _exchange(
        self, word: str, written: dict[str, Any], read: dict[str, Any], width: Width, neighbours: int, walls: Walls
    ) -> Plan:
        arrays = self._describe(written, read)
        values = self._halo({name: one for name, one in arrays.items() if name != "buffer"}, width, neighbours, walls)
        if buffer := arrays.get("buffer"):
            if dense_order(buffer) is None:
                raise LaunchError(f"{self._name}: the buffer is not dense; copy it")
            values += [ctypes.c_void_p(buffer.address), ctypes.c_int64(math.prod(buffer.shape) * buffer.itemsize)]
        return self._make(word, values, arrays, written | read)

    def _halo(self, fields: dict[str, Array], width: Width, neighbours: int, walls: Walls) -> list[Any]:
        rank = min([_HALO_AXES, *(len(field.shape) for field in fields.values())])
        widths = list(width) if isinstance(width, Iterable) else [width] * rank
        sides = [(axis, side) for axis in range(_HALO_AXES) for side in (-1, 1)]
        with self._about("the halo"):
            if len(widths) > _HALO_AXES or not isinstance(walls, Collection) or any(w not in sides for w in walls):
                raise Unusable("takes up to three widths, and walls as pairs such as (0, -1): an axis and its side")
            closed = tuple(((axis, -1) in walls, (axis, 1) in walls) for axis in range(_HALO_AXES))
            halo = abi.Halo(tuple(map(abi.small_number, widths)), abi.small_number(neighbours), closed)
        return [(abi.AnyArray * len(fields))(*self._convert(fields)), len(fields), halo]

    def _companion(self, word: str) -> Any:
        return self._symbols[f"{self._instances[0].name}_{word}"]

    def _make(self, word: str, values: list[Any], arrays: dict[str, Array], given: dict[str, Any]) -> Plan:
        handle, (name, one) = ctypes.c_void_p(), next(iter(given.items()), ("", None))
        with self._place(arrays, one)[0]:
            self._symbols.check(self._companion(word)(ctypes.byref(handle), *values))
        place = {name: arrays[name]} if arrays else {}
        plan = Plan(lambda stream: self._launch(self._entry, [handle], place, one, stream), given)
        weakref.finalize(plan, self._companion("free"), handle)  # which waits for the device
        return plan

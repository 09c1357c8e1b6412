"""Calls a kernel with a body, on one box or on a plan of many."""

import ctypes
import warnings
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from codegen.errors import LaunchError
from codegen.runtime import abi
from codegen.runtime.arguments import Arguments, Bound
from codegen.runtime.arrays import Array, Unusable, describe
from codegen.runtime.calls import Caller, Symbols
from codegen.runtime.results import Results
from codegen.spec.model import Instance, Kernel

Reduced = dict[str, Any] | None


class Function(Caller):
    def __init__(self, symbols: Symbols, name: str, kernel: Kernel, instances: tuple[Instance, ...]) -> None:
        super().__init__(symbols, name)
        self._kernel, self._instances, self._warned = kernel, instances, False
        self._arguments = Arguments(symbols, self._name, kernel.args, instances)
        self._entries = {one.name: symbols[one.name] for one in instances}
        for one in instances:
            self._entries[one.name].argtypes = [
                abi.box_type(len(kernel.loops)),
                *self._arguments.types(one),
                ctypes.c_void_p,
            ]

    def __call__(self, box: Any, /, *positional: Any, stream: Any = None, **named: Any) -> Reduced:
        """Launches on `stream`, by default the current one of the arrays' library.

        Waits for the scalar reductions that were not passed, and returns them by name.
        """
        bound = self._arguments.bind(positional, named)
        ranges, instance = self._box(box), self._arguments.instance(bound)
        found = self._run(self._entries[instance.name], ranges, self._arguments, bound, instance, stream)
        if self._gpu and not self._warned:
            self._warn_of_layout(bound.arrays)
        return found

    def plan(self, patches: Iterable[tuple[Any, dict[str, Any]]]) -> Callable[..., Reduced]:
        """Each patch is a box and its arrays, which the plan keeps alive. Call the plan with the other arguments."""
        kernel = self._kernel
        if not kernel.batch:
            raise LaunchError(f"{self._name}: it takes one box at a time; set batch = true in the spec")
        own = Arguments(self._symbols, self._name, kernel.per_patch, self._instances)
        with self._about("a patch"):
            if not isinstance(patches, Iterable):
                raise Unusable(f"list is {patches!r:.60}; give pairs of a box and a dict of its arrays")
            given = [(self._box(box), own.bind((), arrays)) for box, arrays in map(_patch, patches)]
        first = given[0][1] if given else Bound({}, {}, {})
        instance = own.instance(first)
        if any(own.instance(bound) != instance for _, bound in given):
            raise LaunchError(f"{self._name}: the patches differ in their types; make a plan for each type")
        types = [abi.box_type(len(kernel.loops)), *own.types(instance)]
        patch: Any = type(
            "Patch", (ctypes.Structure,), {"_fields_": [(f"field{n}", one) for n, one in enumerate(types)]}
        )
        converted = [patch(box, *own.convert(bound, instance, {})) for box, bound in given]
        every = {
            f"{name} of patch {n}": one for n, (_, bound) in enumerate(given) for name, one in bound.arrays.items()
        }
        handle = ctypes.c_void_p()
        with self._place(every, first.one)[0]:
            table, make = (patch * len(given))(*converted), self._symbols[f"{instance.name}_plan"]
            self._symbols.check(make(ctypes.byref(handle), table, ctypes.c_int64(len(given))))

        common = Arguments(self._symbols, self._name, [a for a in kernel.args if a not in kernel.per_patch], [instance])
        entry = self._symbols[f"{instance.name}_run"]
        entry.argtypes = [ctypes.c_void_p, *common.types(instance), ctypes.c_void_p]

        def run(*positional: Any, stream: Any = None, **named: Any) -> Reduced:
            bound = common.bind(positional, named)
            placed = bound._replace(values=bound.values | first.values, arrays=first.arrays | bound.arrays)
            return self._run(entry, handle, common, placed, common.instance(bound), stream)

        weakref.finalize(
            run, lambda *_: self._symbols[f"{instance.name}_free"](handle), given
        )  # which waits for the device
        return run

    def _box(self, box: Any) -> ctypes.Structure:
        try:
            return abi.box(box, self._kernel.loops)
        except Unusable as reason:
            raise LaunchError(f"{self._name}: the box {reason}") from None

    def _run(
        self, entry: Any, head: Any, arguments: Arguments, bound: Bound, instance: Instance, stream: Any
    ) -> Reduced:
        wanted = {name: instance.dtypes[name] for name in arguments.optional if name not in bound.values}
        if not wanted:
            self._launch(entry, [head, *arguments.convert(bound, instance, {})], bound.arrays, bound.one, stream)
            return {} if arguments.optional else None
        self._check_places(bound.arrays)
        with self._about(next(iter(wanted))):
            results = Results(wanted, bound.one, stream, gpu=self._gpu)
        memory = describe(results.memory)
        converted = arguments.convert(
            bound, instance, {name: memory.address + at for name, at in results.offsets().items()}
        )
        self._launch(entry, [head, *converted], {"the results": memory}, results.memory, stream)
        return results.read()

    def _warn_of_layout(self, arrays: dict[str, Array]) -> None:
        for arg in self._kernel.arrays:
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


def _patch(given: Any) -> tuple[Any, dict[str, Any]]:
    if not (isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], dict)):
        raise Unusable(f"is {given!r:.60}; give a box, and a dict of its arrays")
    return given[0], given[1]

"""Binds a call's Python values to a kernel's arguments, picks the entry point, and converts them for C."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from codegen.errors import LaunchError, suggest
from codegen.runtime import abi
from codegen.runtime.arrays import Array, Unusable, describe
from codegen.runtime.calls import Symbols
from codegen.spec.model import Arg, Instance


class Ghosted(NamedTuple):
    """An array whose indices start at `first` instead of 0."""

    array: Any
    first: int | tuple[int, ...]  # one number stands for every axis


class Bound(NamedTuple):
    values: dict[str, Any]
    arrays: dict[str, Array]
    firsts: dict[str, Any]

    @property
    def one(self) -> Any:
        """Any of the arrays, as the user gave it."""
        return next((self.values[name] for name in self.arrays), None)


class Arguments:
    def __init__(self, symbols: Symbols, name: str, args: Sequence[Arg], instances: Sequence[Instance]) -> None:
        self._name, self._args, self._instances = name, args, instances
        self._names = [arg.name for arg in args]
        self._in_memory = [arg.name for arg in args if arg.in_memory]
        self._any_type = {arg.name for arg in args if arg.located}
        self._struct_bytes = {
            arg.name: int(symbols[f"sizeof_{instances[0].dtypes[arg.name].suffix}"]()) for arg in args if arg.struct
        }
        self._found: dict[tuple[tuple[str, str], ...], Instance] = {}
        self.optional = [arg.name for arg in args if arg.op and arg.intent == "out" and not arg.rank and not arg.struct]

    def types(self, instance: Instance) -> list[Any]:
        return [abi.parameter_type(arg, instance.dtypes[arg.name]) for arg in self._args]

    def bind(self, positional: Sequence[Any], named: dict[str, Any]) -> Bound:
        values = dict(zip(self._names, positional, strict=False)) | named
        if len(values) != len(positional) + len(named) or values.keys() != set(self._names):
            self._check_names(values, len(positional) + len(named))
        bound, name = Bound(values, {}, {}), ""
        try:
            for name in self._in_memory:
                if isinstance(values.get(name), Ghosted):
                    values[name], bound.firsts[name] = values[name]
                if name in values:
                    bound.arrays[name] = describe(values[name])
        except Unusable as reason:
            raise LaunchError(f"{self._name}: {name} {reason}") from None
        return bound

    def _check_names(self, values: dict[str, Any], given: int) -> None:
        if unknown := [name for name in values if name not in self._names]:
            raise LaunchError(f"{self._name}: there is no argument '{unknown[0]}'; {suggest(unknown[0], self._names)}")
        missing = [name for name in self._names if name not in values and name not in self.optional]
        if missing or len(values) != given:
            cause = f"{', '.join(missing)} is missing" if missing else "there are too many arguments"
            raise LaunchError(f"{self._name}: {cause}; pass the box, then {', '.join(self._names)}, each once")

    def instance(self, bound: Bound) -> Instance:
        """The one that takes these arrays."""
        given = tuple((name, array.dtype) for name, array in bound.arrays.items() if name not in self._any_type)
        if given not in self._found:
            kinds = ["struct" if dtype[0] in "[{" else dtype for _, dtype in given]
            takes = {one.name: [one.dtypes[name].numpy for name, _ in given] for one in self._instances}
            fitting = [one for one in self._instances if takes[one.name] == kinds]
            if fitting[1:]:
                names = " or ".join(one.name for one in fitting)
                raise LaunchError(f"{self._name}: the arrays do not decide its types; call {names}")
            if not fitting:
                got = ", ".join(f"{name}: {dtype}" for name, dtype in given)
                taken = " or ".join(dict.fromkeys(f"({', '.join(one)})" for one in takes.values()))
                raise LaunchError(f"{self._name}: got ({got}), but takes {taken}; convert the arrays")
            self._found[given] = fitting[0]
        return self._found[given]

    def convert(self, bound: Bound, instance: Instance, addresses: dict[str, int]) -> list[Any]:
        """`addresses` are those of the optional ones that were left out."""
        converted: list[Any] = []
        for arg in self._args:
            name = arg.name
            try:
                if name in addresses:
                    converted.append(addresses[name])
                elif arg.in_memory:
                    if arg.struct:
                        abi.check_struct(bound.arrays[name].itemsize, self._struct_bytes[name])
                    converted.append(abi.view(arg, instance.dtypes[name], bound.arrays[name], bound.firsts.get(name)))
                elif arg.struct:
                    converted.append(abi.struct(bound.values[name], self._struct_bytes[name]))
                else:
                    converted.append(abi.scalar(instance.dtypes[name], bound.values[name]))
            except Unusable as reason:
                raise LaunchError(f"{self._name}: {name} {reason}") from None
        return converted

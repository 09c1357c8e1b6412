"""The Fortran module's names and types. Fortran ignores case, limits names, and lacks some of our types."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, product

from codegen.spec.dtypes import DType
from codegen.spec.model import Arg, Instance, Kernel, Spec, Transfer
from codegen.spec.transfers import COMPANIONS
from codegen.spec.values import MAX_RANK

MAX_NAME_LENGTH = 63
STATUSES = ("OK", "INVALID_ARGUMENT", "OUT_OF_BOUNDS", "RACE", "RUNTIME_ERROR", "DOES_NOT_FIT")

_ELEMENTS = ("b8", "i8", "i16", "i32", "i64", "f32", "f64", "c32", "c64")
_RANKS = range(MAX_RANK + 1)
# What the module exports besides entry points, after its prefix.
_EXPORTS = (
    *STATUSES,
    *("last_error", "last_variant", "box", "box_t", "view", "array", "array_t", "plan_t", "halo_t", "message_t"),
    *(f"{element}_{rank}d_t" for element, rank in product(_ELEMENTS, _RANKS)),
)
_ISO_C_BINDING = """
    alert associated backspace bool carriage_return char double double_complex f_pointer f_procpointer f_strpointer
    float float128 float128_complex float_complex form_feed funloc funptr horizontal_tab int int128_t int16_t int32_t
    int64_t int8_t int_fast128_t int_fast16_t int_fast32_t int_fast64_t int_fast8_t int_least128_t int_least16_t
    int_least32_t int_least64_t int_least8_t intmax_t intptr_t loc long long_double long_double_complex long_long
    new_line null_char null_funptr null_ptr ptr ptrdiff_t short signed_char size_t sizeof vertical_tab
"""
# What a chosen name must not hide. The module's other names are safe: with no underscore, only an argument could be
# named like one, and an entry point's code does not use them.
_IN_USE = (
    *("box", "stream", "stat", "Finish", "StreamOf"),
    *("iand", "is_contiguous", "iso_c_binding", "logical", "storage_size"),
    *(f"{helper}{rank}" for helper, rank in product(("RawBox", "RawView", "ToBox", "ToView"), _RANKS)),
    *(f"c_{word}" for word in _ISO_C_BINDING.split()),
)


class _Scope:
    def __init__(self, taken: Iterable[str] = (), outer: _Scope | None = None) -> None:
        self._taken, self._outer = {name.lower() for name in taken}, outer

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._taken or (self._outer is not None and name in self._outer)

    def claim(self, wanted: str) -> str:
        """The name if Fortran allows it, or else one like it."""
        candidates = (_legal(f"{wanted}_{number}" if number > 1 else wanted) for number in count(1))
        name = next(one for one in candidates if one not in self)
        self._taken.add(name.lower())
        return name


def _legal(name: str, length: int = MAX_NAME_LENGTH) -> str:
    name = name if name[0].isalpha() else f"x{name}"
    ending = f"_{zlib.crc32(name.encode()):08x}"
    return name if len(name) <= length else name[: length - len(ending)] + ending


@dataclass(frozen=True)
class Dummy:
    """An argument of a loop kernel."""

    name: str
    arg: Arg
    element: str
    mask: int  # C expects an unsigned scalar that is narrower than an int to be extended with zeros

    @property
    def viewed(self) -> bool:
        """The result of a minloc or a maxloc goes by its address instead."""
        return self.arg.in_memory and not self.arg.located


@dataclass(frozen=True)
class Procedure:
    """One C function."""

    symbol: str
    name: str  # public
    raw: str  # its interface as C has it
    on_views: str
    on_arrays: str | None  # the same, for Fortran's own arrays
    dummies: tuple[Dummy, ...] = ()
    element: str = ""  # of a reduce_copy
    word: str = ""  # the end of a companion's name

    @property
    def specifics(self) -> list[str]:
        return list(filter(None, (self.on_views, self.on_arrays)))

    @property
    def signature(self) -> tuple[str, ...]:
        return (self.element, *(dummy.element for dummy in self.dummies))


@dataclass(frozen=True)
class Group:
    """The procedures of one kernel, and the generic name of those that their arguments tell apart."""

    kernel: Kernel | Transfer
    procedures: tuple[Procedure, ...]
    generic: str | None
    members: tuple[Procedure, ...]


@dataclass(frozen=True)
class Module:
    name: str
    prefix: str
    kernels: tuple[Group, ...]
    transfers: tuple[Group, ...]
    views: tuple[tuple[str, int], ...]  # element and rank
    arrays: tuple[tuple[str, int], ...]  # the same, of all Fortran arrays that it takes
    located: dict[str, tuple[str, int]]  # by the end of its type's name: the element, and the number of loops

    @property
    def view_ranks(self) -> list[int]:
        """Of the loop kernels' arrays."""
        dummies = (dummy for group in self.kernels for dummy in group.procedures[0].dummies)
        return sorted({dummy.arg.rank for dummy in dummies} - {0})


def plan_module(spec: Spec) -> Module:
    plain = (one for one in spec.kernels if not one.takes_structs and not any(a.located and a.rank for a in one.args))
    spec = spec.only(*plain, *spec.transfers)
    prefix = _legal(spec.name, MAX_NAME_LENGTH - len("_") - max(map(len, _EXPORTS)))
    every: list[Kernel | Transfer] = [*spec.kernels, *spec.transfers]
    symbols = [f"{spec.name}_{name}" for kernel in every for name, _, _ in _functions(kernel)]
    name = _Scope(symbols).claim(f"{prefix}_mod")  # modules and C's symbols share one namespace
    dtypes = (dtype for kernel in spec.kernels for one in kernel.instances for dtype in one.dtypes.values())
    located = {
        f"{one.suffix}_t": (_stored(one.part), one.places) for one in dtypes if one.kind == "located" and one.part
    }
    scope = _Scope([name, *_IN_USE, *(f"{prefix}_{word}" for word in (*_EXPORTS, *located))])
    words = (word for kernel in every for word in (*(one for one, _, _ in _functions(kernel)), kernel.name))
    public = {word: scope.claim(f"{prefix}_{word}") for word in dict.fromkeys(words)}
    kernels = tuple(_group(spec, kernel, public, scope) for kernel in spec.kernels)
    transfers = tuple(_group(spec, transfer, public, scope) for transfer in spec.transfers)

    procedures = [procedure for group in (*kernels, *transfers) for procedure in group.procedures]
    views = {(dummy.element, dummy.arg.rank) for one in procedures for dummy in one.dummies if dummy.viewed}
    views |= {(one.element, 1) for one in procedures if one.element}
    any_array = any(transfer.kind != "reduce_copy" for transfer in spec.transfers)
    arrays = views | set(product(_ELEMENTS, _RANKS[1:]) if any_array else ())
    return Module(name, prefix, kernels, transfers, tuple(sorted(views)), tuple(sorted(arrays)), located)


def _functions(kernel: Kernel | Transfer) -> list[tuple[str, Instance, str]]:
    """The name of each of its C functions, with the instance and the companion's word."""
    companions = COMPANIONS.get(kernel.kind, ()) if isinstance(kernel, Transfer) else ()
    own = [(instance.name, instance, "") for instance in kernel.instances]
    return own + [(f"{kernel.name}_{word}", kernel.instances[0], word) for word in companions]


def _group(spec: Spec, kernel: Kernel | Transfer, public: dict[str, str], scope: _Scope) -> Group:
    args = kernel.args if isinstance(kernel, Kernel) else ()
    functions, direct = _functions(kernel), any(arg.in_memory and not arg.located for arg in args)
    private = [
        [scope.claim(f"{name}_{role}") for role in ("in_c", "on_views", "on_arrays")] for name, _, _ in functions
    ]
    inner = _Scope(outer=scope)
    names = [inner.claim(arg.name) for arg in args]
    procedures, native = [], []
    for (name, instance, word), (raw, on_views, on_arrays) in zip(functions, private, strict=True):
        dummies = tuple(_dummy(one, arg, instance.dtypes[arg.name]) for one, arg in zip(names, args, strict=True))
        element = _stored(instance.types["element"]) if isinstance(kernel, Transfer) and instance.types else ""
        symbol = f"{spec.name}_{name}"
        procedure = Procedure(
            symbol, public[name], raw, on_views, on_arrays if direct else None, dummies, element, word
        )
        procedures.append(procedure)
        if instance.types and all(one.part or _stored(one) == one.suffix for one in instance.types.values()):
            native.append(procedure)
    alike = Counter(procedure.signature for procedure in native)
    members = tuple(procedure for procedure in native if alike[procedure.signature] == 1)
    return Group(kernel, tuple(procedures), public[kernel.name] if members else None, members)


def _stored(dtype: DType) -> str:
    """A type that Fortran lacks is held in an integer of its size."""
    if dtype.kind == "complex":
        return f"c{4 * dtype.size}"
    return dtype.suffix if dtype.suffix in _ELEMENTS else f"i{8 * dtype.size}"


def _dummy(name: str, arg: Arg, dtype: DType) -> Dummy:
    if arg.located:
        return Dummy(name, arg, "address", 0)
    if not arg.in_memory and dtype.short_float:
        return Dummy(name, arg, "f32", 0)
    if not arg.in_memory and dtype.suffix in ("u8", "u16"):
        return Dummy(name, arg, "i32", dtype.count - 1)
    return Dummy(name, arg, _stored(dtype), 0)

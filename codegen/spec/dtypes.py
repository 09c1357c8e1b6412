"""The element types, and the names that C++, C and NumPy know them by."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DType:
    name: str  # in a spec and in a body
    suffix: str  # in symbols
    size: int
    kind: Literal["signed", "unsigned", "bool", "float", "complex", "located", "struct"]
    numpy: str
    part: DType | None = None  # of a complex number, or the value that is located

    @property
    def whole(self) -> bool:
        return self.kind in ("signed", "unsigned", "bool")

    @property
    def places(self) -> int:
        """The indices that a located value comes with."""
        return self.size // 8 - 1

    @property
    def count(self) -> int:
        """Of an integer type's values."""
        return 2 if self.kind == "bool" else 1 << 8 * self.size

    @property
    def lowest(self) -> int:
        return -self.count // 2 if self.kind == "signed" else 0

    def holds(self, whole: int) -> bool:
        return 0 <= whole - self.lowest < self.count

    @property
    def short_float(self) -> bool:
        """C has no such type, so a scalar of it is passed as a float."""
        return self.kind == "float" and self.size == 2


_ALL: tuple[DType, ...] = (
    DType("bool", "b8", 1, "bool", "bool"),
    *(DType(f"int{n}_t", f"i{n}", n // 8, "signed", f"int{n}") for n in (8, 16, 32, 64)),
    *(DType(f"uint{n}_t", f"u{n}", n // 8, "unsigned", f"uint{n}") for n in (8, 16, 32, 64)),
    DType("half", "f16", 2, "float", "float16"),
    DType("bfloat16", "bf16", 2, "float", "bfloat16"),
    DType("float", "f32", 4, "float", "float32"),
    DType("double", "f64", 8, "float", "float64"),
)

_ALL += tuple(
    DType(f"complex{16 * x.size}", f"c{x.suffix}", 2 * x.size, "complex", f"complex{16 * x.size}", x) for x in _ALL[-2:]
)

_LIKELY_STRUCT_BYTES = 16

# Widths are those of 64-bit Linux.
_ALIASES = {
    "int8_t": ("char", "signed char"),
    "uint8_t": ("unsigned char",),
    "int16_t": ("short", "short int"),
    "uint16_t": ("unsigned short", "unsigned short int"),
    "int32_t": ("int", "signed", "signed int"),
    "uint32_t": ("unsigned", "unsigned int"),
    "int64_t": ("long", "long int", "long long", "long long int", "ptrdiff_t"),
    "uint64_t": ("unsigned long", "unsigned long int", "unsigned long long", "size_t"),
    "half": ("__half",),
    "complex64": ("complex<float>",),
    "complex128": ("complex<double>",),
}

DTYPES = {dtype.name: dtype for dtype in _ALL}
SPELLINGS = {spelling: dtype for dtype in _ALL for spelling in (dtype.name, dtype.numpy, *_ALIASES.get(dtype.name, ()))}


def dtype_named(name: str) -> DType:
    """Any other name is a struct of the user's, whose size only a compiler knows."""
    return DTYPES.get(name) or DType(f"::{name}", name.replace("::", "_"), _LIKELY_STRUCT_BYTES, "struct", "struct")


def located(value: DType, loops: int) -> DType:
    """What a minloc or a maxloc gives."""
    name = f"gpu::Located<{value.name}, {loops}>"
    return DType(name, f"{value.suffix}_at{loops}", 8 * (1 + loops), "located", "struct", value)


def find_dtype(text: str) -> DType | None:
    return SPELLINGS.get(" ".join(text.lower().split()).removeprefix("std::"))

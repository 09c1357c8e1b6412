"""Which names can stand in generated C and C++."""

import errno
import re

from codegen.errors import Place, SpecError
from codegen.spec.dtypes import DTYPES

MAX_NAME_LENGTH = 100

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
    class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires restrict return short signed sizeof static
    static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename
    typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
_MACROS = """
    BIG_ENDIAN BUFSIZ BYTE_ORDER CHAR_BIT CLOCKS_PER_SEC EOF EXIT_FAILURE EXIT_SUCCESS INFINITY LITTLE_ENDIAN
    MAXFLOAT NAN NDEBUG NULL NZERO SNAN assert errno linux math_errhandling offsetof stderr stdin stdout unix
"""
_MACRO_FAMILIES = re.compile(
    r"M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_2|PI_4|1_PI|2_PI|2_SQRTPI|SQRT2|SQRT1_2)[fl]?"
    r"|(U?INT(\d+|MAX|PTR)?|U?L?LONG|U?SHRT|[USW]?CHAR|S?SIZE|PTRDIFF|RAND|PATH|NAME|LINE|TMP)_(MIN|MAX)"
    r"|(FLT|L?DBL|FP|SEEK)_[A-Z0-9_]+|HUGE_VAL[FL]?"
)
_HEADERS = """
    alloca assert complex ctype cuda cuda_runtime endian errno features fenv float inttypes libintl limits locale malloc
    math memory pthread sched setjmp signal stdarg stdbool stddef stdint stdio stdlib string strings tgmath time uchar
    ucontext unistd wchar wctype
"""
_TAKEN = {
    **dict.fromkeys(("size_t", "ptrdiff_t", *DTYPES), "a type"),
    **dict.fromkeys(_KEYWORDS.split(), "a C or C++ keyword"),
    **dict.fromkeys((*_MACROS.split(), *errno.errorcode.values()), "a standard macro"),
    **dict.fromkeys(("blockDim", "blockIdx", "gridDim", "threadIdx", "warpSize"), "built into CUDA and HIP"),
    "std": "the standard library's namespace",
    "stream": "the last parameter of every entry point",
}


def is_standard_macro(name: str) -> bool:
    return _TAKEN.get(name) == "a standard macro" or _MACRO_FAMILIES.fullmatch(name) is not None


def check_identifier(name: str, what: str, place: Place) -> None:
    """For a name that only becomes part of a symbol."""
    if not (name.isascii() and name.isidentifier()):
        raise SpecError(
            place,
            f"{what} {name!r} is not a C++ name",
            "use ASCII letters, digits and '_', with no digit first",
        )
    if "__" in name or re.match("_[A-Z]", name):
        raise SpecError(place, f"{what} '{name}' is reserved for the compiler", "drop the underscores")
    if len(name) > MAX_NAME_LENGTH:
        raise SpecError(place, f"{what} has {len(name)} characters", f"use at most {MAX_NAME_LENGTH}")


def check_library_name(name: str, place: Place) -> None:
    check_identifier(name, "the name", place)
    if name.upper() in ("F", "R", "W", "X"):
        raise SpecError(
            place, f"this library's {name.upper()}_OK is a macro of the system's", "set a longer name at the top"
        )
    if name in _HEADERS.split():
        cause = f"this library's {name}.h would hide the system's"
        raise SpecError(place, cause, f'set another name at the top, such as name = "{name}_kernels"')


class Namespace:
    """The names that a body can see, each of which must mean one thing."""

    def __init__(self) -> None:
        self._owners = dict(_TAKEN)

    def claim(self, name: str, what: str, place: Place) -> None:
        check_identifier(name, what, place)
        owner = "a standard macro" if is_standard_macro(name) else self._owners.get(name)
        if owner:
            raise SpecError(place, f"{what} '{name}' is already {owner}", "choose another name")
        self._owners[name] = f"the name of {'an' if what[0] in 'aeiou' else 'a'} {what}"

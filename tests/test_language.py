"""Types, constants, preludes and the C++ that a body may hold."""

import math

import ml_dtypes
import numpy as np
import pytest
from support import aligned, emitted, kernel, need, run, write_spec

import codegen
from codegen.spec.dtypes import DTYPES

OUT = {"a": "out double[:]"}
EVERY_TYPE = kernel(
    "a(i) = one[0] * b(i) + s; if constexpr (!std::is_same_v<t, bool>) a(i) *= p;",
    {"a": "out t[:]", "b": "in t[:]", "s": "t", "p": "in t"},
    extra=f"types.t = {list(DTYPES)}\nconstants.one = {{ type = 't', value = [1] }}",
)

PRELUDE = """
constants = { two = 2, third = 0.25, on = true, big = 9000000000, table = [[1, 2], [3, 4]], far = -inf }
prelude = '''
#include <array>
#define SQUARE(x) ((x) * (x))
#define block 7
enum Colour { red = 5 };
constexpr double weights[] = {0.5, 1.5};
const double pi = 3.25;
constexpr int cube(int x) { return x * x * x; }
constexpr int eight = cube(two);
double later(double x);
template <class T> T add(T x, T y) { return x + y; }
namespace inner { static inline double half_of(double x) { return x / 2; } }
struct Box {
  double side;
  Box() = default;
  explicit Box(double length) : side(length) {}
  double area() const;
  operator double() const { return side; }
  friend Box operator+(const Box& x, const Box& y) { return Box(x.side + y.side); }
};
double Box::area() const { return later(side); }
double later(double x) { return SQUARE(x); }
const double tau = 2 * pi;
[[nodiscard]] inline double doubled(double x) { return 2 * x; }
void set(double& target, double value) { target = value; }
'''
"""
# Each body gives a(1) this value.
VALUES = {
    "a(i) = two * third + on + big + table[i][i] + (far < 0);": 9000000006.5,
    "a(i) = weights[i] + pi + eight + red + block + std::min(two, eight);": 26.75,
    "a(i) = add(inner::half_of(3), (Box(1) + Box(i)).area()) + Box(4);": 9.5,
    "set(a(i), 3); a(i) += 1;": 4,
    "double& x = a(i); x = 2; x *= x;": 4,
    "const std::array<int, 2> x{3, 4}; a(i) = x[i] + std::numeric_limits<int8_t>::max();": 131,
    "a(i) = max(i - 2, 0) + min(0.5f, i) + max(NAN, 2.0) + abs(-i);": 3.5,
    "a(i) = sizeof(sqrt(1.f)) + sizeof(rsqrt(1.f)) + sizeof(exp10(1.0)) + rsqrt(4.0 * i) + cospi(2.0);": 17.5,
    "a(i) = i_begin + 10 * i_end + 100 * a.end(0) + sizeof(i);": 228,
    "a(i) = doubled(std::min(tau, 7.0 * i)) + make_float2(1, 2).y + __float_as_int(0.f) + __frcp_rn(4);": 15.25,
    "a(i) = round(1e6 * erfinv(0.5 * i)) + norm3df(2, 3, 6);": 476943,
    "half h = 2; ++h; const float before = h--; a(i) = 10 * before + h;": 32,
    "a(i) = 1; if (i == 1) return; a(i) = 2;": 1,
    "auto twice = [=](auto x) { a(i) = 2 * x; }; twice(i); // a comment at the end": 2,
}
BODIES = PRELUDE + "".join(kernel(body, OUT, name=f"k{n}") for n, body in enumerate(VALUES))
BODIES += kernel(
    "a(i) = local(i) + c;",
    OUT,
    extra="constants.c = 3\nprelude = 'int local(int x) { return x + c; }'",
    name="own",
)

# Names that the generated code has uses of its own for.
NAMES = [
    "box",
    "grid",
    "args",
    "call",
    "gpu",
    "kernel",
    "number",
    "peel",
    "all",
    "Args",
    "Span",
    "Wide",
    "view",
    "min",
]
CLASHES = kernel(
    f"launch(i, j) = {' + '.join(f'{name}(i, j)' for name in NAMES[::2])} + {' + '.join(NAMES[1::2])};",
    {"launch": "out int[:,:]"} | {name: "int" if n % 2 else "in int[:,:]" for n, name in enumerate(NAMES)},
    "ij",
    name="range",
)


@pytest.mark.parametrize("name", DTYPES)
def test_every_type(machine, name):
    dtype = np.dtype(getattr(ml_dtypes, name, None) or DTYPES[name].numpy)
    library, a, b = machine.load(EVERY_TYPE, gcc=True), aligned(100, dtype), aligned(100, dtype)
    b[:] = (np.random.default_rng(0).random(100) * 60).astype(dtype)
    one, two = dtype.type(1), np.array([2]).astype(dtype)
    machine.call(library.k, [(0, 100)], a=a, b=b, s=one, p=two)
    assert (a == (b + one) * two).all()
    assert library.last_variant() == ("vector16" if dtype.itemsize < 16 else "tiled")


@pytest.mark.parametrize("name", ["half", "bfloat16"])
def test_short_floats_round_as_numpy_does(machine, name):
    dtype = np.dtype(getattr(ml_dtypes, name, np.float16))
    library = machine.load(
        kernel(
            "a(i) = x(i); x(i) = b(i);",
            {"a": "out t[:]", "b": "in t[:]", "x": "inout float[:]"},
            extra="types.t = ['half', 'bfloat16']",
        ),
        gcc=True,
    )
    b = np.arange(65536, dtype=np.uint16).view(dtype)
    exact = b.astype(np.float32)
    halfway = 0x8000 if name == "bfloat16" else 0x1000
    x = (exact.view(np.uint32) + np.resize(np.array([halfway, halfway, 1, 2 * halfway - 1, 0], np.uint32), 65536)).view(
        np.float32
    )
    with np.errstate(all="ignore"):
        a, rounded = np.empty_like(b), x.astype(dtype).astype(np.float32)
    machine.call(library.k, [(0, 65536)], a=a, b=b, x=x)
    np.testing.assert_array_equal(a.astype(np.float32), rounded)
    np.testing.assert_array_equal(x, exact)


@pytest.mark.parametrize(("number", "value"), list(enumerate(VALUES.values())))
def test_body(machine, number, value):
    a = np.zeros(2)
    machine.call(getattr(machine.load(BODIES, gcc=True), f"k{number}"), [(0, 2)], a=a)
    assert a[1] == value


# Each adds u(i) to v(i), by a reference that shows no `&` where it is bound.
HIDDEN = [
    ("", "decltype(auto) c = v(i); c += u(i);"),
    ("", "decltype(v(i)) c = v(i); c += u(i);"),
    ("", "using ref = float&; ref c = v(i); c += u(i);"),
    ("typedef float& ref;", "((ref)v(i)) = u(i) + v(i);"),
    ("typedef float& ref;", "static_cast<ref>(v(i)) = u(i) + v(i);"),
    ("typedef int& ref;", "int k = i - 9; ref r = k; r += 9; v(i) += u(k);"),
    ("#include <functional>", "std::reference_wrapper<float> c = v(i); c.get() += u(i);"),
    ("struct Add { float s; void operator>>(float& x) { x += s; } };", "Add{u(i)} >> v(i);"),
    ("void clamp(float& x, float by) { x += by; }", "clamp(v(i), u(i));"),
    ("void clamp(int& x) { x -= 900; }", "int k = i + 900; clamp(k); v(i) += u(k);"),
    ("", "auto floor = [&](float& x) { x += u(i); }; floor(v(i));"),
]


def test_hidden_references_lose_no_write(host):
    args = {"u": "in float[:]", "v": "inout float[:]"}
    kernels = [kernel(body, args, extra=f"prelude = '{code}'", name=f"k{n}") for n, (code, body) in enumerate(HIDDEN)]
    library = host.load("".join(kernels), gcc=True)
    for number, case in enumerate(HIDDEN):
        u, v = aligned(64, np.float32), aligned(64, np.float32)
        u[:], v[:] = range(64), 100
        getattr(library, f"k{number}")([(0, 64)], u, v)
        assert v.tolist() == list(range(100, 164)), case


def test_a_kernels_own_prelude_and_constants(machine):
    a = np.zeros(2)
    machine.call(machine.load(BODIES, gcc=True).own, [(0, 2)], a=a)
    assert a.tolist() == [6, 7]


def test_a_users_names_clash_with_none_of_ours(machine):
    result, ones = np.zeros((9, 9), np.int32, order="F"), np.ones((9, 9), np.int32, order="F")
    args = {name: 1 if n % 2 else ones for n, name in enumerate(NAMES)}
    machine.call(machine.load(CLASHES).range, [(0, 9)] * 2, launch=result, **args)
    assert (result == len(NAMES)).all()


@pytest.mark.parametrize(("compiler", "settings"), [("nvcc", "ARCH=sm_90"), ("hipcc", "ARCH=gfx90a")])
def test_all_of_it_compiles_for_gpus_without_a_warning(tmp_path, compiler, settings):
    need(compiler)
    spec = BODIES + EVERY_TYPE + CLASHES + kernel("", {}, name="idle")
    emitted(tmp_path, spec)
    assert run("make", "-s", settings, cwd=tmp_path).stderr == ""


EXACT = "contract = false\n" + kernel("a(i) = x * x - y;", OUT | {"x": "double", "y": "double"})


def test_without_contraction_a_product_is_rounded(machine):
    x, a = 1 + 2**-30, np.ones(4)
    machine.call(machine.load(EXACT, gcc=True).k, [(0, 4)], a=a, x=x, y=x * x)
    assert not a.any()


def test_without_contraction_the_source_needs_its_flags(tmp_path):
    emitted(tmp_path, EXACT)
    assert "--fmad=false" in run("g++", "-Ihost", "-E", "-xc++", "spec.cu", cwd=tmp_path, ok=False).stderr
    assert "--fmad=false" in run("make", "-n", "BACKEND=cuda", cwd=tmp_path).stdout


def test_int32_indices_and_a_body_file(tmp_path):
    (tmp_path / "bodies").mkdir()
    (tmp_path / "bodies" / "size.inc").write_bytes(
        b"\xef\xbb\xbf// size\r\na(i) = sizeof(i) + sizeof(i_end) + M_PI;\r\n"
    )
    spec = write_spec(
        tmp_path,
        "[kernels.k]\nloops = ['i']\nindex = 'int32'\nargs.a = 'out double[:]'\nbody_file = 'bodies/size.inc'",
    )
    a = np.zeros(1)
    codegen.load(spec, "host").k([(0, 1)], a)
    assert a[0] == 8 + math.pi


def test_a_compiler_error_points_into_the_spec(tmp_path):
    spec = write_spec(tmp_path, kernel("\na(i) = 1;\na(i) = missing;\n", OUT))
    with pytest.raises(codegen.BuildError, match=r"spec\.toml:5:\d+: error"):
        codegen.load(spec, "host")


def test_a_changed_header_of_the_users_is_rebuilt(tmp_path):
    spec, a = (
        write_spec(tmp_path, kernel("a(i) = MINE;", OUT, extra="prelude = '#include \"mine.h\"'")),
        np.zeros(1),
    )
    for value in (1, 22):
        (tmp_path / "mine.h").write_text(f"#define MINE {value}\n")
        codegen.load(spec, "host").k([(0, 1)], a)
        assert a[0] == value


def test_a_macro_ends_with_the_code_that_defines_it(machine):
    first = kernel("#define n 5\na(i) = n + R + m;", OUT, extra="prelude = '''#undef R\n#define R 10\n#define m 100'''")
    second = kernel("const int n = 2, m = 3; a(i) = n * m + R;", OUT, name="later")
    library, a = machine.load(f"prelude = '#define R 1'\n{first}{second}"), np.zeros(2)
    machine.call(library.k, [(0, 1)], a=a)
    machine.call(library.later, [(1, 2)], a=a)
    assert a.tolist() == [115, 7]

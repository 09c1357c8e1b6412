"""What the analysis proves of `u` in each body."""

import pytest
from support import kernel, write_spec

from codegen.plan.library import plan_library
from codegen.spec.reader import read_spec

ARGS = {"u": "in double[:]", "a": "inout double[:]", "t": "double", "n": "int", "size": "size_t", "wide": "int64_t"}

# The body, what the launcher checks of u, and whether that is all of it.
# fmt: off
BODIES = [
    ("a(i) = u(i-1) + u(i) + u(i+1);", ["u(i-1..i+1)"], True),
    ("a(i) = u(2 * i + n) + u(i_end - 1 - i);", ["u(2*i+n)", "u(i_end-i-1)"], True),
    ("a(i) = u(i * n) + u(u.end(0) - 1);", ["u(i*n)", "u(u.end(0)-1)"], True),
    ("const int next = i + 1; a(i) = u(next);", ["u(i+1)"], True),
    ("for (int q = 0; q < 3; ++q) a(i) += u(i - c[q]);", ["u(i-5)", "u(i..i+1)"], True),
    ("for (int q = 4; q >= 0; q -= 2) a(i) += u(q);", ["u(0)", "u(2)", "u(4)"], True),
    ("for (int q = 0; q < 9; ++q) { if (q == 2) break; a(i) += u(q); }", ["u(0..1)"], True),
    ("for (int q = 0; q < 3; ++q) { if (q == 1) continue; a(i) += u(q); }", ["u(0)", "u(2)"], True),
    ("for (int m = 0; m < n; ++m) a(i) += u(i + m);", ["u(i..i+n-1) if  <= n - 1"], True),
    ("for (int m = 0; m < 1000; ++m) a(i) += u(i - m);", ["u(i-999..i)"], True),
    ("auto f = [&](int d) { return u(i + d); }; a(i) = f(3) - f(R);", ["u(i+2..i+3)"], True),
    ("if (i > 0) a(i) = u(i-1);", ["u(i-1) if i >= 1"], True),
    ("if (i >= n) return; a(i) = u(i);", ["u(i) if i <= n - 1"], True),
    ("a(i) = i == i_begin ? 0 : u(i-1);", ["u(i-1) if i != i_begin"], True),
    ("const bool edge = i < 2; if (not edge and u(i-2) > 0) a(i) = 0;", ["u(i-2) if i >= 2"], True),
    ("a(i) = sizeof(u(i + 9)); if (R > 2) a(i) = u(i + 9);", [], True),
    ("a(i) = twice(u(i)) + std::max(u(i + 1), t);", ["u(i..i+1)"], True),
    ("if (t > 0) a(i) = u(i+1);", [], False),
    ("if (t > 0) return; a(i) = u(i+1);", [], False),
    ("while (a(i) > t) { if (a(i) > 9) return; a(i) /= 2; } a(i) = u(i);", [], False),
    ("switch (n) { case 0: return; default: break; } a(i) = u(i);", [], False),
    ("for (int m = 0; m < n; ++m) { a(i) = u(m); break; }", [], False),
    ("for (int q = 0; q < 3; ++q) { a(i) += u(q); q += n; }", [], False),
    ("int at = i; at += n; a(i) = u(at);", [], False),
    ("int at = i; int& alias = at; alias++; a(i) = u(at);", [], False),
    ("int at = i, other = 0; std::swap(at, other); a(i) = u(at);", [], False),
    ("if (i - 1 < size) a(i) = u(i-1);", [], False),
    ("a(i) = u(max(i - 1, 0));", [], False),
    ("assert(u(i + 1) > 0);", [], False),
    ("a(i) = (&u(i))[1];", [], False),
    ("auto other = u; a(i) = other(i + 1);", [], False),
    ("a(i) = apply([&](int d) { return u(i + d); });", [], False),
    ("if (i < n && t > (u(i+1))) a(i) = 1;", [], False),
    ("a(i) = NEXT;", [], False),
    ("a(i) = u(i - BACK);", ["u(i+3)"], True),
    ("a(i) = u(i + 2 * SUM) + u(i + UNLESS_GIVEN) + u(i + AGAIN);", [], False),
    ("a(i) = u(i); goto end; end: ;", [], False),
    ("{ auto u = [](int64_t) { return 1; }; a(i) = u(i + 9); }", [], False),
    ("a(i) = u(i + 1) +;", [], False),
    ("a(i) = u(i + n / 2) + noexcept(u(i + 9));", ["u(i+((n)/2))"], True),
    ("auto f = [&] { return u(i + R); }; const int R = 0; a(i) = f();", ["u(i+2)"], True),
    ("const int R [[maybe_unused]] = 7; a(i) = u(i + R);", [], False),
    ("typedef enum { R = 7 } width; a(i) = u(i + R);", [], False),
    ("for (int d = 1; d < 32; d += d) a(i) += u(i + d);", [], False),
    ("const int m = wide; if (m == wide) return; a(i) = u(i + m);", [], False),
    ("a(i) = (&std::max(u(i), u(i + 1)))[1];", [], False),
    ("a(i) = u(static_cast<>(i));", [], False),
    ("a(i) = " + "(" * 900 + "u(i)" + ")" * 900 + ";", [], False),
]
# fmt: on

SURROUNDINGS = """
constants.c = [0, -1, 5]
prelude = '''
#define NEXT u(i + 1)
#define BACK (-3)  // cells
#define SUM 1 + 1
#ifndef UNLESS_GIVEN
#define UNLESS_GIVEN 1
#endif
#define AGAIN 1
#undef AGAIN
#define AGAIN 2
constexpr int R = 1 + 1;
double twice(double x) { return 2 * x; }
'''
"""


def plan(folder, body, extra=SURROUNDINGS, args=ARGS, loops="i"):
    return plan_library(read_spec(write_spec(folder, kernel(body, args, loops, extra)))).kernels[0]


@pytest.mark.parametrize(("body", "checked", "complete"), BODIES, ids=[body[:60] for body, *_ in BODIES])
def test_body(tmp_path, body, checked, complete):
    def name(symbol):
        return symbol.name if symbol.kind == "scalar" else f"{symbol.name}_{symbol.kind}"

    def describe(check):
        holes = [(loop, "!=", value) for loop, values in check.holes.items() for value in values]
        return check.text + "".join(f" if {a} {op} {b.spell(name)}" for a, op, b in [*check.bounds, *holes])

    planned = plan(tmp_path, body)
    assert sorted(describe(check) for check in planned.checks if check.array == "u") == sorted(checked)
    assert ("u" not in planned.unchecked) == complete


def test_an_unknown_name_may_be_a_macro_from_a_foreign_header(tmp_path):
    prelude = "prelude = '#include \"mine.h\"'"
    assert plan(tmp_path, "a(i) = u(i) * sqrt(t);", prelude).unchecked == []
    assert plan(tmp_path, "GUARD; a(i) = u(i);", prelude).unchecked == ["u", "a"]


@pytest.mark.parametrize(
    ("body", "layout", "lead"),
    [
        ("a(i, j) = u(i, j);", "left", "i"),
        ("a(i, j) = u(i, j);", "right", "j"),
        ("a(j, i) = u(i, j);", "left", "j"),
    ],
)
def test_the_contiguous_loop_runs_along_threads(tmp_path, body, layout, lead):
    args = {"u": "in float[:,:]", "a": "out float[:,:]"}
    assert plan(tmp_path, body, f"layout = '{layout}'", args, "ij").entries[0].order[0] == lead

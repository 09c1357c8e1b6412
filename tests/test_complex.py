"""Complex elements, scalars, temporaries and sums."""

import numpy as np
import pytest
from support import kernel

FORMULAS = {
    "a * b + s": lambda a, b, s: a * b + s,
    "(a - 2) / (0.5f + b)": lambda a, b, s: (a - 2) / (0.5 + b),
    "1 / conj(a) - s * 3": lambda a, b, s: 1 / a.conj() - s * 3,
    "exp(a) * abs(b) + norm(a)": lambda a, b, s: np.exp(a) * abs(b) + abs(a) ** 2,
    "sqrt(a) + log(b)": lambda a, b, s: np.sqrt(a) + np.log(b),
    "Z(a.imag(), arg(b)) * complex128(0, 1)": lambda a, b, s: (a.imag + 1j * np.angle(b)) * 1j,
    "a * 1e30 / (b * 1e30)": lambda a, b, s: a / b,
}
BODY = "const Z a = x(i), b = y(i); total += conj(a) * b; if (a.real() > 0) y(i) *= s;"
BODY += "".join(f"r(i, {n}) = {formula};" for n, formula in enumerate(FORMULAS))
SPEC = f"""types.Z = ["complex64", "std::complex<double>"]
{kernel(BODY, {"x": "in Z[:]", "y": "inout Z[:]", "s": "Z", "r": "out Z[:,:]", "total": "sum Z"})}
[kernels.swept]
loops = ["i", "k"]
args = {{ a = "in Z[:,:]", b = "out Z[:,:]" }}
temps.t = "Z"
stages = [{{ sweep = "k", body = "t(i, k) = a(i, k) + (k > k_begin ? t(i, k - 1) : Z(0));" }}, {{ body = "b(i, k) = t(i, k);" }}]
"""


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_arithmetic(machine, dtype):
    lib, tolerance = machine.load(SPEC), 200 * np.finfo(dtype).eps
    x, y = np.random.default_rng(1).standard_normal((2, 2002)).view(complex).astype(dtype)
    r, before, s = np.full((1001, len(FORMULAS)), np.nan, dtype, order="F"), y.astype(complex), 0.5 - 2j
    found = machine.call(lib.k, [(0, 1001)], x=x, y=y, s=s, r=r)
    wanted = np.stack([formula(x.astype(complex), before, s) for formula in FORMULAS.values()], 1)
    np.testing.assert_allclose(r, wanted, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(y, np.where(x.real > 0, before * s, before), rtol=tolerance)
    np.testing.assert_allclose(found["total"], np.vdot(x, before), rtol=tolerance)

    a = np.asfortranarray(x.reshape(91, 11))
    b = np.empty_like(a)
    machine.call(lib.swept, [(0, 91), (0, 11)], a=a, b=b)
    np.testing.assert_allclose(b, a.cumsum(1), atol=tolerance)


def test_the_root_and_the_logarithm_of_the_largest_numbers(machine):
    spec = "[kernels.k]\nloops = ['i']\nargs = { z = 'in complex64[:]', r = 'out complex64[:,2]' }\n"
    z, r = np.array([3e38 + 3e38j, -3e38 + 1j], np.complex64), np.empty((2, 2), np.complex64)
    machine.call(machine.load(spec + "body = 'r(i, 0) = sqrt(z(i)); r(i, 1) = log(z(i));'").k, [(0, 2)], z=z, r=r)
    np.testing.assert_allclose(r.T, [np.sqrt(z.astype(complex)), np.log(z.astype(complex))], rtol=1e-6)

"""Every example builds with every compiler, passes its self-test and agrees with NumPy."""

import os
import re

import numpy as np
import pytest
from support import EXAMPLES, HIP_ON_NVIDIA, ROOT, has_gpu, need, need_hip_headers, quick, run

from codegen import output
from codegen.pipeline import generate

each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)


@pytest.fixture
def folder(tmp_path, example):
    output.write(tmp_path, example.stem, generate(example)[1])
    return tmp_path


def passes(result):
    return re.search(r"^[1-9]\d* passed, 0 failed", result.stdout, re.MULTILINE)


@each_example
@pytest.mark.parametrize("settings", ["SOURCE=cu WARP=32 SANITIZE=1", "SOURCE=hip WARP=64"])
def test_self_test_on_the_host(folder, example, settings):
    build = quick()
    if "SANITIZE" in settings:
        # No precompiled headers. And no second stack for each GPU thread, which takes more memory than there may be.
        build = build | {"CXXFLAGS": "-O0 -g1", "ASAN_OPTIONS": "detect_stack_use_after_return=0"}
        if example.stem == "time_steps":  # it switches threads most, which GCC's sanitizer does faster
            build = {"CXXFLAGS": "-Og -g1"}
    result = run("make", "-s", "test", "BACKEND=host", *settings.split(), cwd=folder, env=build)
    assert passes(result)
    assert re.sub(".*ASan doesn't fully support makecontext.*\n", "", result.stderr) == ""


# Between them, these render every line of templates/selftest/ that any example does. The others build their library.
WITH_SELF_TEST = {"heat_mpi", "indirect", "mesh", "reductions", "scans", "teams", "time_steps", "transfers", "weather"}
SLOW = {
    "nvcc": {"heat_mpi", "teams", "weather"},
    "hipcc": {"mesh", "scans", "transfers", "weather"},
}  # left to THOROUGH


@each_example
@pytest.mark.parametrize(("compiler", "backend", "arch"), [("nvcc", "cuda", "sm_90"), ("hipcc", "hip", "gfx90a")])
def test_vendor_build_is_clean_and_keeps_tiles_in_registers(folder, example, compiler, backend, arch):
    need(compiler)
    flags = [  # only the device code is optimised
        "NVCCFLAGS=-O0 -Xptxas -v -Werror all-warnings -Xcompiler -Werror",
        "HIPFLAGS=-Xarch_host -O0 -Werror -Rpass-analysis=kernel-resource-usage",
    ]
    program = f"build/{backend}/{example.stem}_test"
    whole = example.stem in WITH_SELF_TEST and (example.stem not in SLOW[compiler] or os.environ.get("THOROUGH"))
    target = program if whole else "shared"
    report = run("make", "-s", target, f"ARCH={arch}", *flags, cwd=folder).stderr
    stacks = re.findall(
        r"(?:properties for|Function Name:) (\S+).*?(?:(\d+) bytes stack|bytes/lane\]: (\d+))",
        report,
        re.DOTALL,
    )
    assert stacks
    assert [name for name, *size in stacks if "_detail4test" not in name and "".join(size) != "0"] == []
    if target == program and not has_gpu():
        assert run(folder / program, ok=False).stderr.endswith("No GPU found.\n")


@pytest.mark.gpu
@each_example
def test_self_test_on_the_gpu_under_compute_sanitizer(folder, example):
    assert passes(run("make", "-s", "test", cwd=folder))
    for tool in ("memcheck", "racecheck"):
        program = folder / "build" / "cuda" / f"{example.stem}_test"
        assert passes(run("compute-sanitizer", "--tool", tool, "--error-exitcode", "1", program))


@pytest.mark.gpu
@each_example
def test_the_hip_source_passes_its_self_test_on_an_nvidia_gpu(folder):
    need_hip_headers()
    result = run("make", "-s", "test", "BACKEND=cuda", "SOURCE=hip", f"NVCCFLAGS={HIP_ON_NVIDIA}", cwd=folder)
    assert passes(result)
    assert "No GPU" not in result.stdout


@pytest.mark.parametrize("example", [ROOT / "examples" / "teams.toml"])
def test_the_hip_source_builds_for_nvidia(folder):
    need("nvcc")
    need_hip_headers()
    run("make", "-s", "ARCH=sm_90", "SOURCE=hip", f"NVCCFLAGS=-O0 {HIP_ON_NVIDIA}", cwd=folder)
    assert "teams.hip" in (folder / "build" / "cuda" / "command").read_text()


@pytest.mark.parametrize("example", [ROOT / "examples" / "heat.toml"])
def test_the_self_test_finds_a_wrong_variant(folder):
    source = (folder / "heat.cu").read_text()
    (folder / "heat.cu").write_text(re.sub(r"u_tile\.load<1, Span<-1, 0>.*", "", source, count=1))
    assert (
        "FAILED  laplace: differs"
        in run("make", "-s", "test", "BACKEND=host", cwd=folder, ok=False, env=quick()).stdout
    )


@pytest.mark.parametrize("example", [ROOT / "examples" / "stencils.toml"])
def test_nvcc_keeps_vectors_whole(folder):
    need("nvcc")
    run("nvcc", "-std=c++17", "-arch=sm_90", "-ptx", "stencils.cu", cwd=folder)
    ptx = (folder / "stencils.ptx").read_text()
    kernels = [text for text in ptx.split(".entry ")[1:] if re.match(r"\w*(vector|skewed)16", text)]
    assert len(kernels) >= 6
    for text in kernels:
        assert re.search(r"ld\.global(\.nc)?\.v[24]", text)
        assert "st.global.v2.b64" in text


def example_library(machine, name):
    return machine.load(ROOT / "examples" / f"{name}.toml")


def random_field(*shape, dtype=np.float64):
    return np.asfortranarray(np.random.default_rng(shape).random(shape).astype(dtype))


def shifted(u, halo, offsets):
    return u[tuple(slice(halo + by, size - halo + by) for by, size in zip(offsets, u.shape, strict=False))]


def ring(u, halo, r=1):
    return sum(shifted(u, halo, sign * r * unit) for unit in np.eye(u.ndim, dtype=int) for sign in (-1, 1))


def assert_interior(machine, function, halo, expected, result, **args):
    """Calls a kernel on a poisoned output, whose halo must stay so."""
    shape = next(iter(args.values())).shape
    out = np.full(shape, np.nan, expected.dtype, order="F")
    machine.call(function, [(halo, size - halo) for size in shape[:3]], **args, **{result: out})
    np.testing.assert_allclose(
        out, np.pad(expected, halo, constant_values=np.nan), rtol=0, atol=100 * np.finfo(out.dtype).eps
    )


def test_heat(machine):
    u = random_field(38, 13, 11)
    assert_interior(
        machine,
        example_library(machine, "heat").laplace,
        1,
        (ring(u, 1) - 6 * shifted(u, 1, [0] * 3)) / 4,
        "lap",
        u=u,
        h=2,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_stencils(machine, dtype):
    library = example_library(machine, "stencils")
    u, prev, speed = (random_field(44, 19, n, dtype=dtype)[:, :, :17] for n in (17, 18, 19))
    box = sum(dtype(0.01 * (n + 1)) * shifted(u, 1, np.array(at[::-1]) - 1) for n, at in enumerate(np.ndindex(3, 3, 3)))
    assert_interior(machine, library.box27, 1, box, "v", u=u)
    weights, centre = (8 / 5, -1 / 5, 8 / 315, -1 / 560), np.s_[4:-4, 4:-4, 4:-4]
    lap = -205 / 24 * u[centre] + sum(weight * ring(u, 4, r) for r, weight in enumerate(weights, 1))
    wave = 2 * u[centre] - prev[centre] + speed[centre] * lap
    assert_interior(machine, library.wave25, 4, wave, "next", u=u, prev=prev, speed=speed)


def test_boundaries(machine):
    library, u = example_library(machine, "boundaries"), random_field(40, 37)
    expected = u.copy()
    expected[1:-1, 1:-1] = ring(u, 1) / 4
    assert_interior(machine, library.jacobi, 0, expected, "next", u=u)
    expected = np.where(np.indices(u.shape).sum(axis=0) % 2 == 1, expected, u)
    machine.call(library.red_black, [(1, 39), (1, 36)], u=u, colour=1)
    np.testing.assert_allclose(u, expected)

    image = np.random.default_rng(0).integers(256, size=(9, 50), dtype=np.uint8)
    blurred, wide = np.empty_like(image), np.pad(image.astype(int), ((0, 0), (1, 1)), mode="edge")
    machine.call(library.blur, [(0, 9), (0, 50)], image=image, blurred=blurred)
    assert (blurred == (wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:] + 2) // 4).all()


def test_lattice(machine):
    f, c = (
        random_field(36, 12, 9, dtype=np.float32),
        np.array([[0, 1, 0, -1, 0, 1, -1, -1, 1], [0, 0, 1, 0, -1, 1, 1, -1, -1]]),
    )
    arrived = np.stack([shifted(f[:, :, q], 1, -c[:, q]) for q in range(9)], axis=-1)
    density = arrived.sum(axis=-1, keepdims=True)
    velocity = arrived @ c.T / density
    along, weights = 3 * velocity @ c, np.repeat([4 / 9, 1 / 9, 1 / 36], [1, 4, 4])
    equilibrium = weights * density * (1 + along + along**2 / 2 - 1.5 * (velocity**2).sum(axis=-1, keepdims=True))
    result = np.zeros_like(f)
    machine.call(example_library(machine, "lattice").step, [(1, 35), (1, 11)], f=f, next=result, omega=0.5)
    np.testing.assert_allclose(result[1:-1, 1:-1], (arrived + equilibrium) / 2, rtol=1e-5)


def test_indirect(machine):
    library, a, x = example_library(machine, "indirect"), random_field(70, 30), random_field(30)
    ends, result = np.random.default_rng(0).integers(30, size=(70, 2), dtype=np.int32), np.empty(70)
    machine.call(library.edge_mean, [(0, 70)], ends=ends, value=x, mean=result)
    np.testing.assert_allclose(result, x[ends].mean(axis=1))
    machine.call(library.matvec, [(0, 70)], a=a, x=x, y=result, n=30)
    np.testing.assert_allclose(result, a @ x)


def test_policies(any_machine):
    library, x = example_library(any_machine, "policies"), random_field(320, 20)
    for name in set(dir(library)) - {"last_error", "last_variant"}:
        extra = {"width": 50} if name == "run_time_tiles" else {}
        assert_interior(any_machine, getattr(library, name), 0, 3 * x, "y", x=x, a=3, **extra)
        assert library.last_variant() == "mapped"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_teams(any_machine, dtype):
    library = example_library(any_machine, "teams")
    a, b = random_field(300, 70, dtype=dtype), random_field(70, 67, dtype=dtype)
    d, u = random_field(8, 8, dtype=dtype), random_field(8, 8, 8, 5, dtype=dtype)
    for function, box, result, expected, args in [
        (library.transpose, a.shape, "b", a.T, {"a": a}),
        (library.matmul, (300, 67), "c", a @ b, {"a": a, "b": b, "n": 70}),
        (library.contract, [5], "v", np.einsum("xa,yb,zc,abce->xyze", d, d, d, u), {"d": d, "u": u}),
        (library.normalise, [70], "b", a / np.linalg.norm(a, axis=0), {"a": a, "n": 300}),
        (library.column_sums, [70], "sums", a.sum(axis=0), {"a": a, "n": 300}),
    ]:
        guarded = np.full(np.add(expected.shape, 2), np.nan, dtype, order="F")
        inside = guarded[(slice(1, -1),) * expected.ndim]
        any_machine.call(function, [(0, size) for size in box], **args, **{result: inside})
        np.testing.assert_allclose(guarded, np.pad(expected, 1, constant_values=np.nan), rtol=100 * np.finfo(dtype).eps)
        assert library.last_variant() == "mapped"

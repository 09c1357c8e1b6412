"""The manual's specs and links work."""

import json
import re
import sys

import numpy as np
import pytest
from support import ROOT, need, quick, run, write_spec

from bench.page import PAGE, RESULTS, with_tables
from codegen import output
from codegen.pipeline import generate

PAGES = sorted((ROOT / "docs").glob("*.md"))


def blocks(page, language):
    return "".join(re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


@pytest.mark.parametrize(
    "page",
    ["spec.md", "schedules.md", "policies.md", "teams.md", "transfers.md", "stages.md", "reductions.md", "scans.md"],
)
def test_specs_pass_their_self_test(tmp_path, page):
    library, files = generate(write_spec(tmp_path, blocks(page, "toml")))
    output.write(tmp_path, library.spec.name, files)
    assert "0 failed, 0 skipped" in run("make", "-s", "test", "BACKEND=host", cwd=tmp_path, env=quick()).stdout


def test_the_tutorial_runs_as_written(tmp_path):
    need("cmake")
    files = {"toml": "diffusion.toml", "cpp": "main.cpp", "cmake": "CMakeLists.txt"}
    script = [f'codegen() {{ PYTHONPATH="{ROOT}:$PYTHONPATH" "{sys.executable}" -m codegen "$@"; }}']
    for language, text in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL):
        if language in files:
            script.append(f"cat > {files[language]} <<'END'\n{text}END")
        elif language == "sh":
            script.append(text)
    assert run("bash", "-ec", "\n".join(script), cwd=tmp_path).stdout.endswith("centre: 0.25\nkernels: up to date\n")


def test_the_figures_are_those_of_the_results():
    assert with_tables(PAGE.read_text(), json.loads(RESULTS.read_text())) == PAGE.read_text()


def test_python():
    assert run(sys.executable, "-c", blocks("python.md", "python"), cwd=ROOT).stdout in ("vector16\n", "tiled\n")


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links(page):
    assert page.name == "README.md" or f"docs/{page.name}" in (ROOT / "README.md").read_text()
    for target, anchor in re.findall(r"\]\(([\w/.-]+)#?([\w-]*)\)", page.read_text()):
        headings = re.findall("^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def result(machine, function, box, name, shape, order="C", **args):
    """Of a call on a poisoned output."""
    out = np.full(shape, np.nan, order=order)
    machine.call(function, box, **args, **{name: out})
    return out


def test_from_raja(machine):
    library, rng = machine.load(blocks("from-raja.md", "toml")), np.random.default_rng(0)
    x, y, m = rng.random(300), rng.random(300), rng.random((7, 100))
    outer = result(machine, library.outer, [(0, 21), (0, 300)], "m", (21, 300), x=x, y=y)
    assert (outer == np.outer(x[:21], y)).all()
    expected, mirrored = y + 2 * x, m[:, ::-1].copy()
    machine.call(library.axpy, [(0, 300)], a=2, x=x, y=y)
    machine.call(library.mirror, [(0, 7)], m=m)
    assert (y == expected).all()
    assert (m == mirrored).all()


def test_from_kokkos(machine):
    library, rng = machine.load(blocks("from-kokkos.md", "toml")), np.random.default_rng(0)
    a, x = rng.random((70, 300)), rng.random(300)
    du = result(machine, library.difference, [(1, 300), (0, 70)], "du", (300, 70), "F", u=a.T)
    np.testing.assert_array_equal(du, np.diff(a.T, axis=0, prepend=np.nan))
    np.testing.assert_allclose(result(machine, library.matvec, [(0, 70)], "y", 70, a=a, x=x, n=300), a @ x)
    np.testing.assert_allclose(result(machine, library.row_sums, [(0, 70)], "sums", 70, a=a, n=300), a.sum(axis=1))


def test_from_gridtools(machine):
    library, rng = machine.load(blocks("from-gridtools.md", "toml")), np.random.default_rng(0)
    u, edges = rng.random((9, 21, 40)).T, rng.integers(-1, 40, (6, 50), np.int32).T
    lap = result(machine, library.laplacian, [(1, 39), (1, 20), (0, 9)], "lap", u.shape, "F", u=u)
    np.testing.assert_allclose(
        lap[1:-1, 1:-1], -np.diff(u, 2, axis=0)[:, 1:-1] - np.diff(u, 2, axis=1)[1:-1], atol=1e-14
    )
    du = result(machine, library.vertical_gradient, [(0, 40), (0, 21), (0, 9)], "du", u.shape, "F", u=u)
    np.testing.assert_allclose(du, np.gradient(u, axis=2))
    total = result(machine, library.gather, [(0, 50), (0, 21)], "total", (50, 21), "F", edges=edges, flux=u[:, :, 0])
    np.testing.assert_allclose(total, (u[edges, :, 0] * (edges >= 0)[..., None]).sum(axis=1))

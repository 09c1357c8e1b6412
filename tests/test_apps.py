"""The applications check themselves against an analytic solution or a conserved quantity."""

import re

import numpy as np
import pytest
from matplotlib.image import imread
from support import ROOT, emitted, quick, run

APPS = ROOT / "examples" / "apps"
SMALL = {"flow": (16, 30), "wave": (48, 96), "plasma": (16, 100)}  # the edge and the steps
WRONG = {"flow": ("1 + along +", "1 + 1.05f * along +"), "wave": ("damping * depth", "0 * damping * depth"), "plasma": ("(a1 - a0) * (b0 + b1)", "(a1 - a0) * (b1 + b1)")}  # fmt: skip


def build(folder, name, backend, change=("", "")):
    emitted(folder, (APPS / f"{name}.toml").read_text().replace(*change), name)
    host = backend == "host"
    run("make", "-s", f"BACKEND={backend}", cwd=folder, env={"CXXFLAGS": "-O1"} if name == "wave" else quick())
    compiler = ["g++", "-Ihost", "-Wall", "-Wextra", "-Werror"] if host else ["nvcc"]
    run(*compiler, "-I.", APPS / f"{name}.cpp", f"build/{backend}/lib{name}.a", "-o", "app", cwd=folder)
    return folder / "app"


@pytest.mark.parametrize("backend", ["host", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", SMALL)
def test_an_application_passes_its_checks_and_draws(tmp_path, name, backend):
    report = run(build(tmp_path, name, backend), *SMALL[name] * (backend == "host"), cwd=tmp_path).stdout
    assert len(re.findall(r"\(within ", report)) == 2
    assert len(np.unique(imread(tmp_path / f"{name}.ppm"))) > 10


@pytest.mark.parametrize("name", SMALL)
def test_its_checks_catch_wrong_physics(tmp_path, name):
    assert "FAILED" in run(build(tmp_path, name, "host", WRONG[name]), *SMALL[name], cwd=tmp_path, ok=False).stdout

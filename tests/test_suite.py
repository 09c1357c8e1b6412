"""The kernels of the RAJA Performance Suite, against NumPy."""

import re
from functools import cache

import numpy as np
import pytest
from support import ROOT, quick

import codegen
from bench.suite import CASES
from bench.suite.cases import SPECS, TOLERANCE, Arrays


@cache
def library(group, backend):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CPPFLAGS", f"-DSUITE_{group.upper()}_SMALL_BOX=0")  # so that small tests reach the tiles
        for name, value in quick().items():
            patch.setenv(name, value)
        return codegen.load(SPECS / f"{group}.toml", backend)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize("where", ["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_against_numpy(request, where, case):
    machine, ours, expected = request.getfixturevalue(where), Arrays(), Arrays()
    loaded = library(case.group, machine.backend)
    for call in next(case.steps(case.sizes.test, ours)):
        machine.call(lambda *a, call=call, **named: call.prepare(loaded, *a, **named)(), *call.positional, **call.named)
    list(case.steps(case.sizes.test, expected))
    assert not any(np.isnan(array).all() for array in expected.written)
    for found, wanted in zip(ours.made, expected.made, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol=TOLERANCE, atol=TOLERANCE)
        else:
            np.testing.assert_array_equal(found, wanted)


def test_the_manual_lists_each_case_with_its_kernels():
    listed = []
    for section in (ROOT / "docs" / "suite.md").read_text().split("\n### ")[1:]:
        group, table = section.split("\n## ")[0].split("\n", 1)
        for name, kernels in re.findall(r"^\| (\w+) \| (`.*?) \|", table, re.MULTILINE):
            listed.append((f"{group}_{name}", set(re.findall(r"`(\w+)`", kernels))))
    calls = {case.name: next(case.steps(case.sizes.test, Arrays())) for case in CASES}
    assert listed == [(name, {call.kernel.split(".")[0] for call in made}) for name, made in calls.items()]


def test_each_case_has_a_peer():
    for case in CASES:
        source = (ROOT / "bench" / "suite" / f"{case.group}.cu").read_text()
        assert re.search(rf"^(KERNEL\({case.peer},|PEER\((plain|cub)_{case.peer}\))", source, re.MULTILINE), case.name

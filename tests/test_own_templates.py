"""Kernels that are written by hand as templates, and overrides of our blocks."""

import json
import re

import numpy as np
import pytest
from support import ROOT, command, emitted, kernel, need, quick, run, write_spec

from codegen import LaunchError, SpecError
from codegen.pipeline import generate

PAGE = (ROOT / "docs" / "own-templates.md").read_text()
(SPEC,), (TRANSPOSE, HOUSE) = (re.findall(f"```{name}\n(.*?)```", PAGE, re.DOTALL) for name in ("toml", "jinja"))
COUNT = """{% for one in loops %}for (int64_t {{ one }} = {{ one }}_first; {{ one }} < {{ one }}_end; {{ one }} += {{ one }}_step)
{% endfor %}  visits(i, j) += {{ constants.by }} * {{ threads }} / (blockDim.x * blockDim.y);"""


def with_template(folder, template, spec=SPEC):
    (folder / "transpose.j2").write_text(template)
    return write_spec(folder, spec)


def test_the_manuals_transpose(any_machine, tmp_path):
    library = any_machine.load(with_template(tmp_path, TRANSPOSE))
    a, b = np.asfortranarray(np.random.default_rng(0).random((70, 45))), np.full((47, 72), np.nan, order="F")
    any_machine.call(library.transpose, [(0, 70), (0, 45)], a=a, b=b[1:-1, 1:-1])
    np.testing.assert_array_equal(b, np.pad(a.T, 1, constant_values=np.nan))
    assert library.last_variant() == "mapped"


def test_one_template_under_several_policies(machine, tmp_path):
    schedules = [
        "block = { i = 8, j = 4 }",
        "block.i = 16\npolicy = { i = 'thread_x_loop', j = 'block_y_direct' }",
        "block.i = 32\ngrid.i = 2\npolicy = { i = 'global_x_loop', j = 'seq' }",
        "block.i = 32\npolicy.i = 'thread_x_direct'",
    ]
    head = "loops = ['i', 'j']\nargs.visits = 'inout int[:,:]'\nconstants.by = 3\ntemplate = 'transpose.j2'"
    spec = "".join(f"[kernels.k{n}]\n{head}\n[kernels.k{n}.schedule]\n{one}\n" for n, one in enumerate(schedules))
    library = machine.load(with_template(tmp_path, COUNT, spec))
    for function in (library.k0, library.k1, library.k2):
        visits = np.zeros((103, 11), np.int32, order="F")
        machine.call(function, [(1, 102), (1, 10)], visits=visits)
        assert (visits == np.pad(np.full((101, 9), 3), 1)).all()
    with pytest.raises(LaunchError, match="thread_x_direct"):
        machine.call(library.k3, [(1, 102), (1, 10)], visits=visits)


def test_a_template_has_a_self_test_and_a_report(tmp_path):
    need("nvcc")
    need("hipcc")
    spec = with_template(tmp_path, TRANSPOSE)
    command("emit", spec, "-o", tmp_path / "out")
    assert "2 passed, 0 failed" in run("make", "-s", "test", "BACKEND=host", cwd=tmp_path / "out", env=quick()).stdout
    rows = json.loads(command("report", spec, "--arch", "sm_90", "--arch", "gfx90a", "--json").stdout)["variants"]
    assert {(row["threads"], row["shared_bytes"]) for row in rows if row["kernel"] == "transpose_f32"} == {(256, 1056)}


@pytest.mark.gpu
def test_a_template_is_tuned(tmp_path):
    narrow = re.sub(r"j = \d+", "j = 1", SPEC.replace(', "double"', ""))  # so that the search finds a better block
    spec = with_template(tmp_path, TRANSPOSE.replace("real", "float"), narrow)
    command("tune", spec, "--size", "8192", "--budget", "5")
    assert "tuned1_sm_90" in generate(spec)[1]["spec.cu"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("\n\n{{ blocks.i }}", "transpose.j2:3: .*'blocks' is undefined"),
        ("\n{% for x in %}", "transpose.j2:2: the template fails"),
        ("\n{{ 1 // 0 }}", "transpose.j2:2: .*by zero"),
        ("{{ name.__class__.__mro__ }}", "transpose.j2:1: .*unsafe"),
        ("\n{% include 'other.j2' %}", "transpose.j2:2: a template cannot read other files"),
        ("{% for x in range(99999) %}{{ 'x' * 99 }}{% endfor %}", "over 4 MiB"),
    ],
)
def test_a_fault_in_a_template_has_its_line(tmp_path, template, message):
    with pytest.raises(SpecError, match=message):
        generate(with_template(tmp_path, template))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (SPEC.replace("schedule.block", "#"), "a template needs its block"),
        (SPEC + "schedule.loop_block.i = 2", "a template does its own 'loop_block'"),
        (SPEC + "body = ';'", "a kernel with a template has no 'body'"),
    ],
)
def test_a_template_refuses_what_it_cannot_honour(tmp_path, spec, message):
    with pytest.raises(SpecError, match=message):
        generate(with_template(tmp_path, ";", spec))


OVERRIDDEN = "overrides = 'house.j2'\n" + kernel("a(i) = 1;", {"a": "out int[:]"})
MORE = """
{% block includes %}#include <cstdio>  // for {{ vendor }}{% endblock %}
{% block kernel_attributes %}{{ super() }} /* {{ variant }} */{% endblock %}
{% block launch %}(std::printf("%u threads\\n", block.x), {{ super() }}){% endblock %}
{% block makefile %}hello:\n\t@echo {{ name }}{% endblock %}
{% block cmake %}# the end{% endblock %}
"""


def test_every_block_can_be_overridden(tmp_path):
    (tmp_path / "house.j2").write_text(HOUSE + MORE)
    emitted(tmp_path, OVERRIDDEN)
    output = run(
        "make", "-s", "test", "hello", "BACKEND=host", cwd=tmp_path, env=quick() | {"TRACE_KERNELS": "1"}
    ).stdout
    assert "spec_k\n256 threads\n" in output
    assert output.endswith("1 passed, 0 failed, 0 skipped\nspec\n")
    hip = (tmp_path / "spec.hip").read_text()
    assert all(text in hip for text in ("/* spec.hip is part of", "// for hip\n", "(256) /* general */ k_general("))
    assert (tmp_path / "CMakeLists.txt").read_text().endswith("\n# the end\n")
    assert "house.j2" in command("inputs", tmp_path / "spec.toml").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n{% block notise %}{% endblock %}", "house.j2:2: there is no block 'notise'; did you mean 'notice'"),
        ("{% block cmake %}\n\n{{ plan }}{% endblock %}", "house.j2:3: .*'plan' is undefined"),
        ("// a notice", "house.j2:1: this stands outside any block"),
    ],
)
def test_a_fault_in_an_override_has_its_line(tmp_path, text, message):
    (tmp_path / "house.j2").write_text(text)
    with pytest.raises(SpecError, match=message):
        generate(write_spec(tmp_path, OVERRIDDEN))

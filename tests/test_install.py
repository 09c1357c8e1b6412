"""The distribution, installed outside the checkout, and the commands that get a user started."""

import json
import shutil
import sys
import sysconfig
import tomllib

import pytest
from jsonschema import Draft202012Validator
from support import EXAMPLES, ROOT, command, kernel, need, quick, run

from codegen.pipeline import generate
from codegen.starters import start


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the files that a clone would have."""
    need("git")
    folder = tmp_path_factory.mktemp("source")
    for name in ("codegen", "templates", "examples"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for words in ("init", "add .", "-c user.name=test -c user.email= commit -m all"):
        run("git", *words.split(), cwd=folder)
    return folder


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_an_install_runs_the_main_job(source, tmp_path, form):
    requirement = f"git+{source.as_uri()}"
    if form != "git":
        run(sys.executable, "-m", "build", "--no-isolation", f"--{form}", "-o", tmp_path / "dist", source)
        (requirement,) = (tmp_path / "dist").iterdir()
    site = tmp_path / "site"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "-t",
        site,
        requirement,
    )

    def codegen(*words):
        """With -S, the checkout's own editable install cannot stand in."""
        path = f"{site}:{sysconfig.get_path('purelib')}:{sysconfig.get_path('platlib')}"
        return run(
            sys.executable, "-S", site / "bin" / "codegen", *words, cwd=tmp_path, env={"PYTHONPATH": path}
        ).stdout

    assert (
        codegen("--version")
        == f"codegen {tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']['version']}\n"
    )
    codegen("new", "heat")
    codegen("emit", "heat.toml", "-o", "heat")
    command("check", ROOT / "examples" / "heat.toml", "-o", tmp_path / "heat")
    assert "0 failed" in run("make", "-s", "test", "BACKEND=host", cwd=tmp_path / "heat", env=quick()).stdout


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_starts_a_spec(tmp_path, example):
    assert "my_model.cu" in generate(start(example.stem, tmp_path / "my model"))[1]


@pytest.mark.parametrize(
    ("file", "library"), [("flow.toml", "flow"), ("math", "math_kernels"), ("3d.v2", "heat"), ("热", "heat")]
)
def test_any_file_name_gives_a_library(tmp_path, file, library):
    assert f"{library}.h" in generate(start("Heat", tmp_path / "specs" / file))[1]


def test_new_lists_the_examples_and_overwrites_nothing(tmp_path):
    assert [line.split()[0] for line in command("new").stdout.splitlines()] == [path.stem for path in EXAMPLES]
    (tmp_path / "teams.toml").write_text("mine")
    assert "this file exists" in command("new", "--from", "teams", cwd=tmp_path, ok=False).stderr
    assert "did you mean 'stencils'?" in command("new", "a", "--from", "stencil", cwd=tmp_path, ok=False).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_schema_takes_the_examples_and_finds_mistakes():
    text = command("schema").stdout
    assert "null" not in text
    Draft202012Validator.check_schema(json.loads(text))
    validator = Draft202012Validator(json.loads(text))
    for example in EXAMPLES:
        validator.validate(tomllib.loads(example.read_text()))
    for mistake in ("laoyut = 'left'", "layout = 'up'", "schedule.loop_block.i = 0", "schedule.gfx90a.blok = 64"):
        assert not validator.is_valid(tomllib.loads(kernel("", {}, extra=mistake)))


@pytest.mark.parametrize(
    ("typed", "offered"), [("codegen em", "emit"), ("codegen emit --hip-f", "--hip-from"), ("codegen new --from sten", "stencils")]
)  # fmt: skip
def test_completion(typed, offered):
    asked = {"_CODEGEN_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert command(env=asked).stdout.split() == [offered]


@pytest.mark.parametrize(
    "name", ["new", "schema", "emit", "check", "inputs", "report", "policies", "bench", "tune", "hipify"]
)
def test_help(name):
    assert f"Usage: codegen {name}" in command(name, "--help", env={"NO_COLOR": "1", "TERM": "dumb"}).stdout

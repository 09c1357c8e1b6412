"""`emit` and `check`, and what they do to a folder."""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT, command, contents, kernel, quick, run, write_spec

from codegen import output
from codegen.errors import OutputError
from codegen.pipeline import generate

HEAT = ROOT / "examples" / "heat.toml"
HALVE = kernel("a(i) /= 2;", {"a": "inout half[:]"})


def emit(spec, folder, **options):
    library, files = generate(spec)
    return output.write(folder, library.spec.name, files, **options)


@pytest.mark.parametrize("folder", sorted((ROOT / "generated").iterdir()), ids=lambda folder: folder.name)
def test_committed_output_is_fresh(folder):
    assert command("check", ROOT / "examples" / f"{folder.name}.toml", "-o", folder).stdout.endswith("up to date\n")


def test_an_edit_is_found_kept_and_overwritten_only_by_force(tmp_path):
    command("emit", HEAT, "-o", tmp_path)
    fresh = contents(tmp_path)
    with (tmp_path / "heat.cu").open("a") as file:
        file.write("// mine\n")
    (tmp_path / "heat.h").unlink()
    edited = contents(tmp_path)

    report = command("check", HEAT, "-o", tmp_path, ok=False).stdout
    assert "heat.h:1: this file is missing" in report
    assert "heat.cu:1: this file was edited" in report
    assert "\n-// mine\n" in report
    assert "heat.cu:1: this file was edited" in command("emit", HEAT, "-o", tmp_path, ok=False).stderr
    assert contents(tmp_path) == edited
    command("emit", HEAT, "-o", tmp_path, "--force")
    assert contents(tmp_path) == fresh


def test_a_changed_spec_is_stale_and_rewrites_only_what_differs(tmp_path):
    spec = write_spec(tmp_path, HALVE)
    emit(spec, tmp_path / "out")
    write_spec(tmp_path, HALVE.replace("/= 2", "/= 3"))
    assert "+a(i) /= 3;" in command("check", spec, "-o", tmp_path / "out", ok=False).stdout
    assert emit(spec, tmp_path / "out") == ["spec.cu", "spec.hip"]


def test_foreign_files_are_never_overwritten(tmp_path):
    (tmp_path / "Makefile").write_text("mine:\n")
    with pytest.raises(OutputError, match="Makefile:1: codegen did not write this file"):
        emit(HEAT, tmp_path)
    assert list(contents(tmp_path).values()) == [b"mine:\n"]


def test_another_library_is_not_overwritten(tmp_path):
    emit(HEAT, tmp_path / "out")
    with pytest.raises(OutputError, match="belongs to the library 'heat'"):
        emit(write_spec(tmp_path, HALVE), tmp_path / "out")


def test_own_leftovers_go_and_a_users_copy_stays(tmp_path):
    emit(write_spec(tmp_path, HALVE), tmp_path)
    shutil.copy(tmp_path / "spec.h", tmp_path / "backup.h")
    emit(write_spec(tmp_path, HALVE.replace("half", "float")), tmp_path)
    assert not (tmp_path / "host" / "cuda_fp16.h").exists()
    assert (tmp_path / "backup.h").exists()


def test_a_checkout_with_crlf_is_fresh(tmp_path):
    emit(HEAT, tmp_path)
    for path, content in contents(tmp_path).items():
        (tmp_path / path).write_bytes(content.replace(b"\n", b"\r\n"))
    assert emit(HEAT, tmp_path) == []


STOPPED = """
import os, pathlib, sys
from codegen.cli import main
replace, done = pathlib.Path.replace, []
def replace_twice(draft, target):
    if len(done) == 2:
        os.kill(os.getpid(), int(os.environ["SIGNAL"]))
    done.append(replace(draft, target))
pathlib.Path.replace = replace_twice
main()
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_stopped_emit_leaves_whole_files_and_the_next_completes_them(tmp_path, how):
    out = tmp_path / "out"
    emit(write_spec(tmp_path, HALVE), out)
    spec = write_spec(tmp_path, HALVE.replace("half", "float"))
    emit(spec, tmp_path / "new")
    old, new = contents(out), contents(tmp_path / "new")
    stopped = run(sys.executable, "-c", STOPPED, "emit", spec, "-o", out, cwd=ROOT, ok=False, env={"SIGNAL": str(+how)})
    assert "Traceback" not in stopped.stderr
    left = contents(out)
    assert all(left[path] in (old[path], new.get(path)) for path in old)
    assert sum(left[path] != old[path] for path in old) == 2
    assert (left.keys() == old.keys()) == (how != signal.SIGKILL)
    for draft in left.keys() - old.keys():
        os.utime(out / draft, (0, 0))
    emit(spec, out)
    assert contents(out) == new


def test_a_failed_emit_changes_nothing(tmp_path):
    out = tmp_path / "out"
    emit(write_spec(tmp_path, HALVE), out)
    before, spec = contents(out), write_spec(tmp_path, HALVE.replace("half", "float"))
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (16384, 16384)); from codegen.cli import main; main()"
    assert "File too large" in run(sys.executable, "-c", full, "emit", spec, "-o", out, cwd=ROOT, ok=False).stderr
    assert contents(out) == before


def test_emits_at_once_into_one_folder(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: command("emit", HEAT, "-o", tmp_path / "out"), range(6)))
    emit(HEAT, tmp_path / "alone")
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")


def test_a_rewritten_file_keeps_its_permissions_and_its_link(tmp_path):
    out = tmp_path / "out"
    emit(write_spec(tmp_path, HALVE), out)
    (out / "spec.cu").chmod(0o640)
    (out / "spec.h").rename(tmp_path / "public.h")
    (out / "spec.h").symlink_to("../public.h")
    emit(write_spec(tmp_path, HALVE.replace("half", "float")), out)
    assert (out / "spec.cu").stat().st_mode & 0o777 == 0o640
    assert (out / "spec.h").is_symlink()
    assert "float* data" in (tmp_path / "public.h").read_text()


def test_an_edit_that_is_not_utf8_is_reported(tmp_path):
    emit(HEAT, tmp_path)
    with (tmp_path / "heat.h").open("ab") as file:
        file.write(b"// caf\xe9\n")
    assert "heat.h:1: this file was edited" in command("check", HEAT, "-o", tmp_path, ok=False).stdout


@pytest.mark.parametrize("name", ["a b", 'it\'s "so"', "$(touch made) `touch made`; #x", "-o 热 é"])
def test_an_odd_path_stays_a_path(tmp_path, name):
    (tmp_path / name).mkdir()
    (tmp_path / name / f"{name}.inc").write_text("a(i) = 1;")
    text = f"name = 'odd'\n[kernels.k]\nloops = ['i']\nargs.a = 'out int[:]'\nbody_file = '''{name}.inc'''"
    command("emit", write_spec(tmp_path / name, text, name), "-o", tmp_path / name / name)
    assert "0 failed" in run("make", "-C", tmp_path / name / name, "test", "BACKEND=host", env=quick()).stdout
    assert not list(tmp_path.rglob("made"))


def test_a_file_in_place_of_the_folder_is_an_error(tmp_path):
    (tmp_path / "out").write_text("")
    with pytest.raises(OutputError, match="choose another output folder"):
        emit(HEAT, tmp_path / "out")


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("in double[:,:,:]", " IN  Double [ :, :, : ] Left").replace("field", "fiéld"),
    ],
    ids=["crlf", "bom", "spacing-and-case"],
)
def test_a_spec_as_people_save_it_gives_the_same_code(tmp_path, retype):
    (tmp_path / "heat.toml").write_bytes(retype(HEAT.read_text()).encode())
    assert generate(tmp_path / "heat.toml")[1] == generate(HEAT)[1]


def test_a_file_name_stays_text(tmp_path):
    spec = write_spec(tmp_path, "name = 'safe'\n" + HALVE, 'a"\n$(x) é')
    source = generate(spec)[1]["safe.cu"]
    assert '#line 4 "a\\042\\012$(x) \\303\\251.toml"\n' in source


@pytest.mark.parametrize(
    ("bounds", "cuda", "hip"),
    [
        ("", "(96)", "(96)"),
        (
            "launch_bounds = { max_threads = 128, min_blocks_per_sm = 2, min_waves_per_eu = 4 }",
            "(128, 2)",
            "(128, 4)",
        ),
        ("launch_bounds = false", None, None),
    ],
)
def test_launch_bounds(tmp_path, bounds, cuda, hip):
    files = generate(write_spec(tmp_path, f"{HALVE}[kernels.k.schedule]\nblock.i = 96\n{bounds}"))[1]
    for source, expected in ((files["spec.cu"], cuda), (files["spec.hip"], hip)):
        assert source.count("__launch_bounds__" + (expected or "")) == (source.count("__global__") if expected else 0)

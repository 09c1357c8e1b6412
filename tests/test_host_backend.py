"""The stand-in runtime has real blocks, barriers, shuffles and launch limits."""

import pytest
from support import ROOT, run


@pytest.mark.parametrize("flags", ["-DCODEGEN_HOST_WARP=32 -fsanitize=address,undefined", "-DCODEGEN_HOST_WARP=64 -O2"])
def test_cooperating_threads(tmp_path, flags):
    program, stand_in = ROOT / "tests" / "programs" / "cooperate.cpp", ROOT / "generated" / "heat" / "host"
    run(
        "g++",
        "-std=c++17",
        "-Wall",
        "-Wextra",
        "-Werror",
        *flags.split(),
        "-I",
        stand_in,
        program,
        "-o",
        tmp_path / "main",
    )
    assert run(tmp_path / "main").stdout == "ok\n"
    assert "barrier or shuffle that others never reach" in run(tmp_path / "main", "miss", ok=False).stderr

"""The wrapper, against a stand-in for hipify-clang, and against the real one where it is on PATH."""

import json
import shlex
import shutil
import sys
from functools import partial

import pytest
from support import TOOLCHAINS, command, contents, need, run, write_spec

from codegen.hipify.portability import Portability

ALLOCATE = "#include <cuda_runtime.h>\nint f(void** p) { return cudaMalloc(p, 8); }\n"
KERNEL = "__global__ void k(unsigned* a) {{\n{}\n}}\n"
PTX = 'asm volatile("mov.u32 %0, %%laneid;" : "=r"(*a));'


@pytest.fixture
def stand_in(tmp_path_factory, tmp_path):
    """Runs codegen in the test's folder."""
    folder = tmp_path_factory.mktemp("stand-in")
    write(folder, {"include/cuda_runtime.h": "#define CUDART_VERSION 13000 // cudaCheck", "include/mma.h": ""})
    program = folder / "bin" / "hipify-clang"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(TOOLCHAINS / "hipify_stand_in.py")])} "$@"\n')
    program.chmod(0o755)
    return lambda *words, **options: command(
        *words, "--hipify-clang", program, cwd=tmp_path, env={"CUDA_PATH": str(folder)}, **options
    )


@pytest.fixture(params=["stand-in", "real"])
def codegen(request, tmp_path):
    if request.param == "stand-in":
        return request.getfixturevalue("stand_in")
    if not shutil.which("hipify-clang"):
        pytest.skip("hipify-clang is not on PATH, and no package has it")
    return partial(command, cwd=tmp_path)


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())


def test_a_folder_keeps_its_shape_and_builds(codegen, tmp_path):
    need("hipcc")
    write(tmp_path, {
        "src/main.cu": '#include "lib/memory.cu"\n#include "config.h"\nint main() { void* p; return f(&p) + size; }\n',
        "src/lib/memory.cu": '#include "memory.cuh"\n' + ALLOCATE,
        "src/lib/memory.cuh": "#pragma once\n#ifdef WIDE\nusing real = double;\n#else\nusing real = float;\n#endif\n",
        "src/notes.txt": "cudaMalloc",
        "src/.hidden/old.cu": "int x = ;",
        "other/config.h": "const int size = SIZE_FROM_FLAG;\n",
    })  # fmt: skip
    for _ in range(2):  # the second time, its own output lies in the folder
        result = codegen("hipify", "src", "-o", "src/hip", "-I", "other", "-DSIZE_FROM_FLAG=4")
        assert (result.stdout, result.stderr) == ("src/hip: converted 3 of 3 files\n", "")
    assert sorted(map(str, contents(tmp_path / "src/hip"))) == ["lib/memory.cuh", "lib/memory.hip", "main.hip"]
    flags = ["--offload-arch=gfx90a", "-Iother", "-DSIZE_FROM_FLAG=4", "-c"]
    run("hipcc", *flags, "src/hip/main.hip", cwd=tmp_path, env={"HIP_PLATFORM": "amd"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nint f() { return cudaCtxResetPersistingL2Cache(); }", "bad.cu:2: hipify-clang cannot convert 'cudaCtxResetPersistingL2Cache'; put it under #ifdef __NVCC__"),
        ('\n\n#include "gone.h"\n', "bad.cu:3: 'gone.h' file not found; add its folder to CPATH"),
        ("\nint x = ;\n", "bad.cu:2: expected expression; clang must be able to compile it as CUDA"),
        (KERNEL.format(PTX), "bad.cu:2: an AMD GPU cannot run inline PTX"),
        (KERNEL.format("#ifdef __CUDA_ARCH__\natomicAdd(a, 1);\n#else\n++*a;\n#endif"), "bad.cu:2: on AMD, device code would take the host's side"),
        ("\ntemplate <class T> __device__ T f(T x) { return __shfl_down_sync(~0u, x, 1); }", "bad.cu:2: hipify-clang cannot convert '__shfl_down_sync'"),
        ("\n#if CUDART_VERSION >= 11020\n#endif", "bad.cu:2: hipify-clang cannot convert 'CUDART_VERSION'"),
        ("#ifdef FAST\n#include <mma.h>\n#endif", "bad.cu:2: hipify-clang cannot convert 'mma.h'"),
        ("#define CALL(f) cuda##f", "bad.cu:1: hipify-clang cannot convert 'cuda'"),
    ],
    ids=["unsupported", "include", "syntax", "ptx", "device-test", "template", "version", "inactive", "pasted"],
)  # fmt: skip
def test_a_fault_names_the_users_line_and_leaves_no_file(codegen, tmp_path, text, message):
    write(tmp_path, {"bad.cu": text, "good.cu": ALLOCATE})
    result = codegen("hipify", "bad.cu", "good.cu", "-o", "out", ok=False)
    assert result.stderr.startswith(message)
    assert (result.returncode, result.stderr.count("\n"), result.stdout) == (1, 1, "out: converted 1 of 2 files\n")
    assert list(map(str, contents(tmp_path / "out"))) == ["good.hip"]


def test_the_tools_own_slips_are_mended(codegen, tmp_path):
    plain = {"src/add.c": "int* f(void) { int* p = malloc(4); return p; }\n", "src/plain.h": "int cudaCheck(int);\n"}
    both = "#if defined(__CUDACC__)\n#elif defined(__HIPCC__)\n#endif\n"
    write(tmp_path, plain | {
        "src/a.h": '#pragma once\n#include "../include/b.h"\nstruct A {};\n',
        "include/b.h": '#pragma once\n#include "../src/a.h"\nstruct B {};\n',
        "src/part.inl": "return cudaFree(p);",
        "src/sides.h": f"#ifdef WIDE\n#include <cuComplex.h>\nauto s = cub::Sum(); // cub::\n#endif\n{both}",
    })  # fmt: skip
    codegen("hipify", "src", "include", "-o", "out")
    found = {str(path): text.decode().partition("\n")[2] for path, text in contents(tmp_path / "out").items()}
    assert found.items() >= plain.items()
    assert found.keys() >= {"src/a.h", "include/b.h"}
    assert found["src/part.inl"] == "return hipFree(p);"
    assert (
        found["src/sides.h"]
        == f"#ifdef WIDE\n#include <hip/hip_complex.h>\nauto s = hipcub::Sum(); // cub::\n#endif\n{both}"
    )


def test_guarded_and_allowed_code_passes(codegen, tmp_path):
    guarded = KERNEL.format(f"#ifndef __HIP_PLATFORM_AMD__\n{PTX}\n*a = __vadd2(1, 2);\n#else\n*a = 3;\n#endif")
    write(tmp_path, {"guarded.cu": guarded, "newer.cu": KERNEL.format("*a = __vadd2(1, 2);")})
    assert codegen("hipify", "guarded.cu", "-o", "out").stderr == ""
    assert codegen("hipify", "newer.cu", "-o", "out", "--allow", "__vadd2").stderr == ""
    assert len(contents(tmp_path / "out")) == 2


@pytest.mark.parametrize(
    ("marker", "message"),
    [("HANGS", "was stopped after 2 s"), ("IS_SILENT", "ended with status 0, wrote nothing"), ("CRASHES", "crashed")],
)
def test_a_tool_that_fails_without_a_word(stand_in, tmp_path, marker, message):
    write(tmp_path, {"a.cu": f"// STAND_IN_{marker}"})
    result = stand_in("hipify", "a.cu", "-o", "out", "--timeout", 2, ok=False)
    assert result.stderr.startswith(f"a.cu: hipify-clang {message}")
    assert not (tmp_path / "out").exists()


def test_files_are_converted_at_once(stand_in, tmp_path):
    (tmp_path / "meeting").mkdir()
    write(tmp_path, dict.fromkeys(("a.cu", "b.cu"), f"// STAND_IN_MEETS {tmp_path / 'meeting'}"))
    assert "2 of 2" in stand_in("hipify", "a.cu", "b.cu", "-o", "out", "-j2", "--timeout", 20).stdout


def test_odd_names_and_bytes_pass_through(codegen, tmp_path):
    name = "@-p=$(touch made) 'é' #"
    write(tmp_path, {f"{name}.cu": b"\xef\xbb\xbf// caf\xe9\r\n" + ALLOCATE.replace("\n", "\r\n").encode()})
    codegen("hipify", f"{name}.cu", "-o", "o ut")
    _, *lines = (tmp_path / "o ut" / f"{name}.hip").read_bytes().splitlines()
    assert lines[1:] == [b"// caf\xe9", b"#include <hip/hip_runtime.h>", b"int f(void** p) { return hipMalloc(p, 8); }"]


def test_nothing_of_the_users_is_overwritten(stand_in, tmp_path):
    write(tmp_path, {"a/x.cu": ALLOCATE, "b/x.cu": "", "b/x.CU": "", "a/x.h": "int x;", "a/gpu/x.h": "int y;"})
    stand_in("hipify", "a/x.cu", "b/x.cu", "-o", "all")
    (tmp_path / "all/a").rename(tmp_path / "out")
    (tmp_path / "loop").symlink_to("loop")
    write(tmp_path, {"a/x.cu": ALLOCATE + "// new\n"})
    stand_in("hipify", "a/x.cu", "-o", "out")
    write(tmp_path, {"out/x.hip": (tmp_path / "out/x.hip").read_text().replace("// new", "// mine")})
    before = contents(tmp_path)
    for words, message in [
        (["a/x.cu", "-o", "out"], "out/x.hip:1: this file was edited"),
        (["a", "-o", "a", "--force"], "a/gpu/x.h is one of the inputs"),
        (["a", "-o", "a/gpu", "--force"], "a/gpu/x.h is one of the inputs"),
        (["all", "-o", "again"], "all holds no source but what codegen wrote"),
        (["a/x.cu", "-o", "loop"], "/"),
        (["b", "-o", "both"], "b/x.CU and b/x.cu would both become both/x.hip"),
        (["a/x.cu", "gone.cu", "-o", "both"], "gone.cu is not a file or a folder"),
    ]:
        assert stand_in("hipify", *words, ok=False).stderr.startswith(message)
    assert contents(tmp_path) == before
    stand_in("hipify", "a/x.cu", "-o", "out", "--force")
    assert "// new" in (tmp_path / "out/x.hip").read_text()


def test_what_is_missing_is_named(stand_in, tmp_path):
    write(tmp_path, {"a.cu": ALLOCATE})
    bare = {"PATH": "", "ROCM_PATH": str(tmp_path)}
    assert "install ROCm's package" in command("hipify", "a.cu", "-o", "out", cwd=tmp_path, env=bare, ok=False).stderr
    assert (
        "/include/cuda_runtime.h; set --cuda-path"
        in stand_in("hipify", "a.cu", "-o", "out", "--cuda-path=.", ok=False).stderr
    )


COMPLEX = """
contract = false
prelude = '''
#include <cuComplex.h>
cuDoubleComplex square(cuDoubleComplex z) { return cuCmul(z, z); }
'''
[kernels.k]
loops = ["i"]
args = { a = "inout double[:]" }
body = '''
a(i) = cuCreal(square(make_cuDoubleComplex(a(i), 1)));
'''
schedule.launch_bounds = { min_blocks_per_sm = 2, min_waves_per_eu = 4 }
"""


def test_emit_converts_the_specs_code_and_nothing_else(codegen, tmp_path):
    need("hipcc")
    write_spec(tmp_path, COMPLEX)
    command("emit", "spec.toml", "-o", "plain", cwd=tmp_path)
    codegen("emit", "spec.toml", "-o", "out", "--hip-from", "hipify")
    codegen("check", "spec.toml", "-o", "out")  # the folder remembers
    plain, out = contents(tmp_path / "plain"), contents(tmp_path / "out")
    (changed,) = [path for path in plain if plain[path] != out[path]]
    assert changed.name == "spec.hip"
    pairs = zip(plain[changed].splitlines()[1:], out[changed].splitlines()[1:-1], strict=True)
    assert [new.decode() for old, new in pairs if old != new] == [
        "#include <hip/hip_complex.h>",
        "__device__ hipDoubleComplex square(hipDoubleComplex z) { return hipCmul(z, z); }",
        "a(i) = hipCreal(square(make_hipDoubleComplex(a(i), 1)));",
    ]
    report = codegen("report", "spec.toml", "--arch", "gfx90a", "--json", "--hip-from", "hipify")
    assert json.loads(report.stdout)["variants"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [("a(i) = __vadd2(1, 2);", "hipify-clang cannot convert '__vadd2'"), ('asm("trap;");', "an AMD GPU cannot run")],
)
def test_emit_names_the_specs_line_and_writes_nothing(codegen, tmp_path, statement, message):
    write_spec(tmp_path, COMPLEX.replace("1)));", f"1)));\n{statement}"))
    assert codegen("emit", "spec.toml", "-o", "out", "--hip-from=hipify", ok=False).stderr.startswith(
        f"spec.toml:12: {message}"
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("code", "is_ptx"),
    [
        (PTX, True),
        ('__asm__ __volatile__ (\n"{\\n\\t"\n".reg .pred p;\\n" "}");', True),
        ('asm("@p ld.global.f32 %0, [%1];" : "=f"(x) : "l"(p));', True),
        ('#define LOAD(x) \\\n  asm volatile("membar.gl;")', True),
        ("asm volatile(INSTRUCTION : : : \"memory\");", True),
        ('asm volatile("" ::: "memory");', False),
        ('asm("pause");', False),
        ('asm("v_add_f32 %0, %1, %1" : "=v"(x) : "v"(y));', False),
        (f"// {PTX}\n/* {PTX} */", False),
        ('puts("asm(x)");', False),
    ],
)  # fmt: skip
def test_ptx_is_told_from_other_assembly(code, is_ptx):
    assert bool(list(Portability(KERNEL.format(code)).inline_ptx())) == is_ptx


@pytest.mark.parametrize(
    ("test", "first", "second"),
    [
        ("#ifdef __NVCC__", False, True),
        ("#ifndef __HIP_PLATFORM_AMD__", False, True),
        ("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800", False, True),
        ("#if __CUDA_ARCH__ >= 800", False, True),
        ("#if !defined __HIPCC__", False, True),
        ("#if defined(__HIP__) || FAST", True, False),
        ("#if defined(__NVCC__) || FAST", True, True),
        ("#if __CUDA_ARCH__ < 600", True, True),
        ("#ifdef __CUDACC__", False, True),
        ("#if FAST\n#elif (0)", False, True),
    ],
)
def test_which_branches_an_amd_build_may_see(test, first, second):
    source, line = Portability(KERNEL.format(f"{test}\nf();\n#else\ng();\n#endif\nh();")), 3 + test.count("\n")
    assert [source.reaches_amd(line + below) for below in (0, 2, 4)] == [first, second, True]

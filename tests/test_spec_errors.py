"""Each faulty spec, and the message that it gets."""

import pytest
from support import command, kernel, write_spec

from codegen import SpecError
from codegen.pipeline import generate

A = {"a": "out float[:]"}
AB = {"a": "out float[:]", "b": "in float[:]"}
GOOD = kernel("a(i) = 1;", A)
ADD = "[kernels.k]\nkind = 'reduce_copy'\n"
TILED = "tile = {i = 32, j = 32}\npolicy = {i = ['seq', 'thread_x_direct'], j = ['seq', 'thread_y_direct']}"


def scheduled(settings, loops="i", body="a(i) = b(i);"):
    return kernel(body, AB, loops, f"[kernels.k.schedule]\n{settings}")


def planar(settings):
    return kernel(
        "a(i, j) = b(i, j);", {"a": "out float[:,:]", "b": "in float[:,:]"}, "ij", f"[kernels.k.schedule]\n{settings}"
    )


# fmt: off
FAULTS = [
    (kernel("", {"s": "summ float"}), "4: argument 's' has the unknown intent 'summ'; did you mean 'sum'?"),
    (kernel("", {"s": "in sum float"}), "4: reduction 's' cannot be 'in'"),
    (kernel("", {"s": "sum bool"}), "4: 's' cannot be \"sum\" of bool; use \"and\" or \"or\""),
    (kernel("", {"s": "minloc complex64"}), "4: 's' cannot be \"minloc\" of complex64"),
    (kernel("s = 1;", {"s": "sum float"}), "3: 's' is a reduction, which has no value until all points have run; only write s += x;"),
    (kernel("a(i) = 2 * s(i);", {**A, "s": "max float[:]"}), "3: 's' is a reduction, which has no value until all points have run; only write s(i).max(x);"),
    (kernel("a(i) = n + 1;", {**A, "n": "atomic int"}), "3: 'n' is atomic; use n.load()"),
    (kernel("s(i / 2).minloc(i);", {"s": "minloc int[:]"}), "2: no atomic can update an element of 's'"),
    ("structs.S = 's.h'\n" + kernel("", {"s": "reduce S"}), "5: nothing says how to reduce S; give structs.S a 'combine' and an 'identity'"),
    (GOOD + "scan = { of = 'int', body = '' }", "6: a scan cannot be of 'int'; give an operation and a type"),
    (GOOD + "scan = { of = 'sum int', body = 'a(i) = 1;' }", "6: the scan's body writes to 'a'"),
    (GOOD + "scan = { of = 'sum int', body = '', total = 'a' }", "4: the scan's total is 'out float[:]'; make it \"out int32_t\""),
    (GOOD + "scan = { of = 'sum int', body = '' }\nschedule.vector_bytes = 16", "7: 'vector_bytes' does not apply to a scan"),
    (GOOD + "batch = true\nschedule.tile.i = 4", "6: a kernel cannot have both 'batch' and a 'tile'"),
    ("structs.S = 'spec.h'\n" + GOOD, "1: the header of 'S' has the name of the generated one, spec.h"),
    (kernel("// 1\xa0m\nint x\xa0= 1;", {}), "4: this code has a no-break space; retype it in ASCII"),
    (GOOD + "batch = true\nsweep = 'i'", "6: a kernel cannot have both 'batch' and 'sweep'"),
    (GOOD + "ranges.j.step = 2", "6: 'ranges' names the unknown loop 'j'"),
    (GOOD + "ranges.i.list = 'a'", "6: 'a' cannot give this range; make it an 'in' integer array of one axis"),
    (GOOD + "ranges.i = { step = 2, of = 'i' }", "6: cannot read the range of 'i'"),
    ("", "1: the spec has no 'kernels'; add it"),
    ("name = 'a'\nname = 'b'", "2: not valid TOML: duplicate key; correct it near column 1"),
    ("name =\u00a0'a'", "1: not valid TOML: missing opening quote, expected `'`; retype the no-break space near column 7"),
    ("nmae = 'a'\n" + GOOD, "1: unknown key 'nmae' in the spec; did you mean 'name'?"),
    ("name = 'a b'\n" + GOOD, "1: the name 'a b' is not a C++ name; use ASCII letters"),
    ("contract = 'no'\n" + GOOD, "1: contract cannot be 'no'; give true or false"),
    (GOOD + "Layout = 'left'", "6: unknown key 'Layout' in kernels.k; did you mean 'layout'?"),
    (GOOD + "layout = 'up'", "6: kernels.k.layout cannot be 'up'; give 'left' or 'right'"),
    (GOOD + "body_file = 'x'", "6: a kernel has both 'body' and 'body_file'; keep one"),
    ("[kernels.k]\nloops = ['i']", "2: a kernel has no body; add 'body' or 'body_file'"),
    ("[kernels.k]\nloops = ['i']\nbody_file = 'gone.inc'", "3: cannot read"),
    ("[[kernels]]\nbody = ''", "1: kernels cannot be [{'body': ''}]; give a table"),
    ("[kernels.k]\nbody = ''", "2: kernels.k has no 'loops'; add it"),
    (kernel("", {}, "abcdefghi"), "2: kernels.k.loops cannot be ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i']; give"),
    (kernel("", {}, "ii"), "2: loop 'i' is already the name of a loop; choose another name"),
    (kernel("", {}, name="last_error"), "2: kernel 'last_error' would be exported as spec_last_error, which is taken"),
    (kernel("", {"a": "out flaot[:]"}), "4: unknown type 'flaot'; did you mean 'float'?"),
    (kernel("", {"a": "inuot float[:]"}), "4: argument 'a' has the unknown intent 'inuot'; did you mean 'inout'?"),
    (kernel("", {"a": "float[:]"}), "4: array 'a' has no intent; start it with in, out or inout"),
    (kernel("", {"a": "out float"}), "4: scalar 'a' cannot be 'out'; make it a reduction"),
    (kernel("", {"a": "in float[n]"}), "4: array 'a' has the extent 'n'; use ':' or a positive number"),
    (kernel("", {"a": "in float[:] up"}), "4: array 'a' has the unknown layout 'up'; use left or right"),
    (kernel("", {"a": "in float[:"}), "4: cannot read argument 'a'"),
    (kernel("", {"class": "int"}), "4: argument 'class' is already a C or C++ keyword"),
    (kernel("", {"NULL": "int"}), "4: argument 'NULL' is already a standard macro"),
    (kernel("", {"M_PI": "int"}), "4: argument 'M_PI' is already a standard macro"),
    (kernel("", {"warpSize": "int"}), "4: argument 'warpSize' is already built into CUDA and HIP"),
    (kernel("", {"i_begin": "int"}), "4: argument 'i_begin' is already the name of a loop bound"),
    (kernel("", {"stream": "int"}), "4: argument 'stream' is already the last parameter"),
    (kernel("", {f"a{n}": "in float[:,:,:,:]" for n in range(40)}), "2: the arguments of 'k' take"),
    (GOOD + "constants.c = [[1], [1, 2]]", "6: constant 'c' is not rectangular"),
    (GOOD + "constants.c = '1 + 1'", "6: constant 'c' is not a number"),
    (GOOD + "constants.c = { type = 'uint8_t', value = 256 }", "6: constant 'c' has the value 256, which does not fit"),
    (GOOD + "types.t = ['int', 'int32_t']", "6: type 't' lists one type twice"),
    (kernel("b(i) = 1;", AB), "3: the body writes to 'b', which is 'in'; make it 'out' or 'inout'"),
    (kernel("\n\n++b(i);", AB), "5: the body writes to 'b'"),
    (kernel("a(i, 0) = 1;", A), "3: 'a' has rank 1 but is indexed as a(i, 0); give one index for each axis"),
    (kernel("a[i] = 1;", A), "3: array 'a' is indexed with []; write a(...)"),
    (kernel("a(i) = a.end(1);", A), "3: 'a' has no axis 1"),
    (kernel("i += 1;", A), "3: the body assigns to 'i', which is constant"),
    (scheduled("blok = { i = 4 }"), "6: unknown key 'blok' in kernels.k.schedule; did you mean 'block'?"),
    (scheduled("gfx90.block = { i = 4 }"), "6: unknown key 'gfx90' in kernels.k.schedule; did you mean"),
    (scheduled("block = { j = 4 }"), "6: 'block' names the unknown loop 'j'; use one of i"),
    (scheduled("block = { i = 0 }"), "6: kernels.k.schedule.block.i cannot be 0; give a number of at least 1"),
    (scheduled("block = { i = 2048 }"), "6: the block has 2048 threads, but a block has at most 1024"),
    (scheduled("\nhip.block = { i = 64, j = 32 }", "ij"), "7: the block has 2048 threads"),
    (scheduled("block.i = 256\nlaunch_bounds.max_threads = 128"), "7: max_threads is 128, but the block has 256"),
    (scheduled("launch_bounds.max_thread = 1"), "6: unknown key 'max_thread' in kernels.k.schedule.launch_bounds"),
    (scheduled("launch_bounds.min_blocks_per_sm = 9"), "6: min_blocks_per_sm is 9, but CUDA holds at most 8"),
    (scheduled("gfx90a.launch_bounds.min_waves_per_eu = 9"), "6: min_waves_per_eu is 9, but gfx90a holds at most 8"),
    (scheduled("vector_bytes = 12"), "6: no access is 12 bytes wide; use 2, 4, 8, 16 or false"),
    (scheduled("vector_bytes = 16\nloop_block.i = 3"), "6: k cannot use accesses of 16 bytes with 3"),
    (scheduled("vector_bytes = 16", body="a(2 * i) = 1;"), "6: k cannot use accesses of 16 bytes: no array is proved"),
    (scheduled("block_order = ['i']", "ij"), "6: block_order does not name each loop once"),
    (scheduled("block.j = 4\npanel.j = 6\nloop_block = {}", "ij"), "7: the panel of 6 points along 'j' is no multiple of the 4"),
    (scheduled("block = 'atuo'"), "6: kernels.k.schedule.block cannot be 'atuo'; give a table, such as { name = value }, or a whole number, or 'auto'"),
    (scheduled("block.i = [8, 0]"), "6: kernels.k.schedule.block.i.1 cannot be 0; give a number of at least 1"),
    (scheduled("block = 'auto'\nlaunch_bounds.min_blocks_per_sm = 2"), "7: min_blocks_per_sm needs a largest block"),
    (scheduled("block = 'auto'\npolicy.i = 'block_x_loop'"), '6: the policies leave block = "auto" no count to choose'),
    (scheduled("policy.i = 'global_x_driect'"), "6: unknown policy 'global_x_driect'; did you mean 'global_x_direct'?"),
    (scheduled("policy.i = 'cuda_exec<N>'"), "6: cannot read the sizes in the policy 'cuda_exec<N>'"),
    (scheduled("policy.i = 'cuda_exec_explicit<64, 2>'"), "6: the policy 'cuda_exec_explicit<64, 2>' takes more than"),
    (scheduled("policy.i = 'thread_masked_loop'"), "6: the policy 'thread_masked_loop' has no valid mask"),
    (scheduled("policy.i = 'lane_masked_loop<3, 3>'"), "6: the mask of lane_masked_loop<3, 3> reaches past the 32 lanes"),
    (scheduled("policy.i = 'thread_xy_loop'"), "6: the policy of 'i' is for 2 loops, but 1 have it"),
    (scheduled("policy = {i = 'global_x_loop', j = 'block_x_loop'}", "ij"), "6: i (global_x_loop) and j (block_x_loop) use"),
    (scheduled("policy.i = ['block_x_loop', 'seq']"), "6: 'i' has 2 policies; give one; only a loop with a 'tile'"),
    (scheduled("policy.i = 'block_x_loop'\ntile.i = 4"), "6: 'i' has one policy; give a pair"),
    (scheduled("policy.i = 'global_z_direct'\nblock.i = 128"), "7: 'i' has 128 threads along z, but CUDA allows at most 64"),
    (scheduled("policy.i = 'block_y_direct'\ngrid.i = 70000"), "7: 'i' has 70000 blocks along y, but CUDA allows at most 65535"),
    (scheduled("policy.i = 'seq'\nblock.i = 4"), "7: 'i' is seq, so 'block' needs no count for it; leave it out"),
    (scheduled("policy.i = 'cuda_exec<64>'\nblock.i = 32"), "7: 'i' gives the threads along x a second count"),
    (scheduled("policy.i = 'block_warp_loop'\nblock.i = 32"), "7: the block has 2048 threads, but a block has at most 1024"),
    (scheduled(f"{TILED}\nblock = {{i = 32, j = 8}}", "ij"), "7: a tile of j has 32 iterations, but thread_y_direct has 8"),
    (scheduled(f"{TILED}\nlaunch_bounds.max_threads = 256", "ij"), "8: max_threads is 256, but the direct policies need 1024"),
    (scheduled("tile.i = 6\nloop_block.i = 4"), "6: a thread takes 4 points along 'i', and its tile is no fixed multiple"),
    (scheduled("tile.i = 'm'"), "6: the size 'm' names 'm', which is no integer scalar"),
    (scheduled("tile.i = '4 - 4'"), "6: the size '4 - 4' is 0"),
    (scheduled("tile.i = '4 +'"), "6: cannot work out the size '4 +'"),
    (scheduled("hip.tile.i = 4", body="a(i) = i_local;"), "2: the body uses i_local, but 'i' has no tile on CUDA"),
    (scheduled("tile.i = 4\npanel.i = 4"), "7: 'panel' cannot hold where policies"),
    ("name = 'math'\n" + GOOD, "1: this library's math.h would hide the system's; set another name"),
    (GOOD + "prelude = 'const double pi = 4 * atan(1.0);'", "6: a GPU cannot call atan before a kernel starts"),
    (scheduled("vector_bytes = 4"), "6: k cannot use accesses of 4 bytes: a vector needs two elements or more"),
    (kernel("for (int x : t(9)) s(x) = 1;", {}, extra="team = ['t']\nshared.s = 'int[8]'"), "6: the body reaches index 8 on axis 0 of 's'"),
    (kernel("team.warp_sum(1, 3);", {}, extra="team = ['t']"), "3: team.warp_sum() has groups of 3 lanes"),
    (GOOD + "shared.s = 'int[4]'", "6: only a team kernel has shared arrays"),
    (GOOD + "team = ['t']\nshared.s = 'int[:]'", "7: cannot read shared array 's'"),
    (GOOD + "team = ['t']\nshared.s = 'double[500, 500]'", "7: the shared arrays take 2000000 bytes, but no GPU gives"),
    (GOOD + "team = ['a']", "4: argument 'a' is already the name of an inner loop"),
    (GOOD + "team = ['t']\nschedule.loop_block.i = 2", "7: a team kernel has no 'loop_block'"),
    (planar("march = {j = 4, i = 4}"), "6: a thread marches along one loop"),
    (planar("march.i = 4"), "6: threads run along 'i', so none can march along it"),
    (planar("march.j = 6\nloop_block.j = 4"), "6: 6 points are no multiple of a step of 4"),
    (planar("march.j = 128\nloop_block.j = 128"), "6: 'march' needs a tile that is unrolled"),
    (planar("march.j = 4\npolicy.j = 'seq'"), "6: 'march' cannot hold where policies"),
    (planar("prefetch = 1"), "6: 'prefetch' counts the steps of a march, and there is none; add 'march'"),
    (planar("prefetch = 2\nmarch.j = 4\nloop_block.j = 2"), "6: a march of 4 points has no step that is 2 ahead"),
    (planar("skew.i = 1"), "6: rows lie along 'i', so its stride is 1"),
    (planar("skew.j = 4"), "6: a vector of k has 4 elements; give smaller remainders"),
    (planar("skew.j = 1\nvector_bytes = false"), "6: 'skew' aligns vectors, and k moves none"),
    (planar("skew.j = 1\nmarch.j = 4\nloop_block = {i = 4, j = 2}"), "6: a step of 2 points along 'j' would change the rows' alignment"),
    (planar("staging = ['a']"), "6: 'a' is not an 'in' array that is proved to be read at constant offsets"),
    (planar("staging = ['bb']"), "6: 'staging' names the unknown array 'bb'; did you mean 'b'?"),
    (planar("staging = ['b']\nmarch.j = 4"), "6: staging does not go with 'march'"),
    (planar("staging = ['b']\nblock = 128"), "6: staging does not go with a block that is no table by loop"),
    (planar("staging = ['b']\nblock.i = 512\nloop_block.j = 32"), "6: a block of k would stage"),
    (planar("cache.b = 'never'"), "6: kernels.k.schedule.cache.b cannot be 'never'; give 'normal' or 'streaming'"),
    (planar("cache.b = 'streaming'\nloop_block = {}"), "6: a hint is for an array that moves between memory and a register tile"),
    (planar("engine = 'tma'"), "6: only a reduce_copy has an 'engine'"),
    (GOOD + "op = 'min'", "6: only a reduce_copy has an 'op'"),
    (GOOD + "kind = 'copy3d'", "4: a copy3d has no 'args'; leave it out"),
    ("[kernels.k]\nkind = 'copy'", "2: kernels.k.kind cannot be 'copy'; give 'copy3d', 'fill3d'"),
    (ADD + "types.t = ['bool']", "3: a reduce_copy combines numbers of one type"),
    (ADD + "schedule.block = 64", "3: the schedule of a reduce_copy has no 'block'"),
    (ADD + "schedule.cuda.engine = 'tdm'", "3: CUDA has no engine 'tdm'; it is for gfx1250"),
    (ADD + "schedule.sm_80.engine = 'tma'", "3: sm_80 has no engine 'tma'; it is for sm_90"),
    (GOOD + "constants.c = " + "[" * 10**5, "6: tables and lists are nested over 64 deep"),
    (GOOD + "constants.c = " + "{a = ]" * 10**5, "6: tables and lists are nested over 64 deep"),
    (GOOD + "constants" + " . 'a'" * 10**5 + " = 1", "6: tables and lists are nested over 64 deep"),
    (GOOD + "constants.c = " + "9" * 10**5, "6: a key or a number has over 1000 characters"),
    (GOOD + f"prelude = '{'namespace n {' * 2000}{'}' * 2000}'", "6: this code is nested over 1000 deep"),
    (GOOD + "".join(f"types.t{n} = ['int', 'float']\n" for n in range(15_000)), "6: 'types' gives over 256 entry points"),
    ("".join(kernel("", {}, name=f"k{k}", extra="".join(f"types.t{n} = ['int', 'float']\n" for n in range(8))) for k in range(50)), "509: the spec has over 10000 entry points"),
    ("[kernels.h]\nkind = 'copy_batch'\n" + kernel("", {}, name="h_plan"), "4: kernel 'h_plan' would be exported as spec_h_plan, which is taken"),
]
# fmt: on


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message[3:50] for _, message in FAULTS])
def test_fault(tmp_path, text, message):
    path = write_spec(tmp_path, text)
    with pytest.raises(SpecError) as caught:
        generate(path)
    assert str(caught.value).startswith(f"{path}:{message}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n# caf\xe9\n", "spec.toml:2: this is not UTF-8 text; save the file as UTF-8\n"),
        (b"#" * (5 << 20), "spec.toml:1: spec.toml is larger than 4 MiB; split it\n"),
        (None, "spec.toml:1: cannot read spec.toml: No such file or directory; check the path\n"),
    ],
    ids=["encoding", "size", "missing"],
)
def test_command_reports_a_fault_and_writes_nothing(tmp_path, content, message):
    if content:
        (tmp_path / "spec.toml").write_bytes(content)
    result = command("emit", "spec.toml", "-o", "out", cwd=tmp_path, ok=False)
    assert (result.returncode, result.stderr) == (1, message)
    assert not (tmp_path / "out").exists()


def test_a_message_is_one_short_line(tmp_path):
    name = "long\\n" * 10**4
    with pytest.raises(SpecError, match=r"^.{,700}; check the path$"):
        generate(write_spec(tmp_path, f'[kernels.k]\nloops = ["i"]\nbody_file = "{name}"'))


def test_long_code_and_quoted_brackets_are_no_nesting(tmp_path):
    guards = "".join(f"if (i == {2 * n}) return;" for n in range(1000))
    chains = "".join(f"if (i == {n}) a(i) = 1; else " for n in range(1500)) + "a(i) = " + " + ".join(["b(i)"] * 1500)
    quoted = "[{." * 100
    extra = f'prelude = "// \\"{quoted}" # {quoted}'
    assert generate(write_spec(tmp_path, kernel(f"{guards} {chains}; // {quoted}", AB, extra=extra)))[1]


def test_mistake_in_a_body_file_points_into_it(tmp_path):
    (tmp_path / "body.inc").write_text("// one\nb(i) = 0;\n")
    spec = write_spec(tmp_path, "[kernels.k]\nloops = ['i']\nargs.b = 'in int[:]'\nbody_file = 'body.inc'")
    with pytest.raises(SpecError, match=r"body\.inc:2: the body writes to 'b'"):
        generate(spec)

"""Team kernels: inner loops, shared memory, barriers, shuffles and sums, on warps of either width."""

import sys

import numpy as np
import pytest
from support import ROOT, emitted, kernel, need, run, write_spec

from codegen import Ghosted, LaunchError, SpecError
from codegen.pipeline import generate


def team(body, args, settings="", name="k", loops="e", inner=("t",)):
    """The body stands on line 3."""
    return kernel(body, args, loops, f"team = {list(inner)}\n{settings}", name)


RUN_TIME_BLOCK = "schedule.block.t = 'threads'"
SUMS = """
int sum = 0;
float least = INFINITY;
for (int x : t(n)) sum += x, least = fminf(least, values(x));
out(team.rank(), 0, e) = team.sum(sum);
out(team.rank(), 1, e) = team.sum(true);
out(team.rank(), 2, e) = team.min(team.rank() == 0 && team.size() > 1 && n < 2 ? NAN : least);
out(team.rank(), 3, e) = team.max(team.rank() + 0.5);
out(team.rank(), 4, e) = team.reduce(Run{team.rank(), team.rank(), true}, join).sorted;
"""
RUNS = """prelude = '''
struct Run { int first, last; bool sorted; };
struct Join { Run operator()(Run a, Run b) const { return {a.first, b.last, a.sorted && b.sorted && a.last + 1 == b.first}; } };
constexpr Join join{};'''
"""
SHUFFLES = """
const double own = 0.5 + team.rank();
const int r = team.rank();
out(r, 0) = team.shuffle(own, 3);
out(r, 1) = team.shuffle_up(own, 2);
out(r, 2) = team.shuffle_down(own, 5);
out(r, 3) = team.shuffle_xor(own, 16);
out(r, 4) = team.warp_sum(own);
out(r, 5) = team.lane() + 100 * team.warp() + 10000 * team.warps() + 1e6 * team.lanes();
seen(r) = own;
team.warp_barrier();
out(r, 6) = seen(r - team.lane());
out(r, 7) = team.warp_sum(own, 8);
"""
REVERSE = """
for (int x : t(n)) staged(x) = a(x, e), doubled(x, 1) = 2 * a(x, e);
team.barrier();
for (int x : t(n)) a(x, e) = staged(n - 1 - x) + doubled(x, 1);
"""
ROTATE = """
for (auto [x, active] : t(n)) {
  if (active) staged(team.rank()) = a(x, e);
  const int count = team.sum(active);
  if (active) a(x, e) = staged((team.rank() + 1) % count);
  team.barrier();
}
"""
COLUMNS = {"a": "inout float[:,:]", "n": "int"}
TEAMS = (
    team(SUMS, {"values": "in float[:]", "out": "out double[:,5,:]", "n": "int", "threads": "int"}, RUNS + RUN_TIME_BLOCK, "sums")
    + team(SHUFFLES, {"out": "out double[:,8]", "threads": "int"}, f"shared.seen = 'double[threads]'\n{RUN_TIME_BLOCK}", "shuffles")
    + team(REVERSE, COLUMNS, "shared = {staged = 'float[n]', doubled = 'double[n + 1, 2]'}\nschedule.grid.e = 2", "reverse")
    + team(REVERSE, COLUMNS, "shared = {staged = 'float[3000]', doubled = 'double[3000, 2]'}", "reverse_fixed")
    + team(ROTATE, COLUMNS, "shared.staged = 'float[48]'\nschedule = {block.t = 48, policy.t = 'thread_x_syncable_loop'}", "rotate")
    + team("for (int x : t(2, n)) a(x, e) += 1;", COLUMNS, "schedule.policy.t = 'thread_x_direct'", "direct")
)  # fmt: skip


@pytest.mark.parametrize(("compiler", "arch"), [("nvcc", "sm_80"), ("hipcc", "gfx1030")])
def test_these_compile_for_gpus_without_a_warning(tmp_path, compiler, arch):
    need(compiler)
    emitted(tmp_path, TEAMS + MORE)
    assert run("make", "-s", f"ARCH={arch}", cwd=tmp_path).stderr == ""


@pytest.mark.parametrize("threads", [1, 31, 33, 64, 100, 1024])
def test_sums_with_any_block(any_machine, threads):
    values = np.array([7, 3, -2, 9, 4], np.float32)
    for _ in range(2):
        out = np.full((threads, 5, 2), np.nan, order="F")
        any_machine.call(any_machine.load(TEAMS).sums, [(0, 2)], values=values, out=out, n=5, threads=threads)
        assert (out == np.array([10, threads, -2, threads - 0.5, 1])[:, None]).all()
    any_machine.call(any_machine.load(TEAMS).sums, [(0, 2)], values=values, out=out, n=1, threads=threads)
    assert (out[:, 2] == (7 if threads == 1 else np.inf)).all()  # a NaN is skipped


@pytest.mark.parametrize("threads", [2, 83, 128])
def test_shuffles_stay_within_a_warp(any_machine, threads):
    out, lanes = np.full((threads, 8), np.nan, order="F"), any_machine.warp
    any_machine.call(any_machine.load(TEAMS).shuffles, [(0, 1)], out=out, threads=threads)
    for rank in range(threads):
        lane, warp = rank % lanes, np.arange(threads)[rank // lanes * lanes :][:lanes] + 0.5
        moved = [warp[source if 0 <= source < len(warp) else lane] for source in (3, lane - 2, lane + 5, lane ^ 16)]
        place = lane + 100 * (rank // lanes) + 10000 * -(-threads // lanes) + 1e6 * lanes
        assert out[rank].tolist() == [*moved, warp.sum(), place, warp[0], warp[lane // 8 * 8 :][:8].sum()]


def columns(n, count=5):
    return np.asfortranarray(np.random.default_rng(n).integers(100, size=(n, count)).astype(np.float32))


@pytest.mark.parametrize(("name", "n"), [("reverse", 0), ("reverse", 77), ("reverse", 3000), ("reverse_fixed", 3000)])
def test_shared_arrays_up_to_and_past_48_kib(any_machine, name, n):
    a = columns(n)
    any_machine.call(getattr(any_machine.load(TEAMS), name), [(0, 5)], a=a, n=n)
    assert (a == columns(n)[::-1] + 2 * columns(n)).all()


def test_more_shared_memory_than_the_device_has_is_refused(any_machine):
    a, amd = columns(12000), (any_machine.backend, any_machine.source) == ("host", "hip")
    limit = "65536" if amd else r"\d{5,6}"
    with pytest.raises(LaunchError, match=f"needs 240016 bytes of shared memory, but .* at most {limit}$"):
        any_machine.call(any_machine.load(TEAMS).reverse, [(0, 5)], a=a, n=12000)
    with pytest.raises(LaunchError, match="the shared array staged has the extent -1"):
        any_machine.call(any_machine.load(TEAMS).reverse, [(0, 5)], a=a, n=-1)
    assert (a == columns(12000)).all()


def test_idle_threads_of_a_syncable_loop_reach_its_barriers(any_machine):
    a = columns(110)
    any_machine.call(any_machine.load(TEAMS).rotate, [(0, 5)], a=a, n=110)
    assert (a == np.concatenate([np.roll(part, -1, axis=0) for part in np.split(columns(110), [48, 96])])).all()


def test_a_direct_inner_loop_sizes_the_block_or_is_refused(any_machine):
    library, a = any_machine.load(TEAMS), np.zeros((1030, 2), np.float32, order="F")
    any_machine.call(library.direct, [(0, 2)], a=a, n=1026)
    with pytest.raises(LaunchError, match="t has 1025 iterations, but thread_x_direct covers at most 1024"):
        any_machine.call(library.direct, [(0, 2)], a=a, n=1027)
    assert a[:, 1].tolist() == [0] * 2 + [1] * 1024 + [0] * 4


PAIRS = [
    ("thread_x_loop", "thread_y_loop", ""),
    ("thread_x_loop", "thread_z_loop", "block = {p = 3, q = 5}"),
    ("thread_y_direct", "thread_x_direct", ""),
    ("lane_loop", "block_warp_loop", "block.q = 3"),
    ("lane_direct", "block_warp_direct", ""),
    ("flatten_thread_xz_loop", "thread_y_direct", "block.p = [2, 3]"),
    ("flatten_thread_yx_direct", "seq", ""),
    ("thread_masked_loop<2, 0>", "thread_masked_loop<1, 2>", ""),
    ("thread_x_loop", "seq", "block = 'auto'"),
]


def test_inner_loops_cover_each_tile_once(any_machine):
    body = "for (int y : q(j_size)) for (int x : p(i_size)) visits(i + x, j + y) += 1 + 10 * i_tile;"
    kernels = [
        team(body, {"visits": "inout int[:,:]", "n": "int"}, settings, f"k{number}", "ij", "pq")
        for number, (p, q, block) in enumerate(PAIRS)
        for settings in [f"[kernels.k{number}.schedule]\ntile = {{i = 'n', j = 6}}\npolicy = {{p = '{p}', q = '{q}'}}\n{block}"]
    ]  # fmt: skip
    library, rng = any_machine.load("".join(kernels)), np.random.default_rng(0)
    for number in [*range(len(PAIRS))] * 6:
        (rows, count), n = rng.integers(1, 50, 2), rng.integers(1, 33)
        visits = np.zeros((rows + 2, count + 2), np.int32, order="F")
        any_machine.call(getattr(library, f"k{number}"), [(1, rows + 1), (1, count + 1)], visits=visits, n=n)
        assert (visits == np.pad(np.tile(1 + 10 * (np.arange(rows) // n), (count, 1)).T, 1)).all(), PAIRS[number]


def test_the_launcher_checks_a_teams_accesses(host):
    library, a = host.load(ROOT / "examples" / "teams.toml"), np.asfortranarray(np.arange(1600.0).reshape(40, 40))
    with pytest.raises(LaunchError, match=r"b\(j, i\) reaches index 39 on axis 0, but b has \[0, 39\)"):
        library.transpose([(0, 40), (0, 40)], a, np.zeros((39, 40), order="F"))
    with pytest.raises(LaunchError, match="race"):
        library.transpose([(0, 40), (0, 40)], a, a)
    library.transpose([(0, 32), (0, 32)], a, a)  # one team, whose barrier orders it
    assert (a[:32, :32] == np.arange(1600).reshape(40, 40)[:32, :32].T).all()


COUNTED = {"a": "inout double[:]", "n": "int"}
MORE = (
    team("for (int x : t(b_size)) a(b + x) = a(b + x - 1) + a(b + x + 1);", COUNTED, "schedule.tile.b = 8", "in_place", "b")
    + team("for (int x : t(b_size)) s(x) = a(b + x);", COUNTED, "shared.s = 'double[8]'\nschedule.tile.b = 'n'", "staged", "b")
    + team("for (int x : t(s.end(0))) s(x) = 0; for (int x : t(2)) a(x) = team.size();", COUNTED, "shared.s = 'int[n / 2]'", "sized")
    + team("if (n <= 64) { for (int x : t(n / 2)) a(x) += 1; } else { for (int x : u(n)) a(x) += 1; }", COUNTED,
           "schedule.policy = {t = 'thread_x_direct', u = 'thread_x_loop'}\nschedule.block.t = 32", "either", inner="tu")
    + team("for (int x : t(n)) s(int(a(x)) + 1) = 1;", COUNTED, "shared = {s = 'int[1]', next = 'int[8]'}", "scatter")
)  # fmt: skip


def test_a_race_is_found_across_tiles_and_left_to_the_team_within_one(host):
    with pytest.raises(LaunchError, match=r"race: point \([89]\) writes a\(b\), and point \([89]\) reads"):
        host.load(MORE).in_place([(1, 19)], np.ones(20), 0)
    host.load(MORE).in_place([(1, 9)], np.ones(20), 0)


def test_a_tile_that_overruns_a_shared_array_is_refused(host):
    host.load(MORE).staged([(0, 20)], np.ones(20), 8)
    host.load(MORE).staged([(0, 8)], np.ones(20), 9)
    with pytest.raises(LaunchError, match="reaches index 8 on axis 0 of the shared array s, whose extent is 8"):
        host.load(MORE).staged([(0, 20)], np.ones(20), 9)


def test_a_body_that_counts_threads_gets_a_whole_team(host):
    host.load(MORE).sized([(0, 1)], a := np.zeros(2), 5)
    assert a.tolist() == [256, 256]


def test_a_direct_loop_is_checked_only_where_it_is_reached(host):
    for n, count in ((64, 32), (70, 70)):
        host.load(MORE).either([(0, 1)], a := np.zeros(70), n)
        assert a.tolist() == [1] * count + [0] * (70 - count)


def test_an_overrun_of_a_shared_array_by_data_is_skipped_by_the_self_test_and_found_on_request(tmp_path):
    spec = emitted(tmp_path, MORE) / "spec.toml"
    result = run("make", "-s", "test", "BACKEND=host", "CXXFLAGS=-O0", "SANITIZE=1", cwd=tmp_path)
    assert "skipped scatter: its inputs lead outside its arrays" in result.stdout
    call = f"codegen.load({str(spec)!r}, 'host', checked=True).scatter([(0, 1)], numpy.zeros(1), 1)"
    assert (
        "index 1 on axis 0 of s"
        in run(sys.executable, "-c", f"import codegen, numpy; {call}", cwd=ROOT, ok=False).stdout
    )


def guarded(body, policy="", prelude=""):
    settings = f"prelude = '''{prelude}'''\nshared.s = 'int[4]'\nschedule.policy = {{ {policy} }}"
    return team(body, {"a": "inout int[:]", "n": "int"}, settings, inner="tu")


WARPS = "t = 'lane_loop', u = 'block_warp_loop'"
MISS = "some threads of a team may miss team.barrier(), because of"
# fmt: off
MISSED = [
    (guarded("if (team.rank() >= n) return;\nteam.barrier();"), f"4: {MISS} the return on line 3; guard the work"),
    (guarded("for (int x : t(n)) team.barrier();"), f"3: {MISS} the policy thread_x_loop of 't' on line 3; move it out"),
    (guarded("for (int x : t(n)) team.barrier();", "t = 'thread_x_direct'"), f"3: {MISS} the policy thread_x_direct"),
    (guarded("for (int x : t(n)) if (a(x)) return;\n__syncthreads();"), "4: some threads of a team may miss __syncthreads"),
    (guarded("if (threadIdx.x < 4)\nteam.barrier();"), f"4: {MISS} the condition on line 3"),
    (guarded("int m = 0; for (int x : t(n)) ++m; while (m--) team.barrier();"), f"3: {MISS} the condition"),
    (guarded("for (int k = 0; k < n; ++k) { team.barrier();\nif (a(team.rank())) break; }"), f"3: {MISS} the break on line 4"),
    (guarded("for (int k = 0; k < n; ++k) { if (team.lane()) continue; team.barrier(); }"), f"3: {MISS} the continue"),
    (guarded("int m = 0; for (int k = 0; k < m + 1; ++k) { team.barrier(); m = team.warp(); }"), f"3: {MISS} the condition"),
    (guarded("int m = 0; int& r = m; r = team.rank(); if (m) team.barrier();"), f"3: {MISS} the condition"),
    (guarded("int m = 0; set(m, team.rank()); if (m) team.barrier();", prelude="void set(int& a, int b) { a = b; }"), f"3: {MISS}"),
    (guarded("switch (team.rank()) { case 0: team.barrier(); }"), f"3: {MISS} the condition"),
    (guarded("a(e) = team.rank() && team.sum(1);"), "3: some threads of a team may miss team.sum()"),
    (guarded("auto wait = [&] { team.barrier(); };\nif (team.rank()) wait();"), f"3: {MISS} the condition on line 4"),
    (guarded("if (own()) wait(team);", prelude="int own() { return threadIdx.x; }\ntemplate <class T> void wait(T t) { t.barrier(); }"), f"7: {MISS}"),
    (guarded("if (team.rank()) SYNC;", prelude="#define SYNC __syncthreads()"), "3: some threads of a team may miss SYNC"),
    (guarded("if (const bool mine = team.rank() < n) team.barrier();"), f"3: {MISS} the condition"),
    (guarded("float v[4] = {}; for (auto& x : v) x = a(team.rank()); if (v[0]) team.barrier();"), f"3: {MISS} the condition"),
    (guarded("if (ME < 5) team.barrier();", prelude="#define TID team.rank()\n#define ME TID"), f"3: {MISS} the condition"),
    (guarded("if (team.rank()) Wait{}(team);", prelude="struct Wait { template <class T> void operator()(T t) { t.barrier(); } };"), f"6: {MISS}"),
    (guarded("int m = team.rank(); if (n) m = 0; if (m) team.barrier();"), f"3: {MISS} the condition"),
    (guarded("int m = team.rank(); for (int k = 0; k < n; ++k) m = 0; if (m) team.barrier();"), f"3: {MISS} the condition"),
    (guarded("int m = 0; do { m = team.rank(); if (n) break; m = 0; } while (n); if (m) team.barrier();"), f"3: {MISS}"),
    (guarded("int m = 0; while (n) { if (m) team.barrier(); m = team.rank(); if (a(0)) continue; m = 0; }"), f"3: {MISS}"),
    (guarded("int m = 0; do { team.barrier(); m = team.rank(); } while (m);"), f"3: {MISS} the condition"),
    (guarded("int m = team.rank(); switch (n) { case 0: m = 0; case 1: if (m) team.barrier(); }"), f"3: {MISS}"),
    (guarded("int m = 0, *p = &m; m = 0; *p = team.rank(); if (m) team.barrier();"), f"3: {MISS} the condition"),
    (guarded("for (int y : u(n)) team.warp_sum(1);") + "schedule.block = {t = 32, u = 4}", "3: some lanes of a warp may miss"),
    (guarded("for (int x : t(n)) a(x) = team.warp_sum(x);", WARPS), "3: some lanes of a warp may miss team.warp_sum()"),
    (guarded("for (int y : u(n)) team.barrier();", WARPS), f"3: {MISS} the policy block_warp_loop"),
    (guarded("for (auto [x, on] : t(team.warp())) team.barrier();", "t = 'thread_x_syncable_loop'"), f"3: {MISS} the range"),
    (guarded("for (auto [x, on] : t(n)) if (on) team.barrier();", "t = 'thread_x_syncable_loop'"), f"3: {MISS} the condition"),
    (guarded("for (int x : t(n)) a(x) = 1;", "t = 'thread_x_syncable_loop'"), "3: this loop does not fit the policy of 't'"),
    (guarded("for (int x : t(n)) for (int y : t(n)) a(y) = x;"), "3: 't' is nested in 't', and both count the same threads"),
    (guarded("for (int x : t(a(0))) a(x) = 1;", "t = 'thread_x_direct'"), "8: the length of 't' is not known before"),
    (guarded("team.barrier();", "e = 'global_x_direct'"), "8: with global_x_direct for 'e', some of a team's threads would miss"),
    (guarded("", "t = 'block_x_loop'"), "8: the inner loop 't' runs within one block"),
    (kernel("__syncthreads();", {}), "3: __syncthreads needs a team, but here each point runs on its own"),
]
# fmt: on


@pytest.mark.parametrize(("text", "message"), MISSED, ids=range(len(MISSED)))
def test_a_barrier_that_some_may_miss_is_refused(tmp_path, text, message):
    path = write_spec(tmp_path, text)
    with pytest.raises(SpecError) as caught:
        generate(path)
    assert str(caught.value).startswith(f"{path}:{message}")


@pytest.mark.parametrize(
    "text",
    [
        guarded("if (e >= n || a(e) < 0) return; team.barrier();"),
        guarded("team.barrier(); if (team.rank()) return; a(e) = 1;"),
        guarded("for (int k : t(n)) a(k) = 0; for (int k = 0; k < n; ++k) team.barrier();"),
        guarded("for (int k = 0; k < n; ++k) { team.barrier(); if (team.rank()) continue; a(k) = 1; } team.barrier();"),
        guarded("for (int x : t(n)) if (a(x)) break; team.barrier();"),
        guarded("while (team.sum(a(team.rank())) > s(0)) team.barrier();"),
        guarded("for (int step = team.size() / 2; step; step /= 2) { if (team.rank() < step) s(0) = 1; team.barrier(); }"),
        guarded("auto own = [&](int x) { if (x) return; a(x) = 1; }; own(team.rank()); team.barrier();"),
        guarded("a(twice(team.rank())) = 0; if (twice(n)) team.barrier();", prelude="int twice(int x) { return 2 * x; }"),
        guarded("for (int y : u(n)) { if (a(y)) continue; a(y) = team.warp_sum(1); }", WARPS),
        guarded("for (int x : t(n)) team.barrier();", "t = 'seq'"),
        guarded("int m; do { m = 0; for (int x : t(n)) m += a(x); m = team.sum(m); } while (m > 1); if (m) team.barrier();"),
        guarded("int k; for (k = team.rank(); k < n; ++k) a(k) = 0; for (k = 1; k < n; k *= 2) team.barrier();"),
        guarded("for (int y : u(n)) team.warp_sum(1);") + "schedule.block = {t = 64, u = 4}",
        guarded("int r = team.rank(); if (team.shuffle(r, 0)) team.warp_barrier(); if (sizeof(r) == 4) team.barrier();"),
    ],
    ids=range(15),
)  # fmt: skip
def test_a_barrier_that_all_reach_is_accepted(tmp_path, text):
    assert "gpu::Team team" in generate(write_spec(tmp_path, text))[1]["spec.cu"]


@pytest.mark.parametrize("layout", ["left", "right"])
def test_fixed_axes_with_and_without_gaps(machine, layout):
    def turned(text):
        return ",".join(text.split()[:: 1 if layout == "right" else -1])

    body = f"for (int x : t(3)) for (int y = 0; y < 2; ++y) v({turned('e y x')}) = u({turned('e y+low x')}) * w({turned('y x')});"
    args = {"u": f"in int[{turned(': 2 3')}]", "w": f"in int[{turned('2 3')}]", "v": f"out int[{turned(': 2 3')}]"}
    lib = machine.load(team(body, args | {"low": "int"}, f"layout = '{layout}'\nschedule.block.t = 3"))
    view = np.asarray if layout == "right" else np.transpose
    memory, w = np.random.default_rng(0).integers(99, size=(9, 2, 4), dtype=np.int32), np.arange(6, dtype=np.int32)
    dense, w = memory[..., :3].copy(), w.reshape(2, 3)
    for u, low, variant in ((dense, 0, "packed"), (memory[..., :3], 0, "mapped"), (dense, -1, "mapped")):
        v = np.full((11, 2, 3), -7, np.int32)
        first = (-2, low, 0)[:: 1 if layout == "right" else -1]
        machine.call(lib.k, [(0, 7)], u=Ghosted(view(u[::-1]), first), w=view(w), v=view(v[1:]), low=low)
        assert lib.last_variant() == variant
        assert (v[1:8] == u[::-1][2:] * w).all()
        assert (v[[0, 8, 9, 10]] == -7).all()

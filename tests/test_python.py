"""`codegen.load`."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ROOT, run

import codegen

STREAMS, HEAT = (ROOT / "examples" / f"{name}.toml" for name in ("streams", "heat"))
A, BYTES = np.zeros(4), np.zeros(4, np.uint8)


@pytest.mark.parametrize(
    ("box", "args", "message"),
    [
        ([(0, 4)], {"a": A, "b": A}, "s is missing; pass the box, then a, b, s, each once"),
        ([(0, 4)], {"a": A, "b": A, "ss": 1}, "there is no argument 'ss'; did you mean 's'?"),
        ((0, 4), {"a": A, "b": A, "s": 1}, "the box is (0, 4); give a (begin, end) for each of the loops i"),
        ([range(0, 4, 2)], {"a": A, "b": A, "s": 1}, "the box is [range(0, 4, 2)]"),
        ([(0, 2**64 + 4)], {"a": A, "b": A, "s": 1}, "which does not fit 64 bits"),
        ([(0, 4.0)], {"a": A, "b": A, "s": 1}, "the box has 4.0 where a whole number belongs"),
        ([(0, 4)], {"a": A, "b": A, "s": 10**400}, "s does not fit double"),
        ([(0, 4)], {"a": A, "b": codegen.Ghosted(A, -1), "s": 1}, "b has [-1, 3) there"),
        ([(0, 4)], {"a": A, "b": A, "s": "1"}, "s is '1'; pass a number"),
        ([(0, 4)], {"a": A, "b": [1.0] * 4, "s": 1}, "b is a list; pass a NumPy, PyTorch or CuPy array"),
        (
            [(0, 4)],
            {"a": A, "b": BYTES, "s": 1},
            "got (a: float64, b: uint8), but takes (float16, float16) or",
        ),
        ([(0, 4)], {"a": A, "b": A.astype(">f8"), "s": 1}, "got (a: float64, b: >f8)"),
        ([(0, 4)], {"a": A, "b": A[None], "s": 1}, "b has 2 axes, but the spec gives it 1"),
        (
            [(0, 4)],
            {"a": np.broadcast_to(A, 4), "b": A, "s": 1},
            "a is read-only, but the spec makes it 'out'",
        ),
    ],
)
def test_a_faulty_call(host, box, args, message):
    with pytest.raises(codegen.LaunchError) as caught:
        host.load(STREAMS).scale(box, **args)
    assert str(caught.value).startswith("streams_scale")
    assert message in str(caught.value)


def test_a_tensor_whose_memory_does_not_hold_its_values(host):
    z = pytest.importorskip("torch").tensor([1j])
    with pytest.raises(codegen.LaunchError, match="b is a lazily negated or conjugated view"):
        host.load(STREAMS).scale([(0, 1)], a=A, b=z.conj(), s=1)


def test_a_misspelt_kernel_or_back_end(host):
    with pytest.raises(AttributeError, match="did you mean 'triad'"):
        host.load(STREAMS).traid  # noqa: B018
    with pytest.raises(codegen.BuildError, match="did you mean 'cuda'"):
        codegen.load(STREAMS, "cdua")


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("NVCC", "no-such-nvcc")
    with pytest.raises(codegen.BuildError, match="the cuda back end needs no-such-nvcc"):
        codegen.load(HEAT, "cuda")


def test_threads_load_and_call_at_once():
    def work(number):
        u, lap = np.zeros((20, 20, 20)), np.zeros((20, 20, 20))
        u[5, 6, 7] = number
        codegen.load(HEAT, "host").laplace([range(1, 19)] * 3, u, lap, 1)
        return lap[5, 6, 7], lap[5, 6, 8]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [(-6 * number, number) for number in range(8)]


def test_processes_load_into_one_empty_cache(tmp_path):
    program = (
        f"import codegen, numpy; codegen.load({str(HEAT)!r}, 'host')"
        ".laplace([(1, 2)] * 3, u := numpy.eye(3)[None].repeat(3, 0), lap := 0 * u, 1); print(lap.sum())"
    )
    with ThreadPoolExecutor(4) as pool:
        runs = pool.map(
            lambda _: run(sys.executable, "-c", program, cwd=ROOT, env={"CODEGEN_CACHE": str(tmp_path)}), range(4)
        )
        assert [one.stdout for one in runs] == ["-4.0\n"] * 4
    assert len(list(tmp_path.rglob("*.o"))) == 1


@pytest.mark.gpu
def test_pytorch_on_its_stream_and_in_a_graph(gpu):
    torch = pytest.importorskip("torch")
    library = gpu.load(STREAMS)
    a = torch.ones(1000, dtype=torch.bfloat16, device="cuda")
    library.scale([(0, 1000)], a, a, 2)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        library.scale([(0, 1000)], a, a, 2)
    for _ in range(3):
        graph.replay()
    assert a.unique().tolist() == [16]
    with pytest.raises(codegen.LaunchError, match="b is in host memory, but the library runs on a GPU"):
        library.scale([(0, 1000)], a, a.cpu(), 2)


@pytest.mark.gpu
def test_one_warning_for_the_wrong_layout_and_the_variant_for_a_small_box(gpu):
    import cupy

    library = codegen.load(HEAT)
    u, lap = cupy.ones((8, 8, 8)), cupy.ones((8, 8, 8))
    with pytest.warns(UserWarning, match='set layout = "right", or pass arrays in Fortran order') as warned:
        _ = [library.laplace([(1, 7)] * 3, u, lap, 1) for _ in range(2)]
    assert len(warned) == 1
    library.laplace([(1, 7)] * 3, u.T, lap.T, 1)
    assert (library.last_variant(), float(lap.sum())) == ("small", 8**3 - 6**3)

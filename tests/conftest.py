import os
import re
import sys

import pytest
from support import Machine, has_gpu, need, need_hip_headers, quick

# These repeat another test with a second compiler or setting. They run with THOROUGH=1, which takes a third longer.
REPEATS = [
    r"test_(atomics|cases|complex|docs|examples|language|own_templates|schedules)\.py.*host-hip-64",
    r"test_stages_equal_numpy.host-hip-64-(beside|indirect|mixed|recompute)",
    r"test_time_steps_have_the_bits.*host-hip-64-heat2d",
    r"test_vendor_build_is_clean.*hipcc.*(assorted|boundaries|conjugate|heat_mpi|lattice|stencils|streams|teams)",
    r"SANITIZE=1-(?!heat\]|mesh|reductions|scans|teams|transfers|weather)",
    r"SOURCE=hip WARP=64-(heat\]|mesh|transfers|weather)",
    r"test_cmakes_cuda_language.*OFF",
    r"test_an_exported_search_builds.*hipcc",
    r"test_its_checks_catch_wrong_physics.*wave",
]


@pytest.fixture(scope="session", autouse=True)
def _cache(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CODEGEN_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))
        yield


@pytest.fixture(autouse=True)
def _device_memory():
    """CuPy would keep a large test's memory from the other workers."""
    yield
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()


@pytest.fixture
def quick_builds(monkeypatch):
    for name, value in quick().items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("specs"), "host")


@pytest.fixture(scope="session")
def gpu(host):
    need("nvcc")
    pytest.importorskip("cupy")
    return Machine(host.folder, "cuda")


@pytest.fixture(scope="session", params=["host-cu-32", "host-hip-64", pytest.param("gpu", marks=pytest.mark.gpu)])
def machine(request, host):
    return _machine(request, host)


@pytest.fixture(
    scope="session",
    params=["host-cu-32", "host-hip-64", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("gpu", "gpu-hip"))],
)
def any_machine(request, host):
    """Also the HIP source on an NVIDIA GPU."""
    return _machine(request, host)


def _machine(request, host):
    if request.param.startswith("gpu"):
        gpu = request.getfixturevalue("gpu")
        if request.param == "gpu":
            return gpu
        need_hip_headers()
        return Machine(host.folder, "cuda", "hip")
    _, source, warp = request.param.split("-")
    return Machine(host.folder, "host", source, int(warp))


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu") and not has_gpu():
            item.add_marker(pytest.mark.skip(reason="no NVIDIA GPU"))
        if not os.environ.get("THOROUGH") and re.search("|".join(REPEATS), item.nodeid):
            item.add_marker(pytest.mark.skip(reason="THOROUGH is not set"))

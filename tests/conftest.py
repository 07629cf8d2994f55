import functools
import signal
import sys

import dask
import hypothesis
import pytest

from dask_gpumr.engines import cache, driver
from dask_gpumr.engines.cpu.device import CpuDevice
from dask_gpumr.engines.cuda.device import CudaDevice
from dask_gpumr.engines.cuda.shared import SharedGpu
from dask_gpumr.engines.cuda.toolchain import build_cubin
from dask_gpumr.engines.device import Sizes
from dask_gpumr.engines.select import Choice, has_gpu
from dask_gpumr.graph import sizing
from tests.emulator import EmulatedGpu

CUDA = ["cuda"] if has_gpu() else []
LIMIT = 10**6

needs_gpu = pytest.mark.skipif(not CUDA, reason="needs a GPU")
on_devices = pytest.mark.parametrize("engine", ["cpu", "emulated", *CUDA], indirect=True)

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--sanitizing",
        action="store_true",
        help="for compute-sanitizer: few examples, and no memory pool to hide where arrays end",
    )


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, as would all that it starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("--sanitizing"):
        import cupy

        from dask_gpumr.engines.cuda.runtime import CupyGpu

        def allocate(self, shape, dtype, size):
            self._pool_marker = self._pool.malloc(1)  # So that some memory counts as in use.
            memory = cupy.cuda.Memory(size + -size % 8)
            return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))

        CupyGpu._allocate = allocate
        hypothesis.settings.register_profile("few", hypothesis.settings(max_examples=4))
        hypothesis.settings.load_profile("few")


class CollidingGpu(EmulatedGpu):
    def module(self, source, cache_dir):
        return super().module(f"#define HASH_BITS 4\n{source}", cache_dir)


@functools.cache
def emulated_device():
    """The cuda engine with 4-bit hashes, chunks of 4 KB and tiles of 3 items."""
    device = CudaDevice(SharedGpu(CollidingGpu(memory_bytes=1 << 20)), cache.directory())
    device.reduce_tile = 3
    return device


def use(engine, monkeypatch):
    if engine == "emulated":
        monkeypatch.setattr(driver, "choose", lambda *_: Choice(emulated_device()))
    name = "cuda" if engine == "emulated" else engine
    with dask.config.set({"gpumr.engine": name}):
        yield name


@pytest.fixture(params=["python", "cpu", "emulated", *CUDA])
def engine(request, monkeypatch):
    """Runs a test on every engine. The value is the name that the engine reports."""
    yield from use(request.param, monkeypatch)


@pytest.fixture(params=["cpu", *CUDA])
def compiled_engine(request, monkeypatch):
    yield from use(request.param, monkeypatch)


@pytest.fixture(scope="session")
def cache_dir():
    return cache.directory()


@pytest.fixture(params=["emulated", *CUDA])
def gpu(request):
    if request.param == "cuda":
        from dask_gpumr.engines.cuda.runtime import CupyGpu

        gpu = CupyGpu()
    else:
        gpu = EmulatedGpu()
    with gpu.using(gpu.new_stream()):
        yield gpu


@pytest.fixture
def run_on(monkeypatch, cache_dir):
    """Sends all jobs to a GPU of the test's own, and gives the device that they get."""

    def run_on(gpu, limit=None):
        device = CudaDevice(SharedGpu(gpu, limit), cache_dir)
        monkeypatch.setattr(driver, "choose", lambda *_: Choice(device))
        return device

    return run_on


@pytest.fixture
def emulated(run_on):
    """The SharedGpu of a GPU of 16 MiB, with whole hashes and a limit."""
    return run_on(EmulatedGpu(memory_bytes=1 << 24), LIMIT)._shared


@pytest.fixture(params=["emulated", *CUDA])
def limited(request):
    if request.param == "emulated":
        request.getfixturevalue("emulated")
    with dask.config.set({"gpumr.memory-limit": LIMIT, "gpumr.engine": "cuda"}):
        yield


@pytest.fixture
def tiny_steps(monkeypatch):
    """The cpu engine, merging some 30 rows at a time."""
    sizes = Sizes(chunk=2000, table=1500, merge=1500, room=10**9)
    monkeypatch.setattr(CpuDevice, "sizes", sizes)
    with dask.config.set({"gpumr.engine": "cpu"}):
        yield


@pytest.fixture
def task_per_block(monkeypatch):
    """Small blocks and partitions would otherwise share map tasks, and need fewer merges."""
    monkeypatch.setattr(sizing, "_MOST_BLOCKS", 1)
    monkeypatch.setattr(sizing, "_FEW_TASKS", sys.maxsize)


@pytest.fixture
def rows_at_finish(monkeypatch):
    """The rows of state that each of a job's last tasks is given."""
    sizes, finish = [], driver.finish

    def watched(job, partials, *others):
        sizes.append(sum(len(run) for partial in partials for run in partial.runs))
        return finish(job, partials, *others)

    monkeypatch.setattr(driver, "finish", watched)
    return sizes


@pytest.fixture
def cubin(cache_dir):
    """Asserts that NVRTC compiles a source, which takes no GPU, and gives the file."""
    pytest.importorskip("cuda.bindings.nvrtc")

    def cubin(source, capability=90):
        path = build_cubin(source, cache_dir, capability)
        assert path.read_bytes().startswith(b"\x7fELF")
        return path

    return cubin

"""Interrupts, endless code, forks and broken GPUs. A changed file is in test_inputs.py."""

import faulthandler
import gc
import multiprocessing
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask
import dask.bag as db
import numpy as np
import pytest

import dask_gpumr as mr
from dask_gpumr.engines import driver, intake, launches, replay, select
from dask_gpumr.engines.cuda import device, turns
from dask_gpumr.engines.cuda.toolchain import build_cubin
from dask_gpumr.engines.stopping import Stop, Stopped, current
from dask_gpumr.engines.tables import TABLE_KERNELS
from tests.conftest import CUDA, needs_gpu, on_devices
from tests.emulator import EmulatedGpu
from tests.reference import check


def endless(n):
    while n % 2 == 0:
        n = n * 2 % 1000
    return n, 1


def until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def when_called(monkeypatch, owner, name):
    called, function = threading.Event(), getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: (called.set(), function(*a, **k))[1])
    return called


def no_task_runs():
    """Frames are read as text: holding one would keep the memory that the tests look for."""
    with tempfile.TemporaryFile() as stacks:
        faulthandler.dump_traceback(stacks)
        stacks.seek(0)
        return b" in execute_task" not in stacks.read()


@contextmanager
def ctrl_c_after(event):
    """Checks that the tasks end, and that the traceback keeps none of their memory."""

    def press():
        event.wait()
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    gc.collect()
    signal.siginterrupt(signal.SIGINT, False)  # As NVRTC leaves it.
    chosen = driver.choose(dask.config.get("gpumr.engine")).device
    used_bytes = chosen.gpu.used_bytes if chosen and chosen.name == "cuda" else int
    before = used_bytes()
    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        yield
    until(no_task_runs)
    assert caught.value.__traceback__
    until(lambda: used_bytes() <= before)


def test_ctrl_c_in_a_mapper_that_never_ends(engine, monkeypatch):
    replaying = when_called(monkeypatch, replay, "map_records")
    records = [*range(1, 4000, 2), 2]
    if engine == "python":
        replaying.set()
    with ctrl_c_after(replaying):
        db.from_sequence(records, npartitions=3).map_reduce_gpu(endless).compute()
    check(np.arange(1, 99, 2), range(1, 99, 2), endless)


@on_devices
@pytest.mark.parametrize("reducer", ["sum", "list"])
def test_ctrl_c_in_a_launch_that_would_take_hours(engine, monkeypatch, reducer):
    if (
        reducer == "list"
    ):  # As when a busy GPU makes the tasks end after the interrupt has returned.
        monkeypatch.setattr("dask_gpumr.graph.threads._STOPPING_SECONDS", 0)
    check(np.arange(1, 99, 2), range(1, 99, 2), endless, reducer)  # So that all is compiled.
    with ctrl_c_after(when_called(monkeypatch, launches.Launches, "inputs")):
        mr.map_reduce(np.zeros(3 * 10**7, int), endless, reducer).compute()


def test_ctrl_c_while_nvrtc_compiles(tmp_path):
    pytest.importorskip("cuda.bindings.nvrtc")
    presses = []
    handler = signal.signal(signal.SIGINT, lambda *_: presses.append(1))
    try:
        with ThreadPoolExecutor() as pool:
            cubin = pool.submit(build_cubin, TABLE_KERNELS, tmp_path, 90)
            until(lambda: signal.raise_signal(signal.SIGINT) or cubin.done())
    finally:
        signal.signal(signal.SIGINT, handler)
    assert presses
    assert cubin.result().stat().st_size


def test_ctrl_c_in_a_reducer_that_never_ends(engine, monkeypatch):
    def forever(a, b):
        while a >= 0:
            a = (a + b) % 1000
        return a

    with ctrl_c_after(when_called(monkeypatch, replay, "check")):
        mr.map_reduce(np.arange(20_000), lambda n: (0, n), forever).compute()


@pytest.mark.parametrize("engine", ["emulated", *CUDA], indirect=True)
def test_a_long_launch_is_halted_and_divided(engine, monkeypatch, request):
    monkeypatch.setattr(device, "_LONGEST_LAUNCH_SECONDS", 0.002)
    halted = when_called(monkeypatch, intake.Intake, "_put_back")

    def slow(n):
        total = 0
        for i in range(20_000):
            total = (total * 3 + i) % 1009
        return n % 2, total

    count = 1000 if "emulated" in request.node.name else 2_000_000
    found = dict(mr.map_reduce(np.arange(count), slow))
    assert found == dict.fromkeys([0, 1], slow(0)[1] * count // 2)
    assert halted.is_set()


@on_devices
def test_a_job_that_never_ends_holds_up_no_other(engine, monkeypatch):
    monkeypatch.setattr(turns, "_STUCK_SECONDS", 0.01)
    replaying, stop = when_called(monkeypatch, replay, "map_records"), Stop()
    stuck = db.from_sequence([2] * 8, npartitions=8).map_reduce_gpu(endless)
    with ThreadPoolExecutor(8, initializer=current.set, initargs=[stop]) as pool:
        job = pool.submit(stuck.compute, scheduler="threads", pool=pool)
        try:
            replaying.wait()
            check(np.arange(1, 999, 2), range(1, 999, 2), endless)
        finally:
            stop.request()
        assert isinstance(job.exception(), Stopped)


def test_several_jobs_at_once(engine):
    def job(seed):
        numbers = np.arange(seed, 3000)
        reducer = ["sum", "list", "max"][seed % 3]
        check(numbers, numbers.tolist(), lambda n: (n % (seed + 1) ** 3, n), reducer, split_out=2)

    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(job, range(8)))) == 8


def test_jobs_start_while_distributed_is_being_imported():
    program = """
import concurrent.futures, numpy, dask_gpumr
def job(n): return dask_gpumr.map_reduce(numpy.arange(n), abs, engine="python").npartitions
with concurrent.futures.ThreadPoolExecutor() as pool:
    importing = pool.submit(__import__, "distributed")
    while not importing.done(): job(3)
"""
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", program]).returncode == 0


def job_in_child(connection, engine):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = dict(mr.map_reduce(np.arange(9), lambda n: (n % 2, n), engine=engine))
        except RuntimeError as error:
            found = str(error)
    connection.send((found, [str(warning.message) for warning in caught]))


def forked(engine):
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=job_in_child, args=[theirs, engine])
    child.start()
    try:
        assert ours.poll(30)
        return ours.recv()
    finally:
        child.kill()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child():
    check(np.arange(9), range(9), lambda n: (n % 2, n))
    with select._process.lock:  # As if another thread were opening the GPU.
        found, warned = forked("auto")
    assert found == {0: 20, 1: 16}
    assert ["was forked" in text for text in warned] == [True] * bool(CUDA)
    assert "was forked" in forked("cuda")[0]


def test_a_broken_context_is_named(run_on):
    class Broken(EmulatedGpu):
        def send(self, *arguments):
            raise OSError("cudaErrorIllegalAddress")

        def fault(self):
            return "an illegal memory access"

    run_on(Broken())
    with pytest.raises(RuntimeError, match=r"can no longer use its GPU: an illegal.*Restart"):
        mr.map_reduce(np.arange(9), lambda n: (n, 1)).compute()


@needs_gpu
def test_a_context_that_other_code_broke():
    program = """
import contextlib, cupy, numpy, dask_gpumr
def job(engine): return dask_gpumr.map_reduce(numpy.arange(9), lambda n: (0, n), engine=engine)
print(job("cuda").compute())
with contextlib.suppress(Exception):
    cupy.RawKernel('extern "C" __global__ void fail() { __trap(); }', "fail")((1,), (1,), ())
    cupy.cuda.Device().synchronize()
try: job("cuda").compute()
except RuntimeError as error: print(str(error)[:38])
print(job("cpu").compute())
"""
    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        print(program, file=script, flush=True)
        done = subprocess.run(
            [sys.executable, script.name], capture_output=True, text=True, timeout=60
        )
    expected = "[(0, 36)]\nthis process can no longer use its GPU\n[(0, 36)]\n"
    assert done.stdout == expected, done.stderr


@pytest.mark.parametrize("mode", [0o700, 0o500])
def test_odd_and_read_only_folders(compiled_engine, tmp_path, monkeypatch, mode):
    for name in "temporary", "cache":
        (tmp_path / "données 日本" / name).mkdir(mode if name == "cache" else 0o700, parents=True)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "données 日本/temporary"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    with dask.config.set({"gpumr.cache-dir": str(tmp_path / "données 日本/cache")}):
        stats = check(np.arange(9), range(9), lambda n: (n % 2, n))
    assert stats["engines"] == {compiled_engine}

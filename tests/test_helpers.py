"""The default scheduler: Python's share of a job goes to helper processes, once it is worth it."""

import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import warnings

import dask
import dask.array as da
import dask.bag as db
import fsspec
import numpy as np
import psutil
import pytest

import dask_gpumr as mr
from dask_gpumr.columns.pairs import Pairs
from dask_gpumr.graph import helpers, processes, surroundings
from dask_gpumr.sources.items import ItemSource
from tests.mappers import same
from tests.reference import check

pytestmark = pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
NUMBERS = db.from_sequence(range(40), npartitions=4)


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    with dask.config.set(num_workers=2):
        yield


@pytest.fixture
def eager(monkeypatch):
    """No task gets a turn in this process, so all that can travel do."""

    class Eager(helpers.Helpers):
        def __enter__(self):
            self._turn.acquire()
            return self

    monkeypatch.setattr(helpers, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr("dask_gpumr.graph.scheduler.Helpers", Eager)
    # pytest changes the environment for each test, and they would not share a pool.
    monkeypatch.setattr(processes, "_surroundings", lambda size: (size, *sys.path))


def where(record):
    return os.getpid(), 1


def places(collection, mapper=where, **options):
    return set(dict(mr.map_reduce(collection, mapper).compute(**options)))


def test_a_small_job_starts_no_process(engine, monkeypatch):
    monkeypatch.setattr(helpers, "_PATIENCE_SECONDS", 5)
    monkeypatch.setattr(helpers, "Pool", None)
    assert places(NUMBERS) == places(NUMBERS.map(where), same) == {os.getpid()}


def test_a_very_large_partition_stays_a_stream(compiled_engine, monkeypatch):
    monkeypatch.setattr("dask_gpumr.sources.items._MOST_PACKED_BYTES", 1000)
    monkeypatch.setattr("dask_gpumr.sources.items._MOST_OBJECTS", 100)
    items = iter(range(5000))
    assert not isinstance(ItemSource(items, 0).packed(bool), Pairs)
    assert next(items) < 500
    bag = db.from_sequence(range(5000), npartitions=1).map(abs)
    check(bag, range(5000), lambda n: (n % 3, n), "list")


def test_a_slow_mapper_gets_processes_and_maps_each_record_once(tmp_path):
    def slow(n):
        with open(tmp_path / str(n), "x") as file:
            file.write(str(os.getpid()))
        deadline = time.monotonic() + 30
        while len({path.read_text() for path in tmp_path.iterdir()} - {""}) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return os.getpid(), 1

    interval = sys.getswitchinterval()
    counts = dict(NUMBERS.map_reduce_gpu(slow).compute())
    assert os.getpid() in counts
    assert sum(counts.values()) == 40
    assert sys.getswitchinterval() == pytest.approx(interval, rel=0.01)


@pytest.mark.usefixtures("eager")
class TestInHelpers:
    def test_every_kind_of_input(self, engine, tmp_path):
        (tmp_path / "a.txt").write_text("a\nb\n")
        lines = db.read_text(str(tmp_path / "a.txt"))
        earlier = NUMBERS.map_reduce_gpu(lambda n: (n, 1))
        for collection in lines, lines.map(str.strip), NUMBERS, np.ones(3), da.ones(3), earlier:
            assert os.getpid() not in places(collection)

    @pytest.mark.parametrize("reducer", ["sum", "list", None])
    def test_compiled_code_runs_on_the_users_engine(self, engine, reducer):
        def pair(n):
            return str(n % 3), n if n != 25 else 2**70

        stats = check(NUMBERS.map(pair), [*map(pair, range(40))], same, reducer, strict=True)
        assert stats["engines"] == {engine}
        assert os.getpid() not in places(NUMBERS.map(where), same)

    def test_records_that_cannot_be_compiled_stay_where_they_are_made(self, engine):
        records = NUMBERS.map(lambda n: {"n": n, "lock": threading.Lock()})
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            pairs = records.map_reduce_gpu(lambda record: (0, record["n"]), None)
            assert pairs.map(tuple).map_reduce_gpu(same).compute() == [(0, 780)]
        assert len(caught) == (engine != "python")
        with pytest.raises(mr.NotCompilable, match="type dict"):
            records.map_reduce_gpu(lambda record: (0, record["n"]), strict=True).compute()

    @pytest.mark.parametrize("shuffle", ["disk", "tasks"])
    def test_shuffles_and_shared_partitions(self, shuffle):
        sizes = NUMBERS.groupby(lambda n: n % 4, shuffle=shuffle).starmap(
            lambda k, ns: (k % 2, len(ns))
        )
        jobs = [sizes.map_reduce_gpu(same, reducer, sort=True) for reducer in ("sum", "count")]
        answers = dask.compute(*jobs, sizes.count(), da.ones(3).sum())
        assert answers == ([(0, 20), (1, 20)], [(0, 2), (1, 2)], 4, 3)

    def test_an_explicit_scheduler_wins(self):
        assert places(NUMBERS, scheduler="threads") == {os.getpid()}

    def test_what_cannot_travel_runs_here(self, monkeypatch):
        lock, unknown = threading.Lock(), type(sys)("not_importable")
        monkeypatch.setitem(sys.modules, unknown.__name__, unknown)
        fsspec.filesystem("memory").pipe("/a.txt", b"a\n")
        here = {os.getpid()}
        assert places(NUMBERS, lambda n: (os.getpid(), lock.locked())) == here
        assert places(NUMBERS.map(lambda n: lock.locked())) == here
        assert places(NUMBERS, lambda n: (os.getpid(), bool(unknown))) == here
        assert places(db.read_text("memory://a.txt")) == here

    def test_helpers_that_died_while_idle_fail_no_job(self):
        helper = places(NUMBERS).pop()
        os.kill(helper, signal.SIGKILL)
        while psutil.pid_exists(helper):
            time.sleep(0.01)
        assert helper not in places(NUMBERS)

    def test_where_no_process_can_start_threads_serve(self, monkeypatch):
        monkeypatch.setattr(processes, "_idle", [])
        monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
        assert places(NUMBERS) == {os.getpid()}

    def test_hashes_are_those_of_the_users_process(self):
        assert places(NUMBERS, lambda n: (hash("a"), 1)) == {hash("a")}
        assert places(NUMBERS.map(str).map(hash), lambda n: (n, 1)) == {
            hash(str(n)) for n in range(40)
        }

    def test_errors_keep_type_traceback_and_notes(self, tmp_path):
        class Odd(Exception):
            def __init__(self, left, right):
                super().__init__(left + right)

        def fails(n):
            if n == 13:
                raise Odd("un", "lucky")

        with pytest.raises(Odd, match="unlucky") as caught:
            NUMBERS.map_reduce_gpu(fails, engine="python").compute()
        assert caught.value.__notes__ == ["while mapping the record 13, item 3 of partition 1"]
        assert (caught.traceback[-1].name, str(caught.traceback[-1].path)) == ("fails", __file__)

        (tmp_path / "a.txt").write_bytes(b"a\n\xff")
        with pytest.raises(UnicodeDecodeError, match="invalid start byte at byte 2"):
            places(db.read_text(str(tmp_path / "a.txt")))

    def test_a_value_that_cannot_come_back_names_the_fix(self):
        with pytest.raises(TypeError, match="scheduler='threads'"):
            NUMBERS.map_reduce_gpu(lambda n: (n, (c for c in "ab")), None).compute()

    def test_processes_are_reused_until_a_module_is_reloaded(self, tmp_path, monkeypatch):
        monkeypatch.syspath_prepend(tmp_path)
        path = tmp_path / "edited_module.py"
        path.write_text("def pair(n): return 1, 1")
        module = importlib.import_module(path.stem)
        assert places(NUMBERS.map(module.pair), same) == {1}
        assert len(places(NUMBERS) | places(NUMBERS) | places(NUMBERS)) <= 2
        path.write_text("def pair(n): return 22, 1")
        assert places(NUMBERS.map(importlib.reload(module).pair), same) == {22}


def test_upstream_maps_keep_their_arguments(engine):
    steps = NUMBERS.map(abs).map(pow, 2).map(round, ndigits=-1).map(pow, exp=NUMBERS.map(bool))
    check(steps.map(int), steps.compute(scheduler="sync"), lambda n: (n % 3, n))


def test_helpers_leave_dask_array_unimported():
    pool = processes.Pool(1)
    try:
        assert not pool.call(processes.packer()(lambda: "dask.array" in sys.modules))
    finally:
        pool.kill()


def test_a_small_input_is_divided_for_a_mapper_that_falls_back(monkeypatch):
    monkeypatch.setattr(surroundings, "CPU_COUNT", 4)
    numbers = np.arange(100_000)
    assert mr.map_reduce(numbers, where, None).npartitions == 4
    assert mr.map_reduce(numbers, lambda n: (n, 1), None).npartitions == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_ctrl_c_ends_a_script_without_a_main_guard(tmp_path):
    (tmp_path / "script.py").write_text("""
import os, dask.bag, dask_gpumr
os.write(1, b"main\\n")
def endless(n):
    os.write(1, b"mapping\\n")
    while True: pass
bag = dask.bag.from_sequence(range(4), npartitions=4)
bag.map_reduce_gpu(endless, engine="python").compute(num_workers=2)
""")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    script = subprocess.Popen([sys.executable, tmp_path / "script.py"], process_group=0, **pipes)
    try:
        assert [script.stdout.readline() for _ in range(3)] == ["main\n", *["mapping\n"] * 2]
        os.killpg(script.pid, signal.SIGINT)
        output, errors = script.communicate(timeout=20)  # Helpers too must let go of the pipes.
    except BaseException:
        os.killpg(script.pid, signal.SIGKILL)
        raise
    assert not output
    assert errors.count("Traceback") == 1
    assert errors.endswith("KeyboardInterrupt\n")


def test_ctrl_c_passes_by_helpers_that_are_still_starting():
    script = """
import os, signal, time
from dask_gpumr.graph.processes import Pool
signal.signal(signal.SIGINT, lambda *_: None)
pool = Pool(2)
while not pool.started.done():
    os.killpg(0, signal.SIGINT)
    time.sleep(0.01)
print(pool.started.exception(), signal.pthread_sigmask(signal.SIG_BLOCK, []))
"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, process_group=0, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("None set()\n", "")


def test_a_feeder_that_starts_late_is_waited_for():
    feeder = threading.Thread(target=time.sleep, args=[0.05])
    threading.Timer(0.05, feeder.start).start()
    processes._wait_for(feeder)
    assert feeder.ident
    assert not feeder.is_alive()


def test_exit_waits_until_a_killed_pool_has_freed_its_semaphores():
    script = """
import atexit, threading, time
import loky.backend.queues as queues, loky.backend.synchronize as synchronize
from dask_gpumr.graph.processes import Pool
feed, unlink = queues.Queue._feed, synchronize.sem_unlink
queues.Queue._feed = staticmethod(lambda *args: (feed(*args), time.sleep(0.1)))
def unlink_slowly(name):
    unlink(name)
    time.sleep(0.3 if threading.current_thread().daemon else 0)
synchronize.sem_unlink = unlink_slowly
atexit.register(time.sleep, 0.2)
pool = Pool(1)
pool.started.result()
pool.kill()
"""
    assert not subprocess.run([sys.executable, "-c", script], capture_output=True).stderr

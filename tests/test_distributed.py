"""Jobs on clusters whose workers differ, run short of memory, or die."""

import asyncio
import gc
import gzip
import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import dask
import dask.array as da
import dask.bag as db
import numpy as np
import pytest
from distributed import Client, Future, Nanny, Scheduler, SpecCluster, WorkerPlugin, get_task_stream

import dask_gpumr as mr
from dask_gpumr.compiler.freezing import broadcast
from dask_gpumr.graph import sizing
from dask_gpumr.sources import files
from tests.conftest import CUDA
from tests.reference import check, expected

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
#: The best engine, twice; the cpu engine; and the python engine.
ENVIRONMENTS = [{}, {}, NO_GPU, NO_GPU | {"CXX": "no-such-compiler"}]
RECORDS = [(None if n % 11 == 0 else f"a rather long key {n % 97}", n * 0.1) for n in range(4000)]

pytestmark = [
    pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning"),
]


def same(pair):
    return pair


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "nthreads": 1, "dashboard_address": "127.0.0.1:0"}
    settings = {
        "distributed.nanny.pre-spawn-environ.PYTHONHASHSEED": 0,  # os.environ overrides it.
        "distributed.comm.timeouts.connect": 3,  # For which a dead worker is tried again.
    }
    with (
        dask.config.set(settings),
        SpecCluster(scheduler={"cls": Scheduler, "options": LOOPBACK}) as cluster,
    ):
        for seed, env in enumerate(ENVIRONMENTS, 1):  # One by one: Nannies share os.environ.
            cluster.worker_spec[seed] = {"cls": Nanny, "options": options | {"env": env}}
            with mock.patch.dict(os.environ, PYTHONHASHSEED=str(seed)):
                cluster.sync(cluster._correct_state)
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(len(ENVIRONMENTS))
        yield client


def test_caches_and_broadcasts_stay_on_the_workers_until_they_are_dropped(client, tmp_path):
    def arrived():
        return [id(each) for each in broadcast._arrived.values()]

    (tmp_path / "a.txt").write_text("1\n2\n" * 500)
    table = mr.broadcast(np.arange(10**6))
    text, rows = mr.cache(mr.read_text(str(tmp_path / "a.txt"))), mr.cache(np.arange(4000))
    seen = []
    for step in 1, 2:
        with get_task_stream() as stream:
            sums = rows.map_reduce_gpu(lambda n, t=table, s=step: (n % 2, t[s * n]))
            assert sums.to_array(np.zeros(2, int)).tolist() == [step * 3998000, step * 4000000]
            lines = text.map_reduce_gpu(lambda line, t=table: (int(t[int(line)]), 1))
            assert dict(lines.compute()) == {1: 500, 2: 500}
        seen.append(client.run(arrived))
    assert seen[0] == seen[1]
    assert [*map(len, seen[0].values())] == [1] * len(ENVIRONMENTS)
    assert not [task for task in stream.data if "hoard" in str(task["key"])]

    del table, text, rows, sums, lines
    gc.collect()
    end = time.monotonic() + 10
    while any(client.has_what().values()) and time.monotonic() < end:
        time.sleep(0.05)
    assert not any(client.has_what().values())


def test_what_a_cluster_has_forgotten(client, tmp_path):
    (tmp_path / "a.txt").write_text("1\n2\n")
    table, rows = mr.broadcast(np.arange(3)), mr.cache(np.arange(3))
    text = mr.cache(mr.read_text(str(tmp_path / "a.txt")))

    def total():
        return text.map_reduce_gpu(lambda line: (0, table[int(line)]), engine="python").compute()

    with dask.config.set(scheduler="sync"):
        assert total() == [(0, 3)]
    with mock.patch("dask_gpumr.graph.inputs.may_use_gpu", return_value=True):
        assert total() == [(0, 3)]
        client.cancel([Future(key, client) for key in client.futures])  # As a restart does.
        assert total() == [(0, 3)]
    with pytest.raises(RuntimeError, match=r"call mr\.cache on the collection again"):
        rows.map_reduce_gpu(same)


def on_every_worker(client):
    bag = db.from_sequence(RECORDS, npartitions=12)
    parts = zip(bag.to_delayed(), itertools.cycle([1, 2, 3, 4]))
    return db.from_delayed([client.persist(part, workers=[name]) for part, name in parts])


@pytest.mark.parametrize("reducer", ["sum", "list"])
def test_workers_of_all_engines_and_hash_seeds(client, reducer):
    assert len(set(client.run(lambda: hash("a")).values())) == 4
    bag = on_every_worker(client)
    engines = set()
    for _ in range(2):
        engines |= check(bag, RECORDS, same, reducer, split_out=5)["engines"]
    assert engines == {"python", "cpu", *CUDA}


def test_a_few_tasks_spread_over_the_workers(client, tmp_path):
    for name in "abcd":
        (tmp_path / f"{name}.txt.gz").write_bytes(gzip.compress(b"a\n"))
    with mock.patch.object(sizing, "share", return_value=1), get_task_stream() as stream:
        lines = db.read_text(str(tmp_path / "*.gz"))
        assert dict(lines.map_reduce_gpu(lambda line: (line, 1))) == {"a\n": 4}
    assert len({task["worker"] for task in stream.data if task["key"][0].startswith("map-")}) == 4


def test_a_persisted_array_stays_while_a_job_needs_it(client):
    rows = (da.ones((8, 4), int, chunks=(4, 2)) + 1).persist()
    result = rows.map_reduce_gpu(lambda row: (0, row.sum()), engine="python")
    del rows
    gc.collect()
    assert result.compute() == [(0, 64)]


def test_several_jobs_at_once(client):
    def job(keys):
        numbers = da.arange(3000, chunks=500)
        check(numbers, range(3000), lambda n: (n % keys, n), sort=True, split_out=3)

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(job, [1, 10, 100, 1000]))) == 4


class KillsOneWorker(WorkerPlugin):
    """The first that starts a task of a kind, having done some work for the job."""

    def __init__(self, kind, mark):
        self.kind, self.mark, self.done = kind, mark, 0

    def transition(self, key, start, finish, **_):
        self.done += (start, finish) == ("executing", "memory")
        if finish == "executing" and key[0].startswith(self.kind) and self.done:
            with suppress(FileExistsError):
                self.mark.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("kind", ["map-", "split-shuffle-0", "reduce-", "sort-1"])
def test_a_killed_worker(client, tmp_path, kind):
    client.register_plugin(KillsOneWorker(kind, tmp_path / "killed"), name="killer")
    result = db.from_sequence(RECORDS, npartitions=12).map_reduce_gpu(
        same, "list", sort=True, split_out=4
    )
    try:
        pairs, stats = dask.compute(result, result.stats())
    finally:
        client.wait_for_workers(len(ENVIRONMENTS))
        client.unregister_worker_plugin("killer")
    assert (tmp_path / "killed").exists()
    want = expected(RECORDS, same, "list")
    assert pairs == sorted(want.items(), key=lambda pair: pair[0] or "")
    assert stats["records"] == len(RECORDS)


def test_partials_spill_to_disk(tmp_path):
    """A worker that keeps 2 MB in memory."""
    memory = {"target": 0.25, "spill": False, "pause": False, "terminate": False}
    with (
        dask.config.set({f"distributed.worker.memory.{k}": v for k, v in memory.items()}),
        Client(
            n_workers=1, threads_per_worker=1, memory_limit="8MB", local_directory=tmp_path,
            processes=False, protocol="tcp", **LOOPBACK,
        ) as client,
    ):  # fmt: skip
        result = da.arange(10**6, chunks=10**5).map_reduce_gpu(lambda n: (n // 2, n))
        assert result.npartitions == 10
        table = result.to_arrow().sort_by("key")
        metrics = client.run(lambda dask_worker: dict(dask_worker.data.cumulative_metrics))
    np.testing.assert_array_equal(table["value"], np.arange(5 * 10**5) * 4 + 1)
    assert all(found["disk-write", "bytes"] > 12 * 10**6 for found in metrics.values())


@pytest.mark.parametrize("engine", ["emulated", *CUDA], indirect=True)
def test_a_gpus_worker_decompresses_on_more_cores_than_it_has_threads(
    engine, tmp_path, monkeypatch
):
    both, decompressed = threading.Barrier(2, timeout=20), files.decompressed

    def together(*arguments):
        both.wait()
        return decompressed(*arguments)

    monkeypatch.setattr(files, "decompressed", together)
    monkeypatch.setattr(sizing, "share", lambda *_: 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    for name in "ab":
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(b"one\ntwo\n"))
    options = {"n_workers": 1, "threads_per_worker": 1, "memory_limit": 0, **LOOPBACK}
    with Client(processes=False, protocol="tcp://", **options):
        lengths = mr.read_text(f"{tmp_path}/*.gz").map_reduce_gpu(lambda line: (len(line), 1))
        assert lengths.compute() == [(4, 4)]


def test_caches_and_broadcasts_under_an_asynchronous_client(cluster, tmp_path):
    (tmp_path / "numbers").write_text("".join(f"{n}\n" for n in range(10)))

    async def sums():
        async with Client(cluster.scheduler_address, asynchronous=True) as client:
            weights = mr.broadcast(np.array([1, 100]))
            inputs = np.arange(10), db.range(10, 2), mr.read_text(tmp_path / "numbers")
            jobs = [
                mr.cache(each).map_reduce_gpu(lambda n: (0, int(n) * weights[int(n) % 2]))
                for each in inputs
            ]
            return await client.gather(client.compute(jobs))

    assert asyncio.run(sums()) == [[(0, 2520)]] * 3

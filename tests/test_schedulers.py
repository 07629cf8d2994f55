import math
import subprocess
import sys
import time
import warnings

import dask
import dask.array as da
import dask.bag as db
import numpy as np
import pytest
from distributed import Client

import dask_gpumr as mr
from tests.mappers import same
from tests.reference import check, typed

RECORDS = [(None if n % 11 == 0 else f"a rather long key {n % 7}", n * 0.1) for n in range(400)]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(n_workers=2, threads_per_worker=2, **options) as client:
        yield client


@pytest.fixture
def client(cluster):
    with Client(cluster.scheduler.address) as client:
        yield client


def check_jobs(tmp_path):
    bag = db.from_sequence(RECORDS, npartitions=20)
    check(bag, RECORDS, same, ("sum", "max"))
    check(bag, RECORDS, same, "list")
    nans = db.from_sequence([(math.nan, [])] * 4).map_reduce_gpu(same, "count", engine="python")
    assert typed(nans.compute()) == typed([(math.nan, 4)])
    (tmp_path / "a.txt").write_text("a b\nb\n")
    lines = db.read_text(str(tmp_path / "a.txt"))
    check(lines, ["a b\n", "b\n"], lambda line: [(w, 1) for w in line.split()], strict=True)


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_local_schedulers(engine, scheduler, tmp_path):
    with dask.config.set(scheduler=scheduler):
        check_jobs(tmp_path)


def test_processes(compiled_engine):
    with dask.config.set(scheduler="processes", num_workers=2):
        check(db.from_sequence(RECORDS, npartitions=3), RECORDS, same, "mean")
        with pytest.warns(mr.FallbackWarning):
            db.from_sequence([1]).map(lambda n: {n}).map_reduce_gpu(lambda r: (0, min(r))).compute()


def test_distributed(compiled_engine, client, tmp_path):
    check_jobs(tmp_path)
    result = db.from_sequence(RECORDS, npartitions=4).map_reduce_gpu(same, "count").persist()
    assert result.to_arrow().num_rows == len(result.to_dataframe()) == 8


def test_an_array_that_is_rechunked_from_peer_to_peer(client):
    columns = da.arange(16).reshape(4, 4).rechunk((4, 2))
    with dask.config.set({"array.rechunk.method": "p2p"}):
        rows = columns.rechunk((1, 4))
    check(rows, np.arange(16).reshape(4, 4), lambda row: (0, int(row[1])), engine="python")


def test_errors_reach_the_client(compiled_engine, client):
    with pytest.raises(ZeroDivisionError) as caught:
        db.from_sequence([2, 0]).map_reduce_gpu(lambda n: (0, 1 / n)).compute()
    assert "the record 0" in caught.value.__notes__[0]


def test_bad_bytes_are_located_for_the_client(client, tmp_path):
    (tmp_path / "bad.txt").write_bytes(b"a\n\xff\n")
    with pytest.raises(UnicodeDecodeError) as caught:
        db.read_text(str(tmp_path / "bad.txt")).map_reduce_gpu(lambda line: (line, 1)).compute()
    assert str(caught.value).endswith(f"at byte 2 of {tmp_path / 'bad.txt'}")


@pytest.mark.parametrize("last_step", [lambda result: result, lambda result: result.map(len)])
def test_one_warning_reaches_the_client(compiled_engine, client, last_step):
    sets = db.from_sequence(range(8)).map(lambda n: {n})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = sets.map_reduce_gpu(lambda record: (0, min(record)), None)
        assert len(last_step(result).compute()) == 8
        deadline = time.monotonic() + 5
        while not caught and time.monotonic() < deadline:
            time.sleep(0.01)
    assert [w.category for w in caught].count(mr.FallbackWarning) == 1


def test_building_a_graph_leaves_cuda_alone():
    program = """
import sys, dask.bag, dask_gpumr
dask.bag.from_sequence([1]).map_reduce_gpu(lambda n: (n, 1), engine="cuda").topk(1)
cupy = sys.modules.get("cupy")
print(bool(cupy) and "/dev/nvidia" in open("/proc/self/maps").read())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr

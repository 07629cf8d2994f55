"""State beyond the host's memory."""

import dask
import dask.array as da
import dask.bag as db
import numpy as np
import pytest

import dask_gpumr as mr
from dask_gpumr.engines import driver
from dask_gpumr.graph import host_memory
from tests.reference import check


def test_maps_wait_for_large_merges(tiny_steps, task_per_block, monkeypatch):
    monkeypatch.setattr(host_memory, "_NOTABLE_BYTES", 1000)
    monkeypatch.setattr(host_memory, "_limit", lambda: 100_000)
    monkeypatch.setattr(host_memory, "_free", lambda: 10**9)
    at_once, merge = [], driver.merge
    monkeypatch.setattr(
        driver, "merge", lambda *a: at_once.append(len(host_memory._running)) or merge(*a)
    )
    with dask.config.set(num_workers=8):
        check(da.arange(8000, chunks=200), range(8000), lambda n: (n % 2000, n))
    assert set(at_once) == {1}
    assert not host_memory._given


@pytest.mark.parametrize("values", [["x" * 10**6, *"y" * 19_999], ["x" * 10**6] * 20_000])
def test_a_few_large_objects_are_not_taken_for_many(values):
    bag = db.from_sequence(range(len(values)), npartitions=1)
    result = bag.map_reduce_gpu(lambda n: (0, values[n]), "list", engine="python")
    assert result.count().compute(scheduler="sync") == 1


@pytest.mark.parametrize("reducer", ["list", mr.per_group(lambda key, values: 0)])
def test_a_list_beyond_the_host_is_named(engine, task_per_block, monkeypatch, reducer):
    monkeypatch.setattr(host_memory, "_NOTABLE_BYTES", 1000)
    monkeypatch.setattr(host_memory, "_limit", lambda: 400_000)
    monkeypatch.setattr(host_memory, "_free", lambda: 10**9)
    numbers = da.arange(12_000, chunks=3000)
    with pytest.raises(MemoryError, match="the values of the key 'hot' need about"):
        numbers.map_reduce_gpu(lambda n: ("hot" if n % 9 else "cold", n), reducer).compute()
    assert numbers.map_reduce_gpu(lambda n: (n % 50, n), reducer).count().compute() == 50


@pytest.mark.parametrize(("reducer", "cause"), [("list", "the key 0 "), (None, "keys and values")])
def test_a_host_that_fills_up_is_an_error(compiled_engine, monkeypatch, reducer, cause):
    monkeypatch.setattr(host_memory, "_NOTABLE_BYTES", 1000)
    monkeypatch.setattr(host_memory, "_free", lambda: 5000)
    with pytest.raises(MemoryError, match=f"{cause}.*outgrow this machine's memory"):
        mr.map_reduce(np.arange(5000), lambda n: (0, n), reducer).compute()

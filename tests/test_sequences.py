"""Bags straight from ``from_sequence``, whose lists a job takes out of Dask's graph."""

from collections import namedtuple

import dask.bag as db
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.graph import surroundings
from tests.mappers import same
from tests.reference import check

Sale = namedtuple("Sale", "item units")


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(surroundings, "CPU_COUNT", 2)


def map_tasks(result):
    return sum(key[0].startswith("map-") for key in result.dask)


@given(count=st.integers(0, 300), length=st.integers(1, 9))
def test_many_partitions_keep_their_order(engine, count, length):
    records = [(n % 3, n) for n in range(count)]
    check(db.from_sequence(records, partition_size=length), records, same, "list")


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
@pytest.mark.parametrize("item", [tuple, Sale._make, lambda pair: dict(enumerate(pair))])
def test_they_share_few_tasks(item):
    bag = db.from_sequence([item(("tea", n)) for n in range(1000)], partition_size=2)
    assert map_tasks(bag.map_reduce_gpu(lambda r: (r[0], r[1]))) <= 32
    assert map_tasks(bag.map_reduce_gpu(lambda r: print(r))) == 32
    assert map_tasks(bag.map_reduce_gpu(same, split_out=50)) == 50
    assert bag.map_reduce_gpu(same, None).npartitions == 500


def test_an_error_names_the_partition_of_the_bag(engine):
    with pytest.raises(ZeroDivisionError) as caught:
        db.from_sequence(range(1000), partition_size=7).map_reduce_gpu(
            lambda n: (0, 1 // (n - 500))
        ).compute()
    assert caught.value.__notes__ == ["while mapping the record 500, item 3 of partition 71"]


def test_a_mapper_that_changes_a_list_changes_a_copy():
    rows = [["tea", 1], ("jam", [2])]
    result = db.from_sequence(rows).map_reduce_gpu(
        lambda row: (row[0], (row if row[0] == "tea" else row[1]).pop()), engine="python", sort=True
    )
    assert result.compute() == result.compute() == [("jam", 2), ("tea", 1)]


@pytest.mark.parametrize(("least", "item"), [(500, 5), (510, 5), (512, 4)])
def test_uneven_partitions_under_the_same_name(least, item):
    def from_sequence(n):
        return n

    bag = db.range(700, 100).filter(lambda n: n >= least).map(from_sequence)
    result = bag.persist(scheduler="sync").map_reduce_gpu(lambda n: (0, [1][n == 516]))
    with pytest.raises(IndexError, match=f"item {item} of partition 73"):
        result.compute()


def test_tasks_among_the_items_run_as_they_do_in_dask():
    bag = db.from_sequence([1, (abs, -2), 3])
    check(bag, bag.compute(scheduler="sync"), lambda n: (0, n))


def test_cached(engine):
    records = [(n % 3, n) for n in range(50)]
    check(mr.cache(db.from_sequence(records)), records, same, "list")

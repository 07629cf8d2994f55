"""Results in several partitions."""

import datetime as dt
import math
import operator
import random

import dask
import dask.array as da
import dask.bag as db
import numpy as np
import pytest
from dask.core import get_dependencies
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.columns.keys import key_order
from dask_gpumr.graph import layers, surroundings
from dask_gpumr.graph.surroundings import Capacity
from tests.mappers import same
from tests.reference import check, expected, typed


@pytest.fixture
def narrow_stages(monkeypatch):
    monkeypatch.setattr(layers, "_WIDEST_STAGE", 3)


@given(inputs=st.integers(1, 30), outputs=st.integers(1, 30))
def test_each_output_gets_its_part_of_all_inputs_in_order(narrow_stages, inputs, outputs):
    def take(items, wanted, is_first):
        return [(i, o) for i, o in items if o in wanted or (o is None and is_first)]

    def join(parts):
        return [item for part in parts for item in part]

    graph = layers.Layers("test")
    made = [(list, [(i, o) for o in (None, *range(outputs))]) for i in range(inputs)]
    keys = graph.add("input", made)
    groups = graph.exchange("join", keys, outputs, lambda *a: (take, *a), lambda g: (join, g))
    found = [join(parts) for parts in dask.get(graph.tasks, groups)]
    assert [i for items in found for i, o in items if o is None] == list(range(inputs))
    for output, items in enumerate(found):
        assert [item for item in items if item[1] is not None] == [
            (i, output) for i in range(inputs)
        ]
    assert max(map(len, groups)) <= 3


ODD_KEYS = [None, 1, 1.0, True, 2**70, "\ud83d", b"a", (1, "a"), (1.0, "a"), dt.date(2020, 1, 1)]


@pytest.mark.parametrize("reducer", ["sum", "list", operator.add])
@pytest.mark.parametrize("key", [int, float, "a rather long key {}".format])
def test_each_key_once(engine, narrow_stages, key, reducer):
    rng = random.Random(0)
    keys = [*map(key, range(60))] * 3 + ODD_KEYS
    records = [(rng.choice(keys), n) for n in range(600)]
    check(db.from_sequence(records, npartitions=11), records, same, reducer, split_out=5)


def test_partitions_are_even(engine, task_per_block):
    result = da.arange(4000, chunks=500).map_reduce_gpu(lambda n: (n, 1), split_out=4)
    assert all(900 < size < 1100 for size in result.map_partitions(lambda p: [len(p)]))


@pytest.mark.parametrize("reducer", ["count", None])
@given(
    keys=st.lists(st.integers(-9, 9), min_size=1)
    | st.lists(st.text(max_size=2), min_size=1)
    | st.lists(st.tuples(st.sampled_from([-1.5, 0.0, math.inf]), st.booleans()), min_size=1)
    | st.lists(st.sampled_from([None, 2, 2.5, "a", b"a", ("a", None), ("a", 1)]), min_size=1),
    parts=st.integers(1, 7),
    split_out=st.integers(1, 7),
)
def test_a_stable_order_across_partitions(narrow_stages, reducer, keys, parts, split_out):
    records = [(key, n) for n, key in enumerate(keys)]
    bag = db.from_sequence(records, npartitions=parts)
    result = bag.map_reduce_gpu(same, reducer, sort=True, split_out=split_out, engine="cpu")
    pairs, stats = dask.compute(result, result.stats(), scheduler="sync")
    want = expected(records, same, reducer)
    want = sorted(want.items() if reducer else want, key=lambda pair: key_order(pair[0]))
    assert typed(pairs) == typed(want)
    assert (result.npartitions, stats["records"]) == (split_out, len(records))


def test_sorted_partitions_are_even(engine, task_per_block, narrow_stages):
    keys = np.append(np.random.default_rng(0).lognormal(size=3000), [math.nan] * 9)
    result = da.from_array(keys, 500).map_reduce_gpu(lambda x: (x, 1), sort=True, split_out=10)
    sizes, pairs = dask.compute(result.map_partitions(lambda pairs: [len(pairs)]), result)
    np.testing.assert_array_equal([key for key, _ in pairs], np.unique(keys))
    assert all(270 < size < 330 for size in sizes)


@given(parts=st.integers(1, 9), split_out=st.integers(1, 9))
def test_pairs_without_a_reducer_keep_their_order(parts, split_out):
    bag = db.from_sequence(range(40), npartitions=parts)
    check(bag, range(40), lambda n: (n % 3, n), None, split_out=split_out, engine="python")


def test_the_planner_sizes_partitions_for_the_workers(monkeypatch, tmp_path):
    monkeypatch.setattr(surroundings, "capacity", lambda: Capacity(192, 16 << 30, 64))
    with (tmp_path / "sparse.txt").open("wb") as file:
        file.truncate(10**13)
    result = mr.read_text(tmp_path / "sparse.txt").map_reduce_gpu(lambda s: (s, 1), engine="cuda")
    graph = dict(result.dask)
    assert result.npartitions == 583
    assert len(graph) < 25_000
    assert max(len(get_dependencies(graph, key)) for key in graph) <= 17
    assert mr.map_reduce(np.arange(10**6), lambda n: (n, 1)).npartitions == 1

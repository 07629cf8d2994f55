import gc
import math
import pickle
import weakref

import dask
import dask.bag as db
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.graph_manipulation import clone
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.columns import pairs as pairs_module
from dask_gpumr.graph import scheduler
from tests.mappers import same
from tests.reference import check, typed

PAIRS = [(f"key number {n % 40:03}", n % 7) for n in range(300)]
SUMS = {key: sum(v for k, v in PAIRS if k == key) for key, _ in PAIRS}


def job(pairs=PAIRS, reducer="sum", parts=3, **options):
    return db.from_sequence(pairs, npartitions=parts).map_reduce_gpu(same, reducer, **options)


@pytest.mark.parametrize("reducer", ["sum", "list", None])
def test_partitions_may_be_empty(engine, reducer):
    numbers = db.from_sequence(range(100), npartitions=10)
    check(numbers.filter(lambda n: n < 50), range(50), lambda n: (n, 1), reducer)
    check(numbers.filter(lambda n: n < 0), [], lambda n: (n, 1), reducer)
    check(numbers, range(100), lambda n: (n, 1) if n < 0 else None, reducer)


def test_merges_have_a_bounded_fan_in(engine):
    result = job(reducer="list", parts=300)
    inputs, _ = dask.core.get_deps(dict(result.dask))
    merges = [key for key in inputs if key[0].startswith(("merge", "reduce"))]
    assert max(len(inputs[key]) for key in merges) <= 6
    assert dict(result.compute()) == {k: [v for key, v in PAIRS if key == k] for k in SUMS}


@given(k=st.integers(0, 45), key=st.sampled_from([None, 0, 1, lambda p: -p[1], lambda k, v: v % 3]))
def test_topk_breaks_ties_toward_the_smaller_key(engine, k, key):
    def rank(pair):
        if callable(key):
            return key(*pair) if key.__code__.co_argcount == 2 else key(pair)
        return pair if key is None else pair[key]

    want = sorted(sorted(SUMS.items()), key=rank, reverse=True)[:k]
    assert job(split_out=3).topk(k, key=key).compute() == want


@pytest.mark.parametrize("parts", [1, 2, 5])
def test_topk_ranks_nan_last(engine, parts):
    result = job([(1, math.nan), (2, 1.0), (3, 5.0), (4, math.nan), (5, 2.0)], split_out=parts)
    for key in (1, lambda pair: (0, pair[1])):
        assert result.topk(2, key).pluck(0).compute() == [3, 5]
        assert result.topk(4, key).pluck(0).compute() == [3, 5, 2, 1]


def test_delayed_partitions_are_lists():
    assert dask.compute(*job(sort=True).to_delayed()) == (sorted(SUMS.items()),)


def test_a_persisted_result_lets_its_input_go():
    numbers = np.arange(9)
    watched = weakref.ref(numbers)
    result = mr.map_reduce(numbers, lambda n: (0, n)).persist()
    del numbers
    gc.collect()
    assert watched() is None
    assert "is compiled" in result.explain()


def test_columnar_steps_make_no_objects(compiled_engine, monkeypatch):
    decoded = []
    to_objects = pairs_module.to_objects
    monkeypatch.setattr(
        pairs_module, "to_objects", lambda a: decoded.append(len(a)) or to_objects(a)
    )
    result = job()
    assert result.count().compute() == len(SUMS)
    assert result.to_arrow().num_rows == len(result.to_dataframe()) == len(SUMS)
    assert len(result.topk(2, key=1).compute()) == 2
    total = result.map_reduce_gpu(lambda pair: (len(pair[0]), pair[1]), strict=True)
    assert total.compute() == [(14, sum(SUMS.values()))]
    assert max(decoded) <= 2


def test_sort_and_split_out(engine):
    assert job(sort=True, split_out=7).compute() == sorted(SUMS.items())
    assert job(split_out=60).npartitions == 60
    assert len(job(split_out=60).take(9)) == 9
    assert job(reducer=None, sort=True).compute() == sorted(PAIRS, key=lambda pair: pair[0])
    assert job(reducer=None, split_out=2).compute() == PAIRS
    keys = [None, -1, 2.5, math.nan, "a", (0,)]
    assert typed(job([(key, 1) for key in keys[::-1]], sort=True).pluck(0).compute()) == typed(keys)


def test_to_arrow(engine):
    table = job(reducer=("sum", "list"), sort=True).to_arrow()
    assert table.column_names == ["key", "value"]
    assert table["key"].to_pylist() == sorted(SUMS)
    assert table["value"][0].as_py() == {"0": 21, "1": [0, 5, 3, 1, 6, 4, 2, 0]}
    assert job([(None, 1), ("a", 2), ("a", 3)], sort=True).to_arrow().to_pydict() == {
        "key": [None, "a"],
        "value": [1, 5],
    }
    assert job().filter(bool).count().compute() == 40


@pytest.mark.parametrize("odd", [2.5, 2**70, True])
def test_an_export_that_would_change_a_value_raises(engine, odd):
    with pytest.raises((TypeError, ValueError), match="Arrow"):
        job([(0, 1), (1, 1), (2, odd)], "max", parts=1).to_arrow()


@pytest.mark.parametrize("value", [np.ones(2), object(), {1}, {"a": 1}], ids=type)
def test_what_arrow_cannot_hold_is_named(value):
    with pytest.raises(TypeError, match=f"cannot hold these {type(value).__name__} values"):
        job([(0, value)], None, engine="python").to_arrow()


def test_to_dataframe(engine):
    frame = job(sort=True, split_out=2).to_dataframe().compute()
    assert list(frame.itertuples(index=False, name=None)) == sorted(SUMS.items())
    assert list(frame.columns) == ["key", "value"]
    assert frame["value"].dtype == "int64"

    ranges = job([(1, 2), (1, 3)], ("min", "mean"))
    assert ranges.to_dataframe().compute().to_dict("records") == [
        {"key": 1, "value_0": 2, "value_1": 2.5}
    ]
    assert ranges.to_dataframe(columns=["a", "b"]).compute()["b"].tolist() == [(2, 2.5)]
    assert list(ranges.to_dataframe(columns=["a", "b", "c"]).columns) == ["a", "b", "c"]

    with pytest.raises(ValueError, match="different names"):
        ranges.to_dataframe(columns=["a", "a"])

    mixed = job([(0, 1), (1, 2**70), (2, 0.5)], sort=True)
    assert typed(mixed.to_dataframe().compute()["value"].tolist()) == typed([1, 2**70, 0.5])
    with pytest.raises(ValueError, match="cannot hold"):
        job([(0, 0.5)]).to_dataframe(meta={"k": int, "v": int}).compute()


def test_stats_share_the_results_tasks(engine):
    result, started = job(), []
    with Callback(pretask=lambda key, *_: started.append(key)):
        _, stats = dask.compute(result, result.stats())
    assert sum("map-same" in str(key) for key in started) == 3
    assert stats["records"] == 300
    assert result.persist().stats().compute()["engines"] == {engine}


def test_later_steps_keep_the_scheduler():
    result = job()
    later = [
        result.map(len).sum().apply(abs),
        result.pluck(1).frequencies(),
        result.repartition(2),
        dask.optimize(result.count())[0],
        result.accumulate(max),
        result.take(1, compute=False),
        result.groupby(len),
    ]
    assert all(step.__dask_scheduler__ is scheduler.get for step in later)


@pytest.mark.parametrize("rebuild", [dask.persist, dask.optimize, lambda item: [clone(item)]])
def test_dask_can_rebuild_an_item(rebuild):
    result = job(engine="python")
    for item, want in (result.count(), len(SUMS)), (result.pluck(1).max(), max(SUMS.values())):
        (rebuilt,) = rebuild(item)
        assert rebuilt.compute() == want


def test_a_result_can_be_pickled():
    import cloudpickle

    assert dict(pickle.loads(cloudpickle.dumps(job())).compute()) == SUMS


def test_explain(compiled_engine):
    text = db.from_sequence(PAIRS).map(tuple).map_reduce_gpu(same).explain()
    rows = dict(line.split(maxsplit=1) for line in text.splitlines())
    assert rows["engine"] == compiled_engine
    assert (rows["record"], rows["key"], rows["value"]) == ("tuple[str, int]", "str", "int")
    assert rows["mapper"].endswith(f"mappers.py:{same.__code__.co_firstlineno}) is compiled")

    with pytest.warns(mr.FallbackWarning):
        text = db.from_sequence([1]).map_reduce_gpu(lambda n: print(n)).explain()
    assert "is not compiled" in text
    assert "print" in text


def test_explain_sees_an_earlier_result_as_its_job_will(compiled_engine):
    lists = db.from_sequence([(0, 1), (1, 2)]).map_reduce_gpu(lambda pair: pair, "list")
    assert "is not compiled" in lists.map_reduce_gpu(lambda pair: (pair[0], len(pair[1]))).explain()

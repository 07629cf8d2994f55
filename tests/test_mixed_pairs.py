"""Whole jobs whose keys and values are unions, times and small containers."""

import random
from collections import namedtuple

import dask
import dask.bag as db
import pytest

import dask_gpumr as mr
from dask_gpumr.columns.keys import key_order
from tests.mappers import same
from tests.reference import check, expected, typed
from tests.test_columns import EAST, NOON, WEST, Point


def numbers(count, keys):
    """Keys that are None, ints or strings. Those of strings have only ints as values."""
    rng = random.Random(0)
    pairs = []
    for at in range(count):
        key = rng.choice([None, at % keys, f"the key number {at % keys}"])
        is_whole = isinstance(key, str) or rng.random() < 0.5
        pairs.append((key, rng.randrange(-999, 999) if is_whole else rng.uniform(-999, 999)))
    return pairs


def run(pairs, reducer, **options):
    return check(db.from_sequence(pairs, npartitions=3), pairs, same, reducer, **options)


@pytest.mark.parametrize("reducer", [("min", "mean", "max"), "count", "list", None])
def test_numbers_under_keys_of_several_types(engine, reducer):
    stats = run(numbers(90, 7), reducer, split_out=2)
    assert stats["replayed"] == (90 if engine == "python" else 0)


def test_containers_come_back_as_they_were(engine):
    shapes = [Point(1, b"b"), {"a": [1.5, None], "b": True}, ("L", 3), ("R", "x")]
    pairs = [(Point(at % 3, None), shapes[at % 4]) for at in range(24)]
    assert run(pairs, "list")["replayed"] == (24 if engine == "python" else 0)


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
def test_equal_keys_are_one_in_any_partition(engine):
    moment = NOON.replace(tzinfo=EAST)
    keys = [None, 1, 1.0, True, moment, moment.astimezone(WEST), (1, 2), Point(1.0, 2), "a"]
    pairs = [(key, at) for at, key in enumerate(random.Random(0).choices(keys, k=40))]
    result = db.from_sequence(pairs, npartitions=4).map_reduce_gpu(same, "list", split_out=3)
    found, want = result.compute(), expected(pairs, same, "list")
    assert (len(found), dict(found)) == (len(want), want)


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
def test_times_as_keys_and_values(engine):
    times = [NOON.replace(day=day, tzinfo=WEST) for day in range(1, 25)]
    run([(time.date().replace(day=1 + time.day % 3), time) for time in times], ("min", "max"))


def test_what_python_cannot_reduce_raises(engine):
    with pytest.raises(TypeError, match="NoneType"):
        run([(0, None), (0, 1)] * 3, "min")


def test_the_result_is_sorted_exported_and_mapped_again(engine):
    pairs = numbers(90, 7)
    want = sorted(expected(pairs, same, "sum").items(), key=lambda pair: key_order(pair[0]))
    sums = db.from_sequence(pairs, npartitions=3).map_reduce_gpu(same, sort=True, split_out=2)
    ordered, top, count = dask.compute(sums, sums.topk(3, key=1), sums.count())
    assert (typed(ordered), count) == (typed(want), len(want))
    assert top == sorted(want, key=lambda pair: -pair[1])[:3]
    check(sums, want, same, "max")
    assert typed([*sums.to_dataframe().compute().itertuples(index=False, name=None)]) == typed(want)
    with pytest.raises(TypeError, match="an Arrow column has one type"):
        sums.to_arrow()


def test_none_is_exported_as_null(engine):
    pairs = [(None, 1), ("a", None)] * 3
    table = db.from_sequence(pairs, npartitions=1).map_reduce_gpu(same, None).to_arrow()
    assert [str(kind) for kind in table.schema.types] == ["large_string", "int64"]
    assert [tuple(row.values()) for row in table.to_pylist()] == pairs


@pytest.mark.usefixtures("limited")
@pytest.mark.parametrize("reducer", ["sum", "list"])
def test_unions_beyond_the_memory_limit(reducer):
    run(numbers(12_000, 9_000), reducer)


def test_a_local_named_tuple_survives_other_processes():
    local = namedtuple("Local", "count name")
    pairs = [(at % 2, local(at, "a")) for at in range(8)]
    result = mr.map_reduce(db.from_sequence(pairs, npartitions=2), same, "max", engine="cpu")
    found = result.compute(scheduler="processes", num_workers=1)
    assert typed(dict(found)) == typed(expected(pairs, same, "max"))

"""A result written into an array."""

from unittest import mock

import dask.bag as db
import numpy as np
import pytest
from dask.cache import Cache
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.engines import dense
from tests.conftest import CUDA, needs_gpu
from tests.mappers import same

DTYPES = ["?", "i1", "u2", "i4", "u8", "i8", "f2", "f4", "f8", ">f8"]


@pytest.fixture(autouse=True)
def on_the_device(monkeypatch):
    monkeypatch.setattr(dense, "_FEWEST_PAIRS", 0)


def written(pairs, initial, reducer="first", **options):
    bag = db.from_sequence(pairs, npartitions=2)
    return mr.map_reduce(bag, same, reducer, **options).to_array(initial)


@given(st.data(), st.sampled_from(DTYPES))
def test_each_pair_is_assigned(engine, data, dtype):
    values = st.integers(0, 1 if dtype == "?" else 100)
    if "f" in dtype:
        values = data.draw(st.sampled_from([values, st.floats(-9, 9)]))
    keys = st.tuples(st.integers(0, 3), st.integers(0, 2))
    pairs = data.draw(st.dictionaries(keys, st.tuples(values, values)))
    initial = np.ones((2, 3, 4), dtype).T
    want = initial.copy()
    for key, value in pairs.items():
        want[key] = value
    found = written(pairs.items(), initial, split_out=data.draw(st.integers(1, 2)))
    np.testing.assert_array_equal(found, want, strict=True)
    assert initial.all()


def test_pairs_that_python_finishes(engine):
    found = written([(0, 1e-300), (1, 2.0), (0, 1e-300), (3, 1)], np.zeros(4), "sum")
    assert found.tolist() == [2e-300, 2, 0, 1]
    assert written([(1, 5), (0, 1), (1, 6)], np.zeros(2, int), None).tolist() == [1, 6]


@pytest.mark.parametrize(
    ("pairs", "dtype", "error", "message"),
    [
        ([(0, 1), (3, 1)], "i8", IndexError, r"key 3 is outside an array of shape \(3,\)"),
        ([(0, 1), (-1, 1)], "i8", IndexError, "key -1 is outside"),
        ([(0, 1), (1, 128)], "i1", ValueError, "int8 cannot hold the value 128"),
        ([(0, 1), (1, -1)], "u8", ValueError, "cannot hold the value -1"),
        ([(0, 1), (1, 2)], "?", ValueError, "cannot hold the value 2"),
        ([(0, 2.5)], "i8", ValueError, "cannot hold the value 2.5"),
        ([(0, 1e300)], "f4", ValueError, "cannot hold the value 1e"),
        ([(0, 2**53 + 1), (1, 1.0)], "i8", ValueError, "cannot hold 9007199254740993"),
        ([(0, 2**70)], "f8", TypeError, "numbers of up to 64 bits"),
        ([("a", 1)], "i8", TypeError, "keys that are numbers of up to 64 bits, not 'a'"),
        ([(0.5, 1)], "i8", TypeError, "not indices"),
        ([(0, (1, 2))], "i8", ValueError, r"values of shape \(2,\) do not fit"),
    ],
)
@pytest.mark.parametrize("engine", ["python", "emulated", *CUDA], indirect=True)
def test_nothing_is_lost_in_silence(engine, pairs, dtype, error, message):
    with pytest.raises(error, match=message):
        mr.map_reduce(db.from_sequence(pairs, npartitions=1), same, "first").to_array(
            np.zeros(3, dtype)
        )


def test_a_device_does_the_writing(engine, monkeypatch):
    if engine == "cuda":
        monkeypatch.setattr(dense, "scatter", None)
    assert written([(0, 1), (2, 5)], np.zeros(3)).tolist() == [1, 0, 5]


def test_derived_results_and_other_schedulers(engine):
    result = db.from_sequence([(0, 1), (2, 5)]).map_reduce_gpu(same, "first", sort=True)
    for each in result, result.persist():
        assert each.to_array(np.zeros(3)).tolist() == [1, 0, 5]
    assert result.topk(1, key=1).to_array(np.zeros(3)).tolist() == [0, 0, 5]


def test_a_callback_that_remembers_results_gets_whole_ones(engine):
    result, store = db.from_sequence([(0, 1)]).map_reduce_gpu(same, "first"), mock.Mock(data={})
    with mock.patch.dict("sys.modules", cachey=mock.Mock(nbytes=lambda _: 0)):
        remembering = Cache(store)
    with remembering:
        assert result.to_array(np.zeros(1)).tolist() == [1]
    _, last = store.put.call_args.args
    assert list(last) == [(0, 1)]


@needs_gpu
@pytest.mark.parametrize("pairs", [[(0, 1.0), (2, 5.0)], [(0, 1e-300), (2, 5.0)], []])
def test_a_cupy_array_stays_one(pairs):
    import cupy

    initial = cupy.zeros(6)[::2]
    found = written(pairs, initial, "sum")
    assert isinstance(found, cupy.ndarray)
    assert found.tolist() == [dict(pairs).get(at, 0) for at in range(3)]
    assert not initial.any()

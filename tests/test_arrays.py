import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from tests.conftest import CUDA
from tests.reference import check

pick = np.random.default_rng(0)


def by_remainder(number):
    return int(number % 5), float(number)


@given(length=st.integers(0, 1500), chunk=st.integers(60, 900))
def test_any_length_and_chunking(engine, length, chunk):
    numbers = np.arange(length)
    check(numbers, numbers, by_remainder, strict=True)
    for reducer in None, "list":
        check(da.from_array(numbers, chunk), numbers, by_remainder, reducer, strict=True)


def test_rows_that_span_chunks(engine):
    rows = pick.integers(0, 9, (50, 4))
    lazy = (da.from_array(rows, (7, 3)) + 1).T.T
    check(lazy, rows + 1, lambda row: (int(row[0]), int(row[3])), strict=True)


@pytest.mark.parametrize("dtype", [">i4", "<f4", "u1"])
def test_strides_and_byte_orders(engine, dtype):
    numbers = np.arange(200).astype(dtype)[::-3]
    check(numbers, numbers, by_remainder, strict=True)


def test_structured_records(engine):
    records = np.array([(n % 3, n / 7) for n in range(99)], [("kind", "i1"), ("size", "f8")])
    check(records, records, lambda r: (int(r["kind"]), float(r["size"])), "mean", strict=True)


def test_a_tuple_of_arrays(engine):
    keys, values = pick.integers(0, 9, 999), pick.random(999)
    pairs = list(zip(keys.tolist(), values.tolist(), strict=True))
    for arrays in (
        (keys, values),
        (da.from_array(keys, 100), values),
        (da.from_array(keys, 100), da.from_array(values, 77)),
    ):
        check(arrays, pairs, lambda pair: pair, strict=True)


def test_unknown_lengths(engine):
    numbers = da.arange(100, chunks=30)
    check(numbers[numbers % 3 == 0], np.arange(0, 100, 3), by_remainder, strict=True)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        mr.map_reduce((numbers[numbers > 5], numbers), by_remainder)


def test_rows_of_unknown_width(engine):
    rows = np.ones((3, 2))
    lazy = da.from_delayed(dask.delayed(rows), (3, np.nan), float)
    check(lazy, rows, lambda row: (len(row), float(row[0])), strict=True)


def test_the_method_and_an_errors_row(engine):
    result = da.arange(100, chunks=30).map_reduce_gpu(lambda n: (0, 1 // (int(n) - 77)))
    with pytest.raises(ZeroDivisionError) as caught:
        result.compute()
    assert caught.value.__notes__[0].endswith("row 77")


@pytest.mark.parametrize(
    "array",
    [np.array(["a", "b", "a"]), np.array(["a"], "T"), np.ma.array([1, 2, 3], mask=[0, 1, 0])],
    ids=["str", "StringDType", "masked"],
)
def test_other_arrays_fall_back(compiled_engine, array):
    with pytest.warns(mr.FallbackWarning):
        check(array, array, lambda item: (item is np.ma.masked, 1))


@pytest.mark.skipif(not CUDA, reason="needs a GPU")
def test_cupy_arrays(engine):
    import cupy

    numbers = np.arange(1, 2001) * 2**52
    resident = cupy.asarray(numbers)
    for array in resident[1:], resident[1:][::-1][::-1], da.from_array(resident, 333)[1:]:
        check(array, numbers[1:], lambda n: (int(n) % 7, int(n) * 2), strict=True)
    check(resident[::2], numbers[::2], by_remainder, None, strict=True)


@pytest.mark.skipif(not CUDA, reason="needs a GPU")
def test_work_on_the_callers_stream_is_waited_for():
    import cupy

    numbers = cupy.zeros(10**7, int)
    job = mr.map_reduce(numbers, lambda n: (0, n))
    assert job.compute() == [(0, 0)]
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(500):
            numbers += 1
        assert job.compute() == [(0, 500 * 10**7)]


def off_by_a_byte(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize("cached", [False, True])
def test_rows_arrive_aligned(engine, cached):
    """A GPU would read other bytes, where the emulator raises. Chunks have under 16 rows."""
    inner = np.dtype([("tag", "u1", 2), ("pair", "i2", (2, 2))])
    fields = np.dtype([("n", "i4"), ("row", "f4", 4), ("parts", inner, 2), ("rest", "u1", 8)])
    records = np.zeros(90, fields)
    records["row"], records["parts"]["pair"] = pick.integers(9, size=(90, 4)), 7
    grids, odd = pick.integers(9, size=(90, 10, 4)), pick.integers(9, size=(90, 3), dtype="u1")
    table, shared = off_by_a_byte(grids[:3]), mr.broadcast(odd[1:].astype("i2")[:, :2])

    def mapper(record):
        r, grid, few = record
        i = few[0] % 3
        own = r["row"][1:].sum() + r["parts"][1]["pair"][1].sum() + r["rest"][3] + few[1:].sum()
        return int(i), float(own + grid[1:][i][1:].sum() + table[i][2:].sum() + shared[1:][i][1])

    arrays = tuple(off_by_a_byte(array)[1:] for array in (records, grids, odd))
    rows = list(zip(*arrays, strict=True))
    stats = check(mr.cache(arrays) if cached else arrays, rows, mapper, strict=True)
    assert engine == "python" or not stats["replayed"]

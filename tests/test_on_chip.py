"""The combiner and the buckets, on inputs that outgrow the tables on chip."""

import functools
from dataclasses import replace

import dask.bag as db
import numpy as np
import pytest

import dask_gpumr as mr
from dask_gpumr.engines import cache, driver
from dask_gpumr.engines.buckets import Buckets
from dask_gpumr.engines.cuda.device import CudaDevice
from dask_gpumr.engines.cuda.shared import SharedGpu
from dask_gpumr.engines.select import Choice
from tests.conftest import CUDA
from tests.emulator import EmulatedGpu
from tests.mappers import same
from tests.reference import check


@functools.cache
def with_small_tables(gpu_class):
    """With whole hashes, so that buckets fill evenly, and room for about 150 rows in a table."""
    device = CudaDevice(SharedGpu(gpu_class()), cache.directory())
    sizes = {
        "combiner_bytes": 2000,
        "lone_combiner_bytes": 3000,
        "bucket_bytes": 8000,
        "page_rows": 128,
    }
    device.blocks = replace(device.blocks, count=3, threads=64, **sizes)
    return device


SCALES = {"cpu": 200_000, "emulated": 40_000, "cuda-small": 80_000, "cuda-large": 6_000_000}


@pytest.fixture(params=[name for name in SCALES if CUDA or "cuda" not in name])
def scale(request, monkeypatch):
    """Selects an engine, and gives a count of pairs that is large for it."""
    if request.param == "emulated":
        choice = Choice(with_small_tables(EmulatedGpu))
    elif request.param == "cuda-small":
        from dask_gpumr.engines.cuda.runtime import CupyGpu

        choice = Choice(with_small_tables(CupyGpu))
    else:
        choice = driver.choose(request.param.split("-")[0])
    monkeypatch.setattr(driver, "choose", lambda *_: choice)
    monkeypatch.setattr("dask_gpumr.graph.sizing.share", lambda size, *_: size // 2 + 1)
    return SCALES[request.param]


SPREADS = {
    "one key": lambda pick, n: np.zeros(n, int),
    "few": lambda pick, n: pick.integers(0, 100, n),
    "many": lambda pick, n: pick.integers(0, n // 20, n),
    "distinct": lambda pick, n: pick.permutation(n),
    "zipf": lambda pick, n: pick.zipf(1.2, n) % n,
    "sorted": lambda pick, n: np.arange(n) // 7,
    "late hot key": lambda pick, n: np.minimum(np.arange(n), n // 10),
    "late hot keys": lambda pick, n: np.where(
        np.arange(n) < n // 10, np.arange(n), -(np.arange(n) % 9)
    ),
}


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_any_spread_of_keys(scale, spread, dtype):
    pick = np.random.default_rng(5)
    numbers = SPREADS[spread](pick, scale)
    keys = numbers * 0x2545F4914F6CDD1D
    values = pick.integers(-(2**29), 2**29, scale)  # So that NumPy's sums of floats are exact too.
    table = mr.map_reduce((keys, values.astype(dtype)), same, ("sum", "min", "count")).to_arrow()
    found = [column.to_numpy() for column in table.sort_by("key").flatten().columns]

    order = np.argsort(keys)
    distinct, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    want = distinct, *(f.reduceat(values[order], starts) for f in (np.add, np.minimum)), counts
    for column, expected in zip(found, want, strict=True):
        np.testing.assert_array_equal(column, expected)


@pytest.mark.parametrize("spread", ["one key", "few", "many", "late hot keys"])
def test_wide_rows(scale, spread):
    pick, count = np.random.default_rng(8), scale // 4
    keys = SPREADS[spread](pick, count)
    # Each column has a scale of its own, so that NumPy's sums are exact and all limbs are reached.
    scales = 2.0 ** np.linspace(-88, 34, 9).round()
    floats = pick.integers(-(2**29), 2**29, (count, 9)) * scales
    integers = pick.integers(-(2**39), 2**39, count)
    result = mr.map_reduce((keys, floats, integers), lambda r: (r[0], (r[1], r[2])), strict=True)
    table = result.to_arrow().sort_by("key").flatten().flatten().flatten()

    order = np.argsort(keys)
    distinct, starts = np.unique(keys[order], return_index=True)
    sums = (np.add.reduceat(column[order], starts) for column in (*floats.T, integers))
    for column, expected in zip(table.columns, (distinct, *sums), strict=True):
        np.testing.assert_array_equal(column.to_numpy(), expected)


def test_carries_and_rare_floats_in_a_wide_state(scale):
    pick = np.random.default_rng(9)
    floats = [0.0, 0.1, -0.1, 1e-26, -1e-26, 6e19, -6e19, 2.0**-88, -(2.0**-88), 5e-324, 1e300]
    columns = (
        pick.integers(0, 40, 3000),
        np.append(pick.choice(floats, 2997), [np.inf, -np.inf, np.nan]),
        pick.choice([0, 1, -1, 2**32, -(2**32), 2**63 - 1, -(2**63)], 3000),
    )
    records = list(zip(*(column.tolist() for column in columns), strict=True))
    check(columns, records, lambda r: (r[0], (r[1], r[2])), "sum", strict=True)


def test_an_even_spread_is_reduced_on_chip(scale, monkeypatch):
    left_over, reduce = [], Buckets.reduce

    def watched(self, rows):
        reduced, left = reduce(self, rows)
        left_over.append(len(left))
        return reduced, left

    monkeypatch.setattr(Buckets, "reduce", watched)
    assert mr.map_reduce(np.arange(scale), lambda n: (n, 1)).count().compute() == scale
    assert set(left_over) == {0}


def test_more_output_than_was_guessed(scale):
    def grams(line):
        for start in range(len(line) - 20):
            yield (line[start : start + 13 + start % 7], start % 2), start

    pick = np.random.default_rng(6)
    lines = ["".join(pick.choice(list("abé"), 120)) for _ in range(min(scale // 200, 3000))] * 2
    check(db.from_sequence(lines, npartitions=2), lines, grams, ("max", "mean"), strict=True)


def test_a_key_of_no_width_is_not_sorted_by_hash(scale, monkeypatch):
    def mapper(n):
        yield None, 1
        yield None, int(n == 1) * 2**62 * 4  # Giving up here spoils the combiner's work.

    monkeypatch.delattr(CudaDevice, "sort_by_hash")
    monkeypatch.setattr(Buckets, "_longest", lambda self, count: count // 2)
    result = mr.map_reduce(np.arange(scale), mapper, "count", strict=True)
    assert result.compute() == [(None, 2 * scale)]

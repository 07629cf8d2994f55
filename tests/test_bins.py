"""Equal keys fall into one bin, whether a kernel or Python finds it."""

import datetime as dt
import enum
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dask_gpumr.columns.bins import BINS, bins_of
from dask_gpumr.columns.inference import joined
from dask_gpumr.columns.objects import from_objects, to_objects
from dask_gpumr.engines import driver
from dask_gpumr.engines.tables import Tables
from tests.conftest import on_devices

EAST = dt.timezone(dt.timedelta(hours=2))
INTS = st.integers(-(2**63), 2**63 - 1) | st.sampled_from([-1, -2, 2**61 - 1, -(2**61), -(2**63)])
TEXTS = st.text(max_size=40)
KEYS = [
    INTS,
    st.booleans(),
    st.floats() | INTS.map(float),
    TEXTS,
    st.binary(max_size=40),
    st.tuples(TEXTS, st.none(), st.tuples(st.floats(), TEXTS), INTS),
    st.dates() | st.datetimes().map(lambda moment: moment.replace(fold=0)),
    st.datetimes(timezones=st.just(EAST)).map(lambda moment: moment.replace(fold=0)),
    st.tuples(st.none() | TEXTS | st.tuples(INTS | TEXTS, st.none() | st.floats()), INTS) | INTS,
]


@on_devices
@pytest.mark.parametrize("strategy", KEYS)
@given(data=st.data())
def test_kernels_agree_with_python(engine, cache_dir, data, strategy):
    keys = data.draw(st.lists(strategy, min_size=1, max_size=40))
    device, kind = driver.choose(engine, cache_dir).device, joined(keys, is_key=True)
    tables = Tables(device)
    with device.lane("test"):
        table, bins = tables.by_bin(tables.from_arrow(kind, from_objects(kind, keys)[0]), kind)
        ordered = to_objects(tables.to_arrow(table))
    assert bins.tolist() == bins_of(ordered).tolist() == sorted(bins_of(keys).tolist())


class Level(enum.IntEnum):
    LOW = 1


def test_equal_keys_of_different_types():
    noon = dt.datetime(2020, 1, 1, 12)
    for equals in [
        [0, 0.0, -0.0, False],
        [1, 1.0, True, Level.LOW],
        [2**70, 2.0**70],
        [math.nan, float("nan"), -math.nan],
        [(1, ("a", None)), (1.0, (np.str_("a"), None))],
        [noon, noon.replace(fold=1), pd.Timestamp(noon)],
        [noon.replace(tzinfo=dt.UTC), noon.replace(hour=14, tzinfo=EAST)],
    ]:
        assert len(set(bins_of(equals))) == 1, equals


def test_every_process_agrees():
    keys = "[None, 'a', '\\ud83d', b'b', ('c', None), dt.date(2020, 1, 2), dt.datetime(1, 1, 1)]"
    program = f"import datetime as dt, dask_gpumr.columns.bins as b; print(b.bins_of({keys}))"
    other = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert other.stdout == f"{bins_of(eval(keys))}\n"


@pytest.mark.parametrize(
    "key", [int, lambda n: n << 32, lambda n: n / 8, "key {:09}".format, lambda n: divmod(n, 100)]
)
def test_regular_keys_spread_evenly(key):
    counts = np.bincount(bins_of([*map(key, range(16_000))]) // (BINS // 16))
    assert 850 < counts.min() <= counts.max() < 1150

"""Spreads, tops, medians and distinct values on a device, and their ways out to Python."""

import datetime
import math
import operator
import random
from dataclasses import replace

import dask
import dask.bag as db
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.compiler.types import FLOAT, INT, NONE, STR, TupleOf, UnionOf
from dask_gpumr.engines.cpu.device import CpuDevice
from tests.conftest import on_devices
from tests.mappers import same
from tests.parts import check_parts, is_columnar
from tests.reference import PerField, Top, as_written, check

NUMBER = UnionOf((INT, FLOAT))
INTS = (
    st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1) | st.sampled_from([-(2**63), 2**63 - 1])
)
#: Those of the usual window, and those that are not finite.
USUAL = (
    st.floats(1e-26, 7e19)
    | st.floats(-9, -1e-9)
    | st.floats(1e9, 1e9 + 1)
    | st.sampled_from(
        [0.0, -0.0, 0.1, 0.1, 0.1, 2.0**-88, -(2.0**65), math.inf, -math.inf, math.nan]
    )
)
TEXTS = st.sampled_from(["", "a", "a" * 12, "a" * 13, "a" * 12 + "b", "é" * 20])
VISIT = TupleOf((TupleOf((STR, INT)), FLOAT))
VISITS = st.tuples(st.tuples(TEXTS, st.integers(0, 2)), st.floats(1, 9) | st.just(math.nan))

# Each pair of a type and a reducer costs a compile, so a few serve all tests.
SPREADS = ("var", "std", Top(2))
RANKS = ("median", "std", Top(70), "nunique", "list")
BY_VISITOR = PerField([("set", "nunique", Top(3)), ("nunique", "var")])
IN_ORDER = ("first", "sum", "last")


def parts_of(values):
    pairs = st.tuples(st.integers(0, 4), values)
    return st.lists(st.lists(pairs, min_size=1, max_size=40), min_size=1, max_size=3)


def reduced(engine, reducer, parts):
    """Each part is the type of its values, or None for Python, and its pairs."""
    return check_parts(engine, reducer, [(kind and (INT, kind), pairs) for kind, pairs in parts])


@on_devices
@pytest.mark.parametrize(
    ("reducer", "kind", "values"),
    [(SPREADS, FLOAT, USUAL), (RANKS, INT, INTS), (BY_VISITOR, VISIT, VISITS)],
    ids=["spreads", "ranks", "distinct"],
)
@given(data=st.data())
def test_no_key_is_left_to_python(engine, reducer, kind, values, data):
    parts = [(kind, pairs) for pairs in data.draw(parts_of(values))]
    assert is_columnar(reduced(engine, reducer, parts))


@pytest.mark.parametrize("reducer", [SPREADS, RANKS, IN_ORDER, ("nunique", "sum")], ids=str)
@given(parts=parts_of(USUAL | USUAL | st.floats()), odd=st.booleans())
def test_floats_of_any_size_and_pairs_from_python(compiled_engine, reducer, parts, odd):
    parts = [(FLOAT, pairs) for pairs in parts]
    parts[1:1] = [(None, [(0, 2**70), (1, 0.5)])] * odd
    reduced(compiled_engine, reducer, parts)


@on_devices
@given(parts=parts_of(USUAL))
def test_the_median_of_floats(engine, parts):
    assert is_columnar(reduced(engine, "median", [(FLOAT, pairs) for pairs in parts]))


def test_a_float_sum_beside_reducers_that_heed_order(compiled_engine):
    pairs = [(n % 3, n / 7) for n in range(99)]
    result = reduced(compiled_engine, IN_ORDER, [(FLOAT, [*pairs, (0, 1e300)]), (FLOAT, pairs)])
    assert [len(piece) for piece in result.pieces] == [2, 1]


def test_spreads_are_rounded_once(compiled_engine):
    pick = random.Random(0)
    pairs = [
        (key, float(pick.getrandbits(bits) << shift) + 2.0**-20 * (key % 2))
        for key in range(1500)
        for bits, shift in [(pick.randrange(1, 54), pick.randrange(12))] * pick.randrange(2, 6)
    ]
    assert is_columnar(reduced(compiled_engine, SPREADS, [(FLOAT, pairs)]))


@given(ints=parts_of(INTS), floats=parts_of(st.floats(0.1, 0.9) | st.just(1e300)))
def test_spreads_of_ints_and_floats_are_widened(compiled_engine, ints, floats):
    both = [(5, 2), (5, 4), *ints[0], *floats[0]]
    reduced(compiled_engine, SPREADS, [(INT, ints[-1]), (NUMBER, both), (FLOAT, floats[-1])])


def test_distinct_values_are_widened(compiled_engine):
    parts = [(INT, [(0, 1), (0, 2), (1, 1)]), (UnionOf((NONE, INT)), [(0, None), (0, 2)])]
    assert is_columnar(reduced(compiled_engine, "set", parts))
    reduced(compiled_engine, "set", [*parts, (NUMBER, [(0, 1.0), (2, 3), (2, 3.0)])])


def test_large_groups_are_sorted(compiled_engine):
    pick = np.random.default_rng(0)
    values = np.concatenate([pick.normal(size=9000), pick.integers(40, size=9000)])
    pairs = list(zip(pick.zipf(2, len(values)).tolist(), values.tolist(), strict=True))
    assert is_columnar(reduced(compiled_engine, RANKS, [(FLOAT, pairs)]))


def test_lists_export_and_sets_are_sets(compiled_engine):
    keys, values = np.array([0, 1, 0, 0]), np.array([1.0, 5.0, 3.0, 2.0])
    table = mr.map_reduce((keys, values), same, as_written(SPREADS), sort=True).to_arrow()
    tops = table["value"].combine_chunks().field(2)
    assert tops.equals(pa.array([[3.0, 2.0], [5.0]], pa.large_list(pa.float64())))
    sets = mr.map_reduce((keys, keys), same, "set", sort=True)
    assert sets.compute() == [(0, {0}), (1, {1})]
    assert sets.topk(1, key=0).compute() == [(1, {1})]
    with pytest.raises(TypeError, match="set values"):
        sets.to_arrow()


@pytest.fixture
def little_room(tiny_steps, monkeypatch):
    """For no more than 200 rows of one key."""
    monkeypatch.setattr(CpuDevice, "sizes", replace(CpuDevice.sizes, room=30_000))
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize(
    "reducer", [SPREADS, RANKS, IN_ORDER, ("nunique", "sum"), Top(70)], ids=str
)
@pytest.mark.parametrize(("keys", "hot"), [(1, 0), (300, 0), (300, 0.2), (40, 0.6)])
def test_state_in_many_runs(little_room, reducer, keys, hot):
    pick = random.Random(keys)
    numbers = [0 if pick.random() < hot else pick.randrange(keys) for _ in range(600)]
    pairs = [(n, pick.choice([1e-300, 2**70, *[pick.randrange(200) / 7] * 198])) for n in numbers]
    check(db.from_sequence(pairs, npartitions=3), pairs, same, reducer, split_out=2)


@pytest.mark.parametrize("reducer", [("nunique", "sum"), Top(70)], ids=str)
def test_the_state_does_not_grow_with_the_input(rows_at_finish, compiled_engine, reducer):
    numbers = np.arange(20_000)
    keys, values = numbers % 5, numbers % 200 * 1.0
    pairs = list(zip(keys.tolist(), values.tolist(), strict=True))
    check((keys, values), pairs, same, reducer)
    assert rows_at_finish[0] <= 5 * 70


def test_a_function_that_gives_up_beside_a_median(compiled_engine):
    reduced(compiled_engine, ("median", operator.mul), [(INT, [(0, 2**40), (0, 2**41), (1, 3)])])


def test_values_that_python_would_refuse_are_left_to_it():
    day = datetime.date(2020, 1, 1)
    for reducer, values, message in [("set", [[1], [2]], "unhashable"), ("var", [day], "date")]:
        pairs = db.from_sequence([(0, value) for value in values], npartitions=1)
        with pytest.raises(TypeError, match=message):
            pairs.map_reduce_gpu(same, reducer).compute()

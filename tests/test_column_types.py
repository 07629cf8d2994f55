"""Reducing and exporting unions, dates and containers, in runs whose types the tests choose."""

import datetime as dt
import math
import random
import zoneinfo
from operator import itemgetter

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dask_gpumr import reducers
from dask_gpumr.columns.arrow import struct
from dask_gpumr.columns.inference import joined, type_of
from dask_gpumr.columns.keys import equal_key, key_order
from dask_gpumr.columns.objects import from_objects
from dask_gpumr.columns.pairs import Pairs
from dask_gpumr.compiler import capture
from dask_gpumr.compiler.types import BOOL, FLOAT, INT, NONE, STR, TupleOf, UnionOf
from dask_gpumr.engines.job import Job
from dask_gpumr.graph import frames
from tests.conftest import on_devices
from tests.mappers import same
from tests.parts import check_parts, in_columns, is_columnar
from tests.test_columns import EAST, NOON, WEST, Point, values

NUMBER = UnionOf((INT, FLOAT))
ALL = ("sum", "mean", "min", "max")
INTS = st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1) | st.just(2**53 + 1)
NUMBERS = INTS | st.floats() | st.sampled_from([0.5, 2.0**53, 2.0**63, 1e-300])


def without_ties(pairs):
    """Of an int and a float that are equal, either may be an extreme."""
    return [
        (k, v)
        for k, v in pairs
        if type(v) is int or not any(type(w) is int and w == v for _, w in pairs)
    ]


@on_devices
@given(pairs=st.lists(st.tuples(st.integers(0, 3), NUMBERS), min_size=1, max_size=30))
def test_folds_of_ints_and_floats(engine, pairs):
    pairs = without_ties([(4, 1), *pairs])
    check_parts(engine, ALL, [((INT, NUMBER), pairs)])
    check_parts(engine, ALL, [((INT, NUMBER), pairs[::2]), (None, pairs[1::2])])


@on_devices
def test_ordinary_numbers_are_finished_on_the_device(engine):
    rng = random.Random(0)
    pairs = [(key, rng.randint(-99, 99) * 10**12) for key in range(40) for _ in range(50)]
    pairs += [(key, rng.uniform(-1, 1) * 10**14) for key in range(20, 60) for _ in range(20)]
    pairs += [(60, 2**53 + 1), (60, 2.0**53), (60, 0.5), (61, 5), (61, 0.0)]
    rng.shuffle(pairs)
    assert is_columnar(check_parts(engine, ALL, [((INT, NUMBER), pairs)]))
    edges = [(0, 2**63 - 1), (1, -(2**63)), (2, 2**63 - 1), (2, 1), (3, -(2**63)), (3, -1)]
    edges += [(4, math.inf), (5, -math.inf), (6, 1), (6, math.nan)]
    check_parts(engine, ALL, [((INT, NUMBER), edges)])


@on_devices
@given(pairs=st.lists(st.tuples(st.booleans(), NUMBERS.filter(math.isfinite)), min_size=1))
def test_numbers_within_tuples(engine, pairs):
    pairs = [(key, (number, at)) for at, (key, number) in enumerate(pairs)]
    check_parts(engine, ALL, [((BOOL, TupleOf((NUMBER, INT))), pairs)])


@pytest.mark.parametrize("reducer", ALL)
def test_which_folds_there_are(reducer):
    fold = reducers.resolve(reducer).fold
    assert fold(NUMBER).absorbs
    assert bool(fold(type_of([1.5]))) == (reducer in ("sum", "mean"))
    for value in (NOON, NOON.date(), NOON - NOON):
        assert (
            fold(type_of(value)).absorbs if reducer in ("min", "max") else not fold(type_of(value))
        )
    for some in ([1, None], [(1, 2), (1, None)], [1, "a"], [{"a": 1}], [(1,), (1, 2)]):
        assert fold(joined(some, is_key=False)) is None


@on_devices
def test_extremes_of_times(engine):
    times = [NOON + dt.timedelta(days=days, microseconds=days) for days in (-40_000, 3, -1, 900)]
    for some in (
        [time.date() for time in times],
        [time.replace(tzinfo=WEST) for time in times],
        [time - NOON for time in times],
    ):
        pairs = [(at % 2, value) for at, value in enumerate(some)]
        assert is_columnar(check_parts(engine, ("min", "max"), [((INT, type_of(some[0])), pairs)]))


@on_devices
@pytest.mark.parametrize("reducer", [ALL, "list"])
def test_narrower_runs_stay_in_columns(engine, reducer):
    long, optional = "a name of many bytes", UnionOf((NONE, STR))
    parts = [
        ((STR, INT), [(long, -7), ("a", 2**40), ("ints", -3)]),
        ((optional, NUMBER), [(None, 1), ("a", 0.25)]),
        ((STR, FLOAT), [(long, 1.5), ("floats", -2.5)]),
    ]
    assert is_columnar(check_parts(engine, reducer, parts))


@on_devices
def test_narrower_runs_keep_the_scales_of_their_sums(engine):
    parts = [
        ((BOOL, TupleOf((INT, FLOAT))), [(True, (2**62, 1e300))] * 5 + [(False, (-1, 1e-200))]),
        ((BOOL, TupleOf((NUMBER, FLOAT))), [(True, (3, 1.0)), (False, (1e100, 1e-200))]),
    ]
    check_parts(engine, "sum", parts)


@on_devices
def test_equal_keys_meet_whatever_holds_them(engine):
    moment = NOON.replace(tzinfo=EAST)
    held = [None, 1, moment, Point("a", NOON.date())]
    others = [moment.astimezone(WEST), 1.0]
    objects = [moment.astimezone(zoneinfo.ZoneInfo("UTC")), True, ("a", NOON.date()), None, "new"]
    parts = [
        ((joined(keys, is_key=True), INT) if keys is not objects else None, [(k, 1) for k in keys])
        for keys in (held, others, objects)
    ]
    check_parts(engine, "list", parts)


@pytest.mark.parametrize(
    ("held", "key", "is_equal"),
    [
        (NOON, pd.Timestamp(NOON), True),
        (NOON, NOON.replace(fold=1), True),
        (NOON.replace(tzinfo=EAST), pd.Timestamp(NOON.replace(tzinfo=EAST).astimezone(WEST)), True),
        (NOON.date(), type("Day", (dt.date,), {})(2020, 1, 1), True),
        (NOON, pd.Timestamp(NOON) + pd.Timedelta(1), False),
        (NOON, pd.NaT, False),
        (NOON, NOON.replace(tzinfo=dt.UTC), False),
        (NOON.replace(tzinfo=dt.UTC), NOON, False),
        (NOON.replace(tzinfo=WEST), dt.datetime.min.replace(tzinfo=EAST), False),
        (NOON.date(), NOON.replace(hour=0), False),
    ],
)
def test_equal_times(held, key, is_equal):
    found = equal_key(UnionOf((NONE, type_of(held))), key)
    assert repr(found) == repr(held) if is_equal else found is key


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (TypeError, ValueError) as error:
        return repr(error)


def frame(pairs):
    found = frames._frame(pairs, frames._Columns(frames._inferred([frames._type(pairs)], None)))
    return str(found.dtypes), repr(found.to_dict())


@settings(max_examples=150)
@given(st.lists(values, min_size=1, max_size=3), st.data())
@pytest.mark.parametrize("is_listed", [False, True])
def test_exports_depend_on_the_values_alone(is_listed, choices, data):
    kind = TupleOf((INT, joined([*choices, None], is_key=False)))
    pairs = list(enumerate(data.draw(st.lists(st.sampled_from([*choices, None]), min_size=1))))
    array = in_columns(pairs, kind)
    if is_listed:
        lists = pa.LargeListArray.from_arrays(range(len(pairs) + 1), array.field(1))
        array = struct([array.field(0), lists], len(pairs))
    columns = Pairs([array])
    objects = Pairs([list(columns)])

    def arrow(pairs):
        table = pairs.to_arrow()
        return table.schema, repr(table.to_pylist())

    assert outcome(arrow, columns) == outcome(arrow, objects)
    assert outcome(frame, columns) == outcome(frame, objects)


FIELDS = st.none() | st.integers(-2, 2) | st.sampled_from(["", "a", NOON, NOON.date()])
KEYS = st.none() | st.tuples(FIELDS) | st.tuples(FIELDS, FIELDS) | st.floats(allow_nan=False)


@settings(max_examples=100)
@given(
    st.lists(st.tuples(KEYS, st.sampled_from([-1, -0.5, 1, 1.0, 2**53 + 1, 2.0**53])), min_size=1)
)
def test_sorting_and_the_largest(pairs):
    kind = TupleOf((joined([key for key, _ in pairs], is_key=True), NUMBER))
    array, fits = from_objects(kind, list(dict(pairs).items()))
    columns = Pairs([array.filter(fits)])
    ordered = sorted(columns, key=lambda pair: key_order(pair[0]))
    assert list(Pairs([columns.sorted()])) == ordered
    rank = itemgetter(1)
    assert columns.largest(2, rank, 1) == sorted(ordered, key=rank, reverse=True)[:2]


@pytest.mark.parametrize("value", [NUMBER, TupleOf((NUMBER, INT))], ids=str)
def test_the_folds_of_numbers_compile_for_a_gpu(value, cubin):
    job = Job(capture(same), reducers.resolve(ALL), "cuda", strict=False, cache_dir=None)
    for source in job.layout(BOOL, value).later_sources:
        cubin(source, 75)

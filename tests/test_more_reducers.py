"""Spreads, choices among the values, and a reducer for each field."""

import datetime
import math
import operator
import pickle
import random
import statistics
from collections import namedtuple
from decimal import Decimal
from fractions import Fraction

import dask.bag as db
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.reducers import resolve
from tests.mappers import same
from tests.reference import PerField, Top, as_written, check, reduced, typed

CHOICES = ("var", "std", "median", "first", "last", "set", "nunique", Top(3))
Point = namedtuple("Point", "x y")


def run(pairs, reducer, parts=3):
    return check(db.from_sequence(pairs, npartitions=parts), pairs, same, reducer, strict=True)


def in_steps(reducer, *parts):
    """The result for a key whose values come in ``parts``, each from another process."""
    reducer = resolve(as_written(reducer))
    states = [pickle.loads(pickle.dumps(reducer.start(list(part)))) for part in parts if part]
    before = pickle.dumps(states)
    result = reducer.finish("key", reducer.merge([reducer.merge(states[:1]), *states[1:]]))
    assert pickle.dumps(states) == before
    return result


def floats(count):
    """A large mean, and under the last keys NaN, infinity, or just one value."""
    pick = random.Random(0)
    pairs = [(pick.randrange(5), 1e12 + pick.randrange(50) / 7) for _ in range(count)]
    return [(3, float("nan")), *pairs, (3, float("nan")), (4, math.inf), (5, 0.5)]


def test_every_engine_gives_cpythons_answer(engine):
    stats = run(floats(300), CHOICES)
    assert stats["replayed"] == (stats["records"] if engine == "python" else 0)
    run(floats(300), ("var", "set", Top(2)))  # These keep only distinct values.


def test_first_last_and_per_field_are_compiled(engine):
    values = [(n, f"a text that is longer than {n}", (n / 7, None)) for n in range(200)]
    pairs = [(n * n % 5, value) for n, value in enumerate(values)]
    reducer = "first", PerField([("sum", operator.xor), "last", PerField(["max", "first"])])
    run(pairs, reducer)
    explained = db.from_sequence(pairs).map_reduce_gpu(same, as_written(reducer)).explain()
    assert "first-sum-xor-last-max-first is compiled" in explained


def test_fields_whose_types_differ_between_partitions(compiled_engine):
    values = [(n, n) for n in range(40)] + [(n / 3 if n % 2 else n, 1) for n in range(40)]
    pairs = [(n % 3, value) for n, value in enumerate([*values, (1e300, 2**70)])]
    run(pairs, PerField(["mean", "sum"]), parts=2)


NUMBERS = st.floats() | st.floats(1e9, 1e9 + 1) | st.integers() | st.integers(-3, 3)


@pytest.mark.parametrize("values", [st.floats(), st.floats(-9, 9), st.integers(), NUMBERS])
@given(data=st.data())
def test_any_split_of_the_values_gives_the_same_bits(values, data):
    parts = data.draw(st.lists(st.lists(values, min_size=1, max_size=12), min_size=1, max_size=4))
    whole = [value for part in parts for value in part]
    for reducer in CHOICES:
        found, want = in_steps(reducer, *parts), reduced(reducer, whole)
        assert found == want or typed(found) == typed(want), reducer


@pytest.mark.parametrize("count", [257, 1000])
@pytest.mark.parametrize("scale", [1, 0.1, 2**62])
def test_large_groups(count, scale):
    values = [n * scale for n in random.Random(0).choices(range(-999, 999), k=count)]
    assert typed(in_steps(CHOICES, values)) == typed(reduced(CHOICES, values))


@pytest.mark.parametrize(
    ("values", "var", "std"),
    [
        ([2**80, 2**80 + 2, 2**80 + 4], 4.0, 2.0),
        ([-1e200, 0.0, 1e200], math.inf, 1e200),
        ([-1e-200, 0.0, 1e-200], 0.0, 1e-200),
        ([0.1] * 9, 0.0, 0.0),
        ([True, 3, 5.0], 4.0, 2.0),
        ([Fraction(1, 3), 1, Fraction(5, 3)], Fraction(4, 9), 2 / 3),
        ([Decimal("0.5"), 1, Decimal("1.5")], Decimal("0.25"), Decimal("0.5")),
        ([7], math.nan, math.nan),
        ([1.0, math.inf], math.nan, math.nan),
    ],
)
def test_spreads_at_the_edges(values, var, std):
    assert typed(in_steps(("var", "std"), values[:1], values[1:])) == typed((var, std))


def test_equal_values_are_one_and_so_are_nans():
    nans = [float("nan"), (1, float("nan")), Point(1, float("nan"))]
    distinct, count = in_steps((set, "nunique"), [1, 0.0, *nans], [1.0, True, -0.0, "a", *nans])
    assert distinct == {1, 0, "a", math.nan, (1, math.nan)}
    assert count == 5


def test_nan_in_a_tuple_ranks_greatest():
    values = [(math.nan, "a"), (1.0, "b"), (math.inf, "c")]
    found = in_steps(("median", Top(2)), values)
    assert typed(found) == typed((values[2], [values[0], values[2]]))


def test_values_that_are_no_numbers():
    days = [datetime.timedelta(n) for n in (4, 1, 2, 9)]
    assert in_steps("median", days) == statistics.median(days)
    assert in_steps(("median", Top(0), Top(9)), "ca", "b") == ("b", [], ["c", "b", "a"])
    assert in_steps(("first", "last"), [None, 1], [[2]]) == (None, [2])


def test_fields_of_lists_and_array_rows():
    rows = [[1, np.float32(0.5)], np.array([2, 3]), Point(4, 5), np.ones(1, "i1,f4")[0]]
    assert typed(in_steps(PerField(["sum", list]), rows)) == typed((8, [0.5, 3, 5, 1.0]))


@pytest.mark.parametrize(
    ("reducer", "values", "error", "message"),
    [
        ("var", [(1, 2)], TypeError, "not a tuple.*per_field"),
        ("std", [0.5, Decimal(1)], TypeError, "cannot mix"),
        ("set", [[1]], TypeError, "unhashable"),
        (PerField(["count"] * 2), ["ab"], TypeError, "tuples, lists or array rows.*'ab'"),
        (PerField(["count"] * 2), [(1, 2), (1, 2, 3)], ValueError, r"has 2.*\(1, 2, 3\) has 3"),
    ],
)
def test_values_that_do_not_suit_name_their_key(reducer, values, error, message):
    pairs = db.from_sequence([("the key", value) for value in values], npartitions=1)
    with pytest.raises(error, match=message) as caught:
        pairs.map_reduce_gpu(same, as_written(reducer), engine="python").compute()
    assert "'the key'" in caught.value.__notes__[-1]


def test_bad_arguments_are_refused_at_the_call():
    with pytest.raises(ValueError, match="cannot be -1"):
        mr.top(-1)
    with pytest.raises(TypeError, match="whole number"):
        mr.top(2.0)
    with pytest.raises(TypeError, match="one reducer for each field"):
        mr.per_field()
    with pytest.raises(ValueError, match="unknown reducer"):
        mr.per_field("sum", "avg")
    reducer = mr.per_field(mr.per_group(lambda key, values: 0))
    with pytest.raises(mr.NotCompilable, match="per_group"):
        db.from_sequence([(0, (1,))]).map_reduce_gpu(same, reducer, strict=True)


@pytest.mark.parametrize("add", [operator.add, lambda a, b: a + b])
def test_adding_two_values_is_not_sum(add):
    assert in_steps(add, [(1, 2)], [(3, 4)]) == (1, 2, 3, 4)
    assert in_steps(add, [1e16, 1.0, -1e16]) == 0.0

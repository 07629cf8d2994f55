import datetime
import math
import operator
import random
import time
import warnings
from collections import Counter, deque
from decimal import Decimal
from fractions import Fraction

import dask.bag as db
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from tests.mappers import same
from tests.reference import check, typed

TEXTS = st.one_of(st.text(max_size=30), st.sampled_from(["", "a" * 12, "a" * 13, "a" * 12 + "b"]))
INTS = st.one_of(st.integers(-3, 3), st.integers(-(2**63), 2**63 - 1))
FEW = st.integers(0, 4)
PARTS = st.integers(1, 4)


def run(pairs, reducer, parts=1, **options):
    return check(db.from_sequence(pairs, npartitions=parts), pairs, same, reducer, **options)


def answer(pairs, reducer, parts=1):
    return db.from_sequence(pairs, npartitions=parts).map_reduce_gpu(same, reducer).compute()


def pairs_of(keys, values):
    return st.lists(st.tuples(keys, values), min_size=1, max_size=60)


@pytest.mark.parametrize(
    ("reducer", "values"),
    [
        (("sum", "mean", "count", "min", "max"), INTS),
        (("sum", "mean", "count", "min", "max"), st.floats()),
        (("sum", "min", "max"), st.booleans()),
        (("sum", "mean"), st.tuples(INTS, st.floats(-1e9, 1e9), st.floats(width=32))),
        (("min", "max"), st.tuples(FEW, TEXTS)),
        ("list", st.tuples(TEXTS, st.floats(), st.none(), st.binary())),
        (("list", "count"), INTS),
        (None, TEXTS),
    ],
    ids=lambda item: str(item)[:30],
)
@given(data=st.data(), parts=PARTS)
def test_reducers_match_cpython(engine, reducer, values, data, parts):
    stats = run(data.draw(pairs_of(FEW, values)), reducer, parts, strict=True)
    assert stats["engines"] == {engine}
    assert stats["replayed"] == (stats["records"] if engine == "python" else 0)


@pytest.mark.parametrize(
    "keys",
    [
        TEXTS,
        INTS,
        st.tuples(st.binary(), st.none(), st.floats(0, 2), st.tuples(TEXTS, st.booleans())),
    ],
    ids=["str", "int", "tuple"],
)
@given(data=st.data(), parts=PARTS)
def test_keys_are_compared_in_full(engine, keys, data, parts):
    pool = data.draw(st.lists(keys, min_size=1, max_size=40))
    run(data.draw(pairs_of(st.sampled_from(pool), FEW)), "sum", parts, strict=True)


@pytest.mark.parametrize("reducer", ["sum", "list", None])
@given(
    pairs=pairs_of(
        st.sampled_from([0, 1, 1.0, True, 2**70]), INTS | st.just(2**70) | st.floats(0, 9)
    ),
    parts=PARTS,
)
def test_pairs_that_fit_no_column(engine, reducer, pairs, parts):
    run([(1, 1)] * 40 + pairs + [(0, 2)] * 40, reducer, parts)


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 255, 256, 257, 4097])
@pytest.mark.parametrize("keys", [1, 3, 300])
def test_order_survives_every_tile_boundary(engine, count, keys):
    def compose(f, g):  # Of the maps x -> a * x + b, which does not commute.
        return f[0] * g[0] % 1009, (f[1] * g[0] + g[1]) % 1009

    pick = random.Random(count).randrange
    pairs = [(pick(keys), (1 + pick(1008), pick(1009))) for _ in range(count)]
    run(pairs, compose, 2, strict=True)


@pytest.mark.parametrize(
    ("values", "total"),
    [
        ([1e16, 1.0, -1e16], 1.0),
        ([1e16, 1, -1e16], 1.0),
        ([2**63 - 1] * 2, 18446744073709551614),
        ([-(2**63)] * 3, -3 * 2**63),
        ([1e308, 1e308, -1e308], 1e308),
        ([1e308, 1e308], math.inf),
        ([math.inf, -math.inf, 1.0], math.nan),
        ([5e-324, 5e-324, 1e300, -1e300], 1e-323),
        ([2.0**53, 1.0, 2.0**-80], 2.0**53 + 2),
        ([2.0**53, 1.0], 2.0**53),
        ([0.1] * 10, 1.0),
        ([True, True], 2),
    ],
)
@pytest.mark.parametrize("parts", [1, 3])
def test_sums_are_exact(engine, values, total, parts):
    assert typed(answer([("k", v) for v in values], "sum", parts)) == typed([("k", total)])


@pytest.mark.parametrize("parts", [1, 4])
def test_equal_keys_of_different_types_are_one(engine, parts):
    assert answer([(key, 1) for key in (0.0, -0.0, 0, False)], "count", parts) == [(0, 4)]


def test_all_nan_keys_are_one_group(engine):
    nans = np.full(3000, 0x7FF8_0000_0000_0000) + np.arange(3000)
    result = mr.map_reduce(nans.view(float), lambda x: (x, 1)).compute()
    assert typed(result) == typed([(math.nan, 3000)])
    pairs = [((float("nan"), "a"), value) for value in (1, 2**70, 3, 4)]
    assert typed(answer(pairs, "count", 2)) == typed([((math.nan, "a"), 4)])


def test_a_million_nan_keys_take_linear_time(compiled_engine):
    nans = np.full(10**6, 0x7FF8_0000_0000_0000) + np.arange(10**6)
    result = mr.map_reduce(nans.view(float), lambda x: (x, 1)).compute()
    assert typed(result) == typed([(math.nan, 10**6)])


def test_no_number_of_keys_is_a_cliff(compiled_engine):
    pick, count = np.random.default_rng(0), 500_000
    spreads = [pick.integers(keys, size=count) for keys in (1, 2, 128, 129, 100_000)]

    def seconds(keys):
        start = time.process_time()
        table = mr.map_reduce((keys, keys), same, "count").to_arrow().sort_by("key")
        elapsed = time.process_time() - start
        np.testing.assert_array_equal(table["value"], np.unique(keys, return_counts=True)[1])
        return elapsed

    # The bound is wide, since machines are shared. Python, or a quadratic step, is far beyond it.
    times = [min(seconds(keys), seconds(keys)) for keys in (*spreads, pick.zipf(1.2, count))]
    assert max(times) < 25 * min(times)


def test_nan_in_a_tuple_compares_greatest(engine):
    pairs = [(0, (x, "s")) for x in (1.0, math.nan, math.inf)]
    assert typed(answer(pairs, ("min", "max"))) == typed([(0, ((1.0, "s"), (math.nan, "s")))])


@pytest.mark.parametrize("parts", [1, 7])
def test_a_function_that_overflows_is_still_exact(engine, parts):
    assert answer([(0, n) for n in range(1, 100)], operator.mul, parts) == [(0, math.factorial(99))]


def test_functions_may_keep_or_cut_strings(engine):
    pairs = [(n % 3, f"{n % 7} a string that is long" + "!" * (n % 5)) for n in range(200)]
    limit = 20
    run(pairs, (lambda a, b: a if len(a) >= len(b) else b, lambda a, b: b[:limit]), 3, strict=True)


def test_a_list_keeps_the_same_objects_in_order(engine):
    values = [1, 2.5, None, "a", b"a", 2**70, "\ud83d"] + [7] * 9
    run([("k", value) for value in values], "list")


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
@pytest.mark.parametrize("join", [operator.add, operator.iadd])
def test_joining_lists_changes_no_input(engine, join):
    pairs = [(0, [n]) for n in range(50_000)]
    assert answer(pairs, join, 3) == [(0, list(range(50_000)))]
    assert pairs == [(0, [n]) for n in range(50_000)]


def test_joining_many_lists_takes_linear_time():
    def single(n):
        return 0, [n]

    result = db.range(250_000, npartitions=1).map_reduce_gpu(single, operator.add, engine="python")
    start = time.process_time()
    assert result.compute(scheduler="sync") == [(0, list(range(250_000)))]
    assert time.process_time() - start < 20  # Joining from the left would copy 3e10 items.


def test_a_function_that_cannot_compile_still_gets_a_compiled_map(engine):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        stats = run([(n % 2, str(n)) for n in range(99)], lambda a, b: "".join([a, *b]), 3)
    assert len(caught) == (engine != "python")
    assert stats["engines"] == {engine}


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
def test_values_of_other_types(engine):
    rows = [("a", [1, 0.5]), ("a", np.array([2, 3])), ("a", (np.int8(127), np.float32(0.25)))]
    assert typed(answer(rows, "sum")) == typed([("a", (130, 3.75))])
    assert answer([(0, Decimal("0.1"))] * 3, "sum", 2) == [(0, Decimal("0.3"))]
    assert answer([(0, Counter(word)) for word in ("ab", "bc")], operator.add) == [
        (0, Counter("abbc"))
    ]


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
@pytest.mark.parametrize(
    ("values", "total"),
    [
        ([1e16, 1 + 1e16j, -1e16, 1j, -1e16j], 1 + 1j),
        ([1e16, Fraction(1, 3), -1e16], 1 / 3),
        ([Fraction(1, 3), 1], Fraction(4, 3)),
        ([datetime.timedelta(1)] * 3, datetime.timedelta(3)),
        ([np.array(1e16), 1, np.array(-1e16)], 1.0),
        (list(np.ones(3, "i1,f4")), (3, 3.0)),
        ([1e300, 1e150, 1.0, 1e-150, -1e300, -1e150, -1.0], 1e-150),
    ],
)
@pytest.mark.parametrize("parts", [1, 3])
def test_other_numbers_add_exactly(engine, values, total, parts):
    assert typed(answer([(0, v) for v in values], "sum", parts)) == typed([(0, total)])


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
def test_values_keep_their_class_and_numpy_numbers_do_not(engine):
    assert typed(answer([(0, time.gmtime(0))], "list")) == typed([(0, [time.gmtime(0)])])
    reducers = np.maximum, mr.per_group(lambda key, values: np.mean(values))
    assert typed(answer([(0, 2), (0, 3)], reducers)) == typed([(0, (3, 2.5))])


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
def test_a_function_may_update_either_argument_at_any_depth(engine):
    def join(a, b):
        a["items"] += b["items"]
        b["items"].clear()
        return a

    held = [{"items": deque([n])} for n in range(9)]
    result = db.from_sequence(range(9), npartitions=2).map_reduce_gpu(lambda n: (0, held[n]), join)
    assert result.compute() == result.compute() == [(0, {"items": deque(range(9))})]


def test_builtins_name_reducers(engine):
    assert answer([(0, 2), (0, 5)], (sum, len, min, max, list)) == [(0, (7, 2, 2, 5, [2, 5]))]


def test_per_group_sees_the_key_and_all_values_in_order(engine):
    def differences(key, values):
        yield key
        yield from map(operator.sub, values[1:], values)

    pairs = [(n % 2, n * n) for n in range(6)]
    assert dict(answer(pairs, mr.per_group(differences), 3)) == {0: [0, 4, 12], 1: [1, 8, 16]}


@pytest.mark.parametrize("parts", [1, 6])
@pytest.mark.parametrize("reducer", [lambda a, b: a - b, lambda a, b: (a + b) / 2])
def test_a_function_that_is_not_associative_is_refused(engine, reducer, parts):
    with pytest.raises(ValueError, match=r"not associative.*per_group"):
        answer([(0, float(n * n)) for n in range(1, 7)], reducer, parts)


def test_rounding_is_not_taken_for_a_lack_of_associativity(engine):
    assert answer([(0, x) for x in (1e16, 1.0, -1e16)], operator.add)[0][1] in (0.0, 1.0)


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
def test_functions_that_only_seem_not_to_be_associative(engine):
    ((_, product),) = answer([(0, Decimal(n) / 7) for n in range(1, 30)], operator.mul, 2)
    assert float(product) == pytest.approx(math.factorial(29) / 7**29)
    lists = [(0, [8 * n * n, 64 * n]) for n in range(9)]
    ((_, union),) = answer(lists, lambda a, b: list(set(a + b)), 2)
    assert sorted(union) == sorted({n for _, pair in lists for n in pair})


def test_the_spot_check_tries_more_than_one_trio(engine):
    with pytest.raises(ValueError, match="not associative"):
        answer([(0, x) for x in (1.0, 9.0, 1.0, 5.0, 1.0)], lambda a, b: (a + b) / 2)


def test_other_kinds_of_function_are_refused_at_the_call():
    def generator(a, b):
        yield a

    for reducer in (generator, lambda key, counts: 0, lambda k, v: 0, lambda values: 0, np.sum):
        with pytest.raises(TypeError, match="per_group"):
            db.from_sequence([(0, 1)]).map_reduce_gpu(same, reducer)
    with pytest.raises(TypeError, match=r"\(key, values\)"):
        mr.per_group(lambda values: 0)


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (["a", "b"], TypeError, "unsupported operand"),
        ([(1, 2), (1, 2, 3)], ValueError, "lengths"),
        ([(1, 2), 3], TypeError, "cannot add 3"),
    ],
)
def test_values_that_cannot_be_added_name_their_key(engine, values, error, message):
    with pytest.raises(error, match=message) as caught:
        answer([("the key", value) for value in values], "sum")
    assert "'the key'" in caught.value.__notes__[-1]

"""The functions of `per_group` give CPython's results, compiled where they fit the subset."""

import json
import math
import pickle
from collections import Counter, namedtuple
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone

import cloudpickle
import dask.bag as db
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.compiler import capture
from dask_gpumr.compiler.types import FLOAT, INT, STR, TupleOf
from dask_gpumr.engines.device import Overrun
from dask_gpumr.engines.job import Job
from dask_gpumr.engines.launches import Launches
from dask_gpumr.reducers import PerGroup
from tests.mappers import same
from tests.reference import expected, typed

Span = namedtuple("Span", "first last")
WEIGHTS = np.arange(5.0)
KEYS = st.sampled_from(["", "a", "é", "a key that lies in the heap"])
few = settings(max_examples=8)


@pytest.fixture
def left(monkeypatch):
    """The keys whose groups CPython has finished."""
    keys, finish = [], PerGroup.finish

    def noting(self, key, state):
        keys.append(key)
        return finish(self, key, state)

    monkeypatch.setattr(PerGroup, "finish", noting)
    return keys


def grouped(pairs, function, parts=2, **options):
    return db.from_sequence(pairs, npartitions=parts).map_reduce_gpu(
        same, mr.per_group(function), **options
    )


def check(pairs, function, **options):
    found = grouped(pairs, function, **options).compute()
    results = {key: function(key, values) for key, values in expected(pairs, same, "list").items()}
    want = {key: [*x] if isinstance(x, Iterator) else x for key, x in results.items()}
    assert len(found) == len(want)
    assert typed(dict(found)) == typed(want)


def summary(key, values):
    ranked, middle = sorted(values), len(values) // 2
    return (
        {"total": sum(values), "range": max(values) - min(values), "kinds": len(set(values))},
        ranked[middle] if len(values) % 2 else (ranked[middle - 1] + ranked[middle]) / 2,
        ranked[:3] if len(values) > 1 else None,
        Span(values[0], values[-1]),
        [key.upper(), values[1:-1][1:], values[::-2], values[5:2], values[-99:99]],
        [(b - a, [a] * (a % 3)) for a, b in zip(values, values[1:])],  # noqa: B905, RUF007
    )


@few
@given(st.lists(st.tuples(KEYS, st.integers(-9, 9)), min_size=1, max_size=40))
def test_values_are_a_list_and_results_hold_lists(engine, left, pairs):
    check(pairs, summary, strict=True)
    assert bool(left) == (engine == "python")


def sessions(user, times):
    times.sort()
    session = [times[0]]
    yield session  # It grows after this.
    for time in times[1:]:
        if time - session[-1] > timedelta(hours=2):
            session = []
            yield session
        session.append(time)


@few
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 30)), min_size=1, max_size=30))
def test_values_and_what_is_yielded_can_be_changed(compiled_engine, left, hours):
    start = datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=2)))
    check([(user, start + timedelta(hours=n)) for user, n in hours], sessions, strict=True)
    assert not left


def join(key, rows):
    names = [text for side, text in rows if side]
    for side, text in rows:
        if not side:
            for name in names:
                yield name, text
    if len(names) > 1:
        yield key, ", ".join(sorted(names[:3]))


@few
@given(st.lists(st.tuples(KEYS, st.tuples(st.booleans(), KEYS)), min_size=1, max_size=20))
@example([("a", (False, "no partner"))])
def test_a_join_gives_the_list_of_what_it_yields(engine, left, pairs):
    check(pairs, join, strict=True, split_out=2)
    assert bool(left) == (engine == "python")


def test_much_output_is_made_in_pieces(engine, left):
    pairs = [(f"{n % 12}", (n % 24 < 12, f"row {n}")) for n in range(12 * 32)]
    pairs += [("wide", (n % 2 == 0, "a")) for n in range(120)]
    check(pairs, join, parts=1)
    assert engine == "python" or left in ([], ["wide"])  # The emulator has no room for that.


def risky(key, values):
    """Each key but 0 has its own way to be given up."""
    count = 0
    while key == 1 and count < 2**21:
        count += 1
    return [count, *(100 // value * value**2 for value in values)]


def test_cpython_takes_the_groups_that_are_given_up(engine, left):
    pairs = [(0, 3), (1, 3), (2, 2**40), (2, -(2**40)), (3, 1), (0, 5), (3, 2**70)]
    check(pairs, risky, parts=len(pairs))
    assert sorted(left) == [0, 1, 2, 3][engine != "python" :]


@pytest.mark.parametrize("split_out", [1, 2])
def test_a_warning_if_cpython_takes_many_values(compiled_engine, split_out):
    def pairs(large):
        return [(n % 300 * 2, 2**40 if n < large else 3) for n in range(24_000)]

    check(pairs(1), risky, split_out=split_out)
    message = rf"test_per_group.py:{risky.__code__.co_firstlineno}: CPython took groups with"
    with pytest.warns(mr.FallbackWarning, match=message) as caught:
        check(pairs(30), risky, split_out=split_out)
    assert len(caught) == 1
    check(pairs(30), risky, split_out=split_out, engine="python")


@pytest.mark.parametrize("function", [lambda key, values: set(values), risky])
def test_no_partition_hides_why_code_does_not_compile(compiled_engine, function):
    mapper = (lambda pair: print(end="") or pair) if function is risky else same
    pairs = db.from_sequence([(n % 300, 3) for n in range(36_000)], npartitions=2)
    with pytest.warns(mr.FallbackWarning, match="runs in CPython"):
        pairs.map_reduce_gpu(mapper, mr.per_group(function), split_out=3).compute(scheduler="sync")


def test_an_error_names_its_key(engine):
    with pytest.raises(ZeroDivisionError) as caught:
        grouped([(0, 3), (7, 0)], risky).compute()
    assert caught.value.__notes__ == ["while reducing the values of the key 7"]


def test_launches_that_take_too_long_are_divided(compiled_engine, left, monkeypatch):
    inputs = Launches.inputs

    @contextmanager
    def impatient(self, records, count):
        with inputs(self, records, count) as arguments:
            yield arguments
        if records.reader == "GroupReader" and count > 5:
            raise Overrun(4)

    monkeypatch.setattr(Launches, "inputs", impatient)
    check([(2 * n, n % 7 + 1) for n in range(99)] + [(99, 2**40), (99, -(2**40))], risky)
    assert left == [99]


def distinct(key, values):
    return len({value / 2 for value in values}), sum(values)


def test_many_groups_share_the_arenas(engine, left):
    numbers = np.arange(6000)
    result = mr.map_reduce(numbers, lambda n: (int(n) % 60, int(n) / 4), mr.per_group(distinct))
    assert dict(result) == {key: (100, sum(range(key, 6000, 60)) / 4) for key in range(60)}
    assert bool(left) == (engine == "python")


def test_results_stay_in_columns(compiled_engine):
    totals = grouped([(n % 3, n / 2) for n in range(9)], distinct, sort=True)
    assert "reducer  distinct is compiled" in totals.explain()
    assert totals.to_arrow().column("value").to_pylist()[0] == {"0": 3, "1": 4.5}
    chained = totals.map_reduce_gpu(lambda pair: (0, pair[1][1]), "sum", strict=True)
    assert chained.compute() == [(0, 18.0)]
    lists = grouped([(0, 3), (1, 3), (2, 50)], risky, sort=True).to_arrow()
    assert lists.column("value").to_pylist() == [[0, 297], [2**21, 297], [0, 5000]]


def test_each_job_sees_its_own_captured_values(compiled_engine, left):
    for limit in 2, 5:

        def large(key, values, limit=limit):
            return [value for value in values if value > limit]

        check([(n % 2, n) for n in range(9)], large, strict=True)
    assert not left


def program_of(function, key, value):
    job = Job(capture(same), mr.per_group(function), "cpu", False, None)
    job = pickle.loads(cloudpickle.dumps(job))
    return job.group_program(job.layout(key, value))


@pytest.mark.parametrize(
    ("function", "result"),
    [
        (lambda key, values: sum(values), "float | int"),
        (lambda key, values: values, "list[float]"),
        (lambda key, values: [key, len(values)], "list[str, int]"),
        (lambda key, values: map(math.floor, values), "list[int]"),
        (lambda key, values: (WEIGHTS[int(x)] for x in values), "list[float]"),
        (lambda key, values: Counter(values).most_common(2), "list[tuple[float, int]]"),
    ],
)
def test_the_code_tells_the_type(function, result):
    assert str(program_of(function, STR, FLOAT).mapper.result) == result


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda key, values: print(end=""), "print"),
        (lambda key, values: set(values), "a result of type set"),
        (lambda key, values: tuple(values), "a result of type tuple"),
        (lambda key, values: json.loads(str(key)), "only the data tells"),
        (lambda key, values: [WEIGHTS[x] for x in values], "holds a NumPy number"),
    ],
)
def test_what_does_not_compile_runs_in_cpython(compiled_engine, function, reason):
    pairs = [(0, 1), (1, 2), (0, 3)]
    message = rf"(?s)test_per_group.py:{function.__code__.co_firstlineno}: .*{reason}"
    with pytest.warns(mr.FallbackWarning, match=message) as caught:
        check(pairs, function)
    assert len(caught) == 1
    with pytest.raises(mr.NotCompilable, match=message):
        grouped(pairs, function, strict=True).compute()
    assert "reducer  lambda is not compiled" in grouped(pairs, function, engine="python").explain()


def test_nvrtc_compiles_the_kernels(cubin):
    program = program_of(join, STR, TupleOf((INT, STR)))
    cubin(program.source("GroupReader", "map.cuh"))

"""The contract in plain CPython, with none of the package's code."""

import functools
import math
import statistics
from fractions import Fraction

import dask


def pairs_of(records, mapper):
    for record in records:
        returned = mapper(record)
        yield from [returned] if isinstance(returned, tuple) and returned else returned or ()


def exact_sum(values):
    if isinstance(values[0], tuple | list):
        return tuple(map(exact_sum, zip(*values, strict=True)))
    if not any(isinstance(value, float) for value in values):
        return sum(values)
    if odd := [value for value in values if isinstance(value, float) and not math.isfinite(value)]:
        return sum(odd)
    total = sum(map(Fraction, values))
    try:
        return float(total)
    except OverflowError:
        return math.inf if total > 0 else -math.inf


def mean(values):
    total = exact_sum(values)
    return (
        tuple(t / len(values) for t in total) if isinstance(total, tuple) else total / len(values)
    )


def extreme(pick):
    return lambda values: math.nan if any(v != v for v in values) else pick(values)


def spread(measure):
    def of(values):
        if len(values) < 2 or any(isinstance(v, float) and not math.isfinite(v) for v in values):
            return math.nan
        try:
            return float(measure(values))
        except OverflowError:
            return math.inf

    return of


def distinct(values):
    return {math.nan if value != value else value for value in values}


def top(k, values):
    others = sorted((value for value in values if value == value), reverse=True)
    return ([math.nan] * (len(values) - len(others)) + others)[:k]


NAMED = {
    "sum": exact_sum,
    "mean": mean,
    "count": len,
    "min": extreme(min),
    "max": extreme(max),
    "var": spread(statistics.variance),
    "std": spread(statistics.stdev),
    "median": extreme(statistics.median),
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "list": list,
    "set": distinct,
    "nunique": lambda values: len(distinct(values)),
}


class Top(int):
    """Stands for `mr.top`."""


class PerField(list):
    """Stands for `mr.per_field`."""


def as_written(reducer):
    import dask_gpumr as mr

    if isinstance(reducer, PerField):
        return mr.per_field(*map(as_written, reducer))
    if isinstance(reducer, tuple):
        return tuple(map(as_written, reducer))
    return mr.top(reducer) if isinstance(reducer, Top) else reducer


def reduced(reducer, values):
    if isinstance(reducer, Top):
        return top(reducer, values)
    if isinstance(reducer, PerField):
        return tuple(reduced(part, [v[at] for v in values]) for at, part in enumerate(reducer))
    if isinstance(reducer, tuple):
        return tuple(reduced(part, values) for part in reducer)
    return NAMED[reducer](values) if isinstance(reducer, str) else functools.reduce(reducer, values)


def expected(records, mapper, reducer):
    pairs = [tuple(pair) for pair in pairs_of(records, mapper)]
    if reducer is None:
        return pairs
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return {key: reduced(reducer, values) for key, values in groups.items()}


def typed(value):
    """Equal only for equal values of the same types. NaN equals NaN, and 0.0 equals -0.0."""
    if isinstance(value, tuple | list):
        return type(value), [*map(typed, value)]
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    return type(value), "nan" if value != value else value


def check(collection, records, mapper, reducer="sum", **options):
    """Assert that a job gives CPython's answer, and return its stats."""
    from dask_gpumr import map_reduce

    result = map_reduce(collection, mapper, as_written(reducer), **options)
    pairs, stats = dask.compute(result, result.stats())
    want = expected(records, mapper, reducer)
    assert len(pairs) == len(want)
    assert typed(pairs if reducer is None else dict(pairs)) == typed(want)
    assert stats["records"] == len(records)
    return stats

"""Runs many functions over many inputs as one job, and compares each result with CPython's.

An ordinary job ends at the first exception, and hides giving up behind replay. So the mapper here
calls ``observe``, which is added to the compiler's table: compiled, it emits the function's result
with its types; replayed, it emits nothing. The records that are missing are those given up.
"""

import linecache
import math
import warnings
from collections import defaultdict
from functools import partial
from itertools import chain, count

import dask.bag
import numpy as np
from hypothesis import HealthCheck, Phase, given, settings

import dask_gpumr as mr
from dask_gpumr.compiler import cases, comparison, ir, iteration, mappings, registry, values
from dask_gpumr.compiler.arithmetic import as_item, convert, number_of
from dask_gpumr.compiler.custom import class_of
from dask_gpumr.compiler.freezing.reflection import MOST_ITEMS
from dask_gpumr.compiler.types import BYTES, FLOAT, INT, STR
from dask_gpumr.errors import FallbackWarning
from tests.compiler import sanitized

_serial = count()
_CONTAINERS = list, tuple, dict, set, frozenset
_DEEPEST_DYNAMIC = 2  # Of containers that are reported from within a value such as JSON.


def run(collection, mapper, reducer=None):
    """The pairs of a job that must compile, and how many records it replayed."""
    if isinstance(collection, list):
        collection = dask.bag.from_sequence(collection, npartitions=1)
    with warnings.catch_warnings(action="ignore", category=FallbackWarning):
        result = mr.map_reduce(collection, mapper, reducer, strict=True)
        pairs, stats = dask.compute(result, result.stats())
    return list(pairs), stats["replayed"]


def define(source, **namespace):
    """The variables of a module with this source."""
    filename = f"<generated {next(_serial)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    namespace = {"__name__": "generated", "math": math, **namespace}
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        exec(compile(source, filename, "exec"), namespace)
    return namespace


def lambdas(parameters, expressions, **namespace):
    lines = "".join(f"    lambda {parameters}: ({expression}),\n" for expression in expressions)
    return define(f"functions = [\n{lines}]\n", **namespace)["functions"]


def catching(parameters, expressions, errors=("TypeError", "ValueError", "LookupError"), **names):
    """Like `lambdas`, for functions that return the name of what they catch."""
    handlers = "".join(f"    except {error}:\n        return {error!r}\n" for error in errors)
    source = "".join(
        f"def f{at}({parameters}):\n    try:\n        return {expression}\n{handlers}"
        for at, expression in enumerate(expressions)
    )
    defined = define(source, **names)
    return [defined[f"f{at}"] for at in range(len(expressions))]


def examples(strategy, number):
    """Hypothesis's examples as a list, the same at each run, so that one job can take them all."""
    found = []

    @settings(
        max_examples=number,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def collect(example):
        found.append(example)

    collect()
    return found


class observe:  # A class, because a captured function would be a copy that the table lacks.
    def __new__(cls, functions, record):
        return None


@registry.implements(observe, whole=True)
def _observe(b, functions, record):
    number, case, *arguments = record.items
    if sanitized.IS_ACTIVE:
        arguments = [_isolated(b, argument, number) for argument in arguments]
    blank = values.ZERO, values.constant(0.0), values.constant("")

    def loop(emit):
        def leaf(name, whole=blank[0], real=blank[1], text=blank[2]):
            fields = values.Items(tuple, (values.constant(name), whole, real, text))
            emit(values.Items(tuple, (number, fields)))

        def report(value, depth=0):
            kind = number_of(values.usable(value))
            python = class_of(value) or object
            inner = partial(report, depth=depth + cases.is_dynamic(value))
            if cases.is_mixed(value):
                cases.split(b, value, inner)
            elif issubclass(python, _CONTAINERS):
                leaf(python.__name__)
                if depth > _DEEPEST_DYNAMIC:
                    b.give_up()
                if issubclass(python, dict):
                    mappings.each_item(b, value, lambda key, item: (inner(key), inner(item)))
                else:
                    iteration.each(b, value, inner)
                leaf("end")
            elif kind and kind.dtype.kind == "f":
                leaf(values.describe(value), real=convert(b, value, FLOAT))
            elif kind:
                leaf(values.describe(value), whole=convert(b, as_item(b, value), INT))
            elif value.type == STR:
                leaf("str", text=value)
            else:
                leaf(values.describe(value))
                if iteration.item_type(value):
                    iteration.each(b, value, report)

        for index, function in enumerate(functions.items):
            chosen = comparison.holds(b, comparison.EQUAL, case, values.constant(index))
            call = values.Invocation(arguments, then=report)
            b.fork(chosen, partial(function.invoke, call))

    return iteration.iterator(b, loop)


def _isolated(b, value, number):
    if values.type_of(value) not in (STR, BYTES):
        return value
    return b.call("py::isolated", value.type, ir.ARENA, value, number)


def _leaves(value):
    """What ``observe`` emits for a value."""
    name = type(value).__name__
    name = f"numpy.{name}" if isinstance(value, np.generic) else name
    if isinstance(value, _CONTAINERS):
        yield name, 0, 0.0, ""
        items = chain.from_iterable(value.items()) if isinstance(value, dict) else value
        yield from (leaf for item in items for leaf in _leaves(item))
        yield "end", 0, 0.0, ""
    elif isinstance(value, float | np.floating):
        yield name, 0, float(value), ""
    elif isinstance(value, int | np.integer | np.bool):
        yield name, int(value), 0.0, ""
    elif isinstance(value, str):
        yield name, 0, 0.0, value
    else:
        yield "None" if value is None else name, 0, 0.0, ""
        yield from (leaf for item in value or () for leaf in _leaves(item))


def _agree(got, expected, ulps):
    def same(a, b):
        if repr(a) == repr(b):
            return True
        spacing = math.ulp(b[2]) * (2**29 if b[0] == "numpy.float32" else 1)
        return (
            bool(ulps)
            and (a[0], a[1], a[3]) == (b[0], b[1], b[3])
            and abs(a[2] - b[2]) <= ulps * spacing
        )

    if any(leaf[0].endswith("set") for leaf in expected):
        got, expected = sorted(got, key=repr), sorted(expected, key=repr)
    return len(got) == len(expected) and all(map(same, got, expected))


def check(functions, inputs, *, ulps=0, gives_up=None, most_given_up=0.0, per_job=MOST_ITEMS):
    """Assert that each function, on each input, gives CPython's result or gives up.

    ``inputs`` is a list of tuples of arguments, or a tuple of arrays. A function must give up
    where CPython raises or NumPy warns. Elsewhere it may give up if the result holds an int beyond
    64 bits, if ``gives_up(*arguments)``, and on the share ``most_given_up`` of its other inputs.

    The time to compile a job grows faster than its code, so bulky functions want few ``per_job``.
    """
    for at in range(0, len(functions), per_job):
        _check_job(functions[at : at + per_job], inputs, ulps, gives_up, most_given_up)


def _check_job(functions, inputs, ulps, gives_up, most_given_up):
    rows = inputs if isinstance(inputs, list) else list(zip(*inputs, strict=True))
    numbers = np.arange(len(functions) * len(rows))
    if isinstance(inputs, list):
        records = [(n, n // len(rows), *rows[n % len(rows)]) for n in numbers.tolist()]
    else:
        records = (numbers, numbers // len(rows), *(x[numbers % len(rows)] for x in inputs))
    results = defaultdict(list)
    for number, leaf in run(records, lambda record: observe(functions, record))[0]:
        results[number].append(leaf)

    faults = []
    for case, function in enumerate(functions):
        code = function.__code__
        text = linecache.getline(code.co_filename, code.co_firstlineno).strip()
        given_up = []
        for number, row in enumerate(rows, case * len(rows)):
            expected = _expected(function, row)
            if number in results:
                if expected is None or not _agree(results[number], expected, ulps):
                    faults.append(f"{text} {row!r}: got {results[number]}, not {expected}")
            elif expected and all(-(2**63) <= leaf[1] < 2**63 for leaf in expected):
                given_up += [] if gives_up and gives_up(*row) else [row]
        if len(given_up) > most_given_up * len(rows):
            faults.append(f"{text} gave up {len(given_up)} of {len(rows)}: {given_up[:3]!r}")
    assert not faults, f"{len(faults)} faults:\n" + "\n".join(faults[:: len(faults) // 20 + 1])


def _expected(function, row):
    try:
        with np.errstate(all="raise", under="ignore"):
            result = function(*row)
            return None if isinstance(result, complex) else list(_leaves(result))
    except Exception:
        return None

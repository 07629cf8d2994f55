"""What mappers may return, what reducers may do, and what goes through arguments."""

import operator
import re
from functools import reduce

import numpy as np
import pytest

from dask_gpumr.compiler import capture, compile_mapper, compile_reducer
from dask_gpumr.compiler.types import FLOAT, INT, NONE, STR, TupleOf
from dask_gpumr.errors import NotCompilable
from tests.compiler.oracle import define, lambdas, run


def parse(line):
    if line.startswith("#"):
        return None
    name, value = line.split(";")
    return name, float(value)


def every_form(record):
    form, line = record
    if form == 0:
        return parse(line)
    if form == 1:
        return [(word, 1.0) for word in line.split(";")]
    if form == 2:
        return ([word, 2.0] for word in line.split(";") if word)
    if form == 3:
        return (line, 3.0) if line < "b" else []
    if form == 4:
        return [("x", 4.0), ["y", 4.5]]
    if form == 5:
        return zip(line, (5.0, 5.5), strict=False)
    if form == 6:
        return ()


def test_every_form_of_result(compiled_engine):
    records = [(form, line) for form in range(8) for line in ("a;1.5", "#;", "é;-2\n")]
    expected = []
    for result in map(every_form, records):
        expected += [result] if result and isinstance(result, tuple) else map(tuple, result or ())
    assert run(records, every_form) == (expected, 0)


def test_a_list_built_by_append(compiled_engine):
    def edges(line):
        pairs = []
        for token in line.split():
            pairs.append(token.split("-"))
        return pairs

    assert run(["N1-0 N2-1 N1-1", ""], edges) == ([("N1", "0"), ("N2", "1"), ("N1", "1")], 0)


def test_nested_keys_and_values(compiled_engine):
    records = [((None, b"\xff"), True, ("é", (1, ())))]
    assert run(records, lambda r: (r[0], r[1:])) == ([(records[0][0], records[0][1:])], 0)


def test_a_record_that_gives_up_late_emits_once(compiled_engine):
    def powers(n):
        yield "before", n
        yield "after", n**3 % 1000

    assert run([2, 2**40], powers) == ([*powers(2), *powers(2**40)], 1)


def test_an_exception_is_the_users_own(compiled_engine):
    with pytest.raises(ZeroDivisionError):
        run(["2", "0", "4"], lambda line: ("total", 1 / int(line)))


def test_each_job_sees_its_own_values(compiled_engine):
    scale, stop = 1, {"a"}

    def mapper(word):
        return None if word in stop else (word, scale * len(word))

    assert run(["a", "bb"], mapper) == ([("bb", 2)], 0)
    scale = 1.5
    stop.symmetric_difference_update({"a", "bb"})
    assert run(["a", "bb"], mapper) == ([("a", 1.5)], 0)


def test_literals_of_two_jobs_stay_apart(compiled_engine):
    assert run([0], lambda n: ("first", n))[0] == [("first", 0)]
    assert run([0], lambda n: ('"; */ \\\0', n))[0] == [('"; */ \\\0', 0)]


@pytest.mark.parametrize(
    "reducer",
    [
        lambda a, b: (a[0] + b[0], max(a[1], b[1]), b[2]),
        lambda a, b: a if a[1] <= b[1] else b,
    ],
)
def test_reducers(compiled_engine, reducer):
    def mapper(n):
        return n % 3, (2**61 + n, n * 37 % 11 / 2, "abcdé"[n % 5 :])

    records = list(range(40))
    expected = {key: reduce(reducer, [mapper(n)[1] for n in records[key::3]]) for key in range(3)}
    assert dict(run(records, mapper, reducer)[0]) == expected


@pytest.mark.parametrize("name", ["add", "mul", "and_", "or_", "xor"])
def test_operators_are_reducers(name):
    assert compile_reducer(capture(getattr(operator, name)), INT).value == INT


@pytest.mark.parametrize("value", [STR, TupleOf((INT, INT))])
def test_a_reducer_keeps_its_type(value):
    with pytest.raises(NotCompilable):
        compile_reducer(capture(operator.add), value)


def test_a_mapper_that_never_emits():
    compiled = compile_mapper(capture(lambda line: None), STR)
    assert (compiled.key, compiled.value) == (NONE, NONE)


def test_new_values_need_no_new_code():
    def make(low, high, label, table):
        return lambda x: (label, table[int(x)]) if low < x < high else None

    first = compile_mapper(capture(make(1, 1, "", np.zeros(3))), FLOAT)
    second = compile_mapper(capture(make(-5, 2**40, "secret", np.ones(99)[::2])), FLOAT)
    assert first.source == second.source
    assert {2**64 - 5, 2**40} <= {word for word in second.arguments if isinstance(word, int)}


def test_a_large_mapper_inlines_no_more_than_a_smaller_one():
    def inlined_calls(loops):
        loop = "    for w in line.split():\n        yield w.strip('.'), line.find(w)\n"
        mapper = define("def mapper(line):\n" + loop * loops)["mapper"]
        body = compile_mapper(capture(mapper), STR).source.partition("struct Mapper")[2]
        return len(re.findall(r"py::(?:next|strip_|find)|\bemit\(", body))

    assert inlined_calls(1) < inlined_calls(10) == inlined_calls(50)


def test_a_large_reducer(compiled_engine):
    (reducer,) = lambdas("a, b", ["(a.strip() or b)" + ".strip()" * 15])
    assert run([" ", " b ", "c"], lambda word: (0, word), reducer)[0] == [(0, "b")]


def test_names_and_strings_are_not_in_the_code():
    def secret_function(secret_name):
        return "secret text", secret_name

    assert "secret" not in compile_mapper(capture(secret_function), INT).source

"""Values whose type depends on the path taken."""

import math
import random

import numpy as np
import pytest

from tests.compiler.oracle import check, lambdas, run

pytestmark = pytest.mark.usefixtures("compiled_engine")


def lines(seed):
    draw = random.Random(seed)
    words = ["1", "0", "-3", "2.5", "-0.0", "0.1", "9007199254740993", "nan"]
    return [
        (" ".join(draw.choices(words, k=draw.randrange(5))), draw.randrange(-2, 4))
        for _ in range(200)
    ]


def number(word):
    return float(word) if "." in word or word == "nan" else int(word)


def first_two(s):
    words = s.split()
    if len(words) > 1:
        return words[0], number(words[1])


def test_ints_or_floats():
    def total(s, n):
        result = 0
        for word in s.split():
            result += number(word)
        return result, result // 2, result / 3, -result, round(result, 1)

    def shortest(s, n):
        least = math.inf
        for word in s.split():
            least = min(least, len(word))
        return least

    def swapped(s, n):
        a, b = 1, 0.5
        for _ in s.split():
            a, b = b, a * n
        return a, b

    expressions = [
        "[max(float(w), 0) for w in s.split()]",
        "[min(max(number(w), -1), n, 2.0) for w in s.split()]",
        "max(map(number, s.split()), default=None)",
        "min(s.split(), key=number, default=0)",
        "(sum(float(w) for w in s.split()), sum(max(float(w), 0) for w in s.split()))",
        "sum(map(number, s.split()))",
        "[(x > n, x in (1, 2.5), x in {0, n}, (x, n) < (n, x)) for x in map(number, s.split())]",
        "(1, 2.5, 'a', None)[n]",
        "(n and 0.5, n or s, 0 < n < 2.5)",
    ]
    functions = [total, shortest, swapped, *lambdas("s, n", expressions, number=number)]
    check(functions, lines(1), gives_up=lambda s, n: "993" in s)  # Too long for round().


def test_none_or_something():
    def longest(s, n):
        best = None
        for word in s.split():
            if best is None or len(word) > best[1]:
                best = word, len(word)
        return best

    def steps(s, n):
        previous, found = None, 0
        for word in s.split():
            if previous is not None:
                found += previous.upper() < word[1:]
            previous = word
        return found, previous

    def parsed(s, n):
        if not (pair := first_two(s)):
            return None
        name, value = pair
        return name, value * n

    def unchecked(s, n):
        return first_two(s)[0]

    def pieces(s, n):
        words = s.split() if n > 0 else s.split(".") if n else []
        return len(words), [word[:1] for word in words], "1" in words, s[: n or None]

    check([longest, steps, parsed, unchecked, pieces], lines(2))


def test_python_or_numpy_numbers():
    def total(row):
        result = 0
        for x in row:
            if x > 0:
                result += x
        return result, result * 0.5

    def least(row):
        best, where = math.inf, -1
        for at, x in enumerate(row):
            if x * x < best:
                best, where = x * x, at
        return best, where

    expressions = ["max(row[0], 0)", "min(int(row[0]), row[1], 0.5)", "sum(row, 0.5)"]
    expressions += ["sum((0.1, 0.2, row[0], 0.3))", "(row[0], 1) < (row[1], 2)"]
    rows = np.random.default_rng(3).normal(0, 2, (100, 3)).round()
    for dtype in ("f4", "i8"):
        check([total, least, *lambdas("row", expressions)], (rows.astype(dtype),))


def test_an_emitted_value_keeps_its_type():
    def total(line):
        result = 0
        for word in line.split():
            result += float(word)
        return line, result

    def shortest(line):
        least = math.inf
        for word in line.split():
            least = min(least, len(word))
        return line, least + 1

    def last(line):
        word = None
        for word in line.split():  # noqa: B007
            pass
        return word, 1

    def positive(line):
        return line, (1, max(len(line) / 2 - 0.25, 0))

    records = ["1 2", "", "0.5"]
    for mapper in (total, shortest, last, positive):
        pairs, replayed = run(records, mapper)
        assert (repr(pairs), replayed) == (repr(list(map(mapper, records))), 0)


def test_a_pair_or_none():
    def mapper(line):
        pair = (line, 1) if line else None
        return pair

    assert run(["a", ""], mapper) == ([("a", 1)], 0)

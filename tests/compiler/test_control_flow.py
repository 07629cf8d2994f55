"""Statements, iterators and helper functions against CPython."""

import functools
import operator
import random
from collections import namedtuple

import pytest

from tests.compiler.oracle import check, lambdas, run

pytestmark = pytest.mark.usefixtures("compiled_engine")


def lines(seed, number=150):
    draw = random.Random(seed)
    words = ["1", "2", "0", "-3", "10", "7", "5", "2.5", "x"]
    return [
        (" ".join(draw.choices(words, k=draw.randrange(6))), draw.randrange(-2, 9))
        for _ in range(number)
    ]


def test_loops_and_branches():
    def search(s, n):
        for at, word in enumerate(s.split(), 1):
            if word == "x":
                continue
            if float(word) > n:
                break
            n += at
        else:
            return -n
        return n

    def collatz(s, n):
        steps = 0
        while n > 1:
            n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
            if steps > 10:
                break
        else:
            steps = -steps
        return steps

    def rotate(s, n):
        a, b, c = 0, 1, (2, s)
        for _ in range(n):
            a, b, c = b, c[0], (a + b, c[1][1:])
        return a, b, c

    def rebound(s, n):
        s = s.split()
        s = s[0]
        s: float = float(s)
        return s

    def reused_with_another_type(s, n):
        total = 0.0
        for item in s.split():
            item = float(item)
            total += item
        return total

    def guarded(s, n):
        assert n != 3, f"not {n}"
        if n == 4:
            raise ValueError(f"not {n}")
        if (size := len(s)) > 4 and (n := n + size) % 2:
            return size
        return n

    def unpacked(s, n):
        first, *middle, last = s.split()
        a, b = map(len, (first, last))
        return a, b, middle

    def parsed(s, n):
        x, y = [float(word) for word in s.split()]
        return x * y

    def subscripts(s, n):
        parts = s.split(" ")
        if n > 3:
            return parts[2], parts[0], parts[3], parts[2]
        return parts[1] if n else parts[0], parts[1]

    def mixed_condition(s, n):
        either = n and s
        return 1 if either else 0

    def without_else(s, n):
        if n > 5:
            size = "large"
        elif n > 0:
            size, n = "small", 0.5
        return size, n

    functions = [
        without_else,
        search,
        collatz,
        rotate,
        rebound,
        reused_with_another_type,
        guarded,
        unpacked,
    ]
    check([*functions, parsed, subscripts, mixed_condition], lines(1))


def test_builtins_over_iterables():
    expressions = [
        "sum(int(w) for w in s.split())",
        "sum(len(w) > 1 for w in s.split())",
        "sum((float(w) / 10 for w in s.split()), 0.0)",
        "(any(w == 'x' for w in s.split()), all(map(len, s.split(' '))))",
        "max(s.split(), key=len)",
        "min(map(float, s.split()), default=0.5)",
        "max((len(w), w) for w in s.split())",
        "list(range(n, -3, -2))",
        "list(range(0, 5, n))",
        "list(zip(s.split(), s.split()[1:], range(n)))",
        "list(zip(s.split(), [c for c in s if c > '1'], (1, 2, 3)))",
        "list(zip(range(n), s.split(), strict=True))",
        "[(a, b) for a in s.split() for b in range(n) if b % 2 if a != 'x']",
        "[[c for c in w] for w in s.split()]",
        "[y for w in s.split() if (y := len(w)) > 1]",
        "[len(w) for w in s.split()][n]",
        "('a', 'b', s)[n]",
        "(*(1, 2), n) + (s,)",
    ]
    check(lambdas("s, n", expressions), lines(2))


def test_lists_that_are_computed():
    def trigrams(s, n):
        words = [word.strip("-") for word in s.split()]
        return list(zip(words, words[1:], words[2:], strict=False))

    def starred(s, n):
        first, *middle, last = [int(word) for word in s.split()]
        return first, middle, last

    expressions = [
        "[int(w) for w in s.split()][n - 3 : n]",
        "[w for w in s.split() if w != 'x'][-2:][:-1]",
        "[1, n, 3][n:]",
        "(s.split() == [], s.split()[:2] != ['1', s[:1]], [1.0] == [len(w) for w in s.split()])",
        "tuple(a + b for a, b in zip((n, 0.5, 1), (1, n), strict=False))",
        "(*map(abs, (n, -0.5)), *[x for _, x in enumerate((s, n))][1:])",
        "((s, n, 0.5)[column], (s, n, 0.5)[:column])",
    ]
    check([trigrams, starred, *lambdas("s, n", expressions, column=1)], lines(5))


def test_lists_are_eager_and_generators_lazy():
    def partly_used(s, n):
        for number in [int(word) for word in s.split()]:
            return number
        return 0

    def unused(s, n):
        [1 / int(word) for word in s.split()]
        return 0

    def used_on_one_path(s, n):
        numbers = [int(word) for word in s.split()]
        return sum(numbers) if n > 3 else 0

    def early_binding(s, n):
        sizes = [len(word) + n for word in s.split()]
        n = 100
        for size in sizes:
            n += size
        return n, sizes, len(sizes)

    def early_binding_through_a_closure(s, n):
        def shifted(word):
            return len(word) + n

        sizes = [shifted(word) for word in s.split()]
        n = 100
        return [size + shifted("") for size in sizes]

    def late_binding(s, n):
        sizes = (len(word) + n for word in s.split())
        s, n = "", 100
        for size in sizes:
            n += size
        return n

    def lazy(s, n):
        return any(int(word) > n for word in s.split())

    def eager(s, n):
        return any([int(word) > n for word in s.split()])  # noqa: C419

    def list_of_a_generator(s, n):
        sizes = (len(word) * n for word in s.split())
        kept = list(sizes)
        n = 0
        return sum(kept), kept

    functions = [partly_used, unused, used_on_one_path, early_binding, late_binding, lazy, eager]
    check([*functions, early_binding_through_a_closure, list_of_a_generator], lines(3))


def scaled(x, by=2, *, plus=0):
    return x * by + plus, x


def numbers_in(s):
    for word in s.split():
        if word == "x":
            return
        yield float(word)
    yield from (0.5, 1.5)


def long_words(s):
    if not s:
        return []
    found = []
    for word in s.split():
        if int(word) > 5:
            found.append(word)
    return found


def passed_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)[0] + 1

    return wrapper


class Threshold:
    unit = 10

    def __init__(self, least):
        self.__least = least

    @property
    def least(self):
        return self.__least

    def __call__(self, n):
        return self.excess(n) > 0

    def excess(self, n):
        return n * self.unit - self.least


def test_helpers():
    def imports(s, n):
        import math
        from math import sqrt as root

        return math.floor(root(n))

    expressions = [
        "(scaled(n), scaled(n, 3), scaled(plus=1.5, x=n), scaled(*(n, n)))",
        "list(numbers_in(s))",
        "[a * b for a in numbers_in(s) for b in numbers_in(s) if a < b]",
        "any(x > n for x in numbers_in(s))",
        "(len(long_words(s)), long_words(s))",
        "(wrapped(n, plus=2), triple(n), add(n, 1))",
        "(above(n), above.excess(n), excess(n), point.y)",
        "(lambda k, j=n + 1: k * j)(2)",
        "(s in words, s[:1] in stop, limits[0] < n, s.startswith(words))",
    ]
    captured = {
        **{f.__name__: f for f in (scaled, numbers_in, long_words)},
        "wrapped": passed_through(scaled),
        "triple": functools.partial(scaled, by=3),
        "add": operator.add,
        "above": Threshold(25),
        "excess": Threshold(5).excess,
        "point": namedtuple("Point", "x y")(1, 2.5),
        "words": ("1", "x", "é"),
        "stop": {"2", "7"},
        "limits": [2.5, "unused"],
    }
    check([*lambdas("s, n", expressions, **captured), imports], lines(4))


def test_long_loops_give_up():
    def count_down(n):
        while n:
            n -= 1
        return n

    functions = [count_down, lambda n: sum(1 for _ in range(n // 1000) for _ in range(1000))]
    inputs = [(0,), (5000,), (2_000_000,)]
    check(functions, inputs, gives_up=lambda n: n > 10**6)
    assert run([5000, 2_000_000], lambda n: (n, count_down(n)))[1] == 1


def test_quadratic_work_on_a_long_record_gives_up():
    def repeats(line):
        return "repeats", sum(line.find(word) >= 0 for word in line.split())

    assert run(["a b", "a " * 20_000], repeats) == ([("repeats", 2), ("repeats", 20_000)], 1)

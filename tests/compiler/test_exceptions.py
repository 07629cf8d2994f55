"""try and except: a handler runs in compiled code exactly when CPython's would."""

import math

import pytest

import dask_gpumr as mr
from tests.compiler.oracle import check, define, run
from tests.compiler.test_containers import bodies, inputs

pytestmark = pytest.mark.usefixtures("compiled_engine")

CLASSES = "KeyError IndexError ZeroDivisionError ValueError TypeError AttributeError StopIteration"


def test_each_operation_raises_its_own_class():
    operations = [
        *("w[n]", "w[2]", "s[n]", "(1, 2)[n]", "[len(x) for x in w][n]", "sorted(w).pop(n)"),
        *("int(s)", "float(s)", "[float(x) for x in w]", "s.index('b')", "w.index('b')"),
        *("1 / n", "2.5 % n", "divmod(7, n)", "math.log(n) > 0.5", "math.sqrt(n)", "s[::n]"),
        *("max(w)", "next(iter(w))", "{'a': 1}[s]", "dict.fromkeys(w)['b']", "ages[s]"),
        *("(n or None) + 1", "(s or None).strip()", "len(n or s)", "int(s[:1] == 'a' or None)"),
        *("(n or s) < 2", "(s or None)[0]", "[x for x in n or s]", "{(n or w): 1}"),
        *("(itertools.pairwise(n or s), 1)[1]", "heapq.nlargest(n, map(len, w))"),
        "{'a'}.intersection(x if x < 'b' else 1 // n for x in w)",
        "{**(Counter(w) if n else set(w))}",
    ]
    handlers = "".join(f"except {name}:\n    return {name!r}\n" for name in CLASSES.split())
    texts = [f"try:\n    return {operation}\n{handlers}" for operation in operations]
    texts += [
        f"try:\n    {targets} = {source}\n    return a\n{handlers}"
        for targets in ("a, b", "a, *b, c")
        for source in ("w", "sorted(w)", "(1 // len(x[1:]) for x in w)")
    ]
    functions = bodies(*texts, math=math, ages={"a": 1, 2: 3})
    check(functions, inputs(count=20), gives_up=lambda s, n: not s.isascii())


class Rejected(ValueError):
    pass


def test_where_control_goes():
    functions = bodies(
        # Variables hold what they held when the exception came.
        "a = 0\ntry:\n    a = 1; b = 1 // n; a = 2.5; w[3]; a = s\nexcept Exception:\n    pass\n"
        "return a",
        "try:\n    b = 1 // n\nexcept ArithmeticError:\n    pass\nreturn b",
        # A handler's own faults, and those of `else`, go further out.
        "try:\n    try:\n        1 // n\n    except ZeroDivisionError:\n        w[2]\n"
        "    except IndexError:\n        return 1\n    else:\n        1 // (n - 1)\n"
        "except (IndexError, ZeroDivisionError):\n    return 2",
        # A generator's handler does not cover its consumer, nor a function's its caller.
        "def g():\n    try:\n        yield 1\n        yield 1 // n\n    except Exception:\n"
        "        yield 7\nreturn [x // (n - 1) for x in g()]",
        "def f():\n    try:\n        return n\n    except Exception:\n        return 9\n"
        "for x in range(6 // f()):\n    return x",
        "def f():\n    try:\n        return w\n    except Exception:\n        return []\n"
        "for x in f():\n    1 // n",
        "def f():\n    if n:\n        return w\nfor x in f():\n    return x",
        "try:\n    w[1 // n]\nexcept Exception as e:\n"
        "    return type(e).__name__, type(e) is KeyError",
        # A generator raises where it is used, and a list where it is made.
        "g = (1 // n for x in w)\ntry:\n    return sum(g)\nexcept Exception:\n    return -1",
        "v = [1 // n for x in w]\ntry:\n    return sum(v)\nexcept Exception:\n    return -1",
        "t = 0\ntry:\n    for x in [6 // (len(x) - 1) for x in w]:\n        t += x\n"
        "except ZeroDivisionError:\n    t -= 100\nreturn t",
        "try:\n    return [*(next(iter(x[1:])) for x in w)]\nexcept StopIteration:\n    return 0",
        "v = []\nfor x in w:\n    try:\n        v.append(len(x)); v.append(1 // (len(x) - 1))\n"
        "    except ZeroDivisionError as error:\n        continue\n    v.append(-1)\nreturn v",
        "try:\n    if n > 2:\n        raise Rejected('too many', 6 // (n - 3))\n"
        "    assert n, 'no'\n    raise KeyError\nexcept ValueError:\n    return 1\n"
        "except AssertionError:\n    return 2\nexcept LookupError:\n    return 3",
        Rejected=Rejected,
    )
    check(functions, inputs(count=30))


def test_giving_up_is_not_caught():
    module = define(
        "def mapper(s):\n"
        "    try:\n"
        "        return s, int(s) * 2**62\n"
        "    except:\n"
        "        return s, -1\n"
    )
    records = ["1", "2", "x", "٣", ""]
    assert run(records, module["mapper"]) == ([*map(module["mapper"], records)], 2)


def test_pairs_before_a_caught_exception_stay():
    def mapper(line):
        try:
            for word in line.split():
                yield "sum", 1 / float(word)
        except ZeroDivisionError:
            return

    assert run(["2 0 8", "4"], mapper, "sum") == ([("sum", 0.75)], 0)


def test_a_list_that_is_returned_from_a_try_reaches_its_handler():
    def mapper(line):
        try:
            return [(int(word), 1) for word in line.split()]
        except ValueError:
            try:
                raise KeyError from None
            except KeyError:
                return [(0, 0)]

    assert run(["1 x", "2"], mapper) == ([(0, 0), (2, 1)], 0)


def test_faults_that_depend_on_when_cpython_looks():
    functions = bodies(
        "d = dict.fromkeys(w); g = enumerate(d.values()); d['a'] = 1; return list(g)",
        "d = dict.fromkeys(w)\ntry:\n    d.pop(w if n else s)\nexcept TypeError:\n    return 1",
        "try:\n    return len({(n or w): 1, 2: 1 // n})\nexcept TypeError:\n    return -1",
    )
    check(functions, inputs(count=5), gives_up=lambda s, n: bool(n))


def test_a_generator_that_would_catch_its_own_end_is_refused():
    def mapper(line):
        def words():
            try:
                yield line
            except:  # noqa: E722
                seen.append(1)

        seen = []
        return next(words()), len(seen)

    with pytest.raises(mr.NotCompilable, match="abandoned"):
        run(["a"], mapper)

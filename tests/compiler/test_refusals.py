"""What is not compiled, and what the user is told."""

import random
import re
import time
from datetime import datetime

import numpy as np
import pytest

from dask_gpumr.compiler import capture, compile_mapper
from dask_gpumr.compiler.types import STR
from dask_gpumr.errors import NotCompilable
from tests.compiler.oracle import define


def mapper_from(body):
    source = "def mapper(s):\n" + "".join(f"    {line}\n" for line in body.split("\n"))
    captured = {"seen": set(), "big": 2**70, "names": np.array(["a"]), "table": {"a": 1}}
    captured |= {"random": random, "time": time, "datetime": datetime, "np": np}
    return capture(define(source, **captured)["mapper"])


def test_the_message_marks_the_expression():
    def mapper(line):
        return "é", line + 1

    with pytest.raises(NotCompilable) as caught:
        compile_mapper(capture(mapper), STR)
    assert str(caught.value) == (
        f"{__file__}:{mapper.__code__.co_firstlineno + 1}: cannot compile `line + 1`: "
        "`+` is not supported for str and int\n"
        '    return "é", line + 1\n'
        "                ^^^^^^^^\n"
        "Instead: keep to what docs/subset.md lists, or do this step before or after the job."
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print(s)", r"`print\(s\)`: print\(\) has a side effect.*Instead: emit"),
        ("seen.add(s)", "changes a captured object"),
        ("table[s] = 1", "changes a captured object"),
        ("try:\n    pass\nfinally:\n    pass", "finally is not supported"),
        ("global big\nbig = 1", "changes a global"),
        ("def f():\n    nonlocal s\n    s = ''\nf()", "changes an outer variable"),
        ("return s, random.random()", "is random.*Instead: draw"),
        ("return s, random.choice(s)", "is random"),
        ("return s, np.random.rand()", "is random"),
        ("return s, time.time()", "clock"),
        ("return s, datetime.now()", "clock"),
        ("return len(s).bit_count(), 1", r"bit_count\(\) is not supported"),
        ("return s, hash(s)", r"hash\(\) is not supported"),
        ("return s, missing", "'missing' is not defined"),
    ],
)
def test_problems_known_without_types(body, message):
    captured = mapper_from(body)
    assert re.search(message, str(captured.problem), re.DOTALL)
    with pytest.raises(NotCompilable, match=r"^<generated \d+>:\d: "):
        compile_mapper(captured, STR)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return s", r"returns str, not pairs.*Instead: yield \(key, value\) pairs"),
        ("return s, 1, 2", r"tuple\[str, int, int\] is not a \(key, value\) pair"),
        ("yield s", r"str is not a \(key, value\) pair"),
        ("return [s, 1]", "not a .* pair"),
        ("return s.split(), 1", r"key of type list\[str\] is not supported"),
        ("for w in s:\n    pass\nreturn w, 1", "`w`: it may have no value here"),
        ("t = ()\nfor w in s:\n    t += (w,)\nreturn s, len(t)", "depending on the path"),
        ("t = 0\nfor w in s:\n    t = (t, t)\nreturn s, t[0]", "depending on the path"),
        ("g = (c for c in s)\nreturn any(g), any(g)", "used already"),
        ("g = (c for c in s)\nfor w in s:\n    yield w, any(g)", "used already"),
        ("n = 0\nm = [(n := 1) for c in s]\nreturn s, n", "inside a comprehension"),
        ("for f in [lambda: c for c in s]:\n    yield f(), 1", "a list cannot hold this function"),
        ("return mapper(s[1:]) if s else None", "recursion"),
        ("return s, len(s) + big", "beyond 64 bits"),
        ("return s, len(s) & 2**64 - 1", "beyond 64 bits"),
        ("return s, names[0]", "dtype <U1"),
        ("return s, '\\ud83d'", "surrogate"),
        ("return s, s.split(1)", "str is needed, not int"),
        ("return s, s.strip(chars='a')", r"this call of strip\(\)"),
        ("return s, str.lower(1)", "needs a str"),
        ("return s, s is s", "`is`"),
        ("x = yield s, 1", "this kind of expression"),
    ],
)
def test_problems_that_need_types(body, message):
    with pytest.raises(NotCompilable) as caught:
        compile_mapper(mapper_from(body), STR)
    assert re.search(message, str(caught.value), re.DOTALL)
    assert re.match(r"<generated \d+>:\d: cannot compile `", str(caught.value))

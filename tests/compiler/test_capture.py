"""Finding a function's source, and freezing what it reads."""

import doctest
import functools
import importlib.util
import json
import linecache
import subprocess
import sys
import threading
import traceback
from collections import defaultdict
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

from dask_gpumr.compiler import capture, compile_mapper
from dask_gpumr.compiler.types import BOOL, FLOAT, INT, STR
from tests.compiler.oracle import define

LIMITS = [1]


def limit(extra=[10]):  # noqa: B006
    return LIMITS[0] + extra[0]


def value_type(function):
    return compile_mapper(cloudpickle.loads(cloudpickle.dumps(capture(function))), INT).value


def load(path, source):
    path.parent.mkdir(exist_ok=True)
    path.write_text(source)
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def test_later_changes_do_not_show(monkeypatch):
    array, counts, offset = np.zeros(2), defaultdict(int, a=1), 100

    def mapper(n):
        return mapper(n - 1) if n else (limit(), array[0], counts["a"], offset)

    monkeypatch.setitem(globals(), "LIMITS", [1])
    monkeypatch.setattr(limit, "__defaults__", ([10],))
    captured = capture(mapper)
    LIMITS[0] = limit.__defaults__[0][0] = array[0] = counts["a"] = offset = -1
    assert captured.function(2) == (11, 0, 1, 100)
    assert cloudpickle.loads(cloudpickle.dumps(captured)).function(2) == (11, 0, 1, 100)


def test_partials_methods_and_callable_objects_are_frozen():
    class Lookup:
        def __init__(self):
            self.table, self.lock = {0: 1}, threading.Lock()

        def __call__(self, key):
            with self.lock:
                return self.table[key]

    lookup = Lookup()
    partial = functools.partial(lambda table, key: table[key], lookup.table)
    frozen = [capture(f) for f in (lookup, lookup.__call__, lookup.table.get, partial)]
    lookup.table[0] = 2
    assert [captured.function(0) for captured in frozen] == [1, 1, 1, 1]
    assert [captured.name for captured in frozen] == ["Lookup", "Lookup", "get", "lambda"]


def test_settings_in_a_class_or_a_module_are_frozen(tmp_path):
    source = """
class Limits:
    low, words = 1, ["a"]
class Point:
    origin = 0
def mapper(n):
    return (Limits.low, Limits.words[0]), 2 * config.HIGH
def uses_the_class(n):
    return Point.origin, isinstance(n, Point)
def loads_first(n):
    config.load()
    return config.HIGH
"""
    config = load(tmp_path / "config.py", "HIGH = 9\ndef load():\n    global HIGH\n    HIGH = 5\n")
    module = define(source, config=config)
    captured = capture(module["mapper"])
    module["Limits"].low = module["Limits"].words[0] = config.HIGH = -1.0
    assert cloudpickle.loads(cloudpickle.dumps(captured)).function(0) == ((1, "a"), 18)
    assert compile_mapper(captured, INT).value == INT
    assert capture(module["uses_the_class"]).function(module["Point"]()) == (0, True)
    module = define(source, config=config)
    assert capture(module["loads_first"]).function(0) == 5


def test_what_stays_by_reference():
    kept = (json, json.loads, Path, threading.Lock(), sys.stderr, object(), iter([]))
    assert all(a is b for a, b in zip(capture(lambda: kept).function(), kept, strict=True))


def test_sharing_and_cycles_survive():
    loop = []
    loop.append(loop)
    first, second = capture(lambda other=loop: (loop, other)).function()
    assert first is second is first[0] is not loop


def test_tracebacks_keep_their_place():
    captured = cloudpickle.loads(cloudpickle.dumps(capture(lambda n: sum(1 / k for k in [n]))))
    with pytest.raises(ZeroDivisionError) as caught:
        captured.function(0)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert f"{frame.filename}:{frame.lineno}" == captured.location


@pytest.mark.parametrize("function", [print, json.load, Path, functools.cache(limit), np.cbrt])
def test_any_callable_is_accepted(function):
    assert capture(function).problem


def test_lambdas_on_one_line():
    functions = (lambda n: (n, 1), lambda n: (n, 1.0), (lambda: lambda n: (n, True))())
    assert [value_type(function) for function in functions] == [INT, FLOAT, BOOL]


def test_rewritten_asserts():
    def mapper(n):
        assert n > 0, "positive"
        for k in range(n):
            assert k < 5 or (
                n > 7  # It spans lines.
            )
            yield n, k / 2

    assert value_type(mapper) == FLOAT


def test_a_decorated_function_is_what_is_called():
    def as_text(function):
        @functools.wraps(function)
        def wrapper(n):
            return function(n)[0], "text"

        return wrapper

    @as_text
    def mapper(n):
        return n, 1

    assert (capture(mapper).name, value_type(mapper)) == ("mapper", STR)


def test_a_class_that_has_been_through_cloudpickle():
    class Job:
        def __call__(self, n):
            return n, self.half(n)

        @staticmethod
        def half(n):
            return n / 2

    assert [value_type(Job()), value_type(Job())] == [FLOAT, FLOAT]


def test_a_global_that_is_only_read():
    def mapper(n):
        global LIMITS
        return n, LIMITS[0]

    assert value_type(mapper) == INT


def test_the_worker_needs_no_file(tmp_path, monkeypatch):
    source = "import math\ndef half(n): return math.sqrt(n)\ndef mapper(n): return n, half(n)\n"
    sent = cloudpickle.dumps(capture(load(tmp_path / "job.py", source).mapper))
    (tmp_path / "job.py").unlink()
    monkeypatch.setattr(linecache, "cache", {})
    assert compile_mapper(cloudpickle.loads(sent), INT).value == FLOAT


def test_an_installed_mapper_is_compiled_and_frozen(tmp_path):
    source = "SCALE = [2]\ndef scale(n): return n * SCALE[0]\ndef mapper(n): return n, scale(n)\n"
    module = load(tmp_path / "site-packages" / "installed.py", source)
    captured = capture(module.mapper)
    wrapped = capture(lambda n, inner=module.mapper: inner(n), around=module.mapper)
    module.SCALE[0] = 3
    for each in captured, wrapped:
        assert (each.function(1), compile_mapper(each, INT).value) == ((1, 2), INT)
        assert each.name == "mapper"


@pytest.mark.parametrize("edited", ["n, 1.0", "n, True", "n, -1", "1, n", "n,, 1"])
def test_an_edited_file_is_noticed(tmp_path, edited):
    module = load(tmp_path / "job.py", "def mapper(n):\n    return n, 1\n")
    (tmp_path / "job.py").write_text(f"def mapper(n):\n    return {edited}\n")
    assert "no longer matches" in str(capture(module.mapper).problem)


def test_no_source():
    assert "source is not available" in str(capture(eval("lambda n: (n, 1)")).problem)


def test_a_cell_compiled_a_statement_at_a_time():
    statements = ["import math\n", "\ndef mapper(n): return n, math.floor(n)\n"]
    cell = statements[0] + statements[1][1:]
    linecache.cache["<cell>"] = (len(cell), None, cell.splitlines(True), "<cell>")
    namespace = {"__name__": "__main__"}
    for statement in statements:
        exec(compile(statement, "<cell>", "exec"), namespace)
    assert value_type(namespace["mapper"]) == INT


def test_postponed_annotations():
    source = "from __future__ import annotations\ndef mapper(n: Any) -> Any:\n"
    source += "    def half(k: Any) -> Any: return k / 2\n    return n, half(n)\n"
    assert value_type(define(source)["mapper"]) == FLOAT


def test_doctests():
    text = ">>> def mapper(n):\n...     return n, n / 2\n>>> print(value_type(mapper))\nfloat\n"
    test = doctest.DocTestParser().get_doctest(text, {"value_type": value_type}, "job", None, 0)
    assert doctest.DocTestRunner().run(test).failed == 0


def test_python_dash_c():
    script = "from dask_gpumr.compiler import capture\nprint(capture(lambda n: (n, 1)).problem)"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True) == "None\n"

"""Freezing what a function reads through the user's modules and classes."""

import importlib
import pickle
import subprocess
import sys
from pathlib import Path

import cloudpickle
import dask
import dask.bag as db
import pytest

import dask_gpumr as mr
from dask_gpumr.compiler import capture
from tests.compiler.oracle import define

HELPERS = """
import abc, dataclasses, enum, functools, sqlite3, threading, typing
LIMIT, TABLE, LOCK, POOL, MODEL = 0, [0], threading.Lock(), {}, None
MIXED = {"lock": threading.Lock(), "limit": 0}
SUBCLASSES, COPIES, DB = [], [], None
class Costly:
    def __deepcopy__(self, memo): COPIES.append(1); return self
real = Costly()
def limit(): return LIMIT
def first(): return TABLE[0]
def locked():
    with LOCK, MIXED["lock"]: return MIXED["limit"]
def query():
    if "db" not in POOL: POOL["db"] = sqlite3.connect(":memory:")
    return POOL["db"].execute("select ?", [LIMIT]).fetchone()[0]
def connected():
    global DB
    DB = DB or sqlite3.connect(":memory:")
    return LIMIT
@functools.cache
def model(): return MODEL
def load():
    global MODEL
    MODEL = LIMIT
@functools.cache
def cached(): return LIMIT
class Base(abc.ABC):
    scale, lock = 0, threading.Lock()
    def __init_subclass__(cls): SUBCLASSES.append(cls)
    def read(self): return LIMIT
    @classmethod
    def of_class(cls): return cls.scale
    @staticmethod
    def static(): return LIMIT
    @property
    def computed(self): return self.scale
    @functools.cached_property
    def once(self): return LIMIT
class Job(Base):
    def __init__(self): super().__init__(); self.start = LIMIT
    def __call__(self, n): return n, self.scale
    def __getitem__(self, n): return LIMIT
    def read(self): return super().read()
    db = None
    def connected(self):
        Job.db = Job.db or sqlite3.connect(":memory:")
        return self.db and LIMIT
    def locked(self):
        with self.lock: return self.scale
@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    def far(self): return LIMIT
class Slotted:
    __slots__ = ("x",)
    def read(self): return LIMIT
class Pair(typing.NamedTuple):
    x: int
    def read(self): return LIMIT
class Plain(typing.NamedTuple):
    x: int
class Bad(ValueError):
    code = 0
class Colour(enum.Enum):
    RED = 1
    def read(self): return LIMIT
def fail(): raise Bad
def set_all(value):
    global LIMIT
    LIMIT = TABLE[0] = MIXED["limit"] = Base.scale = Bad.code = value
"""
COMPILED = [
    "helpers.limit()",
    "helpers.first()",
    "helpers.Job.scale",
    "helpers.Job.of_class()",
    "job.scale",
    "job.static()",
    "job.of_class()",
    "job.computed",
    "job(n)[1]",
    "slotted.read()",
    "held[0].LIMIT",
]
INTERPRETED = [
    "job.read()",
    "job.once",
    "job[0]",
    "job.locked()",
    "helpers.locked()",
    "helpers.query()",
    "helpers.connected()",
    "job.connected()",
    "helpers.load() or helpers.MODEL",
    "helpers.Job().start",
    "helpers.Point(n).far()",
    "helpers.Pair(n).read()",
    "getattr(helpers, 'limit')()",
    "getattr(helpers, 'limit'.upper())",
    "isinstance(job, helpers.Base) * helpers.Base.scale",
]


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    (tmp_path / "own_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("own_helpers")
    module.set_all(1)
    yield module
    del sys.modules["own_helpers"]


def mapper_of(expression, helpers):
    names = {"job": helpers.Job(), "slotted": helpers.Slotted(), "held": [helpers]}
    return define(f"def mapper(n): return n, {expression}\n", helpers=helpers, **names)["mapper"]


def sent(item):
    return pickle.loads(cloudpickle.dumps(item))


@pytest.mark.parametrize("expression", COMPILED + INTERPRETED)
def test_later_changes_do_not_show(helpers, expression):
    captured = capture(mapper_of(expression, helpers))
    helpers.set_all(2)
    assert expression in INTERPRETED or captured.problem is None
    assert captured.function(0) == sent(sent(captured)).function(0) == (0, 1)
    assert [helpers.Job] == helpers.SUBCLASSES


def test_a_process_that_imports_the_module_anew(helpers, tmp_path):
    helpers.query()
    captured = [capture(mapper_of(each, helpers)) for each in COMPILED + INTERPRETED]
    script = f"""
import cloudpickle, pickle, sys
sys.path.append({str(tmp_path)!r})
captured = pickle.loads(cloudpickle.dumps(pickle.load(sys.stdin.buffer)))
print([each.function(0)[1] for each in captured])
"""
    root, pickled = Path(__file__).parents[2], cloudpickle.dumps(captured)
    output = subprocess.check_output([sys.executable, "-c", script], input=pickled, cwd=root)
    assert output.decode().strip() == str([1] * len(captured))


@pytest.mark.parametrize("engine", ["cpu", "python"])
def test_two_jobs_computed_together(helpers, engine):
    mapper, jobs = mapper_of("n * helpers.limit() * job.scale", helpers), []
    for value in (2, 3):
        helpers.set_all(value)
        bag = db.from_sequence([1, 2**62], npartitions=1)  # The second overflows, and is replayed.
        jobs.append(mr.map_reduce(bag, mapper, engine=engine, strict=True))
    results = dask.compute(*jobs, scheduler="threads")
    assert list(map(dict, results)) == [{1: k, 2**62: k * 2**62} for k in (4, 9)]


def test_classes_still_match(helpers):
    source = """
def mapper(record):
    try:
        helpers.fail()
    except helpers.Bad:
        made = helpers.Point(1)
        return isinstance(record, helpers.Point), record == made, made, helpers.Plain(1)
def exact(record):
    return type(record) is type(point) is helpers.Point
"""
    point = helpers.Point(1)
    module = define(source, helpers=helpers, point=point)
    for captured in (capture(module["mapper"]), sent(capture(module["mapper"]))):
        *matches, made, plain = captured.function(point)
        assert matches == [True, True]
        assert made == point
        assert isinstance(made, helpers.Point)
        assert type(pickle.loads(pickle.dumps(made))) is helpers.Point
        assert type(plain) is helpers.Plain
    assert capture(module["exact"]).function(point)


def test_equality_that_compares_types():
    source = """
class Unit:
    scale = 1
    def __eq__(self, other): return type(self) is type(other)
def mapper(record): return record == Unit()
"""
    module = define(source)
    assert capture(module["mapper"]).function(module["Unit"]())


def test_shared_code_sees_what_the_job_loads(helpers):
    assert capture(mapper_of("helpers.load() or helpers.model()", helpers)).function(0) == (0, 1)


def test_classes_that_travel_by_value():
    source = """
LIMIT = 1
class Base:
    scale = 1
    def read(self): return LIMIT * self.scale * Base.scale
class Job(Base):
    def __call__(self, n): return n, super().read()
"""
    module = define(source, __name__="__main__")
    first = capture(module["Job"]())
    module["LIMIT"] = module["Base"].scale = 2
    both = sent([first, capture(module["Job"]())])
    assert [captured.function(0) for captured in both] == [(0, 1), (0, 8)]


def test_the_example_in_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "subset.md").read_text()
    example = page.split("```python\n")[2].partition("```")[0]
    assert define(example)["totals"] == ([("total", 6)], [("total", 60)])


def test_only_what_is_named_is_copied(helpers):
    capture(mapper_of("helpers.limit() + job.read() + n.real", helpers))
    assert not helpers.COPIES


@pytest.mark.parametrize(
    "expression",
    [
        "helpers.cached()",
        "helpers.Bad.code",
        "helpers.Colour.RED.read()",
        "(type(n) is not helpers.Job) * job.scale",
    ],
)
def test_a_change_to_what_is_shared_is_an_error(helpers, expression):
    captured = capture(mapper_of(expression, helpers))
    assert sent(captured).function(0) == (0, 1)
    helpers.set_all(2)
    with pytest.raises(RuntimeError, match=r"\w+\.\w+ was 1 when the job was made, and is 2"):
        captured.function(0)

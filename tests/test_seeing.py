import io
import re
import sys
import time

import dask
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from dask.diagnostics import ProgressBar
from dask.utils import key_split

import dask_gpumr as mr
from dask_gpumr.engines import driver
from dask_gpumr.graph import progress
from tests.mappers import same


def cubes(n):
    return n % 2, n * n * n % 7


def causes(result):
    stats = result.stats().compute()
    assert sum(each["records"] for each in stats["causes"]) == stats["replayed"]
    return {each.pop("cause"): each for each in stats["causes"]}


def named(name):
    def mapper(n):
        return n, 1

    mapper.__name__ = name
    return mapper


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *[("count_words", "count-words"), ("f", "f"), ("add", "add"), ("<lambda>", "lambda")],
        *[("_step2", "step"), ("deadbeef", "Deadbeef"), ("größe", "größe")],
    ],
)
def test_task_names(name, shown):
    result = mr.map_reduce(np.arange(3), named(name), ("sum", "max"), engine="python")
    assert set(map(key_split, result.dask)) == {"job", f"map-{shown}", "reduce-sum-max", "result"}


def test_a_repr_computes_nothing_and_escapes_text(monkeypatch):
    cached = mr.cache(np.arange(3))
    result = db.from_sequence([1]).map_reduce_gpu(named("a<b>&c"), "max")
    monkeypatch.setattr(driver, "choose", None)
    with Callback(start=pytest.fail):
        assert repr(result) == (
            "dask_gpumr.Result<mapper: a<b>&c; reducer: max; input: the items of a Bag; "
            "record: int; emits: (int, int); partitions: 1>"
        )
        assert "<code>a&lt;b&gt;&amp;c</code>" in result._repr_html_()
        assert "the rows of arrays" in str(cached)
        assert "the rows of arrays" in cached._repr_html_()
        assert repr(cached.map(abs)).startswith("dask.bag<abs")
        assert cached.map(abs)._repr_html_() is None


def test_time_and_bytes(engine):
    result = db.from_sequence([("a", 1)] * 50, npartitions=9).map_reduce_gpu(same, split_out=2)
    start = time.perf_counter()
    stats = result.stats().compute(scheduler="sync")
    assert 0 < sum(stats["seconds"].values()) < time.perf_counter() - start
    assert stats["seconds"]["python" if engine == "python" else "compiled"] > 0
    assert stats["seconds"]["compiled" if engine == "python" else "python"] == 0
    assert stats["input_bytes"] > 0
    assert list(causes(result)) == ["the python engine"] * (engine == "python")


def test_odd_records_are_named(compiled_engine):
    pairs = [("a", 1)] * 300
    pairs[7], pairs[9] = ("b", 2**70), ("c", 2**71)
    tracer = sys.gettrace()
    found = causes(db.from_sequence(pairs, npartitions=1).map_reduce_gpu(same))
    ((cause, cases),) = found.items()
    assert (cause, cases["records"]) == ("an integer beyond 64 bits", 2)
    assert cases["example"] == repr(pairs[7])
    assert "7" in cases["place"]
    assert sys.gettrace() is tracer


def test_causes_in_text(compiled_engine, tmp_path):
    def total(line):
        n = int(line[:30].strip("\ufffd\n"))
        while n < 0:
            n += 1
        return 0, n % 7

    (path := tmp_path / "n.txt").write_bytes(b"1\n2\xff\n" + b"9" * 25 + b"\n-2000000\n")
    found = causes(mr.read_text(path, errors="replace").map_reduce_gpu(total))
    assert {cause: cases["place"] for cause, cases in found.items()} == {
        "bytes that are not UTF-8": f"{path}, line 2",
        "an integer beyond 64 bits": f"{path}, line 3",
        "a long loop, which may pass the step budget": f"{path}, line 4",
    }


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [
        ("latin-1", "an integer beyond 64 bits"),
        ("ascii", "bytes that are not ASCII"),
        ("utf8", "bytes that are not UTF-8"),
    ],
)
def test_bytes_are_judged_by_the_files_encoding(compiled_engine, tmp_path, encoding, cause):
    def total(line):
        n = int(line[:25])
        return 0, n % 7

    (path := tmp_path / "n.txt").write_bytes(b"9" * 25 + b" caf\xe9\n")
    lines = mr.read_text(path, encoding=encoding, errors="replace")
    assert list(causes(lines.map_reduce_gpu(total))) == [cause]


def test_the_warning_names_the_main_cause(compiled_engine):
    pairs = [("a", 1)] * 9_800 + [("a", 2**70)] * 200
    with pytest.warns(mr.FallbackWarning, match="main cause is an integer beyond 64 bits, as in"):
        db.from_sequence(pairs, npartitions=1).map_reduce_gpu(same).compute()


def test_a_missing_value_names_its_column(compiled_engine):
    frame = dd.from_pandas(pd.DataFrame({"n": pd.array([1, None, 3], "Int64")}), npartitions=1)
    found = causes(mr.map_reduce(frame, lambda row: (0, row.n), "count"))
    assert list(found) == ["a missing value in the column n"]


def test_analysis_names_the_expression(engine):
    result = db.from_sequence([1, 2**30, 2, 2**31], npartitions=1).map_reduce_gpu(cubes)
    text = result.explain(analyze=True)
    assert "4 records" in text
    if engine != "python":
        place = f"{__file__}:{cubes.__code__.co_firstlineno + 1}: `n * n * n`"
        assert f"2  an integer beyond 64 bits, at {place}" in text
    assert "4 records" in result.persist().explain(analyze=True)


def test_the_bar_follows_the_maps():
    bag = db.from_sequence(range(16), npartitions=16)
    result = bag.map_reduce_gpu(cubes, split_out=8, engine="python")
    bar, shown = ProgressBar(out=(out := io.StringIO()), dt=0.001, minimum=60), []

    def look(key, *_):
        if "map-" in key[0]:
            bar._update_bar(0)
            shown.append(int(re.findall(r"(\d+)%", out.getvalue())[-1]))

    with bar, Callback(posttask=look), progress.weighed() as callbacks:
        dask.get(result.dask, result.__dask_keys__(), callbacks=callbacks)
    assert max(np.diff([0, *shown])) <= 7
    assert shown[-1] >= 85

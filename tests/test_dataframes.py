"""Dask DataFrames as input, against what ``itertuples`` gives for each partition."""

import datetime
import functools
import gc
import subprocess
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client

import dask_gpumr as mr
from dask_gpumr.compiler import capture
from dask_gpumr.graph.used_fields import used_fields
from tests.reference import check, typed

WORDS = ["", "é", "a rather long string", "b"]
COLUMNS = {
    "small": np.array([-128, 0, 5, 127], "i1"),
    "huge": np.array([0, 1, 2**63 - 1, 7], "u8"),
    "single": np.array([0.1, np.nan, -np.inf, 3], "f4"),
    "flag": [True, False, True, True],
    "text": pd.array(WORDS, "string[pyarrow]"),
    "python text": pd.array(WORDS, "string[python]"),
    "objects": pd.Series(WORDS, dtype=object),
    "mixed": pd.Series([None, 1, "a", 2.5], dtype=object),
    "days": pd.Series([datetime.date(2020, 2, day) for day in (1, 2, 28, 29)], dtype=object),
    "kind": pd.Categorical(WORDS),
    "grade": pd.Categorical([3, 1, 3, 2]),
    "count": pd.array([1, -2, 3, 2**31 - 1], "Int32"),
    "wide": pd.array([1, 2, 3, 4], "UInt64"),
    "ratio": pd.array([0.1, 2, 3, 4], "Float32"),
    "maybe": pd.array([True, False, True, False], "boolean"),
    "arrow_int": pd.array([1, 2, 3, -4], "int16[pyarrow]"),
    "arrow_float": pd.array([0.1, 2, 3, 4], "float32[pyarrow]"),
    "arrow_bool": pd.array([True, False, False, True], "bool[pyarrow]"),
    "arrow_text": pd.array(WORDS, pd.ArrowDtype(pa.string())),
    "class": pd.array([word.encode() for word in WORDS], pd.ArrowDtype(pa.binary())),
}
#: For each of these columns, a value that no table holds.
ODD = {"huge": 2**63, "objects": "\ud800", "mixed": pd.NaT, "days": pd.NA}
ODD |= dict.fromkeys(["text", "python text", *list(COLUMNS)[9:]])


def lazy(*parts):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([*map(dask.delayed, parts)], parts[0][:0], verify_meta=False)


def rows(*parts):
    return [row for part in parts for row in part.itertuples(index=False)]


def every_dtype():
    picks = np.random.default_rng(0).integers(0, 4, 400)
    frame = pd.DataFrame(COLUMNS).iloc[picks].reset_index(drop=True)
    for at, (name, odd) in enumerate(ODD.items()):
        frame.loc[7 + 21 * at, name] = odd
    return frame[:150], frame[:0], frame[150:]


def fields(row):
    return row.small, (*row, row.count // 2, row.ratio * 0.1, row._5, len(row))


def plain(item):
    if isinstance(item, tuple):
        return tuple(map(plain, item))
    return item.item() if isinstance(item, np.generic) else "NA" if item is pd.NA else item


def test_columns_of_each_kind_are_joined(engine):
    picks = np.random.default_rng(0).integers(0, 4, 300)
    frame = pd.DataFrame(COLUMNS)[["small", "flag", "text", "kind", "class"]].iloc[picks]
    divided = (
        dd.from_pandas(frame.reset_index(drop=True), 50)
        .repartition(divisions=[0, 2, 3, 30, 31, 70, 72, 299])
        .persist()
    )
    check(divided, rows(frame), lambda row: (tuple(row), 1), strict=True)


def test_every_dtype_gives_the_values_of_itertuples(compiled_engine):
    parts = every_dtype()
    result = mr.map_reduce(lazy(*parts), fields, None, strict=True)
    pairs, stats = dask.compute(result, result.stats())
    assert repr([*map(plain, pairs)]) == repr([plain(fields(row)) for row in rows(*parts)])
    assert stats["replayed"] == len(ODD)


def test_python_gets_the_rows_of_itertuples():
    parts = [
        part.assign(when=pd.Timestamp(0), usual=part.text.astype("str")) for part in every_dtype()
    ]

    def described(row):
        return 0, (repr(row), [repr(type(field)) for field in (row, *row)])

    check(lazy(*parts), rows(*parts), described, None, engine="python")


def sales(count=3000):
    random = np.random.default_rng(0)
    shops = pd.array([f"the shop number {n}" for n in random.integers(0, 9, count)], "string")
    when = pd.date_range("2020-01-01", periods=count, freq="h")
    return pd.DataFrame({"when": when, "shop": shops, "price": random.random(count), "note": "x"})


def takings(row):
    return row.shop, row.price


def known(row):
    return (row.shop, row.price) if isinstance(row.shop, str) else None


def test_small_partitions_share_a_task_and_keep_their_places(engine):
    frame = sales(900)
    frame["shop"] = frame.shop.astype("category").where(frame.index != 420)
    divided = dd.from_pandas(frame, 30)
    for held in divided, divided.persist(), divided[divided.price >= 0]:
        check(held, rows(frame), known, "list")
        assert f"in {1 if engine == 'cuda' else 30} task" in mr.map_reduce(held, known).explain()
    assert "in 6 task" in mr.map_reduce(divided, known, engine="cuda", split_out=6).explain()
    assert mr.map_reduce(divided, known, None).npartitions == 30


def test_partitions_of_unknown_size_have_a_task_each():
    grown = dd.from_pandas(sales(30), 3).map_partitions(lambda part: pd.concat([part] * 9))
    for frame in grown, dask.optimize(grown)[0]:
        assert "in 3 task" in mr.map_reduce(frame, takings, engine="cuda").explain()


def test_an_error_names_the_partition_and_the_row(engine):
    frame = sales(30)
    frame.loc[24, "price"] = 0
    with pytest.raises(ZeroDivisionError) as caught:
        mr.map_reduce(dd.from_pandas(frame, 3), lambda row: (row.shop, 1 / row.price)).compute()
    assert "row 4 of partition 2" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    "mapper",
    [
        lambda row: (row.when.hour, 1),
        lambda row: (row.when is pd.NaT, 1),
        lambda row: (isinstance(row.when, datetime.datetime), 1),
        lambda row: (bool(row[0]), 1),
    ],
)
def test_a_mapper_that_uses_a_timestamp_runs_in_cpython(mapper):
    frame = sales(30)
    with pytest.warns(mr.FallbackWarning, match="the column when has the dtype datetime64"):
        check(dd.from_pandas(frame, 2), rows(frame), mapper, engine="cpu")


def test_a_timestamp_that_is_only_unpacked_does_no_harm():
    def unpacking(row):
        _, shop, price, _ = row
        return shop, price

    result = mr.map_reduce(dd.from_pandas(sales(30), 2), unpacking, strict=True)
    assert "is compiled" in result.explain()


def second(scale, row):
    return row.b * scale


class Scaler:
    def __call__(self, row):
        return row.a, second(2, row)


def rebinding(row):
    row += (1,)
    return row[-1], 1


def shadowing(row, second=lambda scale, row: row.c):
    return row.a, second(1, row)


@pytest.mark.parametrize(
    ("mapper", "used"),
    [
        (lambda row: (row.a, row[-1]), "ad"),
        (lambda row: [(row[2], n) for n in range(row.a)], "ac"),
        (lambda row: (row.d, second(2, row)), "bd"),
        (lambda row: (row.d, second(row=row, scale=2)), "bd"),
        (lambda row: (print(row.c), 1), "c"),
        (functools.partial(second, 2), "b"),
        (Scaler(), "ab"),
        (lambda row: (0, 1), ""),
        (lambda row: (row.a, row), "abcd"),
        (lambda row: (row[row.a], 1), "abcd"),
        (lambda row: (row[4], 1), "abcd"),
        (lambda row: (row._asdict()["a"], 1), "abcd"),
        (lambda row: (f"{row}", 1), "abcd"),
        (lambda row: (second(*[2], row), 1), "abcd"),
        (lambda row: (eval("row.b"), row.a), "abcd"),
        (lambda *given: (given[0].a, 1), "abcd"),
        (rebinding, "abcd"),
        (shadowing, "abcd"),
        (tuple, "abcd"),
    ],
)
def test_used_fields(mapper, used):
    assert "".join("abcd"[at] for at in used_fields(capture(mapper), "abcd")) == used


@pytest.mark.parametrize("labels", [[5, 0, 1], ["a", "a", "b"], ["def", "_x", "a b"]])
@pytest.mark.parametrize("mapper", [lambda row: (row._1, row[2]), lambda row: (0, 1)])
def test_labels_that_are_not_names(labels, mapper):
    frame = pd.DataFrame(np.arange(12).reshape(4, 3), columns=labels)
    check(lazy(frame), rows(frame), mapper, engine="python")


@pytest.mark.parametrize(
    "step",
    [
        lambda frame: dd.concat([frame, frame[["a"]]]),
        lambda frame: frame.nlargest(2, "a"),
        lambda frame: frame.cumsum(),
        lambda frame: frame.corr(),
        lambda frame: frame - frame.mean(),
        lambda frame: frame[frame.a > 1].assign(b=frame.a, a=frame.b).drop(columns="c"),
    ],
)
def test_using_one_column_changes_no_row(step):
    frame = step(dd.from_dict({"a": [3, 1, 2, 5], "b": [1, 2, 4, 8], "c": [0.5, 2, 1, 3]}, 2))
    expected = rows(*dask.compute(*frame.to_delayed()))
    check(frame, expected, lambda row: (0, row[True]), None, engine="python")


def test_no_rows():
    assert mr.map_reduce(dd.from_pandas(sales(0), 1), takings, engine="cpu").compute() == []


def test_under_a_client():
    frame = sales()
    parts = frame[:1000], frame[:0], frame[1000:]
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with Client(n_workers=2, threads_per_worker=1, processes=False, **loopback):
        check(lazy(*parts).persist(), rows(frame), takings, engine="cpu", strict=True)
        spread = dd.from_pandas(frame, 3)
        check(spread.shuffle("shop"), rows(frame), takings, engine="cpu")
        check(spread.shuffle("shop", shuffle_method="p2p"), rows(frame), takings, engine="cpu")
        totals = mr.map_reduce(spread, takings, engine="cpu").to_dataframe(
            columns=["shop", "price"]
        )
        gc.collect()
        check(totals, rows(totals.compute()), takings, engine="cpu")
        whole = mr.map_reduce(lazy(*parts), lambda row: (0, row), None, engine="python").compute()
    assert typed([tuple(row) for _, row in whole]) == typed([*map(tuple, rows(frame))])


def test_importing_the_package_leaves_pandas_alone():
    code = "import sys, dask_gpumr; assert not {'pandas', 'dask.dataframe'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

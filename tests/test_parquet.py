"""Parquet files as input, against the partitions that Dask reads from them."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine

import dask_gpumr as mr
from dask_gpumr.graph.parquet import parquet_sources
from tests.reference import check
from tests.test_dataframes import known, rows, sales, takings

WORDS = ["", "é", "a rather long string", None]
COLUMNS = {
    "small": pa.array([-128, 0, 5, None], pa.int8()),
    "huge": pa.array([0, 1, 2**63, None], pa.uint64()),
    "single": pa.array([0.1, np.nan, -np.inf, None], pa.float32()),
    "flag": pa.array([True, False, True, None]),
    "text": pa.array(WORDS),
    "large": pa.array(WORDS, pa.large_string()),
    "kind": pa.array(WORDS).dictionary_encode(),
}


@pytest.fixture
def by_dask(monkeypatch):
    """The columns of each partition that Dask's own reader is asked for."""
    asked, read = [], ArrowDatasetEngine.read_partition

    def spy(fs, pieces, columns, *args, **options):
        asked.append([name for name in columns if name and not name.startswith("__")])
        return read(fs, pieces, columns, *args, **options)

    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", spy)
    return asked


def stored_rows(frame):
    return rows(*dask.compute(*frame.to_delayed()))


def described(row):
    return 0, (repr(row), [repr(type(field)) for field in row])


@pytest.mark.parametrize("split", [False, 2])
@pytest.mark.parametrize("backend", [None, "pyarrow", "numpy_nullable"])
def test_rows_are_those_that_dask_reads(tmp_path, by_dask, backend, split):
    random, whole = np.random.default_rng(0), pa.table(COLUMNS)
    for number, (count, choices) in enumerate([(90, 3), (0, 3), (200, 4), (3, 4)]):
        table = whole.take(random.integers(choices, size=count))
        pq.write_table(table, tmp_path / f"{number}.parquet", row_group_size=40)
    frame = dd.read_parquet(tmp_path, dtype_backend=backend, split_row_groups=split)
    frame = frame.drop(columns="kind") if backend else frame[[*reversed(COLUMNS)]]
    expected = stored_rows(frame)
    by_dask.clear()
    check(frame, expected, described, None, engine="python")
    assert not by_dask


def test_only_the_used_columns_are_read_and_only_at_compute(engine, tmp_path, monkeypatch):
    frame, asked, read = sales(), [], pq.ParquetFile.read_row_groups
    frame.loc[1500, "shop"] = None
    dd.from_pandas(frame, 3).to_parquet(tmp_path, row_group_size=300)

    def spy(file, groups, columns, **options):
        asked.append(columns)
        return read(file, groups, columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", spy)
    assert "is compiled" in mr.map_reduce(dd.read_parquet(tmp_path), known).explain()
    assert not asked
    stats = check(dd.read_parquet(tmp_path), rows(frame), known, strict=True)
    assert stats["replayed"] == (len(frame) if engine == "python" else 1)
    assert asked == [["shop", "price"]] * 3


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_strings_without_a_dictionary(tmp_path, encoding):
    table = pa.table({"short": [str(number) for number in range(500)]})
    pq.write_table(table, tmp_path / "0.parquet", use_dictionary=False, column_encoding=encoding)
    check(dd.read_parquet(tmp_path), rows(table.to_pandas()), described, None, engine="python")


@pytest.mark.parametrize("last", ["z", None])
def test_rows_are_replayed_where_dictionaries_outgrow_their_codes(compiled_engine, tmp_path, last):
    def piece(number):
        shops = pd.Categorical([*(f"{number}-{at}" for at in range(99)), last])
        prices = pd.array([None, *range(99)], "Int64")
        return pa.Table.from_pandas(pd.DataFrame({"shop": shops, "price": prices}))

    table = pa.concat_tables(map(piece, range(2)))
    with pq.ParquetWriter(tmp_path / "0.parquet", table.schema) as writer:
        for batch in table.to_batches():
            writer.write_batch(batch)
    held = dask.delayed(table.to_pandas(types_mapper=pd.ArrowDtype))
    for frame in dd.read_parquet(tmp_path), dd.from_delayed([held]):
        found = mr.map_reduce(frame, lambda row: (0, (row.shop, row.price)), None).compute()
        for (_, pair), row in zip(found, stored_rows(frame), strict=True):
            assert [*map(str, pair)] == [*map(str, row)]


def test_dictionaries_that_hold_nulls(engine):
    names = ["a", None, "a"], ["b", None], ["c"]
    pieces = [pa.array(some).dictionary_encode(null_encoding="encode") for some in names]
    held = pd.DataFrame({"name": pd.arrays.ArrowExtensionArray(pa.chunked_array(pieces))})
    result = mr.map_reduce(dd.from_pandas(held, 1), lambda row: (0, str(row.name)), "list")
    assert result.compute() == [(0, [str(row.name) for row in held.itertuples()])]


def test_a_categorical_has_its_type_before_it_is_read(tmp_path):
    pd.DataFrame({"shop": pd.Categorical(["a"])}).to_parquet(tmp_path / "0.parquet")
    (source,), _ = parquet_sources(dd.read_parquet(tmp_path), None)
    assert source.usual_type() == next(source.chunks(1000)).record_type


def test_dask_reads_a_file_whose_types_differ(tmp_path, by_dask):
    for number, dtype in enumerate(["int64", "Int64", "float32", "int64"]):
        frame = pd.DataFrame({"n": pd.array([1, 2], dtype), "unused": 0.5})
        frame.to_parquet(tmp_path / f"{number}.parquet")
    frame = dd.read_parquet(tmp_path)[["n"]]
    expected = stored_rows(frame)
    by_dask.clear()
    check(frame, expected, described, None, engine="python")
    assert by_dask == [["n"]] * 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"filters": [("price", ">", 0.5)]},
        {"columns": ["price", "shop"], "index": "when"},
        {"aggregate_files": True, "split_row_groups": 100},
        {"arrow_to_pandas": {"types_mapper": {pa.float64(): pd.Float64Dtype()}.get}},
        {"filesystem": "arrow"},
    ],
)
@pytest.mark.parametrize("folders", [None, ["shop"]])
def test_options_and_folders_hold(tmp_path, options, folders):
    dd.from_pandas(sales(40), 2).to_parquet(tmp_path, partition_on=folders, write_index=False)
    frame = dd.read_parquet(tmp_path, **options).drop(columns="when", errors="ignore")
    for chosen in frame, frame[["price"]]:
        check(chosen, stored_rows(chosen), described, None, engine="python")


def test_errors_name_the_row_or_the_file(compiled_engine, tmp_path):
    frame = sales(30)
    frame.loc[24, "price"] = 0
    dd.from_pandas(frame, 3).to_parquet(tmp_path)
    with pytest.raises(ZeroDivisionError) as caught:
        mr.map_reduce(dd.read_parquet(tmp_path), lambda row: (row.shop, 1 / row.price)).compute()
    assert "row 4 of partition 2" in caught.value.__notes__[0]

    result = mr.map_reduce(dd.read_parquet(tmp_path), takings)
    (tmp_path / "part.1.parquet").write_bytes(b"cut short")
    with pytest.raises(pa.ArrowInvalid) as caught:
        result.compute()
    assert "part.1.parquet" in caught.value.__notes__[0]

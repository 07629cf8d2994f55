"""Recognises columns of local Parquet files, which a job's own tasks can read."""

from __future__ import annotations

import os
from collections import Counter
from functools import partial
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine
from fsspec.implementations.local import LocalFileSystem

from dask_gpumr.sources import parquet
from dask_gpumr.sources.frames import Projection, field_names, frame_source
from dask_gpumr.sources.parquet import Dataset, ParquetSource

#: The options of Dask's reader that its choice of dtypes accounts for.
_HARMLESS = {"partitions", "categories", "schema", "dataset", "convert_string", "dtype_backend"}
_UNSET: dict[str, Any] = {"filters": None, "read": {"open_file_options": {}}}
_CELL_BYTES = 8
_PLAIN_STRING_BYTES = 4  # At least, for its length. A column with fewer in a row is coded.


def parquet_sources(
    frame: Any, projection: Projection | None
) -> tuple[list[ParquetSource], list[int]] | None:
    """With about how many bytes each will hold."""
    read = frame.expr
    while type(read).__name__ in ("Projection", "Drop"):
        read = read.frame
    if type(read).__name__ != "ReadParquetFSSpec" or not frame.columns.is_unique:
        return None
    reader, parts = read._io_func, [read._plan["parts"][at] for at in read._partitions]
    if not (_is_plain(reader) and all(pieces := [*map(_piece, parts)])):
        return None
    dtypes = frame._meta.dtypes.to_dict()
    from_folders = {level.name for level in reader.common_kwargs["partitions"]}
    if not (dtypes and all(type(name) is str and name not in from_folders for name in dtypes)):
        return None
    stored = parquet.stored_types(reader.common_kwargs["schema"], dtypes)
    if not all(map(parquet.is_readable, dtypes.values(), (arrow for arrow, _ in stored))):
        return None
    row_bytes, sizes = _sampled(pieces, [*dtypes])
    texts = (name for name, dtype in dtypes.items() if isinstance(dtype, pd.StringDtype))
    coded = [name for name in texts if row_bytes[name] < _PLAIN_STRING_BYTES]
    projection = projection or Projection(field_names(frame), tuple(range(len(dtypes))))
    record = frame_source(frame._meta, 0, projection).record_type
    dataset = Dataset(dtypes, stored, coded, projection, record)
    sources = [
        ParquetSource(dataset, at, path, groups, partial(_by_dask, reader, part, [*dtypes]))
        for at, (part, (path, groups)) in enumerate(zip(parts, pieces, strict=True))
    ]
    return sources, sizes


def _is_plain(reader: Any) -> bool:
    options = getattr(reader, "common_kwargs", {})
    return (
        getattr(reader, "engine", None) is ArrowDatasetEngine
        and isinstance(reader.fs, LocalFileSystem)
        and {name: options[name] for name in options.keys() - _HARMLESS} == _UNSET
    )


def _by_dask(reader: Any, part: Any, names: list[str]) -> Any:
    return reader.project_columns([*names])(part)[names]  # It adds the index to the list.


def _piece(part: Any) -> Any:
    """The path and the row groups, if it has one file."""
    match part:
        case {"piece": (str(path), None | [None], _), **others} if not others:
            return path, None
        case {"piece": (str(path), list(groups), _), **others} if not others:
            return path, groups
    return None


def _sampled(pieces: list[Any], names: list[str]) -> tuple[dict[str, float], list[int]]:
    """As the largest file suggests: each column's bytes in a row of a file, once that is
    decompressed, and each piece's bytes in memory."""
    sizes = {path: os.path.getsize(path) for path, _ in pieces}
    footer = pq.read_metadata(largest := max(sizes, key=sizes.__getitem__))
    row_bytes = dict.fromkeys(names, 0.0)
    if footer.num_row_groups and (group := footer.row_group(0)).num_rows:
        for column in map(group.column, range(group.num_columns)):
            if column.path_in_schema in row_bytes:
                row_bytes[column.path_in_schema] = column.total_uncompressed_size / group.num_rows
    growth = (sum(row_bytes.values()) + _CELL_BYTES * len(names)) * footer.num_rows / sizes[largest]
    parts = Counter(path for path, groups in pieces if groups is not None)
    return row_bytes, [int(growth * sizes[path]) // max(1, parts[path]) for path, _ in pieces]

"""A partition of ``dask.dataframe.read_parquet``, with its strings left as the file codes them.

Spelling them out would take longer than all else. The rows are those that Dask would give, and
Dask's own task reads any partition of which that is not sure.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dask_gpumr.compiler.types import Type
from dask_gpumr.sources.base import Chunk, Source
from dask_gpumr.sources.frames import FrameSource, Projection, frame_source
from dask_gpumr.sources.series import Values, is_coded_text, with_wide_codes


@dataclass(frozen=True, eq=False)
class Dataset:
    """What the partitions of one DataFrame share."""

    dtypes: dict[str, Any]  # Of the columns that are read, in order.
    stored: list[Any]  # Their `stored_types` in the file from which Dask took those.
    coded: list[str]  # The strings that are likely to have a dictionary.
    projection: Projection
    record_type: Type | str


def stored_types(schema: pa.Schema, names: Iterable[str]) -> list[tuple[pa.DataType | None, Any]]:
    """All that decides the dtypes of these columns."""
    noted = (schema.pandas_metadata or {}).get("columns", ())
    notes = {note["name"]: note["numpy_type"] for note in noted}
    places = {name: schema.get_field_index(name) for name in names}
    return [(schema[at].type if at >= 0 else None, notes.get(name)) for name, at in places.items()]


@functools.cache
def _readers(process: int) -> ThreadPoolExecutor:
    """Shared, so that the first task to ask is the first to map. A fork needs its own."""
    return ThreadPoolExecutor(len(os.sched_getaffinity(0)), "gpumr-parquet")


@dataclass(frozen=True, eq=False)
class ParquetSource(Source):
    dataset: Dataset
    partition: int
    path: str
    row_groups: list[int] | None  # None for all.
    by_dask: Callable[[], pd.DataFrame]
    reading: Future[FrameSource] | None = None

    def usual_type(self) -> Type | str | None:
        return self.dataset.record_type

    def started(self) -> ParquetSource:
        return replace(self, reading=_readers(os.getpid()).submit(self._read))

    def chunks(self, size: int) -> Iterator[Chunk]:
        return (self.reading.result() if self.reading else self._read()).chunks(size)

    def _read(self) -> FrameSource:
        try:
            return self._by_arrow() or frame_source(
                self.by_dask(), self.partition, self.dataset.projection
            )
        except Exception as error:
            error.add_note(f"while reading {self.path}")
            raise

    def _by_arrow(self) -> FrameSource | None:
        dataset = self.dataset
        dtypes, projection = dataset.dtypes, dataset.projection
        try:
            file = pq.ParquetFile(
                pa.OSFile(self.path), read_dictionary=dataset.coded, pre_buffer=False
            )
        except KeyError:  # It lacks one of those columns.
            return None
        if stored_types(file.metadata.schema.to_arrow_schema(), dtypes) != dataset.stored:
            return None
        groups = range(file.num_row_groups) if self.row_groups is None else self.row_groups
        try:
            table = file.read_row_groups(groups, [*dtypes], use_threads=False)
        except OSError:  # Arrow makes no dictionary of strings with a delta encoding.
            return None
        values = (_as_values(table[name], dtype) for name, dtype in dtypes.items())
        columns = dict(zip(projection.places, values, strict=True))
        return FrameSource(projection.names, columns, len(table), self.partition)


def is_readable(dtype: Any, stored: pa.DataType | None) -> bool:
    """Whether `_as_values` takes such a column."""
    if stored is None:
        return False
    if isinstance(dtype, pd.CategoricalDtype):
        return is_coded_text(stored)
    if isinstance(dtype, pd.StringDtype):
        return stored in (pa.string(), pa.large_string())
    return bool(dtype.kind in "biuf" and not pa.types.is_dictionary(stored))


def _as_values(column: pa.ChunkedArray, dtype: Any) -> Values:
    if is_coded_text(column.type):
        column = with_wide_codes(column)
        if not column.null_count or getattr(dtype, "na_value", None) is pd.NA:
            return pd.arrays.ArrowExtensionArray(column)
        if isinstance(dtype, pd.CategoricalDtype):
            return column.to_pandas().array
        column = column.cast(pa.large_string())
    return column.to_numpy() if isinstance(dtype, np.dtype) else dtype.__from_arrow__(column)

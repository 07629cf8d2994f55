"""The rows of a pandas DataFrame, as ``itertuples(index=False)`` gives them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import pandas as pd

from dask_gpumr.columns.packed import Packed
from dask_gpumr.columns.table import cells
from dask_gpumr.compiler.library.frame_rows import FrameRow, Unheld, row_class
from dask_gpumr.compiler.types import Type
from dask_gpumr.sources.base import CountedChunk, Source
from dask_gpumr.sources.buffers import Column
from dask_gpumr.sources.series import Values, field_type, from_column, objects_of, values_of

_MOST_FIELDS = 128  # C++ compilers limit how deeply they nest the templates of a tuple.
_NOT_READ = Unheld("was not read")


class _NotRead:
    """Stands in the fields that the mapper never looks at. Only an error's note shows it."""

    def __repr__(self) -> str:
        return "..."


def field_names(frame: Any) -> tuple[str, ...]:
    return row_class(tuple(map(str, frame.columns)))._fields  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Projection:
    """The fields of a whole row, and the places among them of the columns that were read."""

    names: tuple[str, ...]
    places: tuple[int, ...]


def frame_source(frame: pd.DataFrame, partition: int, projection: Projection | None) -> FrameSource:
    """``frame`` has all columns, or just those of the projection."""
    columns = [values_of(column) for _, column in frame.items()]
    names = projection.names if projection else field_names(frame)
    places = projection.places if projection and len(columns) < len(names) else range(len(names))
    source = FrameSource(
        names, dict(zip(places, columns, strict=True)), len(frame), partition, frame
    )
    return source.projected(projection)


@dataclass(frozen=True, eq=False)
class FrameSource(Source):
    names: tuple[str, ...]
    columns: dict[int, Values]  # Those that are read, by their places in a row.
    count: int
    partition: int
    owner: pd.DataFrame | None = None  # While it lives, pandas copies a column to change it.

    def projected(self, projection: Projection | None) -> FrameSource:
        if not projection:
            return self
        return replace(self, columns={at: self.columns[at] for at in projection.places})

    def __sizeof__(self) -> int:
        return int(sum(column.nbytes for column in self.columns.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameSource, (self.names, self.columns, self.count, self.partition)

    @cached_property
    def record_type(self) -> FrameRow | str:
        found = {at: field_type(column) for at, column in self.columns.items()}
        row = FrameRow(self.names, tuple(found.get(at, _NOT_READ) for at in range(len(self.names))))
        if len(row.stored.items) > _MOST_FIELDS:
            return (
                f"it may use {len(row.stored.items)} columns, and compiled code takes "
                f"{_MOST_FIELDS}. Select fewer first."
            )
        return row

    @cached_property
    def row_bytes(self) -> int:
        row = self.record_type
        width = cells(row.stored).width if isinstance(row, FrameRow) else 0
        return max(8, 8 * width, self.__sizeof__() // max(1, self.count))

    def usual_type(self) -> Type | str | None:
        return self.record_type if self.count else None

    def chunks(self, size: int) -> Iterator[FrameRows]:
        return FrameRows(self, 0, self.count).divided(size)


class FrameRows(CountedChunk):
    reader = "ColumnsReader"

    def __init__(self, source: FrameSource, start: int, stop: int) -> None:
        self._source = source
        self._start, self._stop = start, stop
        self.count = stop - start
        self.record_type = source.record_type
        self.nbytes = self.count * source.row_bytes

    def divided(self, size: int) -> Iterator[FrameRows]:
        step = max(1, size * self.count // max(1, self.nbytes))
        for start in range(self._start, self._stop, step):
            yield FrameRows(self._source, start, min(start + step, self._stop))

    def _column(self, at: int) -> Values:
        whole = self._source.columns[at]
        return whole if self.count == len(whole) else whole[self._start : self._stop]

    def columns(self) -> dict[Hashable, Callable[[], list[Column]]]:
        row = self.record_type
        assert isinstance(row, FrameRow)
        held = ((at, kind) for at, kind in enumerate(row.fields) if isinstance(kind, Type))
        return {(at, kind): partial(self._packed, at, kind) for at, kind in held}

    def _packed(self, at: int, kind: Type) -> list[Column]:
        return [Packed.of(*from_column(kind, self._column(at)))]

    def within(self, source: Source) -> FrameRows:
        assert isinstance(source, FrameSource)
        return FrameRows(source, self._start, self._stop)

    def records(self, selection: Sequence[int] | None = None) -> Iterator[tuple[int, Any]]:
        marks = range(self.count) if selection is None else selection
        names = self._source.names
        fields: list[Iterable[Any]] = [repeat(_NotRead())] * len(names)
        for at in self._source.columns:
            column = self._column(at)
            fields[at] = objects_of(column if selection is None else column[selection])
        rows = zip(*fields, strict=False) if fields else repeat(())
        return zip(marks, map(row_class(names)._make, rows), strict=False)

    def place(self, mark: int) -> str:
        return f"row {self._start + mark} of partition {self._source.partition}"

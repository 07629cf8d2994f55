"""Tables: the form of typed data that kernels read and write. See ``cuda/kernels/rows.cuh``."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dask_gpumr.columns.objects import ARROW_TYPES, leaves, struct
from dask_gpumr.compiler.types import BOOL, BYTES, FLOAT, INT, NONE, STR, TupleOf, Type

_VIEWS: dict[Type, pa.DataType] = {STR: pa.string_view(), BYTES: pa.binary_view()}
_INLINE_BYTES = 12
_WINDOW_BITS = 30  # An Arrow view has a 32-bit offset, so it sees the heap through windows.


@dataclass(frozen=True)
class Cells:
    """Where the fields of a type lie in a row of 64-bit words."""

    fields: tuple[tuple[Type, int], ...]
    width: int

    @functools.cached_property
    def strings(self) -> list[int]:
        return [at for kind, at in self.fields if kind in _VIEWS]

    @functools.cached_property
    def floats(self) -> list[int]:
        return [at for kind, at in self.fields if kind == FLOAT]


@functools.cache
def cells(kind: Type) -> Cells:
    """
    >>> row = cells(TupleOf((STR, NONE, TupleOf((INT, FLOAT)))))
    >>> row.width, row.strings, row.floats
    (4, [0], [3])
    """
    if not isinstance(kind, TupleOf):
        return Cells(((kind, 0),), 2 if kind in _VIEWS else 0 if kind == NONE else 1)
    fields: list[tuple[Type, int]] = []
    width = 0
    for item in map(cells, kind.items):
        fields += [(field, width + at) for field, at in item.fields]
        width += item.width
    return Cells(tuple(fields), width)


@dataclass(frozen=True)
class Table:
    """Rows of one type, and the heap of their long strings. Both are on the same device."""

    type: Type
    rows: Any  # uint64, of shape (count, width)
    heap: Any  # uint8, a multiple of 8 long

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def cells(self) -> Cells:
        return cells(self.type)

    @property
    def nbytes(self) -> int:
        return int(self.rows.nbytes + self.heap.nbytes)

    @staticmethod
    def from_arrow(kind: Type, array: pa.Array) -> Table:
        layout = cells(kind)
        rows = np.empty((len(array), layout.width), np.uint64)
        heap = bytearray()
        for (field, at), leaf in zip(layout.fields, leaves(array), strict=True):
            if field in _VIEWS:
                rows[:, at : at + 2] = _string_cells(leaf, heap)
            elif field != NONE:
                numbers = leaf.to_numpy(zero_copy_only=False)
                rows[:, at] = numbers if field == BOOL else numbers.view(np.uint64)
        heap += bytes(-len(heap) % 8)
        return Table(kind, rows, np.frombuffer(heap, np.uint8))

    def to_arrow(self, field: int | None = None) -> pa.Array:
        """The rows of a table on the host, or one field of them."""
        kind, skipped = self.type, 0
        if field is not None:
            assert isinstance(self.type, TupleOf)
            fields = self.type.items
            kind, skipped = fields[field], cells(TupleOf(fields[:field])).width
        return self._array(kind, (skipped + at for _, at in cells(kind).fields))

    def _array(self, kind: Type, places: Iterator[int]) -> pa.Array:
        if isinstance(kind, TupleOf):
            return struct([self._array(item, places) for item in kind.items], len(self))
        at = next(places)
        if kind in _VIEWS:
            views = _string_views(_VIEWS[kind], self.rows[:, at : at + 2].copy(), self.heap)
            return views.cast(ARROW_TYPES[kind])
        if kind == NONE:
            return pa.nulls(len(self))
        column = self.rows[:, at]
        return pa.array(column != 0 if kind == BOOL else column.view("i8" if kind == INT else "f8"))


def _string_cells(strings: pa.Array, heap: bytearray) -> NDArray[np.uint64]:
    """The two words of each string. Its bytes are added to ``heap`` if any string is long."""
    if not len(strings):
        return np.empty((0, 2), np.uint64)
    _, bounds, text = strings.buffers()
    starts = np.frombuffer(bounds, np.int64)[strings.offset :][: len(strings) + 1]
    views = strings.view(pa.large_binary()).cast(pa.binary_view())
    words = np.frombuffer(views.buffers()[1], np.uint64).reshape(-1, 2)
    words = words[views.offset :][: len(strings)].copy()
    long = np.diff(starts) > _INLINE_BYTES
    if long.any():
        words[long, 1] = starts[:-1][long] + (len(heap) - starts[0])
        heap += memoryview(text)[starts[0] : starts[-1]]
    return words


def _string_views(arrow: pa.DataType, words: NDArray[Any], heap: NDArray[np.uint8]) -> pa.Array:
    if len(heap):
        positions = words[:, 1]
        in_window = positions >> _WINDOW_BITS | (positions & (2**_WINDOW_BITS - 1)) << 32
        np.copyto(positions, in_window, where=words.view(np.uint32)[:, 0] > _INLINE_BYTES)
    windows = [heap[start:] for start in range(0, len(heap), 2**_WINDOW_BITS)]
    return pa.Array.from_buffers(arrow, len(words), [None, *map(pa.py_buffer, [words, *windows])])

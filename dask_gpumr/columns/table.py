"""Tables: the form of typed data that kernels read and write. See ``cuda/kernels/rows.cuh``."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dask_gpumr.columns.arrow import arrow_type, leaves, struct
from dask_gpumr.columns.packed import Strings
from dask_gpumr.compiler.types import BOOL, BYTES, DATE, FLOAT, NONE, STR, TupleOf, Type, UnionOf

_STRINGS = STR, BYTES
_INLINE_BYTES = 12


@dataclass(frozen=True)
class Cells:
    """Where the fields of a type lie in a row of 64-bit words."""

    fields: tuple[tuple[Type, int], ...]
    width: int

    @functools.cached_property
    def strings(self) -> list[int]:
        return [at for kind, at in self.fields if kind in _STRINGS]

    @functools.cached_property
    def floats(self) -> list[int]:
        return [at for kind, at in self.fields if kind == FLOAT]

    @functools.cached_property
    def key_shape(self) -> tuple[int, int, int]:
        """The fields of a KeyShape of ``cuda/kernels/keys.cuh``."""
        return self.width, sum(1 << at for at in self.strings), sum(1 << at for at in self.floats)

    @property
    def cpp_key_shape(self) -> str:
        return "{{{}, {}, {}}}".format(*self.key_shape)


@functools.cache
def cells(kind: Type) -> Cells:
    """
    >>> row = cells(TupleOf((STR, NONE, TupleOf((BOOL, FLOAT)))))
    >>> row.width, row.strings, row.floats
    (4, [0], [3])
    """
    if isinstance(kind, UnionOf):
        return cells(kind.stored)
    if not isinstance(kind, TupleOf):
        return Cells(((kind, 0),), 2 if kind in _STRINGS else 0 if kind == NONE else 1)
    fields = [(leaf, start + at) for item, start in placed(kind) for leaf, at in cells(item).fields]
    return Cells(tuple(fields), sum(cells(item).width for item in kind.items))


def placed(kind: TupleOf) -> list[tuple[Type, int]]:
    """Each item of a tuple, and the word at which it starts."""
    starts = accumulate((cells(item).width for item in kind.items), initial=0)
    return list(zip(kind.items, starts, strict=False))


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
            if field in _STRINGS:
                rows[:, at : at + 2] = _string_cells(leaf, heap)
            elif field != NONE:
                numbers = leaf.to_numpy(zero_copy_only=False)
                rows[:, at] = numbers if field == BOOL else numbers.view(np.uint64)
        heap += bytes(-len(heap) % 8)
        return Table(kind, rows, np.frombuffer(heap, np.uint8))

    def slice(self, start: int, stop: int, copies: bool) -> Table:
        """Some rows of a table on the host, with the stretch of the heap that they use."""
        rows, heap = self.rows[start:stop], self.heap
        if copies or len(heap):
            rows = rows.copy()
        if len(heap):
            cells = [(rows[:, at].astype(np.uint32), rows[:, at + 1]) for at in self.cells.strings]
            long = [(np.flatnonzero(sizes > _INLINE_BYTES), sizes, at) for sizes, at in cells]
            first = min(at[which].min(initial=len(heap)) for which, _, at in long)
            last = max(int((at[which] + sizes[which]).max(initial=0)) for which, sizes, at in long)
            for which, _, at in long:
                at[which] -= first
            heap = heap[int(first) : last + -last % 8]
        return Table(self.type, rows, heap.copy() if copies else heap)

    def to_arrow(self) -> pa.Array:
        """For a table on the host, where there may be no engine to do it faster."""

        def strings(arrow: pa.DataType, at: int) -> pa.Array:
            cell_bytes = self.rows[:, at : at + 2].copy().view(np.uint8)
            sizes = self.rows[:, at].astype(np.uint32).tolist()
            places = zip(cell_bytes, sizes, self.rows[:, at + 1].tolist(), strict=True)
            found = [
                bytes(self.heap[start : start + size] if size > _INLINE_BYTES else cell[4:][:size])
                for cell, size, start in places
            ]
            return pa.array(found, arrow)

        return assemble(self.type, len(self), lambda at: self.rows[:, at].copy(), strings)


def assemble(
    kind: Type,
    count: int,
    words: Callable[[int], NDArray[np.uint64]],
    strings: Callable[[pa.DataType, int], pa.Array],
    at: int = 0,
) -> pa.Array:
    """The values of ``kind`` at word ``at`` of the rows, given the column at each place."""
    if isinstance(kind, TupleOf | UnionOf):
        items = placed(kind.stored if isinstance(kind, UnionOf) else kind)
        fields = [assemble(item, count, words, strings, at + to) for item, to in items]
        return struct(fields, count, kind)
    if kind in _STRINGS:
        return strings(arrow_type(kind), at)
    if kind == NONE:
        return pa.nulls(count)
    column: NDArray[Any] = words(at)
    if kind == BOOL:
        column = np.packbits(column != 0, bitorder="little")
    elif kind == DATE:
        column = column.astype(np.int32)
    return pa.Array.from_buffers(arrow_type(kind), count, [None, pa.py_buffer(column)])


def _string_cells(strings: pa.Array, heap: bytearray) -> NDArray[np.uint64]:
    """The two words of each string. Its bytes are added to ``heap`` if any string is long."""
    if not len(strings):
        return np.empty((0, 2), np.uint64)
    starts, text, _ = Strings.of(strings)
    views = strings.view(pa.large_binary()).cast(pa.binary_view())
    words = np.frombuffer(views.buffers()[1], np.uint64).reshape(-1, 2)
    words = words[views.offset :][: len(strings)].copy()
    long = np.diff(starts) > _INLINE_BYTES
    if long.any():
        words[long, 1] = starts[:-1][long] + (len(heap) - starts[0])
        heap += text.data
    return words

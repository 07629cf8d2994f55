"""The items of a Bag's partition: Python objects, or the columns of an earlier result."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from dask_gpumr.columns.arrow import type_of_arrow
from dask_gpumr.columns.inference import usual_type
from dask_gpumr.columns.objects import from_objects, to_objects
from dask_gpumr.columns.packed import Packed
from dask_gpumr.columns.pairs import Pairs
from dask_gpumr.columns.sizes import size_of
from dask_gpumr.compiler.types import Type
from dask_gpumr.sources.base import CountedChunk, Source
from dask_gpumr.sources.buffers import Column

_MOST_OBJECTS = 1 << 17
_PACKED_BYTES = 1 << 24
_MOST_PACKED_BYTES = 1 << 29
_SAMPLE = 16


def record_type(items: Sequence[Any] | pa.Array) -> Type | str:
    """The type that most of ``items`` have, or why compiled code cannot take them."""
    is_columnar = isinstance(items, pa.Array)
    found = type_of_arrow(items.type) if is_columnar else usual_type(items)  # type: ignore[union-attr]
    if found:
        return found
    example = to_objects(items[:1])[0] if is_columnar else items[len(items) // 2]
    return (
        f"its records are of the type {_describe(example)}, which no column holds. Map the Bag "
        "to numbers, strings, dates, or tuples of these first."
    )


def _describe(item: Any) -> str:
    if type(item) is tuple:
        return f"tuple[{', '.join(map(_describe, item[:_SAMPLE]))}]"
    return type(item).__name__


@dataclass(frozen=True)
class ItemSource(Source):
    items: Iterable[Any]
    partition: int
    #: The length of a partition, where the items go on into the next ones.
    length: int = sys.maxsize

    def __sizeof__(self) -> int:
        return size_of(self.items)

    def usual_type(self) -> Type | str | None:
        pieces = self.items.pieces if isinstance(self.items, Pairs) else [self.items]
        first = max((p for p in pieces if isinstance(p, list | pa.Array)), key=len, default=[])
        return record_type(first) if len(first) else None

    def packed(self, is_wanted: Callable[[Items], bool]) -> Iterable[Any]:
        """The items as columns, which travel cheaply, if the first are wanted.

        A partition that turns out to be very large stays a stream.
        """
        batches = _lists(self.items, _PACKED_BYTES)
        first = list(islice(batches, 1))
        if first and not is_wanted(Items(first[0], self.partition, 0)):
            return chain(first.pop(), chain.from_iterable(batches))
        pieces, size = [], 0
        for piece in map(_piece, chain(first, batches)):
            pieces.append(piece)
            size += _PACKED_BYTES if isinstance(piece, list) else piece.nbytes
            if size > _MOST_PACKED_BYTES:
                return chain(Pairs(pieces), chain.from_iterable(batches))
        return Pairs(pieces)

    def chunks(self, size: int) -> Iterator[Items]:
        start = 0
        for piece in self.items.pieces if isinstance(self.items, Pairs) else [self.items]:
            for batch in _batches(piece, size):
                yield Items(batch, self.partition, start, self.length)
                start += len(batch)


def end_to_end(sources: Sequence[ItemSource]) -> ItemSource:
    """Consecutive partitions as one source. All but the last must be lists of one length."""
    first = sources[0]
    if len(sources) == 1:
        return first
    assert isinstance(first.items, list)
    items = [*chain.from_iterable(source.items for source in sources)]
    return ItemSource(items, first.partition, len(first.items))


def _piece(items: list[Any]) -> Any:
    if kind := usual_type(items):
        array, fits = from_objects(kind, items)
        if fits.all():
            return array
    return items


def _batches(items: Iterable[Any], size: int) -> Iterator[Any]:
    return _slices(items, size) if isinstance(items, pa.Array) else _lists(items, size)


def _slices(array: pa.Array, size: int) -> Iterator[pa.Array]:
    step = max(1, size * len(array) // max(array.nbytes, 8 * len(array), 1))
    return (array[start : start + step] for start in range(0, len(array), step))


def _lists(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Upstream steps may make the items as they are asked for, so few are held at a time."""
    items = iter(items)
    while batch := list(islice(items, _SAMPLE)):
        count = min(_MOST_OBJECTS, size * len(batch) // sum(map(sys.getsizeof, batch)))
        batch.extend(islice(items, count))
        yield batch


class Items(CountedChunk):
    reader = "ColumnReader"

    def __init__(
        self, items: list[Any] | pa.Array, partition: int, start: int, length: int = sys.maxsize
    ) -> None:
        self._items = items
        self._partition, self._length = partition, length
        self._start = start
        self.count = len(items)
        self.record_type = record_type(items)
        if isinstance(items, list):
            sample = items[:: -(-self.count // _SAMPLE)]
            self.nbytes = sum(map(sys.getsizeof, sample)) * self.count // len(sample)
        else:
            self.nbytes = max(items.nbytes, 8 * self.count)

    def divided(self, size: int) -> Iterator[Items]:
        step = max(1, size * self.count // self.nbytes)
        for at in range(0, self.count, step):
            some = self._items[at : at + step]
            yield Items(some, self._partition, self._start + at, self._length)

    def columns(self) -> dict[Hashable, Callable[[], list[Column]]]:
        return {self.record_type: self._packed}

    def _packed(self) -> list[Column]:
        assert isinstance(self.record_type, Type)
        if isinstance(self._items, list):
            array, fits = from_objects(self.record_type, self._items)
        else:
            array, fits = self._items, np.ones(self.count, bool)
        return [Packed.of(array, fits)]

    def records(self, selection: Sequence[int] | None = None) -> Iterator[tuple[int, Any]]:
        items = self._items
        if selection is None:
            return enumerate(items if isinstance(items, list) else Pairs([items]))
        if isinstance(items, list):
            return ((index, items[index]) for index in selection)
        return zip(selection, to_objects(items.take(selection)), strict=True)

    def place(self, mark: int) -> str:
        further, item = divmod(self._start + mark, self._length)
        return f"item {item} of partition {self._partition + further}"

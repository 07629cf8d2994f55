"""A cached source as chunks that are on the device already, as far as it has room for them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from typing import Any

from dask_gpumr.columns.packed import Packed
from dask_gpumr.engines.device import Array, Device
from dask_gpumr.engines.job import Job, Program
from dask_gpumr.engines.records import Records, Text
from dask_gpumr.sources.arrays import aligned_step
from dask_gpumr.sources.base import Chunk, CountedChunk
from dask_gpumr.sources.buffers import Buffer, Column, laid_out
from dask_gpumr.sources.cached import CachedSource
from dask_gpumr.sources.joined import Joined
from dask_gpumr.sources.text import Lines, TextSource

_TEXTS_IN_LIMIT, _BLOCKS_IN_LIMIT = 32, 8
_BOUNDS_BY_TEXT = 0.25  # A guess.
_CHUNK_COUNT = "chunks"  # In `Hoard.derived`, once a text has been read to its end.
_SELECTED = 1 << 16  # Records at a time, when CPython reads a whole block.


class KeptLines(Lines):
    """A text that has been divided once and for all: readers rewrite the ends of its lines."""

    def __init__(self, device: Device, lines: Lines) -> None:
        super().__init__(lines.extents)
        has_pieces = Text.has_pieces(lines)
        arrays = [None if each is None else device.load(each) for each in lines.buffers()]
        text = Text(device, lines, arrays, has_pieces)
        self.line_count, self._lines = text.line_count, text.lines()
        self._pieces = text.pieces() if has_pieces else self._lines

    def lines(self) -> Records:
        return self._lines

    def pieces(self) -> Records:
        return self._pieces

    @property
    def device_bytes(self) -> int:
        arrays = {id(array): array for array in (*self._lines.buffers, *self._pieces.buffers)}
        return int(sum(array.nbytes for array in arrays.values()))

    def buffers(self) -> list[Any]:
        return []


@dataclass(frozen=True)
class _KeptColumn:
    parts: list[Buffer]  # Of bytes.

    @property
    def device_bytes(self) -> int:
        return sum(array.nbytes for array, _ in self.parts if array is not None)

    def buffers(self, rows: range) -> list[Array | None]:
        return [a[n * rows.start : n * rows.stop] if n else a for a, n in self.parts]


class KeptRows(CountedChunk):
    def __init__(self, whole: Joined, columns: list[_KeptColumn], span: range) -> None:
        self._whole, self._columns, self._span = whole, columns, span
        self.record_type, self.reader = whole.record_type, whole.reader
        self._row_bytes = max(8, sum(column.device_bytes for column in columns) // whole.count)
        self.count, self.nbytes = len(span), len(span) * self._row_bytes

    def divided(self, size: int) -> Iterator[KeptRows]:
        step = aligned_step(size, self._row_bytes)
        for start in range(0, self.count, step):
            yield KeptRows(self._whole, self._columns, self._span[start : start + step])

    def columns(self) -> dict[Hashable, Callable[[], list[Column]]]:
        return {}

    def buffers(self) -> list[Any]:
        return [array for column in self._columns for array in column.buffers(self._span)]

    def records(self, selection: Sequence[int] | None = None) -> Iterator[tuple[int, Any]]:
        marks, first = range(self.count) if selection is None else selection, self._span.start
        start, step = 0, 64  # A sample reads only the first few.
        while some := marks[start : start + step]:
            for mark, record in self._whole.records([first + mark for mark in some]):
                yield mark - first, record
            start, step = start + step, min(4 * step, _SELECTED)

    def place(self, mark: int) -> str:
        return self._whole.place(self._span.start + mark)


#: Their buffers are the device's own arrays.
Kept = KeptLines | KeptRows


class Cached:
    """For one task. Chunks for which there is no room are given as any source gives them."""

    def __init__(self, job: Job, source: CachedSource, device: Device) -> None:
        self._job, self._source, self._device = job, source, device
        self._hoard = source.hoard
        # Items are found by their place in the source, so it must be divided alike for every job.
        sizes = device.sizes.chunk, device.most_bytes
        self._usual, self._limit = self._hoard.derived.setdefault(device.memory, sizes)

    def chunks(self) -> Iterator[Chunk]:
        self._hoard.gpu = self._device.gpu_index
        return self._texts() if isinstance(self._hoard.sources[0], TextSource) else self._blocks()

    def _kept(self, key: Hashable, size: float, load: Callable[[], Any]) -> Any:
        return self._device.kept(self._hoard, key, self._job.id, int(size), load)

    def _compiles(self, chunk: Chunk) -> bool:
        return isinstance(self._job.program(chunk.record_type), Program)

    def _texts(self) -> Iterator[Chunk]:
        """Nothing is read while the chunks are all there, which for a stream saves the most."""
        size = min(2 * self._usual, self._limit // _TEXTS_IN_LIMIT)
        derived = self._hoard.derived
        empties = derived.setdefault((Lines, size), {})  # Chunks without bytes, by their numbers.
        done = 0
        while chunk := empties.get(done) or self._device.find(self._hoard, done, self._job.id):
            yield chunk
            done += 1
        if done == derived.get((_CHUNK_COUNT, size)):
            return
        for chunk in islice(self._source.chunks(size), done, None):
            if not isinstance(chunk, Lines):
                empties[done] = chunk
            elif self._compiles(chunk):
                load = partial(KeptLines, self._device, chunk)
                chunk = self._kept(done, chunk.nbytes * (1 + _BOUNDS_BY_TEXT), load) or chunk
            yield chunk
            done += 1
        derived[_CHUNK_COUNT, size] = done

    def _blocks(self) -> Iterator[Chunk]:
        key = Joined, self._device.memory, self._source.projection
        if key not in self._hoard.derived:
            self._hoard.derived[key] = list(self._joined())
        for first, whole in self._hoard.derived[key]:
            columns = self._columns(first, whole) if self._compiles(whole) else None
            if columns is None:
                yield from whole.parts
            else:
                yield KeptRows(whole, columns, range(whole.count))

    def _joined(self) -> Iterator[tuple[int, Joined]]:
        """Blocks, each with the number of its first part. All projections have the same parts."""
        parts: list[tuple[int, Any]] = []
        size, most = 0, self._limit // _BLOCKS_IN_LIMIT
        for index, source in enumerate(self._hoard.sources):
            for chunk in source.chunks(self._usual):
                assert isinstance(chunk, CountedChunk)
                parts.append((size // most, chunk.within(self._source.source(index))))
                size += chunk.nbytes
        first = 0
        for _, alike in groupby(parts, lambda part: (part[0], part[1].record_type)):
            yield first, (whole := Joined([chunk for _, chunk in alike]))
            first += len(whole.parts)

    def _columns(self, first: int, whole: Joined) -> list[_KeptColumn] | None:
        names = whole.parts[0].columns()
        size = whole.nbytes / max(1, len(names))
        found = []
        for name in names:
            load = partial(self._loaded, whole, name)
            found.append(self._kept((first, len(whole.parts), name), size, load))
            if found[-1] is None:
                return None
        return found

    def _loaded(self, whole: Joined, name: Hashable) -> _KeptColumn:
        def made(part: CountedChunk) -> list[Column]:
            columns = part.columns()[name]()
            return [each.for_rereading() if isinstance(each, Packed) else each for each in columns]

        with ThreadPoolExecutor() as threads:
            buffers = laid_out([*chain.from_iterable(threads.map(made, whole.parts))])
        load = self._device.load
        return _KeptColumn([Buffer(data if data is None else load(data), n) for data, n in buffers])

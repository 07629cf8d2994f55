"""Lines of text files. Compiled code gets the raw bytes; only replay makes Python strings."""

from __future__ import annotations

import codecs
import functools
import io
import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.columns.objects import from_objects
from dask_gpumr.columns.packed import Packed
from dask_gpumr.compiler.types import INT, STR, TupleOf, Type
from dask_gpumr.sources import stores
from dask_gpumr.sources.base import Chunk, Source
from dask_gpumr.sources.buffers import Readable, laid_out
from dask_gpumr.sources.files import Extent, TextFile
from dask_gpumr.sources.items import Items

_BLOCK_BYTES = 1 << 18  # What CPython reads at a time.
_NOTIONAL_BYTES = 1 << 24
#: By suffix. Without its package, fsspec takes such a file for plain text.
_CODEC_PACKAGES = {"zst": "zstandard", "lz4": "lz4", "sz": "python-snappy"}
_EXPANSION = 4  # A guess at what compression saves, for balancing tasks.
_REQUEST_BYTES = 1 << 18  # What could be read in the time that a remote store takes to answer.


def record_type(file: TextFile) -> Type:
    return TupleOf((STR, *_label_type(file).items)) if file.label else STR


def _label_type(file: TextFile) -> TupleOf:
    return TupleOf(tuple(STR if isinstance(field, str) else INT for field in file.label))


def _record(line: str, file: TextFile) -> Any:
    return (line, *file.label) if file.label else line


def _advice(file: TextFile, line: bytes) -> str:
    package = _CODEC_PACKAGES.get(file.path.rpartition(".")[2])
    if package and not file.compression:
        return f"If the file is compressed, install the package {package}."
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and not file.format.byte_order:
        return "It starts as UTF-16 does: give read_text encoding='utf-16'."
    return "Give read_text the file's encoding=, or errors='replace'."


class Lines(Chunk, Readable):
    """Extents of one format end to end, as one text.

    Records are selected by bounds, and marked by start. An empty one starts where the next file
    does, so its mark is ``~start``.
    """

    def __init__(self, extents: Sequence[Extent]) -> None:
        self.extents, self.format = extents, extents[0].file.format
        self.record_type = record_type(extents[0].file)
        self.ends = list(itertools.accumulate(extent.size for extent in extents))
        self.nbytes = self.ends[-1]

    def divided(self, size: int) -> Iterator[Chunk]:
        return _gathered((part for extent in self.extents for part in extent.divided(size)), size)

    def buffers(self) -> list[Any]:
        """The text, and any labels as `Items` would give them, with one for each extent."""
        if self.record_type == STR:
            return [self]
        kind = _label_type(self.extents[0].file)
        labels = from_objects(kind, [extent.file.label for extent in self.extents])
        return [self, *(buffer.data for buffer in laid_out([Packed.of(*labels)]))]

    def read_into(self, target: NDArray[np.uint8], start: int) -> None:
        while len(target):
            extent, within = self.extent_at(start)
            count = min(len(target), extent.size - within)
            extent.read_into(target[:count].data, within)
            target, start = target[count:], start + count

    def extent_at(self, mark: int) -> tuple[Extent, int]:
        """With the mark's offset in it."""
        position = max(mark, ~mark)
        index = (bisect_left if mark < 0 else bisect_right)(self.ends, position)
        return self.extents[index], position - self.ends[index] + self.extents[index].size

    def records(
        self, selection: Sequence[tuple[int, int]] | None = None
    ) -> Iterator[tuple[int, Any]]:
        if selection is None:
            return itertools.chain.from_iterable(itertools.starmap(self._all_in, self._blocks()))
        return self._decoded(self._lines_at(selection))

    def _all_in(self, start: int, block: Extent) -> Iterator[tuple[int, Any]]:
        """No Python code runs for each line, unless the block has undecodable bytes."""
        data, lines = block.read(0, block.size), block.lines()
        marks = list(itertools.accumulate(map(len, lines[:-1]), initial=start))
        if not lines[-1]:
            marks[-1] = ~marks[-1]
        encoding = self.format.extent_codec[0]
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            return self._decoded(zip(marks, lines, strict=True))
        records: Iterator[Any] = map(bytes.decode, lines, itertools.repeat(encoding))
        if self.format.delimiter is None and "\r" in text:
            records = io.StringIO(text, newline=None)
        if label := block.file.label:
            records = zip(records, *map(itertools.repeat, label), strict=False)
        return zip(marks, records, strict=True)

    def _decoded(self, lines: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, Any]]:
        encoding, errors = self.format.extent_codec
        for start, raw in lines:
            extent, within = self.extent_at(start)
            try:
                line = raw.decode(encoding, errors)
            except UnicodeDecodeError as error:
                offset = extent.offset + within + error.start
                located = extent.file.located(error, extent.offset + within)
                located.add_note(
                    f"{self.place(start)}: byte {offset} is not {encoding.upper()}. "
                    + _advice(extent.file, raw)
                )
                raise located from None
            if self.format.delimiter is None and "\r" in line:
                line = line.rstrip("\r\n") + "\n"
            yield start, _record(line, extent.file)

    def _blocks(self) -> Iterator[tuple[int, Extent]]:
        start = 0
        for extent in self.extents:
            for part in extent.divided(_BLOCK_BYTES):
                yield start, replace(part, held=part.read(0, part.size))
                start += part.size

    def _lines_at(self, bounds: Sequence[tuple[int, int]]) -> Iterator[tuple[int, bytes]]:
        block, block_start = b"", 0
        for start, stop in bounds:
            if start < stop > block_start + len(block):
                extent, within = self.extent_at(start)
                block, block_start = extent.read(within, max(stop - start, 1 << 14)), start
            yield start if start < stop else ~start, block[start - block_start : stop - block_start]

    def place(self, mark: int) -> str:
        extent, within = self.extent_at(mark)
        return extent.file.place(extent.offset + within)


class _EmptyLine(Items):
    """Of an extent without bytes, in which no kernel would look."""

    def __init__(self, extent: Extent) -> None:
        super().__init__([_record("", extent.file)], 0, 0)
        self._extent = extent

    def place(self, mark: int) -> str:
        return self._extent.file.place(self._extent.offset)


def _gathered(extents: Iterable[Extent], size: int) -> Iterator[Chunk]:
    """Chunks of at most ``size`` bytes, or one extent. Extents that hold their bytes count for
    more, to keep the host's memory small."""
    gathered: list[Extent] = []
    held = 0
    for extent in extents:
        if gathered and (
            not 0 < extent.size <= size - held or extent.file.format != gathered[0].file.format
        ):
            yield Lines(gathered)
            gathered, held = [], 0
        if extent.size:
            gathered.append(extent)
            held += extent.size * (1 if extent.held is None else _EXPANSION)
        else:
            yield _EmptyLine(extent)
    if gathered:
        yield Lines(gathered)


class Span(NamedTuple):
    """Bounds for `TextFile.extents`. Without ``stop``, the file is read as a stream."""

    file: TextFile
    start: int
    stop: int | None


@dataclass(frozen=True)
class TextSource(Source):
    """Its files' labels have one type."""

    spans: list[Span]

    def __sizeof__(self) -> int:
        """It holds nothing, but a scheduler should take tasks to one that a GPU has cached."""
        return min(_NOTIONAL_BYTES, sum(weight(span.file) for span in self.spans))

    @property
    def is_compressed(self) -> bool:
        return any(span.file.compression for span in self.spans)

    def usual_type(self) -> Type:
        return record_type(self.spans[0].file)

    def chunks(self, size: int) -> Iterator[Chunk]:
        each = (file.extents(start, stop, size) for file, start, stop in self._own_spans())
        return _gathered(itertools.chain.from_iterable(each), size)

    def _own_spans(self) -> Iterator[Span]:
        reopened = functools.cache(stores.reopened)
        for span in self.spans:
            fs = reopened(span.file.fs)
            yield span if fs is span.file.fs else span._replace(file=replace(span.file, fs=fs))

    def verify(self) -> None:
        stores.verify(span.file for span in self.spans)


def weight(file: TextFile) -> int:
    """About how many bytes of text a file has, or could be read in the time that it takes."""
    size = 1 << 24 if file.size is None else file.size
    if file.is_seekable:
        return size
    return max(size * _EXPANSION if file.compression else size, file.fs.async_impl * _REQUEST_BYTES)


class Shares:
    """Sources of about ``share`` bytes each, in order, however the bytes are spread over files.

    The files lie end to end on a scale, on which source ``i`` starts at ``i * share``. A stream
    ends with the source in which it starts, and starts the next if that would have most of it. A
    source is made only when it is asked for.
    """

    def __init__(self, files: Sequence[TextFile], share: int) -> None:
        self.files, self._share = files, share
        self._bounds = [0]
        for file in files:
            size, left = max(1, weight(file)), share - self._bounds[-1] % share
            if not file.is_seekable and size > 2 * left and left < share:
                self._bounds[-1] += left
                left = share
            self._bounds.append(self._bounds[-1] + (size if file.is_seekable else min(size, left)))

    def __len__(self) -> int:
        return -(-self._bounds[-1] // self._share)

    def __getitem__(self, index: int) -> TextSource:
        low, high = index * self._share, min((index + 1) * self._share, self._bounds[-1])
        spans = []
        for at in range(bisect_right(self._bounds, low) - 1, bisect_left(self._bounds, high)):
            file, start = self.files[at], self._bounds[at]
            stop = min(weight(file), high - start) if file.is_seekable else None
            spans.append(Span(file, max(0, low - start), stop))
        return TextSource(spans)


def divide(files: Sequence[TextFile], share: int) -> list[TextSource]:
    shares = Shares(files, share)
    return [shares[index] for index in range(len(shares))]


def scattered(files: Sequence[TextFile], count: int, size: int) -> list[Chunk]:
    """About ``count`` chunks of ``size`` bytes, from all over the files that are local."""
    local = [file for file in files if file.is_local and file.size]
    chosen = [
        local[at] for at in np.unique(np.linspace(0, len(local) - 1, count, dtype=int)) if local
    ]
    share = len(chosen) / count
    sources = (
        s for file in chosen for s in divide([file], max(size, int(weight(file) * share) + 1))
    )
    return [chunk for source in sources for chunk in itertools.islice(source.chunks(size), 1)]

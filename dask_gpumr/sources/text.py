"""Lines of text files. Compiled code gets the raw bytes; only replay makes Python strings."""

from __future__ import annotations

import functools
import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.compiler.types import STR, Type
from dask_gpumr.sources import stores
from dask_gpumr.sources.base import Chunk, Readable, Source
from dask_gpumr.sources.files import Extent, TextFile
from dask_gpumr.sources.items import Items

_BLOCK_BYTES = 1 << 18  # What CPython reads at a time.
_EXPANSION = 4  # A guess at what compression saves, for balancing tasks.
_REQUEST_BYTES = 1 << 18  # What could be read in the time that a remote store takes to answer.


class Lines(Chunk, Readable):
    """Extents end to end, as one text. Records are selected by bounds, and marked by start."""

    record_type = STR

    def __init__(self, extents: Sequence[Extent]) -> None:
        self._extents = extents
        self.ends = list(itertools.accumulate(extent.size for extent in extents))
        self.nbytes = self.ends[-1]

    def divided(self, size: int) -> Iterator[Lines]:
        return _gathered((part for extent in self._extents for part in extent.divided(size)), size)

    def buffers(self) -> list[Lines]:
        return [self]

    def read_into(self, target: NDArray[np.uint8], start: int) -> None:
        while len(target):
            extent, within = self._find(start)
            count = min(len(target), extent.size - within)
            extent.read_into(target[:count].data, within)
            target, start = target[count:], start + count

    def _find(self, position: int) -> tuple[Extent, int]:
        index = bisect_right(self.ends, position)
        return self._extents[index], position - self.ends[index] + self._extents[index].size

    def records(
        self, selection: Sequence[tuple[int, int]] | None = None
    ) -> Iterator[tuple[int, str]]:
        if selection is None:
            return itertools.chain.from_iterable(itertools.starmap(self._lines_in, self._blocks()))
        return self._decoded(self._lines_at(selection))

    def _lines_in(self, start: int, block: bytes) -> Iterator[tuple[int, str]]:
        """No Python code runs for each line, unless the block is not UTF-8."""
        lines = block.splitlines(keepends=True)
        starts = itertools.accumulate(map(len, lines), initial=start)
        try:
            block.decode()
        except UnicodeDecodeError:
            return self._decoded(zip(starts, lines, strict=False))
        translated = lines
        if b"\r" in block:
            translated = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n").splitlines(True)
        return zip(starts, map(bytes.decode, translated), strict=False)

    def _decoded(self, lines: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, str]]:
        errors = self._extents[0].file.format.extent_errors
        for start, raw in lines:
            try:
                line = raw.decode("utf-8", errors)
            except UnicodeDecodeError as error:
                extent, within = self._find(start)
                offset = extent.offset + within + error.start
                located = extent.file.located(error, extent.offset + within)
                located.add_note(
                    f"{self.place(start)}: byte {offset} is not UTF-8. Give read_text the file's "
                    "encoding=, or errors='replace'."
                )
                raise located from None
            yield start, line.rstrip("\r\n") + "\n" if "\r" in line else line

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        start = 0
        for extent in self._extents:
            for block in (part.read(0, part.size) for part in extent.divided(_BLOCK_BYTES)):
                yield start, block
                start += len(block)

    def _lines_at(self, bounds: Sequence[tuple[int, int]]) -> Iterator[tuple[int, bytes]]:
        block, block_start = b"", 0
        for start, stop in bounds:
            if stop > block_start + len(block):
                extent, within = self._find(start)
                block, block_start = extent.read(within, max(stop - start, 1 << 14)), start
            yield start, block[start - block_start : stop - block_start]

    def place(self, mark: int) -> str:
        extent, within = self._find(mark)
        return extent.file.place(extent.offset + within)


class _Delimited(Items):
    """Records that end in a delimiter of the user's, which only CPython looks for."""

    def __init__(self, records: list[str], path: str, start: int) -> None:
        super().__init__(records, 0, start)
        self._path = path

    def _part(self, items: Any, start: int) -> Items:
        return _Delimited(items, self._path, start)

    def place(self, mark: int) -> str:
        return f"{self._path}, record {self._start + mark + 1}"


def _gathered(extents: Iterable[Extent], size: int) -> Iterator[Lines]:
    """Chunks of at most ``size`` bytes, or one extent. Extents that hold their bytes count for
    more, to keep the host's memory small."""
    gathered: list[Extent] = []
    held = 0
    for extent in extents:
        if gathered and held + extent.size > size:
            yield Lines(gathered)
            gathered, held = [], 0
        gathered.append(extent)
        held += extent.size * (1 if extent.held is None else _EXPANSION)
    if gathered:
        yield Lines(gathered)


class Span(NamedTuple):
    """The lines of a file that start in ``start:stop``; without ``stop``, the file as a stream."""

    file: TextFile
    start: int
    stop: int | None


@dataclass(frozen=True)
class TextSource(Source):
    """Its files have one format."""

    spans: list[Span]

    def usual_type(self) -> Type:
        return STR

    def chunks(self, size: int) -> Iterator[Chunk]:
        if self.spans[0].file.format.delimiter is None:
            each = (file.extents(start, stop, size) for file, start, stop in self._own_spans())
            return _gathered(itertools.chain.from_iterable(each), size)
        return (
            part
            for file, *_ in self._own_spans()
            for start, batch in file.delimited()
            for part in _Delimited(batch, file.path, start).divided(size)
        )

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
    ends with the source in which it starts. A source is made only when it is asked for.
    """

    def __init__(self, files: Sequence[TextFile], share: int) -> None:
        self.files, self._share = files, share
        self._bounds = [0]
        for file in files:
            at, size = self._bounds[-1], max(1, weight(file))
            self._bounds.append(at + (size if file.is_seekable else min(size, share - at % share)))

    def __len__(self) -> int:
        return -(-self._bounds[-1] // self._share)

    def __getitem__(self, index: int) -> TextSource:
        low, high = index * self._share, min((index + 1) * self._share, self._bounds[-1])
        spans = []
        for at in range(bisect_right(self._bounds, low) - 1, bisect_left(self._bounds, high)):
            file, start, end = self.files[at], self._bounds[at], self._bounds[at + 1]
            stop = min(end, high) - start if file.is_seekable else None
            spans.append(Span(file, max(0, low - start), stop))
        return TextSource(spans)


def divide(files: Sequence[TextFile], share: int) -> list[TextSource]:
    shares = Shares(files, share)
    return [shares[index] for index in range(len(shares))]

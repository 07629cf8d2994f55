"""Lines of text files. Compiled code gets the raw bytes; only replay makes Python strings."""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.compiler.types import STR, Type
from dask_gpumr.sources.base import Chunk, Readable, Source
from dask_gpumr.sources.files import Extent, TextFile

_BLOCK_BYTES = 1 << 18  # What CPython reads at a time.
_NUMBERED_BYTES = 1 << 30  # Further into a file, counting lines would keep an error waiting.
_EXPANSION = 4  # A guess at what compression saves, for balancing tasks.


class LocatedUnicodeDecodeError(UnicodeDecodeError):
    """Its message survives the way from a Dask worker, which tblib spoils for the base class."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self)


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
            extent.read_into(target[:count], within)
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
        errors = self._extents[0].file.errors
        for start, raw in lines:
            try:
                line = raw.decode("utf-8", errors)
            except UnicodeDecodeError as error:
                extent, within = self._find(start)
                offset = extent.offset + within + error.start
                reason = f"{error.reason} at byte {offset} of {extent.file.path}"
                located = LocatedUnicodeDecodeError("utf-8", raw, error.start, error.end, reason)
                located.add_note(
                    f"{self.place(start)}: byte {offset} is not UTF-8. Give read_text the file's "
                    "encoding=, or errors='replace'."
                )
                raise located from None
            yield start, line.rstrip("\r\n") + "\n" if "\r" in line else line

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        start = 0
        for extent in self._extents:
            for block in (part.read() for part in extent.divided(_BLOCK_BYTES)):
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
        file, offset = extent.file, extent.offset + within
        if offset > _NUMBERED_BYTES or file.size is None:
            return f"{file.path}, the line at byte {offset}"
        return f"{file.path}, line {file.line_number(offset)}"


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
    spans: list[Span]

    def usual_type(self) -> Type:
        return STR

    def chunks(self, size: int) -> Iterator[Lines]:
        extents = (e for file, start, stop in self.spans for e in file.extents(start, stop, size))
        return _gathered(extents, size)

    def verify(self) -> None:
        for span in self.spans:
            span.file.verify()


def weight(file: TextFile) -> int:
    """About how many bytes of text a file has."""
    size = 1 << 24 if file.size is None else file.size
    return size * _EXPANSION if file.compression else size


def divide(files: Sequence[TextFile], share: int) -> list[TextSource]:
    """Sources of about ``share`` bytes each, in order, however the bytes are spread over files."""
    sources: list[TextSource] = []
    room = 0
    for file in files:
        start = 0
        while True:
            if room <= 0:
                sources.append(TextSource([]))
                room = share
            stop = min(weight(file), start + room) if file.is_seekable else None
            sources[-1].spans.append(Span(file, start, stop))
            room -= (weight(file) if stop is None else stop) - start
            if stop is None or stop == file.size:
                break
            start = stop
    return sources

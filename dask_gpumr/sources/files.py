"""Text files as runs of whole lines, in bytes. With a delimiter, a line is what that ends."""

from __future__ import annotations

import codecs
import io
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from dask_gpumr.sources import stores
from dask_gpumr.sources.compression import decompressed
from dask_gpumr.sources.line_ends import Block, Delimiter
from dask_gpumr.sources.text_format import TextFormat

_PROBE_BYTES = 1 << 12
_TINY_BYTES = 1 << 16  # Read at once, such a file is not opened a second time for its head.
_DECODED_BYTES = 1 << 18
_STREAM_BYTES = 1 << 24
# Further into a file, counting lines would keep an error waiting.
_NUMBERED_BYTES = 1 << 28
_NUMBERED_STREAM_BYTES = 1 << 24


class LocatedUnicodeDecodeError(UnicodeDecodeError):
    """Its message survives the way from a Dask worker, which tblib spoils for the base class."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self)


def inspect(files: Iterable[Any], format: TextFormat) -> list[TextFile]:
    """OpenFiles or TextFiles, as they are now."""
    found = []
    for fs, group in groupby(files, lambda file: file.fs):
        given = list(group)
        stored = stores.inspect(fs, [file.path for file in given])
        found += [
            TextFile(*fields, file.compression, format)
            for fields, file in zip(stored, given, strict=True)
        ]
    return [*map(_with_byte_order, found)] if format.may_be_wide else found


def _with_byte_order(file: TextFile) -> TextFile:
    """Only where it is quick to look. Python's decoder says what is wrong with any other file."""
    head = b""
    if file.is_local and not file.compression and file.size and file.size % 2 == 0:
        with suppress(OSError):
            head = bytes(file.read(0, min(4, file.size)))
    return replace(file, format=file.format.starting_with(head))


def with_paths(files: Iterable[TextFile]) -> list[TextFile]:
    """As ``include_path`` gives them."""
    return [replace(file, label=(file.path,)) for file in files]


@dataclass(frozen=True)
class TextFile(stores.StoredFile):
    compression: str | None
    format: TextFormat
    #: If there are any, a record is a tuple of a line and these fields.
    label: tuple[str | int, ...] = ()
    #: The offsets of Dask's blocks, if the format `has_seams`.
    seams: tuple[int, ...] = ()

    @property
    def is_seekable(self) -> bool:
        """Whether several tasks can each read a part."""
        return self.has_ranges and not self.compression and self.format.is_raw

    def extents(self, start: int, stop: int | None, size: int) -> Iterator[Extent]:
        """The lines between the first cuts from ``start`` and from ``stop`` on, in runs of at most
        ``size`` bytes or up to the next cut."""
        if stop is None or self.size is None:
            yield from self._without_head(self._streamed(size, _STREAM_BYTES))
            return
        start, stop = (offset + -offset % self.format.ends.unit for offset in (start, stop))
        if self.format.mark and start == 0 and stop == self.size <= min(size, _TINY_BYTES):
            whole = Extent(self, 0, stop, True, bytes(self.read(0, stop)))
            yield from self._without_head([whole])
        elif (start := self._next_cut(start, stop)) < stop:
            body = self._body_start(self.size) if start == 0 or self.format.skiprows else 0
            if start == 0 and body == self.size and self.format.has_empty_last:
                yield from self._without_head(self._streamed(size, _STREAM_BYTES))
            bounds = max(start, body), self._next_cut(stop, self.size)
            for low, high in self._within_blocks(*bounds) if self.seams else [bounds]:
                if self.is_local:
                    yield from self.runs(low, high, size)
                elif low < high:  # Bytes that are held are fetched once, whatever is replayed.
                    yield from self._streamed(size, _STREAM_BYTES, low, high)

    def runs(self, start: int, stop: int, size: int) -> Iterator[Extent]:
        """As `extents`, for bounds that lie between lines. It reads only where it cuts."""
        size += -size % self.format.ends.unit
        while start < stop:
            end = min(start + size, stop)
            if end < stop:
                end = self._last_cut(start, end) or self._next_cut(end, stop)
            yield Extent(self, start, end - start, end == self.size)
            start = end

    def _next_cut(self, offset: int, stop: int) -> int:
        """The first cut from ``offset`` on, or ``stop`` if none is before."""
        ends, probe = self.format.ends, _PROBE_BYTES
        while 0 < offset < stop:
            low, high = max(0, offset - ends.unit - ends.context), min(offset + probe, stop)
            if end := ends.first(self.read(low, high - low), offset - ends.unit - low):
                return low + end
            offset, probe = high, min(4 * probe, _STREAM_BYTES)
        return min(offset, stop)

    def _last_cut(self, start: int, limit: int) -> int:
        """The last cut after ``start`` and up to ``limit``, or 0."""
        ends, probe = self.format.ends, _PROBE_BYTES
        while limit > start:
            after = max(start, limit - probe)
            low, high = max(0, after - ends.context), limit + ends.unit * (limit != self.size)
            if end := ends.last(self.read(low, high - low), after - low, limit - low):
                return low + end
            limit, probe = after, min(4 * probe, _STREAM_BYTES)
        return 0

    def _within_blocks(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The parts of ``start:stop`` that Dask splits, each by itself.

        A block ends with the first delimiter in the next one's range, even if that overlaps an
        earlier one. Dask then drops what ``str.split`` leaves at the block's end.
        """
        ends = self.format.ends
        assert isinstance(ends, Delimiter)
        length = len(ends.text)
        first = max(0, bisect_right(self.seams, start - length) - 1)
        low = self._block_start(first, ends.text)
        for following in range(first + 1, len(self.seams) + 1):
            if low >= stop:
                break
            kept = high = self._block_start(following, ends.text)
            if low + length <= high <= stop and self.read(high - length, length) == ends.text:
                cut = self._last_cut(low, high) or low
                kept -= ends.unended(bytes(self.read(cut, high - cut)))
            yield max(low, start), min(kept, stop)
            low = high

    def _block_start(self, index: int, delimiter: bytes) -> int:
        assert self.size is not None
        offset, probe = self.seams[index] if index < len(self.seams) else self.size, _PROBE_BYTES
        while 0 < offset < self.size:
            data = self.read(offset, min(probe + len(delimiter), self.size - offset))
            if (found := data.find(delimiter)) >= 0:
                return offset + found + len(delimiter)
            offset, probe = offset + probe, min(4 * probe, _STREAM_BYTES)
        return min(offset, self.size)

    def _body_start(self, size: int) -> int:
        if self.format.skiprows:
            with closing(self._streamed(_PROBE_BYTES, _PROBE_BYTES)) as extents:
                return next((extent.offset for extent in self._without_head(extents)), size)
        mark = self.format.mark
        return len(mark) if mark and self.read(0, min(len(mark), size)) == mark else 0

    def _without_head(self, streamed: Iterable[Extent]) -> Iterator[Extent]:
        left = self.format.skiprows
        for extent in streamed:
            held = extent.held or b""
            if left and extent.offset == 0 and self.format.is_refuted_by(extent.read(0, 4)):
                left = 0  # The first line must raise, since the others might pass for UTF-8.
            if left:
                lines = extent.lines()
                if len(lines) <= left:
                    left -= len(lines)
                    continue
                held, left = b"".join(lines[left:]), 0
            elif self.format.mark and extent.offset == 0:
                held = bytes(held).removeprefix(self.format.mark)
                if not held:
                    continue
            offset = extent.offset + extent.size - len(held)
            yield Extent(self, offset, len(held), extent.ends_file, held)

    @contextmanager
    def _opened(self, ahead: int, start: int = 0, stop: int | None = None) -> Iterator[Any]:
        """The decompressed bytes. Each codec has errors of its own, and none names the file."""
        try:
            with self.open(ahead, start, stop) as raw, decompressed(raw, self.compression) as file:
                yield file
        except (FileNotFoundError, PermissionError, LocatedUnicodeDecodeError, MemoryError):
            raise
        except Exception as error:
            kind = f" as {self.compression}" if self.compression else ""
            raise OSError(f"cannot read {self.path}{kind}: {error}") from error

    def _streamed(
        self, size: int, ahead: int, start: int = 0, stop: int | None = None
    ) -> Generator[Extent]:
        with self._opened(ahead, start, stop) as file:
            read = file.read
            if not self.format.is_raw:
                utf8 = (text.encode("utf-8", "surrogatepass") for text in self._decoded(file))
                read = partial(_next_block, utf8)
            for block, is_last in self.format.ends.blocks(read, min(size, _STREAM_BYTES)):
                yield Extent(self, start, len(block), is_last and stop in (None, self.size), block)
                start += len(block)

    def _decoded(self, file: Any) -> Iterator[str]:
        """The text, in pieces that are not empty."""
        decoder = codecs.getincrementaldecoder(self.format.encoding)(self.format.errors)
        offset, is_last = 0, False
        while not is_last:
            data = file.read(_DECODED_BYTES)
            offset, is_last = offset + len(data), not data
            try:
                text = decoder.decode(data, is_last)
            except UnicodeDecodeError as error:
                raise self.located(error, offset - len(error.object)) from None
            if text:
                yield text

    def located(self, error: UnicodeDecodeError, offset: int) -> UnicodeDecodeError:
        """For an error in bytes that start at ``offset``."""
        reason = f"{error.reason} at byte {offset + error.start} of {self.path}"
        return LocatedUnicodeDecodeError(
            error.encoding, error.object, error.start, error.end, reason
        )

    def place(self, offset: int) -> str:
        """Of the line that starts at ``offset``. To number it, the file is read up to there."""
        is_quick = self.is_local and self.is_seekable
        noun = "line" if self.format.delimiter is None else "record"
        if self.size is None or offset > (_NUMBERED_BYTES if is_quick else _NUMBERED_STREAM_BYTES):
            of = "" if self.format.is_raw and not self.compression else " of its text in UTF-8"
            return f"{self.path}, the {noun} at byte {offset}{of}"
        number, step = 1, min(offset + _PROBE_BYTES, _STREAM_BYTES // 4)
        with closing(self._streamed(step, step)) as extents:
            for extent in extents:
                number += self.format.ends.count(extent.read(0, offset - extent.offset))
                if extent.offset + extent.size >= offset:
                    break
        return f"{self.path}, {noun} {number}"


def _next_block(blocks: Iterator[bytes], size: int) -> bytes:
    return next(blocks, b"")


@dataclass(frozen=True)
class Extent:
    """Whole lines of a file. They are held, unless a local file can give them again.

    It has no bytes if all that is left of a file is an empty last line.
    """

    file: TextFile
    offset: int
    size: int
    ends_file: bool
    held: Block | None = None

    @property
    def has_empty_last(self) -> bool:
        """Whether an empty line follows, if its last bytes end a line."""
        return self.ends_file and self.file.format.has_empty_last

    def divided(self, size: int) -> Iterator[Extent]:
        if self.held is None:
            yield from self.file.runs(self.offset, self.offset + self.size, size)
            return
        offset = self.offset
        for block, is_last in self.file.format.ends.blocks(io.BytesIO(self.held).read, size):
            yield Extent(self.file, offset, len(block), is_last and self.ends_file, block)
            offset += len(block)

    def lines(self) -> list[bytes]:
        ends = self.file.format.ends
        lines = ends.split(self.read(0, self.size))
        return [*lines, b""] if self.has_empty_last and ends.count(lines[-1]) else lines

    def read_into(self, target: memoryview, start: int) -> None:
        if self.held is None:
            self.file.read_into(target, self.offset + start)
        else:  # NumPy copies without the GIL.
            np.asarray(target)[:] = np.frombuffer(self.held, np.uint8, len(target), start)

    def read(self, start: int, count: int) -> bytes:
        """At most ``count`` bytes."""
        if self.held is None:
            return bytes(self.file.read(self.offset + start, min(count, self.size - start)))
        return bytes(self.held[start : start + count])

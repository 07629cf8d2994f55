"""Text files as runs of whole lines, in UTF-8 bytes."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np

from dask_gpumr.sources import stores
from dask_gpumr.sources.compression import decompressed
from dask_gpumr.sources.line_ends import first_line_end, last_line_end, line_blocks

_PROBE_BYTES = 1 << 12
_TINY_BYTES = 1 << 16  # Read at once, such a file is not opened a second time for its head.
_DECODED_BYTES = 1 << 18
_STREAM_BYTES = 1 << 24
# Further into a file, counting lines would keep an error waiting.
_NUMBERED_BYTES = 1 << 28
_NUMBERED_STREAM_BYTES = 1 << 24

NEWLINES = ("", "\n", "\r", "\r\n")  # The delimiters that `open` knows. The first means any.
_AFTER_NEWLINE = re.compile(r"(?<=\n)|(?<=\r)(?=[^\n])")


class LocatedUnicodeDecodeError(UnicodeDecodeError):
    """Its message survives the way from a Dask worker, which tblib spoils for the base class."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self)


@dataclass(frozen=True)
class TextFormat:
    """How bytes become records. Without a delimiter, they are lines with universal newlines."""

    encoding: str = "utf-8"
    errors: str = "strict"
    delimiter: str | None = None
    drops_bom: bool = False
    skiprows: int = 0

    @cached_property
    def is_raw(self) -> bool:
        """Whether a file's own bytes are its lines. With ``errors="ignore"``, one can vanish."""
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
        by_line = self.errors in ("strict", "replace", "backslashreplace", "surrogateescape")
        return is_utf8 and by_line and self.delimiter is None

    @property
    def extent_errors(self) -> str:
        """How to decode an Extent, which has been transcoded unless it is raw."""
        return self.errors if self.is_raw else "surrogatepass"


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
    return found


@dataclass(frozen=True)
class TextFile(stores.StoredFile):
    compression: str | None
    format: TextFormat

    @property
    def is_seekable(self) -> bool:
        """Whether several tasks can each read a part."""
        return self.has_ranges and not self.compression and self.format.is_raw

    def extents(self, start: int, stop: int | None, size: int) -> Iterator[Extent]:
        """The lines that start in ``start:stop``, in runs of at most ``size`` bytes or one line."""
        if stop is None or self.size is None:
            yield from self._without_head(self._streamed(size, _STREAM_BYTES))
        elif self.format.drops_bom and start == 0 and stop == self.size <= min(size, _TINY_BYTES):
            whole = Extent(self, 0, stop, bytes(self.read(0, stop)))
            yield from self._without_head([whole])
        elif (start := self._line_start(start, stop)) < stop:
            if start == 0 or self.format.skiprows:
                start = max(start, self._body_start(self.size))
            stop = self._line_start(stop, self.size)
            if self.is_local:
                yield from self.runs(start, stop, size)
            elif start < stop:  # Bytes that are held are fetched once, whatever is replayed.
                yield from self._streamed(size, _STREAM_BYTES, start, stop)

    def runs(self, start: int, stop: int, size: int) -> Iterator[Extent]:
        """As `extents`, for bounds that lie between lines. It reads only where it cuts."""
        while start < stop:
            end = min(start + size, stop)
            if end < stop:
                end = self._last_line_start(start, end) or self._line_start(end, stop)
            yield Extent(self, start, end - start)
            start = end

    def _line_start(self, offset: int, stop: int) -> int:
        """The first place from ``offset`` on where a line starts, or ``stop`` if none is before."""
        probe = _PROBE_BYTES
        while 0 < offset < stop:
            data = self.read(offset - 1, min(probe, stop - offset) + 1)
            if end := first_line_end(data):
                return min(offset - 1 + end, stop)
            offset += len(data) - 1
            probe = min(4 * probe, _STREAM_BYTES)
        return min(offset, stop)

    def _last_line_start(self, start: int, limit: int) -> int:
        """The last place after ``start`` and up to ``limit`` where a line starts, or 0."""
        probe = _PROBE_BYTES
        while limit > start:
            low = max(start, limit - probe)
            if end := last_line_end(self.read(low, limit + 1 - low), limit - low):
                return low + end
            limit, probe = low, min(4 * probe, _STREAM_BYTES)
        return 0

    def _body_start(self, size: int) -> int:
        if self.format.skiprows:
            with closing(self._streamed(_PROBE_BYTES, _PROBE_BYTES)) as extents:
                return next((extent.offset for extent in self._without_head(extents)), size)
        mark = codecs.BOM_UTF8
        has_mark = self.format.drops_bom and self.read(0, min(len(mark), size)) == mark
        return len(mark) if has_mark else 0

    def _without_head(self, streamed: Iterable[Extent]) -> Iterator[Extent]:
        left = self.format.skiprows
        for extent in streamed:
            held = extent.held or b""
            if left:
                skipped = held.splitlines(keepends=True)[:left]
                held, left = held[sum(map(len, skipped)) :], left - len(skipped)
            elif self.format.drops_bom and extent.offset == 0:
                held = held.removeprefix(codecs.BOM_UTF8)
            if held:
                yield Extent(self, extent.offset + extent.size - len(held), len(held), held)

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
            for block in line_blocks(read, min(size, _STREAM_BYTES)):
                yield Extent(self, start, len(block), block)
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

    def delimited(self) -> Iterator[tuple[int, list[str]]]:
        """Batches of the records of a format with a delimiter, each after its first one's index."""
        index, skiprows = 0, self.format.skiprows
        with self._opened(_STREAM_BYTES) as file:
            for batch in _split(self._decoded(file), self.format.delimiter or ""):
                if index == 0 and self.format.drops_bom and not skiprows:
                    batch[:1] = filter(None, [batch[0].removeprefix("\ufeff")])
                if kept := batch[max(0, skiprows - index) :]:
                    yield max(index, skiprows), kept
                index += len(batch)

    def place(self, offset: int) -> str:
        """Of the line that starts at ``offset``. To number it, the file is read up to there."""
        is_quick = self.is_local and self.is_seekable
        if self.size is None or offset > (_NUMBERED_BYTES if is_quick else _NUMBERED_STREAM_BYTES):
            of = "" if self.format.is_raw and not self.compression else " of its text in UTF-8"
            return f"{self.path}, the line at byte {offset}{of}"
        number, step = 1, min(offset + _PROBE_BYTES, _STREAM_BYTES // 4)
        with closing(self._streamed(step, step)) as extents:
            for extent in extents:
                before = extent.read(0, offset - extent.offset)
                number += before.count(b"\n")
                if b"\r" in before:
                    number += before.count(b"\r") - before.count(b"\r\n")
                if extent.offset + extent.size >= offset:
                    break
        return f"{self.path}, line {number}"


def _next_block(blocks: Iterator[bytes], size: int) -> bytes:
    return next(blocks, b"")


def _split(texts: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    """As Dask does it, with an empty record after a final delimiter that is not a newline.

    >>> list(_split(iter(["a$", "$b$$"]), "$$"))
    [['a$$', 'b$$'], ['']]
    """
    rest = None
    for text in texts:
        more = [text]
        # Splitting a long record anew only when it has doubled keeps the work linear.
        wanted = len(rest or "") - len(text)
        while wanted > 0 and (text := next(texts, "")):
            more.append(text)
            wanted -= len(text)
        text = "".join([rest or "", *more])
        *ended, rest = text.split(delimiter) if delimiter else _AFTER_NEWLINE.split(text)
        if ended:
            yield [record + delimiter for record in ended]
    if rest or (rest is not None and delimiter not in NEWLINES):
        yield [rest]


@dataclass(frozen=True)
class Extent:
    """Whole lines of a file. They are held, unless a local file can give them again."""

    file: TextFile
    offset: int
    size: int
    held: bytes | None = None

    def divided(self, size: int) -> Iterator[Extent]:
        if self.held is None:
            yield from self.file.runs(self.offset, self.offset + self.size, size)
            return
        offset = self.offset
        for block in line_blocks(io.BytesIO(self.held).read, size):
            yield Extent(self.file, offset, len(block), block)
            offset += len(block)

    def read_into(self, target: memoryview, start: int) -> None:
        if self.held is None:
            self.file.read_into(target, self.offset + start)
        else:  # NumPy copies without the GIL.
            np.asarray(target)[:] = np.frombuffer(self.held, np.uint8, len(target), start)

    def read(self, start: int, count: int) -> bytes:
        """At most ``count`` bytes."""
        if self.held is None:
            return bytes(self.file.read(self.offset + start, min(count, self.size - start)))
        return self.held[start : start + count]

"""Text files as runs of whole lines, still in bytes."""

from __future__ import annotations

import codecs
import io
import os
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from fsspec.core import OpenFile
from fsspec.implementations.local import LocalFileSystem
from numpy.typing import NDArray

_PROBE_BYTES = 1 << 12
_SMALLEST_READ = 1 << 16
_STREAM_BYTES = 1 << 24


def decodes_by_line(encoding: str | None, errors: str) -> bool:
    """Whether a file is a TextFile. With ``errors="ignore"``, a line can vanish."""
    is_utf8 = bool(encoding) and codecs.lookup(str(encoding)).name == "utf-8"
    return is_utf8 and errors in ("strict", "replace", "backslashreplace", "surrogateescape")


def _identity(fs: Any, path: str) -> tuple[int | None, object]:
    """The size of a regular file, and something that changes when the file does."""
    if isinstance(fs, LocalFileSystem):
        found = os.stat(path)
        version = found.st_size, found.st_mtime_ns, found.st_ino
        return (found.st_size, version) if stat.S_ISREG(found.st_mode) else (None, None)
    info = fs.info(path)
    size = info.get("size") if info.get("type") == "file" else None
    return size, None if size is None else fs.ukey(path)


@dataclass(frozen=True)
class TextFile:
    """A UTF-8 file with universal newlines, as it was when the job was made."""

    fs: Any
    path: str
    compression: str | None
    errors: str
    size: int | None  # None if the client cannot tell, as for a file that only the workers see.
    version: object
    is_seekable: bool
    drops_bom: bool = False
    skiprows: int = 0

    @staticmethod
    def inspect(file: OpenFile, errors: str, is_seekable: bool = False) -> TextFile:
        fs, path = file.fs, file.path
        try:
            size, version = _identity(fs, path)
        except OSError:
            size, version = None, None
        is_seekable |= isinstance(fs, LocalFileSystem) and bool(size) and not file.compression
        return TextFile(fs, path, file.compression, errors, size, version, is_seekable)

    def verify(self) -> None:
        if self.version is not None and _identity(self.fs, self.path)[1] != self.version:
            raise self._changed()

    def _changed(self) -> OSError:
        return OSError(
            f"{self.path} changed while the job was using it. "
            "Once it is complete, call map_reduce_gpu again."
        )

    def read_into(self, target: NDArray[np.uint8], offset: int) -> None:
        if isinstance(self.fs, LocalFileSystem):
            # A file object would take turns at the GIL more often than the feeder can spare.
            descriptor, end = os.open(self.path, os.O_RDONLY), offset + len(target)
            try:
                self._fill(target, lambda rest: os.preadv(descriptor, [rest], end - len(rest)))
            finally:
                os.close(descriptor)
        else:
            with self.fs.open(self.path, "rb") as file:
                file.seek(offset)
                self._fill(target, file.readinto)

    def _fill(self, target: NDArray[np.uint8], read: Callable[[memoryview], int]) -> None:
        rest = target.data
        while rest:
            count = read(rest)
            if not count:
                raise self._changed()
            rest = rest[count:]

    def line_start(self, offset: int, stop: int) -> int:
        """The first place from ``offset`` on where a line starts, or ``stop`` if none is before."""
        probe = _PROBE_BYTES
        while 0 < offset < stop:
            data = Extent(self, offset - 1, min(probe, stop - offset) + 1).read()
            if end := _first_line_end(data):
                return min(offset - 1 + end, stop)
            offset += len(data) - 1
            probe = min(4 * probe, _STREAM_BYTES)
        return min(offset, stop)

    def _last_line_start(self, start: int, limit: int) -> int:
        """The last place after ``start`` and up to ``limit`` where a line starts, or 0."""
        probe = _PROBE_BYTES
        while limit > start:
            low = max(start, limit - probe)
            if end := _last_line_end(Extent(self, low, limit + 1 - low).read(), limit - low):
                return low + end
            limit, probe = low, min(4 * probe, _STREAM_BYTES)
        return 0

    def extents(self, start: int, stop: int | None, size: int) -> Iterator[Extent]:
        """The lines that start in ``start:stop``, in runs of at most ``size`` bytes or one line."""
        if stop is None or self.size is None:
            yield from self._without_head(self._streamed(min(size, _STREAM_BYTES)))
            return
        if (start := self.line_start(start, stop)) < stop:
            start = max(start, self._body_start(self.size))
            yield from self.runs(start, self.line_start(stop, self.size), size)

    def runs(self, start: int, stop: int, size: int) -> Iterator[Extent]:
        """As `extents`, for bounds that lie between lines."""
        while start < stop:
            end = min(start + size, stop)
            if end < stop:
                end = self._last_line_start(start, end) or self.line_start(end, stop)
            yield Extent(self, start, end - start)
            start = end

    def _body_start(self, size: int) -> int:
        if not (self.drops_bom or self.skiprows):
            return 0
        with closing(self._streamed(_PROBE_BYTES)) as extents:
            return next((extent.offset for extent in self._without_head(extents)), size)

    def _without_head(self, streamed: Iterator[Extent]) -> Iterator[Extent]:
        left = self.skiprows
        for extent in streamed:
            held = extent.held or b""
            if left:
                skipped = held.splitlines(keepends=True)[:left]
                held, left = held[sum(map(len, skipped)) :], left - len(skipped)
            elif self.drops_bom and extent.offset == 0:
                held = held.removeprefix(codecs.BOM_UTF8)
            if held:
                yield Extent(self, extent.offset + extent.size - len(held), len(held), held)

    def _streamed(self, size: int) -> Generator[Extent]:
        offset = 0
        try:
            with OpenFile(self.fs, self.path, compression=self.compression) as file:
                for block in line_blocks(file.read, size):
                    yield Extent(self, offset, len(block), block)
                    offset += len(block)
        except Exception as error:
            error.add_note(f"while reading {self.path}")
            raise

    def line_number(self, offset: int) -> int:
        """Of the line that starts at ``offset``. It reads the file up to there."""
        number = 1
        for extent in self._streamed(_STREAM_BYTES):
            before = extent.read(0, offset - extent.offset)
            number += before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")
            if extent.offset + extent.size >= offset:
                break
        return number


@dataclass(frozen=True)
class Extent:
    """Part of a file. A stream cannot be read again, so its extents hold their bytes."""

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

    def read_into(self, target: NDArray[np.uint8], start: int) -> None:
        if self.held is None:
            self.file.read_into(target, self.offset + start)
        else:
            target[:] = np.frombuffer(self.held, np.uint8, len(target), start)

    def read(self, start: int = 0, count: int | None = None) -> bytes:
        left = max(0, self.size - start)
        data = np.empty(left if count is None else min(count, left), np.uint8)
        if len(data):
            self.read_into(data, start)
        return data.tobytes()


def _first_line_end(data: bytes | bytearray, start: int = 0) -> int:
    """Or 0 if there is none. A carriage return that comes last may be half of one."""
    feed = data.find(b"\n", start)
    return data.find(b"\r", start, max(feed - 1, 0) if feed >= 0 else -1) + 1 or feed + 1


def _last_line_end(data: bytes | bytearray, limit: int) -> int:
    """Up to ``limit``, or 0 if there is none. ``data`` must go on after ``limit``."""
    feed = data.rfind(b"\n", 0, limit) + 1
    return data.rfind(b"\r", feed, limit - data.startswith(b"\n", limit)) + 1 or feed


def line_blocks(read: Callable[[int], bytes], size: int) -> Iterator[bytes]:
    r"""All that ``read`` gives, in blocks of whole lines: at most ``size`` bytes, or one line.

    >>> list(line_blocks(io.BytesIO(b"a\nb\rlong\r\nc").read, 4))
    [b'a\nb\r', b'long\r\n', b'c']
    """
    held = bytearray()
    searched = 0  # No line ends before here.
    while more := read(max(size + 1 - len(held), _SMALLEST_READ)):
        held += more
        while len(held) > size:
            end = 0 if searched else _last_line_end(held, size)
            if not (end := end or _first_line_end(held, searched)):
                searched = len(held) - 1
                break
            block, searched = bytes(memoryview(held)[:end]), 0
            del held[:end]
            yield block
    if held:
        yield bytes(held)

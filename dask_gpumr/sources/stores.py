"""A file's bytes, on a disk or in any store that fsspec knows, and whether they have changed."""

from __future__ import annotations

import copy
import io
import os
import stat
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby, repeat
from typing import Any, TypeVar

import pyarrow as pa
from fsspec.archive import AbstractArchiveFileSystem
from fsspec.core import OpenFile
from fsspec.implementations.cached import CachingFileSystem
from fsspec.implementations.local import LocalFileSystem

_SMALL_BYTES = 1 << 20  # A remote file up to this size is fetched with one request.
_PIECE_BYTES = 1 << 22  # Of a remote read, for each request.
_CONNECTIONS = 16

# Stores name these as they like. Their other fields, such as an access time or the signed target
# of a redirect, change while the file does not.
_VERSION_FIELDS = frozenset(
    {"size", "etag", "generation", "sha", "hex", "created", "mtime", "modify"}
    | {"last-modified", "last_modified", "lastmodified", "modificationtime"}
)
_WEAK_FIELDS = frozenset({"size", "created"})  # A file that is overwritten in place may keep both.

_Result = TypeVar("_Result")
_State = tuple[int | None, object]  # A file's size and version.


@dataclass(frozen=True)
class StoredFile:
    """A file as it was when the job was made."""

    fs: Any
    path: str
    size: int | None  # None if the client cannot tell, as for a file that only the workers see.
    version: object  # It changes when the file does. None if nothing tells.
    has_ranges: bool  # Whether `read` and `read_into` work.

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    def changed(self) -> OSError:
        return OSError(
            f"{self.path} changed while the job was using it, or can no longer be reached. "
            "Once it is complete, call map_reduce_gpu again."
        )

    def read(self, offset: int, count: int) -> bytearray:
        data = bytearray(count)
        self.read_into(memoryview(data), offset)
        return data

    def read_into(self, target: memoryview, offset: int) -> None:
        if not self.is_local:
            fetch = partial(self._fetch_piece, target, offset)
            _each(self.fs, fetch, range(0, len(target), _PIECE_BYTES))
            return
        # A file object would take turns at the GIL more often than the feeder can spare.
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            while target:
                if not (count := os.preadv(descriptor, [target], offset)):
                    raise self.changed()
                target, offset = target[count:], offset + count
        finally:
            os.close(descriptor)

    def _fetch_piece(self, target: memoryview, offset: int, start: int) -> None:
        piece = target[start : start + _PIECE_BYTES]
        data = self.fs.cat_file(self.path, start=offset + start, end=offset + start + len(piece))
        if len(data) != len(piece):
            raise self.changed()
        piece[:] = data

    def open(self, ahead: int, start: int = 0, stop: int | None = None) -> Any:
        """A binary file. Only one that has ranges takes bounds, and reads ``ahead`` at a time."""
        if self.is_local and self.size and stop is None:  # Arrow's codecs read it without the GIL.
            return pa.OSFile(os.fsencode(self.path))
        if self.has_ranges and self.size:
            stop = self.size if stop is None else stop
            return io.BufferedReader(_Ranges(self, start, stop), min(ahead, stop - start))
        if self.size is not None and self.size <= _SMALL_BYTES:
            return io.BytesIO(self.fs.cat_file(self.path))
        return self.fs.open(self.path, "rb", block_size=0 if _is_http(self.fs) else None)


class _Ranges(io.RawIOBase):
    """Unlike fsspec's files, it shares its position with none, and reads nothing unasked."""

    def __init__(self, file: StoredFile, start: int, stop: int) -> None:
        self._file, self._position, self._stop = file, start, stop

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._stop)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer)[: max(0, self._stop - self._position)]
        self._file.read_into(target, self._position)
        self._position += len(target)
        return len(target)


def inspect(fs: Any, paths: Sequence[str]) -> Iterable[tuple[Any, str, int | None, object, bool]]:
    """The fields of a StoredFile for each path, as they are now."""
    fs = reopened(fs)
    sizes, versions = zip(*_states(fs, paths), strict=True)
    ranges = _each(fs, lambda at: _has_ranges(fs, paths[at], sizes[at]), range(len(paths)))
    return zip(repeat(fs), paths, sizes, versions, ranges)


def reopened(fs: Any) -> Any:
    """An archive keeps its listing and one position in its file, so each reader needs its own."""
    return copy.copy(fs) if isinstance(fs, AbstractArchiveFileSystem) else fs


def verify(files: Iterable[StoredFile]) -> None:
    """Raise if one of them has changed."""
    for fs, group in groupby((f for f in files if f.version is not None), lambda file: file.fs):
        known = list(group)
        for file, (_, version) in zip(known, _states(fs, [f.path for f in known]), strict=True):
            if version != file.version:
                raise file.changed()


def _states(fs: Any, paths: Sequence[str]) -> list[_State]:
    if isinstance(fs, LocalFileSystem):
        return list(map(_local_state, paths))
    states = _each(fs, partial(_remote_state, fs), paths)
    if isinstance(fs, AbstractArchiveFileSystem):
        outer = getattr(fs, "of", None)
        version = _states(outer.fs, [outer.path])[0][1] if isinstance(outer, OpenFile) else None
        return [(size, version) for size, _ in states]
    return states


def _local_state(path: str) -> _State:
    try:
        found = os.stat(path)
    except OSError:
        return None, None
    version = found.st_size, found.st_mtime_ns, found.st_ino
    return (found.st_size, version) if stat.S_ISREG(found.st_mode) else (None, None)


def _remote_state(fs: Any, path: str) -> _State:
    """Not ``fs.ukey``, which is constant for HTTP."""
    fs.invalidate_cache(path)
    try:
        info = fs.info(path)
    except OSError:
        return None, None
    if info.get("type") != "file" or info.get("size") is None:
        return None, info.get("ETag")  # What is made for each request is dated anew each time.
    fields = sorted(name for name in info if name.lower() in _VERSION_FIELDS)
    marks = [info[name] for name in fields]
    if _WEAK_FIELDS.issuperset(map(str.lower, fields)):
        with suppress(NotImplementedError, OSError):
            marks.append(fs.modified(path))
    return info["size"], tuple(map(str, marks))


def _has_ranges(fs: Any, path: str, size: int | None) -> bool:
    """An archive seeks by decompressing, and a cache by fetching the whole file."""
    if isinstance(fs, LocalFileSystem) or not size:
        return bool(size)
    if size <= _SMALL_BYTES or isinstance(fs, AbstractArchiveFileSystem | CachingFileSystem):
        return False
    if not _is_http(fs):
        return True
    try:  # A server's headers need not say whether it honours a range.
        with fs.open(path, "rb", size=size, cache_type="none") as file:
            file.seek(1)
            return len(file.read(1)) == 1
    except ValueError:
        return False


def _is_http(fs: Any) -> bool:
    return "http" in fs.protocol


def _each(fs: Any, request: Callable[[Any], _Result], items: Sequence[Any]) -> list[_Result]:
    """``request`` for each item, several at a time if the store is made for that."""
    if not fs.async_impl or len(items) < 2:
        return list(map(request, items))
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        return list(pool.map(request, items))

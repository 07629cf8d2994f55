"""Compressed files as streams that hold little at a time, and raise if they are cut short."""

from __future__ import annotations

import bz2
import io
import lzma
import zipfile
from collections.abc import Callable
from typing import Any

import pyarrow as pa
from fsspec.compression import compr

_INPUT_BYTES = 1 << 16
#: A compression. fsspec's "zip" gives the first member, even if it is a folder or others follow.
WHOLE_ZIP = "zip with one file"


def decompressed(file: Any, compression: str | None) -> Any:
    """fsspec's own readers take a truncated zstd or snappy file for a whole one, and end a bz2 or
    xz file in silence at a damaged member."""
    if compression == "bz2":
        return _Members(file, bz2.BZ2Decompressor)
    if compression in ("xz", "lzma"):
        return _Members(file, lzma.LZMADecompressor)
    if compression == "zstd":
        return _Zstd(file, "zstd")
    if compression == "snappy":
        return _Snappy(file)
    if compression == WHOLE_ZIP:
        return _only_file(zipfile.ZipFile(file))
    return compr[compression](file, mode="r")


def _only_file(archive: zipfile.ZipFile) -> Any:
    """Folders do not count, nor does what macOS adds."""
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    files = [name for name in names if not name.endswith(("/", ".DS_Store"))]
    if len(files) > 1:
        raise ValueError(f"it holds {len(files)}. Name them, as in 'zip://**/*.txt::archive.zip'.")
    return archive.open(files[0]) if files else io.BytesIO()


class _Zstd(pa.CompressedInputStream):  # type: ignore[misc]
    def read(self, size: int) -> memoryview:
        """From Arrow's pool, which keeps its pages. Fresh ones take as long as decompressing."""
        return memoryview(self.read_buffer(size)).cast("B")


class _Members(io.IOBase):
    """Compressed members end to end, with nothing but zeros between or after them."""

    def __init__(self, file: Any, new_decompressor: Callable[[], Any]) -> None:
        self._file, self._new_decompressor = file, new_decompressor
        self._member = new_decompressor()

    def read(self, size: int = -1) -> bytes:
        while True:
            data = b""
            if self._member.eof:
                data = self._member.unused_data
                while not (data := data.lstrip(b"\0")):
                    if not (data := self._file.read(_INPUT_BYTES)):
                        return b""
                self._member = self._new_decompressor()
            elif self._member.needs_input and not (data := self._file.read(_INPUT_BYTES)):
                raise EOFError("the file ends within a member")
            if text := self._member.decompress(data, size):
                return bytes(text)


class _Snappy(io.IOBase):
    """Snappy's framing format: a type byte, a length of three bytes, and up to 64 KiB of text."""

    def __init__(self, file: Any) -> None:
        import snappy

        self._file = file
        self._decompress = snappy.StreamDecompressor().decompress

    def read(self, size: int = -1) -> bytes:
        """The text of one frame, whatever ``size`` is."""
        while kind := self._file.read(1):
            length = self._exactly(3)
            frame = kind + length + self._exactly(int.from_bytes(length, "little"))
            if text := self._decompress(frame):
                return bytes(text)
        return b""

    def _exactly(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (more := self._file.read(count - len(data))):
                raise EOFError("the file ends within a frame")
            data += more
        return data

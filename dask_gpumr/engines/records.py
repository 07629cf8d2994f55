"""A chunk on a device, as records that kernels can number. The caller is in a lane."""

from __future__ import annotations

from typing import Any

import numpy as np

from dask_gpumr.compiler.types import STR
from dask_gpumr.engines.device import Array, Device, Overrun
from dask_gpumr.sources.line_ends import Delimiter
from dask_gpumr.sources.text import Lines

_SPAN_BYTES = 64  # Of text, for each thread that looks for line ends.
_WIDE = {None: 0, "little": 1, "big": 2}  # See cuda/kernels/utf16.cuh.
_KERNELS = '#include "kernels/lines.cu"'
_TRANSCODING = '#include "kernels/transcode.cu"'


class Records:
    """``reader`` is the class of ``cuda/kernels/readers.cuh`` that takes ``buffers``."""

    def __init__(
        self, device: Device, reader: str, count: int, buffers: list[Array], are_text: bool = False
    ) -> None:
        self.are_text = are_text
        self.reader, self.count = reader, count
        self.buffers = [*{id(each): each for each in buffers if each is not None}.values()]
        self.addresses = device.memory.upload(np.array(device.memory.words(buffers), np.uint64))


class Text:
    """Raw text, which can be divided into lines, and into even pieces if that is asked at first."""

    def __init__(
        self, device: Device, chunk: Lines, buffers: list[Array], with_pieces: bool
    ) -> None:
        self._device, self._chunk = device, chunk
        self._text, *self._labels = buffers
        self._spans = -(-len(self._text) // _SPAN_BYTES)
        self._files = device.memory.upload(np.array([len(chunk.ends), *chunk.ends]))
        self._wide = _WIDE[chunk.format.byte_order]
        self._delimiter = self._uploaded_delimiter()
        if with_pieces or not self._delimiter:
            self._offsets, self._piece_count, self.line_count = self._counted(
                "count_parts", self._wide, int(with_pieces)
            )
        if self._delimiter:
            self._delimited_offsets, too_long, self.line_count = self._counted(
                "count_delimited", *self._delimiter
            )
            if too_long:
                raise Overrun(2)

    @staticmethod
    def has_pieces(chunk: Lines) -> bool:
        """Whether the words of the pieces are those of the lines."""
        return not chunk.format.delimiter or chunk.format.delimiter[-1].isspace()

    @staticmethod
    def reader(chunk: Lines, are_pieces: bool) -> str:
        translates = chunk.format.delimiter is None and not are_pieces
        reader = "LineReader" if translates else "VerbatimReader"
        return reader if chunk.record_type == STR else f"LabelledReader<{reader}>"

    def lines(self) -> Records:
        if self._delimiter:
            arguments = *self._delimiter, self._delimited_offsets
            return self._parts(self.line_count, False, "bound_delimited", *arguments)
        return self._parts(self.line_count, False, "bound_parts", self._wide, 0, self._offsets)

    def pieces(self) -> Records:
        return self._parts(self._piece_count, True, "bound_parts", self._wide, 1, self._offsets)

    def _uploaded_delimiter(self) -> tuple[Any, ...]:
        ends, upload = self._chunk.format.ends, self._device.memory.upload
        if not isinstance(ends, Delimiter):
            return ()
        text = upload(np.array(list(ends.text), np.uint8))
        empties = upload(np.array([each.has_empty_last for each in self._chunk.extents], np.uint8))
        return text, len(text), int(ends.overlaps_itself), empties

    def _run(self, kernel: str, *arguments: Any) -> None:
        where = self._text, len(self._text), self._files[1:], len(self._files) - 1
        self._device.module(_KERNELS).each(kernel, self._spans, *where, *arguments)

    def _counted(self, kernel: str, *arguments: Any) -> tuple[Array, int, int]:
        """The scanned counts of the spans, and the high and the low half of their total."""
        offsets = self._device.memory.empty(self._spans + 1)
        self._run(kernel, *arguments, offsets)
        self._device.scan(offsets)
        return offsets, *divmod(self._device.read(offsets, self._spans), 2**32)

    def _parts(self, count: int, are_pieces: bool, kernel: str, *arguments: Any) -> Records:
        bounds = self._device.memory.empty(count + 1)
        self._run(kernel, *arguments, bounds)
        text, starts = self._in_utf8(count, bounds)
        buffers = [text, bounds, starts, self._files, *self._labels]
        reader = self.reader(self._chunk, are_pieces)
        return Records(self._device, reader, count, buffers, are_text=True)

    def _in_utf8(self, count: int, bounds: Array) -> tuple[Array, Array]:
        """The text, and the bounds of the same parts there."""
        device, page = self._device, self._chunk.format.code_page
        if page is None and not self._wide:
            return self._text, bounds
        kernels, starts = device.module(_TRANSCODING), device.memory.zeros(count + 1)
        source = (
            self._text,
            bounds,
            self._wide,
            None if page is None else device.memory.upload(page),
        )
        kernels.each("measure_parts", count, *source, starts)
        device.scan(starts)
        text = device.memory.empty(device.read(starts, count), np.uint8)
        kernels.each("transcode_parts", count, *source, starts, text)
        return text, starts

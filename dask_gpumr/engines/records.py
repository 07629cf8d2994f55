"""A chunk on a device, as records that kernels can number. The caller is in a lane."""

from __future__ import annotations

from typing import Any

import numpy as np

from dask_gpumr.engines.device import Array, Device

_SPAN_BYTES = 64  # Of text, for each thread that looks for line ends.
_KERNELS = '#include "kernels/lines.cu"'


class Records:
    """``reader`` is the class of ``cuda/kernels/readers.cuh`` that takes ``buffers``."""

    def __init__(
        self, device: Device, reader: str, count: int, buffers: list[Array], are_text: bool = False
    ) -> None:
        self.are_text = are_text
        self.reader, self.count, self.buffers = reader, count, buffers
        self.addresses = device.memory.upload(np.array(device.memory.words(buffers), np.uint64))


class Text:
    """Raw text, which can be divided into lines, and into even pieces if that is asked at first."""

    def __init__(
        self, device: Device, text: Array, file_ends: list[int], with_pieces: bool
    ) -> None:
        self._device, self._text = device, text
        spans = -(-len(text) // _SPAN_BYTES)
        ends = device.memory.upload(np.array(file_ends))
        self._where: tuple[Any, ...] = (spans, text, len(text), ends, len(file_ends))
        self._offsets = device.memory.empty(spans + 1)
        device.module(_KERNELS).each("count_parts", *self._where, int(with_pieces), self._offsets)
        device.scan(self._offsets)
        self._piece_count, self.line_count = divmod(device.read(self._offsets, spans), 2**32)

    @staticmethod
    def reader(are_pieces: bool) -> str:
        return "PieceReader" if are_pieces else "LineReader"

    def lines(self) -> Records:
        return self._parts(self.line_count, are_pieces=False)

    def pieces(self) -> Records:
        return self._parts(self._piece_count, are_pieces=True)

    def _parts(self, count: int, are_pieces: bool) -> Records:
        bounds = self._device.memory.empty(count + 1)
        kernels = self._device.module(_KERNELS)
        kernels.each("bound_parts", *self._where, int(are_pieces), self._offsets, bounds)
        return Records(
            self._device, self.reader(are_pieces), count, [self._text, bounds], are_text=True
        )

"""Brings input to a GPU as fast as the host can read it.

One thread cannot fill the link, so many read pieces into pinned buffers. Each has two, and fills
one while the other is being copied.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.engines.cuda.gpu import Gpu, Stream
from dask_gpumr.engines.device import Array
from dask_gpumr.sources.base import Readable

_PIECE_BYTES = 1 << 23
_MOST_READERS = 16


class HostBytes:
    """A contiguous NumPy array as a Readable."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.nbytes = array.nbytes
        self._bytes = array.reshape(-1).view(np.uint8) if array.nbytes else np.empty(0, np.uint8)

    def read_into(self, target: NDArray[np.uint8], start: int) -> None:
        target[:] = self._bytes[start : start + len(target)]


class Feeder:
    """Shared by all tasks and jobs of a process. Threads and buffers appear as they are needed."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._piece_bytes = min(_PIECE_BYTES, gpu.limits.memory_bytes >> 10)
        self._readers = ThreadPoolExecutor(min(_MOST_READERS, os.cpu_count() or 1), "gpumr-feeder")
        self._reader = threading.local()
        # Memory is reused by stream. No kernel runs on this one, so what it hands out is idle.
        self._allocating = gpu.new_stream()

    def fetch(self, data: Readable) -> Callable[[], Array]:
        """Start the transfer. The result must be called, and waits for the bytes."""
        with self._gpu.using(self._allocating):
            target = self._gpu.empty(data.nbytes, np.uint8)
        pieces = [
            self._readers.submit(self._move, data, start, target[start : start + self._piece_bytes])
            for start in range(0, data.nbytes, self._piece_bytes)
        ]

        def arrived() -> Array:
            wait(pieces)
            for stream in {piece.result() for piece in pieces if not piece.exception()}:
                stream.synchronize()
            for piece in pieces:
                piece.result()
            return target

        return arrived

    def _move(self, data: Readable, start: int, target: Array) -> Stream:
        slots: deque[tuple[Stream, NDArray[np.uint8]]] = vars(self._reader).setdefault(
            "slots", deque()
        )
        if len(slots) < 2:
            slots.append((self._gpu.new_stream(), self._gpu.pinned(self._piece_bytes)))
        else:
            slots.rotate(-1)
        stream, pinned = slots[-1]
        stream.synchronize()
        data.read_into(pinned[: len(target)], start)
        with self._gpu.using(stream):
            self._gpu.send(target, pinned[: len(target)])
        return stream

"""Brings input to a GPU as fast as the host can read it.

One thread cannot fill the link, so many read pieces into pinned buffers. Each has two, and fills
one while the other is being copied. Every call that releases the GIL costs all threads a turn at
it, so pieces are large, and a reader makes as few such calls as it can.
"""

from __future__ import annotations

import itertools
import os
import queue
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.engines.cuda.gpu import Gpu, Stream
from dask_gpumr.engines.device import Array
from dask_gpumr.sources.base import Readable

_LARGEST_PIECE = 1 << 24
_PIECE_RANGE = 4  # The largest piece over the smallest.
_MOST_READERS = 16
_SPARE_CORES = 2  # With none, a thread that holds the GIL waits for a core, and all wait for it.


class HostBytes(Readable):
    """A contiguous NumPy array as a Readable."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.nbytes = array.nbytes
        self._bytes = array.reshape(-1).view(np.uint8) if array.nbytes else np.empty(0, np.uint8)

    def read_into(self, target: NDArray[np.uint8], start: int) -> None:
        target[:] = self._bytes[start : start + len(target)]


class _Transfer:
    def __init__(self, data: Readable, target: Array, pieces: int) -> None:
        self.data, self.target = data, target
        self.errors: list[BaseException] = []
        self._streams: set[Stream] = set()
        self._left = itertools.count(pieces - 1, -1)
        self._queued = threading.Event()
        if not pieces:
            self._queued.set()

    def piece_is_queued(self, stream: Stream) -> None:
        self._streams.add(stream)
        if next(self._left) == 0:
            self._queued.set()

    def wait(self) -> Array:
        self._queued.wait()
        for stream in self._streams:
            _catch_up(stream)
        if self.errors:
            raise self.errors[0]
        return self.target


def _catch_up(stream: Stream) -> None:
    if not stream.done:
        stream.synchronize()


class Feeder:
    """Shared by all tasks and jobs of a process. Threads and buffers appear as they are needed."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._largest = min(_LARGEST_PIECE, gpu.limits.memory_bytes >> 10)
        self._reader_count = min(_MOST_READERS, max(2, len(os.sched_getaffinity(0)) - _SPARE_CORES))
        self._readers_started = itertools.count()
        self._pieces: queue.SimpleQueue[tuple[_Transfer, int, int]] = queue.SimpleQueue()
        # Memory is reused by stream. No kernel runs on this one, so what it hands out is idle.
        self._allocating = gpu.new_stream()

    def fetch(self, data: Readable) -> Callable[[], Array]:
        """Start the transfer. The result must be called, and waits for the bytes."""
        with self._gpu.using(self._allocating):
            target = self._gpu.empty(data.nbytes, np.uint8)
        even_share = -(-data.nbytes // self._reader_count)
        size = min(self._largest, max(even_share, self._largest // _PIECE_RANGE))
        starts = range(0, data.nbytes, size)
        transfer = _Transfer(data, target, len(starts))
        for start in starts:
            self._pieces.put((transfer, start, min(size, data.nbytes - start)))
        for _ in starts:
            if next(self._readers_started) < self._reader_count:
                streams = self._gpu.new_stream(), self._gpu.new_stream()
                threading.Thread(None, self._read, "gpumr-feeder", streams, daemon=True).start()
        return transfer.wait

    def _read(self, *streams: Stream) -> None:
        buffers: dict[Stream, NDArray[np.uint8]] = {}
        with self._gpu.using(streams[0]):
            for stream in itertools.cycle(streams):
                self._move(*self._pieces.get(), stream, buffers)

    def _move(
        self,
        transfer: _Transfer,
        start: int,
        size: int,
        stream: Stream,
        buffers: dict[Stream, NDArray[np.uint8]],
    ) -> None:
        try:
            _catch_up(stream)
            if len(buffers.get(stream, ())) < size:
                smallest = self._largest // _PIECE_RANGE
                buffers[stream] = self._gpu.pinned(smallest if size <= smallest else self._largest)
            pinned = buffers[stream][:size]
            transfer.data.read_into(pinned, start)
            self._gpu.send(transfer.target[start : start + size], pinned, stream)
        except Exception as error:
            transfer.errors.append(error)
        finally:
            transfer.piece_is_queued(stream)

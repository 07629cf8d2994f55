"""Moves bytes between the host and a GPU as fast as the host can read or write them.

One thread cannot fill the link, so many move pieces through pinned buffers. Each has two, and fills
one while the other is being copied. Every call that releases the GIL costs all threads a turn at
it, so pieces are large, and a thread makes as few such calls as it can.
"""

from __future__ import annotations

import itertools
import os
import queue
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.engines.cuda.gpu import Gpu, Stream
from dask_gpumr.engines.device import Array
from dask_gpumr.engines.stopping import stop
from dask_gpumr.sources.base import Readable

_LARGEST_PIECE = 1 << 24
_PIECE_RANGE = 4  # The largest piece over the smallest.
_MOST_THREADS = 16
_SPARE_CORES = 2  # With none, a thread that holds the GIL waits for a core, and all wait for it.
_POLL_SECONDS = 0.1

#: Moves the bytes at a slice through a pinned buffer of their size.
Move = Callable[[slice, NDArray[np.uint8], Stream], None]


class HostBytes(Readable):
    """Contiguous NumPy arrays, end to end."""

    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self._arrays = [as_bytes(array) for array in arrays if array.nbytes]
        self._starts = [*itertools.accumulate(map(len, self._arrays), initial=0)]
        self.nbytes = self._starts[-1]

    def read_into(self, target: NDArray[np.uint8], start: int) -> None:
        at = bisect_right(self._starts, start) - 1
        parts, size = [], 0
        while size < len(target):
            parts.append(self._arrays[at][start + size - self._starts[at] :][: len(target) - size])
            at, size = at + 1, size + len(parts[-1])
        np.concatenate(parts, out=target)


def as_bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


class Transfer:
    """It must be waited for or cancelled before its memory on the GPU is freed."""

    def __init__(self, move: Move, pieces: int) -> None:
        self.move: Move | None = move
        self.errors: list[BaseException] = []
        self._streams: set[Stream] = set()
        self._left = itertools.count(pieces - 1, -1)
        self._queued = threading.Event()
        if not pieces:
            self._queued.set()

    def piece_is_queued(self, stream: Stream) -> None:
        self._streams.add(stream)
        if next(self._left) == 0:
            self.move = None  # Which holds the memory.
            self._queued.set()

    def wait(self) -> None:
        try:
            while not self._queued.wait(_POLL_SECONDS):
                stop().check()
        except BaseException:
            self.cancel()
            raise
        self._settle()
        if self.errors:
            raise self.errors.pop()

    def cancel(self) -> None:
        """Skip the pieces that have not begun."""
        self.move = None
        self._queued.wait()
        with suppress(Exception):
            self._settle()

    def _settle(self) -> None:
        while self._streams:
            _catch_up(self._streams.pop())


def _catch_up(stream: Stream) -> None:
    if not stream.done:
        stream.synchronize()


class Feeder:
    """Shared by all tasks and jobs of a process. Threads and buffers appear as they are needed.

    No kernel may be using the GPU's side of a transfer.
    """

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._largest = min(_LARGEST_PIECE, gpu.limits.memory_bytes >> 10)
        self.smallest = self._largest // _PIECE_RANGE
        self._most_threads = min(_MOST_THREADS, max(2, len(os.sched_getaffinity(0)) - _SPARE_CORES))
        self._threads_started = itertools.count()
        self._pieces: deque[tuple[Transfer, slice]] = deque()
        self._calls: queue.SimpleQueue[None] = queue.SimpleQueue()  # One for each piece.

    def send(self, data: Readable, target: Array, is_urgent: bool = False) -> Transfer:
        def move(part: slice, pinned: NDArray[np.uint8], stream: Stream) -> None:
            data.read_into(pinned, part.start)
            self._gpu.send(target[part], pinned, stream)

        return self._start(move, data.nbytes, is_urgent)

    def receive(self, source: Array, target: NDArray[np.uint8]) -> Transfer:
        def move(part: slice, pinned: NDArray[np.uint8], stream: Stream) -> None:
            self._gpu.receive(pinned, source[part], stream)
            target[part] = pinned

        return self._start(move, len(target), is_urgent=True)

    def _start(self, move: Move, size: int, is_urgent: bool) -> Transfer:
        """An urgent transfer holds up a lane, so it has more threads, and goes first."""
        least = self.smallest // (_PIECE_RANGE if is_urgent else 1)
        step = min(self._largest, max(-(-size // self._most_threads), least))
        starts = range(0, size, step)
        for _ in starts:
            if next(self._threads_started) < self._most_threads:
                streams = self._gpu.new_stream(), self._gpu.new_stream()
                threading.Thread(None, self._serve, "gpumr-feeder", streams, daemon=True).start()
        transfer = Transfer(move, len(starts))
        add = self._pieces.appendleft if is_urgent else self._pieces.append
        for start in starts:
            add((transfer, slice(start, min(start + step, size))))
            self._calls.put(None)
        return transfer

    def _serve(self, *streams: Stream) -> None:
        buffers: dict[Stream, NDArray[np.uint8]] = {}
        with self._gpu.using(streams[0]):
            for stream in itertools.cycle(streams):
                self._calls.get()
                self._move(*self._pieces.popleft(), stream, buffers)

    def _move(
        self,
        transfer: Transfer,
        part: slice,
        stream: Stream,
        buffers: dict[Stream, NDArray[np.uint8]],
    ) -> None:
        size = part.stop - part.start
        try:
            if move := transfer.move:
                _catch_up(stream)
                if len(buffers.get(stream, ())) < size:
                    is_small = size <= self.smallest
                    buffers[stream] = self._gpu.pinned(self.smallest if is_small else self._largest)
                move(part, buffers[stream][:size], stream)
        except Exception as error:
            transfer.errors.append(error)
        finally:
            move = None
            transfer.piece_is_queued(stream)

"""Moves bytes between the host and a GPU as fast as the host can read or write them.

One thread cannot fill the link, so many move pieces through pinned buffers, and fill the next while
the last is being copied. Every call that releases the GIL costs all threads a turn at it, so pieces
are large, and a thread makes as few such calls as it can.
"""

from __future__ import annotations

import itertools
import os
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.engines.cuda.gpu import Gpu, Stream
from dask_gpumr.engines.device import Array
from dask_gpumr.engines.stopping import stop
from dask_gpumr.sources.buffers import Readable

_LARGEST_PIECE = 1 << 24
_PIECE_RANGE = 4  # The largest piece over the smallest.
_MOST_THREADS = 16
_SPARE_CORES = 2  # With none, a thread that holds the GIL waits for a core, and all wait for it.
_POLL_SECONDS = 0.1

#: Fills or empties a pinned buffer that has the size of a slice of the bytes.
Stage = Callable[[slice, NDArray[np.uint8], Stream], None]


def _skip(part: slice, pinned: NDArray[np.uint8], stream: Stream) -> None:
    pass


class _Buffer(NamedTuple):
    pinned: NDArray[np.uint8]
    stream: Stream  # Until it has caught up, the memory may be in use.


class Transfer:
    """It must be waited for or cancelled before its memory on the GPU is freed."""

    def __init__(self, fill: Stage, pieces: int, recycle: Callable[[_Buffer], None]) -> None:
        self._fill, self._recycle = fill, recycle
        self._empty: Stage | None = None
        self._filled: list[tuple[slice, _Buffer]] = []  # While there is nowhere to empty them.
        self._lock = threading.Lock()
        self._errors: list[Exception] = []
        self._streams: set[Stream] = set()
        self._left = itertools.count(pieces - 1, -1)
        self._queued = threading.Event()
        if not pieces:
            self._queued.set()

    def empty_by(self, stage: Stage) -> None:
        with self._lock:
            self._empty, filled, self._filled = stage, self._filled, []
        for part, buffer in filled:
            self._finish(part, buffer)

    def move(self, part: slice, take_buffer: Callable[[int], _Buffer]) -> None:
        try:
            buffer = take_buffer(part.stop - part.start)
        except Exception as error:
            self._errors.append(error)
            self._count_piece()
            return
        self._run(self._fill, part, buffer)
        with self._lock:
            if self._empty is None:
                self._filled.append((part, buffer))
                return
        self._finish(part, buffer)

    def _finish(self, part: slice, buffer: _Buffer) -> None:
        try:
            self._run(self._empty or _skip, part, buffer)
        finally:
            self._streams.add(buffer.stream)
            self._recycle(buffer)
            self._count_piece()

    def _run(self, stage: Stage, part: slice, buffer: _Buffer) -> None:
        try:
            stage(part, buffer.pinned[: part.stop - part.start], buffer.stream)
        except Exception as error:
            self._errors.append(error)

    def _count_piece(self) -> None:
        if next(self._left) == 0:
            self._fill = self._empty = _skip  # They hold the memory.
            self._queued.set()

    def wait(self) -> None:
        try:
            while not self._queued.wait(_POLL_SECONDS):
                stop().check()
        except BaseException:
            self.cancel()
            raise
        self._settle()
        if self._errors:
            raise self._errors.pop()

    def cancel(self) -> None:
        """Skip the pieces that have not begun."""
        self._fill = _skip
        self.empty_by(_skip)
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
        self._largest = min(_LARGEST_PIECE, gpu.limits.memory_bytes >> 15 << 5)
        self.smallest = self._largest // _PIECE_RANGE
        self._most_threads = min(_MOST_THREADS, max(2, len(os.sched_getaffinity(0)) - _SPARE_CORES))
        #: So many bytes keep all threads busy with the largest pieces.
        self.full_load = self._most_threads * self._largest
        self._threads_started = itertools.count()
        self._pieces: deque[tuple[Transfer, slice]] = deque()
        self._calls: queue.SimpleQueue[None] = queue.SimpleQueue()  # One for each piece.
        self._idle: deque[_Buffer] = deque()  # The longest idle first.
        self._spares_made = itertools.count()

    def read(self, data: Readable, beside: int = 0, is_urgent: bool = False) -> Transfer:
        """Start reading, with ``beside`` bytes of other reads to share the threads. See `aim`."""
        return self._start(
            lambda part, pinned, _: data.read_into(pinned, part.start),
            data.nbytes,
            beside,
            is_urgent,
        )

    def aim(self, transfer: Transfer, target: Array) -> Transfer:
        """Say where what is read goes. Until then it waits in pinned memory."""
        transfer.empty_by(lambda part, pinned, stream: self._gpu.send(target[part], pinned, stream))
        return transfer

    def receive(self, source: Array, target: NDArray[np.uint8]) -> Transfer:
        def fill(part: slice, pinned: NDArray[np.uint8], stream: Stream) -> None:
            self._gpu.receive(pinned, source[part], stream)

        transfer = self._start(fill, len(target), 0, is_urgent=True)
        transfer.empty_by(lambda part, pinned, _: np.copyto(target[part], pinned))
        return transfer

    def _start(self, fill: Stage, size: int, beside: int, is_urgent: bool) -> Transfer:
        """An urgent transfer holds up a lane, so it has more threads, and goes first."""
        least = self.smallest // (_PIECE_RANGE if is_urgent else 1)
        step = min(self._largest, max(-(-(size + beside) // self._most_threads), least))
        step += -step % 8
        starts = range(0, size, step)
        for _ in starts:
            if next(self._threads_started) < self._most_threads:
                stream = self._gpu.new_stream()
                threading.Thread(None, self._serve, "gpumr-feeder", [stream], daemon=True).start()
        transfer = Transfer(fill, len(starts), self._idle.append)
        add = self._pieces.appendleft if is_urgent else self._pieces.append
        for start in starts:
            add((transfer, slice(start, min(start + step, size))))
            self._calls.put(None)
        return transfer

    def _serve(self, stream: Stream) -> None:
        with self._gpu.using(stream):
            while self._calls.get() is None:
                Transfer.move(*self._pieces.popleft(), self._take_buffer)

    def _take_buffer(self, size: int) -> _Buffer:
        """There come to be two for each thread, and more only if none is idle."""
        try:
            buffer = self._idle.popleft()
        except IndexError:
            return self._new_buffer(size, self._gpu.new_stream())
        if not buffer.stream.done:
            if next(self._spares_made) < self._most_threads:
                self._idle.appendleft(buffer)
                return self._new_buffer(size, self._gpu.new_stream())
            buffer.stream.synchronize()
        return buffer if len(buffer.pinned) >= size else self._new_buffer(size, buffer.stream)

    def _new_buffer(self, size: int, stream: Stream) -> _Buffer:
        pinned = self._gpu.pinned(self.smallest if size <= self.smallest else self._largest)
        return _Buffer(pinned, stream)

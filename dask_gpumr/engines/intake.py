"""A task's input on its way to the device, in chunks that the device can take."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Generator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeVar

from dask_gpumr.engines import profile
from dask_gpumr.engines.cached import Cached, Kept
from dask_gpumr.engines.device import Arrival, Device, Overrun, Resident, Retry
from dask_gpumr.engines.job import Job, Program
from dask_gpumr.engines.stopping import interruptible, stop
from dask_gpumr.engines.stopwatch import Phase
from dask_gpumr.sources.base import Chunk, Source
from dask_gpumr.sources.cached import CachedSource
from dask_gpumr.sources.items import ItemSource

_PYTHON_CHUNK_BYTES = 1 << 24
_SETBACK = 2  # A chunk that fails is tried again in this many pieces.
_GROWTH = 1.1  # Of the size of chunks, with each that succeeds.
_SUITABLE_BYTES = "suitable bytes"  # In `Job.derived`: the size of chunks after an Overrun.
_ranks = itertools.count()

Done = TypeVar("Done")


@dataclass
class _Staged:
    chunk: Chunk
    compiled: tuple[Program, Arrival] | None  # None for CPython.


class Intake:
    """Chunks are fetched ahead of their use, so that reading overlaps with kernels."""

    def __init__(self, job: Job, source: Source, device: Device | None) -> None:
        self._job, self._device = job, device
        cached = source if isinstance(source, CachedSource) and source.is_on_host else None
        self._is_resident = source.gpu is not None and not cached
        # A Bag's upstream steps run as its items are read.
        self._reading = interruptible if isinstance(source, ItemSource) else nullcontext
        self._rank = next(_ranks)  # Older tasks go first, so that few are half done.
        self._most_bytes = float("inf")
        if cached and device and device.gpu_index is not None:
            self._unread = Cached(job, cached, device).chunks()
        else:
            self._unread = source.chunks(self._size(self._is_resident))
        self._unstaged: deque[Chunk] = deque()
        self._staged: deque[_Staged] = deque()

    def _size(self, is_resident: bool) -> int:
        if not self._device:
            return _PYTHON_CHUNK_BYTES
        sizes = self._device.sizes
        # What is on the GPU needs no room to arrive in.
        size = sizes.table * 3 / 4 if is_resident else sizes.chunk
        return int(min(size, self._most_bytes, self._job.derived.get(_SUITABLE_BYTES, size)))

    def mapped(
        self, compiled: Callable[[Chunk, Program, Arrival], Done]
    ) -> Generator[tuple[Chunk, Done | None]]:
        """Each chunk with what ``compiled`` made of it, or with None if CPython must map it.

        If ``compiled`` finds no room or takes too long, it is called again on smaller pieces.
        """
        try:
            self._stage()
            while self._staged:
                first, done = self._staged[0], None
                if first.compiled and (done := self._tried(first, compiled)) is None:
                    self._put_back()
                    self._stage()
                    continue
                self._most_bytes *= _GROWTH
                self._drop(self._staged.popleft())
                self._stage()
                yield first.chunk, done
        finally:
            while self._staged:
                self._drop(self._staged.pop())

    def _tried(
        self, staged: _Staged, compiled: Callable[[Chunk, Program, Arrival], Done]
    ) -> Done | None:
        assert self._device
        assert staged.compiled
        program, arrival = staged.compiled
        # Chunks are sized for the usual mapper, and this one may just need smaller ones.
        with self._device.attempt(shrinks=staged.chunk.nbytes < self._device.sizes.chunk // 8):
            try:
                arrival.wait()
                return compiled(staged.chunk, program, arrival)
            except Overrun as overrun:
                self._job.derived[_SUITABLE_BYTES] = max(1, staged.chunk.nbytes // overrun.times)
                return None
            except Retry:
                return None
            except MemoryError:
                self._unstage(keep=1)  # Before the device looks at what is free.
                arrival.close()
                raise
        return None

    def _put_back(self) -> None:
        """The first chunk in pieces. One record that fails by itself is left to CPython."""
        self._unstage(keep=1)
        failed = self._staged.pop()
        self._drop(failed)
        size = max(1, failed.chunk.nbytes // _SETBACK)
        pieces = list(failed.chunk.divided(size))
        if len(pieces) == 1:
            self._staged.append(_Staged(failed.chunk, None))
        else:
            self._most_bytes = size
            self._unstaged.extendleft(reversed(pieces))

    def _unstage(self, keep: int) -> None:
        while len(self._staged) > keep:
            self._unstaged.appendleft(self._staged[-1].chunk)
            self._drop(self._staged.pop())

    @staticmethod
    def _drop(staged: _Staged) -> None:
        if staged.compiled:
            staged.compiled[1].close()

    def _stage(self) -> None:
        device = self._device
        depth = device.sizes.ahead if device else 2
        while len(self._staged) < depth and (chunk := self._next()):
            with Phase("compiling"):
                program = self._job.program(chunk.record_type) if device else None
            if device and isinstance(program, Program):
                arrival = self._fetched(device, chunk)
                self._staged.append(staged := _Staged(chunk, (program, arrival)))
                # The chunk travels while it is sampled.
                with Phase("compiling"):
                    program = profile.program_for(self._job, chunk)
                if isinstance(program, Program):
                    staged.compiled = program, arrival
                else:
                    self._drop(staged)
                    staged.compiled = None
            else:
                self._staged.append(_Staged(chunk, None))

    def _fetched(self, device: Device, chunk: Chunk) -> Arrival:
        if isinstance(chunk, Kept):
            return Resident([*chunk.buffers()])
        return device.fetch(chunk.buffers(), self._job.id, self._rank)

    def _next(self) -> Chunk | None:
        if not self._unstaged:
            stop().check()
            with self._reading():
                self._unstaged.extend(itertools.islice(self._unread, 1))
        if not self._unstaged:
            return None
        size = self._size(self._is_resident or isinstance(self._unstaged[0], Kept))
        if self._unstaged[0].nbytes > 1.5 * size:
            pieces = list(self._unstaged.popleft().divided(size))
            self._unstaged.extendleft(reversed(pieces))
        return self._unstaged.popleft()

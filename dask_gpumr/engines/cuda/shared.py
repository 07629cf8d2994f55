"""What the tasks of a process share on one GPU: a stream, a budget, and turns at using them."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from dask_gpumr.engines.cuda.budget import Budget
from dask_gpumr.engines.cuda.feeder import Feeder, Transfer
from dask_gpumr.engines.cuda.gpu import Gpu
from dask_gpumr.engines.cuda.turns import Turn, Turns
from dask_gpumr.engines.device import Array, Arrival
from dask_gpumr.engines.stopping import stop
from dask_gpumr.sources.arrays import is_on_gpu
from dask_gpumr.sources.buffers import EndToEnd, Readable

_IDLE_SECONDS = 10
_MOST_LANES = 4  # Enough to keep the GPU busy while some tasks are in Python.


class SharedGpu:
    """All kernels go to one stream, so memory that one task frees is safe for the next at once."""

    def __init__(
        self,
        gpu: Gpu,
        limit: int | None = None,
        feeder: Feeder | None = None,
        lanes: int = _MOST_LANES,
    ) -> None:
        self.gpu = gpu
        self.feeder = feeder or Feeder(gpu)
        self.budget = Budget(gpu, limit, self.feeder.full_load, lanes)
        self.stream = gpu.new_stream()
        # Memory is reused by stream. No kernel runs on this one, so what it hands out is idle.
        self.arrival_stream = gpu.new_stream()
        self.reads = Turns(lambda: max(self.budget.sizes.arriving, self.budget.sizes.ahead - 1))
        self.arrivals = Turns(lambda: self.budget.sizes.arriving)
        self._lanes = Turns(lambda: self.budget.sizes.lanes)
        self._ranks = itertools.count()
        self._thread = threading.local()
        self._last_use = 0.0
        self._releasing = threading.Lock()

    @property
    def is_in_lane(self) -> bool:
        return getattr(self._thread, "has_lane", False)

    @contextmanager
    def lane(self, job: str | None) -> Iterator[None]:
        if job is None or self.is_in_lane:
            with self.gpu.using(self.stream):
                yield
            return
        stop().check()
        turn = Turn(job, next(self._ranks), lambda: None)
        try:
            self._lanes.request(turn)
            self._lanes.wait(turn)
            self._thread.has_lane = True
            with self.gpu.using(self.stream):
                self.budget.prime()
                try:
                    yield
                finally:
                    self.stream.synchronize()
        finally:
            self._thread.has_lane = False
            self._lanes.end(turn)
            self._last_use = time.monotonic()
            if self._releasing.acquire(blocking=False):
                threading.Thread(target=self._release_when_idle, daemon=True).start()

    def _release_when_idle(self) -> None:
        """Cached memory makes the next job quicker, but the user's other work may need it."""
        released = None
        while True:
            time.sleep(_IDLE_SECONDS / 4)
            if time.monotonic() < self._last_use + _IDLE_SECONDS or not self._lanes.are_idle:
                continue
            # What is shelved may be let go at any time, with no further job to notice.
            if not (shelved := self.budget.shelf.nbytes):
                break
            if (state := (self._last_use, shelved)) != released:
                released = state
                self.budget.release()
        self._releasing.release()
        self.budget.release()


class GpuArrival(Arrival):
    """It takes one turn to be read into pinned memory, and then another for room on the GPU."""

    def __init__(self, shared: SharedGpu, buffers: Sequence[Any], job: str, rank: int) -> None:
        self._shared = shared
        self._arrays = [shared.gpu.adopt(each) if is_on_gpu(each) else None for each in buffers]
        self._on_host = {
            at: each if isinstance(each, Readable) else EndToEnd.bytes_of([each])
            for at, each in enumerate(buffers)
            if each is not None and not is_on_gpu(each)
        }
        self._transfers: dict[int, Transfer] = {}
        self._error: Exception | None = None
        self._reading = Turn(job, rank, self._read)
        self._landing = Turn(job, rank, self._land)
        shared.reads.request(self._reading)

    def _read(self) -> None:
        shared = self._shared
        size = sum(data.nbytes for data in self._on_host.values())
        # Where the GPU's room is the limit, larger pieces matter more than an early first chunk.
        beside = size * (shared.budget.sizes.ahead - 2)
        with self._keeping_errors():
            for at, data in self._on_host.items():
                self._transfers[at] = shared.feeder.read(data, beside)
        shared.arrivals.request(self._landing)

    def _land(self) -> None:
        gpu = self._shared.gpu
        with self._keeping_errors(), gpu.using(self._shared.arrival_stream):
            for at, transfer in self._transfers.items():
                size = self._on_host[at].nbytes
                self._arrays[at] = gpu.empty(_rounded(size), np.uint8)[:size]
                self._shared.feeder.aim(transfer, self._arrays[at])

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """A turn may start in another task's thread."""
        try:
            yield
        except Exception as error:
            self._error = error.with_traceback(None)

    def wait(self) -> list[Array]:
        self._shared.reads.wait(self._reading)
        self._shared.arrivals.wait(self._landing)
        if self._error:
            raise self._error
        for transfer in self._transfers.values():
            transfer.wait()
        return self._arrays

    def close(self) -> None:
        self._shared.reads.end(self._reading, self._stop_reading)
        self._reading.on_start = self._landing.on_start = lambda: None  # Which made a cycle.

    def _stop_reading(self) -> None:
        self._shared.arrivals.end(self._landing, self._free)
        self._free()

    def _free(self) -> None:
        while self._transfers:
            self._transfers.popitem()[1].cancel()
        self._arrays.clear()
        self._error = None


def _rounded(size: int) -> int:
    """Up, to five binary digits, so that chunks of about one size can reuse each other's memory."""
    return size + -size % (1 << max(0, size.bit_length() - 5))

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
from dask_gpumr.engines.cuda.feeder import Feeder, HostBytes, Transfer
from dask_gpumr.engines.cuda.gpu import Gpu
from dask_gpumr.engines.cuda.turns import Turn, Turns
from dask_gpumr.engines.device import Array, Arrival
from dask_gpumr.engines.stopping import stop
from dask_gpumr.sources.arrays import is_on_gpu
from dask_gpumr.sources.base import Readable

_IDLE_SECONDS = 10


class SharedGpu:
    """All kernels go to one stream, so memory that one task frees is safe for the next at once."""

    def __init__(self, gpu: Gpu, limit: int | None = None, feeder: Feeder | None = None) -> None:
        self.gpu = gpu
        self.feeder = feeder or Feeder(gpu)
        self.budget = Budget(gpu, limit)
        self.stream = gpu.new_stream()
        # Memory is reused by stream. No kernel runs on this one, so what it hands out is idle.
        self.arrival_stream = gpu.new_stream()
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
        while time.monotonic() < self._last_use + _IDLE_SECONDS or not self._lanes.are_idle:
            time.sleep(_IDLE_SECONDS / 4)
        self._releasing.release()
        if not self.gpu.fault():
            self.budget.release()


class GpuArrival(Arrival):
    """The buffers are allocated and read once their turn has come."""

    def __init__(self, shared: SharedGpu, buffers: Sequence[Any], job: str, rank: int) -> None:
        self._shared = shared
        self._arrays = [shared.gpu.adopt(each) if is_on_gpu(each) else None for each in buffers]
        self._buffers = buffers
        self._transfers: list[Transfer] = []
        self._error: Exception | None = None
        self._turn = Turn(job, rank, self._start)
        shared.arrivals.request(self._turn)

    def _start(self) -> None:
        gpu = self._shared.gpu
        try:
            for at, buffer in enumerate(self._buffers):
                if self._arrays[at] is None:
                    data = buffer if isinstance(buffer, Readable) else HostBytes([buffer])
                    with gpu.using(self._shared.arrival_stream):
                        self._arrays[at] = gpu.empty(_rounded(data.nbytes), np.uint8)[: data.nbytes]
                    self._transfers.append(self._shared.feeder.send(data, self._arrays[at]))
        except Exception as error:  # This may be another task's thread.
            self._error = error.with_traceback(None)

    def wait(self) -> list[Array]:
        self._shared.arrivals.wait(self._turn)
        if self._error:
            raise self._error
        for transfer in self._transfers:
            transfer.wait()
        return self._arrays

    def close(self) -> None:
        self._shared.arrivals.end(self._turn, self._free)
        self._turn.on_start = lambda: None  # No cycle is left for the garbage collector.

    def _free(self) -> None:
        while self._transfers:
            self._transfers.pop().cancel()
        self._arrays.clear()
        self._error = None


def _rounded(size: int) -> int:
    """Up, to five binary digits, so that chunks of about one size can reuse each other's memory."""
    return size + -size % (1 << max(0, size.bit_length() - 5))

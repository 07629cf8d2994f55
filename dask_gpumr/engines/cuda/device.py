"""The chain on a GPU, shared by all of a process's tasks."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from dask_gpumr.columns.table import Cells
from dask_gpumr.engines.cuda.feeder import Feeder, HostBytes
from dask_gpumr.engines.cuda.gpu import Gpu, Stream
from dask_gpumr.engines.cuda.hash_sort import HashSorter
from dask_gpumr.engines.cuda.scan import Scanner
from dask_gpumr.engines.cuda.sort import Sorter
from dask_gpumr.engines.device import Array, Blocks, Device
from dask_gpumr.sources.arrays import is_on_gpu
from dask_gpumr.sources.base import Readable

_STATIC_BYTES = 64  # Of the shared memory of a kernel with a table, for its counters.
_SURVEY_BYTES = 8192  # For the combiner's survey, and what the driver keeps for a second block.
_IDLE_SECONDS = 10
_LANES = 4  # Enough to keep the GPU busy while some tasks are in Python. It bounds memory too.


class SharedGpu:
    """What a process has once for each GPU: the feeder, and streams that tasks take turns on."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.feeder = Feeder(gpu)
        self._idle: queue.LifoQueue[Stream] = queue.LifoQueue()
        for _ in range(_LANES):
            self._idle.put(gpu.new_stream())
        self._thread = threading.local()
        self._last_use = 0.0
        self._releasing = threading.Lock()

    @contextmanager
    def lane(self) -> Iterator[None]:
        outer = getattr(self._thread, "stream", None)
        stream = self._thread.stream = outer or self._idle.get()
        try:
            with self.gpu.using(stream):
                yield
        finally:
            try:
                stream.synchronize()
            finally:
                self._thread.stream = outer
                if outer is None:
                    self._idle.put(stream)
                    self._last_use = time.monotonic()
                    if self._releasing.acquire(blocking=False):
                        threading.Thread(target=self._release_when_idle, daemon=True).start()

    def _release_when_idle(self) -> None:
        """Cached memory makes the next job quicker, but the user's other work may need it."""
        while time.monotonic() < self._last_use + _IDLE_SECONDS or self._idle.qsize() < _LANES:
            time.sleep(_IDLE_SECONDS / 4)
        self._releasing.release()
        self.gpu.release()


class CudaDevice(Device):
    name = "cuda"
    reduce_tile = 16

    def __init__(self, shared: SharedGpu, cache_dir: Path) -> None:
        super().__init__(shared.gpu, cache_dir)
        self._shared = shared
        self.gpu = shared.gpu
        limits = shared.gpu.limits
        self.chunk_bytes = min(1 << 28, limits.memory_bytes >> 8)
        self.table_bytes = min(1 << 32, limits.memory_bytes >> 4)
        self._hash_sorter = HashSorter(shared.gpu, self.module)
        on_chip = limits.shared_bytes - _STATIC_BYTES
        self.blocks = Blocks(
            count=limits.multiprocessors,
            threads=limits.largest_block,
            combiner_bytes=on_chip // 2 - _SURVEY_BYTES,
            lone_combiner_bytes=on_chip - _SURVEY_BYTES,
            bucket_bytes=on_chip,
            page_rows=2 * limits.largest_block,
            digit_bits=self._hash_sorter.digit_bits,
        )
        with shared.lane():
            self._scanner = Scanner(shared.gpu, cache_dir)
        self.sorter = Sorter(shared.gpu, cache_dir)

    def lane(self) -> AbstractContextManager[None]:
        return self._shared.lane()

    def fetch(self, buffer: Any) -> Callable[[], Array]:
        if is_on_gpu(buffer):
            resident = self.gpu.adopt(buffer)
            return lambda: resident
        return self._shared.feeder.fetch(
            buffer if isinstance(buffer, Readable) else HostBytes(buffer)
        )

    def scan(self, counts: Array) -> None:
        self._scanner(counts)

    def sort(self, groups: Array, group_count: int) -> tuple[Array, Array]:
        return self.sorter(groups, bits=(group_count - 1).bit_length(), number=True)

    def sort_by_hash(self, rows: Array, key: Cells, totals: Array, digits: int) -> Array:
        return self._hash_sorter(rows, key, totals, digits)

    def peak_bytes(self) -> int:
        return self.gpu.take_peak()

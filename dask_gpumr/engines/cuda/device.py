"""The chain on a GPU."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.columns.table import Cells
from dask_gpumr.engines.cuda.gpu import host_array
from dask_gpumr.engines.cuda.hash_sort import HashSorter
from dask_gpumr.engines.cuda.scan import Scanner
from dask_gpumr.engines.cuda.shared import GpuArrival, SharedGpu
from dask_gpumr.engines.cuda.sort import Sorter
from dask_gpumr.engines.device import (
    Array,
    Arrival,
    Blocks,
    Device,
    Holder,
    Movable,
    NoRoom,
    Overrun,
    Resident,
    Sizes,
)
from dask_gpumr.engines.stopping import forget_locals, stop
from dask_gpumr.sources.arrays import is_on_gpu
from dask_gpumr.sources.buffers import EndToEnd, Readable, as_bytes

_LONGEST_LAUNCH_SECONDS = 0.2  # So that Ctrl-C finds all lanes done within a second.
_STATIC_BYTES = 64  # Of the shared memory of a kernel with a table, for its counters.
_SURVEY_BYTES = 8192  # For the combiner's survey, and what the driver keeps for a second block.


class CudaDevice(Device):
    name = "cuda"
    reduce_tile = 16

    def __init__(self, shared: SharedGpu, cache_dir: Path) -> None:
        super().__init__(shared.gpu, cache_dir)
        self._shared = shared
        self.gpu, self.gpu_index = shared.gpu, shared.gpu.index
        limits = shared.gpu.limits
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
        self._scanner = Scanner(shared.gpu, self.module)
        self.prepare(self._scanner.source)
        self.sorter = Sorter(shared.gpu, cache_dir)

    @property
    def sizes(self) -> Sizes:
        return self._shared.budget.sizes

    @property
    def most_bytes(self) -> int:
        return self._shared.budget.limit

    def lane(self, job: str | None) -> AbstractContextManager[None]:
        return self._shared.lane(job)

    @contextmanager
    def attempt(self, shrinks: bool = True) -> Iterator[None]:
        tried = self.sizes
        try:
            yield
        except NoRoom as problem:
            if self._shared.is_in_lane:  # The step that took the lane has more to give up.
                raise
            forget_locals(problem)
            self._shared.budget.shrink(tried, problem, 2 if shrinks else 1)
        else:
            if not self._shared.is_in_lane:
                self._shared.budget.end_step()

    @contextmanager
    def watching(self, count: int) -> Iterator[Array | None]:
        stop().check()
        if count <= self.blocks.count * self.blocks.threads:  # Fewer would be no quicker.
            yield None
            return
        halt = self.gpu.upload(np.array([0, 0, _LONGEST_LAUNCH_SECONDS * 1e9], np.uint64))
        yield halt
        if self.read(halt):
            raise Overrun(4)

    def fetch(self, buffers: Sequence[Any], job: str, rank: int) -> Arrival:
        if all(map(is_on_gpu, buffers)):
            return Resident([*map(self.gpu.adopt, buffers)])
        return GpuArrival(self._shared, buffers, job, rank)

    def send(self, target: Array, arrays: Sequence[NDArray[Any]]) -> None:
        if self._is_large(target):
            self._feed(target, EndToEnd.bytes_of(arrays))
        else:
            self.gpu.send(target, np.concatenate(arrays))

    def load(self, buffer: Any) -> Array:
        target = self.gpu.empty(buffer.nbytes, np.uint8)
        if isinstance(buffer, Readable):
            self._feed(target, buffer)
        elif buffer.nbytes:
            self.send(target, [as_bytes(buffer)])
        return target

    def _feed(self, target: Array, data: Readable) -> None:
        self._shared.stream.synchronize()
        feeder = self._shared.feeder
        feeder.aim(feeder.read(data, is_urgent=True), as_bytes(target)).wait()

    def receive(self, array: Array) -> NDArray[Any]:
        if not self._is_large(array):
            return self.gpu.download(array)
        host = host_array(array)
        self._shared.stream.synchronize()
        self._shared.feeder.receive(as_bytes(array), as_bytes(host)).wait()
        return host

    def _is_large(self, array: Array) -> bool:
        return bool(array.nbytes > self._shared.feeder.smallest // 2)

    def keep(self, table: Movable) -> None:
        self._shared.budget.keep(table)

    def kept(
        self, holder: Holder, key: Hashable, job: str, size: int, load: Callable[[], Any]
    ) -> Any:
        def in_lane() -> Any:
            with suppress(NoRoom, Overrun), self.lane(job):
                return load()
            return None

        budget = self._shared.budget
        return budget.shelf.put(holder, key, job, size, in_lane, budget.shelf_bytes)

    def find(self, holder: Holder, key: Hashable, job: str) -> Any:
        return self._shared.budget.shelf.find(holder, key, job)

    def scan(self, counts: Array) -> None:
        self._scanner(counts)

    def sort(self, groups: Array, group_count: int) -> tuple[Array, Array]:
        return self.sorter(groups, bits=(group_count - 1).bit_length(), number=True)

    def sort_within(self, words: Array, groups: Array, bounds: Array, order: Array) -> Array:
        words, groups = self.sorter(words, groups)
        return self.sorter(groups, words, bits=(len(bounds) - 2).bit_length())[1]

    def sort_by_hash(self, rows: Array, key: Cells, totals: Array, digits: int) -> Array:
        return self._hash_sorter(rows, key, totals, digits)

    def peak_bytes(self) -> int:
        return self.gpu.take_peak()

    def fault(self) -> str | None:
        return self.gpu.fault()

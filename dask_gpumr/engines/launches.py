"""What a launch of the mapper needs besides its records: a deadline, and its threads' arenas."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np

from dask_gpumr.engines import arguments
from dask_gpumr.engines.device import Array, Device, Module, Retry
from dask_gpumr.engines.job import Job, Program
from dask_gpumr.engines.records import Records

_THREAD_BYTES = "arena bytes"  # In `Job.derived`: what a thread has been found to need.
_LEAST_THREAD_BYTES, _MOST_THREAD_BYTES = 1 << 11, 1 << 20
_LEAST_POOL, _MOST_POOL = 1 << 24, 1 << 30
_POOL_BY_INPUT = 64


class Launches:
    """For one chunk. The caller is in one of the device's lanes."""

    def __init__(self, job: Job, program: Program, device: Device, input_bytes: int) -> None:
        self._job, self._mapper, self._device = job, program.mapper, device
        self._arguments = arguments.on_device(job, device, program, program.mapper.arguments)
        self._thread_bytes: int = job.derived.get(_THREAD_BYTES, _LEAST_THREAD_BYTES)
        wanted = _LEAST_POOL + _POOL_BY_INPUT * input_bytes
        self._pool_bytes = min(wanted, _MOST_POOL, device.sizes.table // 2) // 8 * 8

    def most_threads(self, count: int) -> int:
        """For ``count`` records."""
        if not self._mapper.has_arena:
            return count
        blocks = self._device.blocks
        resident = 2 * blocks.count * blocks.threads
        return max(1, min(count, resident, self._pool_bytes // self._thread_bytes))

    @contextmanager
    def inputs(self, records: Records, count: int) -> Iterator[tuple[Array | None, ...]]:
        """The arguments of the map kernels from ``buffers`` to ``pool``."""
        # A mapper without loops is quick whatever its records.
        watch = self._device.watching(count) if self._mapper.has_loops else nullcontext()
        with self._pool() as pool, watch as halt:
            yield records.addresses, self._arguments, halt, pool

    def each(
        self, kernels: Module, kernel: str, records: Records, span: range, *outputs: Array | None
    ) -> None:
        with self.inputs(records, len(span)) as inputs:
            threads = self.most_threads(len(span))
            kernels.each(kernel, len(span), span.start, *inputs, *outputs, threads=threads)

    @contextmanager
    def _pool(self) -> Iterator[Array | None]:
        if not self._mapper.has_arena:
            yield None
            return
        memory = self._device.memory
        room = memory.empty(self._pool_bytes, np.uint8)
        pool = memory.upload(np.array([memory.address(room), len(room), 0], np.uint64))
        yield pool
        if self._device.read(pool, 2) > len(room):
            self._job.derived[_THREAD_BYTES] = min(4 * self._thread_bytes, _MOST_THREAD_BYTES)
            raise Retry

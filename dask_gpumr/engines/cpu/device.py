"""The chain on the host. Each of Dask's threads runs its own, with the GIL released."""

from __future__ import annotations

import ctypes
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

from dask_gpumr.engines.cpu.toolchain import build_library
from dask_gpumr.engines.device import Array, Arrival, Blocks, Device, Memory, Module, Sizes
from dask_gpumr.engines.stopping import stop
from dask_gpumr.sources.arrays import is_on_gpu
from dask_gpumr.sources.buffers import Readable


class HostModule(Module):
    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library))

    def each(self, kernel: str, count: int, *arguments: Array | None, threads: int = 0) -> None:
        self._call(kernel, count, *arguments)

    def launch(
        self, kernel: str, blocks: int, threads: int, *arguments: Array | None, shared: int = 0
    ) -> None:
        """As one block of one thread, however many are asked for."""
        memory = np.empty(shared, np.uint8)
        self._call("set_launch_memory", memory)
        self._call(kernel, *arguments)

    def _call(self, function: str, *arguments: Array | int | None) -> None:
        getattr(self._library, function)(*map(ctypes.c_uint64, HOST.words(arguments)))


class HostMemory(Memory):
    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        items = shape if isinstance(shape, int) else math.prod(shape)
        return np.ndarray(shape, dtype, np.empty(items * np.dtype(dtype).itemsize + 8, np.uint8))

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        return np.zeros(shape, dtype)

    def upload(self, array: NDArray[Any]) -> Array:
        return np.require(array, requirements=["C", "A"])

    def download(self, array: Array) -> NDArray[Any]:
        return array  # type: ignore[no-any-return]

    def copy(self, target: Array, source: Array) -> None:
        target[...] = source

    def address(self, array: Array) -> int:
        return array.ctypes.data  # type: ignore[no-any-return]

    def module(self, source: str, cache_dir: Path) -> HostModule:
        return HostModule(build_library(source, cache_dir))


HOST = HostMemory()
_LEAST_ROOM, _MOST_ROOM = 1 << 26, 1 << 33
_LOOPS = '#include "host/loops.cpp"'


class CpuDevice(Device):
    name = "cpu"
    reduce_tile = 1 << 32
    blocks = Blocks(
        1,
        1,
        combiner_bytes=1 << 26,
        lone_combiner_bytes=1 << 26,
        bucket_bytes=1 << 35,
        page_rows=2048,
        digit_bits=0,
    )

    def __init__(self, cache_dir: Path) -> None:
        super().__init__(HOST, cache_dir)
        self.fit(psutil.virtual_memory().total // len(os.sched_getaffinity(0)))

    def fit(self, room: int) -> None:
        """Size the steps for threads that each have ``room`` bytes."""
        room = min(max(room, _LEAST_ROOM), _MOST_ROOM)
        self._sizes = Sizes(min(room // 32, 1 << 26), room // 12, room // 16, sys.maxsize)

    @property
    def sizes(self) -> Sizes:
        return self._sizes

    @contextmanager
    def watching(self, count: int) -> Iterator[Array]:
        halt = HOST.zeros(3)
        with stop().answered_by(lambda: halt[:1].fill(1)):
            yield halt

    def fetch(self, buffers: Sequence[Any], job: str, rank: int) -> Arrival:
        return _HostArrival(buffers)

    def send(self, target: Array, arrays: Sequence[NDArray[Any]]) -> None:
        np.concatenate(arrays, out=target)

    def scan(self, counts: Array) -> None:
        self.module(_LOOPS).each("scan", len(counts), counts)

    def sort(self, groups: Array, group_count: int) -> tuple[Array, Array]:
        ordered, order = np.empty_like(groups), np.empty_like(groups)
        starts = HOST.zeros(group_count)
        loops = self.module(_LOOPS)
        loops.each("sort_groups", len(groups), groups, group_count, starts, ordered, order)
        return ordered, order

    def sort_within(self, words: Array, groups: Array, bounds: Array, order: Array) -> Array:
        ordered = HOST.empty(len(words))
        self.module(_LOOPS).each(
            "sort_within_groups", len(bounds) - 1, bounds, order, words, ordered
        )
        return ordered


class _HostArrival(Arrival):
    def __init__(self, buffers: Sequence[Any]) -> None:
        self._buffers = buffers

    def wait(self) -> list[Array]:
        stop().check()
        self._buffers = [*map(_on_host, self._buffers)]
        return self._buffers

    def close(self) -> None:
        self._buffers = ()


def _on_host(buffer: Any) -> Array:
    if not isinstance(buffer, Readable):
        return buffer.get() if is_on_gpu(buffer) else buffer
    data = HOST.empty(buffer.nbytes, np.uint8)
    buffer.read_into(data, 0)
    return data

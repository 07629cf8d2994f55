"""What the cuda engine needs from a GPU. CuPy provides it, and so does the tests' emulator."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from dask_gpumr.engines.device import Array, Memory, Module, NoRoom
from dask_gpumr.sources.arrays import is_on_gpu


@dataclass(frozen=True)
class Limits:
    multiprocessors: int
    shared_bytes: int  # The most that one block may have.
    memory_bytes: int  # In all, free or not.
    gpus: int = 1  # That the process sees.
    threads: int = 256  # In a block of a kernel that loops over `each`.
    largest_block: int = 1024


class Stream(Protocol):
    @property
    def done(self) -> bool: ...

    def synchronize(self) -> None: ...


def host_array(like: Array) -> NDArray[Any]:
    """From Arrow's pool, which keeps its pages: a copy to fresh ones is several times slower."""
    return np.ndarray(like.shape, like.dtype, pa.allocate_buffer(like.nbytes))


def host_copy(array: Any) -> NDArray[Any]:
    """A contiguous copy of a NumPy or CuPy array."""
    if array.dtype.hasobject:
        return np.array(array, order="C")
    copy = host_array(array)
    if is_on_gpu(array):
        array.get(out=copy)
    else:
        np.copyto(copy, array)
    return copy


class GpuModule(Module, ABC):
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def launch(
        self, kernel: str, blocks: int, threads: int, *arguments: Array | None, shared: int = 0
    ) -> None:
        """Queue a kernel on this thread's stream, with ``shared`` bytes of dynamic memory."""
        if blocks:
            self._launch(kernel, blocks, threads, shared, self._gpu.words(arguments))

    def each(self, kernel: str, count: int, *arguments: Array | None, threads: int = 0) -> None:
        """Few items may each be long, so they are spread over all multiprocessors."""
        limits, threads = self._gpu.limits, threads or count
        block = min(limits.threads, threads // limits.multiprocessors or 1)
        self.launch(kernel, -(-threads // block), block, count, *arguments)

    @abstractmethod
    def _launch(
        self, kernel: str, blocks: int, threads: int, shared: int, words: list[int]
    ) -> None: ...


class Gpu(Memory):
    """Operations are queued on the stream that the calling thread is ``using``."""

    def __init__(self, limits: Limits, index: int = 0) -> None:
        self.limits, self.index = limits, index
        self.limit = limits.memory_bytes  # On what is allocated, cached memory included.
        #: Frees some memory if it can, and says whether to try an allocation again.
        self.make_room: Callable[[], bool] = lambda: False
        self._allocating = threading.Lock()
        self._thread = threading.local()

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
        while True:
            try:
                return self._within_limit(shape, dtype, size)
            except NoRoom:
                if not self.make_room():
                    raise

    def _within_limit(self, shape: int | tuple[int, ...], dtype: DTypeLike, size: int) -> Array:
        with self._allocating:
            if (used := self.used_bytes()) + size > self.limit:
                raise NoRoom(f"it asked for {size:,} bytes with {used:,} in use")
            array = self._allocate(shape, dtype, size)
            self._thread.peak = max(self.take_peak(), self.used_bytes())
        return array

    def take_peak(self) -> int:
        """The most bytes that were in use when this thread allocated, since it last asked."""
        return vars(self._thread).pop("peak", 0)  # type: ignore[no-any-return]

    def upload(self, array: NDArray[Any]) -> Array:
        target = self.empty(array.shape, array.dtype)
        self.send(target, np.ascontiguousarray(array))
        return target

    def download(self, array: Array) -> NDArray[Any]:
        host = host_array(array)
        self.receive(host, array)
        return host

    def reserve(self, size: int) -> Array:
        """Cache a block for this thread's stream, for as long as the result is kept."""
        return self.empty(0)

    def fault(self) -> str | None:
        """The error that has ended this process's CUDA context, if any has."""
        return None

    def held_bytes(self) -> int:
        """In use or cached."""
        return self.used_bytes()

    def release(self) -> None:
        """Give the driver back the memory that is cached and not in use."""

    @abstractmethod
    def _allocate(self, shape: int | tuple[int, ...], dtype: DTypeLike, size: int) -> Array: ...

    @abstractmethod
    def adopt(self, array: Any) -> Array:
        """A user's CuPy array as kernels need it: on this GPU, contiguous, aligned and computed."""

    @abstractmethod
    def send(self, target: Array, source: NDArray[Any], stream: Stream | None = None) -> None:
        """Copy from the host. A pinned source is in use until the stream has caught up."""

    @abstractmethod
    def receive(self, target: NDArray[Any], source: Array, stream: Stream | None = None) -> None:
        """Copy to the host, and wait for the stream."""

    @abstractmethod
    def module(self, source: str, cache_dir: Path) -> GpuModule: ...

    @abstractmethod
    def pinned(self, size: int) -> NDArray[np.uint8]: ...

    @abstractmethod
    def new_stream(self) -> Stream: ...

    @abstractmethod
    def using(self, stream: Stream) -> AbstractContextManager[None]: ...

    @abstractmethod
    def used_bytes(self) -> int: ...

    @abstractmethod
    def free_bytes(self) -> int:
        """That no process has taken."""

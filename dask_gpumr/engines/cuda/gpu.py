"""What the cuda engine needs from a GPU. CuPy provides it, and so does the tests' emulator."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dask_gpumr.engines.device import Array, Memory, Module


@dataclass(frozen=True)
class Limits:
    multiprocessors: int
    shared_bytes: int  # The most that one block may have.
    memory_bytes: int
    threads: int = 256  # In a block of a kernel that loops over `each`.
    largest_block: int = 1024


class Stream(Protocol):
    @property
    def done(self) -> bool: ...

    def synchronize(self) -> None: ...


class GpuModule(Module, ABC):
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def launch(
        self, kernel: str, blocks: int, threads: int, *arguments: Array | None, shared: int = 0
    ) -> None:
        """Queue a kernel on this thread's stream, with ``shared`` bytes of dynamic memory."""
        if blocks:
            self._launch(kernel, blocks, threads, shared, self._gpu.words(arguments))

    def each(self, kernel: str, count: int, *arguments: Array | int | None) -> None:
        threads = self._gpu.limits.threads
        self.launch(kernel, -(-count // threads), threads, count, *arguments)

    @abstractmethod
    def _launch(
        self, kernel: str, blocks: int, threads: int, shared: int, words: list[int]
    ) -> None: ...


class Gpu(Memory):
    """Operations are queued on the stream that the calling thread is ``using``."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._thread = threading.local()

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        items = math.prod(shape) if isinstance(shape, tuple) else shape
        array = self._allocate(shape, dtype, items * np.dtype(dtype).itemsize)
        self._thread.peak = max(self.take_peak(), self.used_bytes())
        return array

    def take_peak(self) -> int:
        """The most bytes that were in use when this thread allocated, since it last asked."""
        return vars(self._thread).pop("peak", 0)  # type: ignore[no-any-return]

    def upload(self, array: NDArray[Any]) -> Array:
        target = self.empty(array.shape, array.dtype)
        self.send(target, np.ascontiguousarray(array))
        return target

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
    def module(self, source: str, cache_dir: Path) -> GpuModule: ...

    @abstractmethod
    def pinned(self, size: int) -> NDArray[np.uint8]: ...

    @abstractmethod
    def new_stream(self) -> Stream: ...

    @abstractmethod
    def using(self, stream: Stream) -> AbstractContextManager[None]: ...

    @abstractmethod
    def used_bytes(self) -> int: ...

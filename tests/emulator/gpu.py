"""The Gpu interface over NumPy arrays and the fiber scheduler."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import hashlib
import random
import threading
import weakref
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dask_gpumr.engines import cache
from dask_gpumr.engines.cpu.toolchain import build_library
from dask_gpumr.engines.cuda.gpu import Gpu, GpuModule, Limits, Stream
from dask_gpumr.engines.device import Array, NoRoom

_HERE = Path(__file__).parent
_SMALL = Limits(
    multiprocessors=3, shared_bytes=64 * 1024, memory_bytes=1 << 30, threads=64, largest_block=64
)
_POISON = 0xA5
_MAX_ARGUMENTS = 24

# Asking for a thread-local's address makes the loader allocate all of them for the calling thread.
_TOUCH_SHARED = """
extern "C" void* emulator_touch_shared() { __shared__ char byte; return &byte; }
"""

_launching = threading.Lock()


class KernelError(RuntimeError):
    """A launch that would hang, fail or be undefined on a GPU."""


def _build(source: str, cache_dir: Path, *flags: str) -> str:
    headers = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.h")))
    stamp = f"\n// Emulator headers, for the cache key: {hashlib.sha256(headers).hexdigest()}\n"
    return str(build_library(source + stamp, cache_dir, (f"-I{_HERE}", *flags)))


@functools.cache
def _scheduler() -> Any:
    """The function that runs a launch. Modules link to its library as they are loaded."""
    path = _build((_HERE / "scheduler.cpp").read_text(), cache.directory(), "-O3")
    launch = ctypes.CDLL(path, ctypes.RTLD_GLOBAL).emulator_launch
    launch.restype = ctypes.c_char_p
    return launch


class EmulatedModule(GpuModule):
    def __init__(self, gpu: Gpu, source: str, cache_dir: Path, seed: int) -> None:
        super().__init__(gpu)
        self._seeds = random.Random(seed)
        with _launching:
            self._run = _scheduler()
        # Unique symbols would make modules share the __shared__ variables of inline functions.
        flags = ("-DGPUMR_EMULATED", "-include", "cuda.h", "-O1", "-fno-gnu-unique")
        self._library = ctypes.CDLL(_build(source + _TOUCH_SHARED, cache_dir, *flags))

    def _launch(
        self, kernel: str, blocks: int, threads: int, shared: int, words: list[int]
    ) -> None:
        limits = self._gpu.limits
        if not 0 < threads <= 1024 or shared > limits.shared_bytes or len(words) > _MAX_ARGUMENTS:
            raise KernelError(f"{kernel}: cannot launch with {threads=}, {shared=}, {len(words)=}")
        arguments = (ctypes.c_uint64 * _MAX_ARGUMENTS)(*words)
        function = getattr(self._library, kernel)
        with _launching:
            self._library.emulator_touch_shared()
            seed = self._seeds.getrandbits(31)
            error = self._run(
                function, arguments, blocks, threads, shared, limits.multiprocessors, seed
            )
        if error:
            raise KernelError(f"{kernel}: {error.decode()}")


class EmulatedStream:
    done = True

    def synchronize(self) -> None:
        """Every operation is done when its call returns."""


class EmulatedGpu(Gpu):
    """``limits`` override fields of a small Limits. Each multiprocessor holds one block."""

    def __init__(self, seed: int = 0, **limits: int) -> None:
        super().__init__(dataclasses.replace(_SMALL, **limits))
        self.taken_by_others = 0
        self._seed = seed
        self._allocated: dict[int, int] = {}

    def adopt(self, array: Any) -> Array:
        return self.upload(array.get())

    def _allocate(self, shape: int | tuple[int, ...], dtype: DTypeLike, size: int) -> Array:
        if size > self.free_bytes():
            raise NoRoom(f"it asked for {size:,} bytes")
        memory = np.full(size + 32, _POISON, np.uint8)
        self._allocated[id(memory)] = size
        weakref.finalize(memory, self._allocated.pop, id(memory))
        return np.ndarray(shape, dtype, memory, offset=-self.address(memory) % 16)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        array = self.empty(shape, dtype)
        ctypes.memset(self.address(array), 0, array.nbytes)
        return array

    def receive(self, target: NDArray[Any], source: Array, stream: Stream | None = None) -> None:
        self.copy(target, source)

    def copy(self, target: Array, source: Array) -> None:
        assert source.nbytes <= target.nbytes
        ctypes.memmove(self.address(target), self.address(source), source.nbytes)

    def send(self, target: Array, source: NDArray[Any], stream: Stream | None = None) -> None:
        self.copy(target, source)

    def address(self, array: Array) -> int:
        assert array.flags.c_contiguous
        return int(array.ctypes.data)

    def module(self, source: str, cache_dir: Path) -> GpuModule:
        return EmulatedModule(self, source, cache_dir, self._seed)

    def pinned(self, size: int) -> NDArray[np.uint8]:
        return np.full(size, _POISON, np.uint8)

    def new_stream(self) -> Stream:
        return EmulatedStream()

    def using(self, stream: Stream) -> AbstractContextManager[None]:
        return nullcontext()

    def used_bytes(self) -> int:
        return sum(self._allocated.copy().values())

    def free_bytes(self) -> int:
        return max(0, self.limits.memory_bytes - self.taken_by_others - self.used_bytes())

"""One GPU as CuPy shows it: memory, streams and launches."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike, NDArray

from dask_gpumr.engines.cuda.gpu import Gpu, GpuModule, Limits
from dask_gpumr.engines.cuda.toolchain import OLDEST_CAPABILITY, build_cubin
from dask_gpumr.engines.device import Array, NoRoom

_driver = cupy.cuda.driver
_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation


class CupyModule(GpuModule):
    def __init__(self, gpu: Gpu, cubin: Path) -> None:
        super().__init__(gpu)
        self._module = cupy.cuda.Module()
        self._module.load(cubin.read_bytes())
        self._functions: dict[str, Any] = {}

    def _launch(
        self, kernel: str, blocks: int, threads: int, shared: int, words: list[int]
    ) -> None:
        self._function(kernel)((blocks,), (threads,), tuple(words), shared_mem=shared)

    def occupancy(self, kernel: str, threads: int, shared: int) -> int:
        self._enter_context()
        function = self._function(kernel).ptr
        return int(_driver.occupancyMaxActiveBlocksPerMultiprocessor(function, threads, shared))

    def _enter_context(self) -> None:
        """The driver's calls need one, and a new thread has none until it has used the runtime."""
        cupy.cuda.runtime.setDevice(self._gpu.index)

    def _function(self, kernel: str) -> Any:
        function = self._functions.get(kernel)
        if function is None:
            self._enter_context()
            function = self._module.get_function(kernel)
            # The limit belongs to the kernel, not to a launch, so it is raised once and for all.
            static = _driver.funcGetAttribute(
                _driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function.ptr
            )
            limit = _driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            _driver.funcSetAttribute(function.ptr, limit, self._gpu.limits.shared_bytes - static)
            self._functions[kernel] = function
        return function


class CupyGpu(Gpu):
    """With a memory pool and streams of its own, apart from those of the user's CuPy code."""

    def __init__(self, index: int = 0) -> None:
        self._device = cupy.cuda.Device(index)
        if (capability := int(self._device.compute_capability)) < OLDEST_CAPABILITY:
            raise RuntimeError(
                f"the GPU has compute capability {capability / 10}, "
                f"and {OLDEST_CAPABILITY / 10} is the least"
            )
        self._pool = cupy.cuda.MemoryPool(self._from_driver)
        attributes = self._device.attributes
        limits = Limits(
            multiprocessors=attributes["MultiProcessorCount"],
            shared_bytes=attributes["MaxSharedMemoryPerBlockOptin"],
            memory_bytes=self._device.mem_info[1],
            gpus=cupy.cuda.runtime.getDeviceCount(),
        )
        super().__init__(limits, index)

    def _allocate(self, shape: int | tuple[int, ...], dtype: DTypeLike, size: int) -> Array:
        try:
            memory = self._pool.malloc(size)
        except NoRoom:
            self._pool.free_all_blocks()
            memory = self._pool.malloc(size)
        return cupy.ndarray(shape, dtype, memory)

    def _from_driver(self, size: int) -> Any:
        """The pool's own limit, and its answer to a full GPU, would run the garbage collector."""
        if self._pool.total_bytes() > self.limit:  # That counts this block.
            raise NoRoom(f"it asked for {size:,} bytes with {self.used_bytes():,} in use")
        try:
            return cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)
        except cupy.cuda.runtime.CUDARuntimeError as error:
            if error.status != _OUT_OF_MEMORY:
                raise
            raise NoRoom(f"the driver refused it {size:,} bytes") from None

    def reserve(self, size: int) -> Array:
        with self._allocating:
            self._pool.free_all_blocks()
            self._pool.malloc(size)
        return self.empty(1)  # The pool frees no block that is partly in use.

    def fault(self) -> str | None:
        try:
            self.free_bytes()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            return str(error)
        return None

    def free_bytes(self) -> int:
        return self._device.mem_info[0]  # type: ignore[no-any-return]

    def held_bytes(self) -> int:
        with cupy.cuda.Device(self.index):
            return self._pool.total_bytes()  # type: ignore[no-any-return]

    def release(self) -> None:
        with cupy.cuda.Device(self.index):
            self._pool.free_all_blocks()

    def adopt(self, array: Any) -> Array:
        array.device.synchronize()  # The caller's stream is current only in the caller's thread.
        with cupy.cuda.Device(self.index):
            array = _aligned(array)
            cupy.cuda.get_current_stream().synchronize()
        return array

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        array = self.empty(shape, dtype)
        array.data.memset_async(0, array.nbytes)
        return array

    def receive(self, target: NDArray[Any], source: Array, stream: Any = None) -> None:
        stream = stream or cupy.cuda.get_current_stream()
        source.data.copy_to_host_async(target.ctypes.data, source.nbytes, stream)
        stream.synchronize()

    def copy(self, target: Array, source: Array) -> None:
        target.data.copy_from_device_async(source.data, source.nbytes)

    def send(self, target: Array, source: NDArray[Any], stream: Any = None) -> None:
        target.data.copy_from_host_async(source.ctypes.data, source.nbytes, stream)

    def address(self, array: Array) -> int:
        return array.data.ptr  # type: ignore[no-any-return]

    def module(self, source: str, cache_dir: Path) -> GpuModule:
        capability = int(self._device.compute_capability)
        with cupy.cuda.Device(self.index):
            return CupyModule(self, build_cubin(source, cache_dir, capability))

    def pinned(self, size: int) -> NDArray[np.uint8]:
        with cupy.cuda.Device(self.index):
            memory = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(size), 0)
        return np.frombuffer(memory, np.uint8, size)

    def new_stream(self) -> Any:
        with cupy.cuda.Device(self.index):
            return cupy.cuda.Stream(non_blocking=True)

    @contextmanager
    def using(self, stream: Any) -> Iterator[None]:
        with cupy.cuda.Device(self.index), stream:
            yield

    def used_bytes(self) -> int:
        return self._pool.used_bytes()  # type: ignore[no-any-return]


class _CurrentStream:
    done = False

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream().synchronize()


class CallersGpu(CupyGpu):
    """With CuPy's allocator and the caller's current stream, as CuPy's own functions work."""

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        try:
            return cupy.ndarray(shape, dtype)
        except cupy.cuda.memory.OutOfMemoryError as error:
            if not self.make_room():
                raise NoRoom(str(error).rstrip(".")) from None
        return self.empty(shape, dtype)

    def held_bytes(self) -> int:
        with cupy.cuda.Device(self.index):
            return cupy.get_default_memory_pool().free_bytes()  # type: ignore[no-any-return]

    def adopt(self, array: Any) -> Array:
        return _aligned(array)

    def new_stream(self) -> Any:
        return _CurrentStream()

    def using(self, stream: Any) -> Any:
        return cupy.cuda.Device(self.index)

    def receive(self, target: NDArray[Any], source: Array, stream: Any = None) -> None:
        super().receive(target, source)

    def send(self, target: Array, source: NDArray[Any], stream: Any = None) -> None:
        super().send(target, source)
        if stream:
            stream.synchronize()


def _aligned(array: Any) -> Array:
    array = cupy.asarray(array, order="C")
    return array.copy() if array.data.ptr % 16 else array

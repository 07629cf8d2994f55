"""One GPU as CuPy shows it: memory, streams and launches."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from dask_gpumr.engines.cuda.gpu import Gpu, GpuModule, Limits
from dask_gpumr.engines.cuda.toolchain import build_cubin
from dask_gpumr.engines.device import Array

_driver = cupy.cuda.driver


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
        function = self._function(kernel).ptr
        return int(_driver.occupancyMaxActiveBlocksPerMultiprocessor(function, threads, shared))

    def _function(self, kernel: str) -> Any:
        function = self._functions.get(kernel)
        if function is None:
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

    def __init__(self) -> None:
        self._device = cupy.cuda.Device()
        self._pool = cupy.cuda.MemoryPool()
        attributes = self._device.attributes
        limits = Limits(
            multiprocessors=attributes["MultiProcessorCount"],
            shared_bytes=attributes["MaxSharedMemoryPerBlockOptin"],
            memory_bytes=self._device.mem_info[0],
        )
        super().__init__(limits)

    def _allocate(self, shape: int | tuple[int, ...], dtype: DTypeLike, size: int) -> Array:
        return cupy.ndarray(shape, dtype, self._pool.malloc(size))

    def release(self) -> None:
        with cupy.cuda.Device(self._device.id):
            self._pool.free_all_blocks()

    def adopt(self, array: Any) -> Array:
        with cupy.cuda.Device(self._device.id):
            array = _aligned(array)
            cupy.cuda.get_current_stream().synchronize()
        return array

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        array = self.empty(shape, dtype)
        array.data.memset_async(0, array.nbytes)
        return array

    def download(self, array: Array) -> NDArray[Any]:
        # Arrow's pool keeps its pages, and a copy to fresh ones is several times slower.
        host = np.ndarray(array.shape, array.dtype, pa.allocate_buffer(array.nbytes))
        stream = cupy.cuda.get_current_stream()
        array.data.copy_to_host_async(host.ctypes.data, array.nbytes, stream)
        stream.synchronize()
        return host

    def copy(self, target: Array, source: Array) -> None:
        target.data.copy_from_device_async(source.data, source.nbytes)

    def send(self, target: Array, source: NDArray[Any], stream: Any = None) -> None:
        target.data.copy_from_host_async(source.ctypes.data, source.nbytes, stream)

    def address(self, array: Array) -> int:
        return array.data.ptr  # type: ignore[no-any-return]

    def module(self, source: str, cache_dir: Path) -> GpuModule:
        capability = int(self._device.compute_capability)
        with cupy.cuda.Device(self._device.id):
            return CupyModule(self, build_cubin(source, cache_dir, capability))

    def pinned(self, size: int) -> NDArray[np.uint8]:
        memory = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(size), 0)
        return np.frombuffer(memory, np.uint8, size)

    def new_stream(self) -> Any:
        with cupy.cuda.Device(self._device.id):
            return cupy.cuda.Stream(non_blocking=True)

    @contextmanager
    def using(self, stream: Any) -> Iterator[None]:
        with cupy.cuda.Device(self._device.id), stream:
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
        return cupy.ndarray(shape, dtype)

    def adopt(self, array: Any) -> Array:
        return _aligned(array)

    def new_stream(self) -> Any:
        return _CurrentStream()

    def using(self, stream: Any) -> Any:
        return nullcontext()


def _aligned(array: Any) -> Array:
    array = cupy.asarray(array, order="C")
    return array.copy() if array.data.ptr % 16 else array

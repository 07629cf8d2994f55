"""One GPU as CuPy shows it: memory, streams and launches. No other module imports CuPy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cupy
import numpy as np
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
        function((blocks,), (threads,), tuple(words), shared_mem=shared)


class CupyGpu(Gpu):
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

    def adopt(self, array: Any) -> Array:
        with cupy.cuda.Device(self._device.id):
            array = cupy.asarray(array, order="C")
            array = array.copy() if array.data.ptr % 16 else array
            cupy.cuda.get_current_stream().synchronize()
        return array

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        array = self.empty(shape, dtype)
        array.data.memset_async(0, array.nbytes)
        return array

    def download(self, array: Array) -> NDArray[Any]:
        return array.get()  # type: ignore[no-any-return]

    def copy(self, target: Array, source: Array) -> None:
        target.data.copy_from_device_async(source.data, source.nbytes)

    def send(self, target: Array, source: NDArray[Any]) -> None:
        target.data.copy_from_host_async(source.ctypes.data, source.nbytes)

    def address(self, array: Array) -> int:
        return array.data.ptr  # type: ignore[no-any-return]

    def module(self, source: str, cache_dir: Path) -> GpuModule:
        capability = int(self._device.compute_capability)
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

"""The exclusive prefix sum that turns counts into offsets."""

from __future__ import annotations

from collections.abc import Callable

from dask_gpumr.engines.cuda.gpu import Gpu
from dask_gpumr.engines.device import Array, Module


def _items(threads: int) -> int:
    """For each thread: 16 on a GPU, and fewer where blocks are small."""
    return threads // 16


def scan_source(threads: int) -> str:
    return f"""
        constexpr int THREADS = {threads}, ITEMS = {_items(threads)};
        #include "kernels/scan.cu"
    """


class Scanner:
    def __init__(self, gpu: Gpu, module: Callable[[str], Module]) -> None:
        self._gpu, self._module = gpu, module
        self._threads = gpu.limits.threads
        self.source = scan_source(self._threads)
        self.tile = self._threads * _items(self._threads)

    def __call__(self, array: Array) -> None:
        """Replace each uint64 by the sum of those before it. The total must be below 2**62."""
        tiles = -(-array.size // self.tile)
        state = self._gpu.zeros(1 + tiles)
        self._module(self.source).launch(
            "exclusive_sum", tiles, self._threads, array.size, array, state
        )

"""The exclusive prefix sum that turns counts into offsets."""

from __future__ import annotations

from pathlib import Path

from dask_gpumr.engines.cuda.gpu import Gpu
from dask_gpumr.engines.device import Array


def _items(threads: int) -> int:
    """For each thread: 16 on a GPU, and fewer where blocks are small."""
    return threads // 16


def scan_source(threads: int) -> str:
    return f"""
        constexpr int THREADS = {threads}, ITEMS = {_items(threads)};
        #include "kernels/scan.cu"
    """


class Scanner:
    def __init__(self, gpu: Gpu, cache_dir: Path) -> None:
        self._gpu = gpu
        self._threads = gpu.limits.threads
        self._module = gpu.module(scan_source(self._threads), cache_dir)
        self.tile = self._threads * _items(self._threads)

    def __call__(self, array: Array) -> None:
        """Replace each uint64 by the sum of those before it. The total must be below 2**62."""
        tiles = -(-array.size // self.tile)
        state = self._gpu.zeros(1 + tiles)
        self._module.launch("exclusive_sum", tiles, self._threads, array.size, array, state)

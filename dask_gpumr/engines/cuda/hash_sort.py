"""The radix sort over whole rows, by the leading digits of their keys' hashes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from dask_gpumr.columns.table import Cells
from dask_gpumr.engines.cuda.gpu import Gpu
from dask_gpumr.engines.cuda.sort_tuning import choose_tuning
from dask_gpumr.engines.device import Array, Module

_TICKET_WORDS = 16  # A counter for each pass, padded to a cache line.


class HashSorter:
    def __init__(self, gpu: Gpu, module: Callable[[str], Module]) -> None:
        self._gpu, self._module = gpu, module
        self._tuning = cache(partial(choose_tuning, gpu.limits))
        self.digit_bits = self._tuning(16).bits

    def __call__(self, rows: Array, key: Cells, totals: Array, digits: int) -> Array:
        """``totals[d]`` counts the rows by digit ``d``, where 0 is the highest.

        ``rows`` serves as a buffer, and is left in some order.
        """
        count, width = rows.shape
        tuning = self._tuning(8 * width)
        offset_bytes = 4 if count <= tuning.narrow_count else 8
        kernels = self._module(
            f"""
            #include "kernels/keys.cuh"
            struct Shape {{ {tuning.shape(8 * width, offset_bytes)} }};
            constexpr int width = {width};
            constexpr KeyShape key_shape = {key.cpp_key_shape};
            #include "kernels/hash_sort.cu"
            """
        )
        tiles = -(-count // tuning.tile)
        state = self._gpu.zeros(_TICKET_WORDS + (tiles << tuning.bits) * offset_bytes // 8)
        source = self._gpu.empty(rows.shape)
        for done, digit in enumerate(reversed(range(digits))):
            source, rows = rows, source
            kernels.launch(
                "sort_by_hash", tiles, tuning.threads,
                count, source, rows, digit, totals[digit], state, state[_TICKET_WORDS:], done,
                shared=tuning.shared_bytes(8 * width),
            )  # fmt: skip
        return rows

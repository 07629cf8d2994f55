"""A stable radix sort of device arrays, over only the digits that matter."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from dask_gpumr.engines.cuda.gpu import Gpu, GpuModule, Limits
from dask_gpumr.engines.cuda.sort_tuning import Tuning, choose_tuning
from dask_gpumr.engines.device import Array

_ORDERS = {"u": "UnsignedOrder", "i": "SignedOrder", "f": "FloatOrder"}
_SIZES = (1, 2, 4, 8)
_HEADER_WORDS = 16  # The unsorted flag, then the passes' ticket counters.


@dataclass(frozen=True)
class Variant:
    """The kernels for one type of key and one size of value, which is 0 for keys alone."""

    key_type: np.dtype[Any]
    value_bytes: int
    offset_bytes: int
    tuning: Tuning

    @cached_property
    def bins(self) -> int:
        """Of the histogram of all of a key's digits."""
        return -(-8 * self.key_type.itemsize // self.tuning.bits) << self.tuning.bits

    @cached_property
    def copies(self) -> int:
        fitting = max(1, min(32, self.tuning.count_bytes // (4 * self.bins)))
        return 1 << fitting.bit_length() - 1

    @cached_property
    def shared_bytes(self) -> int:
        return self.tuning.shared_bytes(_item_bytes(self.key_type, self.value_bytes))

    def source(self) -> str:
        tuning = self.tuning
        return f"""
            #include "kernels/radix_sort_keys.cuh"
            #include "semantics/tuple.cuh"
            using Order = {_ORDERS[self.key_type.kind]}<u{8 * self.key_type.itemsize}>;
            using Value = {f"u{8 * self.value_bytes}" if self.value_bytes else "None"};
            struct Shape {{
              {tuning.shape(_item_bytes(self.key_type, self.value_bytes), self.offset_bytes)}
              static constexpr int COUNT_THREADS = {tuning.count_threads},
                COUNT_ITEMS = {tuning.count_items}, COUNT_COPIES = {self.copies};
            }};
            #include "kernels/radix_sort.cu"
        """


def _item_bytes(key_type: np.dtype[Any], value_bytes: int) -> int:
    """The room to plan for an item in registers and shared memory: 4, 8 or 16 bytes."""
    size = max(key_type.itemsize, value_bytes, 4) * (2 if value_bytes else 1)
    # The compiler keeps a float's ordinal in registers beside its bits.
    return min(2 * size, 16) if key_type.kind == "f" else size


class Sorter:
    """Any thread may call. A variant is compiled when it is first needed."""

    def __init__(
        self, gpu: Gpu, cache_dir: Path, tuning: Callable[[Limits, int], Tuning] = choose_tuning
    ) -> None:
        self._gpu = gpu
        self._cache_dir = cache_dir
        self._tuning = cache(partial(tuning, gpu.limits))
        self._loaded: dict[tuple[np.dtype[Any], int, int], tuple[Variant, GpuModule]] = {}
        self._loading = threading.Lock()

    def __call__(
        self,
        keys: Array,
        values: Array | None = None,
        *,
        bits: int | None = None,
        number: bool = False,
    ) -> tuple[Array, Array]:
        """New arrays of the keys in NumPy's stable order, and of their values (or None).

        ``number`` takes the row numbers as values: uint32, or uint64 past 2**32 rows.
        ``bits`` promises integer keys in ``range(2**bits)``. Without it the call waits for the
        device once, to learn which digits vary and whether the keys are sorted already.
        """
        _check(keys, values, bits, number)
        gpu, count = self._gpu, keys.size
        value_type = None if values is None else values.dtype
        if number:
            value_type = np.dtype(np.uint32 if count <= 2**32 else np.uint64)

        def allocate() -> tuple[Array, Array]:
            new_values = None if value_type is None else gpu.empty(count, value_type)
            return gpu.empty(count, keys.dtype), new_values

        if count == 0:
            return allocate()
        value_bytes = 0 if value_type is None else value_type.itemsize
        work = _Work(gpu, *self._load(keys.dtype, value_bytes, count), count, bits)
        passes = work.survey(keys)
        if number and not passes:
            passes = [work.passes - 1]  # The highest digit leaves sorted keys where they are.

        buffers = [allocate() for _ in range(2 if len(passes) > 1 else 1)]
        if not passes:
            gpu.copy(buffers[0][0], keys)
            if values is not None:
                gpu.copy(buffers[0][1], values)
            return buffers[0]
        columns = keys, values
        for done, digit in enumerate(passes):
            work.sort_by_digit(columns, buffers[done % 2], digit, done)
            columns = buffers[done % 2]
        return columns

    def _load(
        self, key_type: np.dtype[Any], value_bytes: int, count: int
    ) -> tuple[Variant, GpuModule]:
        tuning = self._tuning(_item_bytes(key_type, value_bytes))
        kind = key_type, value_bytes, 4 if count <= tuning.narrow_count else 8
        if kind not in self._loaded:
            with self._loading:
                if kind not in self._loaded:
                    variant = Variant(*kind, tuning)
                    module = self._gpu.module(variant.source(), self._cache_dir)
                    self._loaded[kind] = variant, module
        return self._loaded[kind]


class _Work:
    """The launches of one sort, and the device memory that they share."""

    def __init__(
        self, gpu: Gpu, variant: Variant, module: GpuModule, count: int, bits: int | None
    ) -> None:
        self._gpu, self._variant, self._module, self._count = gpu, variant, module, count
        tuning = variant.tuning
        self._may_wait = bits is None
        bits = 8 * variant.key_type.itemsize if bits is None else max(bits, 1)
        self.passes = -(-bits // tuning.bits)
        self._width = -(-bits // self.passes)  # Fewer digits in each pass make longer runs.
        self._tiles = -(-count // tuning.tile)

        # One allocation, in words: totals by pass and digit, the unsorted flag, tickets, chains.
        chain_words = (self._tiles << tuning.bits) * variant.offset_bytes // 8
        self._state = gpu.zeros(variant.bins + _HEADER_WORDS + chain_words)
        self._totals = gpu.address(self._state)
        self._unsorted = self._totals + 8 * variant.bins
        self._tickets = self._unsorted + 8
        self._chains = self._unsorted + 8 * _HEADER_WORDS

    def survey(self, keys: Array) -> Sequence[int]:
        """Count the digits, and return the passes that must run."""
        variant, tuning = self._variant, self._variant.tuning
        tiles = -(-self._count // (tuning.count_threads * tuning.count_items))
        blocks = min(tiles, tuning.count_blocks * self._gpu.limits.multiprocessors)
        self._module.launch(
            "count_digits", blocks, tuning.count_threads,
            self._count, keys, self.passes, self._width, self._totals,
            self._unsorted if self._may_wait else None,
            shared=4 * variant.bins * variant.copies,
        )  # fmt: skip
        if not self._may_wait:
            return range(self.passes)
        found = self._gpu.download(self._state[: variant.bins + 1])
        commonest = found[:-1].reshape(self.passes, -1).max(axis=1)
        return np.flatnonzero(commonest < self._count).tolist() if found[-1] else []

    def sort_by_digit(
        self, source: tuple[Array, Array], target: tuple[Array, Array], digit: int, done: int
    ) -> None:
        self._module.launch(
            "sort_by_digit", self._tiles, self._variant.tuning.threads,
            self._count, *source, *target, digit * self._width, (1 << self._width) - 1,
            self._totals + (8 * digit << self._variant.tuning.bits),
            self._tickets, self._chains, done,
            shared=self._variant.shared_bytes,
        )  # fmt: skip


def _check(keys: Array, values: Array | None, bits: int | None, number: bool) -> None:
    if keys.dtype.kind not in _ORDERS or keys.itemsize not in _SIZES or not keys.dtype.isnative:
        raise TypeError(f"keys must be integers or floats of at most 8 bytes, not {keys.dtype}")
    if keys.ndim != 1:
        raise ValueError(f"keys must have one dimension, not the shape {keys.shape}")
    if bits is not None and (keys.dtype.kind == "f" or not 0 <= bits <= 8 * keys.itemsize):
        raise ValueError(f"bits={bits} does not suit keys of type {keys.dtype}")
    if values is None:
        return
    if number:
        raise ValueError("pass either values or number=True")
    if values.itemsize not in _SIZES:
        raise TypeError(f"values must have 1, 2, 4 or 8 bytes, which {values.dtype} has not")
    if values.shape != keys.shape:
        raise ValueError(f"keys have the shape {keys.shape}, but values have {values.shape}")

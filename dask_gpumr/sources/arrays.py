"""NumPy and CuPy arrays, whose records lie along axis 0."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from dask_gpumr.compiler import numpy_type
from dask_gpumr.compiler.types import TupleOf, Type
from dask_gpumr.errors import NotCompilable
from dask_gpumr.sources.base import CountedChunk, Source
from dask_gpumr.sources.buffers import Column


def is_on_gpu(array: object) -> bool:
    return hasattr(type(array), "__cuda_array_interface__") and hasattr(array, "get")


def is_plain_array(item: object) -> bool:
    """Whether it is NumPy's or CuPy's own, with no behaviour of a subclass."""
    return type(item) in (np.ndarray, np.memmap) or is_on_gpu(item)


def record_type(arrays: Sequence[Any], is_tuple: bool) -> Type | str:
    """The type of the records of arrays like these, or why there is none."""
    for array in arrays:
        if not is_plain_array(array):
            return f"the input is a {type(array).__name__}; give it as a NumPy or CuPy array"
    return _record_type(is_tuple, *[(array.dtype, array.shape[1:]) for array in arrays])


@lru_cache(256)
def _record_type(is_tuple: bool, *rows: tuple[np.dtype[Any], tuple[int, ...]]) -> Type | str:
    """Every chunk asks, and a type that is the same object is quicker to look up."""
    try:
        types = [numpy_type(_native(dtype), shape) for dtype, shape in rows]
    except NotCompilable as problem:
        return str(problem)
    return TupleOf(tuple(types)) if is_tuple else types[0]


def _native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.kind == "T" else dtype.newbyteorder("=")  # StringDType has no order.


def aligned_step(size: int, row_bytes: int) -> int:
    """Rows for each chunk, such that all chunks are aligned as the first is, if there are many."""
    step = max(1, size // row_bytes)
    return step - step % 16 if step > 16 else step


def _contiguous(array: Any) -> list[Column]:
    return [array if is_on_gpu(array) else np.ascontiguousarray(array, _native(array.dtype))]


@dataclass(frozen=True)
class ArraySource(Source):
    arrays: Sequence[Any]
    is_tuple: bool
    block: int
    first_row: int | None  # None if the lengths of earlier blocks are not known.
    gives_copies: bool = False  # Of rows, so that CPython cannot change what a GPU has cached.

    def usual_type(self) -> Type | str:
        return record_type(self.arrays, self.is_tuple)

    def chunks(self, size: int) -> Iterator[Rows]:
        lengths = {len(array) for array in self.arrays}
        if len(lengths) > 1:
            raise ValueError(f"block {self.block} of the arrays has lengths {sorted(lengths)}")
        return Rows(self, 0, lengths.pop()).divided(size)

    def __sizeof__(self) -> int:
        return int(sum(array.nbytes for array in self.arrays))

    @property
    def gpu(self) -> int | None:
        return self.arrays[0].device.id if all(map(is_on_gpu, self.arrays)) else None


class Rows(CountedChunk):
    reader = "ArrayReader"

    def __init__(self, source: ArraySource, start: int, stop: int) -> None:
        self._source = source
        self._start = start
        self._arrays = [array[start:stop] for array in source.arrays]
        self.count, self.is_on_host = len(self._arrays[0]), not any(map(is_on_gpu, self._arrays))
        self.record_type = record_type(self._arrays, source.is_tuple)
        self._row_bytes = max(
            8, sum(a.dtype.itemsize * math.prod(a.shape[1:]) for a in self._arrays)
        )
        self.nbytes = self.count * self._row_bytes

    def divided(self, size: int) -> Iterator[Rows]:
        step, stop = aligned_step(size, self._row_bytes), self._start + self.count
        for start in range(self._start, stop, step):
            yield self if step >= self.count else Rows(self._source, start, min(start + step, stop))

    def columns(self) -> dict[Hashable, Callable[[], list[Column]]]:
        return {at: partial(_contiguous, array) for at, array in enumerate(self._arrays)}

    def records(self, selection: Sequence[int] | None = None) -> Iterator[tuple[int, Any]]:
        arrays = self._arrays if selection is None else [a[selection] for a in self._arrays]
        copies = self._source.gives_copies and selection is None
        arrays = [a.get() if is_on_gpu(a) else a.copy() if copies else a for a in arrays]
        records = zip(*arrays, strict=True) if self._source.is_tuple else arrays[0]
        return zip(range(self.count) if selection is None else selection, records, strict=True)

    def place(self, mark: int) -> str:
        if self._source.first_row is None:
            return f"row {self._start + mark} of block {self._source.block}"
        return f"row {self._source.first_row + self._start + mark}"

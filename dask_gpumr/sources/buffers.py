"""Columns as the buffers that ``cuda/kernels/readers.cuh`` takes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dask_gpumr.columns.packed import Packed, Strings

#: A row for each record: a NumPy or CuPy array, or a Packed.
Column: TypeAlias = Any


class Readable(ABC):
    """Bytes that several threads can read in pieces, straight to where they are needed.

    Pieces start at multiples of 8.
    """

    nbytes: int

    @abstractmethod
    def read_into(self, target: NDArray[np.uint8], start: int) -> None: ...


class EndToEnd(Readable):
    """Arrays of one axis, as one of ``dtype``. Each has its shift added to its items."""

    def __init__(
        self, arrays: Sequence[NDArray[Any]], dtype: DTypeLike, shifts: Sequence[int] = ()
    ) -> None:
        self._arrays, self._dtype, self._shifts = arrays, np.dtype(dtype), shifts
        self._starts = [*accumulate(map(len, arrays), initial=0)]
        self.nbytes = self._starts[-1] * self._dtype.itemsize

    @staticmethod
    def bytes_of(arrays: Sequence[NDArray[Any]]) -> EndToEnd:
        """For contiguous arrays of any shape."""
        return EndToEnd([as_bytes(array) for array in arrays if array.nbytes], np.uint8)

    def read_into(self, target: NDArray[np.uint8], start: int) -> None:
        items, start = target.view(self._dtype), start // self._dtype.itemsize
        first = bisect_right(self._starts, start) - 1
        parts, size = list[NDArray[Any]](), 0
        while size < len(items):
            at = first + len(parts)
            parts.append(self._arrays[at][start + size - self._starts[at] :][: len(items) - size])
            size += len(parts[-1])
        if not any(shifts := self._shifts[first : first + len(parts)]):
            np.concatenate(parts or [items], out=items)  # One turn at the GIL for all.
            return
        for part, shift in zip(parts, shifts, strict=True):
            np.add(part, shift, out=items[: len(part)], dtype=self._dtype)
            items = items[len(part) :]


def as_bytes(array: Any) -> Any:
    return array.reshape(-1).view(np.uint8)


class Buffer(NamedTuple):
    data: Any  # A Readable, a NumPy or CuPy array, or None.
    #: How far it is from one record's entry to the next one's, or 0 if all records share it.
    stride: int = 0


def laid_out(parts: Sequence[Column]) -> list[Buffer]:
    """Of one column, whose consecutive parts are on the host if there are several."""
    if not isinstance(parts[0], Packed):
        return [_rows(parts)]
    fits = [part.fits for part in parts]
    buffers = [Buffer(None) if all(each.all() for each in fits) else _rows(fits)]
    for field in zip(*(part.fields for part in parts), strict=True):
        buffers += _strings(field) if isinstance(field[0], Strings) else [_rows(field)]
    return buffers


def _rows(arrays: Sequence[Any]) -> Buffer:
    stride = arrays[0].itemsize * math.prod(arrays[0].shape[1:])
    return Buffer(arrays[0] if len(arrays) == 1 else EndToEnd.bytes_of(arrays), stride)


def _strings(parts: Sequence[Strings]) -> Iterator[Buffer]:
    is_coded = any(part.codes is not None for part in parts)
    if is_coded:
        codes = [
            np.arange(len(p.bounds) - 1, dtype="i4") if p.codes is None else p.codes for p in parts
        ]
        firsts = accumulate((len(part.bounds) - 1 for part in parts[:-1]), initial=0)
        yield Buffer(_shifted(codes, np.int32, [*firsts]), 4)
    else:
        yield Buffer(None)
    starts = accumulate((len(part.text) for part in parts[:-1]), initial=0)
    shifts = [start - int(part.bounds[0]) for start, part in zip(starts, parts, strict=True)]
    bounds = [parts[0].bounds, *(part.bounds[1:] for part in parts[1:])]
    yield Buffer(_shifted(bounds, np.int64, shifts), 0 if is_coded else 8)
    yield Buffer(_rows([part.text for part in parts]).data)


def _shifted(arrays: Sequence[NDArray[Any]], dtype: DTypeLike, shifts: Sequence[int]) -> Any:
    is_ready = shifts == [0] and arrays[0].dtype == dtype
    return arrays[0] if is_ready else EndToEnd(arrays, dtype, shifts)

"""Which bin a key belongs to: the same for equal keys of any type, in any process, on any engine.

``find_bins`` in ``cuda/kernels/bins.cuh`` is the compiled counterpart. Python's hash of a number is
documented, and equal for equal numbers, so each field of a key is first made a number.
"""

from __future__ import annotations

import datetime
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.columns.objects import EPOCH, MICROSECOND
from dask_gpumr.columns.table import cells, placed
from dask_gpumr.compiler.types import TupleOf, Type, UnionOf

BIN_BITS = 16
BINS = 1 << BIN_BITS
_STEP, _SPREAD = 0x9FB21C651E98DF25, 0xC2B2AE3D27D4EB4F
_FIRST_DAY = EPOCH.toordinal()


def bins_of(keys: Collection[Any]) -> NDArray[np.uint16]:
    """
    >>> len(set(bins_of([1, 1.0, True]))), len(set(bins_of([("a", 0.5), ("b", 0.5)])))
    (1, 2)
    """
    hashes = np.fromiter((_hash(key, 0) for key in keys), np.uint64, len(keys))
    hashes = (hashes ^ hashes >> 32) * np.uint64(_SPREAD)
    return (hashes >> 64 - BIN_BITS).astype(np.uint16)


def union_shape(key: Type) -> tuple[int, NDArray[np.int64]]:
    """The ``tags`` and the ``owners`` that ``find_bins`` takes."""
    tags, owners = [], np.full((cells(key).width, 2), -1, np.int64)

    def visit(kind: Type, start: int) -> None:
        if isinstance(kind, TupleOf):
            for item, at in placed(kind):
                visit(item, start + at)
        elif isinstance(kind, UnionOf):
            tags.append(start)
            for index, (case, at) in enumerate(placed(kind.stored)[1:]):
                owners[start + at :][: cells(case).width] = start, index
                visit(case, start + at)

    visit(key, 0)
    return sum(1 << at for at in tags), owners


def _hash(key: Any, before: int) -> int:
    """Tuples count as their fields, and None as nothing, since that is all that a table holds."""
    if isinstance(key, str):
        number = int.from_bytes(str.encode(key, errors="surrogatepass"), "little")
    elif isinstance(key, tuple):
        for field in key:
            before = _hash(field, before)
        return before
    elif key is None:
        return before
    else:
        number = _number(key)
    return ((before ^ before >> 32) + hash(number)) * _STEP % 2**64


def _number(key: Any) -> Any:
    if key != key:  # NaN, or pandas' NaT.
        return 0
    if isinstance(key, int | float):
        return key.real  # A subclass may have a hash of its own.
    if isinstance(key, bytes):
        return int.from_bytes(key, "little")
    day = key.toordinal() - _FIRST_DAY
    if not isinstance(key, datetime.datetime):
        return day
    clock = datetime.timedelta(day, 3600 * key.hour + 60 * key.minute + key.second, key.microsecond)
    # Times that differ only in `fold` are equal.
    return (clock - (key.replace(fold=0).utcoffset() or datetime.timedelta())) // MICROSECOND

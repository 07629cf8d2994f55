"""An Arrow array as the fields that ``ColumnReader`` of ``cuda/kernels/readers.cuh`` reads."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dask_gpumr.columns.arrow import leaves

_LARGE_DICTIONARY = 1 << 18  # Strings. A GPU's cache holds about this many beside a job's output.
_SHORT_STRING = 16  # Bytes.


class Strings(NamedTuple):
    bounds: NDArray[np.int64]  # The first is where ``text`` starts.
    text: NDArray[np.uint8]
    codes: NDArray[Any] | None = None  # Which of these strings each record has, if not its own.

    @staticmethod
    def of(array: pa.Array) -> Strings:
        """For large strings or bytes, or a dictionary of them."""
        if isinstance(array, pa.DictionaryArray):
            return Strings.of(array.dictionary)._replace(codes=array.indices.to_numpy())
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int64)[array.offset :][: len(array) + 1]
        return Strings(bounds, np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]])

    def for_rereading(self) -> Strings:
        """Without codes, if looking them up is slow. A row grows from 4 bytes to at most 24."""
        count = len(self.bounds) - 1
        if self.codes is None or count < _LARGE_DICTIONARY:
            return self
        if np.diff(self.bounds).max() > _SHORT_STRING:
            return self
        buffers = map(pa.py_buffer, (self.bounds - self.bounds[0], self.text))
        dictionary = pa.Array.from_buffers(pa.large_binary(), count, [None, *buffers])
        return Strings.of(dictionary.take(self.codes))


class Packed(NamedTuple):
    """Most of its arrays are views of Arrow's."""

    fits: NDArray[np.bool_]  # Whether the fields hold each record.
    fields: list[NDArray[Any] | Strings]

    @staticmethod
    def of(array: pa.Array, fits: NDArray[np.bool_]) -> Packed:
        return Packed(fits, [_field(leaf) for leaf in leaves(array) if leaf.type != pa.null()])

    def for_rereading(self) -> Packed:
        fields = [
            each.for_rereading() if isinstance(each, Strings) else each for each in self.fields
        ]
        return Packed(self.fits, fields)


def _field(leaf: pa.Array) -> NDArray[Any] | Strings:
    if isinstance(leaf, pa.LargeStringArray | pa.LargeBinaryArray | pa.DictionaryArray):
        return Strings.of(leaf)
    numbers: NDArray[Any] = leaf.to_numpy(zero_copy_only=False)
    return numbers if numbers.dtype == bool else numbers.view(np.uint64)

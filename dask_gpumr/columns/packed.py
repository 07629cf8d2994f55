"""An Arrow array as the fields that ``ColumnReader`` of ``cuda/kernels/readers.cuh`` reads."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dask_gpumr.columns.arrow import leaves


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


class Packed(NamedTuple):
    """Most of its arrays are views of Arrow's."""

    fits: NDArray[np.bool_]  # Whether the fields hold each record.
    fields: list[NDArray[Any] | Strings]

    @staticmethod
    def of(array: pa.Array, fits: NDArray[np.bool_]) -> Packed:
        return Packed(fits, [_field(leaf) for leaf in leaves(array) if leaf.type != pa.null()])


def _field(leaf: pa.Array) -> NDArray[Any] | Strings:
    if isinstance(leaf, pa.LargeStringArray | pa.LargeBinaryArray | pa.DictionaryArray):
        return Strings.of(leaf)
    numbers: NDArray[Any] = leaf.to_numpy(zero_copy_only=False)
    return numbers if numbers.dtype == bool else numbers.view(np.uint64)

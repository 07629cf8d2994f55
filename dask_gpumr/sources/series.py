"""A pandas column as an Arrow array of just what iterating over it gives."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from dask_gpumr.columns.arrow import arrow_type
from dask_gpumr.columns.inference import usual_type
from dask_gpumr.columns.objects import Converted, from_objects
from dask_gpumr.compiler.library.frame_rows import NumpyCell, Unheld
from dask_gpumr.compiler.types import BOOL, BYTES, FLOAT, INT, STR, Type

_NUMBERS: dict[str, Type] = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT}
_STRINGS: dict[pa.DataType, Type] = {
    pa.string(): STR,
    pa.large_string(): STR,
    pa.binary(): BYTES,
    pa.large_binary(): BYTES,
}
_MASKED = pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray
_SAMPLE = 256


def depends_on_values(dtype: Any) -> bool:
    """Whether a column with no rows cannot tell the `field_type`."""
    return isinstance(dtype, pd.CategoricalDtype) or dtype == np.dtype(object)


def field_type(column: pd.Series | pd.Index) -> Type | Unheld:
    """The type of the values that are not missing, or of most if they are any objects."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        # Categories come out as Python's numbers even where a column of them gives NumPy's.
        if not isinstance(dtype.categories.array, _MASKED):
            return field_type(dtype.categories)
    elif dtype == np.dtype(object):
        return _object_type(column.to_numpy())
    elif isinstance(dtype, pd.StringDtype):
        return STR
    elif isinstance(dtype, pd.ArrowDtype) and dtype.pyarrow_dtype in _STRINGS:
        return _STRINGS[dtype.pyarrow_dtype]
    elif isinstance(column.array, _MASKED):
        given = type(next(iter(pd.array([0], dtype))))
        return NumpyCell(dtype.numpy_dtype) if issubclass(given, np.generic) else _number(dtype)
    elif isinstance(dtype, np.dtype | pd.ArrowDtype) and dtype.kind in _NUMBERS:
        return _number(dtype)
    if dtype.kind in "mM":
        return Unheld(
            f"has the dtype {dtype}, whose values are not compiled",
            "make columns of the numbers that you need first, as with .dt.year",
        )
    return Unheld(f"has the dtype {dtype}, which is not compiled")


def _number(dtype: Any) -> Type | Unheld:
    return _NUMBERS[dtype.kind] if dtype.itemsize <= 8 else Unheld("has numbers of over 64 bits")


def _object_type(objects: NDArray[Any]) -> Type | Unheld:
    spread = objects[:: max(1, len(objects) // _SAMPLE)]
    sample = [item for item in spread if item is not pd.NA and item is not pd.NaT] or [""]
    return usual_type(sample) or Unheld(f"holds objects such as {type(sample[0]).__name__}")


def objects_of(column: pd.Series) -> Iterable[Any]:
    """What iterating over it gives, by a quicker way for the commonest dtypes."""
    dtype = column.dtype
    if isinstance(dtype, pd.StringDtype):
        column = column.to_numpy(object, na_value=dtype.na_value)
    elif not (isinstance(dtype, np.dtype) and dtype.kind in "biufO"):
        return column  # type: ignore[no-any-return]
    return column.tolist()  # type: ignore[no-any-return]


def from_column(kind: Type, column: pd.Series | pd.Index) -> Converted:
    """For the column's `field_type`. A missing value fits only as an object that a table holds."""
    dtype, values = column.dtype, column.array
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_codes(kind, dtype.categories, values.codes)
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return _from_arrow(kind, pa.array(values))
    if isinstance(values, _MASKED):
        numbers = values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        array, fits = _from_numbers(kind, numbers)
        return array, fits & ~values.isna()
    items = np.asarray(values)
    return (
        from_objects(kind, items.tolist()) if items.dtype == object else _from_numbers(kind, items)
    )


def _from_numbers(kind: Type, numbers: NDArray[Any]) -> Converted:
    word = bool if kind == BOOL else np.float64 if numbers.dtype.kind == "f" else np.int64
    words = numbers.astype(word, copy=False)
    may_wrap = kind == INT and numbers.dtype.kind == "u"
    return pa.array(words), words >= 0 if may_wrap else np.ones(len(words), bool)


def _from_arrow(kind: Type, array: pa.Array | pa.ChunkedArray) -> Converted:
    if kind in (STR, BYTES):
        array = array.cast(arrow_type(kind))  # Before its pieces could outgrow 32-bit offsets.
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    present = np.ones(len(array), bool)
    if array.null_count:
        present = array.is_valid().to_numpy(zero_copy_only=False)
    if kind in (STR, BYTES):
        return array.fill_null("") if array.null_count else array, present
    if array.null_count:
        array = array.fill_null(pa.array(np.zeros(1, array.type.to_pandas_dtype()))[0])
    array, fits = _from_numbers(kind, array.to_numpy(zero_copy_only=False))
    return array, fits & present


def _from_codes(kind: Type, categories: pd.Index, codes: NDArray[Any]) -> Converted:
    """The code of a missing value is -1."""
    array, fits = from_objects(kind, [pd.NA])
    if len(categories):
        known, known_fits = from_column(kind, categories)
        array, fits = pa.concat_arrays([array, known]), np.concatenate([fits, known_fits])
    places = codes.astype(np.intp) + 1
    return array.take(places), fits[places]

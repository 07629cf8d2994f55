"""A pandas column as an Arrow array of just what iterating over it gives."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dask_gpumr.columns.arrow import arrow_type
from dask_gpumr.columns.inference import usual_type
from dask_gpumr.columns.objects import Converted, from_objects
from dask_gpumr.compiler.library.frame_rows import NumpyCell, Unheld
from dask_gpumr.compiler.types import BOOL, BYTES, FLOAT, INT, STR, Type

#: What a Series holds: one of pandas' arrays, or a NumPy array if that would only be wrapped.
Values: TypeAlias = Any

_NUMBERS: dict[str, Type] = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT}
_STRINGS: dict[pa.DataType, Type] = {
    pa.string(): STR,
    pa.large_string(): STR,
    pa.binary(): BYTES,
    pa.large_binary(): BYTES,
}
_MASKED = pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray
_SAMPLE = 256


def values_of(column: pd.Series | pd.Index) -> Values:
    if _is_coded(column.dtype):
        return pd.arrays.ArrowExtensionArray(with_wide_codes(column.array.__arrow_array__()))
    is_numpy = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
    return column.values if is_numpy else column.array


def is_coded_text(arrow: pa.DataType) -> bool:
    return pa.types.is_dictionary(arrow) and _STRINGS.get(arrow.value_type) == STR


def with_wide_codes(coded: pa.ChunkedArray) -> pa.ChunkedArray:
    """To select rows, Arrow joins the pieces' dictionaries, and keeps the type of their codes.

    It refuses to if a dictionary holds a null, so that moves to the codes.
    """
    if coded.num_chunks <= 1:
        return coded
    pieces = [
        piece.dictionary_decode().dictionary_encode() if piece.dictionary.null_count else piece
        for piece in coded.chunks
    ]
    wide = pa.dictionary(pa.int32(), coded.type.value_type)
    return pa.chunked_array([piece.cast(wide) for piece in pieces])


def _is_coded(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and is_coded_text(dtype.pyarrow_dtype)


def depends_on_values(dtype: Any) -> bool:
    """Whether a column with no rows cannot tell the `field_type`."""
    return isinstance(dtype, pd.CategoricalDtype) or dtype == np.dtype(object)


def field_type(column: Values) -> Type | Unheld:
    """The type of the values that are not missing, or of most if they are any objects."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        # Categories come out as Python's numbers even where a column of them gives NumPy's.
        if not isinstance(dtype.categories.array, _MASKED):
            return field_type(values_of(dtype.categories))
    elif dtype == np.dtype(object):
        return _object_type(column)
    elif isinstance(dtype, pd.StringDtype) or _is_coded(dtype):
        return STR
    elif isinstance(dtype, pd.ArrowDtype) and dtype.pyarrow_dtype in _STRINGS:
        return _STRINGS[dtype.pyarrow_dtype]
    elif isinstance(column, _MASKED):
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


def objects_of(column: Values) -> Iterable[Any]:
    """What iterating over its Series gives, by a quicker way for the commonest dtypes."""
    if _is_coded(column.dtype):
        column = pd.StringDtype("pyarrow").__from_arrow__(pa.array(column).cast(pa.large_string()))
    dtype = column.dtype
    if isinstance(dtype, pd.StringDtype):
        column = column.to_numpy(object, na_value=dtype.na_value)
    return column.tolist() if isinstance(column, np.ndarray) else column  # type: ignore[no-any-return]


def from_column(kind: Type, values: Values) -> Converted:
    """For the column's `field_type`. A missing value fits only as an object that a table holds."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_codes(kind, from_column(kind, values_of(dtype.categories)), values.codes)
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return _from_arrow(kind, values.__arrow_array__())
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
    if pa.types.is_dictionary(array.type):
        return _from_dictionaries(kind, array.chunks)
    if kind in (STR, BYTES) and array.type != arrow_type(kind):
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


def _from_dictionaries(kind: Type, pieces: list[pa.DictionaryArray]) -> Converted:
    known = _from_arrow(kind, pa.chunked_array([piece.dictionary for piece in pieces]))
    if len(pieces) == 1 and not pieces[0].null_count:
        return _from_codes(kind, known, pieces[0].indices.to_numpy())
    starts = accumulate((len(piece.dictionary) for piece in pieces), initial=0)
    shifted = [
        pc.add(piece.indices.cast(pa.int32()), pa.scalar(start, pa.int32()))
        for piece, start in zip(pieces, starts, strict=False)
    ]
    return _from_codes(kind, known, pa.chunked_array(shifted).fill_null(-1).to_numpy())


def _from_codes(kind: Type, known: Converted, codes: NDArray[Any]) -> Converted:
    """The code of a missing value is -1. Strings stay coded, unless that takes more room."""
    array, fits = known
    if codes.min(initial=0) >= 0 and fits.all():
        fits = np.ones(len(codes), bool)
    else:
        missing, never = from_objects(kind, [pd.NA])
        array, codes = pa.concat_arrays([missing, array]), np.add(codes, 1, dtype=np.int32)
        fits = np.concatenate([never, fits])[codes]
    if kind in (STR, BYTES) and len(array) <= len(codes):
        return pa.DictionaryArray.from_arrays(codes, array, safe=False), fits
    return array.take(codes), fits

"""Python objects to and from Arrow arrays, with no value changing its type.

Arrow's own inference would turn ``[1, 2.5]`` into floats and tuples into lists, so the type is
always given here. A tuple is a struct whose fields are named by position.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dask_gpumr.compiler.types import BOOL, BYTES, FLOAT, INT, NONE, STR, Scalar, TupleOf, Type

ARROW_TYPES: dict[Type, pa.DataType] = {
    NONE: pa.null(),
    BOOL: pa.bool_(),
    INT: pa.int64(),
    FLOAT: pa.float64(),
    STR: pa.large_string(),
    BYTES: pa.large_binary(),
}
_BY_CLASS = {scalar.python: scalar for scalar in (NONE, BOOL, INT, FLOAT, STR, BYTES)}
_BY_ARROW = {arrow: scalar for scalar, arrow in ARROW_TYPES.items()}
_SAMPLE = 32
_MANY = 10_000  # From here on the way through NumPy is worth its import of pandas.


def type_of(item: Any) -> Type | None:
    """The column type that holds ``item``, if there is one.

    >>> print(type_of(("a", 1.5)), type_of([1]))
    tuple[str, float] None
    """
    if type(item) is not tuple:
        return _BY_CLASS.get(type(item))
    fields = [found for field in item if (found := type_of(field))]
    return TupleOf(tuple(fields)) if len(fields) == len(item) else None


def usual_type(items: Sequence[Any]) -> Type | None:
    """The commonest type in an even sample of ``items``, which is not empty."""
    sample = items[:: max(1, len(items) // _SAMPLE)]
    return Counter(map(type_of, sample)).most_common(1)[0][0]


def type_of_arrow(arrow: pa.DataType) -> Type | None:
    if not pa.types.is_struct(arrow):
        return _BY_ARROW.get(arrow)
    fields = [found for field in arrow if (found := type_of_arrow(field.type))]
    return TupleOf(tuple(fields)) if len(fields) == arrow.num_fields else None


def struct(fields: Sequence[pa.Array], length: int) -> pa.StructArray:
    arrow = pa.struct([(str(index), field.type) for index, field in enumerate(fields)])
    return pa.StructArray.from_buffers(arrow, length, [None], children=list(fields))


def leaves(array: pa.Array) -> list[pa.Array]:
    """The fields of nested tuples, in the order in which Python compares them."""
    if not pa.types.is_struct(array.type):
        return [array]
    return [leaf for field in array.flatten() for leaf in leaves(field)]


def from_objects(kind: Type, items: Sequence[Any]) -> tuple[pa.Array, NDArray[np.bool_]]:
    """An array of ``items``, and which of them fit ``kind``. The others hold placeholders.

    >>> from_objects(INT, [1, True, 2**70])[1].tolist()
    [True, False, False]
    """
    if isinstance(kind, TupleOf):
        return _from_tuples(kind, items)
    assert isinstance(kind, Scalar)
    if set(map(type, items)) <= {kind.python}:
        try:
            return pa.array(items, ARROW_TYPES[kind]), np.ones(len(items), bool)
        except (OverflowError, UnicodeEncodeError):
            pass
    fits = [type(item) is kind.python and _is_storable(item) for item in items]
    kept = [item if fit else kind.python() for item, fit in zip(items, fits, strict=True)]
    return pa.array(kept, ARROW_TYPES[kind]), np.array(fits, bool)


def _from_tuples(kind: TupleOf, items: Sequence[Any]) -> tuple[pa.Array, NDArray[np.bool_]]:
    size = len(kind.items)
    fits = np.ones(len(items), bool)
    if not (set(map(type, items)) <= {tuple} and set(map(len, items)) <= {size}):
        fits = np.array([type(item) is tuple and len(item) == size for item in items], bool)
        items = [item if fit else (None,) * size for item, fit in zip(items, fits, strict=True)]
    fields = []
    for index, field_type in enumerate(kind.items):
        field, field_fits = from_objects(field_type, [*map(itemgetter(index), items)])
        fields.append(field)
        fits &= field_fits
    return struct(fields, len(items)), fits


def _is_storable(item: Any) -> bool:
    if isinstance(item, str):
        return item.isascii() or item.encode(errors="ignore").decode() == item  # No surrogates.
    return not isinstance(item, int) or -(2**63) <= item < 2**63


def to_objects(array: pa.Array) -> list[Any]:
    if pa.types.is_struct(array.type):
        fields = [to_objects(field) for field in array.flatten()]
        return list(zip(*fields, strict=True)) if fields else [()] * len(array)
    if pa.types.is_large_list(array.type):
        items = to_objects(array.flatten())
        bounds = array.offsets.to_numpy()
        return [items[start:stop] for start, stop in pairwise((bounds - bounds[0]).tolist())]
    if len(array) < _MANY or pa.types.is_null(array.type):
        return array.to_pylist()  # type: ignore[no-any-return]
    return array.to_numpy(zero_copy_only=False).tolist()  # type: ignore[no-any-return]


def export(items: Sequence[Any]) -> pa.Array:
    """Any objects as one array, with None as null. Raises if Arrow cannot hold them unchanged.

    >>> export([1, 2.5])
    Traceback (most recent call last):
    TypeError: an Arrow column has one type, and these values are of several: float, int
    """
    present = [item for item in items if item is not None]
    classes = set(map(type, present))
    if len(classes) > 1:
        names = ", ".join(sorted(kind.__name__ for kind in classes))
        raise TypeError(f"an Arrow column has one type, and these values are of several: {names}")
    if len(present) < len(items):
        ranks = accumulate(item is not None for item in items)
        rows = [None if item is None else rank - 1 for item, rank in zip(items, ranks, strict=True)]
        return export(present).take(pa.array(rows, pa.int64()))
    kind = classes.pop() if classes else type(None)
    if issubclass(kind, tuple):
        if len(set(map(len, items))) > 1:
            raise TypeError("an Arrow column cannot hold tuples of different lengths")
        return struct([export(field) for field in zip(*items, strict=True)], len(items))
    if kind is list:
        bounds = [0, *accumulate(map(len, items))]
        return pa.LargeListArray.from_arrays(bounds, export(list(chain.from_iterable(items))))
    if kind in _BY_CLASS:
        array, fits = from_objects(_BY_CLASS[kind], items)
        if not fits.all():
            raise ValueError(f"Arrow's {array.type} cannot hold {items[int(fits.argmin())]!r}")
        return array
    with suppress(pa.ArrowException):
        if kind is not dict and not issubclass(kind, np.ndarray):
            array = pa.array(items)
            if array.to_pylist() == list(items):
                return array
    raise TypeError(f"an Arrow column cannot hold these {kind.__name__} values unchanged")

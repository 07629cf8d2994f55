"""A result as a Dask DataFrame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.bag import Bag
from dask.dataframe.dispatch import make_meta
from dask.delayed import delayed

from dask_gpumr.columns.arrow import holder, narrowed
from dask_gpumr.columns.export import export
from dask_gpumr.columns.objects import to_objects
from dask_gpumr.columns.pairs import Pairs

# A column's name, the indices that lead to its field in a pair, and its dtype.
Column = tuple[Any, tuple[int, ...], Any]


def to_dataframe(result: Bag, meta: Any, names: Sequence[str] | None) -> Any:
    if names is not None and len(set(names)) < len(names):
        raise ValueError(f"columns must have different names, not {list(names)}")
    if meta is None:
        result = result.persist()
        types = result.map_partitions(lambda pairs: [_type(pairs)] * bool(len(pairs))).compute()
        columns = _inferred(types, names)
    elif names is not None:
        raise ValueError("pass either meta or columns, not both")
    else:
        dtypes = make_meta(meta, parent_meta=pd.DataFrame()).dtypes
        if len(dtypes) != 2:
            raise ValueError(f"meta must have a key and a value column, not {list(dtypes.index)}")
        columns = [(name, (at,), dtype) for at, (name, dtype) in enumerate(dtypes.items())]
    # Optimising a persisted result would drop its futures, and a cluster would then drop the data.
    pairs = Bag.to_delayed(result, optimize_graph=meta is not None)
    parts = [delayed(_frame)(part, _Columns(columns)) for part in pairs]
    with dask.config.set({"dataframe.convert-string": False}):  # It would make text of any object.
        return dd.from_delayed(parts, _frame(Pairs([]), _Columns(columns)), verify_meta=False)


class _Columns:
    """Hides the list from Dask, which would look in it for tasks."""

    def __init__(self, columns: list[Column]) -> None:
        self.columns = columns


def _type(pairs: Pairs) -> Any:
    """Nested tuples of Arrow types, with None for a field that only objects can hold."""
    return _common([_piece_type(piece) for piece in pairs.pieces])


def _opened(piece: Any) -> Any:
    """An array of tuples or of one plain type, or else the objects."""
    if not isinstance(piece, pa.Array):
        return piece
    piece = narrowed(piece)
    is_plain = not pa.types.is_struct(piece.type) or holder(piece.type)[0] is tuple
    return piece if is_plain else to_objects(piece)


def _piece_type(piece: Any) -> Any:
    if isinstance(piece := _opened(piece), pa.Array):
        return (
            tuple(map(_piece_type, piece.flatten()))
            if pa.types.is_struct(piece.type)
            else piece.type
        )
    if set(map(type, piece)) == {tuple} and len(set(map(len, piece))) == 1:
        return tuple(_piece_type(list(field)) for field in zip(*piece, strict=True))
    try:
        array = export(piece)
    except (TypeError, ValueError, pa.ArrowException):
        return None
    return None if array.null_count else array.type


def _common(types: list[Any]) -> Any:
    if all(isinstance(kind, tuple) and len(kind) == len(types[0]) for kind in types):
        return tuple(_common(list(field)) for field in zip(*types, strict=True))
    return types[0] if len(set(types)) == 1 else None


def _inferred(types: list[Any], names: Sequence[str] | None) -> list[Column]:
    fields = _common(types) or (None, None)
    if names is not None and len(names) == 2:
        return [(name, (at,), _dtype(fields[at])) for at, name in enumerate(names)]
    columns = [*_flat("key", (0,), fields[0]), *_flat("value", (1,), fields[1])]
    if names is None:
        return columns
    if len(names) != len(columns):
        raise ValueError(f"columns must have 2 names, or one for each of {[c[0] for c in columns]}")
    return [(name, *column[1:]) for name, column in zip(names, columns, strict=True)]


def _flat(name: str, path: tuple[int, ...], kind: Any) -> Iterator[Column]:
    if isinstance(kind, tuple) and kind:
        for at, field in enumerate(kind):
            yield from _flat(f"{name}_{at}", (*path, at), field)
    else:
        yield name, path, _dtype(kind)


def _dtype(kind: Any) -> Any:
    if kind in (pa.bool_(), pa.int64(), pa.float64()):
        return kind.to_pandas_dtype()
    return pd.StringDtype("pyarrow") if kind == pa.large_string() else object


def _frame(pairs: Pairs, wanted: _Columns) -> pd.DataFrame:
    columns = {}
    for name, path, dtype in wanted.columns:
        parts = [_series(piece, path, dtype) for piece in pairs.pieces or [[]]]
        columns[name] = pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns)


def _series(piece: Any, path: tuple[int, ...], dtype: Any) -> pd.Series:
    for at in path:
        piece = _opened(piece.field(at)) if isinstance(piece, pa.Array) else [i[at] for i in piece]
    if isinstance(piece, pa.Array):
        if _dtype(piece.type) == dtype and dtype is not object:
            return piece.to_pandas(types_mapper={pa.large_string(): dtype}.get)
        piece = to_objects(piece)
    objects = pd.Series(piece, dtype=object)
    series = objects.astype(dtype)
    if not ((series == objects) | (series.isna() & objects.isna())).all():
        raise ValueError(f"a column of type {dtype} cannot hold these values unchanged")
    return series

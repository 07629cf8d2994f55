"""The Arrow arrays that hold each column type. An array's own type says which one that is.

A tuple is a struct whose fields are named by position. A list, a dict, a named tuple and a union's
stored form are such structs too, with a last field of nulls, the label, whose name says which.
"""

from __future__ import annotations

import datetime
import functools
import json
import pickle
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle
import pyarrow as pa

from dask_gpumr.compiler import types
from dask_gpumr.compiler.types import Timestamp, TupleOf, Type, UnionOf

SCALARS: dict[types.Scalar, pa.DataType] = {
    types.NONE: pa.null(),
    types.BOOL: pa.bool_(),
    types.INT: pa.int64(),
    types.FLOAT: pa.float64(),
    types.STR: pa.large_string(),
    types.BYTES: pa.large_binary(),
    types.DATE: pa.date32(),
    types.DURATION: pa.duration("us"),
}
BY_CLASS = {scalar.python: scalar for scalar in SCALARS}
_BY_ARROW = {arrow: scalar for scalar, arrow in SCALARS.items()}
_WORDS: dict[type, str] = {list: "list", dict: "dict", UnionOf: "union"}
# Loading a class in the process that defined it would replace its methods with copies.
_classes = WeakValueDictionary({word: python for python, word in _WORDS.items()})
_REMEMBERED_LABELS = 256


def arrow_type(kind: Type) -> pa.DataType:
    """Of a type without fields."""
    if not isinstance(kind, Timestamp):
        assert isinstance(kind, types.Scalar)
        return SCALARS[kind]
    if not kind.offset:
        return pa.timestamp("us", None if kind.offset is None else "UTC")
    hours, minutes = divmod(abs(kind.offset) // 60, 60)
    return pa.timestamp("us", f"{'-' if kind.offset < 0 else '+'}{hours:02}:{minutes:02}")


def type_of_arrow(arrow: pa.DataType) -> Type | None:
    if pa.types.is_timestamp(arrow):
        if arrow.tz in (None, "UTC"):
            return Timestamp(arrow.tz and 0)
        offset = datetime.datetime.strptime(arrow.tz, "%z").utcoffset() or datetime.timedelta()
        return Timestamp(int(offset.total_seconds()))
    if not pa.types.is_struct(arrow):
        return _BY_ARROW.get(arrow)
    python, names = holder(arrow)
    fields = list(arrow)[: None if python is tuple else -1]
    items = tuple(found for field in fields if (found := type_of_arrow(field.type)))
    if len(items) < len(fields):
        return None
    return UnionOf(items[1:]) if python is UnionOf else TupleOf(items, python, names)


def struct(fields: Sequence[pa.Array], length: int, kind: Type | None = None) -> pa.StructArray:
    """Tuples, or else the values of ``kind`` with these fields."""
    named = {str(index): field for index, field in enumerate(fields)}
    if isinstance(kind, UnionOf):
        named[label(UnionOf)] = pa.nulls(length)
    elif isinstance(kind, TupleOf) and kind.python is not tuple:
        named[label(kind.python, kind.names)] = pa.nulls(length)
    arrow = pa.struct([(name, field.type) for name, field in named.items()])
    return pa.StructArray.from_buffers(arrow, length, [None], children=list(named.values()))


@functools.lru_cache(_REMEMBERED_LABELS)
def label(python: type, names: tuple[str, ...] = ()) -> str:
    """A named tuple's class travels in it as in any task, and this raises if it cannot."""
    word = _WORDS.get(python) or cloudpickle.dumps(python).hex()
    _classes[word] = python
    return json.dumps([word, *names])


@functools.lru_cache(_REMEMBERED_LABELS)
def _read_label(text: str) -> tuple[Any, tuple[str, ...]]:
    word, *names = json.loads(text)
    return _classes.get(word) or pickle.loads(bytes.fromhex(word)), tuple(names)


def holder(arrow: pa.StructType) -> tuple[Any, tuple[str, ...]]:
    """A struct's ``python`` and ``names``, as in a TupleOf. For a union the class is UnionOf."""
    last = arrow[arrow.num_fields - 1].name if arrow.num_fields else "0"
    return (tuple, ()) if last.isdigit() else _read_label(last)


def fields_of(array: pa.StructArray) -> list[pa.Array]:
    return array.flatten()[: None if holder(array.type)[0] is tuple else -1]  # type: ignore[no-any-return]


def narrowed(array: pa.Array) -> pa.Array:
    """A union's values as their own type, if they are all of one case."""
    if pa.types.is_struct(array.type) and holder(array.type)[0] is UnionOf:
        tags, *cases = fields_of(array)
        if len(used := tags.unique()) == 1:
            return cases[used[0].as_py()]
    return array


def unions(array: pa.Array) -> list[pa.StructArray]:
    """All the unions in ``array``, each before those within it."""
    if not pa.types.is_struct(array.type):
        return []
    inner = [union for field in fields_of(array) for union in unions(field)]
    return [array, *inner] if holder(array.type)[0] is UnionOf else inner


def leaves(array: pa.Array) -> list[pa.Array]:
    """The fields of nested structs, as they lie in a row."""
    if not pa.types.is_struct(array.type):
        return [array]
    return [leaf for field in fields_of(array) for leaf in leaves(field)]

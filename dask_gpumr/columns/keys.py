"""What Python objects may be keys, when two are the same, and how they are ordered."""

from __future__ import annotations

import datetime
import math
import operator
from collections.abc import Collection
from itertools import chain
from typing import Any

import numpy as np

from dask_gpumr.compiler.types import BOOL, BYTES, FLOAT, INT, STR, TupleOf, Type

#: Keys of these exact classes need no second look.
PLAIN_KEYS = frozenset({str, int, bool, bytes, type(None), datetime.date, datetime.datetime})
_KINDS: Any = (type(None), (int, float), str, bytes, datetime.datetime, datetime.date, tuple)
_NUMPY_NUMBERS = (np.number, np.bool_)


def plain_key(key: Any) -> Any:
    """``key`` without NumPy scalars, and with one object for all NaNs, which a dict then groups."""
    if type(key) in PLAIN_KEYS:
        return key
    if isinstance(key, tuple):
        return _rebuilt(key, [*map(plain_key, key)])
    key = key.item() if isinstance(key, np.str_ | np.bytes_) else plain_value(key)
    if not isinstance(key, _KINDS):
        fix = "; .item() gives one of them" if isinstance(key, np.datetime64 | np.void) else ""
        raise TypeError(
            f"a key cannot be a {type(key).__name__}: use None, bool, int, float, str, bytes, "
            f"a date, a datetime or a tuple of these{fix}"
        )
    return math.nan if is_nan(key) else key


def plain_value(value: Any) -> Any:
    """``value`` with NumPy numbers, also those in tuples, as Python's."""
    if isinstance(value, tuple):
        return _rebuilt(value, [*map(plain_value, value)])
    is_number = isinstance(value, _NUMPY_NUMBERS) and not isinstance(value, np.timedelta64)
    return value.item() if is_number else value


def are_plain(values: Collection[Any]) -> bool:
    """Whether `plain_value` would change none of ``values``. It is much quicker than trying."""
    classes = set(map(type, values))
    if any(issubclass(kind, _NUMPY_NUMBERS) for kind in classes):
        return False
    return not any(issubclass(kind, tuple) for kind in classes) or are_plain(_fields(values))


def _fields(values: Collection[Any]) -> list[Any]:
    return [*chain.from_iterable(value for value in values if isinstance(value, tuple))]


def _rebuilt(original: tuple[Any, ...], fields: list[Any]) -> tuple[Any, ...]:
    if all(map(operator.is_, original, fields)):
        return original
    return getattr(original, "_make", tuple)(fields)  # A named tuple keeps its class.


def is_nan(value: Any) -> bool:
    return isinstance(value, float) and value != value


def holds_nan(values: Collection[Any]) -> bool:
    """Whether any of ``values`` is NaN, or a tuple with NaN somewhere in it."""
    classes = set(map(type, values))
    if classes == {float}:
        return math.isnan(sum(values)) and any(map(math.isnan, values))  # The sum is quicker.
    if any(issubclass(kind, float) for kind in classes) and any(map(is_nan, values)):
        return True
    return any(issubclass(kind, tuple) for kind in classes) and holds_nan(_fields(values))


def nan_order(value: Any, nan: int) -> Any:
    """A sort key that agrees with ``<``, with NaN above all else if ``nan`` is 1, below if -1."""
    if isinstance(value, tuple):
        return 0, tuple(nan_order(field, nan) for field in value)
    return (nan, 0) if is_nan(value) else (0, value)


def equal_key(kind: Type, key: Any) -> Any:
    """The object of type ``kind`` that a dict would take for ``key``, or else ``key``.

    >>> equal_key(TupleOf((INT, FLOAT)), (True, 2)), equal_key(INT, 2.5)
    ((1, 2.0), 2.5)
    """
    if isinstance(kind, TupleOf):
        if isinstance(key, tuple) and len(key) == len(kind.items):
            return tuple(map(equal_key, kind.items, key))
    elif kind in (BOOL, INT, FLOAT) and isinstance(key, int | float):
        try:
            number = {BOOL: bool, INT: int, FLOAT: float}[kind](key)
        except (OverflowError, ValueError):
            return key
        return number if number == key else key
    elif kind == STR and isinstance(key, str):
        return str.__str__(key)
    elif kind == BYTES and isinstance(key, bytes):
        return bytes(key)
    return key


def kind_rank(python: type) -> int:
    """Where `key_order` puts the instances of a class. Those that are no keys come last."""
    return next((at for at, kind in enumerate(_KINDS) if issubclass(python, kind)), len(_KINDS))


def key_order(key: Any) -> Any:
    """A sort key that agrees with ``<``, and also orders what ``<`` cannot: kinds, and NaN last.

    >>> sorted(["a", math.nan, None, 2], key=key_order)
    [None, 2, nan, 'a']
    """
    rank = kind_rank(type(key))
    if isinstance(key, tuple):
        return rank, [*map(key_order, key)]
    if key != key:  # NaN, or pandas' NaT.
        return rank, 2
    return rank, isinstance(key, datetime.datetime) and key.utcoffset() is not None, key

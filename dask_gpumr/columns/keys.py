"""What Python objects may be keys, when two are the same, and how they are ordered."""

from __future__ import annotations

import datetime
import math
import operator
from collections.abc import Collection
from itertools import chain, pairwise
from typing import Any

import numpy as np

from dask_gpumr.columns.objects import epoch
from dask_gpumr.compiler.types import Timestamp, TupleOf, Type, UnionOf

#: Keys of these exact classes need no second look.
PLAIN_KEYS = frozenset({str, int, bool, bytes, type(None), datetime.date, datetime.datetime})
_KINDS: Any = (type(None), (int, float), str, bytes, datetime.datetime, datetime.date, tuple)
_NUMPY_NUMBERS = (np.number, np.bool_)
_NO_KEY = object()
_PLAIN_COPY: dict[type, Any] = {
    str: str.__str__,
    datetime.date: lambda day: datetime.date.fromordinal(day.toordinal()),
}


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

    >>> from dask_gpumr.compiler.types import FLOAT, INT
    >>> equal_key(TupleOf((INT, FLOAT)), (True, 2)), equal_key(INT, 2.5)
    ((1, 2.0), 2.5)
    """
    found = _equal(kind, key)
    return key if found is _NO_KEY else found


def _equal(kind: Type, key: Any) -> Any:
    if isinstance(kind, UnionOf):
        found = (_equal(case, key) for case in kind.cases)
        return next((each for each in found if each is not _NO_KEY), _NO_KEY)
    if isinstance(kind, TupleOf):
        if not isinstance(key, tuple) or len(key) != len(kind.items):
            return _NO_KEY
        fields = [*map(_equal, kind.items, key)]
        is_whole = not any(field is _NO_KEY for field in fields)
        return getattr(kind.python, "_make", tuple)(fields) if is_whole else _NO_KEY
    python = datetime.datetime if isinstance(kind, Timestamp) else kind.python  # type: ignore[attr-defined]
    if type(key) is python and python is not datetime.datetime:
        return key
    if not issubclass(type(key), (int, float) if python in (bool, int, float) else python):
        return _NO_KEY
    try:
        if isinstance(kind, Timestamp):
            start, plain = epoch(kind), python.combine(key.date(), key.timetz())
            same = start + (plain - start)
        else:
            same = _PLAIN_COPY.get(python, python)(key)
    except (OverflowError, TypeError, ValueError):
        return _NO_KEY
    return same if same == key or is_nan(same) else _NO_KEY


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


def place_of(case: Type) -> tuple[int, bool]:
    """Where `key_order` puts the values of a type that is no union."""
    if isinstance(case, Timestamp):
        return kind_rank(datetime.datetime), case.offset is not None
    return kind_rank(case.python), False  # type: ignore[attr-defined]


def is_stored_in_order(kind: Type | None) -> bool:
    """Whether comparing keys' fields in turn, with a union's tag first, gives `key_order`."""
    if isinstance(kind, UnionOf):
        is_apart = all(a < b for a, b in pairwise(map(place_of, kind.cases)))
        return is_apart and all(map(is_stored_in_order, kind.cases))
    return not isinstance(kind, TupleOf) or all(map(is_stored_in_order, kind.items))

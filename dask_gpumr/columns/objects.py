"""Python objects to and from Arrow arrays, with no value changing its type.

Arrow's own inference would turn ``[1, 2.5]`` into floats and tuples into lists, so the type is
always given here.
"""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, pairwise, repeat
from operator import is_, itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dask_gpumr.columns.arrow import arrow_type, fields_of, holder, struct, type_of_arrow
from dask_gpumr.compiler.types import DATE, DURATION, Scalar, Timestamp, TupleOf, Type, UnionOf

#: An array of some objects, and which of them fit its type. The others' fields may hold anything.
Converted = tuple[pa.Array, NDArray[np.bool_]]
EPOCH = datetime.datetime(1970, 1, 1)
MICROSECOND = datetime.timedelta(microseconds=1)
_MINUTE = datetime.timedelta(minutes=1)
_MANY = 10_000  # From here on the way through NumPy is worth its import of pandas.
_ABSENT = object()  # It fits no type, and all of its fields are zero or empty.


def timestamp_of(moment: datetime.datetime) -> Timestamp | None:
    """The type that would give ``moment`` back as it is. Arrow's offsets are whole minutes."""
    zone: Any = moment.tzinfo
    if moment.fold or zone is None:
        return None if moment.fold else Timestamp(None)
    if type(zone) is not datetime.timezone:
        return None
    offset, *name = zone.__getinitargs__()  # type: ignore[attr-defined]
    return None if name or offset % _MINUTE else Timestamp(offset // _MINUTE * 60)


def epoch(kind: Timestamp) -> datetime.datetime:
    """The datetime that a zero stands for."""
    if kind.offset is None:
        return EPOCH
    offset = datetime.timedelta(seconds=kind.offset)
    return (EPOCH + offset).replace(tzinfo=datetime.timezone(offset))


def from_objects(kind: Type, items: Sequence[Any]) -> Converted:
    """An array of ``items``, and which of them fit ``kind``. The others hold placeholders.

    >>> from dask_gpumr.compiler.types import INT
    >>> from_objects(INT, [1, True, 2**70])[1].tolist()
    [True, False, False]
    """
    if isinstance(kind, TupleOf):
        return _from_containers(kind, items)
    if isinstance(kind, UnionOf):
        return _from_cases(kind, items)
    if isinstance(kind, Timestamp):
        return _from_datetimes(kind, items)
    assert isinstance(kind, Scalar)
    blank = EPOCH.date() if kind == DATE else kind.python()
    fits = _are_of(kind.python, items)
    items = _only(fits, items, blank)
    if kind != DURATION:
        with suppress(OverflowError, UnicodeEncodeError):
            return pa.array(items, arrow_type(kind)), fits
    fits &= np.fromiter(map(_is_storable, items), bool, len(items))
    items = _only(fits, items, blank)
    if kind == DURATION:  # Arrow's own conversion refuses the lowest ones.
        items = [item // MICROSECOND for item in items]
    return pa.array(items, arrow_type(kind)), fits


def _are_of(python: type, items: Sequence[Any]) -> NDArray[np.bool_]:
    if set(map(type, items)) <= {python}:
        return np.ones(len(items), bool)
    return np.fromiter(map(is_, map(type, items), repeat(python)), bool, len(items))


def _only(fits: NDArray[np.bool_], items: Sequence[Any], blank: Any) -> Sequence[Any]:
    if fits.all():
        return items
    return [item if fit else blank for item, fit in zip(items, fits.tolist(), strict=True)]


def _is_storable(item: Any) -> bool:
    if isinstance(item, str):
        return item.isascii() or item.encode(errors="ignore").decode() == item  # No surrogates.
    if isinstance(item, datetime.timedelta):
        item //= MICROSECOND
    return not isinstance(item, int) or -(2**63) <= item < 2**63


def _from_datetimes(kind: Timestamp, items: Sequence[Any]) -> Converted:
    start = epoch(kind)
    fits = _are_of(datetime.datetime, items)
    items = _only(fits, items, start)
    fits &= np.array(
        [(i.tzinfo is start.tzinfo and not i.fold) or timestamp_of(i) == kind for i in items], bool
    )
    since = pa.array([item - start for item in _only(fits, items, start)], arrow_type(DURATION))
    return since.view(arrow_type(kind)), fits


def _from_containers(kind: TupleOf, items: Sequence[Any]) -> Converted:
    places = kind.names if kind.python is dict else range(len(kind.items))
    fits = _are_of(kind.python, items)
    items = _only(fits, items, ())
    if not set(map(len, items)) <= {len(places)}:
        fits &= np.fromiter(map(len, items), np.int64, len(items)) == len(places)
    if kind.python is dict and not _have_names(items, kind.names):
        fits &= np.array([_have_names([item], kind.names) for item in items], bool)
    # With a placeholder like the others, each field stays of one class, which is quicker.
    usual = items[int(fits.argmax())] if fits.any() else dict.fromkeys(places, _ABSENT)
    items = _only(fits, items, usual)
    fields = []
    for place, field_type in zip(places, kind.items, strict=True):
        field, field_fits = from_objects(field_type, [*map(itemgetter(place), items)])
        fields.append(field)
        fits &= field_fits
    return struct(fields, len(items), kind), fits


def _have_names(dicts: Sequence[Any], names: tuple[str, ...]) -> bool:
    found = [*chain.from_iterable(dicts)]
    return set(map(type, found)) <= {str} and found == [*names] * len(dicts)


def _from_cases(kind: UnionOf, items: Sequence[Any]) -> Converted:
    tags, found = np.zeros(len(items), np.int64), np.zeros(len(items), bool)
    fields = []
    for tag, case in enumerate(kind.cases):
        field, fits = from_objects(case, items)
        fits &= ~found
        if isinstance(case, TupleOf):  # Only the other types' placeholders are zero.
            with_zero = pa.concat_arrays([from_objects(case, [_ABSENT])[0], field])
            field = with_zero.take(np.arange(1, len(items) + 1) * fits)
        fields.append(field)
        tags[fits] = tag
        found |= fits
    return struct([pa.array(tags), *fields], len(items), kind), found


def to_objects(array: pa.Array) -> list[Any]:
    if pa.types.is_struct(array.type):
        return _to_containers(array)
    if pa.types.is_large_list(array.type):
        items = to_objects(array.flatten())
        bounds = array.offsets.to_numpy()
        return [items[start:stop] for start, stop in pairwise((bounds - bounds[0]).tolist())]
    kind = type_of_arrow(array.type)
    if kind == DURATION:  # NumPy would take the lowest for NaT.
        return [*map(MICROSECOND.__mul__, to_objects(array.view(pa.int64())))]
    if isinstance(kind, Timestamp):
        since = array.view(pa.duration("us")).to_numpy().tolist()
        return [*map(epoch(kind).__add__, since)]
    if len(array) < _MANY or pa.types.is_null(array.type):
        return array.to_pylist()  # type: ignore[no-any-return]
    return array.to_numpy(zero_copy_only=False).tolist()  # type: ignore[no-any-return]


def _to_containers(array: pa.StructArray) -> list[Any]:
    (python, names), fields = holder(array.type), fields_of(array)
    if python is UnionOf:
        tags = fields[0].to_numpy()
        cases = [iter(to_objects(case.filter(tags == at))) for at, case in enumerate(fields[1:])]
        return [*map(next, map(cases.__getitem__, tags.tolist()))]
    rows = zip(*map(to_objects, fields), strict=True) if fields else repeat((), len(array))
    if python is tuple:
        return list(rows)
    if python is dict:
        return [*map(dict, map(zip, repeat(names), rows))]
    return [*map(list if python is list else python._make, rows)]

"""Which column type suits some Python objects."""

from __future__ import annotations

import datetime
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from dask_gpumr.columns.arrow import BY_CLASS, label
from dask_gpumr.columns.keys import place_of
from dask_gpumr.columns.objects import timestamp_of
from dask_gpumr.columns.table import cells
from dask_gpumr.compiler.types import BOOL, DURATION, FLOAT, INT, Timestamp, TupleOf, Type, UnionOf

_SAMPLE = 32
_MOST_CASES = 4
# Of lists, dicts and named tuples: their items, their words in a row, and those within another.
_MOST_ITEMS, _MOST_WORDS, _MOST_NESTED = 16, 64, 3
_NUMBERS = BOOL, INT, FLOAT
_NAMED_TUPLE_METHODS = {"__new__", "__repr__", "__getnewargs__", "__replace__", "__annotate_func__"}


def type_of(item: Any) -> Type | None:
    """The column type that holds ``item``, if there is one.

    >>> print(type_of(("a", 1.5)), type_of([1]), type_of({1}))
    tuple[str, float] list[int] None
    """
    return joined([item], is_key=False)


def usual_type(items: Sequence[Any]) -> Type | None:
    """The type for an even sample of ``items``, which is not empty, unless most of it has none."""
    sample = items[:: max(1, len(items) // _SAMPLE)]
    kind, count = _joined(sample, False, _MOST_NESTED)
    return kind if 2 * count >= len(sample) else None


def joined(items: Sequence[Any], is_key: bool) -> Type | None:
    """The column type for most of ``items``. Those that fit no column are ignored.

    In the type of a key, no two cases of a union can hold equal objects.

    >>> print(joined([("a", 1), ("b", 2.5), None, {3}], is_key=False))
    None | tuple[str, int | float]
    >>> print(joined([1, 2, 2.5, "a"], is_key=True))
    int | str
    """
    return _joined(items, is_key, _MOST_NESTED)[0]


def _joined(items: Sequence[Any], is_key: bool, depth: int) -> tuple[Type | None, int]:
    """With about how many of the items have that type."""
    counts: Counter[Type] = Counter()
    for python, some in _grouped(items, type).items():
        if python in BY_CLASS:
            counts[BY_CLASS[python]] = len(some)
        elif python is datetime.datetime:
            counts.update(filter(None, map(timestamp_of, some)))
        elif python is tuple or (depth and _is_container(python, is_key)):
            for rows in _grouped(some, tuple if python is dict else len).values():
                counts.update(_with_fields(python, rows, is_key, depth - (python is not tuple)))
    rivals: dict[Any, Type] = {}
    for case in sorted(counts, key=lambda case: (-counts[case], _place(case))):
        if not (is_key and case == DURATION):
            rivals.setdefault(_equals(case) if is_key else case, case)
    cases = sorted([*rivals.values()][:_MOST_CASES], key=_place)
    kind = UnionOf(tuple(cases)) if len(cases) > 1 else cases[0] if cases else None
    return kind, sum(counts[case] for case in cases)


def _grouped(items: Sequence[Any], trait: Callable[[Any], Any]) -> dict[Any, Sequence[Any]]:
    traits = [*map(trait, items)]
    if len(set(traits)) == 1:
        return {traits[0]: items}
    groups = defaultdict(list)
    for found, item in zip(traits, items, strict=True):
        groups[found].append(item)
    return dict(groups)


def _with_fields(python: type, rows: Sequence[Any], is_key: bool, depth: int) -> dict[Type, int]:
    """The type of ``rows`` of one shape, if they have one, and how many it holds."""
    if python is not tuple and len(rows[0]) > _MOST_ITEMS:
        return {}
    if python is dict and not {str}.issuperset(map(type, chain.from_iterable(rows))):
        return {}
    items, count = [], len(rows)
    for field in zip(*(map(dict.values, rows) if python is dict else rows), strict=True):
        item, fitting = _joined(field, is_key, depth)
        if item is None:
            return {}
        items.append(item)
        count = min(count, fitting)
    names = tuple(rows[0]) if python is dict else getattr(python, "_fields", ())
    kind = TupleOf(tuple(items), python, names)
    return {kind: count} if python is tuple or cells(kind).width <= _MOST_WORDS else {}


def _is_container(python: type, is_key: bool) -> bool:
    return not is_key if python in (list, dict) else _is_named_tuple(python)


@functools.lru_cache
def _is_named_tuple(python: type) -> bool:
    """Whether its instances are nothing but their fields, act as tuples do, and can travel."""
    members = vars(python)
    if python.__bases__ != (tuple,) or members.get("__slots__") != () or "_make" not in members:
        return False
    special = {name for name, value in members.items() if name[:2] == "__" and callable(value)}
    try:
        return special <= _NAMED_TUPLE_METHODS and bool(label(python, members["_fields"]))
    except Exception:
        return False


def _equals(kind: Type) -> Any:
    """The same for the types of keys that can be equal."""
    if isinstance(kind, TupleOf):
        return len(kind.items)
    if isinstance(kind, Timestamp):
        return Timestamp(kind.offset and 0)
    return INT if kind in _NUMBERS else kind


def _place(kind: Type) -> tuple[Any, ...]:
    """Where a case stands in a union."""
    if isinstance(kind, TupleOf):
        return place_of(kind), len(kind.items), kind.python.__name__, kind.names
    if isinstance(kind, Timestamp):
        return place_of(kind), kind.offset
    return place_of(kind), _NUMBERS.index(kind) if kind in _NUMBERS else -1

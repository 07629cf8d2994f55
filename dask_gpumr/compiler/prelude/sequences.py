"""The methods of lists and tuples."""

from __future__ import annotations

import bisect
import heapq
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dask_gpumr.compiler.prelude.intrinsics import give_up, is_stored, only_int, sort_by
from dask_gpumr.compiler.registry import stands_for

Key = Callable[[Any], Any] | None


def is_same(one: Any, other: Any) -> bool:
    """As containers compare their items."""
    return one in (other,)


@stands_for(list.__eq__, tuple.__eq__)
def _equal(left: Sequence[Any], right: Sequence[Any], /) -> bool:
    return len(left) == len(right) and all(is_same(*pair) for pair in zip(left, right))


def _enter_order(relation: Callable[[Any, Any], Any]) -> None:
    name = f"__{relation.__name__}__"

    @stands_for(getattr(list, name), getattr(tuple, name))
    def order(left: Sequence[Any], right: Sequence[Any], /) -> Any:
        for one, other in zip(left, right):
            if not is_same(one, other):
                return relation(one, other)
        return relation(len(left), len(right))


for _relation in operator.lt, operator.le, operator.gt, operator.ge:
    _enter_order(_relation)


@stands_for(list.count, tuple.count)
def _count(items: Sequence[Any], wanted: Any, /) -> int:
    return sum(1 for item in items if is_same(item, wanted))


@stands_for(list.index, tuple.index)
def _index(items: Sequence[Any], wanted: Any, /) -> int:
    for at, item in enumerate(items):
        if is_same(item, wanted):
            return at
    raise ValueError


@stands_for(list.__mul__, list.__rmul__)
def _repeated(items: list[Any], times: int, /) -> list[Any]:
    return [item for _ in range(times) for item in items]


@stands_for(tuple.__mul__, tuple.__rmul__)
def _repeated_tuple(items: tuple[Any, ...], times: int, /) -> tuple[Any, ...]:
    return tuple(list(items) * times)


@stands_for(list.extend)
def _extend(items: list[Any], more: Iterable[Any], /) -> None:
    for item in list(more) if is_stored(more) else more:
        items.append(item)


@stands_for(list.__iadd__)
def _extended(items: list[Any], more: Iterable[Any], /) -> list[Any]:
    items.extend(more)
    return items


@stands_for(list.insert)
def _insert(items: list[Any], index: int, item: Any, /) -> None:
    index = only_int(index)
    first = max(0, index + len(items)) if index < 0 else min(index, len(items))
    items.append(item)
    for at in range(len(items) - 1, first, -1):
        items[at] = items[at - 1]
    items[first] = item


@stands_for(list.remove)
def _remove(items: list[Any], item: Any, /) -> None:
    del items[items.index(item)]


@stands_for(list.clear)
def _clear(items: list[Any], /) -> None:
    while items:
        items.pop()


@stands_for(list.reverse)
def _reverse(items: list[Any], /) -> None:
    for at in range(len(items) // 2):
        items[at], items[~at] = items[~at], items[at]


@stands_for(list.sort)
def _sort(items: list[Any], /, *, key: Key = None, reverse: bool = False) -> None:
    if key is None:
        sort_by(items, items, reverse)
        return
    held = items.copy()
    items.clear()  # As a key function would find it.
    try:
        keys = [key(item) for item in held]
    except Exception:
        give_up()
    if items:
        give_up()
    sort_by(held, keys, reverse)
    items.extend(held)


@stands_for(sorted)
def _sorted(iterable: Iterable[Any], /, *, key: Key = None, reverse: bool = False) -> list[Any]:
    items = list(iterable)
    sort_by(items, items if key is None else [key(item) for item in items], reverse)
    return items


@stands_for(heapq.nlargest)
def _largest(n: int, iterable: Iterable[Any], key: Key = None) -> list[Any]:
    return _first(n, iterable, key, True)


@stands_for(heapq.nsmallest)
def _smallest(n: int, iterable: Iterable[Any], key: Key = None) -> list[Any]:
    return _first(n, iterable, key, False)


def _first(count: int, iterable: Iterable[Any], key: Key, reverse: bool) -> list[Any]:
    """Which items heapq looks at, and when, differs with their number."""
    try:
        items = iter(iterable)
        return sorted(items, key=key, reverse=reverse)[:count] if only_int(count) > 0 else []
    except Exception:
        give_up()


@stands_for(bisect.bisect_left)
def _bisect_left(a: Sequence[Any], x: Any, lo: int = 0, hi: int | None = None) -> int:
    return _first_place(lo, len(a) if hi is None else hi, lambda at: not a[at] < x)


@stands_for(bisect.bisect_right)
def _bisect_right(a: Sequence[Any], x: Any, lo: int = 0, hi: int | None = None) -> int:
    return _first_place(lo, len(a) if hi is None else hi, lambda at: x < a[at])


def _first_place(low: int, high: int, is_past: Callable[[int], Any]) -> int:
    if low < 0 or high < 0:
        give_up()
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if is_past(middle) else (middle + 1, high)
    return low

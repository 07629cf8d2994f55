"""The methods of dicts, Counters and sets."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from dask_gpumr.compiler.prelude.intrinsics import empty, is_dict, only_int
from dask_gpumr.compiler.prelude.sequences import is_same
from dask_gpumr.compiler.registry import stands_for

Dict = dict[Any, Any]
Set = set[Any]


def _of_sets(name: str) -> tuple[Any, Any]:
    return getattr(set, name), getattr(frozenset, name)


# Dicts


@stands_for(dict.update)
def _update(table: Dict, /, *sources: Any, **named: Any) -> None:
    if len(sources) > 1:
        raise TypeError
    source: Any = sources[0] if sources else ()
    for key, value in source.items() if is_dict(source) else source:
        table[key] = value
    for key, value in named.items():
        table[key] = value


@stands_for(dict.setdefault)
def _set_default(table: Dict, key: Any, default: Any = None, /) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


@stands_for(dict.copy)
def _copy(table: Dict, /) -> Dict:
    return dict(table)


@stands_for(dict.fromkeys)
def _from_keys(keys: Iterable[Any], value: Any = None, /) -> Dict:
    return {key: value for key in keys}


@stands_for(dict.__eq__)
def _equal(left: Dict, right: Dict, /) -> bool:
    return len(left) == len(right) and all(
        key in right and is_same(value, right.get(key)) for key, value in left.items()
    )


@stands_for(defaultdict)
def _defaultdict(factory: Callable[[], Any] | None = None, /) -> Any:
    return empty(defaultdict, factory)


# Counters


@stands_for(Counter)
def _counter(source: Any = (), /) -> Any:
    counts = empty(Counter)
    counts.update(source)
    return counts


@stands_for(Counter.update)
def _count(counts: Counter[Any], source: Any = (), /) -> None:
    if source is None:
        return
    if not is_dict(source):
        for key in source:
            counts[key] += 1
    elif counts:
        for key, count in source.items():
            counts[key] = count + counts[key]
    else:
        for key, count in source.items():
            counts[key] = count


@stands_for(Counter.total)
def _total(counts: Counter[Any], /) -> int:
    return sum(counts.values())


@stands_for(Counter.most_common)
def _most_common(counts: Counter[Any], /, n: int | None = None) -> list[tuple[Any, int]]:
    ranked = sorted(counts.items(), key=lambda pair: pair[1], reverse=True)
    return ranked if n is None else ranked[: max(only_int(n), 0)]


@stands_for(Counter.elements)
def _elements(counts: Counter[Any], /) -> Iterator[Any]:
    return (key for key, count in counts.items() for _ in range(count))


# Sets


def _like(model: Set, items: Iterable[Any]) -> Any:
    return frozenset(items) if isinstance(model, frozenset) else set(items)


def _operand(other: Any) -> Any:
    """Operators take only sets, and the views of dicts, which are left to CPython."""
    if not isinstance(other, (set, frozenset)):
        raise TypeError
    return other


@stands_for(set.discard)
def _discard(items: Set, item: Any, /) -> None:
    if item in items:
        items.remove(item)


@stands_for(set.update)
def _add_all(items: Set, /, *others: Iterable[Any]) -> None:
    for other in others:
        for item in other:
            items.add(item)


@stands_for(*_of_sets("copy"), *_of_sets("union"))
def _union(items: Set, /, *others: Iterable[Any]) -> Any:
    return _like(items, (item for part in (items, *others) for item in part))


@stands_for(*_of_sets("intersection"))
def _intersection(items: Set, other: Iterable[Any], /) -> Any:
    found = set()
    for item in other:
        if item in items:
            found.add(item)
            if len(found) == len(items):  # CPython reads no further.
                break
    return frozenset(found) if isinstance(items, frozenset) else found


@stands_for(*_of_sets("difference"))
def _difference(items: Set, other: Iterable[Any], /) -> Any:
    return items - set(other)


@stands_for(*_of_sets("__or__"))
def _either(items: Set, other: Set, /) -> Any:
    return items.union(_operand(other))


@stands_for(*_of_sets("__and__"))
def _both(items: Set, other: Set, /) -> Any:
    if len(_operand(other)) > len(items):  # One may be captured, and large.
        return _like(items, (item for item in items if item in other))
    return items.intersection(other)


@stands_for(*_of_sets("__sub__"))
def _without(items: Set, other: Set, /) -> Any:
    _operand(other)
    return _like(items, (item for item in items if item not in other))


@stands_for(*_of_sets("__xor__"))
def _one_of(items: Set, other: Set, /) -> Any:
    return (items - other) | (other - items)


@stands_for(set.__ior__)
def _add_set(items: Set, other: Set, /) -> Set:
    items.update(_operand(other))
    return items


@stands_for(*_of_sets("__le__"))
def _is_within(items: Set, other: Set, /) -> bool:
    return all(item in other for item in items)


@stands_for(*_of_sets("__ge__"), *_of_sets("issuperset"))
def _holds_all(items: Set, other: Iterable[Any], /) -> bool:
    return all(item in items for item in other)


@stands_for(*_of_sets("issubset"))
def _is_subset(items: Set, other: Iterable[Any], /) -> bool:
    return items <= set(other)


@stands_for(*_of_sets("isdisjoint"))
def _is_disjoint(items: Set, other: Iterable[Any], /) -> bool:
    return not any(item in items for item in other)


@stands_for(*_of_sets("__eq__"))
def _are_equal(items: Set, other: Set, /) -> bool:
    return len(items) == len(other) and items <= other

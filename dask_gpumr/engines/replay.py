"""The job in CPython: the whole of the python engine, and the other engines' way out."""

from __future__ import annotations

import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

from dask_gpumr.columns.keys import PLAIN_KEYS, plain_key, plain_value
from dask_gpumr.reducers import Reducer

Pair = tuple[Any, Any]
States = dict[Any, Any]

BATCH = 1 << 16  # Records whose pairs are held as objects at one time.
_PLAIN_VALUES = PLAIN_KEYS | {float, list}
_CHECKED_KEYS = 8
_CHECKED_ITEMS = 5
_FIX = "Write `yield key, value`, `return key, value` or `return [(key, value), ...]`."

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 200
describe = _brief.repr


def map_records(
    mapper: Callable[[Any], Any], records: Iterable[tuple[int, Any]], place: Callable[[int], str]
) -> tuple[list[Pair], list[int]]:
    """The pairs of marked records, and how many there were once each record was done."""
    pairs: list[Pair] = []
    ends: list[int] = []
    for mark, record in records:
        try:
            try:
                for pair in _pairs_in(mapper(record)):
                    if type(pair) is not tuple or len(pair) != 2:
                        pair = _as_pair(pair)
                    if type(pair[0]) not in PLAIN_KEYS or type(pair[1]) not in _PLAIN_VALUES:
                        pair = plain_key(pair[0]), plain_value(pair[1])
                    pairs.append(pair)
            except StopIteration as stop:
                raise RuntimeError("the mapper raised StopIteration") from stop
        except Exception as error:
            error.add_note(f"while mapping the record {describe(record)}, {place(mark)}")
            raise
        ends.append(len(pairs))
    return pairs, ends


def _pairs_in(returned: Any) -> Iterable[Any]:
    if returned is None:
        return ()
    if isinstance(returned, tuple):
        return (returned,) if returned else ()
    if isinstance(returned, (str, bytes, bytearray, Mapping)) or not hasattr(returned, "__iter__"):
        fix = "Return its .items()." if isinstance(returned, Mapping) else _FIX
        raise TypeError(
            f"the mapper returned the {type(returned).__name__} {describe(returned)}, "
            f"which is neither a (key, value) pair nor an iterable of pairs. {fix}"
        )
    return returned  # type: ignore[no-any-return]


def _as_pair(item: Any) -> Pair:
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise TypeError(
            f"the mapper gave {describe(item)}, which is not a (key, value) pair. {_FIX}"
        )
    return item[0], item[1]


def group(pairs: Iterable[Pair]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def check(reducer: Reducer, groups: Mapping[Any, list[Any]], are_values: bool) -> None:
    """Spot-check the reducer on a few keys' values, or states."""
    if reducer.is_checked:
        for items in islice((items for items in groups.values() if len(items) > 1), _CHECKED_KEYS):
            sample = items[:: max(1, len(items) // _CHECKED_ITEMS)][:_CHECKED_ITEMS]
            reducer.check([reducer.start([item]) for item in sample] if are_values else sample)


def start(reducer: Reducer, groups: Mapping[Any, list[Any]]) -> States:
    check(reducer, groups, are_values=True)
    return _for_each_key(lambda key, values: reducer.start(values), groups)


def merge(reducer: Reducer, states: Iterable[Pair]) -> States:
    groups = group(states)
    check(reducer, groups, are_values=False)
    return _for_each_key(lambda key, s: reducer.merge(s) if len(s) > 1 else s[0], groups)


def finish(reducer: Reducer, states: States) -> list[Pair]:
    return list(_for_each_key(reducer.finish, states).items())


def _for_each_key(step: Callable[[Any, Any], Any], groups: Mapping[Any, Any]) -> States:
    done = {}
    for key, item in groups.items():
        try:
            try:
                done[key] = step(key, item)
            except StopIteration as stop:
                raise RuntimeError("the reducer raised StopIteration") from stop
        except Exception as error:
            error.add_note(f"while reducing the values of the key {describe(key)}")
            raise
    return done

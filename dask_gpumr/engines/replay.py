"""The job in CPython: the whole of the python engine, and the other engines' way out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from types import GeneratorType
from typing import Any, NoReturn

from dask_gpumr.columns.keys import PLAIN_KEYS, are_plain, plain_key, plain_value
from dask_gpumr.columns.sizes import size_of
from dask_gpumr.compiler.pairs import FIX, brief, pairs_in
from dask_gpumr.engines.stopping import interruptible
from dask_gpumr.reducers import Reducer
from dask_gpumr.sources.base import Chunk

Pair = tuple[Any, Any]
#: Each key's list of values or states. For a reducer that adds integers, it may be their sum.
Groups = dict[Any, Any]
States = dict[Any, Any]

BATCH = 1 << 16  # Records whose pairs are held as objects at one time.
_GROUPED_VALUES = 1 << 21
_VALUES_PER_KEY = 64
_SIZED_STATES = 16
_KEY_BYTES = 150  # A guess, with its place in a dict.
_PLAIN_VALUES = PLAIN_KEYS | {float, list}
_CHECKED_KEYS = 8
_CHECKED_ITEMS = 5


@interruptible()
def map_records(
    mapper: Callable[[Any], Any], records: Iterable[tuple[int, Any]], place: Callable[[int], str]
) -> tuple[list[Pair], list[int]]:
    """The pairs of marked records, and how many there were once each record was done."""
    pairs: list[Pair] = []
    ends: list[int] = []
    for mark, record in records:
        try:
            for pair in pairs_in(mapper(record)):
                if type(pair) is not tuple or len(pair) != 2:
                    pair = _as_pair(pair)
                if type(pair[0]) not in PLAIN_KEYS or type(pair[1]) not in _PLAIN_VALUES:
                    pair = plain_key(pair[0]), plain_value(pair[1])
                pairs.append(pair)
        except Exception as error:
            _fail(error, "mapper", f"mapping the record {brief(record)}, {place(mark)}")
        ends.append(len(pairs))
    return pairs, ends


def batches(mapper: Callable[[Any], Any], chunk: Chunk) -> Iterator[tuple[list[Pair], int]]:
    """A chunk's pairs in bounded lists, each with the number of its records."""
    records = chunk.records()
    for first in records:
        pairs, ends = map_records(mapper, islice(chain([first], records), BATCH), chunk.place)
        yield pairs, len(ends)


def grouped_batches(
    mapper: Callable[[Any], Any], chunk: Chunk, reducer: Reducer
) -> Iterator[tuple[Groups, int]]:
    records = chunk.records()
    for first in records:
        yield _group_records(mapper, reducer, chain([first], records), chunk.place)


@interruptible()
def _group_records(
    mapper: Callable[[Any], Any],
    reducer: Reducer,
    records: Iterable[tuple[int, Any]],
    place: Callable[[int], str],
) -> tuple[Groups, int]:
    """The pairs of the next marked records by key, and how many records those are.

    This is the loop in which a job that falls back spends its time. It keeps no object for a pair,
    and looks closely at a key only when it is new.
    """
    groups: Groups = {}
    lists: list[list[Any]] = []
    find, adds = groups.get, reducer.adds_integers
    counts = adds and not reducer.reads_values
    count, next_look = 0, 1
    for mark, record in records:
        count += 1
        try:
            pairs = mapper(record)
            if type(pairs) is not GeneratorType:
                pairs = (pairs,) if type(pairs) is tuple and pairs else pairs_in(pairs)
            for pair in pairs:
                try:
                    key, value = pair if type(pair) is tuple else _as_pair(pair)
                    held = find(key)
                except (TypeError, ValueError):  # Found again below, with a message.
                    key, held = NotImplemented, None
                if held is None and type(key) not in PLAIN_KEYS:
                    key, value = _as_pair(pair)
                    held = find(key := plain_key(key))
                if type(held) is list:
                    held.append(value)
                elif counts:
                    groups[key] = (held or 0) + 1
                elif adds and type(value) is int:
                    groups[key] = (held or 0) + value
                else:
                    groups[key] = [value] if held is None else [held, value]
                    lists.append(groups[key])
        except Exception as error:
            _fail(error, "mapper", f"mapping the record {brief(record)}, {place(mark)}")
        if count == next_look:
            # With few keys, reducing early costs little and finds the values still in the cache.
            if sum(map(len, lists)) > min(_GROUPED_VALUES, BATCH + _VALUES_PER_KEY * len(groups)):
                break
            next_look *= 2
    if not are_plain([*chain.from_iterable(lists)]):
        for values in lists:
            values[:] = map(plain_value, values)
    return groups, count


def _fail(error: Exception, role: str, activity: str) -> NoReturn:
    if isinstance(error, StopIteration):  # A loop further out would take it for the end.
        stop, error = error, RuntimeError(f"the {role} raised StopIteration")
        error.__cause__ = stop
    error.add_note(f"while {activity}")
    raise error


def _as_pair(item: Any) -> Pair:
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise TypeError(f"the mapper gave {brief(item)}, which is not a (key, value) pair. {FIX}")
    return item[0], item[1]


def group(pairs: Iterable[Pair]) -> Groups:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


@interruptible()
def check(reducer: Reducer, groups: Mapping[Any, list[Any]], are_values: bool) -> None:
    """Spot-check the reducer on a few keys' values, or states."""
    if reducer.is_checked:
        for items in islice((items for items in groups.values() if len(items) > 1), _CHECKED_KEYS):
            sample = items[:: max(1, len(items) // _CHECKED_ITEMS)][:_CHECKED_ITEMS]
            reducer.check([reducer.start([item]) for item in sample] if are_values else sample)


def start(reducer: Reducer, groups: Groups) -> States:
    check(reducer, groups, are_values=True)
    return _reduced(reducer.start, groups)


def merge(reducer: Reducer, states: Iterable[Pair]) -> States:
    groups = _added(states) if reducer.adds_integers else group(states)
    check(reducer, groups, are_values=False)
    return _reduced(lambda parts: reducer.merge(parts) if len(parts) > 1 else parts[0], groups)


def _added(states: Iterable[Pair]) -> Groups:
    """A list for each of a million keys would keep the garbage collector busy."""
    groups: Groups = {}
    for key, state in states:
        held = groups.get(key)
        if type(held) is list:
            held.append(state)
        elif type(state) is int:
            groups[key] = (held or 0) + state
        else:
            groups[key] = [state] if held is None else [held, state]
    return groups


def _reduced(step: Callable[[list[Any]], Any], groups: Groups) -> States:
    if list not in map(type, groups.values()):
        return groups
    return _for_each_key(lambda key, held: step(held) if type(held) is list else held, groups)


def finish(reducer: Reducer, states: States) -> list[Pair]:
    is_done = reducer.adds_integers and {int}.issuperset(map(type, states.values()))
    return list((states if is_done else _for_each_key(reducer.finish, states)).items())


def size_of_states(states: States) -> int:
    """Bytes, from a sample."""
    sample = [*map(size_of, islice(states.values(), _SIZED_STATES))]
    return len(states) * (_KEY_BYTES + min(sample, default=0)) + sum(sample)


@interruptible()
def _for_each_key(step: Callable[[Any, Any], Any], groups: Mapping[Any, Any]) -> States:
    done = {}
    for key, item in groups.items():
        try:
            done[key] = step(key, item)
        except Exception as error:
            _fail(error, "reducer", f"reducing the values of the key {brief(key)}")
    return done

"""The built-in iterators that need no help from the compiler, and ``itertools``."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from dask_gpumr.compiler.prelude.intrinsics import give_up, is_dynamic, literal, only_int
from dask_gpumr.compiler.registry import stands_for

Test = Callable[[Any], Any]
Tuples = Iterator[tuple[Any, ...]]


@stands_for(iter)
def _iter(iterable: Iterable[Any], /) -> Iterator[Any]:
    return (item for item in iterable)


@stands_for(filter)
def _filter(test: Test | None, iterable: Iterable[Any], /) -> Iterator[Any]:
    return (item for item in iterable if (item if test is None else test(item)))


@stands_for(reversed)
def _reversed(items: Sequence[Any], /) -> Iterator[Any]:
    if is_dynamic(items) or isinstance(items, (dict, range)):
        return reversed(list(items))  # type: ignore[no-any-return]
    if isinstance(items, str):
        return iter(items[::-1])
    return (_item_if_there(items, at) for at in range(len(items) - 1, -1, -1))


def _item_if_there(items: Sequence[Any], at: int) -> Any:
    try:
        return items[at]
    except IndexError:  # The list has shrunk.
        give_up()


@stands_for(functools.reduce)
def _reduce(function: Callable[[Any, Any], Any], iterable: Iterable[Any], /, *first: Any) -> Any:
    total = [item for item in first]
    for item in iterable:
        if total:
            total[0] = function(total[0], item)
        else:
            total.append(item)
    if not total:
        raise TypeError
    return total[0]


@stands_for(itertools.chain)
def _chain(*iterables: Iterable[Any]) -> Iterator[Any]:
    return itertools.chain.from_iterable(iterables)


@stands_for(itertools.chain.from_iterable)
def _flattened(iterables: Iterable[Iterable[Any]], /) -> Iterator[Any]:
    return (item for iterable in iterables for item in iterable)


@stands_for(itertools.starmap)
def _starmap(function: Callable[..., Any], iterable: Iterable[Any], /) -> Iterator[Any]:
    return (function(*arguments) for arguments in iterable)


@stands_for(itertools.takewhile)
def _take_while(test: Test, iterable: Iterable[Any], /) -> Iterator[Any]:
    return _until_false(test, iter(iterable))


def _until_false(test: Test, items: Iterator[Any]) -> Iterator[Any]:
    for item in items:
        if not test(item):
            return
        yield item


@stands_for(itertools.islice)
def _islice(iterable: Iterable[Any], /, *bounds: Any) -> Iterator[Any]:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    start, stop = 0 if start is None else only_int(start), None if stop is None else only_int(stop)
    step = 1 if step is None else only_int(step)
    if len(bounds) > 3 or start < 0 or step < 1 or (stop is not None and stop < start):
        give_up()
    return _sliced(iter(iterable), start, stop, step)


def _sliced(items: Iterable[Any], start: int, stop: int | None, step: int) -> Iterator[Any]:
    if stop == 0:
        return
    for at, item in enumerate(items):
        if at >= start and (at - start) % step == 0:
            yield item
        if at + 1 == stop:
            return


@stands_for(itertools.pairwise)
def _pairwise(iterable: Iterable[Any], /) -> Tuples:
    return _neighbours(iter(iterable))


def _neighbours(items: Iterator[Any]) -> Tuples:
    before = None
    for item in items:
        if before is not None:
            yield before[0], item
        before = (item,)


def _size(r: int) -> Any:
    if (size := literal(only_int(r))) < 0:
        raise ValueError
    return size


@stands_for(itertools.combinations)
def _combinations(iterable: Iterable[Any], r: int) -> Tuples:
    return _rising(tuple(item for item in iterable), _size(r), 0, 1)


@stands_for(itertools.combinations_with_replacement)
def _combinations_with_replacement(iterable: Iterable[Any], r: int) -> Tuples:
    return _rising(tuple(item for item in iterable), _size(r), 0, 0)


def _rising(pool: Sequence[Any], count: int, start: int, gap: int) -> Tuples:
    if count == 0:
        yield ()
        return
    for at in range(start, len(pool)):
        for rest in _rising(pool, count - 1, at + gap, gap):
            yield pool[at], *rest


@stands_for(itertools.permutations)
def _permutations(iterable: Iterable[Any], r: int) -> Tuples:
    return _distinct(tuple(item for item in iterable), _size(r), ())


def _distinct(pool: Sequence[Any], count: int, taken: tuple[int, ...]) -> Tuples:
    if len(taken) == count:
        yield tuple(pool[at] for at in taken)
        return
    for at in range(len(pool)):
        if at not in taken:
            yield from _distinct(pool, count, (*taken, at))


@stands_for(itertools.product)
def _product(first: Iterable[Any], /, *others: Iterable[Any]) -> Tuples:
    pool = tuple(first)
    if not others:
        return ((item,) for item in pool)
    rests = tuple(itertools.product(*others))
    return ((item, *rest) for item in pool for rest in rests)

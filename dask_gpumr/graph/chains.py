"""Steps between ``read_text`` and a job, composed with its mapper so that they compile with it.

Dask's functions are matched by identity. The compositions are ordinary Python in the compiled
subset, so CPython replays them like any other mapper.
"""

from __future__ import annotations

import inspect
import itertools
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import tlz
from dask.bag import Bag
from dask.bag.core import map_chunk, reify, starmap_chunk

Function = Callable[..., Any]


def unchained(bag: Bag, mapper: Function) -> tuple[Bag, Function]:
    """The Bag before all the last steps that can be composed, and a mapper of its items."""
    while len(parents := bag.dask.dependencies.get(bag.name, set())) == 1:
        (parent,) = parents
        composed = _composed(bag.dask.get((bag.name, 0)), (parent, 0), mapper)
        if composed is None:
            break
        bag, mapper = Bag(bag.dask, parent, bag.npartitions), composed
    return bag, mapper


def _composed(task: Any, source: tuple[str, int], then: Function) -> Function | None:
    """For a task that makes a partition from ``source`` item by item."""

    def is_source(item: Any) -> bool:
        return type(item) is tuple and [*map(type, item)] == [str, int] and item == source

    if not (type(task) is tuple and len(task) == 2 and (task[0] is reify or task[0] is list)):
        return None
    match task[1]:
        case (step, function, [first, *others], None, dict(named)) if step is map_chunk:
            repeats = (type(other) is tuple and other[0] is itertools.repeat for other in others)
            if is_source(first) and all(repeats):
                return _mapped(_compilable(function, named), tuple(o[1] for o in others), then)
        case (step, function, first, dict(named)) if step is starmap_chunk and is_source(first):
            return _starmapped(_compilable(function, named), then)
        case (step, function, first) if step is filter and is_source(first):
            return _filtered(function or bool, then)
        case (step, function, first) if step is tlz.remove and is_source(first):
            return _without(function or bool, then)
        case (step, int(index), first) if step is tlz.pluck and is_source(first):
            return _plucked(index, then)
        case (step, first) if step is tlz.concat and is_source(first):
            # What any other mapper returns may be a pair, several or None.
            return _flattened(then) if inspect.isgeneratorfunction(then) else None
    return None


def _compilable(function: Function, named: dict[str, Any]) -> Function:
    """With ``Bag.str``'s method, which compiles only for strings, and any keyword arguments."""
    if isinstance(function, operator.methodcaller):
        match function.__reduce__():
            case (maker, (str(name), *arguments)) if maker is operator.methodcaller:
                if hasattr(str, name) and not named:
                    return _called(getattr(str, name), tuple(arguments))
    return partial(function, **named) if named else function


def _called(method: Function, arguments: tuple[Any, ...]) -> Function:
    return lambda text: method(text, *arguments)


def _mapped(function: Function, arguments: tuple[Any, ...], then: Function) -> Function:
    if not inspect.isgeneratorfunction(then):
        return lambda item: then(function(item, *arguments))

    def step(item: Any) -> Iterator[Any]:
        yield from then(function(item, *arguments))

    return step


def _starmapped(function: Function, then: Function) -> Function:
    return _mapped(lambda item: function(*item), (), then)


def _plucked(index: int, then: Function) -> Function:
    return _mapped(lambda item: item[index], (), then)


def _filtered(keeps: Function, then: Function) -> Function:
    if not inspect.isgeneratorfunction(then):

        def one(item: Any) -> Any:
            if keeps(item):
                return then(item)
            return None

        return one

    def step(item: Any) -> Iterator[Any]:
        if keeps(item):
            yield from then(item)

    return step


def _without(drops: Function, then: Function) -> Function:
    return _filtered(lambda item: not drops(item), then)


def _flattened(then: Function) -> Function:
    def step(items: Any) -> Iterator[Any]:
        for item in items:
            yield from then(item)

    return step

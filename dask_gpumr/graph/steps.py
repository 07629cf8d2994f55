"""A Bag's steps that take one item at a time, and their composition with a mapper.

Dask's functions are matched by identity. The compositions are ordinary Python in the compiled
subset, so CPython replays them like any other mapper.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch, translate
from functools import partial
from operator import methodcaller
from types import FunctionType
from typing import Any

import tlz
from dask._task_spec import GraphNode, TaskRef
from dask.bag.core import map_chunk, reify, starmap_chunk
from dask.core import literal
from dask.utils import funcname

from dask_gpumr.compiler import pairs_of
from dask_gpumr.compiler.freezing.reads import SCALARS
from dask_gpumr.compiler.freezing.reflection import GETTERS, arguments_of
from dask_gpumr.compiler.freezing.snapshot import innermost

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Step:
    #: As the user wrote it, with the place of its function if that has one.
    name: str
    #: Given a mapper of the step's output and then ``arguments``, it makes one of its input.
    compose: Callable[..., Function]
    arguments: tuple[Any, ...] = ()


def composed(steps: Sequence[Step], mapper: Function) -> Function:
    for step in reversed(steps):
        mapper = step.compose(mapper, *step.arguments)
    return mapper


def step_of(task: Any, source: tuple[str, int]) -> Step | None:
    """For a task that makes a partition from ``source`` item by item."""

    def is_source(item: Any) -> bool:
        return type(item) is tuple and [*map(type, item)] == [str, int] and item == source

    if not (type(task) is tuple and len(task) == 2 and (task[0] is reify or task[0] is list)):
        return None
    match task[1]:
        case (kind, function, list(inputs), None, dict(named)) if kind is map_chunk:
            places = [at for at, each in enumerate(inputs) if is_source(each)]
            others = [each for each in inputs if not is_source(each)]
            are_repeated = all(type(o) is tuple and o[0] is itertools.repeat for o in others)
            if len(places) == 1 and are_repeated:
                given = tuple(other[1] for other in others)
                before, after = given[: places[0]], given[places[0] :]
                if _is_data([before, after, named]):
                    return _calling("map", _mapped, function, named, before, after)
        case (kind, function, first, dict(named)) if kind is starmap_chunk and is_source(first):
            return _calling("starmap", _starmapped, function, named) if _is_data(named) else None
        case (kind, function, first) if kind is filter and is_source(first):
            return _selecting("filter", function, True)
        case (kind, function, first) if kind is tlz.remove and is_source(first):
            return _selecting("remove", function, False)
        case (kind, key, first, *default) if kind is tlz.pluck and is_source(first):
            key = key[0].data if type(key) is tuple and key and type(key[0]) is literal else key
            return Step(f"pluck({key!r})", _plucked, (key, *default)) if _is_data(default) else None
        case (kind, first) if kind is tlz.concat and is_source(first):
            return Step("flatten()", _flattened)
    return None


def _is_data(item: Any) -> bool:
    """Whether Dask passes it on as it is, and finds no task or future in it."""
    if type(item) is dict:
        return all(map(_is_data, item.values()))
    if type(item) is tuple and item and callable(item[0]):
        return False
    if type(item) in (tuple, list, set, frozenset):
        return all(map(_is_data, item))
    return not isinstance(item, TaskRef | GraphNode)


def _calling(
    method: str, compose: Function, function: Function, named: dict[str, Any], *others: Any
) -> Step:
    name = f"{method}({funcname(function)})"
    if type(function) is methodcaller:
        name = f"str.{arguments_of(function)[0][0]}()"
    elif isinstance(inner := innermost(function), FunctionType):
        name += f" of {inner.__code__.co_filename}:{inner.__code__.co_firstlineno}"
    return Step(name, compose, (partial(function, **named) if named else function, *others))


def _selecting(method: str, test: Function | None, keeps: bool) -> Step:
    match test:
        case partial(args=(), keywords={"pat": str(pattern)}) if test.func is fnmatch and keeps:
            return Step(f"str.match({pattern!r})", _matching, (re.compile(translate(pattern)),))
    return _calling(method, _kept if keeps else _removed, bool if test is None else test, {})


def _mapped(
    then: Function, function: Function, before: tuple[Any, ...], after: tuple[Any, ...]
) -> Function:
    return lambda item: then(function(*before, item, *after))


def _starmapped(then: Function, function: Function) -> Function:
    return lambda item: then(function(*item))


def _kept(then: Function, test: Function) -> Function:
    return lambda item: then(item) if test(item) else None


def _removed(then: Function, test: Function) -> Function:
    return lambda item: None if test(item) else then(item)


def _matching(then: Function, pattern: re.Pattern[str]) -> Function:
    return lambda item: then(item) if pattern.match(item) else None


def _flattened(then: Function) -> Function:
    def step(items: Any) -> Iterator[Any]:
        for item in items:
            yield from pairs_of(then, item)

    return step


def _plucked(then: Function, key: Any, *default: Any) -> Function:
    get = _fields(key, *default) if isinstance(key, list) else _field(key, *default)
    return lambda item: then(get(item))


def _field(key: Any, *default: Any) -> Function:
    if not default:
        return lambda item: item[key]
    (otherwise,) = default

    def get(item: Any) -> Any:
        try:
            return item[key]
        except (KeyError, IndexError):
            return otherwise

    return get


def _fields(keys: list[Any], *default: Any) -> Function:
    """Without a loop, so that each field can have a type of its own."""
    if not keys:
        return lambda item: ()
    if len(keys) == 1:
        get = _field(keys[0], *default)
        return lambda item: (get(item),)
    half = len(keys) // 2
    left, right = _fields(keys[:half], *default), _fields(keys[half:], *default)
    return lambda item: (*left(item), *right(item))


def likeness(item: Any) -> Any:
    """Equal for steps that surely do the same, such as those that a loop makes for each file."""
    kind = type(item)
    parts: Sequence[Any]
    if kind in SCALARS:
        return kind, repr(item)
    if kind is Step:
        parts = item.compose, item.arguments
    elif kind in (tuple, list):
        parts = item
    elif kind is dict:
        parts = tuple(item.items())
    elif kind in GETTERS:
        parts = arguments_of(item)
    elif kind is partial:
        parts = item.func, item.args, item.keywords
    elif kind is FunctionType:
        defaults = item.__defaults__, item.__kwdefaults__
        parts = item.__code__, id(item.__globals__), item.__closure__, defaults
    else:
        return id(item)
    return kind, *map(likeness, parts)

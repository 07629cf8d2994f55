"""Counts, extremes, lists, and tuples of reducers."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from itertools import chain
from typing import Any

from dask_gpumr.columns.keys import holds_nan, is_nan, nan_order, plain_value
from dask_gpumr.compiler import capture
from dask_gpumr.compiler.types import BOOL, FLOAT, INT, NONE, Type
from dask_gpumr.errors import NotCompilable
from dask_gpumr.reducers.base import Fold, Reducer


class Count(Reducer):
    name = "count"
    reads_values = False
    adds_integers = True

    def start(self, values: list[Any]) -> int:
        return len(values)

    def merge(self, states: list[int]) -> int:
        return sum(states)

    def fold(self, value: Type | None) -> Fold:
        return Fold("Count", INT, INT, absorbs=True)


class Extreme(Reducer):
    """``min`` or ``max``. NaN wins both, but inside a tuple it compares greatest."""

    def __init__(self, pick: Callable[..., Any]) -> None:
        self.name = pick.__name__
        self._pick = pick

    def start(self, values: list[Any]) -> Any:
        if not holds_nan(values):
            return self._pick(values)
        if any(map(is_nan, values)):
            return math.nan
        return self._pick(values, key=lambda value: nan_order(value, 1))

    def fold(self, value: Type | None) -> Fold | None:
        if value is None or value == NONE:
            return None
        return Fold(
            f"{self.name.title()}<{value.cpp}>", value, value, absorbs=value in (BOOL, INT, FLOAT)
        )


class List(Reducer):
    name = "list"
    ordered = collects = True

    def start(self, values: list[Any]) -> list[Any]:
        return list(values)

    def merge(self, states: list[list[Any]]) -> list[Any]:
        return list(chain.from_iterable(states))


class PerGroup(List):
    def __init__(self, function: Callable[[Any, list[Any]], Any]) -> None:
        self._captured = capture(function)
        self.name = self._captured.name

    def finish(self, key: Any, state: list[Any]) -> Any:
        result = self._captured.function(key, list(state))
        return [*map(plain_value, result)] if inspect.isgenerator(result) else plain_value(result)

    def fold(self, value: Type | None) -> None:
        raise NotCompilable(
            f"{self._captured.location}: per_group functions run in CPython. For speed, use a "
            "named reducer or a function of two values."
        )


class Several(Reducer):
    """Each of some reducers on the same values."""

    def __init__(self, parts: tuple[Reducer, ...]) -> None:
        self._parts = parts
        self.name = "-".join(part.name for part in parts)
        self.ordered = any(part.ordered for part in parts)
        self.collects = any(part.collects for part in parts)
        self.reads_values = any(part.reads_values for part in parts)
        self.is_checked = any(part.is_checked for part in parts)

    def start(self, values: list[Any]) -> tuple[Any, ...]:
        return tuple(part.start(values) for part in self._parts)

    def merge(self, states: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        return tuple(part.merge([s[at] for s in states]) for at, part in enumerate(self._parts))

    def finish(self, key: Any, state: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(part.finish(key, s) for part, s in zip(self._parts, state, strict=True))

    def check(self, states: list[tuple[Any, ...]]) -> None:
        for at, part in enumerate(self._parts):
            part.check([state[at] for state in states])

    def fold(self, value: Type | None) -> Fold | None:
        folds = [fold for part in self._parts if (fold := part.fold(value))]
        # Float sums divide a key's values by window, which would break up their order.
        is_divided = self.ordered and any(fold.float_sums for fold in folds)
        return None if is_divided or len(folds) < len(self._parts) else Fold.all_of(folds)

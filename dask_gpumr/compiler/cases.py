"""Operations on a value whose type depends on the path taken: one branch for each of its types."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.merging import cases_of
from dask_gpumr.compiler.numeric_types import as_number
from dask_gpumr.compiler.types import BOOL, FLOAT, INT, NONE
from dask_gpumr.compiler.values import NOTHING, Case, Either, Value, type_of

Operation = TypeVar("Operation", bound=Callable[..., Value | None])

_NARROW_TO_WIDE = (BOOL, INT, FLOAT)


def by_case(operation: Operation) -> Operation:
    """Let ``operation(b, ...)`` take an ``Either`` for any of its other arguments."""

    @functools.wraps(operation)
    def lower(b: Builder, /, *positional: Any, **keywords: Any) -> Value | None:
        mixed = next((x for x in (*positional, *keywords.values()) if isinstance(x, Either)), None)
        if mixed is None:
            return operation(b, *positional, **keywords)

        def with_case(case: Value) -> Value | None:
            named = {name: case if x is mixed else x for name, x in keywords.items()}
            return lower(b, *(case if x is mixed else x for x in positional), **named)

        return split(b, mixed, with_case)

    return cast(Operation, lower)


def split(b: Builder, value: Value, operation: Callable[[Value], Value | None]) -> Value:
    """Lower ``operation`` for each type that the value may have, the likeliest first.

    Where it is refused for ``None``, or for a preset number that stands in for another kind of
    number, the record is given up. Such cases are rare, or ruled out by a test, or raise.
    """
    if not isinstance(value, Either):
        return operation(value) or NOTHING
    cases = sorted(value.cases, key=_likelihood, reverse=True)

    def lower(case: Case) -> Value:
        try:
            result = operation(case.value) or NOTHING
        except Refusal:
            if not _is_dispensable(case, cases[0]):
                raise
            b.give_up()
        if not case.is_preset:
            return result
        return Either(tuple(replace(each, is_preset=True) for each in cases_of(result)))

    def choose(rest: Sequence[Case]) -> Value:
        if len(rest) == 1:
            return lower(rest[0])
        return b.fork(rest[0].holds, lambda: lower(rest[0]), lambda: choose(rest[1:]))

    result = choose(cases)
    return result.cases[0].value if isinstance(result, Either) and not result.cases[1:] else result


def _likelihood(case: Case) -> tuple[bool, bool, int]:
    kind = type_of(case.value)
    width = _NARROW_TO_WIDE.index(kind) if kind in _NARROW_TO_WIDE else len(_NARROW_TO_WIDE)
    return kind != NONE, not case.is_preset, width


def _is_dispensable(case: Case, likeliest: Case) -> bool:
    if type_of(case.value) == NONE:
        return True
    are_numbers = as_number(type_of(case.value)) and as_number(type_of(likeliest.value))
    return bool(are_numbers) and case.is_preset and _likelihood(case) < _likelihood(likeliest)

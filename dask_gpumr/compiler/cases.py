"""Operations on a value of several types: one branch for each of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.builder import Builder, Diverted
from dask_gpumr.compiler.custom import Dynamic
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.merging import cases_of
from dask_gpumr.compiler.numeric_types import as_number
from dask_gpumr.compiler.types import BOOL, FLOAT, INT, NONE
from dask_gpumr.compiler.values import NOTHING, Case, Either, Value, type_of

Operation = TypeVar("Operation", bound=Callable[..., Value | None])
Lowering = Callable[[Value], Value | None]

_NARROW_TO_WIDE = (BOOL, INT, FLOAT)


def is_dynamic(value: object) -> bool:
    return isinstance(value, ir.Operand) and isinstance(value.type, Dynamic)


def is_mixed(value: object) -> bool:
    return isinstance(value, Either) or is_dynamic(value)


def _splitting(operation: Operation, is_split: Callable[[object], bool]) -> Operation:
    @functools.wraps(operation)
    def lower(b: Builder, /, *positional: Any, **keywords: Any) -> Value | None:
        mixed = next(filter(is_split, (*positional, *keywords.values())), None)
        if mixed is None:
            return operation(b, *positional, **keywords)

        def with_case(case: Value) -> Value | None:
            named = {name: case if x is mixed else x for name, x in keywords.items()}
            return lower(b, *(case if x is mixed else x for x in positional), **named)

        return split(b, mixed, with_case)

    return cast(Operation, lower)


def by_case(operation: Operation) -> Operation:
    """Let ``operation(b, ...)`` take values of several types for any of its other arguments."""
    return _splitting(operation, is_mixed)


def by_path(operation: Operation) -> Operation:
    """Like `by_case`, for an operation that takes `Dynamic` values as they are."""
    return _splitting(operation, lambda value: isinstance(value, Either))


def each_case(b: Builder, value: Value, operation: Lowering) -> Value:
    """`split`, down to values of one class."""
    return by_case(lambda b, case: operation(case))(b, value) or NOTHING


@dataclass(frozen=True)
class _Branch:
    holds: ir.Operand
    value: Callable[[], Value]
    is_dispensable: bool
    is_preset: bool = False
    is_guess: bool = True


def split(b: Builder, value: Value, operation: Lowering) -> Value:
    """Lower ``operation`` for each type that the value may have, the likeliest first.

    Where it is refused for ``None``, for a guess, or for a preset number that stands in for another
    kind of number, the record is given up. Such cases are rare, or ruled out by a test, or raise.
    """
    if not is_mixed(value):
        return operation(value) or NOTHING
    branches = _branches(b, value)
    refusals: list[Refusal] = []

    def lower(branch: _Branch) -> Value:
        exits = b.exits
        statements, start = b.statements, len(b.statements)
        try:
            result = operation(branch.value()) or NOTHING
        except Refusal as refusal:
            refusals.append(refusal)
            if not (branch.is_dispensable or refusal.raises):
                raise
            if b.exits == exits and not (refusal.raises and b.catches(refusal.raises)):
                del statements[start:]
            b.throw(refusal.raises)
        return marked(result, branch.is_preset, branch.is_guess)

    def choose(rest: Sequence[_Branch]) -> Value:
        if len(rest) == 1:
            return lower(rest[0])
        return b.fork(rest[0].holds, lambda: lower(rest[0]), lambda: choose(rest[1:]))

    try:
        result = choose(branches)
    except Diverted:
        if len(refusals) < len(branches):
            raise
        refusal = min(refusals, key=lambda refusal: bool(refusal.raises))
        if any(other.raises is not refusal.raises for other in refusals):
            refusal.raises = None
        raise refusal from None
    return result.cases[0].value if isinstance(result, Either) and not result.cases[1:] else result


def marked(value: Value, is_preset: bool, is_guess: bool) -> Value:
    if not (is_preset or is_guess):
        return value
    return Either(
        tuple(
            replace(case, is_preset=is_preset or case.is_preset, is_guess=is_guess or case.is_guess)
            for case in cases_of(value)
        )
    )


def _branches(b: Builder, value: Value) -> list[_Branch]:
    if isinstance(value, ir.Operand) and isinstance(value.type, Dynamic):
        return [_Branch(each.holds, each.value, True) for each in value.type.alternatives(b, value)]
    cases = by_likelihood(value)

    def branch(case: Case) -> _Branch:
        is_dispensable = _is_dispensable(case, cases[0])
        return _Branch(
            case.holds, lambda: case.value, is_dispensable, case.is_preset, case.is_guess
        )

    return [*map(branch, cases)]


def by_likelihood(value: Value) -> list[Case]:
    return sorted(cases_of(value), key=_likelihood, reverse=True)


def _likelihood(case: Case) -> tuple[bool, bool, int]:
    kind = type_of(case.value)
    width = _NARROW_TO_WIDE.index(kind) if kind in _NARROW_TO_WIDE else len(_NARROW_TO_WIDE)
    return kind != NONE, not case.is_preset, width


def _is_dispensable(case: Case, likeliest: Case) -> bool:
    if type_of(case.value) == NONE or case.is_guess:
        return True
    are_numbers = as_number(type_of(case.value)) and as_number(type_of(likeliest.value))
    return bool(are_numbers) and case.is_preset and _likelihood(case) < _likelihood(likeliest)

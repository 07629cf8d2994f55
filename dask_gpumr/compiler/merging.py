"""Finds a holder for the values that a variable has on the paths that meet at a point."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.custom import Custom
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.numeric_types import as_number
from dask_gpumr.compiler.types import BOOL, Type
from dask_gpumr.compiler.values import (
    FALSE,
    TRUE,
    UNSET,
    Case,
    Either,
    Items,
    Unusable,
    Value,
    describe,
)

# These stop a loop such as `t = t + (x,)` or `t = (t, x)` from adding types without end.
_MOST_CASES = 8
_DEEPEST_CASE = 4


def checked(operand: ir.Operand) -> ir.Operand:
    """Literals fold with Python's own ints, so a large one is an error only if it must be held."""
    value = operand.value if isinstance(operand, ir.Constant) else None
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise large_int()
    return operand


def large_int() -> Refusal:
    return Refusal("an int beyond 64 bits is not supported", "use a smaller int, or a float")


def is_same(first: Value, second: Value) -> bool:
    if isinstance(first, ir.Constant) and isinstance(second, ir.Constant):
        return repr(first.value) == repr(second.value)
    return first is second


def cases_of(value: Value) -> tuple[Case, ...]:
    if isinstance(value, Either):
        return value.cases
    is_preset = isinstance(value, ir.Constant | ir.Argument)
    return () if value is UNSET else (Case(TRUE, value, is_preset),)


def holder(values: Sequence[Value]) -> Value:
    """New variables that can hold any one of the values."""
    alike: dict[Hashable, list[Case]] = defaultdict(list)
    for case in (case for value in values for case in cases_of(value)):
        alike[_form(case.value)].append(case)
    held = [_holder_of_alike([case.value for case in cases]) for cases in alike.values()]
    if unusable := [value for value in held if isinstance(value, Unusable)]:
        return replace(unusable[0])
    if len(held) <= 1:
        return held[0] if held else UNSET
    if len(held) > _MOST_CASES or not all(is_data(value) for value in held):
        return Unusable(several_types(held), [x for value in values for x in parts_of(value)])
    return Either(tuple(map(_place, held, alike.values())))


def _place(held: Value, cases: Sequence[Case]) -> Case:
    is_preset, is_guess = all(c.is_preset for c in cases), all(c.is_guess for c in cases)
    return Case(ir.Variable(BOOL), held, is_preset, is_guess)


def _form(value: Value) -> Hashable:
    """Equal for values that can share a holder: those that Python would not tell apart by type."""
    if isinstance(value, Items):
        return value.kind, len(value.items), value.names, value.maker
    if isinstance(value, ir.Operand):
        if isinstance(value.type, Custom):
            return value.type.form
        number = as_number(value.type)
        return replace(number, inexact=False) if number else value.type
    return value


def _holder_of_alike(values: Sequence[Value]) -> Value:
    first = values[0]
    if isinstance(first, ir.Operand):
        return ir.Variable(_widest(values))
    if not isinstance(first, Items):
        return first
    columns = zip(*(value.items for value in values if isinstance(value, Items)), strict=True)
    items = tuple(map(holder, columns))
    return next((item for item in items if isinstance(item, Unusable)), replace(first, items=items))


def _widest(values: Sequence[Value]) -> Type:
    """Operands of one form differ at most in being inexact, or in what they may contain."""
    kinds = [value.type for value in values if isinstance(value, ir.Operand)]
    if isinstance(kinds[0], Custom):
        return kinds[0].joined(kinds[1:])
    return max(kinds, key=lambda kind: bool((number := as_number(kind)) and number.inexact))


def is_data(value: Value, depth: int = _DEEPEST_CASE) -> bool:
    if isinstance(value, Items):
        return depth > 0 and all(is_data(item, depth - 1) for item in value.items)
    if isinstance(value, Either):
        return all(is_data(case.value, depth) for case in value.cases)
    return isinstance(value, ir.Operand) and getattr(value.type, "is_data", True)


def parts_of(value: Value) -> Iterator[Value]:
    """A value and all within it."""
    yield value
    if isinstance(value, Either):
        for case in value.cases:
            yield from parts_of(case.holds)
            yield from parts_of(case.value)
    for item in value.items if isinstance(value, Items) else ():
        yield from parts_of(item)


def fits(target: Value, value: Value) -> bool:
    """Whether a holder can hold this value too."""
    if value is UNSET or value is target or isinstance(target, Unusable):
        return True
    if isinstance(target, Either):
        places = {_form(place.value): place for place in target.cases}
        return all(
            (place := places.get(_form(case.value)))
            and fits(place.value, case.value)
            and (case.is_preset or not place.is_preset)
            for case in cases_of(value)
        )
    if _form(target) != _form(value):
        return False
    if isinstance(target, Items) and isinstance(value, Items):
        return all(map(fits, target.items, value.items))
    return isinstance(target, ir.Variable) and _widest([target, value]) == target.type


def copies(target: Value, value: Value) -> Iterator[ir.Statement]:
    """The statements that put a value in its holder."""
    if isinstance(target, Either):
        given = {_form(case.value): case for case in cases_of(value)}
        for place in target.cases:
            case = given.get(_form(place.value), Case(FALSE, UNSET))
            yield from copies(place.holds, case.holds)
            yield from copies(place.value, case.value)
    elif isinstance(value, Either):
        yield from copies(target, value.cases[0].value)
    elif isinstance(target, Items) and isinstance(value, Items):
        for pair in zip(target.items, value.items, strict=True):
            yield from copies(*pair)
    elif isinstance(target, ir.Variable) and isinstance(value, ir.Operand):
        if target.type == value.type:
            yield ir.Assign(target, checked(value))
        else:
            yield ir.Call("py::convert", (value, target), None, fallible=False)


def several_types(values: Sequence[Value]) -> Refusal:
    names = sorted({describe(value) for value in values}, key=lambda name: (len(name), name))[:4]
    if len(names) == 1:
        return Refusal(f"it is one {names[0]} or another, depending on the path taken")
    return Refusal(
        f"it is {' or '.join(names)}, depending on the path taken", "give it one type on every path"
    )

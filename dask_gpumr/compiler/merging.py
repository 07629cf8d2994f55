"""Gives one type to the values that a variable has on the paths that meet at a point."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.numeric_types import as_number
from dask_gpumr.compiler.types import Type
from dask_gpumr.compiler.values import UNSET, Items, Unusable, Value, describe


def checked(operand: ir.Operand) -> ir.Operand:
    """Literals fold with Python's own ints, so a large one is an error only if it must be held."""
    large = isinstance(operand, ir.Constant) and type(operand.value) is int
    if isinstance(operand, ir.Constant) and large and not -(2**63) <= operand.value < 2**63:
        raise Refusal("an int beyond 64 bits is not supported", "use a smaller int, or a float")
    return operand


def is_same(first: Value, second: Value) -> bool:
    if isinstance(first, ir.Constant) and isinstance(second, ir.Constant):
        return repr(first.value) == repr(second.value)
    return first is second


def holder(values: Sequence[Value]) -> Value:
    """New variables that can hold any one of the values."""
    values = [value for value in values if value is not UNSET]
    first = values[0]
    if unusable := [value for value in values if isinstance(value, Unusable)]:
        return Unusable(unusable[0].refusal)
    operands = [value for value in values if isinstance(value, ir.Operand)]
    containers = [value for value in values if isinstance(value, Items)]
    if len(operands) == len(values):
        if kind := _common_type({operand.type for operand in operands}):
            return ir.Variable(kind)
    elif len(containers) == len(values):
        if len({(each.kind, len(each.items)) for each in containers}) == 1:
            items = tuple(map(holder, zip(*(each.items for each in containers), strict=True)))
            unusable = [item for item in items if isinstance(item, Unusable)]
            return unusable[0] if unusable else Items(containers[0].kind, items)
    elif all(value is first for value in values):
        return first
    return Unusable(_several_types(values))


def fits(target: Value, value: Value) -> bool:
    """Whether a holder can hold this value too."""
    if value is UNSET or value is target or isinstance(target, Unusable):
        return True
    if isinstance(target, Items) and isinstance(value, Items):
        alike = target.kind is value.kind and len(target.items) == len(value.items)
        return alike and all(map(fits, target.items, value.items))
    if isinstance(target, ir.Variable) and isinstance(value, ir.Operand):
        return _common_type({target.type, value.type}) == target.type
    return False


def copies(target: Value, value: Value) -> Iterator[ir.Statement]:
    """The statements that put a value in its holder."""
    if isinstance(target, Items) and isinstance(value, Items):
        for pair in zip(target.items, value.items, strict=True):
            yield from copies(*pair)
    elif isinstance(target, ir.Variable) and isinstance(value, ir.Operand):
        if target.type == value.type:
            yield ir.Assign(target, checked(value))
        else:
            yield ir.Call("py::convert", (value, target), None, fallible=False)


def _common_type(kinds: set[Type]) -> Type | None:
    """Types merge only if Python would not tell them apart."""
    if len(kinds) == 1:
        return kinds.pop()
    numbers = map(as_number, kinds)
    widened = {number and replace(number, inexact=True) for number in numbers}
    return widened.pop() if len(widened) == 1 else None


def _several_types(values: Sequence[Value]) -> Refusal:
    names = sorted({describe(value) for value in values})
    if len(names) == 1:
        return Refusal(f"it is one {names[0]} or another, depending on the path taken")
    advice = "give it one type on every path"
    if names == ["float", "int"]:
        advice += ", for example with 0.0 in place of 0"
    return Refusal(f"it is {' or '.join(names)}, depending on the path taken", advice)

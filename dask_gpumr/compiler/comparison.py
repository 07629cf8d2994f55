"""Comparisons, truth and ``in``."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.arithmetic import as_index, as_item, convert, number_of, numeric, promote
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import by_case
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.iteration import Slot, each
from dask_gpumr.compiler.numeric_types import NUMPY_BOOL, Number
from dask_gpumr.compiler.types import BOOL, BYTES, FLOAT, INT, NONE, RANGE, STR, STR_SET
from dask_gpumr.compiler.values import (
    FALSE,
    PLAIN_TYPES,
    TRUE,
    ZERO,
    Items,
    Value,
    constant,
    is_list,
    type_of,
    unsupported,
    usable,
)


@dataclass(frozen=True)
class Relation:
    symbol: str
    python: Callable[[Any, Any], Any]
    cpp: str
    swapped: bool = False


EQUAL = Relation("==", operator.eq, "py::is_equal")
UNEQUAL = Relation("!=", operator.ne, "py::is_unequal")
LESS = Relation("<", operator.lt, "py::is_less")
LESS_OR_EQUAL = Relation("<=", operator.le, "py::is_less_or_equal")
GREATER = Relation(">", operator.gt, "py::is_less", swapped=True)
_RELATIONS: dict[type[ast.cmpop], Relation] = {
    ast.Eq: EQUAL,
    ast.NotEq: UNEQUAL,
    ast.Lt: LESS,
    ast.Gt: GREATER,
    ast.LtE: LESS_OR_EQUAL,
    ast.GtE: Relation(">=", operator.ge, "py::is_less_or_equal", swapped=True),
}


def compare(b: Builder, op: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(op, ast.In | ast.NotIn):
        result = contains(b, right, left)
    elif isinstance(op, ast.Is | ast.IsNot):
        result = _identical(b, left, right)
    else:
        return relate(b, _RELATIONS[type(op)], left, right)
    return b.negation(result) if isinstance(op, ast.NotIn | ast.IsNot) else result


@by_case
def truth(b: Builder, value: Value) -> ir.Operand:
    """``bool(value)``."""
    if isinstance(value, ir.Constant):
        return constant(bool(value.value))
    if isinstance(value, Items):
        return constant(bool(value.items))
    kind = type_of(usable(value))
    if kind == RANGE or is_list(value):
        return exists(b, value, lambda item: TRUE)
    if isinstance(value, ir.Operand):
        if kind in (NONE, STR_SET):  # An empty set is Items.
            return constant(kind == STR_SET)
        if kind in (BOOL, NUMPY_BOOL):
            return value if kind == BOOL else b.call("bool", BOOL, value)
        if kind in (STR, BYTES):
            return b.call("py::has_items", BOOL, value)
        if number_of(value):
            return holds(b, UNEQUAL, value, ZERO)
    raise unsupported("a test of truth", value)


def exists(b: Builder, iterable: Value, test: Callable[[Value], ir.Operand]) -> ir.Operand:
    """``any(map(test, iterable))``."""

    def search(done: ir.Block) -> Value:
        each(b, iterable, lambda item: b.fork(test(item), lambda: b.leave(done, TRUE)))
        return FALSE

    return truth(b, b.block(search))


def holds(b: Builder, relation: Relation, left: Value, right: Value) -> ir.Operand:
    """A comparison as a condition."""
    return truth(b, relate(b, relation, left, right))


@by_case
def relate(b: Builder, relation: Relation, left: Value, right: Value) -> Value:
    is_equality = relation in (EQUAL, UNEQUAL)
    if number_of(left) and number_of(right):
        return _relate_numbers(b, relation, left, right)
    if isinstance(left, Items) and isinstance(right, Items) and left.kind is right.kind is not set:
        return _relate_items(b, relation, left.items, right.items)
    if is_equality and is_list(left) and is_list(right):
        known, other = (left, right) if isinstance(left, Items) else (right, left)
        if isinstance(known, Items):
            equal = _has_items(b, other, known.items)
            return equal if relation is EQUAL else b.negation(equal)
    are_text = type_of(left) == type_of(right) in (STR, BYTES)
    if are_text and isinstance(left, ir.Operand) and isinstance(right, ir.Operand):
        if isinstance(right, ir.Variable | ir.Parameter):  # The shorter of the two bounds the work.
            b.scan(left)
        if not is_equality:
            return _apply(b, relation, b.call("::compare", INT, left, right), ZERO)
        equal = b.call("::equal", BOOL, left, right)
        return equal if relation is EQUAL else b.negation(equal)
    if is_equality and _is_builtin(left) and _is_builtin(right):
        both_none = type_of(left) == type_of(right) == NONE
        return constant(both_none == (relation is EQUAL))
    raise unsupported(f"`{relation.symbol}`", left, right)


def _is_builtin(value: Value) -> bool:
    """Whether it is unequal to whatever is not a number, a string or a container like itself."""
    if isinstance(value, Items):
        return value.kind is not set
    number = number_of(value)
    return not number.numpy if number else type_of(value) in PLAIN_TYPES.values()


def _apply(b: Builder, relation: Relation, left: ir.Operand, right: ir.Operand) -> ir.Operand:
    return b.call(relation.cpp, BOOL, *((right, left) if relation.swapped else (left, right)))


def _relate_numbers(b: Builder, relation: Relation, left: Value, right: Value) -> Value:
    if isinstance(left, ir.Constant) and isinstance(right, ir.Constant):
        return constant(relation.python(left.value, right.value))
    (x, first), (y, second) = numeric(left), numeric(right)
    common = promote(first, second)
    if common.inexact:
        b.insist("py::is_settled", convert(b, x, common), convert(b, y, common))
    if common.numpy and "f" in (first.dtype.kind, second.dtype.kind):
        x, y = (convert(b, value, Number(common.dtype, numpy=True)) for value in (x, y))
    else:
        x, y = _widened(b, x, second), _widened(b, y, first)
        if x.type != y.type:
            x, y = b.call("py::order", FLOAT, x, y), constant(0.0)
    result = _apply(b, relation, x, y)
    return b.call("bool", NUMPY_BOOL, result) if common.numpy else result


def _widened(b: Builder, value: ir.Operand, other: Number) -> ir.Operand:
    """The same number in 64 bits, and in the other's type if that is sure to be exact."""
    dtype = numeric(value)[1].dtype
    is_small = isinstance(value, ir.Constant) and abs(value.value) <= 2**53
    if dtype.kind == "f" or (is_small and other.dtype.kind == "f"):
        return convert(b, value, FLOAT)
    return value if dtype == "u8" else convert(b, value, INT)


def _relate_items(
    b: Builder, relation: Relation, left: Sequence[Value], right: Sequence[Value]
) -> Value:
    def decide(done: ir.Block) -> Value:
        def settle(x: Value, y: Value) -> None:
            def differ() -> None:
                if relation in (EQUAL, UNEQUAL):
                    b.leave(done, constant(relation is UNEQUAL))
                b.leave(done, relate(b, relation, x, y))

            b.fork(_matches(b, x, y), lambda: None, differ)

        for pair in zip(left, right, strict=False):
            settle(*pair)
        return constant(relation.python(len(left), len(right)))

    return b.block(decide)


def _has_items(b: Builder, iterable: Value, items: Sequence[Value]) -> ir.Operand:
    count = Slot(b, ZERO)

    def differs(item: Value) -> ir.Operand:
        position = count.count()

        def decide(done: ir.Block) -> Value:
            def settle(expected: Value) -> None:
                b.leave(done, b.negation(_matches(b, item, expected)))

            for at, expected in enumerate(items):
                b.fork(holds(b, EQUAL, position, constant(at)), partial(settle, expected))
            return TRUE

        return truth(b, b.block(decide))

    size = constant(len(items))
    mismatch = exists(b, iterable, differs)
    return truth(b, b.fork(mismatch, lambda: FALSE, lambda: holds(b, EQUAL, count.get(), size)))


@by_case
def _matches(b: Builder, left: Value, right: Value) -> ir.Operand:
    """``left is right or left == right``, which is how containers compare their items."""
    numbers = [number_of(value) for value in (left, right) if not isinstance(value, ir.Constant)]
    if len(numbers) == 2 and all(number and number.dtype.kind == "f" for number in numbers):
        b.insist("py::is_either_a_number", convert(b, left, FLOAT), convert(b, right, FLOAT))
    elif any(isinstance(v, ir.Constant) and v.value != v.value for v in (left, right)):
        b.give_up()
    return holds(b, EQUAL, left, right)


@by_case
def _identical(b: Builder, left: Value, right: Value) -> ir.Operand:
    kinds = type_of(left), type_of(right)
    if kinds == (BOOL, BOOL):
        return holds(b, EQUAL, left, right)
    if NONE in kinds or BOOL in kinds:
        return constant(kinds[0] == kinds[1])
    raise Refusal("`is` is supported only with None, True and False", "compare with ==")


@by_case
def contains(b: Builder, container: Value, item: Value) -> ir.Operand:
    if isinstance(container, ir.Operand) and isinstance(item, ir.Operand):
        if container.type == item.type and item.type in (STR, BYTES):
            b.scan(container)
            return b.call("py::contains", BOOL, container, item)
        if (container.type, item.type) in ((RANGE, INT), (STR_SET, STR)):
            b.scan(item)
            return b.call("py::contains", BOOL, container, item)
    if type_of(container) in (STR, STR_SET):
        raise unsupported("`in`", item, container)
    if type_of(container) == BYTES:
        b.insist("py::is_byte", item := as_index(b, item))
    if isinstance(container, Items) and container.kind is set:
        container, item = Items(tuple, container.items), as_key(b, item)
    return exists(b, container, lambda candidate: _matches(b, item, candidate))


@by_case
def as_key(b: Builder, value: Value) -> Value:
    """What a set goes by: hashes are those of Python's own numbers."""
    if isinstance(value, Items) and value.kind is tuple:
        return Items(tuple, tuple(as_key(b, item) for item in value.items))
    if number_of(value):
        return as_item(b, value)
    if type_of(value) in PLAIN_TYPES.values():
        return value
    raise unsupported("hashing", value)

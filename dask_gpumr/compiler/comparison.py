"""Comparisons, truth and ``in``."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

import numpy as np

from dask_gpumr.compiler import ir, registry
from dask_gpumr.compiler.arithmetic import as_index, as_item, convert, number_of, numeric, promote
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import by_case, by_path, each_case, is_dynamic, split
from dask_gpumr.compiler.custom import Custom, Dynamic, class_of
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.iteration import Slot, check_iterable, each, known_items
from dask_gpumr.compiler.numeric_types import NUMPY_BOOL, Number
from dask_gpumr.compiler.types import BOOL, BYTES, FLOAT, INT, NONE, RANGE, STR
from dask_gpumr.compiler.values import (
    FALSE,
    TRUE,
    ZERO,
    Function,
    Items,
    Object,
    Stream,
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

    @property
    def is_equality(self) -> bool:
        return self in (EQUAL, UNEQUAL)


EQUAL = Relation("==", operator.eq, "py::is_equal")
UNEQUAL = Relation("!=", operator.ne, "py::is_unequal")
LESS = Relation("<", operator.lt, "py::is_less")
LESS_OR_EQUAL = Relation("<=", operator.le, "py::is_less_or_equal")
GREATER = Relation(">", operator.gt, "py::is_less", swapped=True)
RELATIONS: dict[type[ast.cmpop], Relation] = {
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
        return relate(b, RELATIONS[type(op)], left, right)
    return b.negation(result) if isinstance(op, ast.NotIn | ast.IsNot) else result


@by_path
def truth(b: Builder, value: Value) -> ir.Operand:
    """``bool(value)``."""
    if isinstance(value, ir.Constant):
        return constant(bool(value.value))
    if isinstance(value, Items):
        return constant(bool(value.items) or value.kind is object)
    if isinstance(value, Stream) and value.viewed:
        return truth(b, value.viewed)
    kind = type_of(usable(value))
    if isinstance(value, ir.Operand) and isinstance(kind, Custom):
        if known := kind.truth(b, value):
            return known
        is_true = split(b, value, partial(truth, b)) if is_dynamic(value) else kind.length(b, value)
        return truth(b, is_true)
    if kind == RANGE or is_list(value):
        return exists(b, value, lambda item: TRUE)
    if isinstance(value, ir.Operand):
        if kind == NONE:
            return FALSE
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


@by_path
def relate(b: Builder, relation: Relation, left: Value, right: Value) -> Value:
    for kind in map(type_of, (left, right)):
        if isinstance(kind, Custom) and (result := kind.relate(b, relation, left, right)):
            return result
    if is_dynamic(left):
        return split(b, left, lambda case: relate(b, relation, case, right))
    if is_dynamic(right):
        return split(b, right, lambda case: relate(b, relation, left, case))
    if np.ndarray in (class_of(left), class_of(right)):
        return registry.lookup(b, vars(np.ndarray)[f"__{relation.python.__name__}__"])(left, right)
    is_equality, kin = relation.is_equality, (_kin(left), _kin(right))
    if number_of(left) and number_of(right):
        return _relate_numbers(b, relation, left, right)
    if kin[0] is kin[1] and kin[0] in (tuple, list, dict, set):
        return _relate_containers(b, relation, left, right)
    are_text = type_of(left) == type_of(right) in (STR, BYTES)
    if are_text and isinstance(left, ir.Operand) and isinstance(right, ir.Operand):
        if isinstance(right, ir.Variable | ir.Parameter):  # The shorter of the two bounds the work.
            b.scan(left)
        if not is_equality:
            return _apply(b, relation, b.call("::compare", INT, left, right), ZERO)
        equal = b.call("::equal", BOOL, left, right)
        return equal if relation is EQUAL else b.negation(equal)
    if None not in kin and (kin[0] is not kin[1] or kin[0] is type(None)):
        if is_equality:
            return constant((kin[0] is kin[1]) == (relation is EQUAL))
        raise unsupported(f"`{relation.symbol}`", left, right, raises=TypeError)
    raise unsupported(f"`{relation.symbol}`", left, right)


def _kin(value: Value) -> type | None:
    """For a value that compares only with its like: a class that they all have in common."""
    python = class_of(value)
    if python in (bool, int, float, frozenset):
        return set if python is frozenset else float
    if isinstance(value, Object | Function) or python is None:
        return None
    kin = type(None), str, bytes, tuple, list, dict, set, datetime, date, timedelta
    return next((base for base in kin if issubclass(python, base)), None)


def _relate_containers(b: Builder, relation: Relation, left: Value, right: Value) -> Value:
    if isinstance(left, Items) and isinstance(right, Items) and left.is_sequence:
        return _relate_items(b, relation, left.items, right.items)
    name = "eq" if relation.is_equality else relation.python.__name__
    is_plain = class_of(left) is class_of(right) or _kin(left) is not dict
    if not (is_plain and (method := registry.method(b, left, f"__{name}__"))):
        raise unsupported(f"`{relation.symbol}`", left, right)
    return b.negation(truth(b, method(right))) if relation is UNEQUAL else method(right)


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

            b.fork(matches(b, x, y), lambda: None, differ)

        for pair in zip(left, right, strict=False):
            settle(*pair)
        return constant(relation.python(len(left), len(right)))

    return b.block(decide)


@by_path
def matches(b: Builder, left: Value, right: Value) -> ir.Operand:
    """``left is right or left == right``, which is how containers compare their items."""
    if is_dynamic(left) and (is_dynamic(right) or class_of(right) is float):
        return truth(b, split(b, left, lambda case: matches(b, case, right)))
    if is_dynamic(right) and class_of(left) is float:
        return matches(b, right, left)
    numbers = [number_of(value) for value in (left, right) if not isinstance(value, ir.Constant)]
    if len(numbers) == 2 and all(number and number.dtype.kind == "f" for number in numbers):
        b.insist("py::is_either_a_number", convert(b, left, FLOAT), convert(b, right, FLOAT))
    elif any(isinstance(v, ir.Constant) and v.value != v.value for v in (left, right)):
        b.give_up()
    return holds(b, EQUAL, left, right)


def is_instance(b: Builder, value: Value, classes: tuple[type, ...]) -> ir.Operand:
    return truth(b, _is_instance(b, value, classes))


@by_path
def _is_instance(b: Builder, value: Value, classes: tuple[type, ...]) -> Value:
    if isinstance(value, ir.Operand) and isinstance(value.type, Dynamic):
        cases = value.type.alternatives(b, value)
        tests = tuple(case.holds for case in cases if issubclass(case.python, classes))
        return exists(b, Items(tuple, tests), partial(truth, b))
    if python := class_of(usable(value)):
        return constant(issubclass(python, classes))
    if all(python in (type(None), bool) for python in classes):
        return FALSE
    raise unsupported("isinstance()", value)


@by_path
def _identical(b: Builder, left: Value, right: Value) -> ir.Operand:
    for one, other in (left, right), (right, left):
        if type_of(one) == NONE:
            return is_instance(b, other, (type(None),))
    for one, other in (left, right), (right, left):
        if type_of(one) == BOOL:
            is_equal = partial(holds, b, EQUAL, one, other)
            return truth(b, b.fork(is_instance(b, other, (bool,)), is_equal, lambda: FALSE))
        if class_of(one) is type:
            return holds(b, EQUAL, left, right)
    raise Refusal("`is` is supported only with None, True, False and classes", "compare with ==")


@by_path
def contains(b: Builder, container: Value, item: Value) -> ir.Operand:
    if class_of(container) is dict and not isinstance(item, ir.Constant):
        container = b.world.as_table(container)
    if isinstance(container, ir.Operand) and isinstance(container.type, Custom):
        known = container.type.contains(b, container, item)
        if known:
            return known
    if is_dynamic(container):
        return truth(b, split(b, container, lambda case: contains(b, case, item)))
    if is_dynamic(item):
        return truth(b, split(b, item, lambda case: contains(b, container, case)))
    if isinstance(container, ir.Operand) and isinstance(item, ir.Operand):
        if container.type == item.type and item.type in (STR, BYTES):
            b.scan(container)
            return b.call("py::contains", BOOL, container, item)
        if (container.type, item.type) == (RANGE, INT):
            return b.call("py::contains", BOOL, container, item)
    if type_of(container) == STR:
        raise unsupported("`in`", item, container, raises=TypeError if _kin(item) else None)
    if type_of(container) == BYTES:
        b.insist("py::is_byte", item := as_index(b, item))
    if isinstance(container, Stream) and container.viewed:
        with b.handling(()):
            as_key(b, item)
    if isinstance(container, Items) and container.kind in (set, dict):
        keys = known_items(b, container) or container.items
        container, item = (
            Items(tuple, tuple(map(partial(_as_python, b), keys))),
            _as_python(b, item),
        )
    check_iterable(b, container)
    return exists(b, container, lambda candidate: matches(b, item, candidate))


def _as_python(b: Builder, value: Value) -> Value:
    """A key with Python's own numbers, by whose hashes a set goes."""

    def convert_case(case: Value) -> Value:
        if isinstance(case, Items):
            return replace(case, items=tuple(map(partial(_as_python, b), case.items)))
        return as_item(b, case) if number_of(case) else case

    return each_case(b, as_key(b, value), convert_case)


@by_case
def as_key(b: Builder, value: Value) -> Value:
    """A value that can be hashed, with no `Dynamic` part."""
    if isinstance(value, Items) and value.kind is tuple:
        return replace(value, items=tuple(as_key(b, item) for item in value.items))
    if class_of(value) in (list, dict):
        raise unsupported("hashing", value, raises=TypeError)
    if not (number_of(value) or _kin(value)) or _kin(value) in (set, dict):
        raise unsupported("hashing", value)
    return value


@by_case
def hashed(b: Builder, key: Value) -> ir.Operand:
    """Not Python's hash, but like it equal for equal keys. ``frozen.py`` computes the same."""
    kind = type_of(key)
    if _kin(key) is tuple:
        code = Slot(b, ZERO)
        each(b, key, lambda x: code.set(b.call("py::hash_with", INT, code.operand, hashed(b, x))))
        return code.operand
    if number := number_of(key):
        if number.inexact:  # CPython's last places might find another entry.
            b.insist("py::is_settled", *[numeric(key)[0]] * 2)
        return b.call("py::hash_of", INT, convert(b, key, FLOAT))
    if isinstance(key, ir.Operand) and kind in (STR, BYTES):
        b.scan(key)
        return b.call("py::hash_text", INT, key)
    if isinstance(key, ir.Operand) and isinstance(kind, Custom):
        return kind.hashed(b, key)
    if kind != NONE:
        raise unsupported("hashing", key)
    return ZERO

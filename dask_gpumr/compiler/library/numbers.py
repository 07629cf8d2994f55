"""Conversions, rounding and ``operator``."""

from __future__ import annotations

import contextlib
import operator
from dataclasses import replace

import numpy as np

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.arithmetic import (
    DIVIDE,
    FLOOR_DIVIDE,
    MODULO,
    MULTIPLY,
    OPERATORS,
    POWER,
    Operator,
    as_float,
    as_index,
    as_item,
    binary,
    convert,
    numeric,
    round_with,
    unary,
)
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.comparison import LESS, holds, truth
from dask_gpumr.compiler.library import lookup_tables
from dask_gpumr.compiler.numeric_types import NUMPY_BOOL
from dask_gpumr.compiler.registry import Entry, implements
from dask_gpumr.compiler.types import BOOL, BYTES, FLOAT, INT, NONE, STR
from dask_gpumr.compiler.values import (
    FALSE,
    NOTHING,
    ZERO,
    Items,
    Value,
    constant,
    type_of,
    unsupported,
)


@implements(bool, operator.truth, whole=True)
def _bool(b: Builder, x: Value = FALSE, /) -> Value:
    return truth(b, x)


@implements(int)
def _int(b: Builder, x: Value = ZERO, /, base: Value | None = None) -> Value:
    if isinstance(x, ir.Operand) and x.type in (STR, BYTES):
        b.scan(x)
        operands = x, as_index(b, base or constant(10))
        return b.attempt("py::parse_int", INT, *operands, raises=ValueError, when="py::is_no_int")
    if base:
        raise unsupported("int() with a base", x)
    if numeric(x)[1].dtype.kind == "f":
        return round_with(b, "py::math_trunc", INT, x)
    return convert(b, x, INT)


@implements(float)
def _float(b: Builder, x: Value = ZERO, /) -> Value:
    if not (isinstance(x, ir.Operand) and x.type in (STR, BYTES)):
        return as_float(b, x)
    if isinstance(x, ir.Constant):
        with contextlib.suppress(ValueError):
            return constant(float(x.value))
    b.scan(x)
    operands = x, b.arguments.table(lookup_tables.powers_of_five)
    return b.attempt("py::parse_float", FLOAT, *operands, raises=ValueError, when="py::is_no_float")


@implements(np.generic.item)
def _item(b: Builder, x: Value, /) -> Value:
    return as_item(b, x)


@implements(abs, operator.abs)
def _abs(b: Builder, x: Value, /) -> Value:
    return unary(b, operator.abs, x)


@implements(round)
def _round(b: Builder, /, number: Value, ndigits: Value = NOTHING) -> Value:
    kind = numeric(number)[1]
    is_float = kind.dtype.kind == "f"
    if type_of(ndigits) == NONE and kind != NUMPY_BOOL:
        return round_with(b, "py::round_to_int", INT, number) if is_float else _int(b, number)
    if kind == NUMPY_BOOL:
        raise unsupported("round()", number)
    digits = as_index(b, ndigits)
    if kind.numpy:
        return _round_as_numpy(b, number, digits)
    if is_float:
        return round_with(b, "py::round_to", FLOAT, number, digits)
    return b.attempt("py::round_to", INT, convert(b, number, INT), digits)


def _round_as_numpy(b: Builder, number: Value, digits: ir.Operand) -> Value:
    """NumPy scales, rounds to a whole number and scales back, all in the number's own type."""
    kind = replace(numeric(number)[1], inexact=False)
    is_coarse = holds(b, LESS, digits, ZERO)
    if kind.dtype.kind != "f":
        b.require(b.negation(is_coarse))
        return number
    scale = b.attempt("py::decimal_scale", FLOAT, digits)

    def through(there: Operator, back: Operator) -> Value:
        whole = round_with(b, "py::round_to_whole", FLOAT, binary(b, there, number, scale))
        return binary(b, back, convert(b, whole, kind), scale)

    return b.fork(is_coarse, lambda: through(DIVIDE, MULTIPLY), lambda: through(MULTIPLY, DIVIDE))


@implements(divmod)
def _divmod(b: Builder, x: Value, y: Value, /) -> Value:
    return Items(tuple, (binary(b, FLOOR_DIVIDE, x, y), binary(b, MODULO, x, y)))


def _operator(op: Operator) -> Entry:
    return lambda b, x, y, /: binary(b, op, x, y)


for _op in OPERATORS.values():
    implements(_op.python)(_operator(_op))


@implements(pow)
def _pow(b: Builder, /, base: Value, exp: Value, mod: Value = NOTHING) -> Value:
    if type_of(mod) == NONE:
        return binary(b, POWER, base, exp)
    if not all(type_of(x) in (BOOL, INT) for x in (base, exp, mod)):
        raise unsupported("pow()", base, exp, mod)
    return b.attempt("py::modular_power", INT, *(as_index(b, x) for x in (base, exp, mod)))

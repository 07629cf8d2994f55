"""Conversions, rounding, ``operator`` and ``math``."""

from __future__ import annotations

import contextlib
import math
import operator

import numpy as np

from dask_gpumr.compiler import ir, tables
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
from dask_gpumr.compiler.comparison import truth
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.library import Entry, implements
from dask_gpumr.compiler.numeric_types import INEXACT, NUMPY_BOOL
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


@implements(bool)
def _bool(b: Builder, x: Value = FALSE, /) -> Value:
    return truth(b, x)


@implements(int)
def _int(b: Builder, x: Value = ZERO, /, base: Value | None = None) -> Value:
    if isinstance(x, ir.Operand) and x.type in (STR, BYTES):
        b.scan(x)
        return b.attempt("py::parse_int", INT, x, as_index(b, base or constant(10)))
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
    return b.attempt("py::parse_float", FLOAT, x, b.arguments.table(tables.powers_of_five))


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
    if kind.numpy:
        raise Refusal(
            f"NumPy rounds a {kind} in its own way", "round float(x) or int(x), as Python does"
        )
    if is_float:
        return round_with(b, "py::round_to", FLOAT, number, as_index(b, ndigits))
    return b.attempt("py::round_to", INT, convert(b, number, INT), as_index(b, ndigits))


@implements(divmod)
def _divmod(b: Builder, x: Value, y: Value, /) -> Value:
    return Items(tuple, (binary(b, FLOOR_DIVIDE, x, y), binary(b, MODULO, x, y)))


def _operator(op: Operator) -> Entry:
    return lambda b, x, y, /: binary(b, op, x, y)


for _op in OPERATORS.values():
    implements(_op.python)(_operator(_op))
implements(pow)(_operator(POWER))


def _transcendental(b: Builder, name: str, *operands: Value) -> Value:
    return b.attempt(f"py::math_{name}", INEXACT, *(convert(b, x, INEXACT) for x in operands))


def _of_one(name: str) -> Entry:
    return lambda b, x, /: _transcendental(b, name, x)


for _name in (
    *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "erf", "exp"),
    *("exp2", "expm1", "log10", "log1p", "log2", "sin", "sinh", "tan", "tanh"),
):
    implements(getattr(math, _name))(_of_one(_name))


@implements(math.hypot)
def _hypot(b: Builder, x: Value, y: Value, /) -> Value:
    return _transcendental(b, "hypot", x, y)


@implements(math.atan2)
def _atan2(b: Builder, y: Value, x: Value, /) -> Value:
    return _transcendental(b, "atan2", y, x)


@implements(math.log)
def _log(b: Builder, x: Value, base: Value | None = None, /) -> Value:
    natural = _transcendental(b, "log", x)
    return binary(b, DIVIDE, natural, _transcendental(b, "log", base)) if base else natural


@implements(math.pow)
def _pow(b: Builder, x: Value, y: Value, /) -> Value:
    return binary(b, POWER, convert(b, x, INEXACT), as_float(b, y))


@implements(math.sqrt)
def _sqrt(b: Builder, x: Value, /) -> Value:
    x = as_float(b, x)
    return b.attempt("py::math_sqrt", x.type, x)


@implements(math.fabs)
def _fabs(b: Builder, x: Value, /) -> Value:
    return _abs(b, as_float(b, x))


@implements(math.degrees)
def _degrees(b: Builder, x: Value, /) -> Value:
    return binary(b, MULTIPLY, as_float(b, x), constant(180 / math.pi))


@implements(math.radians)
def _radians(b: Builder, x: Value, /) -> Value:
    return binary(b, MULTIPLY, as_float(b, x), constant(math.pi / 180))


def _rounding(name: str) -> Entry:
    def entry(b: Builder, x: Value, /) -> Value:
        if type_of(x) in (BOOL, INT):
            return convert(b, x, INT)
        kind = numeric(x)[1]
        if name == "trunc" and kind.numpy and kind.dtype != "f8":  # It has no __trunc__.
            raise unsupported("math.trunc()", x)
        return round_with(b, f"py::math_{name}", INT, x)

    return entry


def _of_exact_floats(name: str) -> Entry:
    def entry(b: Builder, x: Value, y: Value, /) -> Value:
        operands = [as_float(b, x), as_float(b, y)]
        if any(operand.type != FLOAT for operand in operands):
            raise Refusal(
                f"math.{name}() does not take the result of a power or of math.exp() and its like"
            )
        return b.attempt(f"py::math_{name}", FLOAT, *operands)

    return entry


def _test(function: str) -> Entry:
    return lambda b, x, /: b.call(function, BOOL, convert(b, x, FLOAT))


for _name in ("floor", "ceil", "trunc"):
    implements(getattr(math, _name))(_rounding(_name))
implements(math.copysign)(_of_exact_floats("copysign"))
implements(math.fmod)(_of_exact_floats("fmod"))
implements(math.isnan)(_test("py::is_nan"))
implements(math.isinf)(_test("py::is_infinite"))
implements(math.isfinite)(_test("py::is_finite"))


@implements(math.gcd)
def _gcd(b: Builder, x: Value, y: Value, /) -> Value:
    return b.attempt("py::math_gcd", INT, as_index(b, x), as_index(b, y))


@implements(math.isqrt)
def _isqrt(b: Builder, x: Value, /) -> Value:
    return b.attempt("py::math_isqrt", INT, as_index(b, x))

"""The ``math`` module."""

from __future__ import annotations

import math
import operator
from functools import partial, reduce

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.arithmetic import (
    DIVIDE,
    MULTIPLY,
    POWER,
    SUBTRACT,
    as_float,
    as_index,
    binary,
    convert,
    numeric,
    round_with,
    unary,
)
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import each_case
from dask_gpumr.compiler.comparison import EQUAL, LESS, LESS_OR_EQUAL, Relation, exists, holds
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.iteration import Slot, each, iterator
from dask_gpumr.compiler.library.iterables import zipped
from dask_gpumr.compiler.numeric_types import INEXACT
from dask_gpumr.compiler.registry import Entry, implements
from dask_gpumr.compiler.subscripts import unpack
from dask_gpumr.compiler.types import BOOL, FLOAT, INT, RUNNING_SUM
from dask_gpumr.compiler.values import ONE, TRUE, ZERO, Items, Value, constant, type_of, unsupported

_USUAL_TOLERANCE = constant(1e-9)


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
def _hypot(b: Builder, *coordinates: Value) -> Value:
    if len(coordinates) == 2:
        return _transcendental(b, "hypot", *coordinates)
    return _norm(b, Items(tuple, coordinates))


@implements(math.dist, whole=True)
def _distance(b: Builder, p: Value, q: Value, /) -> Value:
    pairs = zipped(b, p, q, strict=TRUE)

    def difference(pair: Value) -> Value:
        x, y = (each_case(b, x, partial(as_float, b)) for x in unpack(b, pair, 2))
        return binary(b, SUBTRACT, x, y)

    return _norm(b, iterator(b, lambda body: each(b, pairs, lambda pair: body(difference(pair)))))


def _norm(b: Builder, coordinates: Value) -> Value:
    total = _accumulate(b, "py::add_square", coordinates)
    return b.attempt("py::math_norm", INEXACT, total)


@implements(math.fsum, whole=True)
def _fsum(b: Builder, iterable: Value, /) -> Value:
    return b.call("py::finish_sum", INEXACT, _accumulate(b, "py::add_without_loss", iterable))


def _accumulate(b: Builder, function: str, terms: Value) -> ir.Operand:
    total = Slot(b, b.call("py::start_sum", RUNNING_SUM, convert(b, ZERO, INEXACT)))

    def add(term: Value) -> None:
        total.set(b.attempt(function, RUNNING_SUM, total.operand, convert(b, term, INEXACT)))

    each(b, terms, lambda term: each_case(b, term, add))
    return total.operand


def _require_sign(b: Builder, relation: Relation, x: Value) -> None:
    if b.catches(ValueError):
        b.require(holds(b, EQUAL, numeric(x)[0], x))
        b.require(holds(b, relation, ZERO, x), ValueError)


@implements(math.atan2)
def _atan2(b: Builder, y: Value, x: Value, /) -> Value:
    return _transcendental(b, "atan2", y, x)


@implements(math.log)
def _log(b: Builder, x: Value, base: Value | None = None, /) -> Value:
    _require_sign(b, LESS, x)
    natural = _transcendental(b, "log", x)
    return binary(b, DIVIDE, natural, _transcendental(b, "log", base)) if base else natural


@implements(math.pow)
def _pow(b: Builder, x: Value, y: Value, /) -> Value:
    return binary(b, POWER, convert(b, x, INEXACT), as_float(b, y))


@implements(math.sqrt)
def _sqrt(b: Builder, x: Value, /) -> Value:
    x = as_float(b, x)
    _require_sign(b, LESS_OR_EQUAL, x)
    return b.attempt("py::math_sqrt", x.type, x)


@implements(math.fabs)
def _fabs(b: Builder, x: Value, /) -> Value:
    return unary(b, operator.abs, as_float(b, x))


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


@implements(math.copysign)
def _copysign(b: Builder, x: Value, y: Value, /) -> Value:
    return binary(b, MULTIPLY, _fabs(b, x), round_with(b, "py::sign_of", FLOAT, y))


@implements(math.fmod)
def _fmod(b: Builder, x: Value, y: Value, /) -> Value:
    operands = [as_float(b, x), as_float(b, y)]
    if any(operand.type != FLOAT for operand in operands):
        raise Refusal(
            "fmod() does not take the result of a power or of exp() and its like", "use %"
        )
    return b.attempt("py::math_fmod", FLOAT, *operands)


@implements(math.isclose)
def _isclose(
    builder: Builder,
    /,
    a: Value,
    b: Value,
    *,
    rel_tol: Value = _USUAL_TOLERANCE,
    abs_tol: Value = ZERO,
) -> Value:
    return _are_close(builder, *(as_float(builder, x) for x in (a, b, rel_tol, abs_tol)))


def _are_close(b: Builder, x: Value, y: Value, relative: Value, absolute: Value) -> Value:
    distance = _fabs(b, binary(b, SUBTRACT, x, y))
    b.insist("py::is_finite", convert(b, distance, FLOAT))
    for tolerance in (relative, absolute):
        b.require(b.negation(holds(b, LESS, tolerance, ZERO)))
    limits = (*(_fabs(b, binary(b, MULTIPLY, relative, z)) for z in (x, y)), absolute)
    return exists(b, Items(tuple, limits), partial(holds, b, LESS_OR_EQUAL, distance))


def _test(function: str) -> Entry:
    return lambda b, x, /: b.call(function, BOOL, convert(b, x, FLOAT))


for _name in ("floor", "ceil", "trunc"):
    implements(getattr(math, _name))(_rounding(_name))
implements(math.isnan)(_test("py::is_nan"))
implements(math.isinf)(_test("py::is_infinite"))
implements(math.isfinite)(_test("py::is_finite"))


def _of_ints(b: Builder, name: str, *operands: Value) -> Value:
    return b.attempt(f"py::math_{name}", INT, *(as_index(b, x) for x in operands))


def _folded(name: str, unit: Value) -> Entry:
    return lambda b, x=unit, y=unit, /, *rest: reduce(partial(_of_ints, b, name), (x, y, *rest))


implements(math.gcd)(_folded("gcd", ZERO))
implements(math.lcm)(_folded("lcm", ONE))
implements(math.isqrt)(lambda b, x, /: _of_ints(b, "isqrt", x))
implements(math.factorial)(lambda b, x, /: _of_ints(b, "factorial", x))
implements(math.comb)(lambda b, n, k, /: _of_ints(b, "comb", n, k))

"""``str``, ``repr`` and ``format``, which are also what f-strings are made of."""

from __future__ import annotations

import numpy as np

from dask_gpumr.compiler import formats, ir, library
from dask_gpumr.compiler.arithmetic import as_index, as_item, number_of
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.building import as_text, folded
from dask_gpumr.compiler.custom import class_of
from dask_gpumr.compiler.formats import Format
from dask_gpumr.compiler.library import Entry, implements
from dask_gpumr.compiler.types import NONE, STR
from dask_gpumr.compiler.values import Value, constant, type_of, unsupported

_EMPTY = constant("")


def _inherits(value: Value, name: str) -> bool:
    """Whether its class has this method from ``object``."""
    python = class_of(value)
    return python is not None and getattr(python, name) is getattr(object, name)


@implements(str)
def _str(b: Builder, x: Value = _EMPTY, /, *codec: Value, **named: Value) -> Value:
    if codec or named:
        raise unsupported("str() with an encoding", x)
    if type_of(x) == STR:
        return x
    if (number := number_of(x)) and number.dtype != np.float32:
        return _repr(b, as_item(b, x))
    if method := library.method(b, x, "__str__"):
        return method()
    if _inherits(x, "__str__") and (type_of(x) == NONE or library.member(x, "__repr__")):
        return _repr(b, x)
    raise unsupported("str()", x)


@implements(repr)
def _repr(b: Builder, x: Value, /) -> Value:
    if known := folded(b, repr, x):
        return known
    if type_of(x) == NONE:
        return constant("None")
    if method := library.method(b, x, "__repr__"):
        return method()
    raise unsupported("repr()", x)


@implements(bool.__repr__)
def _repr_of_bool(b: Builder, x: ir.Operand, /) -> Value:
    return b.fork(x, lambda: constant("True"), lambda: constant("False"))


implements(int.__repr__)(lambda b, x, /: formats.of_int(b, x, Format()))
implements(float.__repr__)(lambda b, x, /: formats.of_float(b, x, Format()))


@implements(format)
def _format(b: Builder, x: Value, spec: Value = _EMPTY, /) -> Value:
    number = number_of(x)
    is_plain = number is not None or type_of(x) == STR
    if not is_plain and (method := library.method(b, x, "__format__")):
        return method(spec)
    written = b.world.known(as_text(spec))
    if not written and (is_plain or _inherits(x, "__format__")):
        return _str(b, x)
    if not is_plain:
        raises = TypeError if _inherits(x, "__format__") else None
        raise unsupported(f"the format {written!r}", x, raises=raises)
    python = str if not number else float if number.dtype.kind == "f" else int
    form = formats.parse(written, python)
    lower = {str: formats.of_text, int: formats.of_int, float: formats.of_float}[python]
    return folded(b, format, x, constant(written)) or lower(b, x, form)


def _in_base(letter: str) -> Entry:
    return lambda b, x, /: formats.of_int(b, as_index(b, x), Format(letter, is_alternate=True))


implements(bin)(_in_base("b"))
implements(oct)(_in_base("o"))
implements(hex)(_in_base("x"))

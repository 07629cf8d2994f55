"""``str``, ``repr`` and ``format``, which are also what f-strings are made of."""

from __future__ import annotations

import numpy as np

from dask_gpumr.compiler import ir, registry
from dask_gpumr.compiler.arithmetic import as_index, as_item, number_of
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.comparison import EQUAL, holds
from dask_gpumr.compiler.custom import Consumer, Custom, class_of
from dask_gpumr.compiler.iteration import each, iterator
from dask_gpumr.compiler.library import character_tables, formats
from dask_gpumr.compiler.library.built_text import as_text, built, concatenated, folded, joined
from dask_gpumr.compiler.library.formats import Format
from dask_gpumr.compiler.mappings import each_item
from dask_gpumr.compiler.registry import Entry, implements
from dask_gpumr.compiler.stored_lists import InArena
from dask_gpumr.compiler.subscripts import length
from dask_gpumr.compiler.types import BYTES, NONE, STR
from dask_gpumr.compiler.values import Invocation, Value, constant, type_of, unsupported

_EMPTY = constant("")


def _inherits(value: Value, name: str) -> bool:
    """Whether its class has this method from ``object``."""
    python = class_of(value)
    return python is not None and getattr(python, name) is getattr(object, name)


@implements(str)
def _str(b: Builder, x: Value = _EMPTY, /, *codec: Value, **named: Value) -> Value:
    if codec or named:
        if type_of(x) != BYTES:
            raise unsupported("str() with an encoding", x)
        return registry.lookup(b, bytes.decode, x).invoke(Invocation(codec, named))
    if type_of(x) == STR:
        return x
    if (number := number_of(x)) and number.dtype != np.float32:
        return _repr(b, as_item(b, x))
    if method := registry.method(b, x, "__str__"):
        return method()
    if _inherits(x, "__str__") and (type_of(x) == NONE or registry.member(x, "__repr__")):
        return _repr(b, x)
    raise unsupported("str()", x)


@implements(repr)
def _repr(b: Builder, x: Value, /) -> Value:
    if known := folded(b, repr, x):
        return known
    if type_of(x) == NONE:
        return constant("None")
    if method := registry.method(b, x, "__repr__"):
        return method()
    raise unsupported("repr()", x)


@implements(bool.__repr__)
def _repr_of_bool(b: Builder, x: ir.Operand, /) -> Value:
    return b.fork(x, lambda: constant("True"), lambda: constant("False"))


implements(int.__repr__)(lambda b, x, /: formats.of_int(b, x, Format()))
implements(float.__repr__)(lambda b, x, /: formats.of_float(b, x, Format()))


@implements(str.__repr__, bytes.__repr__)
def _quoted(b: Builder, text: ir.Operand, /) -> Value:
    printable = b.arguments.table(character_tables.printable)
    quoted = built(b, "escapes.cuh", "py::quote_text", STR, text, printable)
    return quoted if text.type == STR else concatenated(b, constant("b"), quoted)


@implements(ascii)
def _ascii(b: Builder, x: Value, /) -> Value:
    return built(b, "escapes.cuh", "py::escape_beyond_ascii", STR, as_text(_repr(b, x)))


@implements(list.__repr__, tuple.__repr__, dict.__repr__)
def _repr_of_container(b: Builder, items: Value, /) -> Value:
    kind, python = type_of(items), class_of(items)
    if isinstance(kind, Custom) and not isinstance(kind, InArena):  # It may nest without end.
        raise unsupported("repr()", items)
    show = registry.lookup(b, repr)

    def loop(body: Consumer) -> None:
        if python is dict:
            colon = constant(": ")
            each_item(b, items, lambda key, x: body(concatenated(b, show(key), colon, show(x))))
        else:
            each(b, items, lambda item: body(show(item)))

    opening, closing = map(constant, repr(python() if python else ()))
    parts: list[Value] = [opening, joined(b, constant(", "), iterator(b, loop)), closing]
    if python is tuple:
        is_single = holds(b, EQUAL, length(b, items), constant(1))
        parts.insert(2, b.fork(is_single, lambda: constant(","), lambda: _EMPTY))
    return concatenated(b, *parts)


@implements(format)
def _format(b: Builder, x: Value, spec: Value = _EMPTY, /) -> Value:
    number = number_of(x)
    is_plain = number is not None or type_of(x) == STR
    if not is_plain and (method := registry.method(b, x, "__format__")):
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

"""The methods of ``str`` and ``bytes``."""

from __future__ import annotations

from collections.abc import Callable

from dask_gpumr.compiler import ir, tables
from dask_gpumr.compiler.arithmetic import as_index
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.comparison import exists
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.library import implements
from dask_gpumr.compiler.subscripts import END, bound, sliced
from dask_gpumr.compiler.types import BOOL, INT, NONE, STR, ListView
from dask_gpumr.compiler.values import NOTHING, ZERO, Items, Value, constant, describe, type_of

_UNLIMITED = constant(-1)


def _like(text: ir.Operand, value: Value) -> ir.Operand:
    if not isinstance(value, ir.Operand) or value.type != text.type:
        raise Refusal(f"{text.type} is needed, not {describe(value)}")
    return value


@implements(str.split, bytes.split)
def _split(
    b: Builder, text: ir.Operand, /, sep: Value = NOTHING, maxsplit: Value = _UNLIMITED
) -> Value:
    splits, name = as_index(b, maxsplit), text.type.cpp
    if type_of(sep) == NONE:
        return b.call("py::split_words", ListView(f"py::Words<{name}>", text.type), text, splits)
    fields = ListView(f"py::Fields<{name}>", text.type)
    if not (isinstance(sep, ir.Constant) and sep.value):
        b.insist("py::has_items", _like(text, sep))
    return b.call("py::split_fields", fields, text, _like(text, sep), splits)


def _stripper(*sides: str) -> Callable[..., Value]:
    def strip(b: Builder, text: ir.Operand, chars: Value = NOTHING, /) -> Value:
        unwanted = () if type_of(chars) == NONE else (_like(text, chars),)
        b.scan(text)
        for side in sides:
            text = b.call(f"py::strip_{side}", text.type, text, *unwanted)
        return text

    return strip


implements(str.strip, bytes.strip)(_stripper("left", "right"))
implements(str.lstrip, bytes.lstrip)(_stripper("left"))
implements(str.rstrip, bytes.rstrip)(_stripper("right"))


@implements(str.lower)
def _lower(b: Builder, text: ir.Operand, /) -> Value:
    b.scan(text)
    return b.attempt("py::lower", STR, text, b.arguments.table(tables.lower_case))


@implements(str.upper)
def _upper(b: Builder, text: ir.Operand, /) -> Value:
    b.scan(text)
    return b.attempt("py::upper", STR, text, b.arguments.table(tables.upper_case))


@implements(str.find, bytes.find)
def _find(
    b: Builder, text: ir.Operand, sub: Value, start: Value = NOTHING, end: Value = NOTHING, /
) -> Value:
    b.scan(text)
    return b.call(
        "py::find", INT, text, _like(text, sub), bound(b, start, ZERO), bound(b, end, END)
    )


def _affix_test(function: str) -> Callable[..., Value]:
    def test(
        b: Builder, text: ir.Operand, affix: Value, start: Value = NOTHING, end: Value = NOTHING, /
    ) -> Value:
        is_whole = type_of(start) == type_of(end) == NONE
        part = text if is_whole else _like(text, sliced(b, text, start, end))

        def matches(one: Value) -> ir.Operand:
            b.scan(_like(text, one))
            if not is_whole:  # Whether an empty affix matches depends on the bounds.
                b.insist("py::has_items", _like(text, one))
            return b.call(function, BOOL, part, _like(text, one))

        is_tuple = isinstance(affix, Items) and affix.kind is tuple
        return exists(b, affix, matches) if is_tuple else matches(affix)

    return test


implements(str.startswith, bytes.startswith)(_affix_test("py::starts_with"))
implements(str.endswith, bytes.endswith)(_affix_test("py::ends_with"))

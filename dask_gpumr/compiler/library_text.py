"""The methods of ``str`` and ``bytes``."""

from __future__ import annotations

from collections.abc import Callable

from dask_gpumr.compiler import ir, tables
from dask_gpumr.compiler.arithmetic import as_index
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.comparison import exists
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.library import implements
from dask_gpumr.compiler.stored_lists import fresh_list
from dask_gpumr.compiler.subscripts import END, bound, sliced
from dask_gpumr.compiler.tables import CLASSES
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
        words = ListView(f"py::Words<{name}>", text.type)
        return fresh_list(b, b.call("py::split_words", words, text, splits))
    fields = ListView(f"py::Fields<{name}>", text.type)
    if not (isinstance(sep, ir.Constant) and sep.value):
        b.insist("py::has_items", _like(text, sep))
    return fresh_list(b, b.call("py::split_fields", fields, text, _like(text, sep), splits))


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


def _finder(is_from_end: bool, raises: bool) -> Callable[..., Value]:
    def find(
        b: Builder, text: ir.Operand, sub: Value, start: Value = NOTHING, end: Value = NOTHING, /
    ) -> Value:
        b.scan(text)
        bounds = bound(b, start, ZERO), bound(b, end, END)
        index = b.call("py::find", INT, text, _like(text, sub), *bounds, constant(is_from_end))
        if raises:
            b.insist("py::is_found", index, raises=ValueError)
        return index

    return find


implements(str.find, bytes.find)(_finder(is_from_end=False, raises=False))
implements(str.rfind, bytes.rfind)(_finder(is_from_end=True, raises=False))
implements(str.index, bytes.index)(_finder(is_from_end=False, raises=True))
implements(str.rindex, bytes.rindex)(_finder(is_from_end=True, raises=True))


@implements(str.count, bytes.count)
def _count(b: Builder, text: ir.Operand, sub: Value, /) -> Value:
    b.scan(text)
    return b.call("py::count", INT, text, _like(text, sub))


def _partitioner(function: str) -> Callable[..., Value]:
    def partition(b: Builder, text: ir.Operand, sep: Value, /) -> Value:
        b.insist("py::has_items", _like(text, sep))
        b.scan(text)
        cut = b.call(function, INT, text, _like(text, sep))
        parts = (b.call(f"py::{at}_cut", text.type, text, cut) for at in ("before", "in", "after"))
        return Items(tuple, tuple(parts))

    return partition


implements(str.partition, bytes.partition)(_partitioner("py::first_cut"))
implements(str.rpartition, bytes.rpartition)(_partitioner("py::last_cut"))


def _affix_remover(function: str) -> Callable[..., Value]:
    def remove(b: Builder, text: ir.Operand, affix: Value, /) -> Value:
        b.scan(_like(text, affix))
        return b.call(function, text.type, text, _like(text, affix))

    return remove


implements(str.removeprefix, bytes.removeprefix)(_affix_remover("py::without_prefix"))
implements(str.removesuffix, bytes.removesuffix)(_affix_remover("py::without_suffix"))


def _class_test(some: int, each: int, none: int) -> Callable[..., Value]:
    def test(b: Builder, text: ir.Operand, /) -> Value:
        b.scan(text)
        table = b.arguments.table(tables.character_classes)
        return b.call("py::has_classes", BOOL, text, table, *map(constant, (some, each, none)))

    return test


for _name in "isalpha", "isalnum", "isdecimal", "isdigit", "isnumeric", "isspace":
    implements(getattr(str, _name))(_class_test(CLASSES[_name], CLASSES[_name], 0))
implements(str.islower)(_class_test(CLASSES["islower"], 0, CLASSES["isupper"] | CLASSES["title"]))
implements(str.isupper)(_class_test(CLASSES["isupper"], 0, CLASSES["islower"] | CLASSES["title"]))


@implements(str.isascii, bytes.isascii)
def _isascii(b: Builder, text: ir.Operand, /) -> Value:
    b.scan(text)
    return b.call("py::is_all_ascii", BOOL, text)


@implements(ord)
def _ord(b: Builder, character: Value, /) -> Value:
    if not isinstance(character, ir.Operand) or character.type != STR:
        raise Refusal(f"ord() takes a str here, not {describe(character)}")
    return b.attempt("py::ord", INT, character)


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

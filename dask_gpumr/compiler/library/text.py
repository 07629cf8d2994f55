"""The methods of ``str`` and ``bytes``."""

from __future__ import annotations

from collections.abc import Callable

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.arithmetic import as_index
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.comparison import exists
from dask_gpumr.compiler.custom import class_of
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.library import character_tables, lookup_tables
from dask_gpumr.compiler.library.built_text import as_text, folded
from dask_gpumr.compiler.library.lookup_tables import CLASSES
from dask_gpumr.compiler.registry import implements
from dask_gpumr.compiler.stored_lists import fresh_list
from dask_gpumr.compiler.subscripts import END, bound, sliced
from dask_gpumr.compiler.types import BOOL, BYTES, INT, NONE, STR, ListView
from dask_gpumr.compiler.values import (
    FALSE,
    NOTHING,
    ZERO,
    Items,
    Value,
    constant,
    describe,
    type_of,
)

_UNLIMITED = constant(-1)


def _like(text: ir.Operand, value: Value) -> ir.Operand:
    if text.type == BYTES and type_of(value) != BYTES:  # Some methods also take an int.
        raise Refusal(f"bytes is needed, not {describe(value)}")
    return as_text(value, text.type)


def _separator(b: Builder, text: ir.Operand, sep: Value) -> ir.Operand:
    separator = _like(text, sep)
    if not (isinstance(sep, ir.Constant) and sep.value):
        b.insist("py::has_items", separator, raises=ValueError)
    return separator


@implements(str.split, bytes.split)
def _split(
    b: Builder, text: ir.Operand, /, sep: Value = NOTHING, maxsplit: Value = _UNLIMITED
) -> Value:
    splits, name = as_index(b, maxsplit), text.type.cpp
    if type_of(sep) == NONE:
        words = ListView(f"py::Words<{name}>", text.type)
        return fresh_list(b, b.call("py::split_words", words, text, splits))
    fields = ListView(f"py::Fields<{name}>", text.type)
    separator = _separator(b, text, sep)
    return fresh_list(b, b.call("py::split_fields", fields, text, separator, splits))


@implements(str.rsplit, bytes.rsplit)
def _rsplit(
    b: Builder, text: ir.Operand, /, sep: Value = NOTHING, maxsplit: Value = _UNLIMITED
) -> Value:
    splits = as_index(b, maxsplit)
    separator = () if type_of(sep) == NONE else (_separator(b, text, sep),)
    rest = f"py::{'Fields' if separator else 'Words'}<{text.type.cpp}>"
    pieces = ListView(f"py::Headed<{rest}>", text.type)
    b.include("more_splits.cuh")
    b.scan(text)
    return fresh_list(b, b.attempt("py::split_from_end", pieces, text, *separator, splits))


@implements(str.splitlines, bytes.splitlines)
def _splitlines(b: Builder, text: ir.Operand, /, keepends: Value = FALSE) -> Value:
    lines = ListView(f"py::TextLines<{text.type.cpp}>", text.type)
    b.include("more_splits.cuh")
    return fresh_list(b, b.call("py::split_lines", lines, text, as_index(b, keepends)))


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
def _count(
    b: Builder, text: ir.Operand, sub: Value, start: Value = NOTHING, end: Value = NOTHING, /
) -> Value:
    b.scan(text)
    is_whole = type_of(start) == type_of(end) == NONE
    bounds = () if is_whole else (bound(b, start, ZERO), bound(b, end, END))
    return b.call("py::count", INT, text, _like(text, sub), *bounds)


def _partitioner(function: str) -> Callable[..., Value]:
    def partition(b: Builder, text: ir.Operand, sep: Value, /) -> Value:
        b.scan(text)
        cut = b.call(function, INT, text, _separator(b, text, sep))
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


def _classes(b: Builder, text: ir.Operand) -> ir.Operand:
    return b.arguments.table(
        lookup_tables.character_classes if text.type == STR else lookup_tables.byte_classes
    )


def _class_test(some: int, each: int, none: int) -> Callable[..., Value]:
    def test(b: Builder, text: ir.Operand, /) -> Value:
        b.scan(text)
        flags = map(constant, (some, each, none))
        return b.call("py::has_classes", BOOL, text, _classes(b, text), *flags)

    return test


for _name in "isalpha", "isalnum", "isdecimal", "isdigit", "isnumeric", "isspace":
    _methods = (getattr(python, _name) for python in (str, bytes) if hasattr(python, _name))
    implements(*_methods)(_class_test(CLASSES[_name], CLASSES[_name], 0))
_LOWER, _UPPER, _TITLE = CLASSES["islower"], CLASSES["isupper"], CLASSES["title"]
implements(str.islower, bytes.islower)(_class_test(_LOWER, 0, _UPPER | _TITLE))
implements(str.isupper, bytes.isupper)(_class_test(_UPPER, 0, _LOWER | _TITLE))


@implements(str.istitle, bytes.istitle)
def _istitle(b: Builder, text: ir.Operand, /) -> Value:
    b.scan(text)
    flags = constant(_UPPER | _TITLE), constant(_LOWER)
    return b.call("py::is_titled", BOOL, text, _classes(b, text), *flags)


@implements(str.isprintable)
def _isprintable(b: Builder, text: ir.Operand, /) -> Value:
    b.scan(text)
    return b.call("py::has_only", BOOL, text, b.arguments.table(character_tables.printable))


@implements(str.isidentifier)
def _isidentifier(b: Builder, text: ir.Operand, /) -> Value:
    b.scan(text)
    table = b.arguments.table(character_tables.identifier_parts)
    return b.call("py::is_identifier", BOOL, text, table)


@implements(str.isascii, bytes.isascii)
def _isascii(b: Builder, text: ir.Operand, /) -> Value:
    b.scan(text)
    return b.call("py::is_all_ascii", BOOL, text)


@implements(ord)
def _ord(b: Builder, character: Value, /) -> Value:
    if not isinstance(character, ir.Operand) or character.type not in (STR, BYTES):
        raise Refusal(f"ord() takes a str, not {describe(character)}")
    return folded(b, ord, character) or b.attempt("py::ord", INT, character, raises=TypeError)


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

        if class_of(affix) is tuple:
            return exists(b, affix, matches)
        return matches(affix)

    return test


implements(str.startswith, bytes.startswith)(_affix_test("py::starts_with"))
implements(str.endswith, bytes.endswith)(_affix_test("py::ends_with"))

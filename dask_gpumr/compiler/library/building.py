"""The operators and methods that make a new ``str`` or ``bytes``."""

from __future__ import annotations

import operator

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.arithmetic import as_index
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.library.built_text import (
    as_text,
    built,
    folded,
    joined,
    padded,
    pay_for_copies,
    spelled,
)
from dask_gpumr.compiler.registry import Entry, implements
from dask_gpumr.compiler.types import INT, STR
from dask_gpumr.compiler.values import Value, constant, type_of, unsupported

_HEADER = "building.cuh"
_UNLIMITED, _TAB = constant(-1), constant(8)
_LONGEST_REPEATED = 2**16


@implements(str.__add__, bytes.__add__)
def _add(b: Builder, head: ir.Operand, tail: Value, /) -> Value:
    if not isinstance(tail, ir.Operand) or type_of(tail) != head.type:
        raise unsupported("`+`", head, tail)
    if known := folded(b, operator.add, head, tail):
        return known
    b.include(_HEADER)
    if not b.loop_depth:
        return b.attempt("py::concatenate", head.type, b.arena, head, tail)
    b.scan(tail)
    result = b.attempt("py::lengthen", head.type, b.arena, head, tail)
    b.spend(b.call("py::weight_of_copy", INT, head, result))
    return result


def _few_copies(text: str, count: int) -> str:
    if len(text) * count > _LONGEST_REPEATED:
        raise OverflowError
    return text * count


@implements(str.__mul__, str.__rmul__, bytes.__mul__, bytes.__rmul__)
def _repeat(b: Builder, text: ir.Operand, times: Value, /) -> Value:
    count = as_index(b, times)
    if known := folded(b, _few_copies, text, count):
        return known
    pay_for_copies(b, text, count)
    return built(b, _HEADER, "py::repeat_text", text.type, text, count)


@implements(str.join, bytes.join, whole=True)
def _join(b: Builder, separator: ir.Operand, parts: Value, /) -> Value:
    return joined(b, separator, parts)


@implements(str.replace, bytes.replace)
def _replace(
    b: Builder, text: ir.Operand, old: Value, new: Value, count: Value = _UNLIMITED, /
) -> Value:
    operands = text, as_text(old, text.type), as_text(new, text.type), as_index(b, count)
    known = folded(b, lambda text, *rest: text.replace(*rest), *operands)
    return known or built(b, _HEADER, "py::replace", text.type, *operands)


def _padder(align: str) -> Entry:
    def pad(b: Builder, text: ir.Operand, width: Value, fill: Value | None = None, /) -> Value:
        wanted = as_index(b, width)
        filler = as_text(fill, text.type) if fill else spelled(" ", text.type)
        if fill:
            b.insist("py::is_one_character", filler, raises=TypeError)
        return padded(b, text, wanted, filler, align)

    return pad


implements(str.ljust, bytes.ljust)(_padder("<"))
implements(str.rjust, bytes.rjust)(_padder(">"))
implements(str.center, bytes.center)(_padder("c"))


@implements(str.zfill, bytes.zfill)
def _zfill(b: Builder, text: ir.Operand, width: Value, /) -> Value:
    wanted, zero = as_index(b, width), spelled("0", text.type)
    pay_for_copies(b, zero, wanted)
    return built(b, _HEADER, "py::fill_with_zeros", text.type, text, wanted, zero)


@implements(str.expandtabs, bytes.expandtabs)
def _expandtabs(b: Builder, text: ir.Operand, /, tabsize: Value = _TAB) -> Value:
    operands = text, as_index(b, tabsize), spelled(" ", text.type)
    return built(b, _HEADER, "py::expand_tabs", text.type, *operands)


@implements(chr)
def _chr(b: Builder, code: Value, /) -> Value:
    number = as_index(b, code)
    b.include(_HEADER)
    return folded(b, chr, number) or b.attempt(
        "py::character_of", STR, b.arena, number, raises=ValueError, when="py::is_no_character"
    )

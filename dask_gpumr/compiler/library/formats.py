"""Format specifications, and the text that they make of strings and numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from dask_gpumr.compiler import ir, registry
from dask_gpumr.compiler.arithmetic import as_float, convert
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.library import lookup_tables
from dask_gpumr.compiler.library.built_text import as_text, built, concatenated, padded
from dask_gpumr.compiler.subscripts import sliced
from dask_gpumr.compiler.types import FLOAT, INT, STR
from dask_gpumr.compiler.values import ZERO, Value, constant

_HEADER = "format.cuh"
_SPEC = re.compile(
    r"(?:(?P<fill>.)?(?P<align>[<>=^]))?(?P<sign>[-+ ])?(?P<z>z)?(?P<alternate>#)?(?P<zero>0)?"
    r"(?P<width>[0-9]{0,4})(?P<separator>[,_])?(?:\.(?P<precision>[0-9]{1,4}))?"
    r"(?P<type>[sdboxXcfFeEgG%])?",
    re.DOTALL,
)
_BASES = {"": 10, "d": 10, "b": 2, "o": 8, "x": 16, "X": 16}


@dataclass(frozen=True)
class Format:
    type: str = ""
    fill: str = " "
    align: str = ">"
    #: What a number has in the place of a minus.
    plus: str = ""
    drops_minus_zero: bool = False
    is_alternate: bool = False
    width: int = 0
    separator: str = ""
    #: For an int, which has one only under ``%``: the fewest digits.
    precision: int | None = None


def parse(spec: str, python: type) -> Format:
    """For values of the class ``str``, ``int`` or ``float``."""
    found = _SPEC.fullmatch(spec)
    if not found:
        raise Refusal(f"the format {spec!r} is not supported")
    try:
        format(python(), spec)
    except ValueError:
        reason = f"{spec!r} is not a format for {python.__name__}"
        raise Refusal(reason, raises=ValueError) from None
    return Format(
        type=found["type"] or "",
        fill=found["fill"] or found["zero"] or " ",
        align=found["align"] or ("<" if python is str else "=" if found["zero"] else ">"),
        plus=(found["sign"] or "").strip("-"),
        drops_minus_zero=bool(found["z"]),
        is_alternate=bool(found["alternate"]),
        width=int(found["width"] or 0),
        separator=found["separator"] or "",
        precision=int(found["precision"]) if found["precision"] else None,
    )


def of_text(b: Builder, text: Value, form: Format) -> ir.Operand:
    if form.precision is not None:
        text = sliced(b, text, ZERO, constant(form.precision))
    if not form.width:
        return as_text(text)
    return padded(b, as_text(text), constant(form.width), constant(form.fill), form.align)


def of_int(b: Builder, x: Value, form: Format) -> ir.Operand:
    if form.type == "c":
        with b.handling(()):  # Its errors are not those of chr().
            character = registry.lookup(b, chr)(convert(b, x, INT))
        return of_text(b, character, replace(form, align=form.align.replace("=", ">")))
    if form.type not in _BASES:
        return of_float(b, x, form)
    base, letter = _BASES[form.type], constant(ord(form.type or "d"))
    operands = convert(b, x, INT), constant(form.precision or 1), letter
    digits = built(b, _HEADER, f"py::int_text<{base}>", STR, *operands)
    prefix = f"0{form.type}" if form.is_alternate and base != 10 else ""
    return _laid_out(b, digits, form, prefix, group=3 if base == 10 else 4)


def of_float(b: Builder, x: Value, form: Format) -> ir.Operand:
    letter = form.type.replace("%", "f") or ("r" if form.precision is None else "n")
    precision = 6 if form.precision is None else form.precision
    settings = ord(letter), precision, form.is_alternate, form.drops_minus_zero

    def spell(number: ir.Operand) -> ir.Operand:
        if form.type == "%":
            number = b.attempt("py::multiply", FLOAT, number, constant(100.0))
        fives = b.arguments.table(lookup_tables.powers_of_five)
        return built(b, _HEADER, "py::float_text", STR, number, *map(constant, settings), fives)

    x = as_float(b, x)
    if x.type == FLOAT:
        digits = spell(x)
    else:
        bounds = [b.call(f"py::{side}_bound", FLOAT, x) for side in ("lower", "upper")]
        b.insist("py::is_less_or_equal", *bounds)
        digits, other = map(spell, bounds)
        b.insist("equal", digits, other)
    if form.type == "%":
        digits = concatenated(b, digits, constant("%"))
    return _laid_out(b, digits, form, prefix="", group=3)


def _laid_out(b: Builder, text: ir.Operand, form: Format, prefix: str, group: int) -> ir.Operand:
    inner = form.width if form.align == "=" else 0
    if form.plus or prefix or form.separator or inner:
        settings = form.plus, prefix, form.fill, inner, ord(form.separator or "\0"), group
        text = built(b, _HEADER, "py::lay_out_number", STR, text, *map(constant, settings))
    return of_text(b, text, replace(form, width=form.width - inner, precision=None))

"""Chooses the calls that stay out of line.

NVRTC inlines all that it can, and its time grows faster than the function that results. So only
a fixed number of a mapper's bulky calls are left to it: those in the deepest loops.
"""

from __future__ import annotations

from collections.abc import Iterator

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.numeric_types import Number
from dask_gpumr.compiler.types import BYTES, STR, ListView

_MOST_INLINED = 24
_BULKY = {
    "emit",
    "py::floor_divide",
    "py::modular_power",
    "py::modulo",
    "py::power",
    "py::round_to",
}
# Those that take text, and do not read it.
_SLIGHT = {
    *("::make_tuple", "py::extend_budget", "py::has_items", "py::is_plain", "py::weight"),
    *("py::split_fields", "py::split_words", "py::set_item", ""),
}


def outlined_calls(statements: list[ir.Statement]) -> set[ir.Call]:
    depths = dict(_bulky_calls(statements, depth=0))
    return set(sorted(depths, key=depths.__getitem__, reverse=True)[_MOST_INLINED:])


def _bulky_calls(statements: list[ir.Statement], depth: int) -> Iterator[tuple[ir.Call, int]]:
    for statement in statements:
        if isinstance(statement, ir.Call) and _is_bulky(statement):
            yield statement, depth
        yield from _bulky_calls(ir.nested(statement), depth + isinstance(statement, ir.Loop))


def _is_bulky(call: ir.Call) -> bool:
    kinds = [operand.type for operand in call.operands]
    if call.function.startswith("py::math_"):
        return any(isinstance(kind, Number) and kind.inexact for kind in kinds)
    if call.function.startswith(("matcher_", "py::re::")):  # A pattern's work is in its matcher.
        return call.function.startswith("matcher_")
    takes_text = any(kind in (STR, BYTES) or isinstance(kind, ListView) for kind in kinds)
    return call.function in _BULKY or (takes_text and call.function not in _SLIGHT)

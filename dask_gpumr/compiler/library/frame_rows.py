"""The rows of DataFrames: named tuples of which a table holds only some fields."""

from __future__ import annotations

import functools
from collections import namedtuple
from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_gpumr.compiler import ir, packing
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.frozen import record
from dask_gpumr.compiler.numeric_types import Number
from dask_gpumr.compiler.types import TupleOf, Type
from dask_gpumr.compiler.values import Unusable, Value


@functools.lru_cache
def row_class(names: tuple[str, ...]) -> Any:
    """As ``itertuples`` makes it, which names a field by its position if it has to."""
    return namedtuple("Pandas", names, rename=True, module="pandas.core.frame")


@dataclass(frozen=True)
class NumpyCell(Type):
    """A column's NumPy scalars, each widened to a word."""

    dtype: np.dtype[Any]

    @property
    def cpp(self) -> str:
        return "f64" if self.dtype.kind == "f" else "i64"

    def __str__(self) -> str:
        return f"numpy.{self.dtype}"


@dataclass(frozen=True)
class Unheld:
    """A field that is in no table. It is an error only to use it."""

    reason: str
    advice: str = "convert the column first"


@dataclass(frozen=True)
class FrameRow(Type):
    names: tuple[str, ...]
    fields: tuple[Type | Unheld, ...]

    def __hash__(self) -> int:
        return hash(self.cpp)

    @functools.cached_property
    def stored(self) -> TupleOf:
        return TupleOf(tuple(field for field in self.fields if isinstance(field, Type)))

    @property
    def cpp(self) -> str:
        return self.stored.cpp

    def __str__(self) -> str:
        named = zip(self.names, self.fields, strict=True)
        return f"Pandas({', '.join(f'{n}: {f}' for n, f in named if isinstance(f, Type))})"


def _load_number(b: Builder, cell: ir.Operand) -> Value:
    assert isinstance(cell.type, NumpyCell)
    number = Number(cell.type.dtype, numpy=True)
    return b.call(f"static_cast<{number.cpp}>", number, cell)


def _load_row(b: Builder, row: ir.Operand) -> Value:
    kind = row.type
    assert isinstance(kind, FrameRow)
    cells = (b.call(f"get<{at}>", item, row) for at, item in enumerate(kind.stored.items))
    items = [
        Unusable(Refusal(f"the column {name} {field.reason}", field.advice))
        if isinstance(field, Unheld)
        else packing.unpacked(b, next(cells))
        for name, field in zip(kind.names, kind.fields, strict=True)
    ]
    return record(row_class(kind.names), tuple(items))


packing.LOADERS[NumpyCell] = _load_number
packing.LOADERS[FrameRow] = _load_row

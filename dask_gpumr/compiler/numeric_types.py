"""The types of numbers beyond plain ``bool``, ``int`` and ``float``, and of NumPy's records."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_gpumr.compiler.types import BOOL, FLOAT, INT, Type
from dask_gpumr.errors import NotCompilable

DType = np.dtype[Any]

_CPP_NAMES: dict[DType, str] = {
    np.dtype(bool): "bool",
    **{np.dtype(f"{kind}{size}"): f"{kind}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)},
    **{np.dtype(f"f{size}"): f"f{8 * size}" for size in (4, 8)},
}


@dataclass(frozen=True)
class Number(Type):
    """A NumPy scalar, or a float whose last places depend on the libm (``inexact.cuh``), or both.

    Arithmetic also describes Python's plain numbers so: ``as_number`` and ``canonical`` convert.
    """

    dtype: DType
    numpy: bool = False
    inexact: bool = False

    @property
    def cpp(self) -> str:
        name = _CPP_NAMES[self.dtype]
        return f"py::Inexact<{name}>" if self.inexact else name

    @property
    def canonical(self) -> Type:
        return _PLAIN.get(self, self)

    def __str__(self) -> str:
        return f"numpy.{self.dtype}" if self.numpy else "float"


_PLAIN: dict[Number, Type] = {
    Number(np.dtype(bool)): BOOL,
    Number(np.dtype("i8")): INT,
    Number(np.dtype("f8")): FLOAT,
}
_NUMBERS: dict[Type | None, Number] = {plain: number for number, plain in _PLAIN.items()}
INEXACT = Number(np.dtype("f8"), inexact=True)
NUMPY_BOOL = Number(np.dtype(bool), numpy=True)


def as_number(kind: Type | None) -> Number | None:
    return kind if isinstance(kind, Number) else _NUMBERS.get(kind)


class Stored(Type):
    """Something as it lies in an array. See ``numpy.cuh``."""

    @property
    def loaded(self) -> Type:
        """The type of the value that Python code gets."""
        return self


@dataclass(frozen=True)
class Element(Stored):
    dtype: DType

    @property
    def cpp(self) -> str:
        return f"py::Element<{_CPP_NAMES[self.dtype]}>"

    @property
    def loaded(self) -> Type:
        return Number(self.dtype, numpy=True)

    def __str__(self) -> str:
        return str(self.loaded)


@dataclass(frozen=True)
class Row(Stored):
    item: Stored
    length: int
    alignment: int

    @property
    def cpp(self) -> str:
        return f"py::Row<{self.item.cpp}, {self.length}, {self.alignment}>"

    @property
    def loaded(self) -> Type:
        return ArrayOf(self.item, self.length)

    def __str__(self) -> str:
        return str(self.loaded)


@dataclass(frozen=True)
class Structured(Stored):
    """A field of an unsupported type is an error only when it is read."""

    dtype: DType
    alignment: int

    @property
    def cpp(self) -> str:
        return f"py::Structured<{self.dtype.itemsize}>"

    def __str__(self) -> str:
        return f"record({', '.join(self.dtype.names or ())})"


@dataclass(frozen=True)
class ArrayOf(Type):
    """A view of an array. Its length is None when only the running code knows it."""

    item: Stored
    length: int | None

    @property
    def cpp(self) -> str:
        return f"py::Array<{self.item.cpp}>"

    def __str__(self) -> str:
        return f"array[{self.item}{'' if self.length is None else f', {self.length}'}]"


def stored_type(dtype: DType, shape: tuple[int, ...], alignment: int = 16) -> Stored | None:
    """The type of an item at an address that is a multiple of ``alignment``, if it has one."""
    if dtype.subdtype:
        return stored_type(dtype.subdtype[0], shape + dtype.subdtype[1], alignment)
    if shape:
        item = stored_type(dtype, shape[1:], alignment)
        size = dtype.itemsize * math.prod(shape)
        return item and Row(item, int(shape[0]), math.gcd(alignment, size))
    if dtype.names and not dtype.hasobject:
        return Structured(dtype, math.gcd(alignment, dtype.itemsize))
    return Element(dtype) if dtype in _CPP_NAMES else None


def numpy_type(dtype: DType, shape: tuple[int, ...]) -> Type:
    """The type of one record of an array whose shape is ``(records, *shape)``.

    >>> print(numpy_type(np.dtype("float32"), (3,)))
    array[numpy.float32, 3]
    """
    kind = stored_type(np.dtype(dtype), tuple(shape))
    if kind is None:
        raise NotCompilable(
            f"cannot compile for records of dtype {dtype}\n"
            "Instead: convert the array with astype() to bool, an integer type, float32 or float64."
        )
    return kind

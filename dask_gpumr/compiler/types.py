"""The static types of compiled code."""

from __future__ import annotations

import datetime
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property


class Type(ABC):
    """A Python type that C++ can hold. ``str(type)`` is its name for users."""

    @property
    @abstractmethod
    def cpp(self) -> str:
        """The name of the C++ type."""


@dataclass(frozen=True)
class Scalar(Type):
    """Instances of exactly one built-in class."""

    python: type
    cpp_name: str

    @property
    def cpp(self) -> str:
        return self.cpp_name

    def __str__(self) -> str:
        return "None" if self == NONE else self.python.__name__


@dataclass(frozen=True)
class TupleOf(Type):
    """A fixed number of fields."""

    items: tuple[Type, ...]
    #: What holds them in Python: a tuple, a named tuple, a list, or a dict with the keys ``names``.
    python: type = tuple
    names: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash(self.cpp)  # Engines look types up often, and this is not recursive.

    @cached_property
    def cpp(self) -> str:
        return f"Tuple<{', '.join(item.cpp for item in self.items)}>"

    def __str__(self) -> str:
        fields = (
            map("{}: {}".format, self.names, self.items)
            if self.python is dict
            else map(str, self.items)
        )
        return f"{self.python.__name__}[{', '.join(fields)}]"


@dataclass(frozen=True)
class UnionOf(Type):
    """A column's values of several types, none of them a union."""

    cases: tuple[Type, ...]

    @cached_property
    def stored(self) -> TupleOf:
        """The index of the case, and a field for each case. All but that one are zero or empty."""
        return TupleOf((INT, *self.cases))

    @property
    def cpp(self) -> str:
        return self.stored.cpp

    def __str__(self) -> str:
        return " | ".join(map(str, self.cases))


@dataclass(frozen=True)
class Timestamp(Type):
    """A column's datetimes, as microseconds since 1970 in UTC, or on the clock if naive."""

    #: Seconds east of UTC, for a `datetime.timezone` without a name. None for naive ones.
    offset: int | None

    @property
    def cpp(self) -> str:
        return "i64"

    def __str__(self) -> str:
        return "datetime"


NONE = Scalar(type(None), "None")
BOOL = Scalar(bool, "bool")
INT = Scalar(int, "i64")
FLOAT = Scalar(float, "f64")
STR = Scalar(str, "Str")
BYTES = Scalar(bytes, "Bytes")
DATE = Scalar(datetime.date, "i64")  # In a column: days since 1970.
DURATION = Scalar(datetime.timedelta, "i64")  # In a column: microseconds.
RANGE = Scalar(range, "py::Range")
WRITER = Scalar(object, "py::Writer")
RUNNING_SUM = Scalar(float, "py::CompensatedSum")


@dataclass(frozen=True)
class ListView(Type):
    """A list that is never built, such as the result of ``split``. See ``sequence.cuh``."""

    cpp_name: str
    item: Type

    @property
    def cpp(self) -> str:
        return self.cpp_name

    def __str__(self) -> str:
        return f"list[{self.item}]"

"""The static types of compiled code."""

from __future__ import annotations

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
    items: tuple[Type, ...]

    def __hash__(self) -> int:
        return hash(self.cpp)  # Engines look types up often, and this is not recursive.

    @cached_property
    def cpp(self) -> str:
        return f"Tuple<{', '.join(item.cpp for item in self.items)}>"

    def __str__(self) -> str:
        return f"tuple[{', '.join(map(str, self.items))}]"


NONE = Scalar(type(None), "None")
BOOL = Scalar(bool, "bool")
INT = Scalar(int, "i64")
FLOAT = Scalar(float, "f64")
STR = Scalar(str, "Str")
BYTES = Scalar(bytes, "Bytes")
RANGE = Scalar(range, "py::Range")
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


@dataclass(frozen=True)
class StrSet(Type):
    """Captured strings in a hash table. See ``str_set.cuh``."""

    @property
    def cpp(self) -> str:
        return "const py::StrSet*"

    def __str__(self) -> str:
        return "a set or a long list of strings (which serves only for `in`)"


STR_SET = StrSet()

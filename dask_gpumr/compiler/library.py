"""The table of the functions and methods that compile.

An entry takes the builder and then the call's arguments, and its Python signature says which calls
it accepts. ``library_*.py`` fill the table.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import by_case
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.values import Function, Invocation, Value

Entry = Callable[..., Value]
E = TypeVar("E", bound=Entry)

# By id, because a captured object need not be hashable. All of these live as long as the process.
_ENTRIES: dict[int, Entry] = {}
_METHOD_NAMES: set[str] = set()
_signature = functools.cache(inspect.signature)


def implements(*functions: Any) -> Callable[[E], E]:
    """Enter the lowering of functions such as ``len``, or of methods such as ``str.split``."""

    def register(entry: E) -> E:
        for function in functions:
            _ENTRIES[id(function)] = entry
            if hasattr(function, "__objclass__"):
                _METHOD_NAMES.add(function.__name__)
        return entry

    return register


def is_implemented(function: object) -> bool:
    return id(function) in _ENTRIES


def is_method(name: str) -> bool:
    """Whether any type has a method of this name that compiles."""
    return name in _METHOD_NAMES


def lookup(b: Builder, function: Any, *bound: Value) -> Function:
    entry = _ENTRIES[id(function)]

    def invoke(call: Invocation) -> Value:
        try:
            _signature(entry).bind(b, *bound, *call.positional, **call.keywords)
        except TypeError as error:
            raise Refusal(f"this call of {function.__name__}() is not supported: {error}") from None
        return call.then(by_case(entry)(b, *bound, *call.positional, **call.keywords))

    return Function(invoke)

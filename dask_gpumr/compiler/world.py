"""Turns the objects that a function captured into values."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from dask_gpumr.compiler import ir, library, reflection, subscripts
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import split
from dask_gpumr.compiler.diagnostics import Refusal, Source
from dask_gpumr.compiler.merging import large_int
from dask_gpumr.compiler.numeric_types import ArrayOf, Number
from dask_gpumr.compiler.snapshot import call_method
from dask_gpumr.compiler.statements import function_of
from dask_gpumr.compiler.types import BYTES, STR, Scalar
from dask_gpumr.compiler.values import (
    NOTHING,
    Either,
    Function,
    Invocation,
    Items,
    Object,
    Unusable,
    Value,
    describe,
    type_of,
    usable,
)

_IMPORTABLE = {"math": math, "operator": operator}


class CapturedWorld:
    def __init__(self, b: Builder, sources: Mapping[CodeType, Source]) -> None:
        self.b, self.depth = b, 0
        self._sources = sources
        # By where each was found, never by value: the code must not depend on which are equal.
        self._loaded: dict[Hashable, Value] = {}
        self._owners: list[object] = []

    def module(self, name: str) -> Value:
        if name not in _IMPORTABLE:
            raise Refusal("this import is not supported here", "import it outside the function")
        return Object(_IMPORTABLE[name])

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Either):
            return split(self.b, owner, lambda case: self.attribute(case, name))
        kind = type_of(owner)
        if isinstance(owner, Object | Function) and owner.python is not None:
            member = self._member(owner.python, name, reflection.attribute_of)
            if isinstance(member, Object) and isinstance(member.python, reflection.Getter):
                if getter := self._callable(member.python.method):
                    return getter()
                raise Refusal(f"the property {name} is supported only on a captured name")
            return member
        if isinstance(owner, ir.Operand) and isinstance(kind, ArrayOf) and name == "shape":
            return subscripts.shape(self.b, owner)
        python = kind.python if isinstance(kind, Scalar) and kind in (STR, BYTES) else None
        if isinstance(kind, Number) and kind.numpy:
            python = np.generic
        if python and library.is_implemented(method := vars(python).get(name)):
            return library.lookup(self.b, method, owner)
        raise Refusal(f"{describe(owner)}.{name} is not supported")

    def load(self, item: Any) -> Value:
        if item is None:
            return NOTHING
        if argument := self.b.arguments.hold(item):
            return argument
        if type(item) in (tuple, list, set, frozenset):
            return self._container(item)
        if isinstance(item, np.ndarray | np.generic | int | str | dict):
            return Unusable(_not_held(item))
        return self._callable(item) or Object(item)

    def _member(self, owner: object, name: str, read: Callable[[Any, str], Any]) -> Value:
        if (id(owner), name) not in self._loaded:
            self._owners.append(owner)
            self._loaded[id(owner), name] = self.load(read(owner, name))
        return self._loaded[id(owner), name]

    def _container(self, container: Any) -> Value:
        is_set = isinstance(container, set | frozenset)
        is_long = len(container) > reflection.MOST_ITEMS
        if (is_set or is_long) and set(map(type, container)) == {str}:
            return self.b.arguments.str_set(container)
        if is_long:
            reason = f"it has more than {reflection.MOST_ITEMS} items"
            return Unusable(Refusal(reason, "use a NumPy array, if they are numbers"))
        if is_set and any(isinstance(item, np.generic | tuple) for item in container):
            return Unusable(Refusal("a captured set may hold only Python's numbers and strings"))
        items = tuple(map(self.load, container))
        unusable = (item for item in items if isinstance(item, Unusable))
        return next(unusable, Items(set if is_set else type(container), items))

    def _callable(self, item: Any) -> Function | None:
        if library.is_implemented(item):
            return self._library_function(item)
        if isinstance(item, FunctionType) and item.__code__ in self._sources:
            return self._function(item)
        if isinstance(item, MethodType):
            return self._partial(item.__func__, [Object(item.__self__)], {})
        if type(item) is functools.partial:
            keywords = {name: self.load(value) for name, value in item.keywords.items()}
            return self._partial(item.func, list(map(self.load, item.args)), keywords)
        if type(item) is operator.methodcaller:
            return self._method_caller(*reflection.call_of(item))
        if (method := call_method(item)) and method.__code__ in self._sources:
            function = self._partial(method, [Object(item)], {})
            return function and replace(function, python=item)
        return None

    def _method_caller(self, name: str, given: tuple[Any, ...], named: dict[str, Any]) -> Function:
        positional = [*map(self.load, given)]
        keywords = {keyword: self.load(value) for keyword, value in named.items()}

        def invoke(call: Invocation) -> Value:
            if len(call.positional) != 1 or call.keywords:
                raise Refusal("a methodcaller takes one argument")
            method = self.attribute(usable(call.positional[0]), name)
            if not isinstance(method, Function):
                raise Refusal(f"{describe(method)} cannot be called")
            values = {keyword: usable(value) for keyword, value in keywords.items()}
            return method.invoke(Invocation([*map(usable, positional)], values, call.then))

        return Function(invoke)

    def _library_function(self, item: Any) -> Function:
        function = library.lookup(self.b, item)
        if not hasattr(item, "__objclass__"):
            return Function(function.invoke, item)

        def invoke(call: Invocation) -> Value:  # As in str.lower(word).
            kind = type_of(call.positional[0]) if call.positional else None
            if not (isinstance(kind, Scalar) and kind.python is item.__objclass__):
                raise Refusal(f"{item.__qualname__}() needs a {item.__objclass__.__name__}")
            return function.invoke(call)

        return Function(invoke)

    def _function(self, function: FunctionType) -> Function:
        source = self._sources[function.__code__]
        defaults = {name: self.load(x) for name, x in reflection.defaults_of(function).items()}

        def read_outer(name: str) -> Value:
            return self._member(function, name, reflection.outer_variable)

        return function_of(self, source, source.node, defaults, read_outer)

    def _partial(
        self, item: Any, first: list[Value], keywords: dict[str, Value]
    ) -> Function | None:
        function = self._callable(item)
        if function is None:
            return None

        def invoke(call: Invocation) -> Value:
            positional = [*map(usable, first), *call.positional]
            given = {name: usable(value) for name, value in keywords.items()}
            return function.invoke(
                replace(call, positional=positional, keywords={**given, **call.keywords})
            )

        return Function(invoke)


def _not_held(item: object) -> Refusal:
    if isinstance(item, np.ndarray | np.generic):
        return Refusal(
            f"this {type(item).__name__} of dtype {item.dtype} is not supported",
            "use a plain array of bool, an integer type, float32 or float64",
        )
    if type(item) is int:
        return large_int()
    return Refusal(f"this captured {type(item).__name__} is not supported")

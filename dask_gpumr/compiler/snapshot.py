"""Copies a callable with all that it reads, so that later changes do not show."""

from __future__ import annotations

import copy
import dis
import functools
import itertools
import os
import sys
import sysconfig
from collections import ChainMap
from collections.abc import Iterator
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

_IMMUTABLE = {type(None), bool, int, float, complex, str, bytes, range, object}
_SETTINGS = {*_IMMUTABLE, tuple, list, set, frozenset, dict, np.ndarray} - {type(None), object}
_STDLIB = (os.path.join(sysconfig.get_path("stdlib"), ""), "<frozen ")


def innermost(function: Any) -> Any:
    """The function that runs when a partial, a bound method or a callable object is called."""
    if isinstance(function, functools.partial):
        return innermost(function.func)
    if isinstance(function, MethodType):
        return innermost(function.__func__)
    return call_method(function) or function


def call_method(instance: object) -> FunctionType | None:
    """The ``__call__`` that the class of an object defines in Python."""
    found = (vars(base)["__call__"] for base in type(instance).__mro__ if "__call__" in vars(base))
    method = next(found, None)
    return method if isinstance(method, FunctionType) else None


def _is_installed(filename: str) -> bool:
    return "site-packages" in filename or "dist-packages" in filename


def _package(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


class Snapshot:
    """One consistent copy: objects that were shared, or that held each other, still do."""

    def __init__(self, root: object) -> None:
        inner = innermost(root)
        self._home = _package(inner) if isinstance(inner, FunctionType) else None
        # By id, as copy.deepcopy keeps it. The originals are held so that no id is reused.
        self._copies: dict[int, Any] = {}
        self._originals: list[object] = []
        self._stand_ins: dict[tuple[int, str], SimpleNamespace | None] = {}
        #: The copies of functions.
        self.functions: list[FunctionType] = []

    def is_users(self, function: FunctionType) -> bool:
        """Whether a function is the user's own. The package that holds the root counts as such."""
        filename = function.__code__.co_filename
        if _is_installed(filename):
            return _package(function) == self._home
        return not filename.startswith(_STDLIB)

    def of_callable(self, function: Any) -> Any:
        method = call_method(function)
        if method and self.is_users(method):
            return MethodType(self.of(method), self.of(function))
        return self.of(function)

    def of(self, item: Any) -> Any:
        if type(item) in _IMMUTABLE or isinstance(item, type | ModuleType | Iterator):
            return item
        if id(item) not in self._copies:
            self._remember(item, self._copy(item))
        return self._copies[id(item)]

    def _remember(self, item: object, duplicate: Any) -> Any:
        self._originals.append(item)
        return self._copies.setdefault(id(item), duplicate)

    def _copy(self, item: Any) -> Any:
        kind = type(item)
        if kind is FunctionType:
            return self._function(item) if self.is_users(item) else item
        if kind is MethodType:
            return MethodType(self.of(item.__func__), self.of(item.__self__))
        if kind is BuiltinMethodType:
            if isinstance(item.__self__, list | set | dict | np.ndarray):
                return getattr(self.of(item.__self__), item.__name__)
            return item
        if kind is functools.partial:
            function = self.of_callable(item.func)
            return functools.partial(function, *self.of(item.args), **self.of(item.keywords))
        if kind in (tuple, list, set, frozenset, dict):
            return self._container(item)
        return self._instance(item)

    def _container(self, item: Any) -> Any:
        kind = type(item)
        held = (*item, *item.values()) if kind is dict else item
        if _IMMUTABLE.issuperset(map(type, held)):
            return copy.copy(item)
        if kind not in (list, dict):
            return kind(map(self.of, item))
        duplicate = self._remember(item, kind())  # It may hold itself.
        if kind is list:
            duplicate.extend(map(self.of, item))
        else:
            duplicate.update((self.of(key), self.of(value)) for key, value in item.items())
        return duplicate

    def _instance(self, item: Any) -> Any:
        if hasattr(type(item), "__del__"):  # A copy would release what the original still uses.
            return item
        if _is_plain_instance(item):
            duplicate = self._remember(item, object.__new__(type(item)))
            vars(duplicate).update((name, self.of(value)) for name, value in vars(item).items())
            return duplicate
        copies: Any = ChainMap({}, self._copies)  # A copy that fails must leave no halves behind.
        try:
            duplicate = copy.deepcopy(item, copies)
        except Exception:  # A lock, a file, a client: each says "cannot be copied" in its own way.
            return item
        self._originals.append(copies.pop(id(copies), None))
        self._copies.update(copies.maps[0])
        return duplicate

    def _function(self, function: FunctionType) -> FunctionType:
        original = function.__globals__
        if id(original) not in self._copies:
            self._remember(original, dict(original))
        namespace = self._copies[id(original)]
        cells = function.__closure__ or ()
        fresh = [cell for cell in cells if id(cell) not in self._copies]
        for cell in fresh:
            self._remember(cell, CellType())
        closure = tuple(self._copies[id(cell)] for cell in cells)
        duplicate = FunctionType(function.__code__, namespace, function.__name__, None, closure)
        self._remember(function, duplicate)  # It may call itself.
        self.functions.append(duplicate)

        duplicate.__qualname__, duplicate.__module__ = function.__qualname__, function.__module__
        duplicate.__defaults__ = self.of(function.__defaults__)
        duplicate.__kwdefaults__ = self.of(function.__kwdefaults__)
        vars(duplicate).update(self.of(vars(function)))
        for cell in fresh:
            if cell != CellType():  # Only an empty cell equals an empty cell.
                self._copies[id(cell)].cell_contents = self.of(cell.cell_contents)
        for name, attribute in _global_reads(function.__code__):
            if name in original:
                self._copy_global(namespace, name, original[name], attribute)
        return duplicate

    def _copy_global(self, namespace: dict[str, Any], name: str, item: Any, attribute: str) -> None:
        """A module or class of the user's that serves only for its settings gets a stand-in."""
        key = id(namespace), name
        members = vars(item) if _is_users_namespace(item) else {}
        if attribute not in members or not _is_setting(members[attribute]):
            self._stand_ins[key] = None
        stand_in = self._stand_ins.setdefault(key, SimpleNamespace())
        namespace[name] = stand_in or self.of(item)
        if stand_in:
            setattr(stand_in, attribute, self.of(members[attribute]))


def _is_setting(item: Any) -> bool:
    """Whether it is plain data, which is sure to survive being copied and sent."""
    parts = item.values() if type(item) is dict else item if type(item) in (tuple, list) else ()
    return _SETTINGS.issuperset(map(type, (item, *parts)))


def _is_plain_instance(item: object) -> bool:
    """Whether it is of a class of the user's that keeps all its state in ``__dict__``."""
    special = {"__slots__", "__deepcopy__", "__getstate__", "__reduce__", "__reduce_ex__"}
    *classes, _ = type(item).__mro__
    return hasattr(item, "__dict__") and all(
        _is_users_namespace(base) and special.isdisjoint(vars(base)) for base in classes
    )


def _is_users_namespace(item: object) -> bool:
    """Whether it is a module or a class of the user's."""
    if not isinstance(item, type | ModuleType):
        return False
    module = item.__module__ if isinstance(item, type) else item.__name__
    if module in sys.builtin_module_names:
        return False
    filename = getattr(sys.modules.get(module), "__file__", None) or ""
    return not _is_installed(filename) and not filename.startswith(_STDLIB)


@functools.lru_cache(maxsize=512)
def _global_reads(code: CodeType) -> frozenset[tuple[str, str]]:
    """Each use of a global: its name, and its attribute if that is all that is read."""
    reads = {
        (step.argval, after.argval if after.opname in ("LOAD_ATTR", "LOAD_METHOD") else "")
        for step, after in itertools.pairwise(dis.get_instructions(code))
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    }
    nested = (_global_reads(item) for item in code.co_consts if isinstance(item, CodeType))
    return frozenset(reads.union(*nested))

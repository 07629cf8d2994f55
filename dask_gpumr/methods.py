"""Gives Dask's collections a method, without importing ``dask.array`` for a user of Bags.

It would bring CuPy and much of SciPy with it, which takes longer than most jobs do.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from dask.bag import Bag

_ARRAYS = "dask.array"


def add_method(name: str, function: Callable[..., Any]) -> None:
    """To Bag, and to Array now or as soon as anything imports it."""

    def to_array(module: ModuleType) -> None:
        setattr(module.Array, name, function)

    setattr(Bag, name, function)
    if _ARRAYS in sys.modules:
        to_array(import_module(_ARRAYS))  # Waits, if another thread is importing it.
    else:
        sys.meta_path.insert(0, _Watcher(to_array))


class _Watcher:
    def __init__(self, on_import: Callable[[ModuleType], None]) -> None:
        self._on_import = on_import

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != _ARRAYS:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs))
        loader, run = spec.loader, spec.loader.exec_module

        def run_and_tell(module: ModuleType) -> None:
            run(module)
            if module.__name__ == name:  # A loader may serve many modules.
                vars(loader).pop("exec_module", None)
                self._on_import(module)

        loader.exec_module = run_and_tell
        return spec

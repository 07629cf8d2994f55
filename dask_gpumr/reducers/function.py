"""A user's function of two values as a reducer."""

from __future__ import annotations

import copy
import hashlib
import inspect
import math
import reprlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from dask_gpumr.compiler import capture, compile_reducer
from dask_gpumr.compiler.types import Type
from dask_gpumr.reducers.base import Fold, Reducer

_ADVICE = (
    "A function as a reducer takes two values and gives one, and must be associative. "
    "For any other, use mr.per_group(f), which calls f(key, values)."
)
_CONTAINERS = (list, dict, set, bytearray, np.ndarray)


class Function(Reducer):
    ordered = is_checked = True

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self._captured = capture(function)
        self.name = self._captured.name
        if flaw := _flaw(function):
            raise TypeError(f"the reducer {self.name} {flaw}. {_ADVICE}")

    def start(self, values: list[Any]) -> Any:
        # Neighbours are joined level by level: from the left, joining lists would be quadratic.
        while len(values) > 1:
            odd = values[-1:] if len(values) % 2 else []
            values = [self._join(*values[at : at + 2]) for at in range(0, len(values) - 1, 2)] + odd
        return values[0]

    def _join(self, left: Any, right: Any) -> Any:
        try:
            # The function may well update its left argument in place.
            left = copy.copy(left) if isinstance(left, _CONTAINERS) else left
            return self._captured.function(left, right)
        except TypeError as error:
            error.add_note(_ADVICE)
            raise

    def check(self, states: list[Any]) -> None:
        join = self._captured.function
        trio = (states[0], states[len(states) // 2], states[-1])
        try:
            (a, b, c), (x, y, z) = ([*map(copy.deepcopy, trio)] for _ in range(2))
            left, right = join(join(a, b), c), join(x, join(y, z))
            scale = max((abs(n) for n in _floats(trio) if math.isfinite(n)), default=0.0)
            agree = _agree(left, right, scale)
        except Exception:
            return  # These values need not meet in the real run, which reports its own errors.
        if not agree:
            raise ValueError(
                f"the reducer {self.name} is not associative: for a, b, c = {reprlib.repr(trio)}, "
                f"f(f(a, b), c) is {reprlib.repr(left)} but f(a, f(b, c)) is "
                f"{reprlib.repr(right)}. {_ADVICE}"
            )

    def fold(self, value: Type | None) -> Fold | None:
        if self._captured.problem:
            raise self._captured.problem
        if value is None:
            return None
        compiled = compile_reducer(self._captured, value)
        # A tuple of reducers may hold several functions, so each gets a namespace.
        space = "function_" + hashlib.sha256(compiled.source.encode()).hexdigest()[:12]
        lines = compiled.source.splitlines()
        includes = [line for line in lines if line.startswith("#include")]
        body = [line for line in lines if line not in includes]
        return Fold(
            cpp=f"Function<{space}::Reducer, {value.cpp}, {len(compiled.arguments)}>",
            state=value,
            result=value,
            definitions=("\n".join([*includes, f"namespace {space} {{", *body, "}"]),),
            arguments=compiled.arguments,
        )


def _flaw(function: Callable[..., Any]) -> str | None:
    """What shows, before any call, that this is another kind of function."""
    if inspect.isgeneratorfunction(function):
        return "is a generator"
    try:
        first, second = inspect.signature(function).bind(None, None).arguments
    except TypeError:
        return "does not take two arguments"
    except ValueError:  # It has no signature, or takes *args.
        return None
    if second in ("values", "vals", "vs") and not first.startswith(("val", "acc", "total")):
        return f"takes ({first}, {second})"
    return None


def _floats(value: Any) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    elif isinstance(value, np.ndarray):
        yield from _floats(value.tolist())
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _floats(item)


def _agree(left: Any, right: Any, scale: float, error: float = 1e-9) -> bool:
    """Whether two results differ by no more than rounding, on inputs as large as ``scale``."""
    if isinstance(left, np.ndarray | np.generic) and isinstance(right, np.ndarray | np.generic):
        error = 1000 * float(np.finfo(left.dtype.str).eps) if left.dtype.kind in "fc" else error
        return _agree(left.tolist(), right.tolist(), scale, error)
    if isinstance(left, tuple | list) and isinstance(right, tuple | list):
        pairs = zip(left, right, strict=False)
        return len(left) == len(right) and all(_agree(a, b, scale, error) for a, b in pairs)
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return all(_agree(left.get(k), right.get(k), scale, error) for k in {*left, *right})
    if isinstance(left, float | complex) or isinstance(right, float | complex):
        return not abs(left - right) > error * max(scale, abs(left), abs(right))
    if hasattr(left, "__dict__") and type(left) is type(right):
        return _agree(vars(left), vars(right), scale, error)
    return bool(left == right or left != copy.copy(left))  # Some objects equal only themselves.

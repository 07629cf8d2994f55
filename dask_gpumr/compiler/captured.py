"""A user's function, frozen on the client with all that a worker needs to compile or run it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any

from dask_gpumr.compiler.diagnostics import Refusal, Source
from dask_gpumr.compiler.snapshot import Snapshot, innermost
from dask_gpumr.compiler.survey import Survey
from dask_gpumr.errors import NotCompilable


@dataclass(frozen=True, eq=False)
class Captured:
    #: What CPython calls. It sees globals, closures and defaults as they were at the capture.
    function: Callable[..., Any]
    name: str
    #: "file:line"
    location: str
    #: Why it cannot be compiled for any type of record, if that is known.
    problem: NotCompilable | None
    sources: Mapping[CodeType, Source] = field(repr=False)


def capture(function: Callable[..., Any]) -> Captured:
    """Freeze any callable. The result can be sent with cloudpickle.

    >>> scale = 2
    >>> captured = capture(lambda x: ("total", scale * x))
    >>> scale = 3
    >>> captured.name, captured.problem, captured.function(5)
    ('lambda', None, ('total', 10))
    """
    snapshot = Snapshot(function)
    inner = innermost(function)
    name = str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")
    if name == "__call__":
        name = inner.__qualname__.split(".")[-2]
    location = "<built-in>"
    if isinstance(inner, FunctionType):
        location = f"{inner.__code__.co_filename}:{inner.__code__.co_firstlineno}"

    frozen, survey, problem = function, Survey(snapshot.is_users), None
    try:
        frozen = snapshot.of_callable(function)
        survey.visit_callee(frozen)
    except Refusal as refusal:
        problem = refusal.about(location, name)
    except NotCompilable as error:
        problem = NotCompilable(*error.args)
    except RecursionError:
        problem = Refusal("it, or what it reads, is nested too deeply").about(location, name)
    return Captured(frozen, name, location, problem, {} if problem else survey.sources)

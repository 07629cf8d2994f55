"""``try``, and the exceptions that code raises itself.

No exception object exists. Each operation knows which class it raises, so the clause that catches
it is known where it is lowered, and raising is a jump.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.builder import Body, Builder, Handler
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.types import STR, Type
from dask_gpumr.compiler.values import Items, Object, Value, describe

Classes = tuple[type[BaseException], ...]


class _Caught(Type):
    """An exception, of which only the name of its class is held."""

    cpp = STR.cpp

    def __str__(self) -> str:
        return "a caught exception"


CAUGHT = _Caught()


def is_exception(item: object) -> bool:
    return type(item) is type and issubclass(item, BaseException)


def classes_in(value: Value) -> Classes:
    if isinstance(value, Items) and value.kind is tuple:
        return tuple(found for item in value.items for found in classes_in(item))
    return (class_in(value),)


def class_in(value: Value) -> type[BaseException]:
    if not (isinstance(value, Object) and is_exception(value.python)):
        raise Refusal(f"an exception class is needed, not {describe(value)}")
    return value.python  # type: ignore[no-any-return]


def takes_any_arguments(exception: type[BaseException]) -> bool:
    """Whether making one can neither fail nor give another class."""
    is_picky = issubclass(exception, OSError | SyntaxError | UnicodeError | BaseExceptionGroup)
    return not is_picky and not any(
        base.__module__ != "builtins" and {"__init__", "__new__"} & {*vars(base)}
        for base in exception.__mro__
    )


def lower_try(
    b: Builder,
    body: Body,
    clauses: Sequence[tuple[Classes, Callable[[Value], object]]],
    otherwise: Body,
) -> None:
    """Each clause follows a block, which the body leaves to get there."""
    blocks = [ir.Block() for _ in clauses]
    handlers = [Handler(clause[0], block) for clause, block in zip(clauses, blocks, strict=True)]

    def up_to(count: int, done: ir.Block, _: object = None) -> None:
        then: Callable[[], object] = otherwise
        if count:
            name = b.block(partial(up_to, count - 1, done), blocks[count - 1])
            assert isinstance(name, ir.Operand)
            then = partial(clauses[count - 1][1], b.call("", CAUGHT, name))
        else:
            with b.handling((*b.handlers, *reversed(handlers))):
                body()
        then()
        b.leave(done)

    b.block(partial(up_to, len(clauses)))

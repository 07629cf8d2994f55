"""``isinstance`` and ``type``, and the callables of ``operator`` and ``functools``."""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass, replace
from types import UnionType
from typing import Any

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import by_path, each_case
from dask_gpumr.compiler.comparison import RELATIONS, Relation, is_instance, relate
from dask_gpumr.compiler.custom import Custom, Dynamic, class_of
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.exceptions import CAUGHT
from dask_gpumr.compiler.registry import Entry, implements
from dask_gpumr.compiler.subscripts import index
from dask_gpumr.compiler.types import STR
from dask_gpumr.compiler.values import (
    Function,
    Invocation,
    Items,
    Value,
    constant,
    describe,
    type_of,
    unsupported,
    usable,
)


@implements(isinstance, whole=True)
def _isinstance(b: Builder, value: Value, classes: Value, /) -> Value:
    return is_instance(b, value, _classes(b.world.known(classes)))


def _classes(known: Any) -> tuple[type, ...]:
    if isinstance(known, type):
        return (known,)
    if not isinstance(known, tuple | UnionType):
        raise Refusal("isinstance() takes only classes here")
    parts = known if isinstance(known, tuple) else known.__args__
    return tuple(python for part in parts for python in _classes(part))


@implements(type.__or__, type(int | str).__or__)
def _either_class(b: Builder, left: Value, right: Value, /) -> Value:
    try:
        return b.world.load(b.world.known(left) | b.world.known(right))
    except TypeError:
        raise unsupported("`|`", left, right) from None


@dataclass(frozen=True)
class _Class(Custom):
    """A built-in class, as its name."""

    python = type

    @property
    def cpp(self) -> str:
        return STR.cpp

    def relate(self, b: Builder, relation: Relation, left: Value, right: Value) -> Value | None:
        if not relation.is_equality:
            return None
        return relate(b, relation, _name(b, left), _name(b, right))


def _name_of(python: Any) -> ir.Operand:
    if getattr(python, "__module__", None) != "builtins":
        raise Refusal("type() is supported only with built-in classes", "use isinstance()")
    return constant(python.__name__)


@implements(vars(type)["__name__"])
def _name(b: Builder, value: Value, /) -> Value:
    if isinstance(value, ir.Operand) and type_of(value) == _Class():
        return b.call("", STR, value)
    return _name_of(b.world.known(value))


@implements(type, whole=True)
@by_path
def _type(b: Builder, value: Value, /) -> Value:
    def name(done: ir.Block) -> Value:
        if type_of(value) is CAUGHT:
            return value
        if not (isinstance(value, ir.Operand) and isinstance(value.type, Dynamic)):
            return _name_of(class_of(value))
        for case in value.type.alternatives(b, value):
            b.fork(case.holds, functools.partial(b.leave, done, _name_of(case.python)))
        b.give_up()

    found = b.block(name)
    assert isinstance(found, ir.Operand)
    return b.call("", _Class(), found)


def _relation(relation: Relation) -> Entry:
    return lambda b, x, y, /: relate(b, relation, x, y)


for _each in RELATIONS.values():
    implements(_each.python, whole=True)(_relation(_each))
implements(operator.getitem, whole=True)(lambda b, x, key, /: index(b, x, key))


def _getter(read: Any, first: Value, rest: tuple[Value, ...]) -> Function:
    def get(owner: Value, /) -> Value:
        items = tuple(usable(read(owner, key)) for key in (first, *rest))
        return Items(tuple, items) if rest else items[0]

    def invoke(call: Invocation) -> Value:
        if len(call.positional) != 1 or call.keywords:
            raise Refusal("a getter takes one argument")
        return call.then(get(*call.positional))

    return Function(invoke, arity=1)


def _name_in(b: Builder, name: Value) -> str:
    if type_of(name) != STR:
        raise Refusal(f"a name is a str, not {describe(name)}")
    return str(b.world.known(name))


@implements(operator.itemgetter)
def _itemgetter(b: Builder, first: Value, /, *rest: Value) -> Value:
    return _getter(functools.partial(index, b), first, rest)


@implements(operator.attrgetter)
def _attrgetter(b: Builder, first: Value, /, *rest: Value) -> Value:
    def read(owner: Value, path: Value) -> Value:
        return functools.reduce(b.world.attribute, _name_in(b, path).split("."), owner)

    return _getter(read, first, rest)


@implements(operator.methodcaller, whole=True)
def _methodcaller(b: Builder, name: Value, /, *given: Value, **named: Value) -> Value:
    def call(owner: Value) -> Value:
        method = b.world.attribute(owner, _name_in(b, name))
        return partial(b, method, *given, **named)()

    return _getter(lambda owner, _: each_case(b, owner, call), name, ())


@implements(functools.partial, whole=True)
def partial(b: Builder, function: Value, /, *first: Value, **named: Value) -> Function:
    if not isinstance(function, Function):
        raise unsupported("a call", function)

    def invoke(call: Invocation) -> Value:
        positional = [*map(usable, first), *call.positional]
        given = {name: usable(value) for name, value in named.items()}
        return function.invoke(
            replace(call, positional=positional, keywords={**given, **call.keywords})
        )

    return Function(invoke, arity=None if named else function.arity and function.arity - len(first))

"""Lowers expressions."""

from __future__ import annotations

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from dask_gpumr.compiler import ir, subscripts, syntax
from dask_gpumr.compiler.arithmetic import OPERATORS, binary, unary
from dask_gpumr.compiler.cases import split
from dask_gpumr.compiler.comparison import as_key, compare, truth
from dask_gpumr.compiler.diagnostics import Refusal, Source
from dask_gpumr.compiler.iteration import (
    Consumer,
    check_iterable,
    each,
    iterator,
    known_length,
    listed,
)
from dask_gpumr.compiler.scopes import LEAKED, Scope
from dask_gpumr.compiler.values import (
    NOTHING,
    Function,
    Invocation,
    Items,
    Keywords,
    Value,
    constant,
    unsupported,
    usable,
)

Then = Callable[[Value], Value]

_UNARY: dict[type[ast.unaryop], Callable[[Any], Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
}


class Expressions(ABC):
    def __init__(self, source: Source, scope: Scope) -> None:
        self.source, self.scope, self.b = source, scope, scope.b

    @abstractmethod
    def define(self, node: syntax.Definition) -> Value:
        """The function that a lambda or a def makes."""

    @contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            raise self.source.place(refusal, node) from None

    def value(self, node: ast.expr) -> Value:
        with self.at(node):
            return usable(self.evaluate(node))

    def optional(self, node: ast.expr | None) -> Value:
        return self.value(node) if node else NOTHING

    def condition(self, node: ast.expr) -> ir.Operand:
        with self.at(node):
            if isinstance(node, ast.BoolOp):
                tests = [partial(self.condition, operand) for operand in node.values]
                return truth(self.b, self._short_circuit(node.op, tests))
            return truth(self.b, self.finish(node, partial(truth, self.b)))

    def finish(self, node: ast.expr, then: Then) -> Value:
        """``then(value)``, applied on each path that makes the value, where its type is known."""
        with self.at(node):
            if isinstance(node, ast.IfExp):
                branches = (partial(self.finish, part, then) for part in (node.body, node.orelse))
                return self.b.fork(self.condition(node.test), *branches)
            return (
                self._call(node, then) if isinstance(node, ast.Call) else then(self.evaluate(node))
            )

    def evaluate(self, node: ast.expr) -> Value:
        """Like ``value``, but the result may be ``Unusable``."""
        with self.at(node):
            return self._evaluate(node)

    def _evaluate(self, node: ast.expr) -> Value:
        b = self.b
        match node:
            case ast.Constant(value):
                return constant(value)
            case ast.Name(name):
                return self.scope.read(name)
            case ast.Attribute(owner, name):
                return self.scope.world.attribute(self.value(owner), name)
            case ast.NamedExpr(target, source):
                self.scope.write(target.id, result := self.evaluate(source))
                return result
            case ast.Tuple(items) | ast.List(items):
                return Items(tuple if isinstance(node, ast.Tuple) else list, self._values(items))
            case ast.Set(items):
                return Items(set, tuple(as_key(b, item) for item in self._values(items)))
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return binary(b, OPERATORS[type(op)], self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return b.negation(self.condition(operand))
            case ast.UnaryOp(sign, operand):
                return unary(b, _UNARY[type(sign)], self.value(operand))
            case ast.BoolOp(connective, operands):
                return self._short_circuit(connective, [partial(self.value, x) for x in operands])
            case ast.Compare(left, ops, comparators):
                return self._chain(self.value(left), ops, comparators)
            case ast.IfExp() | ast.Call():
                return self.finish(node, lambda result: result)
            case ast.Subscript(container, ast.Slice(lower, upper, None)):
                parts = self.value(container), self.optional(lower), self.optional(upper)
                return subscripts.sliced(b, *parts)
            case ast.Subscript(container, key):
                return subscripts.index(b, self.value(container), self.value(key))
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node)
            case ast.Lambda():
                return self.define(node)
        raise Refusal("this kind of expression is not supported here")

    def assign(self, target: ast.expr, value: Value) -> None:
        with self.at(target):
            if isinstance(target, ast.Name):
                self.scope.write(target.id, value)
                return
            if not isinstance(target, ast.Tuple | ast.List):
                raise Refusal("only names can be assigned to")
            split(self.b, usable(value), partial(self._unpack, target.elts))

    def _unpack(self, targets: Sequence[ast.expr], value: Value) -> None:
        stars = [at for at, target in enumerate(targets) if isinstance(target, ast.Starred)]
        if stars:
            items = subscripts.unpack_around(self.b, value, stars[0], len(targets) - stars[0] - 1)
        else:
            items = subscripts.unpack(self.b, value, len(targets))
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item)

    def _values(self, nodes: Sequence[ast.expr]) -> tuple[Value, ...]:
        values: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += subscripts.spread(self.b, self.value(node.value))
            else:
                values.append(self.value(node))
        return tuple(values)

    def _call(self, node: ast.Call, then: Then) -> Value:
        function = self.value(node.func)
        if not isinstance(function, Function):
            raise unsupported("a call", function)
        positional = self._values(node.args)
        keywords: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            given = Keywords({keyword.arg: value}) if keyword.arg else value
            if not isinstance(given, Keywords) or keywords.keys() & given.values.keys():
                raise unsupported("`**`", value)
            keywords |= given.values
        return function.invoke(Invocation(positional, keywords, then))

    def _short_circuit(self, op: ast.boolop, operands: Sequence[Callable[[], Value]]) -> Value:
        value = operands[0]()
        if len(operands) == 1:
            return value
        test = truth(self.b, value)
        goes_on = test if isinstance(op, ast.And) else self.b.negation(test)
        return self.b.fork(goes_on, lambda: self._short_circuit(op, operands[1:]), lambda: value)

    def _chain(self, left: Value, ops: Sequence[ast.cmpop], rest: Sequence[ast.expr]) -> Value:
        right = self.value(rest[0])
        result = compare(self.b, ops[0], left, right)
        if len(ops) == 1:
            return result
        further = partial(self._chain, right, ops[1:], rest[1:])
        return self.b.fork(truth(self.b, result), further, lambda: result)

    def _comprehension(self, node: syntax.Comprehension) -> Value:
        outermost = self.value(node.generators[0].iter)
        check_iterable(self.b, outermost)
        leaked = syntax.walrus_names(node)
        for name in leaked:
            self.scope.write(name, LEAKED)

        def loop(body: Consumer) -> None:
            scope = self.scope.comprehension(syntax.target_names(node), leaked)
            type(self)(self.source, scope)._loops(node, 0, outermost, body)

        is_one_to_one = len(node.generators) == 1 and not node.generators[0].ifs
        length = known_length(outermost) if is_one_to_one else None
        return (listed if isinstance(node, ast.ListComp) else iterator)(self.b, loop, length)

    def _loops(
        self, node: syntax.Comprehension, level: int, iterable: Value, body: Consumer
    ) -> None:
        loop = node.generators[level]

        def take(item: Value, skip: ir.Block) -> None:
            self.assign(loop.target, item)
            for test in loop.ifs:
                self.b.fork(self.b.negation(self.condition(test)), lambda: self.b.leave(skip))
            if level + 1 < len(node.generators):
                self._loops(node, level + 1, self.value(node.generators[level + 1].iter), body)
            else:
                body(self.value(node.elt))

        each(self.b, iterable, lambda item: self.b.block(partial(take, item)))

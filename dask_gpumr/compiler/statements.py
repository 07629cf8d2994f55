"""Lowers statements, and inlines the calls of Python functions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import Parameter, Signature

from dask_gpumr.compiler import ir, syntax
from dask_gpumr.compiler.arithmetic import OPERATORS, binary
from dask_gpumr.compiler.diagnostics import Refusal, Source
from dask_gpumr.compiler.expressions import Expressions, Then
from dask_gpumr.compiler.iteration import Consumer, each, iterator, listed
from dask_gpumr.compiler.merging import cases_of
from dask_gpumr.compiler.scopes import Scope, World
from dask_gpumr.compiler.values import (
    NOTHING,
    ONE,
    Function,
    Invocation,
    Items,
    Keywords,
    Value,
    is_list,
    unsupported,
)

_DEEPEST_CALL = 16


def function_of(
    world: World,
    source: Source,
    node: syntax.Definition,
    defaults: Mapping[str, Value],
    read_outer: Callable[[str], Value],
) -> Function:
    names, collected = syntax.local_names(node), syntax.collected_list(node)
    is_generator = syntax.is_generator(node)
    signature = _signature(node, defaults)

    def invoke(call: Invocation) -> Value:
        arguments = _bind(signature, call)

        def run(then: Then, consumer: Consumer | None = None) -> Value:
            frame = Frame(source, Scope(world, names, read_outer))
            for name, value in arguments.items():
                frame.scope.write(name, value)
            return frame.run(node, then, consumer, collected)

        def loop(body: Consumer) -> None:
            run(lambda result: NOTHING, body)

        if is_generator or collected:
            return call.then((iterator if is_generator else listed)(world.b, loop))
        return run(call.then)

    return Function(invoke)


def _signature(node: syntax.Definition, defaults: Mapping[str, Value]) -> Signature:
    arguments = node.args
    groups = (
        (arguments.posonlyargs, Parameter.POSITIONAL_ONLY),
        (arguments.args, Parameter.POSITIONAL_OR_KEYWORD),
        ([arguments.vararg] if arguments.vararg else [], Parameter.VAR_POSITIONAL),
        (arguments.kwonlyargs, Parameter.KEYWORD_ONLY),
        ([arguments.kwarg] if arguments.kwarg else [], Parameter.VAR_KEYWORD),
    )
    return Signature(
        [
            Parameter(each.arg, kind, default=defaults.get(each.arg, Parameter.empty))
            for group, kind in groups
            for each in group
        ]
    )


def _bind(signature: Signature, call: Invocation) -> dict[str, Value]:
    try:
        bound = signature.bind(*call.positional, **call.keywords)
    except TypeError as error:
        raise Refusal(f"the call is wrong: {error}", "match the function's parameters") from None
    bound.apply_defaults()
    return {name: _packed(value) for name, value in bound.arguments.items()}


def _packed(value: Value | tuple[Value, ...] | dict[str, Value]) -> Value:
    if isinstance(value, tuple):
        return Items(tuple, value)
    return Keywords(value) if isinstance(value, dict) else value


class Frame(Expressions):
    """One call, being inlined."""

    _returned: ir.Block
    _then: Then
    _consumer: Consumer | None
    _collected: str | None

    def __init__(self, source: Source, scope: Scope) -> None:
        super().__init__(source, scope)
        #: For each loop that is open, the blocks that ``break`` and ``continue`` leave.
        self._loops_open: list[tuple[ir.Block, ir.Block]] = []

    def run(
        self,
        node: syntax.Definition,
        then: Then,
        consumer: Consumer | None,
        collected: str | None,
    ) -> Value:
        """Lower the body. ``consumer`` gets what it yields, or appends to ``collected``."""
        self._then, self._consumer, self._collected = then, consumer, collected
        world = self.scope.world

        def body(returned: ir.Block) -> Value:
            self._returned = returned
            self._block(syntax.body_of(node))
            with self.at(node):
                return then(NOTHING)

        if world.depth >= _DEEPEST_CALL:
            raise Refusal("recursion is not supported", "write it as a loop")
        world.depth += 1
        try:
            return self.b.block(body)
        finally:
            world.depth -= 1

    def define(self, node: syntax.Definition) -> Value:
        if isinstance(node, ast.FunctionDef) and node.decorator_list:
            raise Refusal("decorators are not supported here", "define the function outside")
        arguments = node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        optional = positional[len(positional) - len(arguments.defaults) :] + arguments.kwonlyargs
        pairs = zip(optional, [*arguments.defaults, *arguments.kw_defaults], strict=True)
        defaults = {name.arg: self.value(default) for name, default in pairs if default}
        return function_of(self.scope.world, self.source, node, defaults, self.scope.read)

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            with self.at(statement):
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        b, world = self.b, self.scope.world
        match node:
            case ast.Pass() | ast.Global() | ast.AnnAssign(value=None) | ast.Expr(ast.Constant()):
                pass
            case ast.Expr(ast.Yield(item)):
                self._yield(item)
            case ast.Expr(ast.YieldFrom(iterable)) if self._consumer:
                each(b, self.value(iterable), self._consumer)
            case ast.Expr(expression):
                if item := syntax.appended(node, self._collected):
                    self._yield(item)
                else:
                    self.evaluate(expression)
            case ast.Assign(targets, source):
                value = self.evaluate(source)
                for target in targets:
                    self.assign(target, value)
            case ast.AnnAssign(target, _, ast.expr() as source):
                self.assign(target, self.evaluate(source))
            case ast.AugAssign(ast.Name() as target, op, source) if type(op) in OPERATORS:
                left, right = self.value(target), self.value(source)
                if any(is_list(case.value) for case in cases_of(left)):
                    raise unsupported("a change in place", left)
                self.assign(target, binary(b, OPERATORS[type(op)], left, right))
            case ast.If(test, body, otherwise):
                condition = self.condition(test)
                self.scope.expect(syntax.assigned_names(*body, *otherwise))
                b.fork(condition, partial(self._block, body), partial(self._block, otherwise))
            case ast.For():
                b.block(partial(self._for, node))
            case ast.While():
                b.block(partial(self._while, node))
            case ast.Break():
                b.leave(self._loops_open[-1][0])
            case ast.Continue():
                b.leave(self._loops_open[-1][1])
            case ast.Return(result):
                value = self.finish(result, self._then) if result else self._then(NOTHING)
                b.leave(self._returned, value)
            case ast.Assert(test):
                b.require(self.condition(test))
            case ast.Raise():
                b.give_up()
            case ast.FunctionDef(name):
                self.scope.write(name, self.define(node))
            case ast.Import(aliases):
                for alias in aliases:
                    self.scope.write(alias.asname or alias.name, world.module(alias.name))
            case ast.ImportFrom(str(module), aliases, 0):
                for alias in aliases:
                    value = world.attribute(world.module(module), alias.name)
                    self.scope.write(alias.asname or alias.name, value)
            case _:
                raise Refusal("this kind of statement is not supported")

    def _yield(self, item: ast.expr | None) -> None:
        assert self._consumer is not None
        self._consumer(self.optional(item))

    def _for(self, node: ast.For, broken: ir.Block) -> None:
        def take(item: Value) -> None:
            self.assign(node.target, item)
            self._iteration(node.body, broken)

        each(self.b, self.value(node.iter), take)
        self._block(node.orelse)

    def _while(self, node: ast.While, broken: ir.Block) -> None:
        def step(ended: ir.Block) -> None:
            self.b.fork(self.b.negation(self.condition(node.test)), lambda: self.b.leave(ended))
            self.b.spend(ONE)
            self._iteration(node.body, broken)

        self.b.block(lambda ended: self.b.loop(partial(step, ended)))
        self._block(node.orelse)

    def _iteration(self, body: Sequence[ast.stmt], broken: ir.Block) -> None:
        def run(continued: ir.Block) -> None:
            self._loops_open.append((broken, continued))
            try:
                self._block(body)
            finally:
                self._loops_open.pop()

        self.b.block(run)

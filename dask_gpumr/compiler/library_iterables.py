"""The built-in functions that make or consume iterables."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.arithmetic import ADD, MULTIPLY, as_index, binary, convert, number_of
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import by_case
from dask_gpumr.compiler.comparison import EQUAL, GREATER, LESS, Relation, exists, holds, truth
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.iteration import (
    Consumer,
    Slot,
    advance,
    check_iterable,
    each,
    item_type,
    iterator,
    known_items,
    known_length,
    listed,
)
from dask_gpumr.compiler.library import Entry, implements
from dask_gpumr.compiler.numeric_types import INEXACT
from dask_gpumr.compiler.subscripts import index, length, spread
from dask_gpumr.compiler.types import BOOL, FLOAT, INT, NONE, RANGE, RUNNING_SUM, Type
from dask_gpumr.compiler.values import (
    FALSE,
    NOTHING,
    ONE,
    TRUE,
    UNSET,
    ZERO,
    Function,
    Items,
    Stream,
    Value,
    describe,
    is_list,
    type_of,
    unsupported,
    usable,
)

# For each type of result, the type of a sum in progress.
_SUMS: dict[Type | None, Type] = {
    FLOAT: RUNNING_SUM,
    INEXACT: replace(RUNNING_SUM, python=object),
}

implements(len)(lambda b, value, /: length(b, value))


@implements(range)
def _range(b: Builder, first: Value, stop: Value | None = None, step: Value = ONE, /) -> Value:
    bounds = (first, stop, step) if stop else (ZERO, first, step)
    return b.attempt("py::make_range", RANGE, *(as_index(b, value) for value in bounds))


@implements(tuple)
def _tuple(b: Builder, iterable: Value, /) -> Value:
    return Items(tuple, spread(b, iterable))


@implements(list)
def _list(b: Builder, iterable: Value, /) -> Value:
    if is_list(iterable):
        return iterable
    if (items := known_items(b, iterable)) is not None:
        return Items(list, items)
    return listed(b, lambda body: each(b, iterable, body), known_length(iterable))


@implements(enumerate)
def _enumerate(b: Builder, /, iterable: Value, start: Value = ZERO) -> Value:
    check_iterable(b, iterable)
    first = as_index(b, start)

    def loop(body: Consumer) -> None:
        count = Slot(b, ZERO)

        def number(item: Value) -> None:
            counted = count.count()
            position = counted if first is ZERO else binary(b, ADD, first, counted)
            body(Items(tuple, (position, item)))

        each(b, iterable, number)

    return iterator(b, loop, known_length(iterable))


@implements(map)
def _map(b: Builder, function: Value, iterable: Value, /) -> Value:
    if not isinstance(function, Function):
        raise unsupported("a call", function)
    check_iterable(b, iterable)

    def loop(body: Consumer) -> None:
        each(b, iterable, lambda item: body(function(item)))

    return iterator(b, loop, known_length(iterable))


@implements(zip)
def zipped(b: Builder, first: Value, /, *others: Value, strict: Value = FALSE) -> Value:
    for iterable in (first, *others):
        check_iterable(b, iterable)
    if any(isinstance(other, Stream) and not other.is_list for other in others):
        raise Refusal("zip() takes an iterator only as its first argument", "make it a list")
    is_strict = truth(b, strict)

    def loop(body: Consumer, done: ir.Block) -> None:
        def stop() -> None:
            b.require(b.negation(is_strict))
            b.leave(done)

        followers = [_follower(b, other) for other in others]
        each(b, first, lambda x: body(Items(tuple, (x, *(pull(stop) for pull in followers)))))
        for pull in followers:
            b.fork(is_strict, partial(_require_end, b, pull))

    def run(body: Consumer) -> None:
        b.block(lambda done: loop(body, done))

    lengths = [known_length(iterable) for iterable in (first, *others)]
    return iterator(b, run, None if None in lengths else min(n or 0 for n in lengths))


#: Gives the next item, or calls its argument, which must divert control, if there is none.
Follower = Callable[[Callable[[], None]], Value]


def _follower(b: Builder, sequence: Value) -> Follower:
    if isinstance(sequence, ir.Operand) and item_type(sequence):
        b.scan(sequence)
        cursor = b.copy(sequence)

        def take(stop: Callable[[], None]) -> Value:
            found, item = advance(b, cursor)
            b.fork(b.negation(found), stop)
            return item

        return take

    count, size = Slot(b, ZERO), length(b, sequence)

    def look_up(stop: Callable[[], None]) -> Value:
        position = count.count()
        b.fork(holds(b, EQUAL, position, size), stop)
        return index(b, sequence, position)

    return look_up


def _require_end(b: Builder, pull: Follower) -> None:
    def check(done: ir.Block) -> None:
        pull(lambda: b.leave(done))
        b.give_up()

    b.block(check)


@implements(any)
def _any(b: Builder, iterable: Value, /) -> Value:
    return exists(b, iterable, lambda item: truth(b, item))


@implements(all)
def _all(b: Builder, iterable: Value, /) -> Value:
    return b.negation(exists(b, iterable, lambda item: b.negation(truth(b, item))))


@implements(sum)
def _sum(b: Builder, iterable: Value, /, start: Value = ZERO) -> Value:
    if not number_of(start) or type_of(start) == BOOL:
        raise unsupported("sum()", start)
    add = partial(_add_compensated, b) if _keeps(1.0) else partial(binary, b, ADD)
    total = Slot(b, start)
    each(b, iterable, lambda item: total.set(add(usable(total.get()), item)))
    return _finish_sum(b, usable(total.get()))


def _keeps(term: float) -> bool:
    """Whether this interpreter's sum() compensates for the rounding of such a term."""
    return sum([1e100, term, -1e100]) == term


@by_case
def _add_compensated(b: Builder, total: Value, item: Value) -> Value:
    """One step of sum() from Python 3.12 on, which compensates once its total is a plain float."""
    total = _start_sum(b, total)
    if isinstance(total, ir.Operand) and total.type in _SUMS.values():
        kind = _SUMS[INEXACT] if type_of(item) == INEXACT else total.type
        is_int = type_of(item) in (BOOL, INT)
        if is_int or type_of(item) in _SUMS:
            function = "py::add_uncompensated" if is_int and not _keeps(1) else "py::add_to_sum"
            return b.call(function, kind, total, convert(b, item, INEXACT))
    return _start_sum(b, binary(b, ADD, _finish_sum(b, total), item))


def _start_sum(b: Builder, total: Value) -> Value:
    running = _SUMS.get(type_of(total))
    return b.call("py::start_sum", running, convert(b, total, INEXACT)) if running else total


@by_case
def _finish_sum(b: Builder, total: Value) -> Value:
    for kind, running in _SUMS.items():
        if kind and isinstance(total, ir.Operand) and total.type == running:
            return convert(b, b.call("py::finish_sum", INEXACT, total), kind)
    return total


@implements(math.prod)
def _product(b: Builder, iterable: Value, /, *, start: Value = ONE) -> Value:
    product = Slot(b, start)
    each(b, iterable, lambda item: product.set(binary(b, MULTIPLY, usable(product.get()), item)))
    return product.get()


def _extreme(relation: Relation) -> Entry:
    def entry(
        b: Builder,
        first: Value,
        /,
        *rest: Value,
        key: Value = NOTHING,
        default: Value | None = None,
    ) -> Value:
        if rest and default:
            raise Refusal("`default` goes only with a single iterable", "leave it out")
        if not isinstance(key, Function) and type_of(key) != NONE:
            raise Refusal(f"a key of type {describe(key)} is not supported", "use a lambda")

        seen, best, score = Slot(b, FALSE), Slot(b, UNSET), Slot(b, UNSET)

        def take(item: Value) -> None:
            rival = key(item) if isinstance(key, Function) else item

            def beats() -> Value:
                return holds(b, relation, rival, usable(score.get()))

            def keep() -> None:
                best.set(item)
                score.set(rival)

            b.fork(truth(b, b.fork(seen.operand, beats, lambda: TRUE)), keep)
            seen.set(TRUE)

        each(b, Items(tuple, (first, *rest)) if rest else first, take)
        return usable(b.fork(seen.operand, best.get, lambda: default or b.give_up()))

    return entry


implements(min)(_extreme(LESS))
implements(max)(_extreme(GREATER))

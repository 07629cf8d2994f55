"""The built-in functions that make or consume iterables."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.arithmetic import ADD, as_index, binary, convert, number_of
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.comparison import EQUAL, GREATER, LESS, Relation, exists, relate, truth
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
    listed,
)
from dask_gpumr.compiler.library import Entry, implements
from dask_gpumr.compiler.merging import holder
from dask_gpumr.compiler.numeric_types import INEXACT
from dask_gpumr.compiler.subscripts import index, is_list, length, spread
from dask_gpumr.compiler.types import BOOL, FLOAT, NONE, RANGE, Scalar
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
    Unusable,
    Value,
    describe,
    type_of,
    unsupported,
    usable,
)

# A sum in progress. The second type remembers that one of its terms was inexact.
_COMPENSATED_SUM = Scalar(float, "py::CompensatedSum")
_INEXACT_SUM = Scalar(object, "py::CompensatedSum")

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
    return listed(b, lambda body: each(b, iterable, body))


@implements(enumerate)
def _enumerate(b: Builder, /, iterable: Value, start: Value = ZERO) -> Value:
    check_iterable(b, iterable)
    first = as_index(b, start)

    def loop(body: Consumer) -> None:
        count = Slot(b, ZERO)

        def number(item: Value) -> None:
            position = count.count()
            body(
                Items(tuple, (position if first is ZERO else binary(b, ADD, first, position), item))
            )

        each(b, iterable, number)

    return iterator(b, loop)


@implements(map)
def _map(b: Builder, function: Value, iterable: Value, /) -> Value:
    if not isinstance(function, Function):
        raise unsupported("a call", function)
    check_iterable(b, iterable)
    return iterator(b, lambda body: each(b, iterable, lambda item: body(function(item))))


@implements(zip)
def _zip(b: Builder, first: Value, /, *others: Value, strict: Value = FALSE) -> Value:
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

    return iterator(b, run)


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
        b.fork(truth(b, relate(b, EQUAL, position, size)), stop)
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


def _fold(
    b: Builder,
    iterable: Value,
    start: Callable[[Value], Value],
    step: Callable[[Value, Value], Value],
) -> tuple[ir.Operand, Value]:
    """Gives whether there was an item, and if so the result."""
    seen, result = Slot(b, FALSE), Slot(b, UNSET)

    def take(item: Value) -> None:
        result.set(
            b.fork(seen.operand, lambda: step(usable(result.get()), item), lambda: start(item))
        )
        seen.set(TRUE)

    each(b, iterable, take)
    return seen.operand, usable(result.get())


def _or_default(b: Builder, seen: ir.Operand, result: Value, default: Value | None) -> Value:
    """With no items the result is the default. If that has another type, CPython supplies it."""
    if default is not None and not isinstance(holder([result, default]), Unusable):
        return b.fork(seen, lambda: result, lambda: default)
    b.require(seen)
    return result


@implements(sum)
def _sum(b: Builder, iterable: Value, /, start: Value = ZERO) -> Value:
    if not number_of(start) or type_of(start) == BOOL:
        raise unsupported("sum()", start)
    add = partial(_add_compensated, b) if sys.version_info >= (3, 12) else partial(binary, b, ADD)
    seen, total = _fold(b, iterable, partial(add, start), add)
    if isinstance(total, ir.Operand) and total.type in (_COMPENSATED_SUM, _INEXACT_SUM):
        kind = FLOAT if total.type == _COMPENSATED_SUM else INEXACT
        total = convert(b, b.call("py::finish_sum", INEXACT, total), kind)
    return _or_default(b, seen, total, start)


def _add_compensated(b: Builder, total: Value, item: Value) -> Value:
    """One step of sum() from Python 3.12 on, which compensates while it adds plain floats."""
    kinds = {type_of(total), type_of(item)}
    is_running = not kinds.isdisjoint({_COMPENSATED_SUM, _INEXACT_SUM})
    if type_of(item) not in (FLOAT, INEXACT):
        if is_running or type_of(total) in (FLOAT, INEXACT):
            raise Refusal("sum() mixes floats with other numbers", "convert each with float()")
        return binary(b, ADD, total, item)
    kind = _COMPENSATED_SUM if kinds.isdisjoint({INEXACT, _INEXACT_SUM}) else _INEXACT_SUM
    if not is_running and type_of(total) not in (FLOAT, INEXACT):
        total = binary(b, ADD, total, item)
        if type_of(total) not in (FLOAT, INEXACT):
            return total
        return b.call("py::start_sum", kind, convert(b, total, INEXACT))
    if not is_running:
        total = b.call("py::start_sum", kind, convert(b, total, INEXACT))
    assert isinstance(total, ir.Operand)
    return b.call("py::add_to_sum", kind, total, convert(b, item, INEXACT))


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

        def keyed(item: Value) -> Items:
            return Items(tuple, (key(item) if isinstance(key, Function) else item, item))

        def better(best: Value, item: Value) -> Value:
            assert isinstance(best, Items)
            other = keyed(item)
            wins = truth(b, relate(b, relation, other.items[0], best.items[0]))
            return b.fork(wins, lambda: other, lambda: best)

        seen, best = _fold(b, Items(tuple, (first, *rest)) if rest else first, keyed, better)
        return _or_default(b, seen, best.items[1] if isinstance(best, Items) else best, default)

    return entry


implements(min)(_extreme(LESS))
implements(max)(_extreme(GREATER))

"""The built-in functions that make or consume iterables."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.arithmetic import ADD, MULTIPLY, as_index, binary, convert, number_of
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import by_case, each_case
from dask_gpumr.compiler.comparison import GREATER, LESS, Relation, exists, holds, truth
from dask_gpumr.compiler.custom import Consumer, class_of
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.iteration import (
    Slot,
    advance,
    check_iterable,
    each,
    item_type,
    iterator,
    known_length,
)
from dask_gpumr.compiler.mappings import CHANGES, StoredTable
from dask_gpumr.compiler.merging import cases_of
from dask_gpumr.compiler.numeric_types import INEXACT
from dask_gpumr.compiler.registry import Entry, implements
from dask_gpumr.compiler.sites import Site
from dask_gpumr.compiler.stored_lists import InArena, filled, is_mutable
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
    literal,
    type_of,
    unsupported,
    usable,
)

# For each type of result, the type of a sum in progress.
_SUMS: dict[Type | None, Type] = {
    FLOAT: RUNNING_SUM,
    INEXACT: replace(RUNNING_SUM, python=object),
}

_SHORT_RANGE = 16  # Its length is known to the compiler, so that `*` can spread it.

implements(len, whole=True)(lambda b, value, /: length(b, value))


@implements(range)
def _range(b: Builder, first: Value, stop: Value | None = None, step: Value = ONE, /) -> Value:
    bounds = (first, stop, step) if stop else (ZERO, first, step)
    made = b.attempt("py::make_range", RANGE, *(as_index(b, value) for value in bounds))
    known = [x.value for x in map(literal, bounds) if isinstance(x, ir.Constant)]
    if len(known) < 3 or not known[2] or range(*known)[_SHORT_RANGE:]:
        return made
    b.add(ir.Assign(short := ir.Variable(RANGE, len(range(*known))), made))
    return short


@implements(enumerate, whole=True)
def _enumerate(b: Builder, /, iterable: Value, start: Value = ZERO) -> Value:
    check_iterable(b, iterable)
    first = each_case(b, start, partial(as_index, b))

    def loop(body: Consumer) -> None:
        count = Slot(b, ZERO)

        def number(item: Value) -> None:
            counted = count.count()
            position = counted if first is ZERO else binary(b, ADD, first, counted)
            body(Items(tuple, (position, item)))

        each(b, iterable, number)

    return iterator(b, loop, known_length(iterable))


@implements(map, whole=True)
def _map(b: Builder, function: Value, iterable: Value, /, *others: Value) -> Value:
    if not isinstance(function, Function):
        raise unsupported("a call", function)
    rows = zipped(b, iterable, *others)

    def loop(body: Consumer) -> None:
        each(b, rows, lambda row: body(function(*spread(b, row))))

    return iterator(b, loop, known_length(rows))


@implements(next, whole=True)
def _next(b: Builder, items: Value, default: Value | None = None, /) -> Value:
    """The iterator then counts as used."""
    if not isinstance(items, Stream) or items.is_list or items.viewed:
        raise unsupported("next()", items)

    def first(done: ir.Block) -> Value:
        each(b, items, partial(b.leave, done))
        return default or b.throw(StopIteration)

    return b.block(first)


@implements(zip, whole=True)
def zipped(b: Builder, first: Value, /, *others: Value, strict: Value = FALSE) -> Value:
    for iterable in (first, *others):
        check_iterable(b, iterable)
    is_strict = truth(b, strict)

    def loop(body: Consumer, done: ir.Block) -> None:
        def stop() -> None:
            b.require(b.negation(is_strict))
            b.leave(done)

        followers = [_follower(b, *numbered) for numbered in enumerate(others)]
        start = len(b.statements)
        each(b, first, lambda x: body(Items(tuple, (x, *(pull(stop) for pull in followers)))))
        if any(_changed_by(b.statements[start:]) & _tables_of(other) for other in others):
            raise _not_first("a dict or a set that the loop changes")
        for pull in followers:
            b.fork(is_strict, partial(_require_end, b, pull))

    def run(body: Consumer) -> None:
        b.block(lambda done: loop(body, done))

    lengths = [known_length(iterable) for iterable in (first, *others)]
    return iterator(b, run, None if None in lengths else min(n or 0 for n in lengths))


#: Gives the next item, or calls its argument, which must divert control, if there is none.
Follower = Callable[[Callable[[], None]], Value]


def _follower(b: Builder, at: int, sequence: Value) -> Follower:
    if isinstance(sequence, ir.Operand) and item_type(sequence):
        b.scan(sequence)
        cursor = b.copy(sequence)

        def take(stop: Callable[[], None]) -> Value:
            found, item = advance(b, cursor)
            b.fork(b.negation(found), stop)
            return item

        return take

    variables, earlier = b.freeze(), len(b.reads)
    if not (isinstance(sequence, Items) and sequence.is_sequence) and not is_list(sequence):
        sequence = _read_ahead(b, at, sequence)
    used = {key for key in b.reads[earlier:] if key in variables and not isinstance(key, Stream)}
    count = Slot(b, ZERO)
    size = None if is_mutable(sequence) else length(b, sequence)

    def look_up(stop: Callable[[], None]) -> Value:
        if any(b.read(key) is not variables[key] for key in used):
            raise _not_first("an iterator that reads a variable which the loop assigns")
        position = count.count()
        b.fork(b.negation(holds(b, LESS, position, size or length(b, sequence))), stop)
        return index(b, sequence, position)

    return look_up


def _read_ahead(b: Builder, at: int, iterable: Value) -> Value:
    """Python might not get as far as what this raises, and would change containers in turns."""
    start = len(b.statements)
    with b.handling(()):
        items = filled(b, b.site(f"zip {at}"), partial(each, b, iterable))
    reading = b.statements[start:]
    made = {call.result for call in ir.walk(reading) if isinstance(call, ir.Call)}
    is_iterator = isinstance(iterable, Stream) and not iterable.viewed
    if is_iterator and any(is_mutable(x) and x not in made for x in ir.operands_in(reading)):
        raise _not_first("an iterator over a list, a set or a dict")
    return items


def _not_first(iterable: str) -> Refusal:
    return Refusal(f"zip() takes {iterable} only as its first argument", "make it a list")


def _tables_of(iterable: Value) -> set[Site]:
    kinds = (
        type_of(case.value) for case in cases_of(getattr(iterable, "viewed", None) or iterable)
    )
    return {kind.site.root for kind in kinds if isinstance(kind, StoredTable)}


def _changed_by(statements: list[ir.Statement]) -> set[Site]:
    calls = (call for call in ir.walk(statements) if isinstance(call, ir.Call))
    kinds = (x.type for call in calls if call.function in CHANGES for x in call.operands)
    return {kind.site.root for kind in kinds if isinstance(kind, InArena)}


def _require_end(b: Builder, pull: Follower) -> None:
    def check(done: ir.Block) -> None:
        pull(lambda: b.leave(done))
        b.give_up()

    b.block(check)


@implements(any, whole=True)
def _any(b: Builder, iterable: Value, /) -> Value:
    return exists(b, iterable, lambda item: truth(b, item))


@implements(all, whole=True)
def _all(b: Builder, iterable: Value, /) -> Value:
    return b.negation(exists(b, iterable, lambda item: b.negation(truth(b, item))))


@implements(sum, whole=True)
def _sum(b: Builder, iterable: Value, /, start: Value = ZERO) -> Value:
    is_number = all(number_of(x.value) and type_of(x.value) != BOOL for x in cases_of(start))
    if not (is_number or class_of(start) is timedelta):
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


@implements(math.prod, whole=True)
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
        return usable(b.fork(seen.operand, best.get, lambda: default or b.throw(ValueError)))

    return entry


implements(min, whole=True)(_extreme(LESS))
implements(max, whole=True)(_extreme(GREATER))

"""What the prelude cannot write of lists, dicts and sets."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from dask_gpumr.compiler import ir, merging
from dask_gpumr.compiler.arithmetic import as_index, convert, number_of
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import by_path, each_case, is_dynamic
from dask_gpumr.compiler.comparison import EQUAL, LESS, holds, is_instance, truth
from dask_gpumr.compiler.custom import Consumer, class_of
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.iteration import each, known_items, known_length
from dask_gpumr.compiler.mappings import (
    StoredTable,
    each_item,
    fresh_table,
    look_up,
    new_table,
)
from dask_gpumr.compiler.prelude import intrinsics
from dask_gpumr.compiler.registry import Entry, implements
from dask_gpumr.compiler.stored_lists import (
    StoredList,
    changeable,
    filled,
    fresh_list,
    is_mutable,
    listed,
    place,
)
from dask_gpumr.compiler.subscripts import length, spread
from dask_gpumr.compiler.types import BOOL, BYTES, FLOAT, INT, NONE, STR, Scalar
from dask_gpumr.compiler.values import (
    FALSE,
    NOTHING,
    ONE,
    Function,
    Invocation,
    Items,
    Stream,
    Value,
    constant,
    literal,
    type_of,
    unsupported,
)

_EMPTY = Items(tuple, ())
_SORTER = Scalar(object, "py::Sorter")
_LONGEST_TUPLE = 64


@implements(intrinsics.give_up)
def _give_up(b: Builder) -> Value:
    b.give_up()


@implements(intrinsics.literal)
def _literal(b: Builder, value: Value) -> Value:
    if not isinstance(literal(value), ir.Constant):
        raise Refusal("this argument must be written in place, or captured")
    return literal(value)


@implements(intrinsics.only_int, whole=True)
def _only_int(b: Builder, value: Value) -> Value:
    with b.handling(()):
        return each_case(b, value, partial(as_index, b))


@implements(intrinsics.is_stored, whole=True)
def _is_stored(b: Builder, value: Value) -> Value:
    return constant(any(is_mutable(case.value) for case in merging.cases_of(value)))


@implements(intrinsics.is_dynamic, whole=True)
def _is_dynamic(b: Builder, value: Value) -> Value:
    return constant(any(is_dynamic(case.value) for case in merging.cases_of(value)))


@implements(intrinsics.is_dict, whole=True)
def _is_dict(b: Builder, value: Value) -> Value:
    return FALSE if isinstance(value, Stream) else is_instance(b, value, (dict,))


# Lists and tuples


@implements(tuple, whole=True)
def _tuple(b: Builder, iterable: Value = _EMPTY, /) -> Value:
    size = known_length(iterable)
    if size is not None and size <= _LONGEST_TUPLE:
        return Items(tuple, spread(b, iterable))
    return filled(b, b.site("tuple"), partial(each, b, iterable), tuple)


@implements(list, list.copy, whole=True)
def _list(b: Builder, iterable: Value = _EMPTY, /) -> Value:
    if (items := known_items(b, iterable)) is not None:
        return fresh_list(b, Items(list, items))
    if isinstance(iterable, Stream) and b.has_arena and not (iterable.is_list or iterable.viewed):
        return filled(b, b.site("list"), partial(each, b, iterable))
    return listed(b, partial(each, b, iterable), known_length(iterable))


@implements(list.__add__, tuple.__add__)
def _concatenated(b: Builder, head: Value, tail: Value, /) -> Value:
    python = list if class_of(head) is list else tuple
    if not issubclass(class_of(tail) or object, python):
        raise unsupported("`+`", head, tail)
    if isinstance(head, Items) and isinstance(tail, Items):
        both = Items(python, head.items + tail.items)
        return fresh_list(b, both) if python is list else both

    def loop(body: Consumer) -> None:
        for part in head, tail:
            each(b, part, body)

    return listed(b, loop) if python is list else filled(b, b.site("tuple"), loop, tuple)


def _as_list(b: Builder, value: Value) -> tuple[StoredList, ir.Operand]:
    stored = changeable(b, value)
    assert isinstance(stored.type, StoredList)
    return stored.type, stored


@implements(list.append, whole=True)
def _append(b: Builder, items: Value, item: Value, /) -> Value:
    kind, stored = _as_list(b, items)
    kind.append(b, stored, item)
    return NOTHING


@implements(list.__setitem__, whole=True)
def _set_item(b: Builder, items: Value, key: Value, item: Value, /) -> Value:
    kind, stored = _as_list(b, items)
    kind.write(b, stored, place(b, key, length(b, stored)), item)
    return NOTHING


@implements(list.pop, list.__delitem__, whole=True)
def _pop(b: Builder, items: Value, key: Value = constant(-1), /) -> Value:  # noqa: B008
    kind, stored = _as_list(b, items)
    at = place(b, key, length(b, stored))
    item = kind.read(b, stored, at)
    kind.erase(b, stored, at)
    return item


@by_path
def _require_ordered(b: Builder, key: Value) -> None:
    if isinstance(key, Items) and key.is_sequence:
        for item in key.items:
            _require_ordered(b, item)
        return
    if (number := number_of(key)) and number.inexact:
        key = convert(b, key, FLOAT)  # Or it would be too close to itself to tell.
    b.require(holds(b, EQUAL, key, key))


@implements(intrinsics.sort_by, whole=True)
def _sort_by(b: Builder, items: Value, keys: Value, reverse: Value) -> Value:
    """Any sort that is stable gives Python's result, if the order is total. So NaN gives up."""
    (kind, stored), (key_kind, keys) = _as_list(b, items), _as_list(b, keys)
    is_reversed = truth(b, _only_int(b, reverse))
    leaves = {type_of(part) for part in merging.parts_of(key_kind.holder)}

    def compare(done: ir.Block) -> None:
        places = ir.Variable(INT), ir.Variable(INT)
        b.fork(b.negation(b.change("py::next_pair", BOOL, sorter, *places)), lambda: b.leave(done))
        b.spend(ONE)
        earlier, later = (key_kind.read(b, keys, at) for at in places)
        tests = (partial(holds, b, LESS, *pair) for pair in ((earlier, later), (later, earlier)))
        b.change("py::take_one", None, sorter, truth(b, b.fork(is_reversed, *tests)))

    with b.handling(()):
        if not leaves <= {None, NONE, BOOL, INT, STR, BYTES}:
            each(b, keys, partial(_require_ordered, b))
        sorter = b.attempt("py::start_sort", _SORTER, b.arena, keys)
        b.repeat(compare)
    b.insist(kind.named("py::finish_sort"), b.arena, sorter, stored)
    return NOTHING


# Dicts and sets


@implements(intrinsics.empty)
def _empty(b: Builder, python: Value, factory: Value = NOTHING) -> Value:
    if not isinstance(factory, Function) and type_of(factory) != NONE:
        raise unsupported("defaultdict()", factory)
    made = b.world.known(python)
    return new_table(b, made, factory=factory if isinstance(factory, Function) else None)


@implements(set, whole=True)
def _set(b: Builder, iterable: Value = _EMPTY, /) -> Value:
    return new_table(b, set, lambda enter: each(b, iterable, lambda key: enter(key, NOTHING)))


@implements(frozenset, whole=True)
def _frozenset(b: Builder, iterable: Value = _EMPTY, /) -> Value:
    return new_table(b, frozenset, lambda put: each(b, iterable, lambda key: put(key, NOTHING)))


@implements(dict, whole=True)
def _dict(b: Builder, /, *sources: Value, **named: Value) -> Value:
    if not sources:
        return fresh_table(b, Items.of_dict(named))
    made = new_table(b, dict)
    update = b.world.attribute(made, "update")
    assert isinstance(update, Function)
    update.invoke(Invocation(sources, named))
    return made


def _as_table(b: Builder, value: Value) -> tuple[StoredTable, ir.Operand]:
    stored = changeable(b, value)
    assert isinstance(stored.type, StoredTable)
    return stored.type, stored


@implements(dict.__setitem__, whole=True)
def _assign(b: Builder, table: Value, key: Value, item: Value, /) -> Value:
    kind, stored = _as_table(b, table)
    kind.assign(b, stored, key, item)
    return NOTHING


@implements(dict.get, whole=True)
def _get(b: Builder, mapping: Value, key: Value, default: Value = NOTHING, /) -> Value:
    return look_up(b, mapping, key, lambda: default)


@implements(dict.pop, dict.__delitem__, whole=True)
def _remove(b: Builder, table: Value, key: Value, default: Value | None = None, /) -> Value:
    kind, stored = _as_table(b, table)
    return kind.pop(b, stored, key, lambda: default or b.throw(KeyError))


implements(set.add, whole=True)(lambda b, table, key, /: _assign(b, table, key, NOTHING))
implements(set.remove, whole=True)(lambda b, table, key, /: _remove(b, table, key))


def _view(item: Callable[[Value, Value], Value]) -> Entry:
    def entry(b: Builder, mapping: Value, /) -> Value:
        def loop(body: Consumer) -> None:
            each_item(b, mapping, lambda key, value: body(item(key, value)))

        return Stream(loop, viewed=mapping)

    return entry


implements(dict.keys, OrderedDict.keys)(_view(lambda key, _: key))
implements(dict.values, OrderedDict.values)(_view(lambda _, value: value))
implements(dict.items, OrderedDict.items)(_view(lambda *both: Items(tuple, both)))

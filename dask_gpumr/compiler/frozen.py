"""Captured lists, sets and dicts of any size, as arrays that are uploaded once.

All the objects at one level of nesting make up a column, and compiled code holds an object as its
index there. So the code depends on the types in a container, and not on its contents.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.arithmetic import ADD, binary
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import marked
from dask_gpumr.compiler.comparison import as_key, hashed, matches
from dask_gpumr.compiler.custom import Consumer, Custom, CustomMapping, Missing
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.iteration import each
from dask_gpumr.compiler.merging import large_int
from dask_gpumr.compiler.numeric_types import Number, stored_type
from dask_gpumr.compiler.stored_lists import place
from dask_gpumr.compiler.types import BOOL, INT, RANGE, Type
from dask_gpumr.compiler.values import (
    NOTHING,
    PLAIN_TYPES,
    ZERO,
    Items,
    Value,
    constant,
    usable,
)

Words = NDArray[Any]  # Of uint64.
_LONGEST_TUPLE = 16  # Longer ones are held like lists.
_MOST_FORMS = 6
_FEW_ITEMS, _MOST_COPIES = 1 << 16, 4  # Beyond both, an object that recurs is held once.
_SURROGATE = re.compile("[\\ud800-\\udfff]")
_TABLES = dict, set, frozenset, Counter, OrderedDict, defaultdict


def is_container(item: object) -> bool:
    return type(item) in (list, *_TABLES) or is_record(type(item))


def freeze(b: Builder, container: Any) -> Value:
    """Raises a `Refusal` for what it holds that compiled code cannot."""
    column = _column(b, [container])
    if isinstance(column, Type):
        return b.arguments.add(column, 0)
    raise Refusal(f"this captured {type(container).__name__} is not supported")


class Column(ABC):
    @abstractmethod
    def read(self, b: Builder, at: ir.Operand) -> Value: ...

    def hashes(self) -> Words:
        """What ``comparison.hashed`` gives for each object."""
        raise Refusal("a captured set or dict has keys of a type that is not supported")


class FurtherColumn(Column):
    """For objects of a class that ``COLUMNS`` lists."""

    @abstractmethod
    def __init__(self, b: Builder, objects: Sequence[Any]) -> None: ...

    @classmethod
    @abstractmethod
    def hold(cls, b: Builder, item: Any) -> Value:
        """One that is captured by itself. This may add arguments, but no statements."""


COLUMNS: dict[type, type[FurtherColumn]] = {}


def _column(b: Builder, objects: Sequence[Any]) -> Column:
    classes = set(map(type, objects))
    is_plain = len(classes) == 1 and not issubclass(next(iter(classes)), tuple)
    forms = [] if is_plain else [*map(_form, objects)]
    if len(set(forms)) > _MOST_FORMS and classes == {tuple}:
        return _Lists(b, objects, tuple)
    if len(set(forms)) > 1:
        return _Mixed(b, objects, forms)
    python = classes.pop() if objects else type(None)
    if python in (str, bytes, list, tuple, *_TABLES) and sum(map(len, objects)) > _FEW_ITEMS:
        distinct = [*{id(item): item for item in objects}.values()]
        if sum(map(len, objects)) > _MOST_COPIES * sum(map(len, distinct)):
            return _Shared(b, objects, distinct)
    if python is type(None):
        return _Nones(len(objects))
    if python in (str, bytes):
        return _Texts(b, objects, python)
    if python in (bool, int, float) or issubclass(python, np.number | np.bool):
        return Numbers(b, objects, python)
    if is_record(python) and len(objects[0]) <= _LONGEST_TUPLE:
        return _Tuples(b, objects, python)
    if python in (list, tuple):
        return _Lists(b, objects, python)
    if python in _TABLES:
        return _Tables(b, objects, python)
    if python in COLUMNS:
        return COLUMNS[python](b, objects)
    raise Refusal(f"a captured container that holds a {python.__name__} is not supported")


def is_record(python: type) -> bool:
    """Whether it is ``tuple``, or a named tuple that behaves as one."""
    special = {name for name in vars(python) if name in (*dir(tuple), "__bool__")}
    usual = {"__doc__", "__new__", "__repr__", "__getnewargs__", "__class_getitem__"}
    is_named = python.__bases__ == (tuple,) and hasattr(python, "_fields")
    return python is tuple or (is_named and special <= usual | {*vars(python)["_fields"]})


def _form(item: Any) -> tuple[type, int]:
    return type(item), min(len(item), _LONGEST_TUPLE + 1) if isinstance(item, tuple) else 0


def _word(b: Builder, words: ir.Operand, at: ir.Operand) -> ir.Operand:
    return b.call("py::word_at<i64>", INT, words, at)


def scrambled(words: Words) -> Words:
    words = (words ^ words >> 32) * np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> 29) * np.uint64(0xD6E8FEB86659FD93)
    return words ^ words >> 32  # type: ignore[no-any-return]


def _hash_with(hashes: Words, parts: Words) -> Words:
    return scrambled(3 * hashes + parts)


def _bounds(sizes: Any) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


@dataclass
class _Nones(Column):
    count: int

    def read(self, b: Builder, at: ir.Operand) -> Value:
        if not self.count:
            b.give_up()
        return NOTHING

    def hashes(self) -> Words:
        return np.zeros(self.count, np.uint64)


class Numbers(Column):
    def __init__(self, b: Builder, objects: Sequence[Any], python: type) -> None:
        try:
            self._array: NDArray[Any] = np.array(objects, python)
        except OverflowError:
            raise large_int() from None
        if not stored_type(self._array.dtype, ()):
            raise Refusal(f"captured numbers of dtype {self._array.dtype} are not supported")
        self._type = PLAIN_TYPES.get(python) or Number(self._array.dtype, numpy=True)
        self._words = b.arguments.array(self._array)

    def read(self, b: Builder, at: ir.Operand) -> Value:
        return b.call(f"py::word_at<{self._type.cpp}>", self._type, self._words, at)

    def hashes(self) -> Words:
        return scrambled((self._array.astype(float) + 0.0).view(np.uint64))


class _Texts(Column):
    def __init__(self, b: Builder, objects: Sequence[Any], python: type) -> None:
        encoded, self._are_valid = objects, True
        if python is str:
            encoded = [text.encode(errors="surrogatepass") for text in objects]
            self._are_valid = not _SURROGATE.search("".join(objects))
        self._sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
        self._starts = _bounds(-(-self._sizes // 8))
        if self._starts[-1] >> 32 or self._sizes.max() >> 30:
            raise Refusal("the captured strings are too long")
        padded = b"".join([text + bytes(-len(text) % 8) for text in encoded])
        self._text, self._type = np.frombuffer(padded, np.uint64), PLAIN_TYPES[python]
        self._arrays = [
            *map(b.arguments.array, (self._text, self._starts[:-1] << 32 | self._sizes))
        ]

    def read(self, b: Builder, at: ir.Operand) -> Value:
        text = b.call(f"py::text_at<{self._type.cpp}>", self._type, *self._arrays, at)
        if not self._are_valid:
            b.insist("py::is_valid", text)
        return text

    def hashes(self) -> Words:
        starts = self._starts
        within = np.arange(len(self._text)) - np.repeat(starts[:-1], np.diff(starts))
        totals = _bounds(scrambled(self._text + 8 * within.view(np.uint64)).view(np.int64))
        return (self._sizes + np.diff(totals[starts])).view(np.uint64)


class _Tuples(Column):
    def __init__(self, b: Builder, objects: Sequence[Any], python: type) -> None:
        self._fields = [_column(b, field) for field in zip(*objects, strict=True)]
        self._python, self._count = python, len(objects)

    def read(self, b: Builder, at: ir.Operand) -> Value:
        return record(self._python, tuple(field.read(b, at) for field in self._fields))

    def hashes(self) -> Words:
        hashes = np.zeros(self._count, np.uint64)
        for field in self._fields:
            hashes = _hash_with(hashes, field.hashes())
        return hashes


def record(python: type, items: tuple[Value, ...]) -> Items:
    """A tuple, or a named one."""
    return Items(tuple, items, getattr(python, "_fields", ()), None if python is tuple else python)


class _Shared(Column):
    def __init__(self, b: Builder, objects: Sequence[Any], distinct: list[Any]) -> None:
        numbers = {id(item): number for number, item in enumerate(distinct)}
        self._numbers = np.array([numbers[id(item)] for item in objects])
        self._distinct, self._words = _column(b, distinct), b.arguments.array(self._numbers)

    def read(self, b: Builder, at: ir.Operand) -> Value:
        return self._distinct.read(b, _word(b, self._words, at))

    def hashes(self) -> Words:
        return np.take(self._distinct.hashes(), self._numbers)


class _Mixed(Column):
    def __init__(self, b: Builder, objects: Sequence[Any], forms: list[tuple[type, int]]) -> None:
        known = sorted(set(forms), key=lambda form: (form[0].__name__, form[1]))
        if len(known) > _MOST_FORMS:
            raise Refusal(f"a captured container holds more than {_MOST_FORMS} types")
        tags = np.array([*map(known.index, forms)])
        self._rows = [np.flatnonzero(tags == tag) for tag in range(len(known))]
        self._cases = [_column(b, [objects[at] for at in rows.tolist()]) for rows in self._rows]
        places = self._gathered([np.arange(len(rows), dtype=np.uint64) for rows in self._rows])
        self._tags, self._places = b.arguments.array(tags), b.arguments.array(places)

    def _gathered(self, parts: list[Words]) -> Words:
        return np.concatenate(parts)[np.argsort(np.concatenate(self._rows))]

    def read(self, b: Builder, at: ir.Operand) -> Value:
        tag, within = _word(b, self._tags, at), _word(b, self._places, at)

        def choose(case: int) -> Value:
            read = partial(self._cases[case].read, b, within)
            if case + 1 == len(self._cases):
                return read()
            is_it = b.call("py::is_equal", BOOL, tag, constant(case))
            return b.fork(is_it, read, lambda: choose(case + 1))

        return marked(usable(choose(0)), is_preset=False, is_guess=True)

    def hashes(self) -> Words:
        return self._gathered([case.hashes() for case in self._cases])


class _Containers(Column, Custom):
    """Both a column, and the type of its objects. Their items lie end to end in further columns."""

    def __init__(self, b: Builder, objects: Sequence[Any], python: type) -> None:
        self.python = python
        self._sizes = [*map(len, objects)]
        self._bounds = b.arguments.array(_bounds(self._sizes))
        self._items = _column(b, [*chain.from_iterable(objects)])

    @property
    def cpp(self) -> str:
        return "i64"

    def read(self, b: Builder, at: ir.Operand) -> Value:
        return b.call("", self, at)

    def _span(self, b: Builder, value: ir.Operand) -> ir.Operand:
        return b.call("py::span_at", RANGE, self._bounds, value)

    def length(self, b: Builder, value: ir.Operand) -> ir.Operand:
        return b.call("py::length", INT, self._span(b, value))

    def _each_place(
        self, b: Builder, span: ir.Operand, body: Callable[[ir.Operand], object]
    ) -> None:
        each(b, span, body)  # type: ignore[arg-type]


class _Lists(_Containers):
    def each(self, b: Builder, value: ir.Operand, body: Consumer) -> None:
        self._each_place(b, self._span(b, value), lambda at: body(self._items.read(b, at)))

    def index(self, b: Builder, value: ir.Operand, key: Value) -> Value:
        at = binary(b, ADD, _word(b, self._bounds, value), place(b, key, self.length(b, value)))
        assert isinstance(at, ir.Operand)
        return self._items.read(b, at)


class _Tables(_Containers, CustomMapping):
    """One hash table serves them all: a key's hash is mixed with the index of its dict or set."""

    def __init__(self, b: Builder, objects: Sequence[Any], python: type) -> None:
        super().__init__(b, objects, python)
        self._values: Column = _Nones(1)
        if issubclass(python, dict):
            self._values = _column(b, [*chain.from_iterable(map(python.values, objects))])
        owners = np.repeat(np.arange(len(objects), dtype=np.uint64), self._sizes)
        mask = (2 << len(owners).bit_length()) - 1
        buckets = (_hash_with(self._items.hashes(), owners) & mask).view(np.int64)
        bounds = _bounds(np.bincount(buckets, minlength=mask + 1))
        self._buckets = b.arguments.array(np.concatenate([[mask], bounds]))
        self._order = b.arguments.array(np.argsort(buckets))

    def each_item(
        self, b: Builder, value: ir.Operand, body: Callable[[Value, Value], object]
    ) -> None:
        def take(at: ir.Operand) -> None:
            body(self._items.read(b, at), self._values.read(b, at))

        self._each_place(b, self._span(b, value), take)

    def look_up(self, b: Builder, value: ir.Operand, key: Value, missing: Missing) -> Value:
        key = as_key(b, key)
        code = b.call("py::hash_with", INT, hashed(b, key), value)

        def test(done: ir.Block, position: ir.Operand) -> None:
            at = _word(b, self._order, position)

            def found() -> None:
                is_own = b.call("py::is_in_span", BOOL, self._bounds, value, at)
                b.fork(is_own, lambda: b.leave(done, self._values.read(b, at)))

            b.fork(matches(b, key, self._items.read(b, at)), found)

        def search(done: ir.Block) -> Value:
            bucket = b.call("py::bucket_of", RANGE, self._buckets, code)
            self._each_place(b, bucket, partial(test, done))
            return missing()

        found = b.block(search)
        is_mixed = isinstance(self._values, _Mixed)
        return marked(found, is_preset=False, is_guess=is_mixed)

    def missing(self, b: Builder, value: ir.Operand, key: Value) -> Value:
        if self.python is defaultdict:
            raise Refusal("this may add to a captured defaultdict", "use its get()")
        return ZERO if self.python is Counter else b.throw(KeyError)

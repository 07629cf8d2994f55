"""Dicts and sets: their operations in every form, and the form that lies in a record's arena."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import by_case, each_case, marked
from dask_gpumr.compiler.comparison import as_key, hashed, matches
from dask_gpumr.compiler.custom import CustomMapping, Missing, class_of
from dask_gpumr.compiler.iteration import each
from dask_gpumr.compiler.stored_lists import InArena, StoredList
from dask_gpumr.compiler.types import INT, STR, ListView
from dask_gpumr.compiler.values import (
    NOTHING,
    ZERO,
    Either,
    Function,
    Items,
    Stream,
    Value,
    constant,
    literal,
    unsupported,
)

ItemConsumer = Callable[[Value, Value], object]
#: Each change to a table calls one of these.
CHANGES = "py::set_item", "py::enter", "py::withdraw"
_VERSION = object()  # With a table, a key of the builder's state.
_CANDIDATES = ListView("py::Candidates", INT)


@dataclass(frozen=True, eq=False)
class StoredTable(InArena, CustomMapping):
    #: A defaultdict's.
    factory: Function | None = None

    @property
    def cpp(self) -> str:
        return "py::Table*"

    @property
    def form(self) -> Hashable:
        return self.python, self.factory and (self.factory.python or self.factory)

    @property
    def _has_values(self) -> bool:
        return issubclass(self.python, dict)

    def _parts(self, b: Builder, table: ir.Operand) -> list[tuple[StoredList, ir.Operand]]:
        kinds = StoredList(self.site, list, 0), StoredList(self.site, list, 1)
        named = zip(kinds, ("py::keys_of", "py::values_of"), strict=True)
        return [(kind, b.call(function, kind, table)) for kind, function in named]

    def _read(self, b: Builder, table: ir.Operand, part: int, at: ir.Operand) -> Value:
        if part and not self._has_values:
            return NOTHING
        kind, items = self._parts(b, table)[part]
        return kind.read(b, items, at)

    def length(self, b: Builder, value: ir.Operand) -> ir.Operand:
        return b.call("py::length", INT, self._parts(b, value)[0][1])

    def check_iterable(self, b: Builder, value: ir.Operand) -> None:
        """An iterator raises if the table changes, even before its first use."""
        b.state.setdefault((_VERSION, value), b.call("py::version_of", INT, value))

    def each_item(self, b: Builder, value: ir.Operand, body: ItemConsumer) -> None:
        version = b.call("py::version_of", INT, value)
        if isinstance(at_iter := b.state.pop((_VERSION, value), None), ir.Operand):
            b.insist("py::is_equal", version, at_iter)

        def take(at: ir.Operand) -> None:
            body(self._read(b, value, 0, at), self._read(b, value, 1, at))
            b.insist("py::is_equal", version, b.call("py::version_of", INT, value))

        kind, keys = self._parts(b, value)[0]
        kind.each_place(b, keys, take)

    def _search(
        self,
        b: Builder,
        table: ir.Operand,
        key: Value,
        found: Callable[[ir.Operand], Value | None],
        missing: Callable[[Value, ir.Operand], Value | None],
    ) -> Value:
        """``found`` gets the key's place, and ``missing`` the key and its hash."""
        key = as_key(b, key)
        code = hashed(b, key)

        def test(done: ir.Block, at: Value) -> None:
            assert isinstance(at, ir.Operand)
            is_it = matches(b, key, self._read(b, table, 0, at))
            b.fork(is_it, lambda: b.leave(done, found(at) or NOTHING))

        def search(done: ir.Block) -> Value | None:
            each(b, b.call("py::candidates", _CANDIDATES, table, code), partial(test, done))
            return missing(key, code)

        return b.block(search)

    def look_up(self, b: Builder, value: ir.Operand, key: Value, missing: Missing) -> Value:
        return self._search(b, value, key, partial(self._read, b, value, 1), lambda *_: missing())

    def missing(self, b: Builder, value: ir.Operand, key: Value) -> Value:
        if self.python is Counter:
            return ZERO
        if not self.factory:
            b.throw(KeyError)
        self.assign(b, value, key, made := self.factory())
        return made

    def assign(self, b: Builder, table: ir.Operand, key: Value, item: Value) -> None:
        (key_kind, keys), (kind, values) = self._parts(b, table)

        def overwrite(at: ir.Operand) -> None:
            if self._has_values:
                kind.write(b, values, at, item)

        def add(key: Value, code: ir.Operand) -> None:
            key_kind.append(b, keys, key)
            if self._has_values:
                kind.append(b, values, item)
            b.insist("py::enter", b.arena, table, code)

        self._search(b, table, key, overwrite, add)

    def pop(self, b: Builder, table: ir.Operand, key: Value, missing: Missing) -> Value:
        def remove(at: ir.Operand) -> Value:
            item = self._read(b, table, 1, at)
            for kind, items in self._parts(b, table)[: 1 + self._has_values]:
                kind.erase(b, items, at)
            b.spend(b.change("py::withdraw", INT, table, at))
            return item

        with b.handling(()):  # An empty dict does not hash the key, and so may raise otherwise.
            key = each_case(b, key, partial(_key_or_give_up, b))
        return self._search(b, table, key, remove, lambda *_: missing())


def _key_or_give_up(b: Builder, key: Value) -> Value:
    return b.give_up() if class_of(key) in (list, dict) else as_key(b, key)


def new_table(
    b: Builder,
    python: type,
    fill: Callable[[ItemConsumer], object] = lambda enter: None,
    factory: Function | None = None,
) -> ir.Operand:
    kind = StoredTable(b.site("table"), python, factory)
    table = b.attempt("py::make_empty", kind, b.arena)
    fill(partial(kind.assign, b, table))
    return table


def fresh_table(b: Builder, value: Items) -> Value:
    """For each small dict or set that Python would make anew, so that it can be stored."""
    site = b.site("table")
    if site.is_stored:
        return new_table(b, value.kind, partial(each_item, b, value))
    b.origins[value] = site
    return value


@by_case
def each_item(b: Builder, mapping: Value, body: ItemConsumer) -> None:
    if isinstance(mapping, ir.Operand) and isinstance(mapping.type, CustomMapping):
        mapping.type.each_item(b, mapping, body)
    elif isinstance(mapping, Items) and mapping.kind is dict:
        for name, item in zip(mapping.names, mapping.items, strict=True):
            body(constant(name), item)
    elif isinstance(mapping, Items) and mapping.kind is set:
        for item in mapping.items:
            body(item, NOTHING)
    else:
        raise unsupported("items()", mapping)


def view_of_either(b: Builder, owner: Value, name: str) -> Stream | None:
    """One view, for a dict of several forms. No variable could hold one for each."""
    if not (isinstance(owner, Either) and name in ("keys", "values", "items")):
        return None
    if any(isinstance(case.value, Items) and case.value.maker for case in owner.cases):
        return None

    def with_view(use: Callable[[Value], None]) -> None:
        def on(case: Value) -> None:
            if not isinstance(method := b.world.attribute(case, name), Function):
                raise unsupported("a call", method)
            use(method())

        each_case(b, owner, on)

    with_view(lambda view: None)  # For what the call itself raises.
    return Stream(lambda body: with_view(lambda view: each(b, view, body)), viewed=owner)


def look_up(b: Builder, mapping: Value, key: Value, missing: Missing) -> Value:
    """In a dict of one form."""
    if isinstance(mapping, ir.Operand) and isinstance(mapping.type, CustomMapping):
        return mapping.type.look_up(b, mapping, key, missing)
    assert isinstance(mapping, Items)
    entries = mapping.entries
    if isinstance(known := literal(key), ir.Constant) and known.type == STR:
        return entries[known.value] if known.value in entries else missing()
    if (table := b.world.as_table(mapping)) is not mapping:
        return look_up(b, table, key, missing)
    key = as_key(b, key)

    def search(done: ir.Block) -> Value:
        for name, item in entries.items():
            b.fork(matches(b, key, constant(name)), partial(b.leave, done, item))
        return missing()

    found = b.block(search)
    return marked(found, is_preset=False, is_guess=isinstance(found, Either))

"""Compiles a mapper or a reducer: the protocol that joins a user's function to an engine."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dask_gpumr.compiler import ir, subscripts
from dask_gpumr.compiler.arguments import Array
from dask_gpumr.compiler.arithmetic import as_item, convert, number_of
from dask_gpumr.compiler.builder import Builder, Diverted
from dask_gpumr.compiler.captured import Captured
from dask_gpumr.compiler.cases import split
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.iteration import each
from dask_gpumr.compiler.merging import checked, several_types
from dask_gpumr.compiler.numeric_types import INEXACT, Stored
from dask_gpumr.compiler.render import render
from dask_gpumr.compiler.types import BYTES, FLOAT, INT, NONE, STR, TupleOf, Type
from dask_gpumr.compiler.values import (
    NOTHING,
    PLAIN_TYPES,
    Either,
    Function,
    Invocation,
    Items,
    Stream,
    Value,
    constant,
    describe,
    is_list,
    type_of,
    usable,
)
from dask_gpumr.compiler.word_wise import is_word_wise
from dask_gpumr.compiler.world import CapturedWorld
from dask_gpumr.errors import NotCompilable

_MAPPER = """\
#include "semantics/python.cuh"
{statics}
struct Mapper {{
  using Record = {record};
  using Key = {key};
  using Value = {value};

  template <class Sink> static bool run(const u64* arguments, const Record& record, Sink& emit) {{
{body}
  }}
}};
"""
_REDUCER = """\
#include "semantics/python.cuh"
{statics}
struct Reducer {{
  using Value = {value};

  static bool run(const u64* arguments, const Value& a, const Value& b, Value& result) {{
{body}
  }}
}};
"""
_STEPS = 2**20
_PAIRS = "yield (key, value) pairs, or return one pair, a list of pairs or None"


@dataclass(frozen=True, eq=False)
class Compiled:
    """C++ that defines ``Mapper`` or ``Reducer``, whose ``run`` returns false to give up."""

    source: str
    key: Type
    value: Type
    #: One for each word of ``arguments``: the word itself, or an array whose address it is.
    arguments: tuple[int | Array, ...]
    #: Whether a text may be cut at any whitespace, and each piece be mapped as a record.
    is_word_wise: bool = False
    has_loops: bool = False


def compile_mapper(captured: Captured, record: Type) -> Compiled:
    """Raises ``NotCompilable`` for a mapper outside the subset.

    >>> from dask_gpumr.compiler import capture
    >>> compiled = compile_mapper(capture(lambda line: (line.strip(), len(line) / 2)), STR)
    >>> print(compiled.key, compiled.value)
    str float
    """
    b = Builder()
    emitter = _Emitter(b)
    parameter = ir.Parameter(record, "record")
    _lower(b, captured, [parameter], emitter.deliver)
    by_words = record == STR and is_word_wise(b.statements, parameter, b.budget)
    key, value = emitter.types or (NONE, NONE)
    source = _MAPPER.format(record=record.cpp, key=key.cpp, value=value.cpp, **render(b.statements))
    has_loops = any(isinstance(step, ir.Spend) for step in ir.walk(b.statements))
    return Compiled(source, key, value, tuple(b.arguments.words), by_words, has_loops)


def compile_reducer(captured: Captured, value: Type) -> Compiled:
    """Compile a function of two values that gives a third of the same type."""
    b = Builder()

    def store(result: Value) -> Value:
        packed = _pack(b, result, keep=True)
        if packed.type != value:
            raise Refusal(
                f"the reducer makes {packed.type} from two values of type {value}",
                "have the mapper emit values of the type that the reducer returns",
            )
        b.add(ir.Assign(ir.Parameter(value, "result"), packed))
        return NOTHING

    _lower(b, captured, [ir.Parameter(value, "a"), ir.Parameter(value, "b")], store)
    source = _REDUCER.format(value=value.cpp, **render(b.statements))
    return Compiled(source, NONE, value, tuple(b.arguments.words))


def _lower(
    b: Builder, captured: Captured, parameters: list[ir.Operand], then: Callable[[Value], Value]
) -> None:
    if captured.problem:
        raise NotCompilable(*captured.problem.args)
    try:
        function = usable(CapturedWorld(b, captured.sources).load(captured.function))
        if not isinstance(function, Function):
            raise Refusal("it is not a function that compiles")
        values = [_unpack(b, parameter) for parameter in parameters]
        b.add(ir.Assign(b.budget, constant(_STEPS)))
        for text in _texts(values):
            b.add(ir.Assign(b.budget, b.call("py::extend_budget", INT, b.budget, text)))
        function.invoke(Invocation(values, then=then))
    except Diverted:
        pass
    except NotCompilable as error:
        raise error.with_traceback(None) from None  # The compiler's frames are of no use to users.
    except Refusal as refusal:
        raise refusal.about(captured.location, captured.name) from None
    except RecursionError:
        raise Refusal("it is nested too deeply").about(captured.location, captured.name) from None


def _unpack(b: Builder, operand: ir.Operand) -> Value:
    kind = operand.type
    if isinstance(kind, TupleOf):
        parts = (b.call(f"get<{at}>", item, operand) for at, item in enumerate(kind.items))
        return Items(tuple, tuple(_unpack(b, part) for part in parts))
    return b.call("py::read", kind.loaded, operand) if isinstance(kind, Stored) else operand


def _texts(values: Sequence[Value]) -> Iterator[ir.Operand]:
    for value in values:
        if isinstance(value, Items):
            yield from _texts(value.items)
        elif isinstance(value, ir.Operand) and value.type in (STR, BYTES):
            yield value


def _pack(b: Builder, value: Value, keep: bool = False) -> ir.Operand:
    """A value as engines take it. One that they ``keep`` must be the bytes that it points to."""
    value = usable(value)
    if isinstance(value, Either):
        return _pack_likeliest(b, value, keep)
    if isinstance(value, Items) and value.kind is tuple:
        items = [_pack(b, item, keep) for item in value.items]
        return b.call("::make_tuple", TupleOf(tuple(item.type for item in items)), *items)
    if number_of(value):
        item = as_item(b, value)
        return convert(b, item, FLOAT) if item.type == INEXACT else checked(item)
    if not isinstance(value, ir.Operand) or value.type not in PLAIN_TYPES.values():
        raise Refusal(
            f"a key or a value of type {describe(value)} is not supported",
            "use None, numbers, strings, bytes or tuples of them",
        )
    if keep and value.type == STR:
        b.insist("py::is_plain", value)
    return value


def _pack_likeliest(b: Builder, value: Either, keep: bool) -> ir.Operand:
    """A column has one type, and no value may change its own. So CPython emits the others."""
    kinds: list[Type] = []

    def pack(case: Value) -> Value:
        packed = _pack(b, case, keep)
        kinds.append(packed.type)
        if packed.type != kinds[0]:
            raise several_types([each.value for each in value.cases])
        return packed

    result = split(b, value, pack)
    assert isinstance(result, ir.Operand)
    return result


class _Emitter:
    def __init__(self, b: Builder) -> None:
        self._b = b
        self.types: tuple[Type, Type] | None = None

    def deliver(self, result: Value) -> Value:
        """Emit what a mapper returned."""
        result = usable(result)
        if isinstance(result, Either):
            split(self._b, result, self.deliver)
        elif isinstance(result, Items) and result.kind is tuple and result.items:
            self._emit(result)
        elif isinstance(result, Items | Stream):
            each(self._b, result, self._emit)
        elif type_of(result) != NONE:
            raise Refusal(f"the mapper returns {describe(result)}, not pairs", _PAIRS)
        return NOTHING

    def _emit(self, pair: Value) -> None:
        b = self._b
        if isinstance(pair, Either):
            split(b, pair, self._emit)
            return
        if isinstance(pair, Items):
            is_pair = pair.kind is not set and len(pair.items) == 2
        else:
            is_pair = is_list(pair)
        if not is_pair:
            raise Refusal(f"{describe(pair)} is not a (key, value) pair", _PAIRS)
        key, value = (_pack(b, item) for item in subscripts.unpack(b, pair, 2))
        if self.types not in (None, (key.type, value.type)):
            before, now = TupleOf(self.types or ()), TupleOf((key.type, value.type))
            raise Refusal(
                f"this pair is {now}, and an earlier one is {before}",
                "give all keys one type and all values one type",
            )
        self.types = key.type, value.type
        b.add(ir.Call("emit", (key, value), None, fallible=False))

"""What changes text character by character: ``translate``, case, codecs and ``unicodedata``."""

from __future__ import annotations

import codecs
import sys
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.cases import each_case
from dask_gpumr.compiler.custom import Consumer
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.iteration import each, iterator
from dask_gpumr.compiler.library import character_tables, lookup_tables
from dask_gpumr.compiler.library.built_text import as_text, built, folded, joined
from dask_gpumr.compiler.library.character_tables import Table, Translation, mapped_by
from dask_gpumr.compiler.prelude import text as prelude
from dask_gpumr.compiler.registry import Entry, implements, lookup
from dask_gpumr.compiler.types import BYTES, INT, NONE, STR
from dask_gpumr.compiler.values import Value, constant, type_of, unsupported

_HEADER, _CODECS = "translate.cuh", "escapes.cuh"
_NO_BYTES, _UTF8, _STRICT = constant(b""), constant("utf-8"), constant("strict")
#: The first character that each codec lacks.
_LIMITS = {"utf-8": None, "ascii": 128, "iso8859-1": 256}


def _table_maker(make: Callable[..., Any]) -> Entry:
    def entry(b: Builder, /, *values: Value) -> Value:
        try:
            return b.world.load(make(*map(b.world.known, values)))
        except (TypeError, ValueError) as error:
            raise Refusal(f"the call is wrong: {error}") from None

    return entry


implements(str.maketrans, whole=True)(_table_maker(str.maketrans))
implements(bytes.maketrans, whole=True)(_table_maker(bytes.maketrans))


def _translation(b: Builder, table: Value) -> Translation | None:
    """For a dict that is known, and has only what ``translate`` takes."""
    try:
        known = b.world.known(table)
        if type(known) is not dict or not {*map(type, known)} <= {int}:
            return None
        if not {*map(type, known.values())} <= {int, str, type(None)}:
            return None
        texts = {
            code: "" if x is None else x if type(x) is str else chr(x) for code, x in known.items()
        }
        "".join(texts.values()).encode()
    except (OverflowError, Refusal, TypeError, ValueError):
        return None
    return Translation(tuple(item for item in texts.items() if 0 <= item[0] <= sys.maxunicode))


@implements(str.translate)
def _translate(b: Builder, text: ir.Operand, table: Value, /) -> Value:
    if translation := _translation(b, table):
        return built(b, _HEADER, "py::translate", STR, text, b.arguments.table(translation))

    def spell(found: Value) -> Value:
        if type_of(found) in (NONE, STR):
            return found if type_of(found) == STR else constant("")
        if type_of(found) != INT:
            b.give_up()
        with b.handling(()):
            return lookup(b, chr)(found)

    def loop(body: Consumer) -> None:
        find = b.world.function(prelude.entry_for)
        each(b, text, lambda character: body(each_case(b, find(character, table), spell)))

    return joined(b, constant(""), iterator(b, loop))


@implements(bytes.translate)
def _translate_bytes(
    b: Builder, text: ir.Operand, table: Value, /, delete: Value = _NO_BYTES
) -> Value:
    mapping = _NO_BYTES if type_of(table) == NONE else as_text(table, BYTES)
    if mapping is not _NO_BYTES:
        b.insist("py::is_byte_table", mapping, raises=ValueError)
    return built(b, _HEADER, "py::translate", BYTES, text, mapping, as_text(delete, BYTES))


# Case


def _byte_mapper(method: Callable[[bytes], bytes]) -> Entry:
    table = constant(method(bytes(range(256))))
    return lambda b, text, /: _translate_bytes(b, text, table)


for _method in bytes.lower, bytes.upper, bytes.swapcase:
    implements(_method)(_byte_mapper(_method))


@implements(str.casefold)
def _casefold(b: Builder, text: ir.Operand, /) -> Value:
    return built(b, _HEADER, "py::translate", STR, text, b.arguments.table(mapped_by(str.casefold)))


@implements(str.lower)
def _lower(b: Builder, text: ir.Operand, /) -> Value:
    builders = mapped_by(str.lower), character_tables.case_context
    return _viewed(b, "py::lower", text, lookup_tables.lower_case, builders, constant("ς"))


@implements(str.upper)
def _upper(b: Builder, text: ir.Operand, /) -> Value:
    return _viewed(b, "py::upper", text, lookup_tables.upper_case, [mapped_by(str.upper)])


def _viewed(
    b: Builder,
    function: str,
    text: ir.Operand,
    usual: Callable[[], Table],
    complete: Sequence[Callable[[], Table]],
    *more: ir.Operand,
) -> Value:
    """A view. Text that none can show is built with the ``complete`` tables, or given up."""
    b.scan(text)
    if not b.is_thorough:
        b.has_shortcuts = True
        return b.attempt(function, STR, text, b.arguments.table(usual))
    b.include(_HEADER)
    return b.attempt(
        function, STR, text, b.arena, *map(b.arguments.table, (usual, *complete)), *more
    )


def _case_changer(first: Callable[..., str], rest: Callable[..., str], is_by_word: bool) -> Entry:
    def change(b: Builder, text: ir.Operand, /) -> Value:
        builders: list[Callable[[], Table]] = [mapped_by(first), mapped_by(rest)]
        builders.append(character_tables.case_context)
        held = [*map(b.arguments.table, builders)]
        return built(
            b, _HEADER, "py::change_case", STR, text, *held, constant(is_by_word), constant("ς")
        )

    return change


implements(str.title)(_case_changer(str.title, str.lower, is_by_word=True))
implements(str.capitalize)(_case_changer(str.title, str.lower, is_by_word=False))
implements(str.swapcase)(_case_changer(str.swapcase, str.swapcase, is_by_word=False))


# Codecs


def _codec(b: Builder, encoding: Value, errors: Value) -> tuple[int | None, str]:
    name, handler = (b.world.known(as_text(x)) for x in (encoding, errors))
    if handler not in ("strict", "ignore", "replace"):
        raise Refusal(f"errors={handler!r} is not supported")
    try:
        return _LIMITS[codecs.lookup(name).name], handler
    except (LookupError, ValueError):
        raise Refusal(f"the encoding {name!r} is not supported", "use UTF-8") from None


@implements(str.encode)
def _encode(
    b: Builder, text: ir.Operand, /, encoding: Value = _UTF8, errors: Value = _STRICT
) -> Value:
    limit, handler = _codec(b, encoding, errors)
    if known := folded(b, str.encode, text, encoding, errors):
        return known
    if limit is None:
        return built(b, _CODECS, "py::encode_utf8", BYTES, text)
    if handler == "strict":
        b.insist("py::is_below", text, constant(limit), raises=UnicodeEncodeError)
    substitute = constant(b"?" if handler == "replace" else b"")
    return built(b, _CODECS, "py::recode", BYTES, text, constant(limit), substitute)


@implements(bytes.decode)
def _decode(
    b: Builder, data: ir.Operand, /, encoding: Value = _UTF8, errors: Value = _STRICT
) -> Value:
    limit, handler = _codec(b, encoding, errors)
    b.include(_CODECS)
    if handler == "strict" and limit != _LIMITS["iso8859-1"]:
        b.scan(data)
        b.insist("py::is_all_ascii" if limit else "py::is_valid", data, raises=UnicodeDecodeError)
        return b.call("py::as_decoded", STR, data)
    substitute = constant("\ufffd" if handler == "replace" else "")
    if limit is None:
        return built(b, _CODECS, "py::decode_leniently", STR, data, substitute)
    return built(b, _CODECS, "py::recode", STR, data, constant(limit), substitute)


@implements(bytes)
def _bytes(
    b: Builder, x: Value = _NO_BYTES, /, encoding: Value | None = None, errors: Value = _STRICT
) -> Value:
    if type_of(x) == BYTES and not encoding and errors is _STRICT:
        return x
    if type_of(x) != STR or not encoding:
        raise unsupported("bytes()", x)
    return _encode(b, as_text(x), encoding, errors)


# unicodedata


def _property(b: Builder, character: Value, table: Callable[[], Table]) -> ir.Operand:
    b.include(_HEADER)
    operands = as_text(character), b.arguments.table(table)
    return b.attempt("py::property_of", INT, *operands, raises=TypeError)


@implements(unicodedata.combining)
def _combining(b: Builder, character: Value, /) -> Value:
    return _property(b, character, character_tables.combining_classes)


@implements(unicodedata.category)
def _category(b: Builder, character: Value, /) -> Value:
    number = _property(b, character, character_tables.categories)
    return b.call("py::category_name", STR, constant(character_tables.CATEGORIES), number)


@implements(unicodedata.normalize)
def _normalize(b: Builder, form: Value, text: Value, /) -> Value:
    name = b.world.known(form)
    if name not in ("NFC", "NFD", "NFKC", "NFKD"):
        raise Refusal(f"{name!r} is not a normal form")
    builders = mapped_by(unicodedata.normalize, name), character_tables.joints(name)
    return built(b, _HEADER, "py::normalize", STR, as_text(text), *map(b.arguments.table, builders))

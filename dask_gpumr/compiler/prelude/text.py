"""Functions of text that need no C++ of their own."""

from __future__ import annotations

import html
import string
import sys
from html.entities import html5
from typing import Any

from dask_gpumr.compiler.prelude.intrinsics import give_up
from dask_gpumr.compiler.registry import stands_for

_NONCHARACTERS = [
    *range(0xFDD0, 0xFDF0),
    *(plane + end for plane in range(0, sys.maxunicode, 0x10000) for end in (0xFFFE, 0xFFFF)),
]
#: The numeric references that may not stand for the character of that number.
_NUMBERED = {code: html.unescape(f"&#{code};") for code in (*range(160), *_NONCHARACTERS)}
_LONGEST_NAME = max(map(len, html5))
_NAME_PARTS = string.ascii_letters + string.digits


def entry_for(character: str, table: Any) -> Any:
    """What ``translate`` finds in a table."""
    try:
        return table[ord(character)]
    except LookupError:
        return character


@stands_for(string.capwords)
def _capwords(s: str, sep: str | None = None) -> str:
    return (sep or " ").join(word.capitalize() for word in s.split(sep))


@stands_for(html.escape)
def _escape(s: str, quote: bool = True) -> str:
    s = s.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return s.replace('"', "&quot;").replace("'", "&#x27;") if quote else s


@stands_for(html.unescape)
def _unescape(s: str) -> str:
    if not isinstance(s, str):
        give_up()
    if "&" not in s:
        return s
    return "".join(
        _after_ampersand(piece) if at else piece for at, piece in enumerate(s.split("&"))
    )


def _after_ampersand(piece: str) -> str:
    if piece.startswith("#"):
        is_hex = piece.startswith(("#x", "#X"))
        number = piece[1 + is_hex :]
        rest = number.lstrip(string.hexdigits if is_hex else string.digits)
        if digits := number.removesuffix(rest):
            return _numbered(int(digits, 16 if is_hex else 10)) + rest.removeprefix(";")
    else:
        name = piece[:_LONGEST_NAME]
        name = name[: len(name) - len(name.lstrip(_NAME_PARTS)) + 1]
        while name:
            if found := html5.get(name, ""):
                return found + piece.removeprefix(name)
            name = name[:-1]
    return "&" + piece


def _numbered(code: int) -> str:
    if code > sys.maxunicode or 0xD800 <= code < 0xE000:
        return "\ufffd"
    return _NUMBERED.get(code, chr(code))

"""``urllib.parse`` for ordinary URLs. What is cleaned or validated first varies between versions,
and is given up: control characters, a leading space, brackets and hosts beyond ASCII."""

from __future__ import annotations

import inspect
from urllib import parse
from urllib.parse import ParseResult, SplitResult, unquote_plus

from dask_gpumr.compiler.prelude.intrinsics import give_up, only_str
from dask_gpumr.compiler.registry import stands_for


def _is_scheme(text: str) -> bool:
    if text == "https" or text == "http":
        return True
    if not text or text.lstrip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."):
        return False
    if text[0] < "A":
        give_up()
    return True


@stands_for(parse.urlsplit)
def _split(url: str) -> SplitResult:
    url = only_str(url).rstrip("\r\n")
    if (url and url < "!") or "\t" in url or "\n" in url or "\r" in url:
        give_up()
    url, _, fragment = url.partition("#")
    url, _, query = url.partition("?")
    scheme, colon, path = url.partition(":")
    if not (colon and _is_scheme(scheme)):
        scheme, path = "", url
    netloc = ""
    if path.startswith("//"):
        path = path.removeprefix("//")
        netloc = path.partition("/")[0]
        path = path.removeprefix(netloc)
        if not netloc.isascii() or "[" in netloc or "]" in netloc:
            give_up()
    return SplitResult(scheme.lower(), netloc, path, query, fragment)


@stands_for(parse.urlparse)
def _parse(url: str) -> ParseResult:
    scheme, netloc, path, query, fragment = _split(url)
    parameters = ""
    if ";" in path:
        if scheme not in ("", "http", "https", "ftp"):
            give_up()
        _, mark, parameters = path.rpartition("/")[2].partition(";")
        path = path.removesuffix(parameters).removesuffix(mark)
    return ParseResult(scheme, netloc, path, parameters, query, fragment)


def _address(parts: SplitResult) -> tuple[str, str, str]:
    address = only_str(parts.netloc).rpartition("@")[2]
    if "[" in address or "%" in address:
        give_up()
    return address.partition(":")


@stands_for(inspect.getattr_static(SplitResult, "hostname"))
def _hostname(parts: SplitResult, /) -> str | None:
    return _address(parts)[0].lower() or None


@stands_for(inspect.getattr_static(SplitResult, "port"))
def _port(parts: SplitResult, /) -> int | None:
    digits = _address(parts)[2]
    if not digits:
        return None
    if len(digits) > 5 or digits.lstrip("0123456789") or int(digits) > 65535:
        give_up()
    return int(digits)


@stands_for(parse.parse_qsl)
def _pairs(
    qs: str, keep_blank_values: bool = False, *, separator: str = "&"
) -> list[tuple[str, str]]:
    if not only_str(separator):
        give_up()
    return [
        (unquote_plus(name), unquote_plus(value))
        for field in only_str(qs).split(separator)
        for name, _, value in [field.partition("=")]
        if value or (field and keep_blank_values)
    ]


@stands_for(parse.parse_qs)
def _values_by_name(
    qs: str, keep_blank_values: bool = False, *, separator: str = "&"
) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, value in _pairs(qs, keep_blank_values, separator=separator):
        if name in found:
            found[name].append(value)
        else:
            found[name] = [value]
    return found

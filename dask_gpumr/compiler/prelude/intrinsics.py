"""What only the prelude may call. ``library/`` lowers them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn


def give_up() -> NoReturn:
    """Hand the record to CPython. No ``except`` catches this."""
    raise NotImplementedError


def literal(value: Any) -> Any:
    """A literal or captured number or string as a constant, on which recursion can end."""


def only_int(value: Any) -> int:
    """``operator.index(value)``. No ``except`` catches the refusal of another type."""
    raise NotImplementedError


def empty(python: type, factory: Callable[[], Any] | None = None) -> Any:
    """A new table of a class of dict."""


def sort_by(items: list[Any], keys: list[Any], reverse: bool) -> None:
    """Put ``items`` in the stable order of ``keys``."""


def is_stored(value: Any) -> bool:
    """Whether it may be a container that the function can change."""
    raise NotImplementedError


def is_dynamic(value: Any) -> bool:
    """Whether only the data may tell its class."""
    raise NotImplementedError


def is_dict(value: Any) -> bool:
    """``isinstance(value, dict)``, which also takes an iterator."""
    raise NotImplementedError


def only_str(value: Any) -> str:
    """The value, if it is a ``str``. No ``except`` catches the refusal of another type."""
    raise NotImplementedError

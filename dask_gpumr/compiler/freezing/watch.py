"""Notices changes to the settings that a snapshot has to share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from dask_gpumr.compiler.freezing.reads import (
    SCALARS,
    Reads,
    functions_in,
    importable,
    is_dunder,
    is_users_namespace,
    reads_of,
)


@dataclass(frozen=True)
class Setting:
    #: A class, a module, or a function that stands for its globals.
    owner: Any
    name: str
    value: object

    def check(self) -> None:
        members = _members(self.owner)
        now = members.get(self.name, self.value)
        if now is self.value or repr(now) == repr(self.value):
            return
        owner = members.get("__name__") or self.owner.__name__
        raise RuntimeError(
            f"{owner}.{self.name} was {self.value!r} when the job was made, and is {now!r} where "
            "it runs. It is read through a class, a decorator or an import that cannot be frozen. "
            "Read it in the mapper itself, and pass it on as an argument."
        )


def _members(owner: Any) -> Any:
    return owner.__globals__ if isinstance(owner, FunctionType) else vars(owner)


def _is_constant(item: object) -> bool:
    return type(item) in SCALARS or (type(item) is tuple and all(map(_is_constant, item)))


def _is_empty(item: object) -> bool:
    return isinstance(item, list | set | dict) and not item


class Watch:
    """Walks the code that a snapshot shares, and adds what it uses to ``reads``."""

    def __init__(
        self, shared: Iterable[Any], reads: Reads, is_users: Callable[[FunctionType], bool]
    ) -> None:
        self._reads, self._is_users = reads, is_users
        self._seen: dict[int, Any] = {}
        self._namespaces: list[Any] = []
        self._found: dict[tuple[int, str], Setting] = {}
        for item in shared:
            self._visit(item)
        known = -1
        while known != len(self._seen):
            known = len(self._seen)
            for owner in list(self._namespaces):
                for name, member in list(vars(owner).items()):
                    is_implicit = isinstance(owner, type) and functions_in(member)
                    if is_implicit if is_dunder(name) else name in reads.attributes:
                        self._read(owner, name)
        found = [each for each in self._found.values() if not is_dunder(each.name)]
        #: The constants that it reads, and that no code of the job assigns.
        self.settings = [
            each for each in found if _is_constant(each.value) and each.name not in reads.assigned
        ]
        #: The ids of the globals in which it reads something that the job may fill in.
        self.filled = {
            id(_members(each.owner))
            for each in found
            if not isinstance(each.owner, type)
            and (each.name in reads.assigned or _is_empty(each.value))
        }

    def _read(self, owner: Any, name: str) -> None:
        if name in (members := _members(owner)):
            self._found[id(owner), name] = Setting(owner, name, members[name])
            self._visit(members[name])

    def _visit(self, item: Any) -> None:
        if id(item) in self._seen:
            return
        self._seen[id(item)] = item
        if is_users_namespace(item):
            bases = item.__mro__ if isinstance(item, type) else [item]
            self._namespaces.extend(filter(is_users_namespace, bases))
            return
        for function in filter(self._is_users, functions_in(item)):
            self._reads.update(reads := reads_of(function.__code__))
            for name, _ in reads.globals:
                self._read(importable(function.__globals__) or function, name)
        if is_users_namespace(type(item)):
            self._visit(type(item))

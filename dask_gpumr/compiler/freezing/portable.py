"""Pickling a snapshot that holds locks, files or connections of the user's modules."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from dask_gpumr.compiler.freezing import stand_ins
from dask_gpumr.compiler.freezing.reads import is_member
from dask_gpumr.compiler.freezing.snapshot import Path, Snapshot
from dask_gpumr.compiler.freezing.stand_ins import CachedProperty, FrozenModule, TwinType, is_layer


@dataclass(frozen=True)
class Reference:
    """Unpickles as the object that the other process has in the same place."""

    path: Path

    def __reduce__(self) -> Any:
        return _follow, self.path


def _follow(owner: Any, *steps: tuple[Callable[[Any, Any], Any], Any]) -> Any:
    item = owner
    try:
        for read, key in steps:
            item = read(item, key)
    except (AttributeError, LookupError, TypeError) as error:
        place = ".".join([owner.__name__, *(str(key) for _, key in steps)])
        raise RuntimeError(
            f"{place} cannot be copied, and this process has none of its own. "
            "Create it when its module is imported, or keep it in a variable of its own."
        ) from error
    return item


class Portable(Snapshot):
    """A snapshot of a snapshot, for pickling: it has a Reference for what could not be copied."""

    def __init__(self, references: Collection[tuple[Any, Path]], copied: Collection[Any]) -> None:
        super().__init__(None)
        self._copied = set(map(id, copied))
        self._copies.update((id(item), Reference(path)) for item, path in references)

    def blank(self, holder: Any, name: str) -> Any:
        """Undo an assignment, such as of a connection, by a run in this process."""
        duplicate = self._layer(holder) if isinstance(holder, type) else self.of(holder)
        if isinstance(duplicate, type):
            setattr(duplicate, name, None)
        elif isinstance(duplicate, FunctionType):
            duplicate.__globals__[name] = None
        else:
            vars(duplicate)[name] = None
        return duplicate

    def is_users(self, function: FunctionType) -> bool:
        return id(function) in self._copied

    def _deep_copy(self, item: Any) -> Any:
        return item

    def _module(self, module: Any, attribute: str = "") -> Any:
        if type(module) is FrozenModule and id(module) not in self._copies:
            anchor = stand_ins.anchor_of(self._namespace(vars(module)))
            duplicate = self._remember(module, FrozenModule(anchor, module.__origin__))
            duplicate.__named__ = module.__named__
            for name in module.__named__.intersection(vars(module)):
                vars(duplicate)[name] = self.of(vars(module)[name])
        return self._copies.get(id(module), module)

    def _class(self, kind: type) -> type:
        return self._twin(kind)

    def _twin(self, kind: type) -> type:
        if isinstance(kind, TwinType) and id(kind) not in self._copies:
            bases = [self._layer(each) if is_layer(each) else each for each in kind.__bases__[1:]]
            if id(kind) not in self._copies:  # Its methods may have led back to it.
                self._remember(kind, stand_ins.new_twin(bases))
        return self._copies.get(id(kind), kind)  # type: ignore[no-any-return]

    def _layer(self, layer: type) -> type:
        if layer not in self._layers:
            self._layers[layer] = stand_ins.new_layer()
            for name, member in list(vars(layer).items()):
                if is_member(name, member):
                    setattr(self._layers[layer], name, self.of(member))
        return self._layers[layer]

    def _instance(self, item: Any) -> Any:
        if type(item) is CachedProperty:
            return CachedProperty(self.of(item.function), item.name)
        return super()._instance(item)

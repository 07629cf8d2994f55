"""What takes the place of a user's module or class in a snapshot."""

from __future__ import annotations

import copyreg
import importlib
from abc import ABCMeta
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any, SupportsIndex
from weakref import WeakValueDictionary

from dask_gpumr.compiler.freezing.reads import is_dunder


class FrozenModule:
    """A module whose attributes are the globals of the copies of its functions."""

    __slots__ = ("__dict__", "__named__", "__origin__")

    def __init__(self, anchor: FunctionType, origin: ModuleType | str) -> None:
        # cloudpickle gives functions new globals, which only a function can lead back to.
        self.__dict__ = anchor.__globals__
        self.__origin__ = origin
        #: The attributes that are copied, and that travel. "*" says that others may be read too.
        self.__named__: set[str] = set()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return ModuleType

    def __getattr__(self, name: str) -> Any:
        origin = self.__origin__
        return getattr(importlib.import_module(origin) if isinstance(origin, str) else origin, name)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        namespace, origin = vars(self), self.__origin__
        # A worker need not be able to import a module of which all that is read was copied.
        if not isinstance(origin, str) and "*" not in self.__named__:
            origin = origin.__name__
        members = {name: namespace[name] for name in self.__named__ if name in namespace}
        return FrozenModule, (anchor_of(namespace), origin), (members, self.__named__)

    def __setstate__(self, state: tuple[dict[str, Any], set[str]]) -> None:
        members, self.__named__ = state
        vars(self).update(members)


def anchor_of(namespace: dict[str, Any]) -> FunctionType:
    return FunctionType((lambda: None).__code__, namespace)


class TwinType(ABCMeta):
    """The type of a twin: a subclass that puts a *layer* of copies before each class of the user's.

    The bases of the twin of ``Job(Base)`` are ``_Instance, layer, Job, layer, Base``, so that
    ``super()`` finds copies too. Twins with a common base share its layer.
    """

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, original_of(cls))

    def __subclasscheck__(cls, subclass: type) -> bool:
        # Not issubclass(): an abstract class asks its subclasses, and so would ask this again.
        return type.__subclasscheck__(original_of(cls), subclass)

    def __setattr__(cls, name: str, value: object) -> None:
        is_own = is_dunder(name) or name.startswith("_abc_")
        type.__setattr__(cls if is_own else cls.__bases__[1], name, value)


class _Instance:
    def __init_subclass__(cls) -> None:
        """Keeps twins from the user's own hook, which may register them or need arguments."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return original_of(type(self))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A captured instance travels with its twin, and one that a mapper made without."""
        twin = type(self)
        reduced = super().__reduce_ex__(max(2, int(protocol)))
        if isinstance(reduced, str):
            return reduced
        build, arguments, *rest = reduced
        if id(self) in _captured:
            return new_instance, (twin,), *rest
        original = original_of(twin)
        arguments = tuple(original if item is twin else item for item in arguments)
        return original if build is twin else build, arguments, *rest


_captured: WeakValueDictionary[int, object] = WeakValueDictionary()


def new_instance(kind: type) -> Any:
    instance: object = object.__new__(kind)
    if isinstance(kind, TwinType):
        _captured[id(instance)] = instance
    return instance


def slots_of(kind: type) -> list[str]:
    return copyreg._slotnames(kind)  # type: ignore[attr-defined, no-any-return]


def new_layer() -> type:
    return type("Layer", (), {"__module__": __name__})


def is_layer(kind: type) -> bool:
    return (kind.__module__, kind.__name__) == (__name__, "Layer")


def new_twin(bases: Iterable[type]) -> type:
    layer, original, *rest = bases
    names = {name: getattr(original, name) for name in ("__module__", "__qualname__", "__doc__")}
    return TwinType(original.__name__, (_Instance, layer, original, *rest), names)


def original_of(kind: type) -> type:
    return kind.__bases__[2] if kind.__bases__[0] is _Instance else kind


@dataclass
class CachedProperty:
    """``functools.cached_property`` without the lock that keeps it from being pickled in 3.11."""

    function: Callable[[Any], Any]
    name: str

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self.name, self.function(instance))

"""Whose a piece of code is, and which names it uses."""

from __future__ import annotations

import dis
import functools
import itertools
import os
import sys
import sysconfig
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any

SCALARS = {type(None), bool, int, float, complex, str, bytes, range}
STDLIB = (os.path.join(sysconfig.get_path("stdlib"), ""), "<frozen ")
_BOOKKEEPING = {
    "_abc_impl",
    "_is_protocol",
    "_fields",
    "_field_defaults",
    "_make",
    "_replace",
    "_asdict",
}
_CLASS_OF = (("LOAD_GLOBAL", "type"), ("LOAD_ATTR", "__class__"))
_ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")


def is_installed(filename: str) -> bool:
    return "site-packages" in filename or "dist-packages" in filename


def package_of(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def is_users_namespace(item: object) -> bool:
    """Whether it is a module or a class of the user's."""
    if not isinstance(item, type | ModuleType):
        return False
    name = str(item.__module__ if isinstance(item, type) else vars(item).get("__name__"))
    if name in sys.builtin_module_names or name.partition(".")[0] == "dask_gpumr":
        return False
    if name == "__main__":  # A profiler or a test runner may have lent it its own file.
        return True
    module = sys.modules.get(name) if isinstance(item, type) else item
    filename = getattr(module, "__dict__", {}).get("__file__") or ""
    return not is_installed(filename) and not filename.startswith(STDLIB)


def importable(namespace: dict[str, Any]) -> ModuleType | None:
    """The module with these globals, if another process has one of its own."""
    name = str(namespace.get("__name__"))
    module = sys.modules.get(name)
    is_there = getattr(module, "__dict__", None) is namespace and name != "__main__"
    return module if is_there else None


def is_dunder(name: str) -> bool:
    return name[:2] == "__" == name[-2:]


def functions_in(member: Any) -> list[FunctionType]:
    """The Python functions behind a method, a property or a decorator."""
    if isinstance(member, property):
        parts = [member.fget, member.fset, member.fdel]
    elif isinstance(member, staticmethod | classmethod):
        parts = [member.__func__]
    elif isinstance(member, functools.cached_property):
        parts = [member.func]
    else:
        attributes = getattr(member, "__dict__", {}) if callable(member) else {}
        parts = [member, attributes.get("__wrapped__")]
    return [part for part in parts if isinstance(part, FunctionType)]


def is_member(name: str, member: Any) -> bool:
    """Whether the user put it in a class or a module, rather than Python or ``dataclass``."""
    if not is_dunder(name):
        return name not in _BOOKKEEPING
    return any(
        "__create_fn__" not in function.__code__.co_qualname
        and not function.__code__.co_filename.startswith(STDLIB)
        and not package_of(function).startswith("namedtuple_")
        for function in functions_in(member)[-1:]
    )


@dataclass
class Reads:
    #: Each use of a global: its name, and its attribute if that is all that is read.
    globals: set[tuple[str, str]] = field(default_factory=set)
    #: What may be read from any object, with strings that ``getattr`` could be given.
    attributes: set[str] = field(default_factory=set)
    assigned: set[str] = field(default_factory=set)
    imported: set[str] = field(default_factory=set)
    #: Names that may stand for a class whose identity matters: ``type(x) is C``, ``super(C, x)``.
    #: "*" is any class, for ``type(x) is type(y)``.
    identified: set[str] = field(default_factory=set)

    def update(self, other: Reads) -> None:
        for kind, names in vars(self).items():
            names.update(vars(other)[kind])

    def calls(self, *names: str) -> bool:
        return any((name, "") in self.globals for name in names)


@functools.lru_cache(maxsize=2048)
def reads_of(code: CodeType) -> Reads:
    """The result is shared, and must not be changed."""
    reads = Reads()
    steps = (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    operands: list[str] = []  # Those since the last comparison that give a class.
    for step, after in itertools.pairwise(steps):
        if step.opname in ("IS_OP", "COMPARE_OP"):
            if "type" in operands and len(operands) > 1:
                reads.identified.add("*")
            operands = []
        elif (step.opname, step.argval) in _CLASS_OF:
            operands.append(step.argval)
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            is_owner = after.opname in ("LOAD_ATTR", "LOAD_METHOD")
            reads.globals.add((step.argval, after.argval if is_owner else ""))
            if step.argval == "super" and after.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                reads.identified.add(after.argval)
        elif step.opname in _ATTRIBUTE_READS:
            reads.attributes.add(step.argval)
        elif step.opname in ("STORE_GLOBAL", "STORE_ATTR"):
            reads.assigned.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            reads.imported.add(step.argval)
    if reads.calls("type") or "__class__" in reads.attributes:
        reads.identified.update(code.co_names, code.co_freevars)
    if reads.calls("getattr"):
        reads.attributes.update(item for item in code.co_consts if isinstance(item, str))
    for item in code.co_consts:
        if isinstance(item, CodeType):
            reads.update(reads_of(item))
    return reads

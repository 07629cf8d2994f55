"""Names: the variables of each call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.types import Scalar
from dask_gpumr.compiler.values import Either, Unusable, Value, type_of


class unassigned:
    """Named for messages: "it is list or unassigned, depending on the path taken"."""


_UNBOUND = ir.Variable(Scalar(unassigned, "None"))
LEAKED = Unusable(
    Refusal("it is assigned with := inside a comprehension", "use another name outside it")
)


@dataclass(frozen=True, eq=False)
class Scope:
    """The variables of one call or comprehension. Their values are in the builder's state."""

    b: Builder
    names: frozenset[str]
    read_outer: Callable[[str], Value]
    #: For a comprehension: the scope around it, and the names that it binds there with ``:=``.
    around: Scope | None = None
    leaked: frozenset[str] = frozenset()

    def read(self, name: str) -> Value:
        if name not in self.names:
            return self.read_outer(name)
        value = self.b.read((self, name))
        if value is None or type_of(value) == _UNBOUND.type:
            raise Refusal("it may have no value here", "assign it before the branch or the loop")
        if not isinstance(value, Either):
            return value
        cases = []
        for case in value.cases:
            if type_of(case.value) == _UNBOUND.type:
                self.b.require(self.b.negation(case.holds))
            else:
                cases.append(case)
        return Either(tuple(cases)) if cases[1:] else cases[0].value

    def captured_reader(self, names: set[str]) -> Callable[[str], Value] | None:
        """What reads these names, if none of them is a variable of a call."""
        if self.names & names:
            return None
        outer = getattr(self.read_outer, "__self__", None)
        return outer.captured_reader(names) if isinstance(outer, Scope) else self.read_outer

    def expect(self, names: Iterable[str]) -> None:
        """Let names that only some branches assign be read. On the others, that gives up."""
        for name in names:
            self.b.state.setdefault((self, name), _UNBOUND)

    def write(self, name: str, value: Value) -> None:
        self.b.state[self, name] = value
        if self.around and name in self.leaked:
            self.around.write(name, LEAKED)

    def comprehension(self, targets: frozenset[str], leaked: frozenset[str]) -> Scope:
        return Scope(self.b, targets | leaked, self.read, self, leaked)

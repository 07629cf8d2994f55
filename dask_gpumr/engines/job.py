"""A job, and the C++ that it becomes once the type of its records is known."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from dask_gpumr.columns.inference import type_of
from dask_gpumr.columns.table import cells
from dask_gpumr.compiler import Captured, Compiled, compile_mapper
from dask_gpumr.compiler.groups import CompiledGroups, compile_per_group
from dask_gpumr.compiler.types import Type
from dask_gpumr.engines.layout import WIDEST_KEY, Layout
from dask_gpumr.errors import NotCompilable
from dask_gpumr.reducers import Fold, PerGroup, Reducer

Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Program:
    """A compiled mapper, and where its pairs go."""

    mapper: Compiled
    layout: Layout

    def source(self, reader: str, kernels: str) -> str:
        readers = f'#include "kernels/readers.cuh"\nusing Reader = {reader};'
        loops = f"constexpr bool mapper_has_loops = {int(self.mapper.has_loops)};"
        return "\n".join([self.mapper.source, loops, readers, self.layout.source(kernels)])


@dataclass(frozen=True, eq=False)
class GroupProgram(Program):
    """The function of a ``per_group``, as a mapper of groups."""

    mapper: CompiledGroups


@dataclass(eq=False)
class Job:
    """All that a task needs besides its input. It is made at the call and travels to workers."""

    mapper: Captured
    reducer: Reducer | None
    engine: str
    strict: bool
    cache_dir: Path | None  # None for each worker's own default.
    memory_limit: int | None = None  # None for a share of what each GPU has free.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: By the type of record: pairs that show what the mapper emits. See ``profile.py``.
    samples: dict[Any, list[Any]] = field(default_factory=dict, repr=False)
    #: What this process has derived from the job: programs, layouts, uploaded arguments.
    derived: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"derived": {}}

    def __dask_tokenize__(self) -> str:
        return self.id

    @property
    def is_ordered(self) -> bool:
        return self.reducer is None or self.reducer.ordered

    @property
    def reads_values(self) -> bool:
        return self.reducer is None or self.reducer.reads_values

    def once(self, key: object, make: Callable[[], Made]) -> Made:
        """``derived[key]``, made if it is missing. Threads that both make it get the same one."""
        if key not in self.derived:
            self.derived.setdefault(key, make())
        return self.derived[key]  # type: ignore[no-any-return]

    def program(self, record: Type | str) -> Program | NotCompilable:
        """For records of a type. A text in its place says why they have none."""
        return self.once(record, lambda: _or_problem(self._compile, record))

    def group_program(self, layout: Layout) -> GroupProgram | NotCompilable | None:
        """For pairs of a layout, if the reducer is a ``per_group``."""
        if not isinstance(reducer := self.reducer, PerGroup):
            return None
        key = GroupProgram, layout
        return self.once(key, lambda: _or_problem(self._for_groups, reducer, layout))

    def _for_groups(self, reducer: PerGroup, layout: Layout) -> GroupProgram:
        code = compile_per_group(reducer.captured, layout.key, layout.value, _is_row)
        self._check_room(reducer.captured, code)
        return GroupProgram(code, Layout(code.key, code.value, None, None))

    def _compile(self, record: Type | str) -> Program:
        if self.mapper.problem:
            raise self.mapper.problem
        if isinstance(record, str):
            raise NotCompilable(f"{self.mapper.location}: {record}")
        spreads = bool(self.reducer and self.reducer.spreads_arrays)
        return self._program(compile_mapper(self.mapper, record, self.reads_values, spreads))

    def recompile(self, record: Type | str, **changes: Any) -> None:
        """With the ``changes`` of `Compiled.changed`, if it compiles so."""
        mapper = self.derived[record].mapper
        with suppress(NotCompilable):
            if (changed := mapper.changed(**changes)) is not mapper:
                self.derived[record] = self._program(changed)

    def _check_room(self, function: Captured, code: Compiled) -> None:
        if self.memory_limit and code.container_bytes > self.memory_limit // 3:
            raise NotCompilable(
                f"{function.location}: its captured containers take {code.container_bytes:,} "
                "bytes, more than a third of gpumr.memory-limit. Raise that."
            )

    def _program(self, mapper: Compiled) -> Program:
        self._check_room(self.mapper, mapper)
        layout = self.layout(mapper.key, mapper.value)
        if self.reducer and cells(layout.group).width > WIDEST_KEY:
            raise NotCompilable(
                f"{self.mapper.location}: a compiled key has at most {WIDEST_KEY} numbers, "
                "with a string counting as two. Use fewer fields."
            )
        return Program(mapper, layout)

    def layout(self, key: Type, value: Type) -> Layout:
        return self.once((key, value), lambda: Layout(key, value, *self._fold(value)))

    def _fold(self, value: Type | None) -> tuple[Fold | None, NotCompilable | None]:
        if isinstance(self.reducer, PerGroup):
            return None, self.reducer.captured.problem
        try:
            return self.reducer.fold(value) if self.reducer else None, None
        except NotCompilable as problem:
            return None, problem

    def problems(self, record: Type | str | None) -> dict[str, NotCompilable]:
        """What keeps the mapper and the reducer from compiling, as far as ``record`` is known."""
        program = self.mapper.problem if record is None else self.program(record)
        if not isinstance(program, Program):
            found = {"mapper": program, "reducer": self._fold(None)[1]}
        elif not program.mapper.is_sure and record not in self.samples:
            found = {"reducer": self._fold(None)[1]}  # The type of the values is a guess.
        elif isinstance(groups := self.group_program(program.layout), NotCompilable):
            found = {"reducer": groups}
        else:
            found = {"reducer": program.layout.problem}
        return {role: problem for role, problem in found.items() if problem}

    def objection(self, record: Type | str | None) -> str | None:
        """The text of a FallbackWarning, if one is due. For a strict job it is raised."""
        problems = self.problems(record)
        text = "\n".join(
            f"The {role} {'cannot be compiled' if self.strict else 'runs in CPython'}: {problem}"
            for role, problem in problems.items()
        )
        if text and self.strict:
            raise NotCompilable(text)
        return text if text and self.engine != "python" else None


def _or_problem(make: Callable[..., Made], *arguments: Any) -> Made | NotCompilable:
    try:
        return make(*arguments)
    except NotCompilable as problem:
        return problem


def _is_row(named_tuple: Any) -> bool:
    return type_of(tuple.__new__(named_tuple, named_tuple._fields)) is not None

"""A job, and the C++ that it becomes once the type of its records is known."""

from __future__ import annotations

import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from dask_gpumr.columns.table import cells
from dask_gpumr.compiler import Captured, Compiled, compile_mapper
from dask_gpumr.compiler.types import INT, TupleOf, Type
from dask_gpumr.engines.tables import TABLE_KERNELS
from dask_gpumr.errors import NotCompilable
from dask_gpumr.reducers import Fold, Reducer

WINDOWS_PER_WORD = 16
_WIDEST_KEY = 63  # Words: a signed mask has a bit for each.
_WIDEST_ON_CHIP = 16  # Words of a row. With more, too few rows would fit.


@dataclass(frozen=True)
class Layout:
    """The rows of a job's tables. See ``cuda/kernels/layout.cuh``."""

    key: Type
    value: Type
    fold: Fold | None = field(compare=False)  # None if Python reduces, or nothing does.
    problem: NotCompilable | None = field(compare=False)  # Why the user's reducer has no fold.

    @cached_property
    def group(self) -> TupleOf:
        """What tells groups apart: the key, and the windows of its float sums."""
        words = -(-self.fold.float_sums // WINDOWS_PER_WORD) if self.fold else 0
        return TupleOf((self.key, TupleOf((INT,) * words)))

    @cached_property
    def pairs(self) -> TupleOf:
        return TupleOf((self.key, self.value))

    @cached_property
    def reduced(self) -> TupleOf:
        assert self.fold
        return TupleOf((*self.group.items, self.fold.state))

    @cached_property
    def pair_width(self) -> int:
        return cells(self.pairs).width

    @cached_property
    def reduced_width(self) -> int:
        return cells(self.reduced).width

    @cached_property
    def results(self) -> TupleOf:
        assert self.fold
        return TupleOf((self.key, self.fold.result))

    @cached_property
    def is_on_chip(self) -> bool:
        """Whether rows can be reduced in the tables of ``cuda/kernels/block_table.cuh``."""
        return bool(self.fold and self.fold.absorbs and self.reduced_width <= _WIDEST_ON_CHIP)

    def source(self, kernels: str) -> str:
        return f'{self._definitions}\n#include "kernels/{kernels}"'

    @cached_property
    def later_sources(self) -> list[str]:
        """What runs after the map, and can be compiled beside it."""
        kernels = ["reduce.cuh"] * bool(self.fold) + ["buckets.cuh"] * self.is_on_chip
        return [TABLE_KERNELS, *map(self.source, kernels)]

    @cached_property
    def _definitions(self) -> str:
        return "\n".join(
            [
                '#include "kernels/folds.cuh"',
                '#include "kernels/keys.cuh"',
                *(self.fold.definitions if self.fold else ()),
                f"using Key = {self.key.cpp};",
                f"using Value = {self.value.cpp};",
                f"using Fold = {self.fold.cpp if self.fold else 'NoFold'};",
                f"constexpr KeyShape key_shape = {cells(self.key).cpp_key_shape};",
            ]
        )


@dataclass(frozen=True, eq=False)
class Program:
    """A compiled mapper, and where its pairs go."""

    mapper: Compiled
    layout: Layout

    def source(self, reader: str, kernels: str) -> str:
        readers = f'#include "kernels/readers.cuh"\nusing Reader = {reader};'
        loops = f"constexpr bool mapper_has_loops = {int(self.mapper.has_loops)};"
        return "\n".join([self.mapper.source, loops, readers, self.layout.source(kernels)])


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

    def program(self, record: Type | str) -> Program | NotCompilable:
        """For records of a type. A text in its place says why they have none."""
        if record not in self.derived:
            try:
                self.derived.setdefault(record, self._compile(record))
            except NotCompilable as problem:
                self.derived[record] = problem
        return self.derived[record]  # type: ignore[no-any-return]

    def _compile(self, record: Type | str) -> Program:
        if self.mapper.problem:
            raise self.mapper.problem
        if isinstance(record, str):
            raise NotCompilable(f"{self.mapper.location}: {record}")
        return self._program(compile_mapper(self.mapper, record, self.reads_values))

    def recompile(self, record: Type | str, **changes: Any) -> None:
        """With the ``changes`` of `Compiled.changed`, if it compiles so."""
        mapper = self.derived[record].mapper
        with suppress(NotCompilable):
            if (changed := mapper.changed(**changes)) is not mapper:
                self.derived[record] = self._program(changed)

    def _program(self, mapper: Compiled) -> Program:
        if self.memory_limit and mapper.container_bytes > self.memory_limit // 3:
            raise NotCompilable(
                f"{self.mapper.location}: its captured containers take {mapper.container_bytes:,} "
                "bytes, more than a third of gpumr.memory-limit. Raise that."
            )
        layout = self.layout(mapper.key, mapper.value)
        if self.reducer and cells(layout.group).width > _WIDEST_KEY:
            raise NotCompilable(
                f"{self.mapper.location}: a compiled key has at most {_WIDEST_KEY} numbers, "
                "with a string counting as two. Use fewer fields."
            )
        return Program(mapper, layout)

    def layout(self, key: Type, value: Type) -> Layout:
        if (key, value) not in self.derived:
            self.derived.setdefault((key, value), Layout(key, value, *self._fold(value)))
        return self.derived[key, value]  # type: ignore[no-any-return]

    def _fold(self, value: Type | None) -> tuple[Fold | None, NotCompilable | None]:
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

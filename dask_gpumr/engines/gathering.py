"""How a reducer that has selections among its parts keeps its values until the end.

It keeps the pairs, unless it selects only distinct values and ignores order. Then those values
count as part of the key, and the other parts fold all pairs that agree in both. So a row is
((key, *distinct values), windows, state), and the state grows only with what is distinct.
A reducer that gives nothing but the largest values keeps only their pairs.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from dask_gpumr.columns.keys import plain_key
from dask_gpumr.columns.table import cells, placed
from dask_gpumr.compiler.types import NONE, TupleOf, Type
from dask_gpumr.engines.job import Job
from dask_gpumr.engines.layout import WIDEST_KEY, Layout
from dask_gpumr.engines.reduction import as_objects
from dask_gpumr.engines.replay import Pair
from dask_gpumr.reducers import PerGroup
from dask_gpumr.reducers.base import Fold, Plan, Selection, Way

#: A type, and the word of a row at which it starts.
Place = tuple[Type, int]


@dataclass(frozen=True, eq=False)
class Gathering:
    layout: Layout
    plan: Plan
    is_ordered: bool

    @cached_property
    def selections(self) -> list[Selection]:
        return [part for part in parts_of(self.plan) if isinstance(part, Selection)]

    @cached_property
    def folded(self) -> Layout | None:
        """For the other parts, all as one fold."""
        folds = [part for part in parts_of(self.plan) if isinstance(part, Fold)]
        key, value = self.layout.key, self.layout.value
        return Layout(key, value, Fold.all_of(folds), None) if folds else None

    @cached_property
    def selected(self) -> list[Place]:
        """The fields of a pair that selections read, each once."""
        return [*dict.fromkeys(map(self._in_pair, self.selections))]

    def _in_pair(self, selection: Selection) -> Place:
        kind: Any = self.layout.pairs
        start = 0
        for index in (1, *selection.path):
            kind, at = placed(kind)[index]
            start += at
        return kind, start

    @cached_property
    def held(self) -> Layout:
        """Of the rows of a run: its reduced rows if it has a fold, and else its pairs."""
        if self.is_ordered or any(each.way is not Way.DISTINCT for each in self.selections):
            return self.layout
        key = TupleOf((self.layout.key, *(kind for kind, _ in self.selected)))
        others = self.folded or Layout(key, NONE, Fold.all_of([]), None)
        layout = Layout(key, others.value, others.fold, None)
        return layout if cells(layout.group).width <= WIDEST_KEY else self.layout

    @property
    def only_largest(self) -> Selection | None:
        first, *others = parts_of(self.plan)
        return first if isinstance(first, Selection) and first.limit and not others else None

    def place(self, selection: Selection) -> Place:
        """In a held row."""
        place = self._in_pair(selection)
        if self.held is self.layout:
            return place
        assert isinstance(self.held.key, TupleOf)
        return placed(self.held.key)[1 + self.selected.index(place)]

    def as_states(self, rows: pa.StructArray) -> list[Pair]:
        """The key of each reduced row, with a state for Python."""
        fields = [1 + self.selected.index(self._in_pair(each)) for each in self.selections]

        def state(plan: Plan, values: Iterator[Any], folded: Iterator[Any]) -> Any:
            if isinstance(plan, tuple):
                return tuple(state(part, values, folded) for part in plan)
            return next(folded) if isinstance(plan, Fold) else plan.start([next(values)])

        return [
            (plain_key(key[0]), state(self.plan, map(key.__getitem__, fields), iter(folded)))
            for key, folded in as_objects(self.held, rows, are_keys=False)
        ]


def parts_of(plan: Plan) -> list[Fold | Selection]:
    return [leaf for part in plan for leaf in parts_of(part)] if isinstance(plan, tuple) else [plan]


def gathering(job: Job, layout: Layout) -> Gathering | None:
    """None if the reducer is a fold, or is left to Python."""

    def planned() -> Gathering | None:
        assert job.reducer
        if layout.fold or layout.problem or isinstance(job.reducer, PerGroup):
            return None
        plan = job.reducer.plan(layout.value)
        return Gathering(layout, plan, job.reducer.ordered) if plan else None

    return job.once((Gathering, layout), planned)


def held_layout(job: Job, layout: Layout) -> Layout:
    """See `Gathering.held`."""
    found = gathering(job, layout)
    return found.held if found else layout

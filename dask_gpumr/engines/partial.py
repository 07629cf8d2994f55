"""Partial results, and how they are started, merged and finished."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import pyarrow as pa

from dask_gpumr.columns.keys import holds_nan, plain_key
from dask_gpumr.columns.pairs import Piece
from dask_gpumr.columns.table import Table
from dask_gpumr.compiler.types import Type
from dask_gpumr.engines import replay
from dask_gpumr.engines.buckets import Unreduced
from dask_gpumr.engines.device import Device
from dask_gpumr.engines.job import Job, Layout
from dask_gpumr.engines.reduction import Reduction, as_objects
from dask_gpumr.engines.replay import Pair, States
from dask_gpumr.engines.report import Report
from dask_gpumr.engines.tables import Tables
from dask_gpumr.reducers import List


@dataclass(frozen=True)
class Columns:
    """A table of reduced rows, or of pairs for a reducer that collects. It is never empty."""

    types: tuple[Type, Type]  # Of the mapper's keys and values.
    table: Table
    device: Device | None  # None for the host's memory.

    def on_host(self) -> Table:
        return Tables(self.device).download(self.table) if self.device else self.table

    def to_arrow(self) -> pa.Array:
        return Tables(self.device).to_arrow(self.table) if self.device else self.table.to_arrow()

    def __reduce__(self) -> tuple[Any, ...]:
        return Columns, (self.types, self.on_host(), None)


@dataclass
class Partial:
    """The reduction of a stretch of the input. No key is both in ``columns`` and in ``states``."""

    columns: Columns | None = None
    states: States = field(default_factory=dict)  # Of the keys that Python reduces.
    report: Report = field(default_factory=Report)

    def __sizeof__(self) -> int:
        return replay.size_of(self.states) + (self.columns.table.nbytes if self.columns else 0)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        if holds_nan(self.states):  # A pickle makes new objects, which a dict tells apart.
            self.states = {plain_key(key): state for key, state in self.states.items()}


class Partials:
    """A job's steps on a device, or in Python alone if that is None."""

    def __init__(self, job: Job, device: Device | None) -> None:
        assert job.reducer
        self._job, self._reducer, self._device = job, job.reducer, device

    def start_objects(self, pairs: list[Pair]) -> Partial:
        return Partial(states=replay.start(self._reducer, replay.group(pairs)))

    def start_table(self, layout: Layout, rows: Unreduced) -> Partial:
        """The caller is in one of the device's lanes."""
        if layout.fold and (reduced := self._reduction(layout).reduce(rows)):
            return self._partial(layout, reduced)
        assert rows.pairs
        if self._reducer.collects:
            return self._partial(layout, rows.pairs)
        return Partial(states=self._started_in_python(layout, rows.pairs))

    def merge(self, partials: Sequence[Partial]) -> Partial:
        """Of consecutive stretches of the input, in their order."""
        if len(partials) == 1:
            return partials[0]
        report = Report.total(partial.report for partial in partials)
        held = [partial.columns for partial in partials if partial.columns]
        if held and self._device:
            layout = self._job.layout(*max(held, key=lambda columns: len(columns.table)).types)
            with self._device.lane():
                merged = self._merge_on_device(layout, partials)
            if merged:
                return replace(merged, report=report)
        return Partial(None, self._merge_states([*map(self._in_python, partials)]), report)

    def _merge_on_device(self, layout: Layout, partials: Sequence[Partial]) -> Partial | None:
        reduction = self._reduction(layout)
        partials = [
            self._in_python(p) if p.columns and p.columns.types != (layout.key, layout.value) else p
            for p in partials
        ]
        taken = dict.fromkeys(chain.from_iterable(partial.states for partial in partials))
        if taken:
            partials = [self._hand_over(partial, taken) for partial in partials]
        parts = [self._resident(partial.columns) for partial in partials if partial.columns]
        table = reduction.tables.concat(parts) if parts else None
        if table and len(parts) > 1 and not self._reducer.collects:
            table = reduction.reduce(Unreduced(states=table))
            if table is None:
                return None
        return self._partial(layout, table, self._merge_states(partials))

    def _merge_states(self, partials: Sequence[Partial]) -> States:
        states = chain.from_iterable(partial.states.items() for partial in partials)
        return replay.merge(self._reducer, states)

    def finish(self, partial: Partial) -> list[Table | Piece]:
        """The result in pieces. What a fold finished is still a Table on the device."""
        pieces: list[Table | Piece] = []
        if partial.columns and self._device:
            with self._device.lane():
                pieces, partial = self._finish_on_device(partial)
        return [*pieces, replay.finish(self._reducer, self._in_python(partial).states)]

    def _finish_on_device(self, partial: Partial) -> tuple[list[Table | Piece], Partial]:
        """Finished columns, and what is left to Python."""
        if partial.columns is None:
            return [], partial
        layout = self._job.layout(*partial.columns.types)
        reduction, table = self._reduction(layout), self._resident(partial.columns)
        if layout.fold:
            results, unfinished = reduction.finish(table)
            if unfinished:
                keys = [key for key, _ in reduction.objects(unfinished)]
                return self._finish_on_device(self._hand_over(partial, keys))
            return [results], Partial(states=partial.states)
        if type(self._reducer) is List:
            return [reduction.lists(table)], Partial(states=partial.states)
        return [], Partial(states=partial.states | self._started_in_python(layout, table))

    def _started_in_python(self, layout: Layout, pairs: Table) -> States:
        """The device groups the pairs, and Python reduces the groups."""
        groups = as_objects(layout, self._reduction(layout).lists(pairs))
        return replay.start(self._reducer, dict(groups))

    def _hand_over(self, partial: Partial, keys: Collection[Any]) -> Partial:
        """Move ``keys`` from a partial's columns to its states."""
        if partial.columns is None:
            return partial
        layout = self._job.layout(*partial.columns.types)
        chosen, others = self._reduction(layout).separate(self._resident(partial.columns), keys)
        states = self._in_python(self._partial(layout, chosen, partial.states)).states
        return self._partial(layout, others, states)

    def _in_python(self, partial: Partial) -> Partial:
        if partial.columns is None:
            return partial
        reducer, layout = self._reducer, self._job.layout(*partial.columns.types)
        rows = as_objects(layout, partial.columns.to_arrow())
        states = (
            self.start_objects(rows).states if reducer.collects else replay.merge(reducer, rows)
        )
        return Partial(states=partial.states | states)

    def _resident(self, columns: Columns) -> Table:
        assert self._device
        if columns.device and columns.device.memory is self._device.memory:
            return columns.table
        return Tables(self._device).upload(columns.on_host())

    def _reduction(self, layout: Layout) -> Reduction:
        assert self._device
        return Reduction(self._job, layout, self._device)

    def _partial(
        self, layout: Layout, table: Table | None, states: States | None = None
    ) -> Partial:
        columns = Columns((layout.key, layout.value), table, self._device) if table else None
        return Partial(columns, states or {})

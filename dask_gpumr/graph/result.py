"""The Bag that a job gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from dask.bag import Item
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.utils import takes_multiple_arguments
from toolz import identity
from toolz.itertoolz import getter

from dask_gpumr.columns.pairs import Pairs
from dask_gpumr.engines.dense import Dense
from dask_gpumr.engines.job import Job
from dask_gpumr.engines.tracing import TracedJob
from dask_gpumr.graph import display, surroundings, tasks
from dask_gpumr.graph.explain import explain, measurements, outline
from dask_gpumr.graph.inputs import Input
from dask_gpumr.graph.layers import Planned
from dask_gpumr.graph.ordering import joined
from dask_gpumr.graph.plan import plan
from dask_gpumr.graph.threaded import ThreadedBag, ThreadedItem


class Result(display.Outlined, ThreadedBag):
    """A lazy Bag of ``(key, value)`` pairs, whose partitions are held as columns."""

    def __new__(cls, graph: Any, name: str, npartitions: int, *origin: Any) -> Any:
        # Bag's methods call type(self)(graph, name, npartitions), for partitions of any kind.
        return super().__new__(cls) if origin else ThreadedBag(graph, name, npartitions)

    def __init__(self, graph: Any, name: str, npartitions: int, job: Job, source: Input) -> None:
        super().__init__(graph, name, npartitions)
        self._job = job
        self._source = source

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self.dask, self.name, self.npartitions, self._job, self._source)

    def _rebuild(self, dsk: Any, *, rename: dict[str, str] | None = None) -> Result:
        name = (rename or {}).get(self.name, self.name)
        # A persisted result must not keep its input alive.
        return Result(dsk, name, self.npartitions, self._job, self._source.without_data())

    @property
    def _assumed_bytes(self) -> int:
        """What a further job takes its size to be."""
        return self._source.nbytes

    def _outline(self) -> tuple[str, display.Rows]:
        rows = outline(self._job, self._source) | {"partitions": f"{self.npartitions:,}"}
        return "dask_gpumr.Result", rows

    def explain(self, analyze: bool = False) -> str:
        """Which engine would run here, the types, and what is not compiled, with the reason.

        For a Bag of Python objects, this computes a sample of them. With ``analyze`` it runs the
        job, and adds where the time went and at which expressions records were given up.
        """
        rows = explain(self._job, self._source)
        if analyze:
            rows.pop("replay", None)
            rows |= measurements(self._traced().stats().compute())
        return display.as_text(rows)

    def _traced(self) -> Result:
        """A persisted result has let its input go, and can only tell of the run that made it."""
        if any(source is None for source in self._source.sources):
            return self
        job, capacity = TracedJob.like(self._job), surroundings.capacity()
        return Result(
            *plan(job, self._source, capacity, False, self.npartitions), job, self._source
        )

    def stats(self) -> Item:
        """A lazy dict of what the job did.

        It has ``records``, ``replayed``, ``engines``, ``peak_device_bytes`` and ``input_bytes``,
        the tasks' ``seconds`` by phase, and the ``causes`` of replays, the commonest first.

        It shares the result's tasks, so ``dask.compute(result, result.stats())`` runs the job once.
        """
        return self._summary("stats", _emptied, _stats)

    def count(self, split_every: int | None = None) -> Item:
        """The number of pairs, lazily."""
        return self._summary("count", len, sum)

    def topk(self, k: int, key: Any = None, split_every: int | None = None) -> Result:
        """The ``k`` largest pairs, by ``key`` if given. Ties go to the smaller key of the pair.

        NaN ranks below every number.

        >>> import dask.bag as db
        >>> letters = db.from_sequence("mississippi").map_reduce_gpu(lambda letter: (letter, 1))
        >>> letters.topk(3, key=1).compute()
        [('i', 4), ('s', 4), ('p', 2)]
        """
        largest = partial(_largest, k, key)
        name = f"topk-{tokenize(self.name, k, key)}"
        graph = self._two_steps(name, (name, 0), largest, lambda parts: largest(joined(parts)))
        return Result(graph, name, 1, self._job, self._source)

    def to_arrow(self) -> pa.Table:
        """Compute the result, as a table with the columns ``key`` and ``value``.

        Tuples become structs with the fields ``"0"``, ``"1"`` and so on. It raises if a column
        cannot hold its values unchanged, as with mixed types or integers beyond 64 bits.
        """
        return self._summary("to-arrow", identity, _arrow_table).compute()

    def to_array(self, initial: Any) -> Any:
        """Compute the result into a copy of a NumPy or CuPy array, as ``copy[key] = value``.

        Keys are indices, or tuples of them. Values are numbers, or tuples that fill a row. Floats
        are rounded to the array's dtype, and any other value that it cannot hold raises.

        >>> import dask.bag as db, numpy as np
        >>> throws = db.from_sequence([3, 1, 3]).map_reduce_gpu(lambda pips: (pips, 1))
        >>> throws.to_array(np.zeros(4, int))
        array([0, 1, 0, 2])
        """
        dense, graph = Dense(initial), self.dask
        if not surroundings.remembers_tasks():  # These tasks keep the keys of the usual ones.
            finish, own = partial(tasks.finish, export=dense), graph.layers[self.name]
            layer = {
                key: (finish, *task[1:])
                if type(task) is tuple and task[0] is tasks.finish
                else task
                for key, task in own.items()
            }
            graph = HighLevelGraph({**graph.layers, self.name: Planned(layer)}, graph.dependencies)
        result = Result(graph, self.name, self.npartitions, self._job, self._source)
        return dense.completed(result._summary("to-array", identity, joined).compute().pieces)

    def to_dataframe(
        self, meta: Any = None, columns: Sequence[str] | None = None, optimize_graph: bool = True
    ) -> Any:
        """A Dask DataFrame with the columns ``key`` and ``value``.

        The fields of tuples get columns of their own, such as ``value_0``, unless ``columns`` or
        ``meta`` names just two. Without ``meta``, the job runs now, to learn the columns' types.
        """
        from dask_gpumr.graph.frames import to_dataframe

        return to_dataframe(self, meta, columns)

    def to_delayed(self, optimize_graph: bool = True) -> list[Delayed]:
        """A Delayed list of pairs for each partition."""
        return self.map_partitions(_listed).to_delayed(optimize_graph)  # type: ignore[no-any-return]

    def _summary(self, label: str, each: Callable[..., Any], total: Callable[..., Any]) -> Item:
        name = f"{label}-{tokenize(self.name)}"
        # Dask rebuilds an Item on the assumption that its key names its layer.
        return ThreadedItem(self._two_steps(name, name, each, total), name)

    def _two_steps(
        self, name: str, last: Any, each: Callable[..., Any], total: Callable[..., Any]
    ) -> HighLevelGraph:
        """A graph in which the key ``last`` is ``total([each(part) for part in self])``."""
        label, _, token = name.rpartition("-")
        parts = {(f"{label}-part-{token}", key[1]): (each, key) for key in self.__dask_keys__()}
        layer = Planned(parts | {last: (total, list(parts))})
        return HighLevelGraph.from_collections(name, layer, [self])


def _listed(pairs: Pairs) -> list[Any]:
    """Not ``list`` itself, which Dask's optimiser may leave out."""
    return list(pairs)


def _arrow_table(parts: list[Pairs]) -> pa.Table:
    return joined(parts).to_arrow()


def _emptied(pairs: Pairs) -> Pairs:
    return Pairs([], pairs.report)


def _stats(parts: list[Pairs]) -> dict[str, Any]:
    return joined(parts).report.as_dict()  # type: ignore[no-any-return]


def _largest(k: int, key: Any, pairs: Pairs) -> Pairs:
    field: int | None
    if key is None:
        rank, field = identity, -1
    elif not callable(key):
        rank, field = getter(key), key if key in (0, 1) else None
    else:
        rank, field = (lambda pair: key(*pair)) if takes_multiple_arguments(key) else key, None
    return Pairs([pairs.largest(k, rank, field)], pairs.report)

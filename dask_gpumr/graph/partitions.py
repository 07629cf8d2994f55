"""A Dask DataFrame's partitions, with only the columns that a mapper uses."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask._task_spec import Alias, DataNode
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from dask_gpumr.compiler import Captured
from dask_gpumr.compiler.types import Type
from dask_gpumr.graph.parquet import parquet_sources
from dask_gpumr.graph.used_fields import used_fields
from dask_gpumr.sources.frames import Projection, field_names, frame_source
from dask_gpumr.sources.series import depends_on_values

#: Steps that give the same rows and values when Dask moves a choice of columns ahead of them.
#: Others do not: ``concat`` then loses the rows of a frame that has none of those columns.
_PROJECTABLE = {
    *("ReadParquetFSSpec", "ReadParquetPyarrowFS", "ReadCSV", "FromMapProjectable"),
    *("FromPandas", "FromGraph", "ArrowStringConversion", "Projection", "Drop", "Filter", "Assign"),
}
_NUMBER_BYTES, _OTHER_BYTES = 8, 16


class Partitions:
    def __init__(self, frame: Any, mapper: Captured | None) -> None:
        """Without a mapper, all columns are read."""
        if not isinstance(frame._meta, pd.DataFrame):
            raise TypeError("the partitions must be pandas DataFrames: call to_backend('pandas')")
        self._projection = projection = projection_for(frame._meta, mapper) if mapper else None
        self._reads_all = not _is_projectable(frame)
        if projection:
            select = itemgetter([frame.columns[at] for at in projection.places])
            if self._reads_all:
                frame = frame.map_partitions(
                    select, meta=select(frame._meta), enforce_metadata=False
                )
            else:
                frame = select(frame)
        self._meta = frame._meta
        self.record_type = row_type(self._meta, projection)
        self.sources: Sequence[Any]
        self.sizes: Sequence[int] = ()  # About the bytes of each, if they can be told.
        self.collections: list[Any] = []  # That the sources refer to.
        if mapper and (stored := parquet_sources(frame, projection)):
            self.sources, self.sizes = stored
            return
        is_held = not self._reads_all and all(map(_is_in_memory, frame.expr.walk()))
        frame = _optimised(frame)
        keys = frame.__dask_keys__()
        self.sources = [(frame_source, key, at, projection) for at, key in enumerate(keys)]
        graph = {key: _keyed(key, node) for key, node in frame.__dask_graph__().items()}
        layer = f"partitions-{frame._name}"
        # The tasks of all the keys, in the kind of graph that a Bag has.
        tasks = HighLevelGraph.from_collections(layer, graph)
        self.collections = [Delayed(keys[0], tasks, layer=layer)]
        if is_held:
            self.sizes = _held_sizes(graph, len(keys), self._meta)

    def __str__(self) -> str:
        read = f"the columns {list(self._meta.columns)}" if self._projection else "all columns"
        return (
            f"the rows of a DataFrame, of which {read} are {'used' if self._reads_all else 'read'}"
        )


def row_type(meta: pd.DataFrame, projection: Projection | None) -> Type | str | None:
    """None if only the values can tell."""
    source = frame_source(meta, 0, projection)
    is_open = any(depends_on_values(column.dtype) for column in source.columns.values())
    return None if is_open else source.record_type


def _is_projectable(frame: Any) -> bool:
    return all(type(step).__name__ in _PROJECTABLE or step.ndim < 2 for step in frame.expr.walk())


def _is_in_memory(step: Any) -> bool:
    """Or makes its rows of another step's."""
    if type(step).__name__ == "FromGraph":
        return all(isinstance(part, pd.DataFrame) for part in step.layer.values())
    return type(step).__name__ == "FromPandas" or bool(step.dependencies())


def _optimised(frame: Any) -> Any:
    """Tuning joins partitions, whose numbers an error's note gives. Of the ways to shuffle, only
    "tasks" suits whichever scheduler comes to run the job."""
    method = dask.config.get("dataframe.shuffle.method", None) or "tasks"
    with dask.config.set({"optimization.tune.active": False, "dataframe.shuffle.method": method}):
        return frame.optimize()


def _held_sizes(graph: dict[Any, Any], count: int, meta: pd.DataFrame) -> list[int]:
    """If each of ``count`` partitions comes from one in the graph, and has no more rows."""
    values = (node.value if isinstance(node, DataNode) else node for node in graph.values())
    lengths = [len(value) for value in values if isinstance(value, pd.DataFrame)]
    row_bytes = sum(_NUMBER_BYTES if t.kind in "biuf" else _OTHER_BYTES for t in meta.dtypes)
    return [length * row_bytes for length in lengths] if len(lengths) == count else []


def _keyed(key: Any, node: Any) -> Any:
    """``from_delayed`` makes aliases that bear their target's key, which a Bag fuses wrongly."""
    return Alias(key, node.target) if isinstance(node, Alias) else node


def projection_for(meta: pd.DataFrame, mapper: Captured) -> Projection | None:
    """None for all columns, and where a list of labels may not select just those columns."""
    if not meta.columns.is_unique or not {str, int}.issuperset(map(type, meta.columns)):
        return None
    names = field_names(meta)
    # Not every reader keeps the number of rows when it is asked for no column.
    places = used_fields(mapper, names) or _cheapest(meta)
    return Projection(names, tuple(places)) if len(places) < len(names) else None


def _cheapest(meta: pd.DataFrame) -> list[int]:
    """A column of NumPy's numbers if there is one, since it has no missing value to replay."""
    is_plain = [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in meta.dtypes]
    return sorted(range(len(is_plain)), key=lambda at: not is_plain[at])[:1]

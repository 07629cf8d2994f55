"""What a cached Bag carries in its graph, for jobs to find."""

from __future__ import annotations

import sys
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dask.bag import Bag
from dask.highlevelgraph import HighLevelGraph

from dask_gpumr.graph import sizing, surroundings
from dask_gpumr.graph.layers import Planned
from dask_gpumr.graph.surroundings import Capacity
from dask_gpumr.graph.tasks import hoard
from dask_gpumr.graph.threaded import ThreadedBag
from dask_gpumr.sources import text
from dask_gpumr.sources.cached import CachedSource, Hoard
from dask_gpumr.sources.files import TextFile

if TYPE_CHECKING:
    from dask_gpumr.graph.inputs import Input

# A task costs about as much as a GPU takes to map a GB of records that it holds.
_TEXT_SHARE, _RECORDS_SHARE = 1 << 30, 1 << 33


class Marked(dict[Any, Any]):
    """The tasks of a cached Bag, as any other code sees it."""

    def __init__(self, tasks: dict[Any, Any], cached: CachedText | CachedRecords) -> None:
        super().__init__(tasks)
        self.cached = cached

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def cache_of(bag: Bag) -> CachedText | CachedRecords | None:
    tasks = getattr(bag.dask.layers.get(bag.name), "mapping", None)
    return tasks.cached if isinstance(tasks, Marked) and len(tasks) == bag.npartitions else None


def _as_bag(partitions: Sequence[Any], collections: Sequence[Any] = ()) -> Bag:
    name = f"cached-input-{uuid.uuid4().hex}"
    tasks = Planned({(name, at): partition for at, partition in enumerate(partitions)})
    return ThreadedBag(HighLevelGraph.from_collections(name, tasks, collections), name, len(tasks))


class CachedText:
    def __init__(self) -> None:
        self.name = f"cache-{uuid.uuid4().hex}"
        self._held: tuple[Any, Bag] | None = None

    def hoards(self, files: list[TextFile], size: int, capacity: Capacity) -> Bag:
        """New ones, if the files or the cluster are not those of the last job."""
        client = surroundings.computing_client()
        occasion = files, client and client.id
        if not self._held or self._held[0] != occasion or surroundings.is_lost(self._held[1]):
            share = sizing.share(size, capacity.threads if client else 1, _TEXT_SHARE)
            sources = text.divide(files, min(share, capacity.partition_bytes // 2))
            hoards = _as_bag([Hoard(self.name, [source]) for source in sources])
            self._held = occasion, client.persist(hoards) if client else hoards
        return self._held[1]


class CachedRecords:
    def __init__(self, source: Input, meta: Any, capacity: Capacity) -> None:
        """``meta`` is that of a DataFrame, or None."""
        self.name, self.meta = f"cache-{uuid.uuid4().hex}", meta
        self.input = replace(source, sources=[], collections=[])
        tasks = [(hoard, self.name, task) for task in source.sources]
        lazy, client = _as_bag(tasks, source.collections), surroundings.computing_client()
        with surroundings.sending_data():  # A Bag's own method refuses an asynchronous Client.
            self.hoards: Bag = client.persist(lazy) if client else lazy.persist()
        self._counts = [1] * len(tasks)
        held = [self.hoards.dask[key] for key in self.hoards.__dask_keys__()]
        if isinstance(held[0], Hoard):  # They are in this process, where joining them is free.
            joined = self._joined(held, min(_RECORDS_SHARE, 2 * capacity.partition_bytes))
            self.hoards, self._counts = _as_bag(joined), [len(each.sources) for each in joined]
            known = source.record_type or (meta is None and held[0].sources[0].usual_type())
            size = sum(map(sys.getsizeof, held))
            self.input = replace(self.input, record_type=known or None, nbytes=size)

    def _joined(self, hoards: list[Hoard], share: int) -> list[Hoard]:
        joined, size = [Hoard(self.name, [])], 0
        for each in hoards:
            if size and size + sys.getsizeof(each) > share:
                joined.append(Hoard(self.name, []))
                size = 0
            joined[-1].sources += each.sources
            size += sys.getsizeof(each)
        return joined

    def sources(self, projection: Any = None) -> list[Any]:
        """As the collection had them, for all cores to share."""
        return [
            (Hoard.source, key, index, projection)
            for key, count in zip(self.hoards.__dask_keys__(), self._counts, strict=True)
            for index in range(count)
        ]


def cached_sources(hoards: Bag, projection: Any = None) -> list[Any]:
    return [(CachedSource, key, projection) for key in hoards.__dask_keys__()]

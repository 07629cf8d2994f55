"""A user's collection as the sources of a job's map tasks."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from dask._task_spec import TaskRef
from dask.bag import Bag

from dask_gpumr.compiler import Captured, capture
from dask_gpumr.compiler.types import Type
from dask_gpumr.engines import profile
from dask_gpumr.engines.job import Job
from dask_gpumr.errors import NotCompilable
from dask_gpumr.graph.chains import Chain, Unfused, reads_text
from dask_gpumr.graph.hoards import CachedRecords, CachedText, cache_of, cached_sources
from dask_gpumr.graph.layers import divided
from dask_gpumr.graph.sequences import are_inert, lists_of
from dask_gpumr.graph.sizing import list_tasks, map_share, may_use_gpu, neighbours
from dask_gpumr.graph.surroundings import Capacity, is_lost
from dask_gpumr.sources import arrays, items, text
from dask_gpumr.sources.arrays import ArraySource
from dask_gpumr.sources.files import TextFile
from dask_gpumr.sources.items import ItemSource
from dask_gpumr.sources.joined import Several

_PARTITION_BYTES, _ITEM_BYTES = 1 << 25, 64  # Guesses, where only computing could tell.
#: Bytes for each task, given the type of the records and the bytes of all.
Share = Callable[[Type | str | None, int], int]


@dataclass(frozen=True)
class Input:
    #: For each map task, a Source or a task that makes one.
    sources: Sequence[Any]
    #: As a Chunk's, or None while that cannot be told without computing.
    record_type: Type | str | None
    description: str
    nbytes: int  # Or a guess.
    collections: Sequence[Any] = field(default_factory=list)  # That the tasks refer to.
    #: What became of the steps between ``read_text`` and the job, if there are any.
    steps: str | None = None
    #: About the bytes of each source, if they are known and a task may take several.
    sizes: Sequence[int] = ()

    def without_data(self) -> Input:
        return replace(self, sources=[None] * len(self.sources), collections=[])


def as_input(
    collection: Any, mapper: Callable[[Any], Any], job: Job, capacity: Capacity
) -> tuple[Input, Job]:
    """With the job to run on it, which includes the steps after ``read_text`` if they compile."""
    if isinstance(collection, Bag):
        if isinstance(cached := cache_of(collection), CachedRecords):
            return _cached(cached, job, capacity), job
        try:
            return _fused(Chain(collection), mapper, job, capacity)
        except Unfused as reason:
            steps = f"run in CPython: {reason}" if reads_text(collection) else None
            return replace(_bag(collection), steps=steps), job
    return unfused(collection, job.mapper, partial(map_share, job, capacity)), job


def joined(source: Input, job: Job, capacity: Capacity, split_out: int | None) -> Input:
    """Small neighbours share a task, unless they might have to come from different workers."""
    if isinstance(source.sources[0], ItemSource):
        tasks = list_tasks(job, capacity, source.record_type, len(source.sources), split_out or 1)
        return replace(source, sources=[*map(items.end_to_end, divided(source.sources, tasks))])
    if not source.sizes or (source.collections and capacity.workers > 1):
        return source
    groups = neighbours(job, capacity, source.record_type, source.sizes, split_out or 1)
    parts = [[source.sources[at] for at in group] for group in groups]
    return replace(source, sources=[(Several, s) if len(s) > 1 else s[0] for s in parts], sizes=())


def unfused(collection: Any, mapper: Captured | None, share: Share) -> Input:
    """Without a mapper, a DataFrame has all its columns."""
    if isinstance(collection, Bag):
        return _bag(collection)
    if is_frame(collection):
        return _frame(collection, mapper)
    members = collection if isinstance(collection, tuple) else (collection,)
    if any(isinstance(member, Bag) and cache_of(member) for member in members):
        raise TypeError("cache a tuple of arrays as a whole, as in mr.cache((keys, values))")
    if not members or not all(map(_is_array, members)):
        raise TypeError(
            f"cannot take records from a {type(collection).__name__}: pass a Dask Bag or "
            "DataFrame, a Dask, NumPy or CuPy array, or a tuple of arrays. For files, use "
            "mr.read_text, for a list dask.bag.from_sequence, and for pandas "
            "dask.dataframe.from_pandas."
        )
    if any(member.ndim == 0 for member in members):
        raise ValueError("an array's records lie along axis 0, and this one has no axes")
    lengths = {member.shape[0] for member in members}
    if len(members) > 1 and any(map(math.isnan, lengths)):
        raise ValueError(
            "the arrays' lengths are unknown: call compute_chunk_sizes() on them first"
        )
    if len(lengths) > 1:
        raise ValueError(f"the arrays must have one length, not {[len(m) for m in members]}")
    return _arrays(members, isinstance(collection, tuple), share)


def is_lazy(item: Any) -> bool:
    """Whether it is a Dask array, asked without importing ``dask.array``."""
    return "dask.array" in sys.modules and isinstance(item, sys.modules["dask.array"].Array)


def is_frame(item: Any) -> bool:
    return isinstance(item, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))


def _is_array(item: Any) -> bool:
    return isinstance(item, np.ndarray) or is_lazy(item) or arrays.is_on_gpu(item)


def _fused(
    chain: Chain, mapper: Callable[[Any], Any], job: Job, capacity: Capacity
) -> tuple[Input, Job]:
    files, steps = chain.files(), None
    if (whole := chain.around(mapper)) is not mapper:
        job = replace(job, mapper=capture(whole, around=mapper), derived={}, samples={})
        if isinstance(program := job.program(text.record_type(files[0])), NotCompilable):
            raise Unfused(chain.blame(program))
        if chain.steps:
            steps = "\n  ".join(["are compiled with the mapper:", *(s.name for s in chain.steps)])
    return replace(_text(files, chain.cached, job, capacity), steps=steps), job


def _text(files: list[TextFile], cached: CachedText | None, job: Job, capacity: Capacity) -> Input:
    size = sum(map(text.weight, files))
    has_streams = any(text.weight(f) for f in files if not (f.is_seekable and f.is_local))
    record = text.record_type(files[0])
    if job.engine != "python" and profile.is_open(job, record):
        with suppress(OSError, UnicodeError):  # The job will meet it again, and say where.
            chunks = text.scattered(files, profile.PLACES, profile.BYTES_AT_PLACE)
            profile.sample(job, record, chunks)
    lines = f"the lines of {len(files):,} file(s)"
    if cached and may_use_gpu(job, capacity, record):
        hoards = cached.hoards(files, size, capacity)
        return Input(cached_sources(hoards), record, f"{lines}, cached", size, [hoards])
    sources = text.divide(files, map_share(job, capacity, record, size, has_streams))
    return Input(sources, record, f"{lines}, read as bytes", size)


def _cached(cached: CachedRecords, job: Job, capacity: Capacity) -> Input:
    if is_lost(cached.hoards):
        raise RuntimeError(
            "these records were cached on a cluster whose Client has closed or restarted: "
            "call mr.cache on the collection again"
        )
    projection, record = None, cached.input.record_type
    if cached.meta is not None:
        from dask_gpumr.graph.partitions import projection_for, row_type

        record = row_type(cached.meta, projection := projection_for(cached.meta, job.mapper))
    is_kept = may_use_gpu(job, capacity, record)
    sources = cached_sources(cached.hoards, projection) if is_kept else cached.sources(projection)
    what = "the rows of a DataFrame" if cached.meta is not None else cached.input.description
    return Input(sources, record, f"{what}, cached", cached.input.nbytes, [cached.hoards])


def _bag(bag: Bag) -> Input:
    keys, lists, what = bag.__dask_keys__(), lists_of(bag), "the items of a Bag"
    known = items.record_type(lists[0]) if lists and lists[0] else None
    size = sum(map(len, lists)) * _ITEM_BYTES if lists else len(keys) * _PARTITION_BYTES
    if lists and all(map(are_inert, lists)):
        sources = [ItemSource(each, index) for index, each in enumerate(lists)]
        return Input(sources, known, what, size)
    tasks = [(ItemSource, key, index) for index, key in enumerate(keys)]
    return Input(tasks, known, what, getattr(bag, "_assumed_bytes", size), [bag])


def _frame(frame: Any, mapper: Captured | None) -> Input:
    from dask_gpumr.graph.partitions import Partitions  # It imports pandas.

    parts = Partitions(frame, mapper)
    size = sum(parts.sizes) or len(parts.sources) * _PARTITION_BYTES
    return Input(
        parts.sources, parts.record_type, str(parts), size, parts.collections, sizes=parts.sizes
    )


def _arrays(members: Sequence[Any], is_tuple: bool, share: Share) -> Input:
    is_known = not any(math.isnan(size) for member in members for size in member.shape[1:])
    known = arrays.record_type([*map(_sample, members)], is_tuple) if is_known else None
    lazy = [member for member in members if is_lazy(member)]
    size = sum(member.nbytes for member in members)
    if lazy:
        lengths = max((member.chunks[0] for member in lazy), key=len)
    else:
        count = len(members[0])
        step = (
            count
            if all(map(arrays.is_on_gpu, members))
            else -(-count * share(known, size) // max(size, 1))
        )
        step = max(16, step + -step % 16)
        lengths = tuple(min(step, count - start) for start in range(0, max(count, 1), step))

    members = [_in_rows(member, lengths) if is_lazy(member) else member for member in members]
    sources = []
    for index, (start, stop) in enumerate(pairwise(accumulate(lengths, initial=0))):
        blocks = [_block(member, index, start, stop) for member in members]
        first_row = None if math.isnan(start) else start
        sources.append((_array_source, is_tuple, index, first_row, *blocks))
    sizes = [size * rows // len(members[0]) for rows in lengths] if lazy and size > 0 else []
    size = len(sources) * _PARTITION_BYTES if math.isnan(size) else size
    lazy = [*filter(is_lazy, members)]
    return Input(sources, known, "the rows of arrays", size, lazy, sizes=sizes)


def _in_rows(array: Any, lengths: tuple[int, ...]) -> Any:
    """With whole rows in each block. The graph is optimised here, as a Bag would not know how."""
    chunks: dict[int, Any] = {
        axis: -1 for axis in range(1, array.ndim) if array.numblocks[axis] > 1
    }
    if array.chunks[0] is not lengths and array.chunks[0] != lengths:
        chunks[0] = lengths
    array = array.rechunk(chunks) if chunks else array
    graph = array.__dask_optimize__(array.__dask_graph__(), array.__dask_keys__())
    # The optimiser drops a persisted array's futures, and a cluster would then drop the data.
    futures = {key: node for key, node in array.dask.items() if isinstance(node, TaskRef)}
    return type(array)(dict(graph) | futures, array.name, array.chunks, meta=array._meta)


def _block(array: Any, index: int, start: int, stop: int) -> Any:
    """The rows themselves, or for a Dask array their key."""
    return (array.name, index, *[0] * (array.ndim - 1)) if is_lazy(array) else array[start:stop]


def _array_source(is_tuple: bool, block: int, first_row: int | None, *blocks: Any) -> ArraySource:
    return ArraySource(blocks, is_tuple, block, first_row)


def _sample(array: Any) -> Any:
    """An array with the records' type."""
    if not is_lazy(array):
        return array
    if arrays.is_on_gpu(array._meta) or type(array._meta) is np.ndarray:
        return np.empty((0, *array.shape[1:]), array.dtype)
    return array._meta

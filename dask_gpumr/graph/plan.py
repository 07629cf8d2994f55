"""A job's graph: map tasks, a tree of merges, and the tasks that make the result's partitions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dask.highlevelgraph import HighLevelGraph

from dask_gpumr.columns.pairs import Pairs
from dask_gpumr.engines import driver
from dask_gpumr.engines.job import Job
from dask_gpumr.engines.partial import Partial
from dask_gpumr.engines.report import Report
from dask_gpumr.graph.inputs import Input
from dask_gpumr.graph.notices import Notice
from dask_gpumr.sources.base import Source

_FAN_IN = 4  # Early merges overlap with later maps, and the last one, which runs alone, is small.


def plan(
    job: Job, source: Input, sort: bool, split_out: int | None
) -> tuple[HighLevelGraph, str, int]:
    """The graph, and the name and number of the result's partitions."""
    job_key = f"job-{job.id}"
    graph: dict[Any, Any] = {job_key: job}

    def layer(label: str, tasks: Sequence[tuple[Any, ...]]) -> list[tuple[str, int]]:
        keys = [(f"{label}-{job.id}", index) for index in range(len(tasks))]
        graph.update(zip(keys, tasks, strict=True))
        return keys

    keys = layer(f"map-{job.mapper.name}", [(map_source, job_key, s) for s in source.sources])
    if job.reducer is not None:
        while len(keys) > _FAN_IN:
            groups = [keys[at : at + _FAN_IN] for at in range(0, len(keys), _FAN_IN)]
            tasks = [(driver.merge, job_key, group) for group in groups]
            keys = layer(f"merge-{job.reducer.name}-{len(groups)}", tasks)
        keys = layer(f"reduce-{job.reducer.name}", [(_finish, job_key, keys)])
    keys = layer("result", [(_announce, job_key, key) for key in keys])

    count = split_out or len(keys)
    if sort or count != len(keys):
        # Keys come from a reduce in no fixed order. Sorted, they divide alike if it runs again.
        whole = layer("gather", [(_gather, keys, sort or job.reducer is not None)])
        keys = layer("split", [(_part, whole[0], index, count) for index in range(count)])
    name = keys[0][0]
    return HighLevelGraph.from_collections(name, graph, source.collections), name, len(keys)


def map_source(job: Job, source: Source) -> Partial | tuple[Pairs, Notice]:
    if job.reducer is None:
        return _with_notice(job, driver.map_only(job, source))
    return driver.map_and_reduce(job, source)


def _with_notice(job: Job, pairs: Pairs) -> tuple[Pairs, Notice]:
    notice = Notice(job.id, pairs.report.warning(job.mapper.location))
    notice.deliver()  # The task that announces it may run in a helper process.
    return pairs, notice


def _finish(job: Job, partials: list[Partial]) -> tuple[Pairs, Notice]:
    return _with_notice(job, driver.finish(job, driver.merge(job, partials)))


def _announce(job: Job, made: tuple[Pairs, Notice]) -> Pairs:
    """With two inputs, this is never fused with the task before, so a Notice always travels."""
    pairs, notice = made
    notice.send()
    return pairs


def joined(parts: Sequence[Pairs]) -> Pairs:
    pieces = [piece for part in parts for piece in part.pieces]
    return Pairs(pieces, Report.total(part.report for part in parts))


def _gather(parts: list[Pairs], sort: bool) -> Pairs:
    whole = joined(parts)
    return Pairs([whole.sorted()], whole.report) if sort else whole


def _part(whole: Pairs, index: int, count: int) -> Pairs:
    pieces = whole.slice(len(whole) * index // count, len(whole) * (index + 1) // count)
    return Pairs(pieces, Report() if index else whole.report)

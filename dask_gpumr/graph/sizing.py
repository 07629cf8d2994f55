"""How many tasks a job has. Only the input's size is known, and not the state's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dask_gpumr.compiler.types import Type
from dask_gpumr.engines.job import Job
from dask_gpumr.engines.select import has_gpu
from dask_gpumr.graph.spare_cores import MOST_CORES
from dask_gpumr.graph.surroundings import Capacity

_SMALLEST_SHARE = 1 << 22
_SMALLEST_PYTHON_SHARE = 1 << 16
_USUAL_SHARE = 255 << 20  # With its last line, it is still one of a GPU's chunks.
_SMALL_LIMIT = 1 << 32
_MOST_BLOCKS = 64  # For a task. More would save little, and their sizes may be guesses.
_FEW_TASKS = 16  # Fewer would save only milliseconds.
_PYTHON_ROUNDS = 16  # One item may take long in CPython, and short tasks end together.
_MOST_MAPS, _MOST_PARTITIONS = 4096, 1024  # With more, Dask's scheduler would be the limit.


def share(size: int, workers: int, largest: int) -> int:
    """Bytes for each task: so many that ``workers`` get through them in whole rounds."""
    rounds = -(-size // (workers * max(largest, size // _MOST_MAPS, 1)))
    return max(_SMALLEST_SHARE, -(-size // (workers * max(rounds, 1))))


def _usual_share(capacity: Capacity) -> int:
    return min(_USUAL_SHARE, capacity.partition_bytes // 2)


def python_share(capacity: Capacity, size: int) -> int:
    """In CPython, even a small input may be worth all cores."""
    usual, threads = _usual_share(capacity), capacity.threads
    return min(share(size, threads, usual), max(_SMALLEST_PYTHON_SHARE, -(-size // threads)))


def _is_python(job: Job, record: Type | str | None) -> bool:
    return job.engine == "python" or "mapper" in job.problems(record)


def _has_gpu(job: Job) -> bool:
    return job.engine == "cuda" or (job.engine == "auto" and has_gpu())


def may_use_gpu(job: Job, capacity: Capacity, record: Type | str | None) -> bool:
    is_offered = (job.engine == "auto" and capacity.workers) or _has_gpu(job)
    return bool(is_offered) and not _is_python(job, record)


def map_share(
    job: Job, capacity: Capacity, record: Type | str | None, size: int, has_streams: bool = False
) -> int:
    """Bytes of input for each map task."""
    most = capacity.partition_bytes // 2
    usual, threads = _usual_share(capacity), capacity.threads
    if _is_python(job, record):
        return python_share(capacity, size)
    if not _has_gpu(job):
        return share(size, threads, usual)
    if has_streams:
        return share(size, max(threads, capacity.workers * MOST_CORES), usual)
    # One task keeps a GPU busy. What costs is a task's result that has to leave the GPU.
    if capacity.workers:
        return max(usual, share(size, threads, most))
    is_tight = job.memory_limit is not None and job.memory_limit < _SMALL_LIMIT
    return share(size, 1, min(most, 16 * usual if is_tight else usual))


def neighbours(
    job: Job, capacity: Capacity, record: Type | str | None, sizes: Sequence[int], least: int
) -> Iterator[range]:
    """The blocks of each of about ``least`` map tasks or more. A task holds all of its own at once.

    Only a GPU gains by fewer tasks. Without a reducer, the blocks become the result's partitions.
    """
    total, joins = sum(sizes), job.reducer and _has_gpu(job) and not _is_python(job, record)
    most = min(map_share(job, capacity, record, total), _usual_share(capacity), total // least)
    count = _MOST_BLOCKS if joins else 1
    first = held = 0
    for at, size in enumerate(sizes):
        if at > first and (held + size // 2 > most or at - first == count):
            yield range(first, at)
            first, held = at, 0
        held += size
    yield range(first, len(sizes))


def list_tasks(
    job: Job, capacity: Capacity, record: Type | str | None, lists: int, least: int
) -> int:
    """For the ``lists`` of ``from_sequence``, which by default makes 10,000 of a million items."""
    rounds = _PYTHON_ROUNDS if _is_python(job, record) else 1
    return min(lists, max(_FEW_TASKS, rounds * capacity.threads, least)) if job.reducer else lists


def partitions(capacity: Capacity, size: int, maps: int) -> int:
    """The default ``split_out``."""
    wanted = -(-size // max(1, capacity.partition_bytes))
    return max(1, min(wanted, maps, _MOST_PARTITIONS))


def job_copies(capacity: Capacity, maps: int) -> int:
    """Dask spreads tasks that share an input only if they are over twice as many as its threads."""
    return max(1, min(capacity.workers, maps)) if maps <= 2 * capacity.threads else 1

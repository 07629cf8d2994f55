"""Lets a GPU's worker decompress on more cores than it has threads.

It has few, since further tasks would only queue for the GPU. But one core decompresses a thirtieth
of what a GPU takes in.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dask_gpumr.graph import surroundings

MOST_CORES = 16
_TASK_BYTES = 1 << 30  # Of the worker's memory, for each task that runs beside its threads.


@functools.cache
def _turns(count: int) -> threading.Semaphore:
    return threading.Semaphore(count)


@contextmanager
def taken(job: str) -> Iterator[None]:
    """For a task of this job. Once it has a core, the worker may start another in its place."""
    worker, count = surroundings.worker(), min(MOST_CORES, len(os.sched_getaffinity(0)))
    if worker and (limit := worker.memory_manager.memory_limit):
        count = min(count, limit // _TASK_BYTES)
    # A user's own task may be computing the whole job.
    if not worker or count <= worker.state.nthreads or job not in str(worker.get_current_task()):
        yield
        return
    from distributed import secede

    with _turns(count):
        secede()
        yield

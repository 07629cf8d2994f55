"""What this process can tell of the Client or the Worker that it has."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any, NamedTuple

import psutil
from dask.system import CPU_COUNT


def client() -> Any:
    return _current("default_client")


def worker() -> Any:
    return _current("get_worker")


def _current(getter: str) -> Any:
    """There is neither where `distributed` has not been imported."""
    with suppress(KeyError, ValueError):
        return getattr(sys.modules["distributed"], getter)()
    return None


class Capacity(NamedTuple):
    """Of whatever is likely to compute a graph that is built now."""

    threads: int
    thread_bytes: int  # Of host memory that a task may count on.
    workers: int  # Or 0 without a Client.


def capacity() -> Capacity:
    host_bytes = psutil.virtual_memory().total // 4  # Few of a process's tasks are large at once.
    if not (current := client()):
        return Capacity(CPU_COUNT, host_bytes, workers=0)
    cluster = current.scheduler_info(n_workers=0)
    threads = cluster.get("total_threads") or CPU_COUNT
    thread_bytes = cluster.get("total_memory", 0) // threads or host_bytes
    return Capacity(threads, thread_bytes, cluster.get("n_workers") or 1)

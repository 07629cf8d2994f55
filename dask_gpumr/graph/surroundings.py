"""What this process can tell of the Client or the Worker that it has."""

from __future__ import annotations

import functools
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import dask
import psutil
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.system import CPU_COUNT

# State can be three times its input, a task copies it, and a Worker fills most of itself with data.
_HEADROOM = 20
_TASKS_AT_ONCE = 3  # That this allows for, since large ones take turns.


def client() -> Any:
    return _current("default_client")


def worker() -> Any:
    return _current("get_worker")


def _current(getter: str) -> Any:
    """There is neither where `distributed` has not been imported."""
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return getattr(import_module("distributed"), getter)()  # Waits, if it is half imported.
    return None


def computing_client() -> Any:
    """The Client, unless a setting prefers another scheduler."""
    current = client()
    return current if current and (current.asynchronous or get_scheduler() == current.get) else None


def is_lost(persisted: Any) -> bool:
    """Whether it was on a cluster whose Client has since closed or restarted."""
    futures = import_module("distributed").futures_of if "distributed" in sys.modules else None
    return bool(futures and any(future.cancelled() for future in futures(persisted)))


def remembers_tasks() -> bool:
    """Whether a task's result may be taken for that of a later one with the same key."""
    cache = getattr(sys.modules.get("dask.cache"), "Cache", ())
    owners = (getattr(hook, "__self__", None) for hooks in Callback.active for hook in hooks)
    return bool(client()) or any(isinstance(owner, cache) for owner in owners)


def sending_data() -> Any:
    """A context in which a Client sends a large graph without its advice to scatter instead."""
    quiet = {"distributed.admin.large-graph-warning-threshold": sys.maxsize}
    return dask.config.set(quiet if client() else {})


class Capacity(NamedTuple):
    """Of whatever is likely to compute a graph that is built now."""

    threads: int
    partition_bytes: int  # Of input, whose state a task can hold even if all its keys differ.
    workers: int  # Or 0 without a Client.


@functools.cache
def _host_bytes() -> int:
    return psutil.virtual_memory().total  # type: ignore[no-any-return]


def capacity() -> Capacity:
    host_bytes = _host_bytes()
    if not (current := client()):
        return Capacity(CPU_COUNT, host_bytes // _HEADROOM, workers=0)
    cluster = current.scheduler_info(n_workers=0)
    threads, workers = cluster.get("total_threads") or CPU_COUNT, cluster.get("n_workers") or 1
    worker_bytes = cluster.get("total_memory", 0) // workers or host_bytes
    crowding = max(1, threads / workers / _TASKS_AT_ONCE)
    return Capacity(threads, int(worker_bytes / _HEADROOM / crowding), workers)

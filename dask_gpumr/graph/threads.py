"""The threads that run a compute's tasks, and that stop them when it fails."""

from __future__ import annotations

import contextvars
import gc
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from dask_gpumr.engines import select, stopping

_STOPPING_SECONDS = 0.6
_idle = threading.local()  # Starting threads costs milliseconds, so each caller keeps its own.


class Threads(ThreadPoolExecutor):
    """For one compute at a time. Dask's own pool is shared, and hangs in a forked process."""

    def __init__(self, size: int) -> None:
        super().__init__(size, "gpumr-task")
        self.suits = size, os.getpid()
        self.context = contextvars.Context()
        self.running: set[Future[Any]] = set()

    def submit(self, function: Any, /, *arguments: Any, **named: Any) -> Future[Any]:
        future = super().submit(self.context.copy().run, function, *arguments, **named)
        self.running.add(future)
        future.add_done_callback(self.running.discard)
        return future


@contextmanager
def task_threads(size: int) -> Iterator[Threads]:
    """After a failure or Ctrl-C, Dask would let running tasks go on, perhaps for hours."""
    # After any use of NVRTC in this process, as by CuPy, Ctrl-C would not end a wait for a lock.
    signal.siginterrupt(signal.SIGINT, True)
    threads = vars(_idle).pop("threads", None)
    if not threads or threads.suits != (size, os.getpid()):
        threads = Threads(size)
    stop, threads.context = stopping.Stop(), contextvars.copy_context()
    threads.context.run(stopping.current.set, stop)
    try:
        yield threads
    except BaseException as error:
        stop.request()
        threads.shutdown(wait=False)
        were_running = bool(threads.running)
        wait(threads.running.copy(), _STOPPING_SECONDS)
        stopping.forget_locals(error)
        if were_running:
            gc.collect()  # Dask keeps a task's error and its inputs in a cycle.
        select.release_caches()
        for late in threads.running.copy():
            late.add_done_callback(lambda _: select.release_caches())
        raise
    _idle.threads = threads

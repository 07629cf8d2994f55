"""Decides, task by task, whether Python code runs in the user's process or in a helper process.

No one can tell beforehand how long Python code will take. Under the GIL only one task can run at a
time anyway, so tasks take turns here, and once others have been kept waiting, processes start.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from dask_gpumr.graph.processes import CannotTravel, Pool, packer

_PATIENCE_SECONDS = 0.1
_POLL_SECONDS = 0.01
# While a task holds the GIL, each system call of another thread costs this interval. At Python's
# 5 ms, starting and feeding the processes would take seconds.
_SWITCH_SECONDS = 0.0002

Work = Callable[[], Any]


class Helpers:
    """For one compute, as a context manager. Its threads call `run`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._pack = packer()
        self._turn = threading.Lock()
        self._patience = _PATIENCE_SECONDS
        self._lock = threading.Lock()  # For the fields below.
        self._pool: Pool | None = None
        self._users_switch_seconds = 0.0
        self._is_over = False

    def __enter__(self) -> Helpers:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            self._is_over = True
            if self._users_switch_seconds:
                sys.setswitchinterval(self._users_switch_seconds)
            if self._pool and failure:
                self._pool.kill()
            elif self._pool:
                self._pool.give_back()

    def run(self, here: Work, there: Work) -> Any:
        """The result of just one of two ways to do the same work."""
        if not self._pool and self._turn.acquire(timeout=max(0, self._patience)):
            return self._in_turn(here)
        with suppress(CannotTravel):
            pickled = self._pack(there)
            pool = self._needed_pool()
            while not pool.started.done():
                if self._turn.acquire(timeout=_POLL_SECONDS):
                    return self._in_turn(here)
            return pool.call(pickled)
        return here()

    def _needed_pool(self) -> Pool:
        with self._lock:
            if self._is_over:
                raise CancelledError
            if not self._pool:
                if (interval := sys.getswitchinterval()) > 2 * _SWITCH_SECONDS:
                    self._users_switch_seconds = interval
                    sys.setswitchinterval(_SWITCH_SECONDS)
                self._pool = Pool.take(self._size)
            return self._pool

    def _in_turn(self, work: Work) -> Any:
        start = time.monotonic()
        try:
            return work()
        finally:
            self._patience -= time.monotonic() - start
            self._turn.release()

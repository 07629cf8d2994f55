"""How running tasks learn that nobody waits for them, as after Ctrl-C or another task's error.

The package's own code looks for a request at points where stopping is safe. Users' code, which may
never end, is interrupted.
"""

from __future__ import annotations

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial


class Stopped(BaseException):
    """Not an Exception, so that a mapper's own ``except`` lets it pass."""


class Stop:
    """Shared by the tasks of one compute."""

    def __init__(self) -> None:
        self.is_requested = False
        self._lock = threading.Lock()
        self._responses: list[Callable[[], object]] = []

    def request(self) -> None:
        with self._lock:
            self.is_requested = True
            for respond in self._responses:
                respond()

    def check(self) -> None:
        if self.is_requested:
            raise Stopped

    @contextmanager
    def answered_by(self, respond: Callable[[], object]) -> Iterator[None]:
        """A request that comes meanwhile calls ``respond``, in the thread that makes it."""
        if self is _NEVER:  # Its lock is shared by all, and a fork might find it held.
            yield
            return
        with self._lock:
            self.check()
            self._responses.append(respond)
        try:
            yield
        finally:
            with self._lock:
                self._responses.remove(respond)
        self.check()


_NEVER = Stop()  # Under schedulers other than the package's own.
current: ContextVar[Stop] = ContextVar("stop", default=_NEVER)
stop = current.get


def forget_locals(error: BaseException) -> None:
    """A traceback may be kept for long, and Dask's frames and ours in it hold GPU memory."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if str(frame.f_globals.get("__name__")).startswith(("dask.", "dask_gpumr.", "queue")):
            with suppress(RuntimeError):  # It is still running.
                frame.clear()


@contextmanager
def interruptible() -> Iterator[None]:
    """For code that holds no lock and no turn of its own: Stopped may be raised anywhere in it."""
    with stop().answered_by(partial(_interrupt, threading.get_ident())):
        yield


def _interrupt(thread: int) -> None:
    # A thread that is being started has its parent's identity. It would take the exception, and
    # its parent would wait for it forever.
    while (frame := sys._current_frames().get(thread)) and any(
        outer.f_code is threading.Thread.start.__code__ for outer, _ in traceback.walk_stack(frame)
    ):
        time.sleep(0.001)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Stopped))

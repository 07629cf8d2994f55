"""Lets only so many tasks at a time hold a share of a GPU's memory."""

from __future__ import annotations

import threading
import time
from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter

from dask_gpumr.engines.stopping import stop

_POLL_SECONDS = 0.1
_STUCK_SECONDS = 1.0


@dataclass(eq=False)
class Turn:
    job: str
    rank: int  # The lowest goes first.
    on_start: Callable[[], None]  # Called by whichever thread finds that the turn has come.
    since: float = 0.0
    has_started: threading.Event = field(default_factory=threading.Event)


class Turns:
    """A job that is stuck in a turn, as in a mapper that never ends, holds up only itself."""

    def __init__(self, most: Callable[[], int]) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._waiting: list[Turn] = []
        self._running: list[Turn] = []

    @property
    def are_idle(self) -> bool:
        return not self._running

    def request(self, turn: Turn) -> None:
        """`end` must follow, whether or not the turn is waited for."""
        with self._lock:
            insort(self._waiting, turn, key=attrgetter("rank"))
        self._start_some()

    def wait(self, turn: Turn) -> None:
        while not turn.has_started.wait(_POLL_SECONDS):
            stop().check()
            self._start_some()

    def end(self, turn: Turn, on_end: Callable[[], None] = lambda: None) -> None:
        """``on_end`` undoes ``on_start``, if that was called."""
        with self._lock:
            if turn not in self._running:
                self._waiting = [other for other in self._waiting if other is not turn]
                return
        try:
            turn.has_started.wait()
            on_end()
        finally:
            with self._lock:
                self._running.remove(turn)
            self._start_some()

    def _start_some(self) -> None:
        while turn := self._next():
            try:
                turn.on_start()
            finally:
                turn.has_started.set()

    def _next(self) -> Turn | None:
        with self._lock:
            now = time.monotonic()
            for turn in self._waiting:
                rivals = (
                    r.job == turn.job or now < r.since + _STUCK_SECONDS for r in self._running
                )
                if sum(rivals) < self._most():
                    self._waiting.remove(turn)
                    self._running.append(turn)
                    turn.since = now
                    return turn
        return None

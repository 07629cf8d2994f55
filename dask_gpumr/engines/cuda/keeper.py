"""The tables that stay on a GPU between steps, and their moves to the host."""

from __future__ import annotations

import itertools
import threading
import weakref
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from dask_gpumr.engines.device import Movable, Use

_IN_WORK = 2  # The newest tables, which a task is about to merge.
_AFTER_MOVES = 0.9  # Of the share. The gap lets many small tables come before the next count.


class Keeper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: weakref.WeakValueDictionary[int, Movable] = weakref.WeakValueDictionary()
        self._numbers = itertools.count()
        self._most_bytes = 0  # Some may have been freed since they were counted.
        self._mover = ThreadPoolExecutor(2, "gpumr-mover")  # So that the lanes need not wait.
        self._moves: set[Future[None]] = set()

    def keep(self, table: Movable, share: float) -> None:
        """If more than ``share`` bytes are kept, some start to move."""
        with self._lock:
            self._kept[next(self._numbers)] = table
            self._most_bytes += table.device_bytes
            if self._most_bytes <= share:
                return
            kept = [item for item in self._by_need() if item[1].use is not Use.SPENT]
            self._most_bytes = sum(table.device_bytes for _, table in kept)
            for at, (number, table) in enumerate(kept):
                is_in_work = table.use is Use.SOON and at >= len(kept) - _IN_WORK
                if is_in_work or self._most_bytes <= _AFTER_MOVES * share:
                    break
                self._most_bytes -= table.device_bytes
                self._move(number, table)

    def make_room(self) -> bool:
        """Waits for a move, if there is any to make."""
        with self._lock:
            for number, table in [] if self._moves else self._by_need()[:1]:
                self._move(number, table)
            moves = self._moves.copy()
        done, _ = wait(moves, return_when=FIRST_COMPLETED)
        with self._lock:
            self._moves -= done
        return bool(done)

    def _by_need(self) -> list[tuple[int, Movable]]:
        return sorted(self._kept.items(), key=lambda item: item[1].use)

    def _move(self, number: int, table: Movable) -> None:
        del self._kept[number]
        self._moves = {move for move in self._moves if not move.done()}
        self._moves.add(self._mover.submit(table.move_to_host))

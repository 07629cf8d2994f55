"""What stays on a GPU from job to job: cached records and broadcast arrays.

The host can give all of it again, so an item is simply dropped when its room is needed. A job that
is using it has a reference of its own.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, ref

from dask_gpumr.engines.device import Holder


@dataclass(eq=False)
class _Item:
    token: str
    nbytes: int = 0
    contents: Any = None
    job: str = ""  # The last that used it,
    use: int = 0  # and when.
    loading: threading.Lock = field(default_factory=threading.Lock)


class Shelf:
    """Items live no longer than their holders, to which they must not refer."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._items: WeakKeyDictionary[Holder, dict[Hashable, _Item]] = WeakKeyDictionary()
        self._counted: set[ref[_Item]] = set()
        self._uses = itertools.count()

    @property
    def nbytes(self) -> int:
        return sum(item.nbytes for item in self._live()) if self._counted else 0

    def _live(self) -> list[_Item]:
        """Without the lock, and quicker than a WeakSet, since every step asks."""
        return [item for each in self._counted.copy() if (item := each())]

    def find(self, holder: Holder, key: Hashable, job: str) -> Any:
        return self._item(holder, key, job).contents

    def put(
        self, holder: Holder, key: Hashable, job: str, size: int, load: Callable[[], Any], room: int
    ) -> Any:
        """What ``load`` makes, once, if about ``size`` more bytes fit in ``room``. Else None."""
        item = self._item(holder, key, job)
        with item.loading:
            if (contents := item.contents) is None and self._admits(item, size, room):
                try:
                    contents = load()
                finally:
                    item.nbytes = 0 if contents is None else contents.device_bytes
                if self._admits(item, item.nbytes, room):
                    item.contents = contents
        return contents

    def make_room(self) -> bool:
        """Drops the item that has gone unused the longest, if there is any."""
        with self._lock:
            items = self._by_age()[:1]
            self._drop(items)
        return bool(items)

    def _item(self, holder: Holder, key: Hashable, job: str) -> _Item:
        with self._lock:
            items = self._items.setdefault(holder, {})
            item = items.get(key) or items.setdefault(key, _Item(holder.token))
            item.job, item.use = job, next(self._uses)
        return item

    def _admits(self, item: _Item, size: int, room: int) -> bool:
        """A collection never displaces itself: each job would drop what it is about to need."""
        with self._lock:
            self._counted.discard(ref(item))
            excess, leaving = self.nbytes + size - room, []
            for other in self._by_age() if excess > 0 else ():
                if excess > 0 and other.token != item.token and other.job != item.job:
                    leaving.append(other)
                    excess -= other.nbytes
            if excess <= 0:
                self._drop(leaving)
                item.nbytes = size
                self._counted.add(ref(item, self._counted.discard))
        return excess <= 0

    def _by_age(self) -> list[_Item]:
        loaded = (item for item in self._live() if item.contents is not None)
        return sorted(loaded, key=lambda item: item.use)

    def _drop(self, items: list[_Item]) -> None:
        for item in items:
            item.contents = None
            self._counted.discard(ref(item))

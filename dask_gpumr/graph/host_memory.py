"""A MemoryError that names the cause, in time: without it, Linux or a Nanny kills the process."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import psutil
from dask.utils import format_bytes

from dask_gpumr.columns.keys import plain_key
from dask_gpumr.engines.replay import describe
from dask_gpumr.graph import surroundings
from dask_gpumr.reducers import List, Reducer

_NOTABLE_BYTES = 1 << 24
#: The memory in which a key's values are finished, over their size as pairs.
_AS_COLUMNS, _AS_OBJECTS = 2, 4


def _limit() -> int:
    """A container's limit counts."""
    from distributed.system import MEMORY_LIMIT

    worker = surroundings.worker()
    return (worker and worker.memory_manager.memory_limit) or MEMORY_LIMIT


def _free() -> int:
    unused = _limit() - psutil.Process().memory_info().rss
    return min(unused, psutil.virtual_memory().available)  # type: ignore[no-any-return]


def check_growth(size: int, weigh_keys: Callable[[], dict[Any, int]], at_once: int = 8) -> None:
    """After ``size`` bytes were made, as more will be. A Worker spills to disk instead."""
    if size < _NOTABLE_BYTES or surroundings.worker():
        return
    if (free := _free()) < min(at_once * size, _limit() // 10):
        keys = [key for key, weight in weigh_keys().items() if 2 * weight > size]
        cause = (
            f"the values of the key {describe(keys[0])}" if keys else "the job's keys and values"
        )
        raise MemoryError(
            f"{cause} outgrow this machine's memory, of which {format_bytes(free)} is left. "
            "Under a distributed Client they spill to disk, as long as each key's values fit."
        )


def check_keys(reducer: Reducer, weights: Iterable[dict[Any, int]]) -> None:
    """``weights`` are the bytes of the heavy keys' values, for each stretch of the input."""
    total: Counter[Any] = Counter()
    for key, size in (item for some in weights for item in some.items()):
        total[plain_key(key)] += size
    for key, size in total.most_common(1):
        needed = size * (_AS_COLUMNS if type(reducer) is List else _AS_OBJECTS)
        if size > _NOTABLE_BYTES and needed > _limit():
            raise MemoryError(
                f"the values of the key {describe(key)} need about {format_bytes(needed)} in one "
                f"process, which has {format_bytes(_limit())}. Divide the key, or use a reducer "
                f"that does not keep every value as {reducer.name} does."
            )

"""The lists of ``dask.bag.from_sequence``, taken out of its graph.

At each compute Dask searches every item for tasks and keys, which takes longer than the job itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from dask.bag import Bag

from dask_gpumr.columns.arrow import BY_CLASS

# Dask leaves these as they are. It would copy a list, and replace a Future by its result.
_INERT = {*BY_CLASS, datetime, dict}


def lists_of(bag: Bag) -> list[list[Any]]:
    """Its partitions if they are as ``from_sequence`` makes them, and otherwise none.

    The name alone cannot tell, since a mapped Bag has that of the user's function.
    """
    if not bag.name.startswith("from_sequence"):
        return []
    parts = [bag.dask[bag.name, at] for at in range(bag.npartitions)]
    if any(type(part) is not list for part in parts):
        return []
    *full, last = map(len, parts)
    return parts if all(length == full[0] >= last > 0 for length in full) else []


def are_inert(items: Sequence[Any]) -> bool:
    """Whether Dask would hand them over unchanged.

    >>> are_inert([1, ("a", (2.5, None))]), are_inert([(abs, -1)]), are_inert([1, [2]])
    (True, False, False)
    """
    kinds = set(map(type, items))
    others = kinds - _INERT
    if not others or not all(issubclass(kind, tuple) for kind in others):
        return not others
    rows = items if kinds == others else [item for item in items if isinstance(item, tuple)]
    return are_inert([*chain.from_iterable(rows)])

"""About how much memory Python objects take."""

from __future__ import annotations

import sys
from statistics import median_low
from typing import Any

_SAMPLE = 8
_DEPTH = 4


def size_of(item: Any, depth: int = _DEPTH) -> int:
    """With what lists and tuples hold. Of many items, the usual one stands for all.

    >>> size_of(["y"] * 1000 + ["x" * 10**6]) < 10_000 < size_of([str(n) for n in range(1000)])
    True
    """
    if type(item) not in (list, tuple) or not depth:
        return sys.getsizeof(item)
    sample = item[:: max(1, len(item) // _SAMPLE)]
    sizes = {id(each): size_of(each, depth - 1) for each in sample}
    if len(sample) == len(item):
        return sys.getsizeof(item) + sum(sizes.values())
    # An object that comes up again takes no further memory.
    usual = median_low([*sizes.values(), *[0] * (len(sample) - len(sizes))])
    return sys.getsizeof(item) + usual * len(item)

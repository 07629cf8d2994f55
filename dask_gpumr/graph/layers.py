"""The shapes of a job's graph: layers, trees, and the exchange from all tasks to all."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count, pairwise
from typing import Any

Key = tuple[str, int]
Task = tuple[Any, ...]

_FAN_IN = 4  # Early merges overlap with later maps, and the last one, which runs alone, is small.
_WIDEST_STAGE = 16  # A stage has this many tasks for each partition, and moves all data once.
# `distributed` runs tasks of this name where their input is, and never steals them.
_SPLIT = "split-shuffle"


def divided(whole: Sequence[Any], parts: int) -> list[Any]:
    """Into slices of even length, none empty.

    >>> divided(range(5), 2), divided("ab", 3)
    ([range(0, 2), range(2, 5)], ['a', 'b'])
    """
    bounds = sorted({len(whole) * part // parts for part in range(parts + 1)})
    return [whole[start:stop] for start, stop in pairwise(bounds)]


@lru_cache(256)
def _legible(label: str) -> str:
    """Dask shows a name up to its first word that is not all letters, or that it takes for hex.

    >>> _legible("map-_count_words2"), _legible("reduce-distinct")
    ('map-count-words', 'reduce-Distinct')
    """
    words = "".join(letter if letter.isalpha() else " " for letter in label).split()
    return "-".join(
        word.capitalize() if re.fullmatch("[a-f].{7}", word) else word for word in words
    )


def _root(number: int, degree: int) -> int:
    return next(root for root in count(1) if root**degree >= number)


class Planned(dict[Any, Any]):
    """A layer in which Dask's optimiser would find nothing to gain."""


def is_planned(graph: Any) -> bool:
    """The graph of an Item that was persisted or optimised has no layers."""
    return hasattr(graph, "layers") and all(
        type(getattr(layer, "mapping", None)) is Planned for layer in graph.layers.values()
    )


class Layers:
    def __init__(self, token: str) -> None:
        self.tasks = Planned()
        self._token = token
        self._uses: Counter[str] = Counter()

    def add(self, label: str, tasks: Sequence[object]) -> list[Key]:
        label = _legible(label)
        name = f"{label}-{self._uses[label]}-{self._token}"
        self._uses[label] += 1
        keys = [(name, index) for index in range(len(tasks))]
        self.tasks.update(zip(keys, tasks, strict=True))
        return keys

    def tree(
        self, label: str, keys: list[Key], width: int, join: Callable[[list[Key]], Task]
    ) -> list[list[Key]]:
        """Joins neighbours, until ``width`` small groups are left for the caller to join."""
        while len(keys) > _FAN_IN * width:
            keys = self.add(label, [*map(join, divided(keys, -(-len(keys) // _FAN_IN)))])
        return divided(keys, width)

    def exchange(
        self,
        label: str,
        keys: list[Key],
        outputs: int,
        take: Callable[[Key, range, bool], Task],
        join: Callable[[list[Key]], Task],
    ) -> list[list[Key]]:
        """For each output, its parts of all ``keys`` in their order, for the caller to join.

        ``take(key, outputs, is_first)`` is the part for a range of outputs; of a key's parts just
        one is the first. Where there would be very many parts, they go by stages, and ``join``
        makes of neighbouring parts something that can be taken from again.
        """
        stages = next(s for s in count(1) if _WIDEST_STAGE**s >= max(len(keys), outputs))
        # Each column has the inputs' parts for one range of outputs.
        columns = [(range(outputs), keys)]
        while True:
            fan_out = _root(max(len(wanted) for wanted, _ in columns), stages)
            groups = -(-len(columns[0][1]) // _root(len(columns[0][1]), stages))
            narrower = [
                (part, [take(key, part, part.start == wanted.start) for key in column])
                for wanted, column in columns
                for part in divided(wanted, fan_out)
            ]
            taken = iter(self.add(_SPLIT, [task for _, tasks in narrower for task in tasks]))
            columns = [(part, [next(taken) for _ in tasks]) for part, tasks in narrower]
            if not (stages := stages - 1):
                return [column for _, column in columns]
            joins = [join(group) for _, column in columns for group in divided(column, groups)]
            joined = iter(self.add(label, joins))
            columns = [(part, [next(joined) for _ in range(groups)]) for part, _ in columns]

"""A result's pairs in other partitions: in key order across them, or in their present order."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from math import ceil, floor
from typing import Any

from dask_gpumr.columns.keys import key_order
from dask_gpumr.columns.pairs import Pairs
from dask_gpumr.engines.report import Report
from dask_gpumr.graph.layers import Key, Layers

_SAMPLES = 64  # For each partition, of the inputs or of the outputs.


def joined(parts: Sequence[Pairs]) -> Pairs:
    pieces = [piece for part in parts for piece in part.pieces]
    return Pairs(pieces, Report.total(part.report for part in parts))


def sort(layers: Layers, keys: list[Key], count: int) -> list[Key]:
    """A stable sample sort. Tasks that run again must cut alike, so the samples are not random."""
    if count == 1:
        return layers.add("sort", [(_sorted, keys)])
    keys = layers.add("sort", [(_sorted, [key]) for key in keys])
    size = _SAMPLES * -(-count // len(keys))
    samples = [(_sample, key, size, (at + 0.5) / len(keys)) for at, key in enumerate(keys)]
    (cuts,) = layers.add("sort-cuts", [(_cuts, layers.add("sort-sample", samples), count)])
    groups = layers.exchange(
        "sort",
        keys,
        count,
        take=lambda key, outputs, is_first: (_between, key, cuts, outputs, is_first),
        join=lambda parts: (_sorted, parts),
    )
    return layers.add("sort", [(_sorted, group) for group in groups])


def _sorted(parts: list[Pairs]) -> Pairs:
    whole = joined(parts)
    return Pairs([whole.sorted()], whole.report)


def _sample(pairs: Pairs, size: int, offset: float) -> list[tuple[Any, float]]:
    """Evenly spaced keys, each with the number of pairs that it stands for."""
    size = min(size, len(pairs))
    places = (int((at + offset) * len(pairs) / size) for at in range(size))
    return [(pairs.key_at(place), len(pairs) / size) for place in places]


def _cuts(samples: list[list[tuple[Any, float]]], count: int) -> dict[int, Any]:
    """The lowest key of each output but the first. Without pairs, there are none."""
    ordered = sorted((each for some in samples for each in some), key=lambda s: key_order(s[0]))
    before = [*accumulate((weight for _, weight in ordered), initial=0.0)]
    places = {at: bisect_left(before, before[-1] * at / count) for at in range(1, count)}
    return {at: ordered[min(place, len(ordered) - 1)][0] for at, place in places.items() if ordered}


def _between(pairs: Pairs, cuts: dict[int, Any], outputs: range, is_first: bool) -> Pairs:
    def place(output: int, otherwise: int) -> int:
        if output not in cuts:
            return otherwise
        rows, cut = range(len(pairs)), key_order(cuts[output])
        return bisect_left(rows, cut, key=lambda row: key_order(pairs.key_at(row)))

    return _part(pairs, place(outputs.start, 0), place(outputs.stop, len(pairs)), is_first)


def repartition(layers: Layers, keys: list[Key], count: int) -> list[Key]:
    """Each output takes an equal share of the inputs, counted in partitions."""
    share = Fraction(len(keys), count)
    spans = [range(floor(at * share), ceil((at + 1) * share)) for at in range(count)]
    tasks = [
        (_fraction, keys[index], max(at * share - index, 0), min((at + 1) * share - index, 1))
        for at, span in enumerate(spans)
        for index in span
    ]
    parts = iter(layers.add("split", tasks))
    return layers.add("repartition", [(joined, [next(parts) for _ in span]) for span in spans])


def _fraction(pairs: Pairs, start: Fraction, stop: Fraction) -> Pairs:
    return _part(pairs, floor(start * len(pairs)), floor(stop * len(pairs)), is_first=not start)


def _part(pairs: Pairs, start: int, stop: int, is_first: bool) -> Pairs:
    pieces = pairs.pieces if stop - start == len(pairs) else pairs.slice(start, stop)
    return Pairs(pieces, pairs.report if is_first else Report())

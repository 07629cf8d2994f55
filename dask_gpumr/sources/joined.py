"""Small blocks of an input, mapped as one. Python's cost is for each chunk, whatever its size."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, groupby
from operator import itemgetter
from typing import Any

from dask_gpumr.compiler.types import Type
from dask_gpumr.sources.base import Chunk, CountedChunk, Source
from dask_gpumr.sources.buffers import Column


class Joined(CountedChunk):
    """Consecutive chunks of one type, whose records are numbered through."""

    def __init__(self, parts: Sequence[CountedChunk]) -> None:
        self.parts = parts
        self.record_type, self.reader = parts[0].record_type, parts[0].reader
        self._starts = [*accumulate((part.count for part in parts), initial=0)]
        self.count, self.nbytes = self._starts[-1], sum(part.nbytes for part in parts)

    def divided(self, size: int) -> Iterator[Chunk]:
        size = max(1, size * sum(part.nbytes for part in self.parts) // self.nbytes)
        return _joined((piece for part in self.parts for piece in part.divided(size)), size)

    def columns(self) -> dict[Hashable, Callable[[], list[Column]]]:
        each = [part.columns() for part in self.parts]
        return {name: partial(_made, [makers[name] for makers in each]) for name in each[0]}

    def _part_of(self, mark: int) -> int:
        return bisect_right(self._starts, mark) - 1

    def records(self, selection: Sequence[int] | None = None) -> Iterator[tuple[int, Any]]:
        if selection is None:
            marked = chain.from_iterable(part.records() for part in self.parts)
            return enumerate(map(itemgetter(1), marked))
        return self._selected(selection)

    def _selected(self, selection: Sequence[int]) -> Iterator[tuple[int, Any]]:
        for at, marks in groupby(selection, self._part_of):
            start = self._starts[at]
            for mark, record in self.parts[at].records([mark - start for mark in marks]):
                yield start + mark, record

    def place(self, mark: int) -> str:
        at = self._part_of(mark)
        return self.parts[at].place(mark - self._starts[at])


def _made(makers: list[Callable[[], list[Column]]]) -> list[Column]:
    return [part for make in makers for part in make()]


def _joined(chunks: Iterable[Chunk], size: int) -> Iterator[Chunk]:
    """Neighbours on the host, as far as they have one type and fit ``size`` together."""
    parts: list[CountedChunk] = []
    held = 0
    for chunk in chunks:
        assert isinstance(chunk, CountedChunk)
        if parts and not (held + chunk.nbytes <= size and _are_alike(parts[0], chunk)):
            yield _as_one(parts)
            parts, held = [], 0
        parts.append(chunk)
        held += chunk.nbytes
    if parts:
        yield _as_one(parts)


def _are_alike(one: CountedChunk, other: CountedChunk) -> bool:
    return one.is_on_host and other.is_on_host and one.record_type == other.record_type


def _as_one(parts: list[CountedChunk]) -> CountedChunk:
    return parts[0] if len(parts) == 1 else Joined(parts)


@dataclass(frozen=True, eq=False)
class Several(Source):
    """Consecutive sources of CountedChunks, which fit the host's memory together."""

    sources: Sequence[Source]

    @property
    def gpu(self) -> int | None:
        return self.sources[0].gpu

    def usual_type(self) -> Type | str | None:
        return next(filter(None, (source.usual_type() for source in self.sources)), None)

    def chunks(self, size: int) -> Iterator[Chunk]:
        started = [source.started() for source in self.sources]
        return _joined((chunk for source in started for chunk in source.chunks(size)), size)

"""Inputs that many jobs read. ``engines/cached.py`` keeps them on a GPU."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dask_gpumr.compiler.types import Type
from dask_gpumr.sources.arrays import ArraySource, is_on_gpu
from dask_gpumr.sources.base import Chunk, Source


class Hoard:
    """Consecutive sources that can be read again. What a GPU has of them goes when this does."""

    def __init__(self, token: str, sources: list[Source]) -> None:
        self.token = token  # The same for all of one collection's.
        self.sources = sources
        #: What this process has found out about them.
        self.derived: dict[Any, Any] = {}
        self.gpu: int | None = None  # That last had them.

    def __reduce__(self) -> tuple[Any, ...]:
        return Hoard, (self.token, self.sources)

    def __sizeof__(self) -> int:
        return sum(map(sys.getsizeof, self.sources))

    def source(self, index: int, projection: Any = None) -> Source:
        return self.sources[index].projected(projection)


@dataclass(frozen=True)
class CachedSource(Source):
    hoard: Hoard
    projection: Any = None  # As `Source.projected` takes it.

    def source(self, index: int) -> Source:
        key = index, self.projection
        if key not in self.hoard.derived:
            self.hoard.derived[key] = self.hoard.source(*key)
        return self.hoard.derived[key]  # type: ignore[no-any-return]

    @property
    def gpu(self) -> int | None:
        return self.hoard.gpu if self.is_on_host else self.hoard.sources[0].gpu

    @property
    def is_on_host(self) -> bool:
        first = self.hoard.sources[0]
        return not (isinstance(first, ArraySource) and any(map(is_on_gpu, first.arrays)))

    def chunks(self, size: int) -> Iterator[Chunk]:
        for index in range(len(self.hoard.sources)):
            yield from self.source(index).chunks(size)

    def usual_type(self) -> Type | str | None:
        return self.source(0).usual_type()

    def verify(self) -> None:
        for source in self.hoard.sources:
            source.verify()

"""What every source gives the driver."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from dask_gpumr.compiler.types import Type
from dask_gpumr.sources.buffers import Column, laid_out

_CPYTHON_CHUNK_BYTES = 1 << 22


class Chunk(ABC):
    """Records that are mapped together."""

    #: The type of the records, or a text that says why compiled code cannot take them.
    record_type: Type | str
    nbytes: int  # As `Source.chunks` counts them.

    @abstractmethod
    def divided(self, size: int) -> Iterator[Chunk]:
        """The same records in chunks of about ``size`` bytes."""

    @abstractmethod
    def buffers(self) -> Sequence[Any]:
        """What the reader needs on the device: Readables, NumPy or CuPy arrays, or None."""

    @abstractmethod
    def records(self, selection: Sequence[Any] | None = None) -> Iterator[tuple[int, Any]]:
        """The selected records or all, in order, each after a mark that `place` understands."""

    @abstractmethod
    def place(self, mark: int) -> str:
        """Where a record is in the user's input."""


class CountedChunk(Chunk):
    """A chunk that knows how many records it has. They are selected and marked by index."""

    count: int
    #: The class of ``cuda/kernels/readers.cuh`` that reads the buffers.
    reader: str
    is_on_host = True

    @abstractmethod
    def columns(self) -> dict[Hashable, Callable[[], list[Column]]]:
        """How to make the parts of each, by a name that it has under any projection."""

    def buffers(self) -> Sequence[Any]:
        buffers = [buffer.data for make in self.columns().values() for buffer in laid_out(make())]
        # An estimate may have missed long strings.
        self.nbytes = max(self.nbytes, sum(b.nbytes for b in buffers if b is not None))
        return buffers

    def within(self, source: Source) -> CountedChunk:
        """The same records of its source, once that is `Source.projected`."""
        return self


class Source(ABC):
    """One task's share of the input."""

    @property
    def gpu(self) -> int | None:
        """The index of the GPU that holds the records already."""
        return None

    @property
    def is_compressed(self) -> bool:
        """Whether reading it keeps a core busy."""
        return False

    @abstractmethod
    def chunks(self, size: int) -> Iterator[Chunk]:
        """Chunks of about ``size`` bytes, in order."""

    @abstractmethod
    def usual_type(self) -> Type | str | None:
        """The record type that most chunks will have, or None if only reading can tell."""

    def started(self) -> Source:
        """The same, which may be reading already."""
        return self

    def bag_items(self) -> Iterator[Any]:
        """The records alone, as a Bag holds them."""
        for chunk in self.chunks(_CPYTHON_CHUNK_BYTES):
            yield from map(itemgetter(1), chunk.records())

    def projected(self, projection: Any) -> Source:
        """With only some of a DataFrame's columns."""
        return self

    def verify(self) -> None:  # noqa: B027
        """Raise if what was read may not have been the input that the job was given."""

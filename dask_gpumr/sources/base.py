"""What every source gives the driver."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.compiler.types import Type


class Readable(ABC):
    """Bytes that several threads can read in pieces, straight to where they are needed."""

    nbytes: int

    @abstractmethod
    def read_into(self, target: NDArray[np.uint8], start: int) -> None: ...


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
        """What the reader needs on the device: Readables, NumPy arrays or CuPy arrays."""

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


class Source(ABC):
    """One task's share of the input."""

    @property
    def gpu(self) -> int | None:
        """The index of the GPU that holds the records already."""
        return None

    @abstractmethod
    def chunks(self, size: int) -> Iterator[Chunk]:
        """Chunks of about ``size`` bytes, in order."""

    @abstractmethod
    def usual_type(self) -> Type | str | None:
        """The record type that most chunks will have, or None if only reading can tell."""

    def verify(self) -> None:  # noqa: B027
        """Raise if what was read may not have been the input that the job was given."""

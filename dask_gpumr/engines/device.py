"""What the kernel chain needs from the hardware that it runs on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

#: A C-contiguous array in a device's memory: CuPy's on a GPU, NumPy's on the host. The chain only
#: slices it along axis 0, views it and reads its shape, so it never runs one of CuPy's own kernels.
Array: TypeAlias = Any


class Module(Protocol):
    """Compiled kernels. An argument is an integer, an Array (its address) or None (null)."""

    def each(self, kernel: str, count: int, *arguments: Array | int | None) -> None:
        """Run a kernel that loops over ``each(count)``."""


class Memory(ABC):
    """A device's memory and compiler. A thread's operations happen in the order of its calls."""

    @abstractmethod
    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array:
        """Uninitialised memory. It is readable up to the next multiple of 8 bytes."""

    @abstractmethod
    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> Array: ...

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> Array: ...

    @abstractmethod
    def download(self, array: Array) -> NDArray[Any]:
        """The contents, once all earlier operations of this thread are done."""

    @abstractmethod
    def copy(self, target: Array, source: Array) -> None: ...

    @abstractmethod
    def address(self, array: Array) -> int: ...

    @abstractmethod
    def module(self, source: str, cache_dir: Path) -> Module: ...

    def words(self, arguments: Iterable[Array | int | None]) -> list[int]:
        """Kernel arguments as the integers that are passed."""
        return [
            0 if item is None else item if isinstance(item, int) else self.address(item)
            for item in arguments
        ]

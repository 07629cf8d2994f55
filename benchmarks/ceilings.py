"""What the hardware can do, measured without the package."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import timed

_THREADS = 16
_PIECE = 8 << 20


@cache
def _slots() -> list[tuple[Any, ...]]:
    import cupy
    import cupyx

    return [
        (cupy.cuda.Stream(True), cupyx.empty_pinned(_PIECE, "u1"), cupy.empty(_PIECE, "u1"))
        for _ in range(2 * _THREADS)
    ]


def _feed_seconds(pieces: Sequence[Any], read: Callable[[Any, np.ndarray], int]) -> float:
    def feed(thread: int) -> None:
        slots = _slots()[2 * thread : 2 * thread + 2]
        for turn, piece in enumerate(pieces[thread::_THREADS]):
            stream, pinned, target = slots[turn % 2]
            stream.synchronize()
            target.data.copy_from_host_async(pinned.ctypes.data, read(piece, pinned), stream)
        for stream, *_ in slots:
            stream.synchronize()

    _slots()
    with ThreadPoolExecutor(_THREADS) as pool:
        return timed(lambda: list(pool.map(feed, range(_THREADS))), repeats=3)[0]


def file_feed_seconds(paths: Sequence[Path]) -> float:
    """To bring files from the page cache to the GPU, and do nothing with them."""

    def read(piece: tuple[Path, int], pinned: np.ndarray) -> int:
        file = os.open(piece[0], os.O_RDONLY)
        try:
            return os.preadv(file, [pinned], piece[1])
        finally:
            os.close(file)

    pieces = [(path, at) for path in paths for at in range(0, path.stat().st_size, _PIECE)]
    return _feed_seconds(pieces, read)


def array_feed_seconds(arrays: Sequence[np.ndarray]) -> float:
    def read(piece: np.ndarray, pinned: np.ndarray) -> int:
        pinned[: len(piece)] = piece
        return len(piece)

    flat = [array.view("u1") for array in arrays]
    return _feed_seconds(
        [a[at : at + _PIECE] for a in flat for at in range(0, len(a), _PIECE)], read
    )

"""The method that all benchmarks share."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any


def timed(run: Callable[[], Any], repeats: int, warm_up: bool = True) -> tuple[float, Any]:
    """The median seconds of ``run``, and its last answer."""
    times = []
    for _ in range(warm_up + repeats):
        answer = None  # So that it is not freed while the clock runs.
        start = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_up:]), answer


def timed_on_gpu(run: Callable[[], Any], repeats: int = 9) -> tuple[float, Any]:
    """By the host's clock, until the GPU is idle."""
    import cupy

    def finished() -> Any:
        answer = run()
        cupy.cuda.Device().synchronize()
        return answer

    return timed(finished, repeats)


def print_table(rows: Iterable[dict[str, str]]) -> None:
    """In Markdown, each row as soon as it is measured."""
    for index, row in enumerate(rows):
        heading = [] if index else [row.keys(), ["---"] * len(row)]
        for cells in (*heading, row.values()):
            print(f"| {' | '.join(cells)} |", flush=True)
    print()


def check_pairs(found: Collection[tuple[Any, Any]], expected: Iterable[tuple[Any, Any]]) -> None:
    """Against plain Dask's, whose float sums are not exact."""
    wanted = dict(expected)
    assert len(found) == len(wanted), "the keys differ"
    for key, value in found:
        assert _is_close(value, wanted[key]), key


def _is_close(found: Any, wanted: Any) -> bool:
    if isinstance(found, tuple):
        return len(found) == len(wanted) and all(map(_is_close, found, wanted))
    return bool(found == wanted or math.isclose(found, wanted, abs_tol=1e-9))

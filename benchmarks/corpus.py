"""Time the jobs of tests/corpus on large inputs, beside plain dask.bag on all cores.

    python -m benchmarks.corpus [--size 64MB] [NAME...]

Between them the jobs use each feature of the compiled subset. Each input is 2,000 generated lines,
repeated. Plain Dask gets a pool of processes that is already running, and reduces each partition
in a dict. Both sides are timed up to a list of Python pairs.
"""

from __future__ import annotations

import argparse
import functools
import multiprocessing
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

import dask_gpumr as mr
from benchmarks.timing import check_pairs, print_table, timed
from tests.corpus import JOBS, inputs
from tests.reference import pairs_of

_DISTINCT_LINES = 2000
_LEFT_OUT = "pyspark-adjacency_lists", "pyspark-pagerank_step"  # One joins lists, one cannot grow.
Pairs = list[tuple[Any, Any]]


def _total(values: list[Any]) -> Any:
    is_row = isinstance(values[0], tuple | list)
    return tuple(map(sum, zip(*values, strict=True))) if is_row else sum(values)


def _mean(parts: list[Any]) -> Any:
    total, count = _total([part[0] for part in parts]), sum(part[1] for part in parts)
    return tuple(field / count for field in total) if isinstance(total, tuple) else total / count


#: For each named reducer: what reduces a partition's values, and what reduces the partitions.
_STEPS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "sum": (_total, _total),
    "count": (len, sum),
    "min": (min, min),
    "max": (max, max),
    "mean": (lambda values: (_total(values), len(values)), _mean),
}


def _reduced(reducer: Any, step: int, values: list[Any]) -> Any:
    if isinstance(reducer, tuple):
        columns = zip(*values, strict=True) if step else [values] * len(reducer)
        return tuple(_reduced(r, step, [*part]) for r, part in zip(reducer, columns, strict=True))
    return _STEPS[reducer][step](values) if reducer in _STEPS else functools.reduce(reducer, values)


def _grouped(reducer: Any, step: int, pairs: Iterable[tuple[Any, Any]]) -> Pairs:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return [(key, _reduced(reducer, step, values)) for key, values in groups.items()]


def plain(bag: Any, mapper: Any, reducer: Any) -> Pairs:
    parts = bag.map_partitions(lambda records: _grouped(reducer, 0, pairs_of(records, mapper)))
    return _grouped(reducer, 1, parts.compute(chunksize=1))


def enlarged(name: str, folder: Path, size: int, seed: int) -> tuple[Any, Any, Any]:
    """A job whose main input is a file for each core."""

    def save(path: Path, head: list[str], rows: Callable[..., list[str]], lines: int | None) -> str:
        if lines:  # A side table.
            return small(path, head, rows, lines)
        block = "".join(f"{row}\n" for row in rows(_DISTINCT_LINES, seed)).encode()
        body = "".join(f"{row}\n" for row in head).encode()
        body += block * max(1, size // CPU_COUNT // len(block))
        for part in range(CPU_COUNT):
            Path(f"{path}.{part:03}").write_bytes(body)
        return f"{path}.*"

    small = inputs.save
    folder.mkdir()
    with mock.patch.object(inputs, "save", save):
        return JOBS[name](folder)  # type: ignore[no-any-return]


def _folds(reducer: Any) -> bool:
    """The others keep every value, and measure the making of Python objects."""
    parts = reducer if isinstance(reducer, tuple) else (reducer,)
    return callable(reducer) or all(part in _STEPS for part in parts)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the jobs' names; by default all")
    parser.add_argument("--size", type=parse_bytes, default=4 * 10**6 * CPU_COUNT)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer-repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", mr.FallbackWarning)
    names = [name for name in JOBS if any(part in name for part in options.names or [""])]

    def ours(bag: Any, mapper: Any, reducer: Any) -> Any:
        result = mr.map_reduce(bag, mapper, reducer)
        return dask.compute(result, result.stats())

    def measure(name: str, job: tuple[Any, Any, Any]) -> Iterator[dict[str, str]]:
        size = sum(path.stat().st_size for path in (folder / name).iterdir())
        seconds, (found, stats) = timed(lambda: ours(*job), 3, warm_up=False)
        with dask.config.set(scheduler="processes", pool=pool):
            peer, expected = timed(lambda: plain(*job), options.peer_repeats, warm_up=False)
        check_pairs(found, expected)
        yield {
            "Job": name,
            "MB": f"{size / 1e6:.0f}",
            "Replayed": f"{stats['replayed'] / stats['records']:.1%}",
            "ms": f"{1000 * seconds:.0f}",
            "dask.bag, ms": f"{1000 * peer:.0f}",
            "Ratio": f"{peer / seconds:.1f}",
        }

    spawning = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as root, ProcessPoolExecutor(CPU_COUNT, spawning) as pool:
        folder = Path(root)
        started = [pool.submit(_total, [0]) for _ in range(CPU_COUNT)]
        jobs = {name: enlarged(name, folder / name, options.size, options.seed) for name in names}
        jobs = {name: job for name, job in jobs.items() if _folds(job[2]) and name not in _LEFT_OUT}
        with ThreadPoolExecutor(CPU_COUNT) as compilers:
            list(compilers.map(lambda job: ours(*job), jobs.values()))
        assert not any(future.result() for future in started)
        print_table(row for name, job in jobs.items() for row in measure(name, job))


if __name__ == "__main__":
    main()

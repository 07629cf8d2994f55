"""Time the jobs that need no GPU beside plain dask.bag, and check the answers.

    python -m benchmarks.python_paths

Each workload runs three ways: with a mapper that falls back, with Python upstream of a compiled
mapper, and wholly on the cpu engine. "Cold" includes starting our helper processes, which plain
dask.bag does at every compute. Both sides have warm imports, page cache and compile cache.
"""

from __future__ import annotations

import argparse
import os
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask.bag as db
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from benchmarks.mappers import count_words, read_station, same

Mapper = Callable[[Any], Any]


def count_words_in_cpython(line: str) -> Iterator[tuple[str, int]]:
    if not line:
        print("never happens, but cannot be compiled")
    for word in line.lower().split():
        yield word, 1


def read_station_in_cpython(line: str) -> tuple[str, float]:
    if not line:
        print("never happens, but cannot be compiled")
    name, degrees = line.split(";")
    return name, float(degrees)


def tidy(line: str) -> str:
    if not line:
        print("never happens, but cannot be compiled")
    return " ".join(line.split())


def plain_words(lines: db.Bag) -> Any:
    """Faster than anything that calls the mapper: no Python code runs for a word."""
    return lines.map(str.lower).map(str.split).flatten().frequencies()


def plain_stations(pairs: db.Bag) -> Any:
    """Written by hand, this is much faster than foldby."""
    return pairs.reduction(_summarise, _merge_summaries, split_every=False)


def _summarise(pairs: Iterable[tuple[str, float]]) -> list[Any]:
    groups = defaultdict(list)
    for name, degrees in pairs:
        groups[name].append(degrees)
    return [(name, (min(all_), sum(all_), len(all_), max(all_))) for name, all_ in groups.items()]


def _merge_summaries(parts: Iterable[list[Any]]) -> list[Any]:
    groups = defaultdict(list)
    for part in parts:
        for name, summary in part:
            groups[name].append(summary)
    columns = ((name, zip(*rows, strict=True)) for name, rows in groups.items())
    return [(name, (min(a), sum(b) / sum(c), max(d))) for name, (a, b, c, d) in columns]


@dataclass(frozen=True)
class Way:
    mapper: Mapper
    plain: Callable[[db.Bag], Any]  # Of the records that the mapper takes.
    upstream: Mapper | None = None
    engine: str | None = None


def _mapped_stations(lines: db.Bag) -> Any:
    return plain_stations(lines.map(read_station))


WORKLOADS: dict[str, tuple[Any, dict[str, Way]]] = {
    "words": (
        "sum",
        {
            "mapper falls back": Way(count_words_in_cpython, plain_words),
            "Python upstream": Way(count_words, plain_words, tidy),
            "cpu engine": Way(count_words, plain_words, engine="cpu"),
        },
    ),
    "stations": (
        ("min", "mean", "max"),
        {
            "mapper falls back": Way(read_station_in_cpython, _mapped_stations),
            "Python upstream": Way(same, plain_stations, read_station_in_cpython),
            "cpu engine": Way(read_station, _mapped_stations, engine="cpu"),
        },
    ),
}
BYTES_PER_CORE = {"words": 2 * 10**6, "stations": 12 * 10**6}


def main(arguments: list[str] | None = None) -> None:
    # Plain Dask's processes import this module, and should not pay for these.
    import dask_gpumr as mr
    from benchmarks import texts
    from benchmarks.timing import check_pairs, print_table, timed

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=parse_bytes, help="by default, some MB for each core")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", mr.FallbackWarning)

    def records(way: Way, paths: list[Path]) -> db.Bag:
        lines = db.read_text(list(map(str, paths)))
        return lines.map(way.upstream) if way.upstream else lines

    def plain(way: Way, paths: list[Path]) -> Any:
        # By default Dask hands out six tasks at a time, which leaves most cores idle.
        return way.plain(records(way, paths)).compute(chunksize=1)

    def ours(way: Way, reducer: Any, paths: list[Path], is_cold: bool = False) -> Any:
        if is_cold:  # Helper processes are not reused once the environment has changed.
            os.environ["BENCHMARK_RUN"] = os.urandom(8).hex()
        return mr.map_reduce(records(way, paths), way.mapper, reducer, engine=way.engine).compute()

    def seconds(run: Callable[[], Any]) -> tuple[float, Any]:
        return timed(run, options.repeats, warm_up=False)

    def measure(name: str) -> Iterator[dict[str, str]]:
        reducer, ways = WORKLOADS[name]
        size = options.size or CPU_COUNT * BYTES_PER_CORE[name]
        with tempfile.TemporaryDirectory() as folder:
            blocks = getattr(texts, name)(options.seed)
            paths = texts.write(blocks, options.seed, size, Path(folder), CPU_COUNT)
            baselines: dict[Any, tuple[float, Any]] = {}
            for label, way in ways.items():
                if (job := (way.plain, way.upstream)) not in baselines:
                    baselines[job] = seconds(partial(plain, way, paths))
                peer, expected = baselines[job]
                if label != "mapper falls back":
                    ours(way, reducer, paths)
                cold, first = seconds(partial(ours, way, reducer, paths, is_cold=True))
                warm, second = seconds(partial(ours, way, reducer, paths))
                check_pairs(first, expected)
                check_pairs(second, expected)
                yield {
                    "Workload": name,
                    "MB": f"{size / 1e6:.0f}",
                    "Way": label,
                    "dask.bag, s": f"{peer:.2f}",
                    "Cold, s": f"{cold:.2f}",
                    "Warm, s": f"{warm:.2f}",
                    "Cold ratio": f"{peer / cold:.2f}",
                    "Warm ratio": f"{peer / warm:.2f}",
                }

    print_table(row for name in WORKLOADS for row in measure(name))


if __name__ == "__main__":
    main()

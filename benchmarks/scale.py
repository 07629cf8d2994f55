"""Time jobs beyond the GPU's memory, under a limit and on two workers, and check the answers.

    python -m benchmarks.scale large spill limit workers

The clock runs from the call to an Arrow table on the host. Text is in the page cache, and a longer
input lists one file several times.
"""

from __future__ import annotations

import argparse
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.utils import parse_bytes
from distributed import Client

import dask_gpumr as mr
from benchmarks import text, texts
from benchmarks.mappers import same
from benchmarks.timing import print_table, timed

Row = dict[str, str]
_ODD = np.uint64(0x9E3779B97F4A7C15)  # Multiplying by it spreads numbers, and keeps them distinct.


class Text:
    """A workload's file, and DuckDB's answer for it."""

    def __init__(self, name: str, options: argparse.Namespace, folder: str) -> None:
        self.name, self.workload = name, text.WORKLOADS[name]
        (Path(folder) / name).mkdir()
        blocks = self.workload.blocks(options.seed)
        self.paths = texts.write(blocks, options.seed, options.size, Path(folder) / name, 1)
        self.gigabytes = self.paths[0].stat().st_size / 1e9
        self._expected = text.by_duckdb(self.workload, self.paths)

    def job(self, copies: int) -> Any:
        lines = mr.read_text(self.paths * copies)
        return mr.map_reduce(lines, self.workload.mapper, self.workload.reducer, strict=True)

    def check(self, copies: int, found: pa.Table) -> None:
        """Counts grow with the copies, and extremes and means stay."""
        expected = self._expected
        if pa.types.is_integer(expected[1].type):
            expected = expected.set_column(1, "count", pc.multiply(expected[1], copies))
        text.check(found, expected)

    def seconds(self, copies: int, repeats: int) -> float:
        seconds, found = timed(lambda: self.job(copies).to_arrow(), repeats)
        self.check(copies, found)
        return seconds


def peak(job: Callable[[], Any]) -> str:
    return f"{job().stats().compute()['peak_device_bytes'] / 1e6:,.0f}"


def large(files: Callable[[str], Text], options: argparse.Namespace) -> Iterator[Row]:
    """Once each, with default settings."""
    words, keys = files("words"), options.large // 10_000
    copies, rounds = int(options.large / 1e9 / words.gigabytes) + 1, options.large // 8 // keys + 1

    def check_sums(found: pa.Table) -> None:
        np.testing.assert_array_equal(np.sort(found["key"]), np.arange(keys))
        offset = keys * rounds * (rounds - 1) // 2
        np.testing.assert_array_equal(found["value"], found["key"].to_numpy() * rounds + offset)

    numbers = da.arange(keys * rounds, chunks=options.size // 128)
    for name, gigabytes, job, check in [
        (
            "words",
            copies * words.gigabytes,
            partial(words.job, copies),
            partial(words.check, copies),
        ),
        (
            f"sums of {keys:,} keys",
            numbers.nbytes / 1e9,
            lambda: numbers.map_reduce_gpu(lambda n: (n % keys, n), strict=True),
            check_sums,
        ),
    ]:
        seconds, result = timed(lambda job=job: job().persist(), 1, warm_up=False)
        check(result.to_arrow())
        yield {
            "Job": name,
            "GB": f"{gigabytes:.0f}",
            "s": f"{seconds:.1f}",
            "GB/s": f"{gigabytes / seconds:.1f}",
            "Peak, MB": peak(lambda result=result: result),
        }


def spill(files: Callable[[str], Text], options: argparse.Namespace) -> Iterator[Row]:
    """Each key comes twice, far apart. Its state has 24 bytes."""
    count = options.size // 16
    numbers = np.tile(np.arange(options.seed, options.seed + count), 2)
    arrays = (numbers.view(np.uint64) * _ODD).view(np.int64), numbers
    job = partial(mr.map_reduce, arrays, same, strict=True)
    times = []
    for limit in None, 24 * count // 8:
        with dask.config.set({"gpumr.memory-limit": limit}):
            seconds, found = timed(lambda: job().to_arrow(), options.repeats)
            used = peak(job)
        halves = found["value"].to_numpy() // 2
        np.testing.assert_array_equal(found["key"], (halves.view(np.uint64) * _ODD).view(np.int64))
        np.testing.assert_array_equal(np.sort(found["value"]), 2 * numbers[:count])
        times.append(seconds)
        yield {
            "State, MB": f"{24 * count / 1e6:,.0f}",
            "Limit, MB": f"{limit / 1e6:,.0f}" if limit else "none",
            "s": f"{seconds:.2f}",
            "Share of the speed": f"{times[0] / seconds:.0%}",
            "Peak, MB": used,
        }


def limit(files: Callable[[str], Text], options: argparse.Namespace) -> Iterator[Row]:
    words = files("words")
    for copies in 1, 10:
        unlimited = words.seconds(copies, options.repeats)
        with dask.config.set({"gpumr.memory-limit": "512MB"}):
            limited, used = words.seconds(copies, options.repeats), peak(partial(words.job, copies))
        yield {
            "GB": f"{copies * words.gigabytes:.0f}",
            "No limit, s": f"{unlimited:.3f}",
            "512 MB, s": f"{limited:.3f}",
            "Share of the speed": f"{unlimited / limited:.0%}",
            "Peak, MB": used,
        }


def workers(files: Callable[[str], Text], options: argparse.Namespace) -> Iterator[Row]:
    cases = [(files(name), copies) for name in ("words", "stations") for copies in (1, 10)]
    alone = [file.seconds(copies, options.repeats) for file, copies in cases]
    patience = dask.config.set(
        {
            # For this long, a worker tries to reach one that has died.
            "distributed.comm.timeouts.connect": "2s",
            # This long after a death, the cluster closes a worker for good if it is down again.
            "distributed.deploy.lost-worker-timeout": "1h",
        }
    )
    with patience, mr.LocalGPUCluster([0, 0]) as cluster, Client(cluster) as client:
        for (file, copies), seconds in zip(cases, alone, strict=True):
            shared = file.seconds(copies, options.repeats)
            with killing_a_worker(client, after=shared / 2):
                killed, found = timed(
                    partial(lambda f, c: f.job(c).to_arrow(), file, copies), 1, False
                )
            file.check(copies, found)
            yield {
                "Workload": file.name,
                "GB": f"{copies * file.gigabytes:.0f}",
                "One process, s": f"{seconds:.3f}",
                "Two workers, s": f"{shared:.3f}",
                "Share of the speed": f"{seconds / shared:.0%}",
                "With a kill, s": f"{killed:.2f}",
            }


@contextmanager
def killing_a_worker(client: Client, after: float) -> Iterator[None]:
    victim = min(client.run(os.getpid).values())
    timer = threading.Timer(after, os.kill, [victim, signal.SIGKILL])
    timer.start()
    yield
    timer.join()
    client.wait_for_workers(2)


TABLES = {table.__name__: table for table in (large, spill, limit, workers)}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--size", type=parse_bytes, default=4 * 10**9)
    parser.add_argument("--large", type=parse_bytes, default=200 * 10**9)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        files = cache(lambda name: Text(name, options, folder))
        for name in options.tables:
            print_table(TABLES[name](files, options))


if __name__ == "__main__":
    main()

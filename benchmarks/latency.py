"""Time what small jobs wait for: compiling, a warm job, and a new process.

    python -m benchmarks.latency --engine cuda

Each figure of a new process starts after its imports and, on a GPU, after it has a context.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import dask.bag as db

import dask_gpumr as mr
from benchmarks import texts
from benchmarks.mappers import count_words
from benchmarks.timing import print_table, timed


def mean_lengths(line: str) -> list[tuple[tuple[str, bool], float]]:
    return [((word[:2], word.endswith("s")), len(word) / 2) for word in line.split()]


def one_process(path: str, engine: str) -> dict[str, float]:
    if engine == "cuda":
        import cupy

        cupy.cuda.runtime.free(0)

    def job(mapper: object, reducer: str) -> object:
        return mr.map_reduce(db.read_text(path), mapper, reducer, engine=engine).to_arrow()

    return {
        "first": timed(partial(job, count_words, "sum"), 1, warm_up=False)[0],
        "warm": timed(partial(job, count_words, "sum"), 21)[0],
        "another": timed(partial(job, mean_lengths, "mean"), 1, warm_up=False)[0],
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="cuda")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.child:
        print(json.dumps(one_process(options.child, options.engine)))
        return

    with tempfile.TemporaryDirectory() as folder:
        (path,) = texts.write(texts.words(options.seed), options.seed, 10**6, Path(folder))

        def child(cache: int) -> dict[str, float]:
            command = [sys.executable, "-m", "benchmarks.latency", "--engine", options.engine]
            environment = os.environ | {
                "DASK_GPUMR__CACHE_DIR": f"{folder}/cache-{cache}",
                "CUDA_CACHE_DISABLE": "1",  # NVRTC has a cache of its own.
            }
            return json.loads(subprocess.check_output([*command, "--child", path], env=environment))

        empty, full = ([child(cache) for cache in range(3)] for _ in range(2))
    figures = {
        "A new process, empty compile cache": [run["first"] for run in empty],
        "A new process, full compile cache": [run["first"] for run in full],
        "A new mapper, key type and reducer": [run["another"] for run in empty],
        "The same job again": [run["warm"] for run in full],
    }
    print_table(
        {"A 1 MB job": name, "ms": f"{statistics.median(seconds) * 1e3:.0f}"}
        for name, seconds in figures.items()
    )


if __name__ == "__main__":
    main()

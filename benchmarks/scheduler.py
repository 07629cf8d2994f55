"""Time a real Dask scheduler on the graph of a job for 64 GPUs and 10 TB, with stand-in work.

    python -m benchmarks.scheduler

The graph is the planner's own, for a sparse file. Each task keeps its name and its inputs, and
returns at once. So this measures what scheduling costs, and neither GPUs nor a network.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from typing import Any
from unittest import mock

from dask.core import get_dependencies
from dask.utils import parse_bytes
from distributed import Client

import dask_gpumr as mr
from benchmarks.mappers import count_words
from benchmarks.timing import print_table, timed
from dask_gpumr.graph import surroundings

_THREADS, _WORKER_BYTES = 3, 256 * 10**9


def stand_in(*inputs: Any) -> None:
    return None


def measure(client: Client, path: str, split_out: int | None, gpus: int) -> dict[str, str]:
    def job() -> Any:
        return mr.read_text(path).map_reduce_gpu(count_words, engine="cuda", split_out=split_out)

    capacity = surroundings.Capacity(gpus * _THREADS, _WORKER_BYTES // 20, gpus)
    with mock.patch.object(surroundings, "capacity", return_value=capacity):
        planning, result = timed(job, 1, warm_up=False)
    real = dict(result.dask)
    graph = {key: (stand_in, *get_dependencies(real, key)) for key in real}
    before = client.run_on_scheduler(time.thread_time)
    seconds, _ = timed(lambda: client.get(graph, result.__dask_keys__()), 1, warm_up=False)
    return {
        "Map tasks": f"{sum(name.startswith('map-') for name, _ in graph):,}",
        "Partitions": f"{result.npartitions:,}",
        "All tasks": f"{len(graph):,}",
        "Planning, s": f"{planning:.2f}",
        "Scheduler's CPU, s": f"{client.run_on_scheduler(time.thread_time) - before:.1f}",
        "Wall, s": f"{seconds:.1f}",
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=parse_bytes, default=10**13)
    parser.add_argument("--gpus", type=int, default=64)
    parser.add_argument("--workers", type=int, default=8, help="processes that stand in for them")
    parser.add_argument("--seed", help="unused: nothing here is random")
    options = parser.parse_args(arguments)
    threads = options.gpus * _THREADS // options.workers
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.NamedTemporaryFile() as file,
        Client(n_workers=options.workers, threads_per_worker=threads, **loopback) as client,
    ):
        file.truncate(options.size)
        print_table(measure(client, file.name, count, options.gpus) for count in (1, None, 1000))


if __name__ == "__main__":
    main()

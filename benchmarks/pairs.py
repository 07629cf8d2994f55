"""Time the sum by key of 64-bit pairs, for each number of keys, and check the answers.

    python -m benchmarks.pairs --size 134217728 --keys 1 100 1e4 1e6 1e8 zipf --plot keys.png

Resident pairs go through mr.primitives, beside CUB and CuPy. Pairs on the host go from Dask arrays
to an Arrow table, beside the feed rate.
"""

from __future__ import annotations

import argparse
import math
from functools import partial
from typing import Any

import cupy
import dask.array as da
import numpy as np

import dask_gpumr as mr
from benchmarks.ceilings import array_feed_seconds
from benchmarks.mappers import same
from benchmarks.peers import cub
from benchmarks.timing import print_table, timed, timed_on_gpu
from dask_gpumr.primitives import radix_sort, reduce_by_key

SWEEP = [f"{digit}e{power}" for power in range(8) for digit in (1, 3)] + ["1e8", "zipf"]


def generate(size: int, keys: str, seed: int) -> tuple[Any, Any]:
    """Keys spread over the whole range, drawn evenly from ``keys`` or by Zipf(1) from 10**6."""
    rng = cupy.random.default_rng(seed)
    if keys == "zipf":
        harmonic = math.log(1e6 + 0.5) + np.euler_gamma
        ranks = cupy.exp(rng.random(size) * harmonic - np.euler_gamma) - 0.5
    else:
        ranks = rng.random(size) * float(keys)
    words = ranks.astype("uint64") + np.uint64(seed + 1)
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # One to one, as in SplitMix64.
        words = (words ^ words >> np.uint64(29)) * np.uint64(multiplier)
    return words.view("int64"), ((rng.random(size) - 0.5) * 2**36).astype("int64")


def with_cupy(keys: Any, values: Any) -> tuple[Any, Any]:
    order = cupy.argsort(keys)
    keys = keys[order]
    starts = cupy.flatnonzero(cupy.concatenate([cupy.ones(1, bool), keys[1:] != keys[:-1]]))
    return keys[starts], cupy.add.reduceat(values[order], starts)


def resident(keys: Any, values: Any) -> dict[str, float]:
    times, floats = {}, values * 0.1
    times["CUB"], expected = timed_on_gpu(cub.sum_by_key(keys, values), 5)
    times["CuPy"], _ = timed_on_gpu(partial(with_cupy, keys, values), 3)
    times["integers"], found = timed_on_gpu(partial(reduce_by_key, keys, values))
    assert all(map(cupy.array_equal, radix_sort(*found), expected))
    times["floats"], found = timed_on_gpu(partial(reduce_by_key, keys, floats))
    assert cupy.allclose(radix_sort(*found)[1], expected[1] * 0.1, rtol=1e-9, atol=1)
    return times


def from_host(keys: Any, values: Any) -> dict[str, str]:
    arrays = keys.get(), values.get()
    lazy = tuple(da.from_array(array, name=False) for array in arrays)
    seconds, table = timed(lambda: mr.map_reduce(lazy, same, engine="cuda").to_arrow(), 5)
    found = (cupy.asarray(column.to_numpy()) for column in table.columns)
    assert all(map(cupy.array_equal, radix_sort(*found), cub.sum_by_key(keys, values)()))
    feed, gigabytes = array_feed_seconds(arrays), 16e-9 * len(keys)
    return {
        "GB/s": f"{gigabytes / seconds:.1f}",
        "Feed rate": f"{gigabytes / feed:.1f}",
        "Share": f"{feed / seconds:.0%}",
    }


def plot(rows: dict[str, dict[str, float]], size: int, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    counts = [keys for keys in rows if keys != "zipf"]
    labels = {
        "CuPy": "CuPy: argsort, reduceat",
        "CUB": "CUB: sort, reduce by key",
        "floats": "dask_gpumr: exact float sums",
        "integers": "dask_gpumr: integer sums",
    }
    for name, label in labels.items():
        times = [rows[keys][name] * 1e3 for keys in counts]
        axes.loglog(list(map(float, counts)), times, marker="o", markersize=4, label=label)
    axes.set(xlabel="Keys drawn from", ylabel="ms", title=f"Sum by key of {size:,} resident pairs")
    axes.set_yticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2**27)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keys", nargs="*", default=SWEEP)
    parser.add_argument("--host-keys", nargs="*", default=["1e2", "1e4", "1e6"])
    parser.add_argument("--plot", help="a picture of the resident times")
    options = parser.parse_args(arguments)

    pairs = partial(generate, options.size, seed=options.seed)
    rows = {keys: resident(*pairs(keys)) for keys in options.keys}
    print_table(
        {"Keys": keys}
        | {f"{name}, ms": f"{seconds * 1e3:.2f}" for name, seconds in times.items()}
        | {"CUB / integers": f"{times['CUB'] / times['integers']:.1f}"}
        for keys, times in rows.items()
    )
    if options.plot:
        plot(rows, options.size, options.plot)
    print_table({"Keys": keys} | from_host(*pairs(keys)) for keys in options.host_keys)


if __name__ == "__main__":
    main()

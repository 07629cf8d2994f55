"""Time the radix sort and CUB's on the same resident arrays, and check that they agree.

python -m benchmarks.sort --size 134217728 --seed 0
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import cupy

from benchmarks.peers import cub
from benchmarks.timing import print_table, timed_on_gpu
from dask_gpumr.primitives import radix_sort


def cases(size: int, seed: int) -> Iterator[tuple[str, Any, Any]]:
    rng = cupy.random.default_rng(seed)

    def random(dtype: str) -> Any:
        words = size * cupy.dtype(dtype).itemsize // 4
        return rng.integers(2**32, size=words).astype("uint32").view(dtype)

    keys = random("uint32")
    yield "uint32, random", keys, None
    yield "uint32, below 2^16", keys >> 16, None
    yield "uint32, sorted", radix_sort(keys), None
    yield "uint32, descending", radix_sort(keys)[::-1].copy(), None
    yield "uint32 with uint32 values", keys, random("uint32")
    yield "uint64 with uint64 values", random("uint64"), random("uint64")


def measure(name: str, keys: Any, values: Any) -> dict[str, str]:
    ours, found = timed_on_gpu(partial(radix_sort, keys, values))
    peer, expected = timed_on_gpu(cub.sort(keys, values))
    assert all(map(cupy.array_equal, [found] if values is None else found, expected)), name
    times = {"ms": ours * 1e3, "CUB, ms": peer * 1e3, "Ratio": peer / ours}
    return {"Keys": name} | {label: f"{number:.2f}" for label, number in times.items()}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2**27)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    print_table(measure(*case) for case in cases(options.size, options.seed))


if __name__ == "__main__":
    main()

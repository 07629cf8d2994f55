"""Time the radix sort and CUB's on the same resident arrays, and check that they agree.

    python -m benchmarks.sort --size 134217728 --seed 0

Our time includes allocation from a warm pool; CUB is handed its buffers. Needs a GPU and nvcc.
"""

from __future__ import annotations

import argparse
import ctypes
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cupy

from dask_gpumr.engines import cache
from dask_gpumr.engines.cuda.runtime import CupyGpu
from dask_gpumr.engines.cuda.sort import Sorter
from dask_gpumr.engines.device import Array


@dataclass(frozen=True)
class Case:
    name: str
    keys: Array
    values: Array | None = None
    bits: int | None = None  # Told to both sorts. We then number the rows, and CUB reads numbers.


def cases(size: int, seed: int) -> Iterator[Case]:
    rng = cupy.random.default_rng(seed)

    def random(dtype: str) -> Array:
        words = size * cupy.dtype(dtype).itemsize // 4
        return rng.integers(2**32, size=words).astype("uint32").view(dtype)

    keys = random("uint32")
    yield Case("uint32 random", keys)
    yield Case("uint32 below 2^16", keys >> 16)
    yield Case("uint32 sorted", cupy.sort(keys))
    yield Case("uint32 descending", cupy.sort(keys)[::-1].copy())
    yield Case("uint32 + uint32", keys, random("uint32"))
    yield Case("uint64 + uint64", random("uint64"), random("uint64"))
    for bits in 7, 20, 27:
        yield Case(f"{bits} bits, numbered", keys >> 32 - bits, bits=bits)
    yield Case("20 bits, one key in half", (keys >> 12) * (keys & 1), bits=20)


def build_cub(directory: Path) -> Path:
    source, library = Path(__file__).parent / "peers" / "cub_sort.cu", directory / "cub_sort.so"
    flags = "-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC"
    subprocess.run(["nvcc", *flags, source, "-o", library], check=True)
    return library


def prepare_cub(library: ctypes.CDLL, case: Case) -> Callable[[], tuple[Array, Array]]:
    keys = case.keys
    values = cupy.arange(keys.size, dtype="uint32") if case.bits else case.values
    out = cupy.empty_like(keys), None if values is None else cupy.empty_like(values)
    scratch_bytes = ctypes.c_size_t()

    def sort(scratch: Array | None) -> tuple[Array, Array]:
        arrays = scratch, keys, out[0], values, out[1]
        words = [0 if array is None else array.data.ptr for array in arrays]
        words += keys.size, keys.itemsize, case.bits or 8 * keys.itemsize
        first, *rest = map(ctypes.c_size_t, (*words, cupy.cuda.get_current_stream().ptr))
        if error := library.cub_sort(first, ctypes.byref(scratch_bytes), *rest):
            raise RuntimeError(f"CUB failed with CUDA error {error}")
        return out

    sort(None)
    return partial(sort, cupy.empty(scratch_bytes.value, "uint8"))


def milliseconds(run: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        run()
        stop.record()
        stop.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, stop))
    return float(statistics.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2**27)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--cub", type=Path, help="peers/cub_sort.cu, already built as a library")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        library = ctypes.CDLL(str((options.cub or build_cub(Path(work))).resolve()))
    sort = Sorter(CupyGpu(), cache.default_directory())

    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    print(f"{name}, {options.size:,} keys, seed {options.seed}, median of {options.repeats}")
    print(f"{'':26}{'ours, ms':>10}{'CUB, ms':>10}{'ratio':>8}")
    for case in cases(options.size, options.seed):
        ours = partial(sort, case.keys, case.values, bits=case.bits, number=bool(case.bits))
        cub = prepare_cub(library, case)
        for found, expected in zip(ours(), cub(), strict=True):
            if expected is not None and not cupy.array_equal(found, expected):
                raise SystemExit(f"{case.name}: the answers differ")
        our_time, cub_time = (milliseconds(run, options.repeats) for run in (ours, cub))
        print(f"{case.name:26}{our_time:10.3f}{cub_time:10.3f}{cub_time / our_time:8.2f}")


if __name__ == "__main__":
    main()

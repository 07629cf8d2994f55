"""A job's own kernels, eager, on CuPy arrays. They use the current device, stream and allocator."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dask_gpumr import reducers, settings
from dask_gpumr.columns.objects import from_objects
from dask_gpumr.columns.table import Table
from dask_gpumr.compiler import capture
from dask_gpumr.compiler.types import FLOAT, TupleOf, Type
from dask_gpumr.engines import cache, driver
from dask_gpumr.engines.cuda.device import CudaDevice
from dask_gpumr.engines.cuda.shared import SharedGpu
from dask_gpumr.engines.job import Job, Program
from dask_gpumr.engines.lists import has_lists
from dask_gpumr.engines.select import Choice
from dask_gpumr.sources.arrays import ArraySource, is_on_gpu, record_type

__all__ = ["radix_sort", "reduce_by_key"]


def radix_sort(keys: Any, values: Any = None) -> Any:
    """Sort stably by key: ``keys[order], values[order]`` for NumPy's stable ``argsort(keys)``.

    Keys are integers or floats, and values have 1, 2, 4 or 8 bytes. Without values, the result is
    the sorted keys alone.
    """
    _check(keys, keys if values is None else values)
    device = _device()
    adopt = device.gpu.adopt
    found = device.sorter(adopt(keys), None if values is None else adopt(values))
    return found[0] if values is None else found


def reduce_by_key(keys: Any, values: Any, reducer: Any = "sum") -> tuple[Any, Any]:
    """Each distinct key, in no promised order, and the reduction of its values.

    The keys need not be sorted, and keep their dtype. The reducer is one that compiles, as for
    ``map_reduce``. Its results are exact and come as int64 or float64, and a tuple of reducers
    gives a tuple of arrays. A result that these cannot hold raises OverflowError.
    """
    import cupy

    _check(keys, values)
    # Compiled integers are signed, and any one-to-one view of the keys groups them alike.
    arrays = keys.view(np.int64) if keys.dtype == np.uint64 else keys, values
    job = _named_job(reducer) if isinstance(reducer, str) else _job(reducer)
    record = record_type(arrays, is_tuple=True)
    program = job.program(record)
    if not (isinstance(program, Program) and program.layout.fold) or has_lists(
        program.layout.results
    ):
        job.objection(record)
        raise TypeError(
            f"reduce_by_key needs a compiled reducer that gives numbers, not {reducer!r}"
        )

    device, kind = _device(), program.layout.results
    partial = driver.map_and_reduce(
        job, ArraySource(arrays, True, 0, 0), Choice(device), lambda *_: None
    )
    pieces = list(driver.finish(job, [partial], device, export=lambda _, table: table))
    parts = [piece.rows.T for piece in pieces if isinstance(piece, Table)]
    objects = [pair for piece in pieces if isinstance(piece, list) for pair in piece]
    if objects or not parts:
        parts.append(cupy.asarray(_as_columns(kind, objects)))
    columns = parts[0] if len(parts) == 1 else cupy.concatenate(parts, axis=1)
    distinct, results = _typed(kind, iter(columns))
    return (distinct.view if keys.itemsize == 8 else distinct.astype)(keys.dtype), results


def _check(keys: Any, values: Any) -> None:
    for array in keys, values:
        if not is_on_gpu(array):
            raise TypeError(f"primitives take CuPy arrays, not a {type(array).__name__}")
    if keys.ndim != 1 or values.shape != keys.shape:
        shapes = f"{keys.shape} and {values.shape}"
        raise ValueError(f"keys and values must have one axis and one length, not {shapes}")


def _device() -> CudaDevice:
    import cupy

    return _open(cupy.cuda.runtime.getDevice(), settings.cache_dir())


@functools.cache
def _open(index: int, cache_dir: Path | None) -> CudaDevice:
    from dask_gpumr.engines.cuda.runtime import CallersGpu

    return CudaDevice(SharedGpu(CallersGpu(index), lanes=1), cache.directory(cache_dir))


def _same(pair: Any) -> Any:
    return pair


def _job(reducer: Any) -> Job:
    return Job(capture(_same), reducers.resolve(reducer), "cuda", strict=True, cache_dir=None)


_named_job = functools.cache(_job)


def _as_columns(kind: Type, pairs: Any) -> Any:
    """The pairs that Python finished, as the words of a result."""
    array, fits = from_objects(kind, pairs)
    if not fits.all():
        key, result = pairs[int(fits.argmin())]
        raise OverflowError(
            f"the result for the key {key} is {result}, which its array cannot hold"
        )
    return Table.from_arrow(kind, array).rows.T


def _typed(kind: Type, columns: Iterator[Any]) -> Any:
    if isinstance(kind, TupleOf):
        return tuple(_typed(item, columns) for item in kind.items)
    return next(columns).view(np.float64 if kind == FLOAT else np.int64)

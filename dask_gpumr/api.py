"""A user's arguments to a job, and the job to a Bag."""

from __future__ import annotations

import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

from numpy.typing import NDArray

from dask_gpumr import reducers, settings
from dask_gpumr.compiler import capture
from dask_gpumr.compiler.freezing.broadcast import broadcast_of
from dask_gpumr.engines import arguments
from dask_gpumr.engines.job import Job
from dask_gpumr.engines.select import ENGINES, choose
from dask_gpumr.graph import notices, surroundings
from dask_gpumr.graph.inputs import as_input, joined
from dask_gpumr.graph.plan import plan
from dask_gpumr.graph.result import Result
from dask_gpumr.reducers.function import takes
from dask_gpumr.sources.arrays import is_on_gpu, is_plain_array


def map_reduce(
    collection: Any,
    mapper: Callable[[Any], Any],
    reducer: Any = "sum",
    *,
    engine: str | None = None,
    strict: bool = False,
    sort: bool = False,
    split_out: int | None = None,
) -> Result:
    """Map each record to pairs, and reduce the values of each key. The answer is CPython's.

    Parameters
    ----------
    collection
        A Dask Bag or DataFrame, a Dask, NumPy or CuPy array, or a tuple of arrays of one length.
    mapper
        Takes a record. Yields ``(key, value)`` pairs, or returns pairs, one pair or None.
    reducer
        ``"sum"``, ``"count"``, ``"min"``, ``"max"``, ``"mean"``, ``"var"``, ``"std"``,
        ``"median"``, ``"first"``, ``"last"``, ``"list"``, ``"set"``, ``"nunique"``, ``top(k)``, a
        tuple of reducers, ``per_field(...)``, an associative function of two values,
        ``per_group(f)``, or None for no grouping.
    engine
        ``"auto"``, ``"cuda"``, ``"cpu"`` or ``"python"``. By default the setting ``gpumr.engine``,
        or else ``"auto"``, with which each worker takes the fastest that it has.
    strict
        Raise NotCompilable for code that would otherwise run in CPython with a warning.
    sort
        Put the whole result in key order.
    split_out
        The number of partitions of the result. By default it follows from the input's size.

    Examples
    --------
    >>> import dask.bag as db
    >>> def words(line):
    ...     for word in line.lower().split():
    ...         yield word, 1
    >>> lines = db.from_sequence(["to be or", "not to be"])
    >>> lines.map_reduce_gpu(words, "sum", sort=True).compute()
    [('be', 2), ('not', 1), ('or', 1), ('to', 2)]
    """
    if not callable(mapper):
        raise TypeError(f"the mapper must be a function of one record, not {mapper!r}")
    if isinstance(mapper, FunctionType) and not vars(mapper) and takes(mapper, 1) is False:
        raise TypeError(
            f"the mapper {mapper.__name__} must take one argument, the record. Unpack a tuple "
            "inside it, as in `key, value = record`, and give any others by functools.partial."
        )
    engine = settings.engine() if engine is None else engine
    if engine not in ENGINES:
        raise ValueError(f"unknown engine {engine!r}: use one of {', '.join(ENGINES)}")
    if split_out is not None and (not hasattr(split_out, "__index__") or split_out < 1):
        raise ValueError(f"split_out must be a positive whole number, not {split_out!r}")

    resolved = None if reducer is None else reducers.resolve(reducer)
    job = Job(
        mapper=capture(mapper),
        reducer=resolved,
        engine=engine,
        strict=strict,
        cache_dir=settings.cache_dir(),
        memory_limit=settings.memory_limit(),
    )
    capacity = surroundings.capacity()
    source, job = as_input(collection, mapper, job, capacity)
    split_out = split_out and operator.index(split_out)
    source = joined(source, job, capacity, split_out)
    notices.expect(job)
    notices.Notice(job.id, job.objection(source.record_type)).deliver(stacklevel=2)
    return Result(*plan(job, source, capacity, sort, split_out), job, source)


def broadcast(array: Any) -> NDArray[Any]:
    """A read-only NumPy copy of a NumPy or CuPy array, for mappers to capture.

    Any other array is copied and uploaded for each job that captures it. This one goes to each
    worker and each GPU once, and stays there for as long as it is in use here.

    >>> import numpy as np
    >>> prices = broadcast(np.array([2.5, 4.0]))
    >>> map_reduce(np.array([0, 1, 0]), lambda item: ("total", prices[item])).compute()
    [('total', 9.0)]
    """
    if broadcast_of(array):
        return array  # type: ignore[no-any-return]
    if not is_plain_array(array):
        raise TypeError(
            f"broadcast takes a NumPy or CuPy array, not a {type(array).__name__}. "
            "A mapper can capture lists, sets and dicts as they are."
        )
    if array.dtype.hasobject:
        raise TypeError(f"the items of an array of dtype {array.dtype} cannot be made read-only")
    device = None
    if is_on_gpu(array) and not surroundings.client():
        device = choose(settings.engine(), settings.cache_dir(), settings.memory_limit()).device
    return arguments.broadcast(array, device).array(array.shape, array.dtype)

"""Reduces runs whose types a test chooses, where a job would infer them."""

import pickle

from dask_gpumr import reducers
from dask_gpumr.columns.objects import from_objects
from dask_gpumr.columns.pairs import Pairs
from dask_gpumr.compiler import capture
from dask_gpumr.engines import driver
from dask_gpumr.engines.buckets import Unreduced
from dask_gpumr.engines.job import Job
from dask_gpumr.engines.partial import Partial
from dask_gpumr.engines.steps import Steps
from dask_gpumr.engines.tables import Tables
from tests.mappers import same
from tests.reference import as_written, expected, typed


def in_columns(pairs, kind):
    array, fits = from_objects(kind, pairs)
    assert fits.all()
    return array


def reduce_parts(engine, reducer, parts):
    """Each part is the types of its keys and values, or None for Python, and its pairs."""
    job = Job(
        capture(same), reducers.resolve(as_written(reducer)), engine, strict=False, cache_dir=None
    )
    device = driver.engine_for(job).device
    steps, partials = Steps(job, device), []
    for types, pairs in parts:
        with steps.lane():
            if types:
                layout = job.layout(*types)
                table = Tables(device).from_arrow(layout.pairs, in_columns(pairs, layout.pairs))
                run = steps.start_table(layout, Unreduced(table))
            else:
                run = steps.start_objects(expected(pairs, same, "list"))
        partials.append(Partial([run]))
    partials[0] = pickle.loads(pickle.dumps(partials[0]))
    return Pairs(driver.finish(job, partials, device))


def check_parts(engine, reducer, parts):
    result = reduce_parts(engine, reducer, parts)
    want = expected([pair for _, pairs in parts for pair in pairs], same, reducer)
    assert len(result) == len(want)
    assert typed(dict(result)) == typed(want)
    return result


def is_columnar(result):
    return not any(isinstance(piece, list) for piece in result.pieces)

import inspect

import dask
import pytest

import dask_gpumr as mr
from tests import reference
from tests.corpus import JOBS

NOT_FUSED = {"bag-genres_by_decade"}  # It uses map_partitions.


@pytest.fixture
def reference_with_per_group(monkeypatch):
    """Teaches the reference `mr.per_group`, by noting the function that each one is made from."""
    made = []
    per_group, expected = mr.per_group, reference.expected

    def noting(function):
        made.append((per_group(function), function))
        return made[-1][0]

    def expected_per_group(records, mapper, reducer):
        function = next((function for known, function in made if known is reducer), None)
        if function is None:
            return expected(records, mapper, reducer)
        finish = list if inspect.isgeneratorfunction(function) else lambda value: value
        groups = expected(records, mapper, "list")
        return {key: finish(function(key, values)) for key, values in groups.items()}

    monkeypatch.setattr(mr, "per_group", noting)
    monkeypatch.setattr(reference, "expected", expected_per_group)


@pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
@pytest.mark.usefixtures("reference_with_per_group")
@pytest.mark.parametrize("name", JOBS)
def test_job_gives_cpythons_answer(name, compiled_engine, tmp_path):
    bag, mapper, reducer = JOBS[name](tmp_path)
    records = bag.compute(scheduler="sync")
    result = bag.map_reduce_gpu(mapper, reducer)
    found, stats = dask.compute(result, result.stats())
    want = reference.expected(records, mapper, reducer)
    assert len(found) == len(want) > 0
    assert reference.typed(found if reducer is None else dict(found)) == reference.typed(want)
    assert stats["replayed"] <= 0.02 * stats["records"]
    assert ("read as bytes" in result.explain()) == (name not in NOT_FUSED)

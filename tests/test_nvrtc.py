"""Every kernel compiles for the oldest and a recent GPU. This needs NVRTC but no GPU."""

import dask.bag as db
import numpy as np
import pytest

import dask_gpumr as mr
from tests.conftest import CollidingGpu


@pytest.mark.parametrize("capability", [75, 90])
def test_what_jobs_build_compiles(capability, run_on, cubin, tmp_path):
    cubins = []

    class CompilingGpu(CollidingGpu):
        def module(self, source, cache_dir):
            cubins.append(cubin(source, capability))
            return super().module(source, cache_dir)

    run_on(CompilingGpu())
    (tmp_path / "a.txt").write_text("Oslo;1.5\noslo;2\n")

    def reading(line):
        name, degrees = line.lower().split(";")
        return name, float(degrees)

    lines = db.read_text(str(tmp_path / "a.txt"))
    means = lines.map_reduce_gpu(reading, ("min", "mean", "max"), strict=True)
    assert means.map_reduce_gpu(lambda pair: pair, "list").compute() == [("oslo", [(1.5, 1.75, 2)])]
    assert mr.map_reduce(np.arange(4), lambda n: (0, n), lambda a, b: a ^ b).compute() == [(0, 0)]
    assert mr.map_reduce(np.arange(9000), lambda n: (n, 0.5)).count().compute() == 9000
    labelled = db.read_text(str(tmp_path / "a.txt"), linedelimiter=";", include_path=True)
    assert labelled.map_reduce_gpu(lambda item: (item, 1), strict=True).count().compute() == 3
    halves = mr.map_reduce(np.arange(3), lambda n: (0, n / 2), ("median", "std", mr.top(1)))
    assert halves.compute() == [(0, (0.5, 0.5, [1.0]))]
    assert mr.map_reduce(np.arange(3), lambda n: (0, n), mr.top(2)).compute() == [(0, [2, 1])]
    assert len(cubins) >= 12

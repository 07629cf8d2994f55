"""Several GPUs in one process. They are emulated, or one real GPU under several indices."""

import time
from dataclasses import replace

import dask
import dask.array as da
import pytest

from dask_gpumr.engines import select
from dask_gpumr.graph import surroundings
from tests.conftest import CUDA
from tests.emulator import EmulatedGpu
from tests.reference import check


@pytest.fixture(params=["emulated", *CUDA])
def opened(request, monkeypatch, task_per_block):
    """The GPUs that have been opened, of four. The third cannot be."""
    opened, open_real = {}, select.open_gpu

    def open_gpu(index):
        if index == 2:
            raise OSError("another process has it to itself")
        gpu = open_real(0) if request.param == "cuda" else EmulatedGpu()
        gpu.limits, gpu.uses = replace(gpu.limits, gpus=4), 0
        allocate = gpu._allocate

        def counted(*arguments):
            gpu.uses += 1
            time.sleep(0.0005)
            return allocate(*arguments)

        gpu._allocate = counted
        return opened.setdefault(index, gpu)

    monkeypatch.setattr(select, "open_gpu", open_gpu)
    monkeypatch.setattr(select, "_process", select._Process())
    with dask.config.set({"gpumr.engine": "cuda", "num_workers": 6}):
        yield opened


def job(parts, reducer="sum", **options):
    numbers = da.arange(2400, chunks=2400 // parts)
    check(numbers, range(2400), lambda n: (n % 300, n), reducer, **options)


@pytest.mark.parametrize("reducer", ["sum", "list"])
def test_tasks_spread_over_all_that_open(opened, reducer):
    for _ in range(2):
        job(24, reducer, split_out=3)
    assert {index for index, gpu in opened.items() if gpu.uses} == {0, 1, 3}


def test_one_task_opens_one_gpu(opened):
    job(1)
    assert list(opened) == [0]


def test_a_worker_keeps_to_its_first_gpu(opened, monkeypatch):
    monkeypatch.setattr(surroundings, "worker", lambda: True)
    job(12)
    assert list(opened) == [0]

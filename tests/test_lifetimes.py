"""What stays allocated on a device, and for how long."""

import gc
from dataclasses import replace

import dask.bag as db
import numpy as np
import pytest

import dask_gpumr as mr
from dask_gpumr.engines import driver
from tests.emulator import EmulatedGpu


@pytest.fixture
def device(run_on):
    """Without the garbage collector, which takes no notice of a device's memory."""
    device = run_on(EmulatedGpu(memory_bytes=1 << 27))
    gc.disable()
    yield device
    gc.enable()


@pytest.fixture
def held_at_finish(device, monkeypatch):
    """The bytes in use whenever only a job's last Partial is left."""
    held, finish = [], driver.finish

    def watched(*arguments):
        held.append(device.gpu.used_bytes())
        return finish(*arguments)

    monkeypatch.setattr(driver, "finish", watched)
    return held


def words(line):
    for word in line.split(" "):  # It needs no Unicode table, which would stay with the job.
        yield word, 1


@pytest.mark.parametrize("reducer", ["sum", "list", None])
def test_a_finished_job_holds_nothing(device, reducer):
    result = db.from_sequence(["a rather_long_word a"] * 9).map_reduce_gpu(words, reducer)
    assert result.compute(scheduler="sync")
    assert device.gpu.used_bytes() == 0


def test_short_words_keep_no_heap(held_at_finish, tmp_path):
    (tmp_path / "a.txt").write_text("a b c \n" * 20_000)
    assert len(db.read_text(str(tmp_path / "a.txt")).map_reduce_gpu(words).compute()) == 4
    assert held_at_finish[0] < 20_000


def test_few_keys_keep_no_room_for_many(device, held_at_finish):
    # Tables so small that buckets are needed.
    device.blocks = replace(device.blocks, count=32, combiner_bytes=200, lone_combiner_bytes=200)
    assert len(mr.map_reduce(np.arange(30_000), lambda n: (n % 100, 1), "count").compute()) == 100
    assert held_at_finish[0] < 20_000

import os

import dask.bag as db
import psutil
import pytest
from distributed import Client

import dask_gpumr as mr
from tests.conftest import CUDA
from tests.reference import check


@pytest.mark.filterwarnings("ignore:Port 8787 is already in use")
def test_a_worker_for_each_device_on_loopback(monkeypatch):
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[:1] * 2 if CUDA else ["5", "7"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(visible))
    with mr.LocalGPUCluster([1, 0]) as cluster, Client(cluster) as client:
        seen = client.run(
            lambda dask_worker: (dask_worker.name, os.environ["CUDA_VISIBLE_DEVICES"])
        )
        assert dict(seen.values()) == dict(enumerate(visible[::-1]))
        stats = check(db.from_sequence(range(99), npartitions=9), range(99), lambda n: (n % 4, n))
        assert stats["engines"] == set(CUDA or ["cpu"])
        processes = psutil.Process(), *psutil.Process().children(recursive=True)
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_devices_that_are_not_there(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(RuntimeError, match="no GPU to start"):
        mr.LocalGPUCluster()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    with pytest.raises(ValueError, match="no GPU 1: this process sees 1"):
        mr.LocalGPUCluster([0, 1])
    with pytest.raises(TypeError, match="n_workers"):
        mr.LocalGPUCluster(n_workers=2)

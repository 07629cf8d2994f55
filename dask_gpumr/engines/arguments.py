"""Captured values as compiled code reads them: one word each, an array's being its address."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.compiler.freezing.broadcast import Broadcast, broadcast_of
from dask_gpumr.engines.cuda.gpu import host_copy
from dask_gpumr.engines.device import Array, Device
from dask_gpumr.engines.job import Job
from dask_gpumr.sources.buffers import as_bytes


@dataclass(frozen=True)
class _Uploaded:
    words: Array
    arrays: list[Array]  # What the words point to.


@dataclass(frozen=True)
class _Shared:
    array: Array
    device_bytes: int


def broadcast(array: Any, device: Device | None) -> Broadcast:
    """If the array is on the ``device``, that keeps a copy, which then needs no upload."""
    if not (device and array.nbytes and array.device.id == device.gpu_index):
        return Broadcast(as_bytes(host_copy(array)))
    (data,) = map(as_bytes, device.fetch([array], "broadcast", 0).wait())

    def copied() -> _Shared:
        device.memory.copy(copy := device.memory.empty(len(data), np.uint8), data)
        return _Shared(copy, len(data))

    with device.lane(None):
        owner = Broadcast(device.receive(data))
    device.kept(owner, None, owner.token, len(data), copied)
    return owner


def _loaded(job: Job, device: Device, array: NDArray[Any]) -> Array:
    def load() -> _Shared:
        return _Shared(device.load(array), array.nbytes)

    owner = broadcast_of(array)
    return ((owner and device.kept(owner, None, job.id, array.nbytes, load)) or load()).array


def on_device(job: Job, device: Device, owner: object, values: Sequence[Any]) -> Array | None:
    """Uploaded once for each job and process, and freed with the job. The caller is in a lane."""
    if not values:
        return None
    if (owner, device.memory) not in job.derived:
        size = sum(value.nbytes for value in values if not isinstance(value, int))
        if size > device.most_bytes // 2:
            raise MemoryError(
                f"{job.mapper.location}: the job's functions capture arrays of {size:,} bytes, "
                f"more than half of the GPU's {device.most_bytes:,}. Raise gpumr.memory-limit, "
                "or pass the data as the job's input."
            )
        memory = device.memory
        items = [v if isinstance(v, int) else _loaded(job, device, v) for v in values]
        words = memory.upload(np.array(memory.words(items), np.uint64))
        job.derived.setdefault((owner, memory), _Uploaded(words, items))
    return job.derived[owner, device.memory].words

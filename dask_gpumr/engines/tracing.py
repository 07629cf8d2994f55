"""A job that also learns where each record is given up, which costs a compile and a pass."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.compiler.tracing import Exit
from dask_gpumr.engines.device import Device
from dask_gpumr.engines.job import Job, Program
from dask_gpumr.engines.launches import Launches
from dask_gpumr.engines.layout import Layout
from dask_gpumr.engines.records import Records
from dask_gpumr.engines.stopwatch import Phase


class TracedJob(Job):
    @staticmethod
    def like(job: Job) -> TracedJob:
        return replace(TracedJob(**vars(job)), id=uuid.uuid4().hex, derived={})

    def by_exit(
        self, program: Program, device: Device, records: Records, size: int, given_up: NDArray[Any]
    ) -> Iterator[tuple[Exit, NDArray[Any]]]:
        """The indices ``given_up``, of a chunk of ``size`` bytes. The caller is in a lane."""
        traced = self.once((TracedJob, program), lambda: _traced(program))
        kernels = device.module(traced.source(records.reader, "map.cuh"))
        offsets = Launches(self, traced, device, size).count(kernels, records).offsets
        numbers = np.diff(device.memory.download(offsets))[given_up]
        exits = Exit(), *traced.mapper.exits  # The first for records that cannot be read.
        for number in np.unique(numbers).tolist():
            yield exits[number], given_up[numbers == number]


def _traced(program: Program) -> Program:
    with Phase("compiling"):
        code = program.mapper.traced()
    return Program(code, Layout(code.key, code.value, None, None))

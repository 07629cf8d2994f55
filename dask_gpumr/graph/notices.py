"""Gets one FallbackWarning for a job to the process that made it, from wherever a task runs."""

from __future__ import annotations

import warnings
import weakref
from dataclasses import dataclass
from typing import Any

from dask_gpumr.engines.job import Job
from dask_gpumr.errors import FallbackWarning
from dask_gpumr.graph import surroundings

_TOPIC = "gpumr-fallback"
_unwarned: weakref.WeakValueDictionary[str, Job] = weakref.WeakValueDictionary()
_listening: weakref.WeakSet[Any] = weakref.WeakSet()


def expect(job: Job) -> None:
    """Make this the process that is told about ``job``."""
    _unwarned[job.id] = job


def listen() -> None:
    """Hear from the workers of the current Client, if there is one."""
    client = surroundings.client()
    if client and client not in _listening:
        _listening.add(client)
        client.subscribe_topic(_TOPIC, lambda event: Notice(*event[1]).deliver())


@dataclass(frozen=True)
class Notice:
    job_id: str
    text: str | None

    def deliver(self, stacklevel: int = 1) -> None:
        """Warn, if this is the job's process and it has not been warned."""
        if self.text and _unwarned.pop(self.job_id, None):
            warnings.warn(self.text, FallbackWarning, stacklevel=stacklevel + 1)

    def send(self) -> None:
        """From a task on a thread or a Worker."""
        if self.text and (worker := surroundings.worker()):
            worker.log_event(_TOPIC, [self.job_id, self.text])
        else:
            self.deliver()

    def __setstate__(self, fields: dict[str, Any]) -> None:
        # A pool of processes has no other way back than the results of its tasks.
        vars(self).update(fields)
        self.deliver()

"""Gets one FallbackWarning for a job to the process that made it, from wherever a task runs."""

from __future__ import annotations

import sys
import warnings
import weakref
from contextlib import suppress
from typing import Any

from dask_gpumr.engines.job import Job
from dask_gpumr.errors import FallbackWarning

_TOPIC = "gpumr-fallback"
_unwarned: weakref.WeakValueDictionary[str, Job] = weakref.WeakValueDictionary()


def expect(job: Job) -> None:
    """Make this the process that is told about ``job``."""
    _unwarned[job.id] = job
    if client := _current("default_client"):
        client.subscribe_topic(_TOPIC, _on_event)


def deliver(job_id: str, text: str | None, stacklevel: int = 1) -> None:
    """Warn, if this is the job's process and it has not been warned."""
    if text and _unwarned.pop(job_id, None):
        warnings.warn(text, FallbackWarning, stacklevel=stacklevel + 1)


def send(job_id: str, text: str | None) -> None:
    """From a task. A result's partitions carry the text too, for schedulers with no other way."""
    if text and (worker := _current("get_worker")):
        worker.log_event(_TOPIC, {"job": job_id, "text": text})
    else:
        deliver(job_id, text)


def _on_event(event: tuple[float, dict[str, str]]) -> None:
    deliver(event[1]["job"], event[1]["text"])


def _current(getter: str) -> Any:
    """The Client or the Worker. There is neither where `distributed` has not been imported."""
    with suppress(KeyError, ValueError):
        return getattr(sys.modules["distributed"], getter)()
    return None

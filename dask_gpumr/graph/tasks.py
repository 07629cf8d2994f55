"""The functions that a job's tasks call. Each finds a device, and leaves it usable if it fails."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from dask.bag.core import reify

from dask_gpumr.columns.pairs import Pairs, piece_bytes
from dask_gpumr.engines import driver
from dask_gpumr.engines.cpu.device import CpuDevice
from dask_gpumr.engines.job import Job
from dask_gpumr.engines.partial import Partial
from dask_gpumr.engines.report import Report
from dask_gpumr.engines.select import Choice
from dask_gpumr.engines.steps import Export
from dask_gpumr.engines.stopping import forget_locals
from dask_gpumr.engines.tables import Tables
from dask_gpumr.graph import host_memory, spare_cores, surroundings
from dask_gpumr.graph.host_memory import Growth, merging
from dask_gpumr.graph.notices import Notice
from dask_gpumr.sources.arrays import ArraySource
from dask_gpumr.sources.base import Source
from dask_gpumr.sources.cached import Hoard
from dask_gpumr.sources.items import ItemSource


@contextmanager
def _engine(job: Job, near: int | None) -> Iterator[Choice]:
    """A Worker keeps to its first GPU: dask-cuda shows each of its workers all, its own first."""
    choice = driver.engine_for(job)
    worker = surroundings.worker()
    if worker and isinstance(choice.device, CpuDevice) and worker.memory_manager.memory_limit:
        choice.device.fit(worker.memory_manager.memory_limit // worker.state.nthreads)
    gpus = None if worker else choice.gpus
    with gpus.least_busy(near) if gpus else nullcontext(choice.device) as device:
        try:
            yield choice._replace(device=device)
        except BaseException as error:
            forget_locals(error)
            if isinstance(error, Exception) and device and (fault := device.fault()):
                raise RuntimeError(
                    f"this process can no longer use its GPU: {fault}. Any kernel's fault, in any "
                    "library, ends a CUDA context for good. Restart the process or the worker, or "
                    "use engine='cpu'."
                ) from error
            raise


def _near(partials: Sequence[Partial]) -> int | None:
    """The GPU that holds most of them."""
    held: Counter[int | None] = Counter()
    for columns in (run.columns for partial in partials for run in partial.runs):
        if columns and (device := columns.device):
            held[device.gpu_index] += columns.nbytes
    return max(held, key=held.__getitem__, default=None)


def map_source(job: Job, source: Source) -> Partial | tuple[Pairs, Notice]:
    host_memory.wait_for_merges()
    with _engine(job, source.gpu) as choice, ExitStack() as stack:
        if choice.name == "cuda" and source.is_compressed:
            stack.enter_context(spare_cores.taken(job.id))
        if job.reducer is None:
            return _with_notice(job, driver.map_only(job, source, choice, Growth()))
        return driver.map_and_reduce(job, source, choice, Growth())


def hoard(token: str, source: Source) -> Hoard:
    if isinstance(source, ItemSource) and not isinstance(source.items, list | Pairs):
        source = replace(source, items=reify(list(source.items)))  # Items may be generators.
    if isinstance(source, ArraySource):
        source = replace(source, gives_copies=True)
    held = Hoard(token, [source])
    host_memory.check_cache(2 * sys.getsizeof(held))
    return held


def weigh_keys(job: Job, partial: Partial) -> dict[Any, int]:
    with _engine(job, _near([partial])) as choice:
        return driver.heavy_keys(job, partial, choice.device)


def check_keys(job: Job, weights: list[dict[Any, int]]) -> None:
    assert job.reducer
    host_memory.check_keys(job.reducer, weights)


def merge(job: Job, partials: list[Partial], bins: bool, *after: None) -> Partial:
    with merging(sum(map(sys.getsizeof, partials))), _engine(job, _near(partials)) as choice:
        return driver.merge(job, partials, choice.device, bins)


def part(job: Job, partial: Partial, bins: range, is_first: bool) -> Partial:
    """Of the parts of one Partial, the first takes its report."""
    with _engine(job, _near([partial])) as choice:
        whole = partial if is_first else replace(partial, report=Report())
        # A Worker spills parts one by one, which frees nothing while they are views of the whole.
        return driver.part(job, whole, bins, choice.device, copies=bool(surroundings.worker()))


def finish(
    job: Job, partials: list[Partial], *after: None, export: Export = Tables.to_arrow
) -> tuple[Pairs, Notice]:
    with merging(sum(map(sys.getsizeof, partials))), _engine(job, _near(partials)) as choice:
        pieces, size, on_growth, texts = [], 0, Growth(), list[str]()
        for piece in driver.finish(job, partials, choice.device, export, texts.append):
            pieces.append(piece)
            on_growth(size := size + piece_bytes(piece), dict)
        report = driver.measured(choice.device, *(partial.report for partial in partials))
        return _with_notice(job, Pairs(pieces, report), *texts)


def _with_notice(job: Job, pairs: Pairs, otherwise: str | None = None) -> tuple[Pairs, Notice]:
    notice = Notice(job.id, pairs.report.warning(job.mapper.location) or otherwise)
    notice.deliver()  # The task that announces it may run in a helper process.
    return pairs, notice


def announce(job: Job, made: tuple[Pairs, Notice]) -> Pairs:
    """With two inputs, this is never fused with the task before, so a Notice always travels."""
    pairs, notice = made
    notice.send()
    return pairs

"""What a task does, on any engine: stream a source's chunks, merge partials, finish one."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from dask_gpumr.columns.pairs import Pairs, Piece
from dask_gpumr.columns.table import Table
from dask_gpumr.engines import cache, replay
from dask_gpumr.engines.buckets import Unreduced
from dask_gpumr.engines.device import Array, Device
from dask_gpumr.engines.job import Job, Layout, Program
from dask_gpumr.engines.mapping import Mapping
from dask_gpumr.engines.partial import Partial, Partials
from dask_gpumr.engines.replay import Pair
from dask_gpumr.engines.report import Report
from dask_gpumr.engines.select import Choice, choose
from dask_gpumr.engines.tables import Tables
from dask_gpumr.sources.base import Chunk, Source

_PYTHON_CHUNK_BYTES = 1 << 24


def engine_for(job: Job) -> Choice:
    """A mapper that never compiles leaves the GPU alone, unless the user asked for it."""
    engine = "python" if job.engine == "auto" and job.mapper.problem else job.engine
    return choose(engine, job.cache_dir or cache.default_directory())


def map_and_reduce(job: Job, source: Source, choice: Choice | None = None) -> Partial:
    choice = choice or engine_for(job)
    device = choice.device
    steps = Partials(job, device)
    pending: list[Partial] = []

    def add(partial: Partial) -> None:
        # Merging once the newcomers outweigh what is merged keeps both work and memory linear.
        pending.append(partial)
        if sum(map(sys.getsizeof, pending[1:])) > 2 * sys.getsizeof(pending[0]):
            pending[:] = [steps.merge(pending)]

    report = _map(
        job,
        source,
        choice,
        on_table=lambda layout, rows: add(steps.start_table(layout, rows)),
        on_objects=lambda pairs: add(steps.start_objects(pairs)),
    )
    return _measured(replace(steps.merge(pending or [Partial()]), report=report), device)


def map_only(job: Job, source: Source) -> Pairs:
    choice = engine_for(job)
    device = choice.device
    pieces: list[Piece] = []

    def add_table(layout: Layout, rows: Unreduced) -> None:
        assert device
        assert rows.pairs
        pieces.append(Tables(device).to_arrow(rows.pairs))

    report = _map(job, source, choice, on_table=add_table, on_objects=pieces.append)
    return Pairs(pieces, report)


def merge(job: Job, partials: Sequence[Partial]) -> Partial:
    device = engine_for(job).device
    return _measured(Partials(job, device).merge(partials), device)


def finish(job: Job, partial: Partial) -> Pairs:
    device = engine_for(job).device
    pieces = [
        Tables(device).to_arrow(piece) if device and isinstance(piece, Table) else piece
        for piece in Partials(job, device).finish(partial)
    ]
    return Pairs(pieces, partial.report)


def _measured(partial: Partial, device: Device | None) -> Partial:
    peak = Report(peak_device_bytes=device.peak_bytes() if device else 0)
    return replace(partial, report=Report.total([partial.report, peak]))


def _map(
    job: Job,
    source: Source,
    choice: Choice,
    on_table: Callable[[Layout, Unreduced], None],
    on_objects: Callable[[list[Pair]], None],
) -> Report:
    """Hands over the source's pairs in batches. A table is handed over inside a lane."""
    device = choice.device
    report = Report(objection=choice.regret)
    try:
        with closing(_prefetched(job, source, device)) as chunks:
            for staged in chunks:
                report.objection = report.objection or job.objection(staged.chunk.record_type)
                if staged.program is None or device is None:
                    done = _map_in_python(job, staged.chunk, on_objects)
                else:
                    done = _map_compiled(job, device, staged, on_table, on_objects)
                report = Report.total([report, done])
    finally:
        source.verify()  # A changed file explains any other error.
    report.engines = report.engines or {choice.name}
    return report


@dataclass
class _Staged:
    chunk: Chunk
    program: Program | None
    arriving: list[Callable[[], Array]]


def _prefetched(job: Job, source: Source, device: Device | None) -> Generator[_Staged]:
    """Each chunk comes once the next is on its way, so that reading overlaps with kernels."""
    queue: list[_Staged] = []
    try:
        for chunk in source.chunks(device.chunk_bytes if device else _PYTHON_CHUNK_BYTES):
            program = job.program(chunk.record_type) if device else None
            queue.append(_Staged(chunk, program if isinstance(program, Program) else None, []))
            if device and queue[-1].program:
                for buffer in chunk.buffers():  # One by one, since any fetch may find no room.
                    queue[-1].arriving.append(device.fetch(buffer))
            if len(queue) == 2:
                yield queue[0]
                del queue[0]
        yield from queue
        queue.clear()
    finally:
        for arrival in (arrival for staged in queue for arrival in staged.arriving):
            with suppress(Exception):  # After an error, let no copy outlive its target.
                arrival()


def _map_compiled(
    job: Job,
    device: Device,
    staged: _Staged,
    on_table: Callable[[Layout, Unreduced], None],
    on_objects: Callable[[list[Pair]], None],
) -> Report:
    assert staged.program
    buffers = [arrival() for arrival in staged.arriving]
    with device.lane():
        mapping = Mapping(job, staged.program, device, staged.chunk, buffers)
        for batch in filter(len, mapping.pairs()):
            if isinstance(batch, Unreduced):
                on_table(staged.program.layout, batch)
            else:
                on_objects(batch)
    staged.arriving.clear()
    return replace(mapping.report, peak_device_bytes=device.peak_bytes())


def _map_in_python(job: Job, chunk: Chunk, on_objects: Callable[[list[Pair]], None]) -> Report:
    count = 0
    for pairs, records in replay.batches(job.mapper.function, chunk, job.reducer):
        count += records
        on_objects(pairs)
    return Report(records=count, replayed=count, engines={"python"})

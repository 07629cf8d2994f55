"""What a task does, on any engine: stream a source's chunks, merge partials, finish them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from dask_gpumr.columns.pairs import Pairs, Piece
from dask_gpumr.engines import cache, replay
from dask_gpumr.engines.buckets import Unreduced
from dask_gpumr.engines.device import Array, Device
from dask_gpumr.engines.intake import Intake
from dask_gpumr.engines.job import Job, Program
from dask_gpumr.engines.mapping import Mapping
from dask_gpumr.engines.partial import Merger, Partial, Pieces
from dask_gpumr.engines.replay import Pair
from dask_gpumr.engines.report import Report
from dask_gpumr.engines.run import Run
from dask_gpumr.engines.select import Choice, choose
from dask_gpumr.engines.steps import Export, Steps
from dask_gpumr.engines.tables import Tables
from dask_gpumr.sources.base import Chunk, Source

_WEIGHED_BYTES = 1 << 14
_HEAVY_KEYS = 8
Batches = Iterator[Unreduced | list[Pair]]


def engine_for(job: Job) -> Choice:
    """A mapper that never compiles leaves the GPU alone, unless the user asked for it."""
    engine = "python" if job.engine == "auto" and job.mapper.problem else job.engine
    return choose(engine, job.cache_dir or cache.default_directory(), job.memory_limit)


def map_and_reduce(job: Job, source: Source, choice: Choice) -> Partial:
    steps = Steps(job, choice.device)

    def reduced(program: Program, batches: Batches) -> list[Run]:
        merger = Merger(steps)
        for batch in batches:
            if isinstance(batch, Unreduced):
                run = steps.start_table(program.layout, batch)
            else:
                run = steps.start_objects(replay.group(batch))
            del batch
            merger.add(run).tidy()
        return merger.runs()

    def in_python(chunk: Chunk) -> Iterator[tuple[Run, int]]:
        for groups, count in replay.grouped_batches(job.mapper.function, chunk, steps.reducer):
            yield steps.start_objects(groups), count

    merger = Merger(steps)
    report = _map(job, source, choice, reduced, in_python, lambda run: merger.add(run).tidy())
    return Partial(merger.runs(), measured(choice.device, report))


def map_only(job: Job, source: Source, choice: Choice) -> Pairs:
    def exported(program: Program, batches: Batches) -> list[Piece]:
        assert choice.device
        to_arrow = Tables(choice.device).to_arrow
        return [b if isinstance(b, list) else b.pairs and to_arrow(b.pairs) for b in batches]

    def in_python(chunk: Chunk) -> Iterator[tuple[Piece, int]]:
        return replay.batches(job.mapper.function, chunk)

    pieces: list[Piece] = []
    report = _map(job, source, choice, exported, in_python, pieces.append)
    return Pairs(pieces, measured(choice.device, report))


def merge(job: Job, partials: Sequence[Partial], device: Device | None, bins: bool) -> Partial:
    """Of consecutive stretches of the input, in their order. With ``bins``, parts can be taken."""
    steps = Steps(job, device)
    merger = Merger(steps).add(*(run for partial in partials for run in partial.runs))
    merger.tidy()
    runs = Pieces(steps).binned(merger.runs()) if bins else merger.runs()
    return Partial(runs, measured(device, *(partial.report for partial in partials)))


def part(job: Job, partial: Partial, bins: range, device: Device | None) -> Partial:
    """The keys of some bins."""
    runs = Pieces(Steps(job, device)).part(partial.runs, bins, copies=True)
    return Partial(runs, measured(device, partial.report))


def finish(
    job: Job, partials: Sequence[Partial], device: Device | None, export: Export = Tables.to_arrow
) -> Iterator[Any]:
    """The result, piece by piece."""
    runs = [run for partial in partials for run in partial.runs]
    return Pieces(Steps(job, device)).finish(runs, export)


def heavy_keys(job: Job, partial: Partial, device: Device | None) -> dict[Any, int]:
    """About how many bytes the keys with most values have, if the reducer collects them."""
    steps, weights = Steps(job, device), Counter[Any]()
    for run in partial.runs if steps.reducer.collects else ():
        while run.nbytes > _WEIGHED_BYTES:
            with Pieces(steps).attempt():
                weights.update(steps.weigh_keys(run))
                break
    return dict(weights.most_common(_HEAVY_KEYS))


def measured(device: Device | None, *reports: Report) -> Report:
    """The total of ``reports``, and of this thread's use of the device."""
    return Report.total([*reports, Report(peak_device_bytes=device.peak_bytes() if device else 0)])


def _map(
    job: Job,
    source: Source,
    choice: Choice,
    from_batches: Callable[[Program, Batches], list[Any]],
    in_python: Callable[[Chunk], Iterator[tuple[Any, int]]],
    deliver: Callable[[Any], None],
) -> Report:
    """Delivers what the two ways of mapping make. ``from_batches`` runs in a lane, and may be
    called again on smaller chunks, so a chunk is delivered only once all of it is done."""
    device = choice.device

    def compiled(chunk: Chunk, program: Program, buffers: list[Array]) -> tuple[list[Any], Report]:
        assert device
        objections(chunk)
        with device.lane(job.id):
            mapping = Mapping(job, program, device, chunk, buffers)
            return from_batches(program, filter(len, mapping.pairs())), mapping.report

    def objections(chunk: Chunk) -> None:
        report.objection = report.objection or job.objection(chunk.record_type)

    report = Report(objection=choice.regret)
    try:
        with closing(Intake(job, source, device).mapped(compiled)) as chunks:
            for chunk, done in chunks:
                if done:
                    made, chunk_report = done
                    while made:
                        deliver(made.pop(0))
                else:
                    objections(chunk)
                    count = 0
                    for item, records in in_python(chunk):
                        count += records
                        deliver(item)
                    chunk_report = Report(records=count, replayed=count, engines={"python"})
                report = Report.total([report, chunk_report])
    finally:
        source.verify()  # A changed file explains any other error.
    return replace(report, engines=report.engines or {choice.name})

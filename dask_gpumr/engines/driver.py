"""What a task does, on any engine: stream a source's chunks, merge partials, finish them."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from dask_gpumr.columns.pairs import Pairs, Piece, piece_bytes
from dask_gpumr.engines import causes, replay, stopwatch
from dask_gpumr.engines.buckets import Unreduced
from dask_gpumr.engines.device import Arrival, Device
from dask_gpumr.engines.intake import Intake
from dask_gpumr.engines.job import Job, Program
from dask_gpumr.engines.mapping import Mapping
from dask_gpumr.engines.partial import Merger, Partial, Pieces
from dask_gpumr.engines.per_group import leftovers
from dask_gpumr.engines.replay import Pair
from dask_gpumr.engines.report import Cases, Report
from dask_gpumr.engines.run import Run
from dask_gpumr.engines.select import Choice, choose
from dask_gpumr.engines.steps import Export, Steps
from dask_gpumr.engines.stopwatch import Phase
from dask_gpumr.engines.tables import Tables
from dask_gpumr.sources.base import Chunk, Source

_WEIGHED_BYTES = 1 << 14
_HEAVY_KEYS = 8
Batches = Iterator[Unreduced | list[Pair]]
#: Is told the bytes that a task has made so far, and how to find its `heavy_keys`.
OnGrowth = Callable[[int, Callable[[], dict[Any, int]]], None]


def engine_for(job: Job) -> Choice:
    """A mapper that never compiles leaves the GPU alone, unless the user asked for it."""
    engine = "python" if job.engine == "auto" and job.mapper.problem else job.engine
    return choose(engine, job.cache_dir, job.memory_limit)


class _Reducing:
    """Where a map's pairs go if there is a reducer."""

    def __init__(self, steps: Steps, on_growth: OnGrowth) -> None:
        self._steps, self.merger, self._on_growth = steps, Merger(steps), on_growth

    def _add(self, merger: Merger, run: Run) -> None:
        merger.add(run).tidy()
        held, steps = merger.held, self._steps
        self._on_growth(sys.getsizeof(held), lambda: heavy_keys(steps.job, held, steps.device))

    def take(self, program: Program, batches: Batches) -> None:
        merger = self.merger.copy()
        for batch in batches:
            if isinstance(batch, Unreduced):
                batch = merger.with_last(program.layout, batch)
                run = self._steps.start_table(program.layout, batch)
            else:
                run = self._steps.start_objects(replay.group(batch))
            del batch
            self._add(merger, run)
            del run
        self.merger = merger

    def map_in_python(self, chunk: Chunk) -> Iterator[int]:
        steps = self._steps
        for groups, count in replay.grouped_batches(
            steps.job.mapper.function, chunk, steps.reducer
        ):
            self._add(self.merger, steps.start_objects(groups))
            yield count


class _Listing:
    """Where they go if there is none."""

    def __init__(self, job: Job, device: Device | None, on_growth: OnGrowth) -> None:
        self._job, self._device, self._on_growth = job, device, on_growth
        self.pieces: list[Piece] = []
        self._size = 0

    def _extend(self, pieces: Iterable[Piece]) -> None:
        added, size = [], self._size
        for piece in pieces:
            added.append(piece)
            self._on_growth(size := size + piece_bytes(piece), dict)
        self.pieces += added
        self._size = size

    def take(self, program: Program, batches: Batches) -> None:
        assert self._device
        to_arrow = Tables(self._device).to_arrow
        self._extend(b if isinstance(b, list) else b.pairs and to_arrow(b.pairs) for b in batches)

    def map_in_python(self, chunk: Chunk) -> Iterator[int]:
        for pairs, count in replay.batches(self._job.mapper.function, chunk):
            self._extend([pairs])
            yield count


#: `take` runs in a lane. It may fail and be called again on smaller chunks, so a failure leaves
#: the sink as it was.
Sink = _Reducing | _Listing


def map_and_reduce(job: Job, source: Source, choice: Choice, on_growth: OnGrowth) -> Partial:
    steps = Steps(job, choice.device)
    sink = _Reducing(steps, on_growth)
    report = _map(job, source, choice, sink)
    return Partial(sink.merger.runs(), measured(choice.device, report))


def map_only(job: Job, source: Source, choice: Choice, on_growth: OnGrowth) -> Pairs:
    sink = _Listing(job, choice.device, on_growth)
    report = _map(job, source, choice, sink)
    return Pairs(sink.pieces, measured(choice.device, report))


def merge(job: Job, partials: Sequence[Partial], device: Device | None, bins: bool) -> Partial:
    """Of consecutive stretches of the input, in their order. With ``bins``, parts can be taken."""
    stopwatch.start("merging")
    steps = Steps(job, device)
    merger = Merger(steps).add(*(run for partial in partials for run in partial.runs))
    merger.tidy()
    runs = Pieces(steps).binned(merger.runs()) if bins else merger.runs()
    return Partial(runs, measured(device, *(partial.report for partial in partials)))


def part(job: Job, partial: Partial, bins: range, device: Device | None, copies: bool) -> Partial:
    """The keys of some bins."""
    stopwatch.start("merging")
    runs = Pieces(Steps(job, device)).part(partial.runs, bins, copies)
    return Partial([run.kept() for run in runs], measured(device, partial.report))


def finish(
    job: Job,
    partials: Sequence[Partial],
    device: Device | None,
    export: Export = Tables.to_arrow,
    warn: Callable[[str], None] = lambda text: None,
) -> Iterator[Any]:
    """The result in pieces: what ``export`` makes, Arrow arrays, and lists of pairs."""
    stopwatch.start("finishing")
    steps, runs = Steps(job, device), [run for partial in partials for run in partial.runs]
    left = leftovers(job, runs) if device else None
    for pieces, states in Pieces(steps).finish(runs, export):
        yield from pieces
        yield replay.finish(steps.reducer, states)  # Outside all attempts, so only once.
        if left:
            left.add(states)
    if left and (text := left.warning()):
        warn(text)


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
    """The total of ``reports``, and of this task's time and use of the device."""
    peak = device.peak_bytes() if device else 0
    return Report.total([*reports, Report(peak_device_bytes=peak, seconds=stopwatch.read())])


def _map(job: Job, source: Source, choice: Choice, sink: Sink) -> Report:
    stopwatch.start("reading")
    device = choice.device
    report = Report(objection=choice.regret)

    def object_to(chunk: Chunk) -> None:
        report.objection = report.objection or job.objection(chunk.record_type)

    def compiled(chunk: Chunk, program: Program, arrival: Arrival) -> Report:
        assert device
        object_to(chunk)
        with Phase("queueing"), device.lane(job.id):
            stopwatch.switch("compiled")
            mapping = Mapping(job, program, device, chunk, arrival)
            sink.take(program, filter(len, mapping.pairs()))
            return mapping.report

    try:
        with closing(Intake(job, source, device).mapped(compiled)) as chunks:
            for chunk, done in chunks:
                if done is None:
                    object_to(chunk)
                    with Phase("python"):
                        count = sum(sink.map_in_python(chunk))
                    done = Report(records=count, replayed=count, engines={"python"})
                    done.blame(causes.not_compiled(job, chunk, bool(device)), Cases(count))
                done.input_bytes = chunk.nbytes
                report = Report.total([report, done])
    finally:
        source.verify()  # A changed file explains any other error.
    stopwatch.switch("merging")
    report.engines = report.engines or {choice.name}
    return report

"""Chooses the columns for a mapper whose pairs have types that only the records can tell.

CPython maps a sample, which a compiled mapper allows, since it has no side effects. The choice
affects speed alone: a pair that the columns cannot hold is replayed.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from dask_gpumr.columns.inference import joined
from dask_gpumr.columns.keys import plain_key, plain_value
from dask_gpumr.compiler import pairs_of
from dask_gpumr.compiler.types import NONE, Type
from dask_gpumr.engines.job import Job, Program
from dask_gpumr.engines.stopping import interruptible
from dask_gpumr.errors import NotCompilable
from dask_gpumr.sources.base import Chunk

_PLACES, _RECORDS_AT_PLACE, _BYTES_AT_PLACE = 4, 128, 1 << 16
_MOST_SECONDS = 0.2
_PAIRS_OF_RECORD = 16
_MOST_ROUNDS = 4  # Of sampling. Types that keep changing are not worth following.
# A new program takes as long as replaying many thousands of records, and serves all later chunks.
_NOTABLE_RECORDS, _NOTABLE_SHARE = 128, 0.002


class _Profile:
    def __init__(self) -> None:
        self.lock, self.rounds = threading.Lock(), 0
        self.pairs: list[tuple[Any, Any]] = []


def program_for(job: Job, chunk: Chunk) -> Program | NotCompilable:
    program = job.program(chunk.record_type)
    if not (isinstance(program, Program) and program.mapper.retyped):
        return program
    with (profile := _profile(job, chunk.record_type)).lock:
        if not profile.rounds:
            _learn(job, chunk.record_type, _sample(chunk))
    return job.program(chunk.record_type)


def suspects(program: Program, given_up: NDArray[Any], records: int) -> NDArray[Any]:
    """A sample of the records that were given up, if other columns might pay."""
    is_notable = len(given_up) >= max(_NOTABLE_RECORDS, _NOTABLE_SHARE * records)
    if not (program.mapper.retyped and is_notable):
        return given_up[:0]
    return given_up[:: len(given_up) // _NOTABLE_RECORDS]


def widened(job: Job, record: Type | str, sample: Iterator[tuple[int, Any]]) -> object:
    """The job's program, once it has taken account of more records."""
    with (profile := _profile(job, record)).lock:
        if profile.rounds < _MOST_ROUNDS:
            _learn(job, record, sample)
    return job.program(record)


def _profile(job: Job, record: Type | str) -> _Profile:
    return job.derived.setdefault((_Profile, record), _Profile())  # type: ignore[no-any-return]


def _sample(chunk: Chunk) -> Iterator[tuple[int, Any]]:
    for part in chunk.divided(chunk.nbytes // _PLACES + 1):
        yield from islice(next(part.divided(_BYTES_AT_PLACE)).records(), _RECORDS_AT_PLACE)


def _learn(job: Job, record: Type | str, sample: Iterable[tuple[int, Any]]) -> None:
    profile, program = _profile(job, record), job.program(record)
    assert isinstance(program, Program)
    profile.pairs += _pairs(job, sample)
    profile.rounds += 1
    keys, values = ([pair[field] for pair in profile.pairs] for field in (0, 1))
    value = joined(values, is_key=False) if job.reads_values else NONE
    columns = joined(keys, is_key=True) or program.mapper.key, value or program.mapper.value
    job.retype(record, columns)


@interruptible()
def _pairs(job: Job, sample: Iterable[tuple[int, Any]]) -> list[tuple[Any, Any]]:
    """Errors are for the real run to raise, with their places."""
    pairs: list[tuple[Any, Any]] = []
    mapper, deadline = job.mapper.function, time.thread_time() + _MOST_SECONDS
    with suppress(UnicodeDecodeError):
        for _, record in sample:
            with suppress(Exception):
                for key, value in islice(pairs_of(mapper, record), _PAIRS_OF_RECORD):
                    pairs.append((plain_key(key), plain_value(value)))
            if time.thread_time() > deadline:
                break
    return pairs

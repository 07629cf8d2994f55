"""The map in one pass, with frequent keys folded on chip. See ``cuda/kernels/combine.cuh``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.columns.table import Table, cells
from dask_gpumr.engines.buckets import Buckets, Unreduced, table_bytes, table_rows
from dask_gpumr.engines.device import Array, Device, Module
from dask_gpumr.engines.job import Layout

_SLAB_BYTES = 128  # As in HeapSlabs.
_SMALL_BLOCK = 4  # A small launch has blocks this many times smaller, to reach more of the GPU.


class Combined(NamedTuple):
    rows: Unreduced
    given_up: NDArray[Any]  # The records, in order.


def combine(
    device: Device,
    layout: Layout,
    kernels: Module,
    count: int,
    inputs: Sequence[Array | None],
    pair_guess: int,
    heap_guess: int,
) -> Combined | None:
    """None if the chunk needs two passes: its output is too large, or holds part of a record.

    If a guess of the output's size was too low, the launch has measured it for a second try.
    """
    memory, shape = device.memory, device.blocks
    threads = shape.threads
    if count < shape.count * threads:
        threads = max(threads // _SMALL_BLOCK, min(threads, 32))
    pair_width, reduced_width = layout.pair_width, layout.reduced_width
    rows = min(table_rows(layout, shape.combiner_bytes), max(pair_guess, shape.page_rows))
    shared = table_bytes(layout, rows)
    blocks = min(shape.count * kernels.occupancy("combine", threads, shared), -(-count // threads))
    pages = -(-pair_guess // shape.page_rows) + blocks
    heap_size = heap_guess + blocks * threads * _SLAB_BYTES if cells(layout.key).strings else 0

    page_bytes = shape.page_rows * 8 * max(pair_width, 1)
    heap_size = min(heap_size, device.table_bytes // 2)
    pages = min(pages, (device.table_bytes - heap_size) // page_bytes)

    for _ in range(2):
        if pages * page_bytes + heap_size > device.table_bytes:
            return None
        pairs = memory.empty((pages * shape.page_rows, pair_width))
        spares = memory.empty(blocks * shape.page_rows * pair_width)
        states = memory.empty((blocks * (rows + shape.page_rows), reduced_width))
        heap = memory.empty(heap_size, np.uint8)
        survey = Buckets(layout, device).new_survey(len(pairs) + len(states))
        listed, tally = memory.empty(count, np.uint32), memory.zeros(6)
        kernels.launch(
            "combine", blocks, threads, count, *inputs, rows, shape.page_rows, pairs, pages, spares,
            states, heap, heap_size, listed, tally, *survey, shared=shared,
        )  # fmt: skip
        counts = memory.download(tally).tolist()
        pages_used, state_count, heap_used, given_up, missed, spoiled = counts
        if spoiled:
            return None
        if pages_used <= pages and heap_used <= heap_size:
            heap = heap[:heap_used]
            found = Unreduced(
                Table(layout.pairs, pairs[: pages_used * shape.page_rows], heap),
                Table(layout.reduced, states[:state_count], heap),
                are_distinct=blocks == 1 and not missed,
                survey=survey,
            )
            records = memory.download(listed[:given_up]) if given_up else np.empty(0, np.uint32)
            return Combined(found, np.sort(records))
        # Which pairs reach a table differs from launch to launch.
        pages = max(pages, pages_used * 5 // 4 + blocks)
        heap_size = max(heap_size, heap_used * 5 // 4)
    return None

"""Seeded text files. A workload is a function from a random state to a block of lines."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Blocks = Callable[[np.random.Generator], pa.Array]
_ITEMS = 1 << 19  # Words or lines in a block.


def zipf(rng: np.random.Generator, count: int, keys: int) -> np.ndarray:
    """Ranks from 0, where rank r has a probability close to 1 / (r + 1) over the harmonic sum."""
    harmonic = math.log(keys + 0.5) + np.euler_gamma
    ranks = np.exp(rng.random(count) * harmonic - np.euler_gamma) - 0.5
    return np.minimum(ranks.astype(np.int64), keys - 1)


def spellings(rng: np.random.Generator, count: int, shortest: int, longest: int) -> pa.Array:
    """Distinct strings of small letters."""
    bounds = np.cumsum([0, *rng.integers(shortest, longest + 1, count * 5 // 4)])
    letters = rng.integers(ord("a"), ord("z") + 1, bounds[-1], np.uint8)
    strings = pa.LargeStringArray.from_buffers(
        len(bounds) - 1, *map(pa.py_buffer, (bounds, letters))
    )
    return pc.unique(strings)[:count].cast(pa.string())


def _ended(strings: pa.Array, end: str) -> pa.Array:
    return pc.binary_join_element_wise(strings, end, "")


def words(seed: int, variant: str = "plain") -> Blocks:
    """10**6 words, Zipf(1), of 2 to 14 letters and 12 a line on average."""
    rng = np.random.default_rng(seed)
    vocabulary = spellings(rng, 10**6, *((100, 100) if variant == "long-keys" else (2, 14)))
    count = len(vocabulary)
    if variant == "non-ascii":
        accented = pc.utf8_replace_slice(vocabulary, 1, 2, "é")
        vocabulary = pc.if_else(np.arange(count) % 10 == 4, accented, vocabulary)
    forms = (
        [vocabulary, pc.utf8_capitalize(vocabulary)] if variant == "mixed-case" else [vocabulary]
    )
    ends = " ", "\r\n" if variant == "crlf" else "\n"
    choices = pa.concat_arrays([_ended(form, end) for form in forms for end in ends])

    def block(rng: np.random.Generator) -> pa.Array:
        if variant == "mixed-lines":  # Lengths spread evenly over the scales from 10 B to 1 MB.
            ends_line = np.zeros(_ITEMS, bool)
            places = np.cumsum(np.exp(rng.random(1000) * math.log(10**6 / 9)).astype(int))
            ends_line[places[places < _ITEMS]] = True
        else:
            ends_line = rng.random(_ITEMS) < 1 / 12
        ends_line[-1] = True
        form = rng.integers(len(forms), size=_ITEMS)
        return choices.take(zipf(rng, _ITEMS, count) + (2 * form + ends_line) * count)

    return block


def stations(seed: int, count: int = 413) -> Blocks:
    """Lines such as ``name;-12.3``, with readings spread normally around each station's mean."""
    rng = np.random.default_rng(seed)
    lengths = np.minimum(3 + rng.gamma(2.5, 2.2, count).astype(int), 26)
    names = [s[:n] for s, n in zip(spellings(rng, count, 26, 26).to_pylist(), lengths, strict=True)]
    names = [
        (name.replace("e", "é") if i % 9 == 0 else name).title() for i, name in enumerate(names)
    ]
    parts = pa.array([f"{name};" for name in names] + [f"{t / 10}\n" for t in range(-999, 1000)])
    means = rng.normal(170, 80, count)

    def block(rng: np.random.Generator) -> pa.Array:
        station = rng.integers(count, size=_ITEMS)
        tenths = np.clip(means[station] + rng.normal(0, 100, _ITEMS), -999, 999).round()
        return parts.take(np.column_stack([station, count + 999 + tenths.astype(int)]).ravel())

    return block


def write(blocks: Blocks, seed: int, size: int, folder: Path, files: int = 1) -> list[Path]:
    """Whole lines of at least ``size`` bytes in all, from blocks that are all different."""

    def text(number: int) -> memoryview:
        strings = blocks(np.random.default_rng([seed, number]))
        return memoryview(strings.buffers()[2])[
            : np.frombuffer(strings.buffers()[1], "i4")[len(strings)]
        ]

    share = -(-size // files)
    per_file = -(-share * 101 // (len(text(0)) * 100))
    paths = [folder / f"{index:05}.txt" for index in range(files)]
    with ThreadPoolExecutor() as pool:
        made = pool.map(text, range(files * per_file))
        for path in paths:
            with path.open("wb") as file:
                for data in (next(made) for _ in range(per_file)):
                    room = share - file.tell()
                    if 0 < room < len(data):
                        data = data[: bytes(data).index(b"\n", room - 1) + 1]
                    file.write(data if room > 0 else b"")
    return paths

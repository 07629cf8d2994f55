"""The workloads' mappers. They stand apart so that plain Dask's processes start quickly."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def count_words(line: str) -> Iterator[tuple[str, int]]:
    for word in line.lower().split():
        yield word, 1


def read_station(line: str) -> tuple[str, float]:
    name, degrees = line.split(";")
    return name, float(degrees)


def same(pair: Any) -> Any:
    return pair

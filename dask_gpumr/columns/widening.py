"""Rows of one type as rows of a type with more cases, on the host."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.columns.table import cells, placed
from dask_gpumr.compiler.types import TupleOf, Type, UnionOf

Words = NDArray[np.uint64]  # Of shape (count, width).


def includes(wide: Type, narrow: Type) -> bool:
    """Whether all values of ``narrow`` fit ``wide``."""
    if isinstance(narrow, UnionOf):
        return all(includes(wide, case) for case in narrow.cases)
    if isinstance(wide, UnionOf):
        return any(includes(case, narrow) for case in wide.cases)
    if isinstance(wide, TupleOf) and isinstance(narrow, TupleOf):
        wide_shape, narrow_shape = ((t.python, t.names, len(t.items)) for t in (wide, narrow))
        return wide_shape == narrow_shape and all(map(includes, wide.items, narrow.items))
    return wide == narrow


def split(kind: TupleOf, words: Words) -> Iterator[Words]:
    """The words of each field."""
    return (words[:, at : at + cells(item).width] for item, at in placed(kind))


def widened(wide: Type, narrow: Type, words: Words) -> Words:
    """For a type that `includes` the other. Strings keep their places in the heap."""
    if wide == narrow:
        return words
    rows = np.zeros((len(words), cells(wide).width), np.uint64)
    if isinstance(narrow, UnionOf):
        tags, *fields = split(narrow.stored, words)
        for tag, (case, field) in enumerate(zip(narrow.cases, fields, strict=True)):
            chosen = tags[:, 0] == tag
            rows[chosen] = widened(wide, case, field[chosen])
    elif isinstance(wide, UnionOf):
        tag = next(tag for tag, case in enumerate(wide.cases) if includes(case, narrow))
        tags, *fields = split(wide.stored, rows)
        tags[:], fields[tag][:] = tag, widened(wide.cases[tag], narrow, words)
    else:
        assert isinstance(wide, TupleOf)
        assert isinstance(narrow, TupleOf)
        parts = map(widened, wide.items, narrow.items, split(narrow, words))
        for field, part in zip(split(wide, rows), parts, strict=True):
            field[:] = part
    return rows

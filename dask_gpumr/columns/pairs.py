"""A partition of a result: pairs that stay in columns until someone iterates over them."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from dask_gpumr.columns.arrow import fields_of, holder, leaves, struct, type_of_arrow, unions
from dask_gpumr.columns.export import export, export_array
from dask_gpumr.columns.keys import holds_nan, is_stored_in_order, key_order, nan_order, plain_key
from dask_gpumr.columns.objects import to_objects
from dask_gpumr.columns.sizes import size_of

#: A struct array of keys and values, or a list of the pairs that fit no column.
Piece: TypeAlias = "pa.StructArray | list[tuple[Any, Any]]"
_BATCH = 1 << 16


class Pairs:
    """``report`` is whatever the maker of the pairs has to say of its work."""

    def __init__(self, pieces: Iterable[Piece], report: Any = None) -> None:
        self.pieces = [piece for piece in pieces if len(piece)]
        self.report = report

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[tuple[Any, Any]]]:
        for piece in self.pieces:
            if isinstance(piece, list):
                yield piece
            else:
                yield from (
                    to_objects(piece[at : at + _BATCH]) for at in range(0, len(piece), _BATCH)
                )

    def __sizeof__(self) -> int:
        return sum(map(piece_bytes, self.pieces))

    def __repr__(self) -> str:
        return f"<{len(self):,} pairs>"

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        """Some releases of Dask look at a partition's first item so."""
        return next(iter(Pairs([self._alone(index)])))

    def key_at(self, index: int) -> Any:
        piece = self._alone(index)
        return piece[0][0] if isinstance(piece, list) else to_objects(piece.field(0))[0]

    def _alone(self, index: int) -> Piece:
        index = range(len(self))[index]
        for piece in self.pieces:
            if index < len(piece):
                return piece[index : index + 1]
            index -= len(piece)
        raise IndexError(index)

    def slice(self, start: int, stop: int) -> list[Piece]:
        """Pieces that do not keep the other pairs alive."""
        pieces = []
        for piece in self.pieces:
            part = piece[max(start, 0) : max(stop, 0)]
            pieces.append(part if isinstance(part, list) else pa.concat_arrays([part]))
            start, stop = start - len(piece), stop - len(piece)
        return pieces

    def columns(self) -> pa.StructArray | None:
        """All pairs as one array, if they are in columns of one type."""
        types = {getattr(piece, "type", None) for piece in self.pieces}
        if len(types) != 1 or None in types:
            return None
        return self.pieces[0] if len(self.pieces) == 1 else pa.concat_arrays(self.pieces)

    def sorted(self) -> Piece:
        """In key order, and stable."""
        array = self.columns()
        if array is None or not is_stored_in_order(type_of_arrow(array.field(0).type)):
            return _in_key_order(list(self))
        table, order = _sort_keys(descending=[], ascending=leaves(array.field(0)))
        return array.take(pc.sort_indices(table, order)) if order else array

    def largest(self, k: int, rank: Callable[[Any], Any], field: int | None) -> list[Any]:
        """The ``k`` pairs of highest ``rank``, ties going to the smaller key. NaN ranks last.

        ``field`` is 0 or 1 if that field of a pair is its rank, and -1 if the whole pair is.
        """
        if k <= 0:
            return []
        pairs = list(Pairs(some for piece in self.pieces for some in _contenders(piece, k, field)))
        ranks = [*map(rank, pairs)]
        if holds_nan(ranks):
            ranks = [nan_order(each, -1) for each in ranks]
        least = heapq.nlargest(k, ranks)[-1] if pairs else None
        close = [(pair[0], at) for at, pair in enumerate(pairs) if not ranks[at] < least]
        order = (at for _, at in _in_key_order(close))
        return [pairs[at] for at in heapq.nlargest(k, order, key=ranks.__getitem__)]

    def to_arrow(self) -> pa.Table:
        """Raises unless one type of column holds all keys unchanged, and one all values."""
        tables = [pa.table(_fields(piece), names=["key", "value"]) for piece in self.pieces or [[]]]
        try:
            return pa.concat_tables(tables, promote_options="default")  # Promotes only nulls.
        except pa.ArrowException as error:
            raise TypeError("an Arrow column has one type, and these pairs have several") from error


def piece_bytes(piece: Piece) -> int:
    return size_of(piece) if isinstance(piece, list) else piece.nbytes


def joined_lists(pieces: Sequence[pa.StructArray]) -> pa.StructArray:
    """Each of a few keys once, with its lists from all ``pieces`` end to end."""
    keys = pa.concat_arrays([piece.field(0) for piece in pieces])
    lists = (scalar.values for piece in pieces for scalar in piece.field(1))
    groups: dict[Any, tuple[int, list[pa.Array]]] = {}
    for row, (key, values) in enumerate(zip(to_objects(keys), lists, strict=True)):
        groups.setdefault(plain_key(key), (row, []))[1].append(values)
    rows, parts = zip(*groups.values(), strict=True)
    bounds = [*accumulate((sum(map(len, part)) for part in parts), initial=0)]
    values = pa.LargeListArray.from_arrays(bounds, pa.concat_arrays([*chain.from_iterable(parts)]))
    return struct([keys.take(list(rows)), values], len(rows))


def _in_key_order(pairs: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    if {type(key) for key, _ in pairs} in ({str}, {int}, {bytes}):
        return sorted(pairs, key=itemgetter(0))
    return sorted(pairs, key=lambda pair: key_order(pair[0]))


def _fields(piece: Piece) -> list[pa.Array]:
    if isinstance(piece, list):
        return [export([pair[field] for pair in piece]) for field in (0, 1)]
    return [*map(export_array, piece.flatten())]


def _contenders(piece: Piece, k: int, field: int | None) -> list[Piece]:
    if isinstance(piece, list) or field is None:
        return [piece]
    ranks = piece if field < 0 else piece.field(field)
    if len(piece) <= k or _has_lists_or_dicts(ranks):
        return [piece]
    # Leaves compare as their values do only among rows that agree in every case.
    for union in unions(struct([piece.field(0), ranks], len(piece))):
        if len(tags := union.field(0).unique()) > 1:
            parts = (piece.filter(pc.equal(union.field(0), tag)) for tag in tags)
            return [some for part in parts for some in _contenders(part, k, field)]
    table, order = _sort_keys(descending=leaves(ranks), ascending=leaves(piece.field(0)))
    return [piece.take(pc.select_k_unstable(table, k, order)) if order else piece]


def _has_lists_or_dicts(array: pa.Array) -> bool:
    if not pa.types.is_struct(array.type):
        return bool(pa.types.is_large_list(array.type))
    return holder(array.type)[0] in (list, dict) or any(map(_has_lists_or_dicts, fields_of(array)))


def _sort_keys(
    descending: Sequence[pa.Array], ascending: Sequence[pa.Array]
) -> tuple[pa.RecordBatch, list[tuple[str, str]]]:
    directed = [(c, "descending") for c in descending] + [(c, "ascending") for c in ascending]
    directed = [(column, way) for column, way in directed if not pa.types.is_null(column.type)]
    table = pa.record_batch({str(at): column for at, (column, _) in enumerate(directed)})
    return table, [(str(at), way) for at, (_, way) in enumerate(directed)]

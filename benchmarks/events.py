"""Time jobs on JSON lines end to end, by the method of ``text.py``.

    python -m benchmarks.events events --size 4GB --engine cuda cpu

A line has about 300 bytes. Some have escapes or lack fields, and one in 200 is cut short.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import dask.bag as db
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import text, texts

_LINES = 1 << 16  # In a block.
_POOL = 1 << 14  # Of the values of each field.
_TYPES = "view", "view", "click", "search", "purchase", "purchase"


def events(seed: int, is_shuffled: bool = False) -> texts.Blocks:
    """If ``is_shuffled``, each line begins at another of its fields."""
    rng = np.random.default_rng(seed)
    words = texts.spellings(rng, 5000, 3, 9).to_pylist()
    countries = [code.upper() for code in texts.spellings(rng, 300, 2, 2).to_pylist()[:200]]

    def word() -> str:
        return str(words[rng.integers(len(words))])

    def name() -> str:
        return (word().replace("e", "é") if rng.random() < 0.1 else word()).title()

    def moment() -> str:
        return f"{np.datetime64('2024-01-01T00:00:00') + rng.integers(365 * 86400)}Z"

    def order() -> dict[str, Any]:
        amount, coupon = rng.integers(100, 50000) / 100, word() if rng.random() < 0.2 else None
        return {"amount": amount, "quantity": int(rng.integers(1, 9)), "coupon": coupon}

    def user() -> dict[str, Any]:
        return {"id": int(rng.integers(10**7)), "name": name(), "premium": rng.random() < 0.3}

    def field(key: str, values: Iterable[Any], share: float = 1) -> list[str]:
        """Half are written with \\u escapes, and half as UTF-8."""
        pairs = (json.dumps({key: value}, ensure_ascii=rng.random() < 0.5) for value in values)
        return [f"{pair[1:-1]}, " if rng.random() < share else "" for pair in pairs]

    pool, ranks = range(_POOL), texts.zipf(rng, _POOL, len(countries))
    fields = [
        field("id", rng.integers(10**12, size=_POOL).tolist()),
        field("time", (moment() for _ in pool)),
        field("type", rng.choice(_TYPES, _POOL).tolist(), 0.98),
        field("user", (user() for _ in pool)),
        field("geo", ({"country": countries[rank], "city": name()} for rank in ranks), 0.9),
        field("url", (f"https://example.com/{word()}/{word()}" for _ in pool), 0.9),
        field("tags", ([word() for _ in range(rng.integers(4))] for _ in pool), 0.6),
        field("note", (f'{word()} "{word()}"\n{word()}' for _ in pool), 0.2),
        field("order", (order() for _ in pool), 0.95),
    ]
    parts = pa.array([part for values in fields for part in values])

    def block(rng: np.random.Generator) -> pa.Array:
        first = rng.integers(len(fields) if is_shuffled else 1, size=_LINES)
        columns = (
            parts.take((first + at) % len(fields) * _POOL + rng.integers(_POOL, size=_LINES))
            for at in range(len(fields))
        )
        lines = pc.utf8_rtrim(pc.binary_join_element_wise("{", *columns, ""), ", ")
        cut = pc.utf8_slice_codeunits(lines, 0, 150)
        ended = pc.binary_join_element_wise(lines, "}", "")
        lines = pc.if_else(rng.random(_LINES) < 1 / 200, cut, ended)
        return pc.binary_join_element_wise(lines, "\n", "")

    return block


def load(line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError:
        return None


def purchases(lines: db.Bag) -> db.Bag:
    return lines.map(load).filter(lambda event: event and event.get("type") == "purchase")


def revenue_by_country(event: dict[str, Any]) -> Iterator[tuple[str, float]]:
    if order := event.get("order"):
        yield event.get("geo", {}).get("country", "unknown"), order["amount"] * order["quantity"]


EVENTS = text.Workload(
    events,
    revenue_by_country,
    "sum",
    """SELECT coalesce(geo.country, 'unknown'), sum("order".amount * "order".quantity)
       FROM read_ndjson($1, ignore_errors=true, columns={
         'type': 'VARCHAR',
         'geo': 'STRUCT(country VARCHAR)',
         'order': 'STRUCT(amount DOUBLE, quantity BIGINT)'})
       WHERE type = 'purchase' AND "order" IS NOT NULL GROUP BY 1""",
    steps=purchases,
)
WORKLOADS = {
    "events": EVENTS,
    "events-shuffled": replace(EVENTS, blocks=partial(events, is_shuffled=True)),
}
main = partial(text.main, workloads=WORKLOADS)

if __name__ == "__main__":
    main()

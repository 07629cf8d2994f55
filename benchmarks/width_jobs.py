"""The jobs of `benchmarks.width`, on lines of ``user;shop;page;price;units;time``."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import dask_gpumr as mr
from benchmarks.mappers import count_words


@dataclass(frozen=True)
class Case:
    mapper: Callable[[Any], Any]
    reducer: Any
    #: For DuckDB, from the table ``x``: the key's columns, and then the value's.
    sql: str
    source: str = "text"
    #: Whether DuckDB leaves the order of values open, so that only the keys can be compared.
    is_loose: bool = False


def keyed(key: Callable[[list[str]], Any], columns: str) -> Case:
    def mapper(line: str) -> Any:
        fields = line.split(";")
        return key(fields), int(fields[4])

    return Case(mapper, "sum", f"SELECT {columns}, sum(units) FROM x GROUP BY ALL")


def price(line: str) -> Any:
    fields = line.split(";")
    return fields[1], float(fields[3])


def units(line: str) -> Any:
    fields = line.split(";")
    return fields[1], int(fields[4])


def user(line: str) -> Any:
    fields = line.split(";")
    return fields[1], int(fields[0])


def both(line: str) -> Any:
    fields = line.split(";")
    return fields[1], (float(fields[3]), int(fields[4]))


def dear(line: str) -> Any:
    fields = line.split(";")
    return (fields[1], float(fields[3])) if float(fields[3]) > 990 else None


def by_shop(mapper: Any, reducer: Any, values: str, is_loose: bool = False) -> Case:
    return Case(mapper, reducer, f"SELECT shop, {values} FROM x GROUP BY shop", is_loose=is_loose)


def spread(line: str) -> Any:
    fields = line.split(";")
    return int(fields[0]), float(fields[3])


def pair(record: Any) -> Any:
    return record[0], record[1]


def row_total(row: Any) -> Any:
    return row.shop, row.price


_BY_SHOP = "SELECT shop, sum(price) FROM x GROUP BY shop"
_BY_USER = "SELECT user_id, sum(price) FROM x GROUP BY user_id"
_WORDS = """SELECT word, count(*) FROM (
    SELECT unnest(string_split(lower(line), ' ')) AS word FROM x) WHERE word <> '' GROUP BY word"""

CASES = {
    **{s: Case(price, "sum", _BY_SHOP, s) for s in ("text", "gzip", "zstd", "latin-1", "utf-16")},
    **{s: Case(pair, "sum", _BY_USER, s) for s in ("numpy", "dask-array", "bag")},
    **{s: Case(row_total, "sum", _BY_SHOP, s) for s in ("parquet", "pandas")},
    "real-text": Case(count_words, "sum", _WORDS, "real-text"),
    "key-int": keyed(lambda f: int(f[0]), "user_id"),
    "key-float": keyed(lambda f: float(f[3]), "price"),
    "key-bool": keyed(lambda f: float(f[3]) > 500, "price > 500"),
    "key-long-str": keyed(lambda f: f[2], "page"),
    "key-bytes": keyed(lambda f: f[1].encode(), "encode(shop)"),
    "key-tuple": keyed(lambda f: (f[1], int(f[4])), "shop, units"),
    "key-none-or-str": keyed(
        lambda f: f[1] if f[4] != "1" else None, "CASE WHEN units <> 1 THEN shop END"
    ),
    "key-date": keyed(lambda f: date.fromisoformat(f[5][:10]), "time::DATE"),
    "key-datetime": keyed(
        lambda f: datetime.fromisoformat(f[5][:16]), "date_trunc('minute', time)"
    ),
    "count": by_shop(price, "count", "count(*)"),
    "mean": by_shop(price, "mean", "avg(price)"),
    "min": by_shop(price, "min", "min(price)"),
    "arg-max": by_shop(both, "max", "unnest(max({'p': price, 'u': units}))"),
    "var": by_shop(price, "var", "var_samp(price)"),
    "std": by_shop(price, "std", "stddev(price)"),
    "median": by_shop(price, "median", "median(price)"),
    "first": by_shop(price, "first", "first(price)", is_loose=True),
    "last": by_shop(price, "last", "last(price)", is_loose=True),
    "list": by_shop(units, "list", "list(units)", is_loose=True),
    "set": by_shop(units, "set", "list(DISTINCT units)", is_loose=True),
    "nunique": by_shop(user, "nunique", "count(DISTINCT user_id)"),
    "top": by_shop(price, mr.top(10), "max(price, 10)"),
    "several": by_shop(price, ("min", "mean", "max"), "min(price), avg(price), max(price)"),
    "per-field": by_shop(both, mr.per_field("mean", "sum"), "avg(price), sum(units)"),
    "function": by_shop(user, lambda a, b: a ^ b, "bit_xor(user_id)"),
    "per-group": Case(
        spread,
        mr.per_group(lambda key, values: max(values) - min(values)),
        "SELECT user_id, max(price) - min(price) FROM x GROUP BY user_id",
    ),
    "per-large-group": by_shop(
        price,
        mr.per_group(lambda key, values: max(values) - min(values)),
        "max(price) - min(price)",
    ),
    "map-only": Case(dear, None, "SELECT shop, price FROM x WHERE price > 990"),
}

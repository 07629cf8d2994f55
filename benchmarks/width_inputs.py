"""One table of sales in every form that a job takes, each beside the same for DuckDB."""

from __future__ import annotations

import gzip
import math
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

import dask_gpumr as mr
from benchmarks import texts
from benchmarks.h2o import partitioned

_LINE_BYTES = 76  # About.
_FILE_BYTES, _MOST_FILES = 64 * 10**6, 16  # Beyond these, the files are listed again.
_MOST_OBJECTS = 2 * 10**6
_TYPES = "user_id BIGINT, shop VARCHAR, page VARCHAR, price DOUBLE, units BIGINT, time TIMESTAMP"
_COLUMNS = str(dict(column.split() for column in _TYPES.split(", ")))
_CSV = "header=false, auto_detect=false, quote='', escape=''"


@dataclass(frozen=True)
class Input:
    collection: Callable[[], Any]
    #: What DuckDB selects from: SQL, or an object that it scans.
    peer: Any
    nbytes: int
    #: For the command, if it takes this input.
    arguments: list[str] = field(default_factory=list)


class Sales:
    """10^6 users, 1,000 shops, 10^5 pages of Zipf(1), 10^5 prices and a year of times."""

    def __init__(self, size: int, seed: int, folder: Path) -> None:
        self._size, self._seed, self._folder = size, seed, folder
        self._files = min(_MOST_FILES, math.ceil(size / _FILE_BYTES))
        self._listings = max(1, round(size / (self._files * _FILE_BYTES)))

    def _each(self, make: Callable[[int], Any]) -> list[Any]:
        with ThreadPoolExecutor() as threads:
            return list(threads.map(make, range(self._files)))

    @cached_property
    def _tables(self) -> list[pa.Table]:
        rng = np.random.default_rng(self._seed)
        shops = pc.replace_substring(texts.spellings(rng, 1000, 4, 14), "q", "é")
        pages = pc.binary_join_element_wise("/shop", texts.spellings(rng, 10**5, 10, 30), "/")
        count = self._size // (self._files * self._listings * _LINE_BYTES)

        def table(number: int) -> pa.Table:
            rng = np.random.default_rng([self._seed, number])
            columns = {
                "user_id": rng.integers(10**6, size=count),
                "shop": shops.take(rng.integers(len(shops), size=count)),
                "page": pages.take(texts.zipf(rng, count, len(pages))),
                "price": rng.integers(10**5, size=count) / 100,
                "units": rng.integers(1, 20, count),
                "time": np.datetime64("2026", "s") + rng.integers(365 * 86400, size=count),
            }
            return pa.table(columns)

        return self._each(table)

    @cached_property
    def _texts(self) -> list[pa.Buffer]:
        def text(number: int) -> pa.Buffer:
            options = pa.csv.WriteOptions(include_header=False, delimiter=";", quoting_style="none")
            pa.csv.write_csv(self._tables[number], sink := pa.BufferOutputStream(), options)
            return sink.getvalue()

        return self._each(text)

    def _written(self, suffix: str, write: Callable[[int, str], Any]) -> list[str]:
        paths = [str(self._folder / f"{at}.{suffix}") for at in range(self._files)]
        if not Path(paths[0]).exists():
            self._each(lambda at: write(at, paths[at]))
        return paths * self._listings

    def _text(self, suffix: str, encoding: str = "utf-8") -> Input:
        def write(number: int, path: str) -> None:
            data = self._texts[number]
            # At the level that each codec's command has by default.
            with (
                gzip.open(path, "wb", 6) if path.endswith(".gz") else pa.output_stream(path) as file
            ):
                file.write(data if encoding == "utf-8" else str(data, "utf-8").encode(encoding))

        paths = self._written(suffix, write)
        return Input(
            lambda: mr.read_text(paths, encoding=encoding),
            f"read_csv({paths}, columns={_COLUMNS}, delim=';', encoding='{encoding}', {_CSV})",
            sum(map(len, self._texts)) * self._listings,
            [*paths, "--encoding", encoding],
        )

    def _real_text(self) -> Input:
        """The sources of Python's library and packages, without tabs or other characters
        at which DuckDB would not split as Python does."""
        path, most = self._folder / "sources.txt", min(self._size, _FILE_BYTES * 4)
        folders = dict.fromkeys(map(sysconfig.get_path, ("stdlib", "purelib")))
        odd = bytes([*range(10), *range(11, 32), *range(127, 256)])
        with path.open("wb") as file:
            for source in (each for folder in folders for each in Path(folder).rglob("*.py")):
                if file.tell() >= most:
                    break
                file.write(source.read_bytes().translate(None, odd)[: most - file.tell()] + b"\n")
        paths = [str(path)] * max(1, round(self._size / path.stat().st_size))
        lines = f"read_csv({paths}, columns={{'line': 'VARCHAR'}}, delim=chr(1), {_CSV})"
        return Input(lambda: mr.read_text(paths), lines, len(paths) * path.stat().st_size, paths)

    def _parquet(self) -> Input:
        paths = self._written(
            "parquet", lambda at, to: pa.parquet.write_table(self._tables[at], to)
        )
        size = sum(table.nbytes for table in self._tables) * self._listings
        return Input(lambda: dd.read_parquet(paths), f"read_parquet({paths})", size)

    def _pandas(self) -> Input:
        table = pa.concat_tables(self._tables * self._listings).select(["shop", "price"])
        frame = table.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
        held = partitioned(frame, self._files * self._listings).persist()
        return Input(lambda: held, frame, table.nbytes)

    @cached_property
    def _arrays(self) -> dict[str, Any]:
        table = pa.concat_tables(self._tables)
        count = self._size // 16
        return {name: np.resize(table[name].to_numpy(), count) for name in ("user_id", "price")}

    def _array(self, form: Callable[[Any], Any]) -> Input:
        arrays = self._arrays
        frame = pd.DataFrame(arrays, copy=False)
        members = tuple(map(form, arrays.values()))  # Dask copies them.
        return Input(lambda: members, frame, self._size)

    def _bag(self) -> Input | None:
        """DuckDB is given the table, so the objects' conversion counts against us alone."""
        table = pa.concat_tables(self._tables).select(["user_id", "price"])
        if len(table) * self._listings > _MOST_OBJECTS:
            return None
        bag = db.from_sequence(zip(*table.to_pydict().values(), strict=True), npartitions=16)
        return Input(lambda: bag, table, table.nbytes)

    def as_input(self, source: str) -> Input | None:
        """None if it would be too large in that form."""
        forms: dict[str, Callable[[], Input | None]] = {
            "text": lambda: self._text("txt"),
            "gzip": lambda: self._text("txt.gz"),
            "zstd": lambda: self._text("txt.zst"),
            "latin-1": lambda: self._text("latin", "latin-1"),
            "utf-16": lambda: self._text("utf16", "utf-16"),
            "real-text": self._real_text,
            "parquet": self._parquet,
            "pandas": self._pandas,
            "numpy": lambda: self._array(np.asarray),
            "dask-array": lambda: self._array(lambda a: da.from_array(a, 1 << 23, name=False)),
            "bag": self._bag,
        }
        return forms[source]()

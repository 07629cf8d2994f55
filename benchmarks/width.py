"""Time every source, type of key and reducer, through each interface, beside DuckDB.

    python -m benchmarks.width --size 1MB 100MB 10GB --through method command cluster

One axis varies at a time, from a sum of prices by shop over text. The method and the cluster are
timed up to an Arrow table, in processes that have run the job. The command is timed as a whole new
process, with a full compile cache, up to a Parquet file, or JSON lines for sets. Past 1 GB, the
files are listed again.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import dask
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet
from dask.utils import parse_bytes
from distributed import Client, LocalCluster

import dask_gpumr as mr
from benchmarks.h2o import digest
from benchmarks.timing import print_table, timed
from benchmarks.width_inputs import Input, Sales
from benchmarks.width_jobs import CASES, Case

_FEW = 10**4  # Rows, which are compared one by one.
_READERS = {".parquet": pa.parquet.read_table, ".jsonl": pa.json.read_json}


def by_method(case: Case, source: Input) -> pa.Table:
    result = mr.map_reduce(source.collection(), case.mapper, case.reducer, strict=True)
    if case.reducer == "set":  # No Arrow column holds one.
        return pa.table({"key": [key for key, _ in result.compute()]})
    return result.to_arrow()


def by_cluster(case: Case, source: Input, client: Client) -> pa.Table:
    with client.as_current(), dask.config.set(scheduler=client):
        return by_method(case, source)


def by_command(name: str, source: Input, folder: Path, engine: str) -> Path:
    job = folder / "job.py"
    output = folder / ("result.jsonl" if CASES[name].reducer == "set" else "result.parquet")
    job.write_text(
        "from benchmarks.width_jobs import CASES\n"
        f"mapper, reducer = CASES[{name!r}].mapper, CASES[{name!r}].reducer\n"
    )
    command = [sys.executable, "-m", "dask_gpumr", "run", job, *source.arguments]
    subprocess.run([*command, "--engine", engine, "--output", output], check=True)
    return output


def by_duckdb(database: Any, case: Case, source: Input) -> pa.Table:
    if not isinstance(table := source.peer, str):
        database.register(table := "held", source.peer)
    return database.sql(f"WITH x AS (FROM {table}) {case.sql}").to_arrow_table()


def check(database: Any, case: Case, found: pa.Table, expected: pa.Table) -> None:
    """DuckDB's float sums are not exact."""
    assert len(found) == len(expected), "the numbers of rows differ"
    digests = []
    for table in found.flatten(), expected:
        table = table.select([0]) if case.is_loose else table
        table = table.rename_columns([f"c{at}" for at in range(table.num_columns)])
        digests.append(digest(database.from_arrow(table), len(table) <= _FEW))
    assert digests[0][0] == digests[1][0], "the keys or the integers differ"
    np.testing.assert_allclose(digests[0][1], digests[1][1], rtol=1e-9)


def measure(
    name: str, source: Input, folder: Path, client: Client | None, options: argparse.Namespace
) -> dict[str, str]:
    case, database = CASES[name], duckdb.connect()
    database.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
    peer, expected = timed(partial(by_duckdb, database, case, source), options.peer_repeats, False)
    row = {"Case": name, "MB": f"{source.nbytes / 1e6:.0f}", "DuckDB, ms": f"{peer * 1e3:.0f}"}
    runs = {
        "method": partial(by_method, case, source),
        "cluster": partial(by_cluster, case, source, client),
        "command": partial(by_command, name, source, folder, options.engine),
    }
    for way in options.through:
        row[way] = ""
        if way != "command" or source.arguments:
            seconds, found = timed(runs[way], options.repeats, warm_up=way != "command")
            found = _READERS[found.suffix](found) if way == "command" else found
            check(database, case, found, expected)
            row[way] = f"{seconds * 1e3:.0f} ({peer / seconds:.2g}x)"
    return row


def rows(size: int, client: Client | None, options: argparse.Namespace) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        sales = Sales(size, options.seed, Path(folder))
        for name in options.cases:
            if source := sales.as_input(CASES[name].source):
                yield measure(name, source, Path(folder), client, options)


def main(arguments: list[str] | None = None) -> None:
    ways = ["method", "cluster", "command"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", nargs="+", type=parse_bytes, default=[10**6, 10**8, 10**10])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--through", nargs="+", choices=ways, default=ways)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--engine", default="cuda")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-repeats", type=int, default=3)
    parser.add_argument("--folder", help="where the generated files go")
    options = parser.parse_args(arguments)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"gpumr.engine": options.engine}))
        client = None
        if "cluster" in options.through:
            start = mr.LocalGPUCluster if options.engine == "cuda" else LocalCluster
            cluster = stack.enter_context(start(host="127.0.0.1", dashboard_address="127.0.0.1:0"))
            client = stack.enter_context(Client(cluster, set_as_default=False))
        for size in options.size:
            print_table(rows(size, client, options))


if __name__ == "__main__":
    main()

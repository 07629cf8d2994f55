"""``read_text`` for files as people save them."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import dask.bag as db
from dask.utils import parse_bytes
from fsspec.core import OpenFile, open_files

from dask_gpumr.sources import text
from dask_gpumr.sources.files import TextFile, decodes_by_line
from dask_gpumr.sources.text import TextSource

_CHUNK_BYTES = 1 << 24


def read_text(
    urlpath: Any,
    blocksize: int | str = "64MiB",
    compression: str | None = "infer",
    encoding: str = "utf-8",
    errors: str = "strict",
    linedelimiter: str | None = None,
    storage_options: dict[str, Any] | None = None,
    include_path: bool = False,
    skiprows: int = 0,
) -> db.Bag:
    """A Bag of the lines of files, like ``dask.bag.read_text``'s, without a byte order mark.

    ``skiprows`` lines are left out at the start of each file. Large local UTF-8 files are divided
    into partitions of ``blocksize``, and small ones share them.
    """
    if not isinstance(skiprows, int) or skiprows < 0:
        raise ValueError(f"skiprows must be a number of lines, not {skiprows!r}")
    if (share := parse_bytes(blocksize)) < 1:
        raise ValueError(f"blocksize must be a positive number of bytes, not {blocksize!r}")
    found = open_files(urlpath, compression=compression, **storage_options or {})
    if not found:
        raise FileNotFoundError(f"no file matches {urlpath!r}")

    if include_path or linedelimiter is not None or not decodes_by_line(encoding, errors):
        by_file = db.read_text(
            urlpath, None, compression, encoding, errors, linedelimiter,
            storage_options=storage_options, include_path=include_path,
        )  # fmt: skip
        return by_file.map_partitions(_without_head, skiprows, include_path)  # type: ignore[no-any-return]

    sources = text.divide([_inspected(file, errors, skiprows) for file in found], share)
    name = f"read-text-{uuid.uuid4().hex}"
    tasks: dict[Any, Any] = {
        (name, index): (_lines, source) for index, source in enumerate(sources)
    }
    return db.Bag(tasks, name, len(tasks))


def own_files(bag: db.Bag) -> list[TextFile] | None:
    """The files as they are now, if ``bag`` is one that `read_text` made and nothing more."""
    if not bag.name.startswith("read-text-"):
        return None
    tasks: list[Any] = [bag.dask[bag.name, index] for index in range(bag.npartitions)]
    if not all(isinstance(task, tuple) and task[0] is _lines for task in tasks):
        return None
    files = [span.file for _, source in tasks for span in source.spans if span.start == 0]
    return [
        _inspected(
            OpenFile(file.fs, file.path, compression=file.compression), file.errors, file.skiprows
        )
        for file in files
    ]


def _inspected(file: OpenFile, errors: str, skiprows: int) -> TextFile:
    return replace(TextFile.inspect(file, errors), drops_bom=True, skiprows=skiprows)


def _lines(source: TextSource) -> list[str]:
    try:
        return [line for chunk in source.chunks(_CHUNK_BYTES) for _, line in chunk.records()]
    finally:
        source.verify()


def _without_head(items: Iterable[Any], skiprows: int, has_paths: bool) -> list[Any]:
    rest: Iterator[Any] = islice(items, skiprows, None)
    first = [] if skiprows else list(islice(rest, 1))
    if has_paths:
        first = [(line.removeprefix("\ufeff"), path) for line, path in first if line != "\ufeff"]
    else:
        first = [line.removeprefix("\ufeff") for line in first if line != "\ufeff"]
    return [*first, *rest]

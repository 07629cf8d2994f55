"""``read_text`` for files as people save them."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import dask.bag as db
from dask.bag.core import reify
from dask.utils import parse_bytes
from fsspec.core import OpenFile, open_files
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import stringify_path

from dask_gpumr.sources.compression import WHOLE_ZIP
from dask_gpumr.sources.files import TextFile, inspect, with_paths
from dask_gpumr.sources.names import is_local, local_paths
from dask_gpumr.sources.text import Shares, TextSource
from dask_gpumr.sources.text_format import TextFormat

_TAR = re.compile(r"\.(tar(\.(gz|bz2|xz|zst))?|tgz)$", re.IGNORECASE)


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

    ``skiprows`` lines are left out at the start of each file. Large files that can seek
    are divided into partitions of ``blocksize``, and small files share them.
    """
    if not isinstance(skiprows, int) or skiprows < 0:
        raise ValueError(f"skiprows must be a number of lines, not {skiprows!r}")
    if (share := parse_bytes(blocksize)) < 1:
        raise ValueError(f"blocksize must be a positive number of bytes, not {blocksize!r}")
    known = None if compression == "zstd" else compression
    found = _found(urlpath, known, storage_options or {})
    for file in found:
        file.compression = _compression_of(file, compression)
    format = TextFormat(encoding, errors, linedelimiter, drops_bom=True, skiprows=skiprows)
    name = f"read-text-{uuid.uuid4().hex}"
    files = inspect(found, format)
    tasks = _Tasks(name, Shares(with_paths(files) if include_path else files, share))
    return db.Bag(tasks, name, len(tasks))


def _found(urlpath: Any, compression: str | None, options: dict[str, Any]) -> list[OpenFile]:
    is_list = isinstance(urlpath, list | tuple | set)
    names = [*map(stringify_path, urlpath if is_list else [urlpath])]
    if not names or options.get("protocol") or not all(map(is_local, names)):
        return _some(open_files(urlpath, compression=compression, **options), urlpath)
    fs = LocalFileSystem()
    paths = (path for name in names for path in _some(local_paths(name), name))
    return [OpenFile(fs, path, compression=compression) for path in paths]


def _compression_of(file: OpenFile, named: str | None) -> str | None:
    if named == "infer" and _TAR.search(file.path):  # Its headers would pass for text.
        raise ValueError(
            f"{file.path} is an archive: name its files, as in 'tar://**/*.txt::a.tar'"
        )
    if named == "infer" and file.path.endswith(".parquet"):
        raise ValueError(f"{file.path} is not text: read it with dask.dataframe.read_parquet")
    # Arrow reads zstd, which fsspec knows only if a further package is there.
    if named == "zstd" or (named == "infer" and file.path.endswith(".zst")):
        return "zstd"
    return WHOLE_ZIP if file.compression == "zip" else file.compression


def _some(matches: list[Any], pattern: Any) -> list[Any]:
    if not matches:
        raise FileNotFoundError(f"no file matches {pattern!r}")
    return matches


def own_files(bag: db.Bag) -> list[TextFile] | None:
    """The files as they are now, if ``bag`` is their lines from `read_text` and nothing more."""
    tasks = getattr(bag.dask.layers.get(bag.name), "mapping", None)
    if not isinstance(tasks, _Tasks) or len(tasks) != bag.npartitions:
        return None
    first = tasks.shares.files[0]
    files = inspect(tasks.shares.files, first.format)
    return with_paths(files) if first.label else files


class _Tasks(Mapping[Any, Any]):
    """Made on demand, since a job divides the files anew and uses none of them."""

    def __init__(self, name: str, shares: Shares) -> None:
        self._name, self.shares = name, shares

    def __len__(self) -> int:
        return len(self.shares)

    def __iter__(self) -> Iterator[tuple[str, int]]:
        return zip(repeat(self._name), range(len(self)))

    def __getitem__(self, key: Any) -> tuple[Any, ...]:
        match key:
            case (self._name, int(index)) if 0 <= index < len(self):
                # Dask drops `reify` where it fuses a task with the next, which then streams.
                return reify, (_lines, self.shares[index])
        raise KeyError(key)


def _lines(source: TextSource) -> Iterator[Any]:
    try:
        yield from source.bag_items()
    finally:
        source.verify()

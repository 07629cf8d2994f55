"""The settings that ``dask.config`` holds under ``gpumr``."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import dask
from dask.utils import parse_bytes

_LEAST_LIMIT = 10**6


def engine() -> str:
    return dask.config.get("gpumr.engine", "auto")  # type: ignore[no-any-return]


def cache_dir() -> Path | None:
    folder = dask.config.get("gpumr.cache-dir", None)
    return Path(folder).expanduser().absolute() if folder else None


def memory_limit() -> int | None:
    written = dask.config.get("gpumr.memory-limit", None)
    if written in (None, "auto"):
        return None
    with suppress(ValueError, TypeError, OverflowError):
        limit = parse_bytes(written) if isinstance(written, str) else int(written)
        if limit >= _LEAST_LIMIT:
            return limit
    raise ValueError(
        f"gpumr.memory-limit must be a size of at least 1 MB, such as '2GB', not {written!r}"
    )

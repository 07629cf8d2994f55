"""The settings that ``dask.config`` holds under ``gpumr``."""

from __future__ import annotations

from pathlib import Path

import dask


def engine() -> str:
    return dask.config.get("gpumr.engine", "auto")  # type: ignore[no-any-return]


def cache_dir() -> Path | None:
    folder = dask.config.get("gpumr.cache-dir", None)
    return Path(folder).expanduser().absolute() if folder else None

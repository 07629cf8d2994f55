"""The C++ sources, and the disposable on-disk cache of what is built from them."""

from __future__ import annotations

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
#: The include root: inside the package when installed, beside it in a checkout.
SOURCES = _PACKAGE / "_cuda" if (_PACKAGE / "_cuda").is_dir() else _PACKAGE.parent / "cuda"


def directory(configured: Path | None = None) -> Path:
    """By default, in the cache of the user who runs this process."""
    return configured or _within(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))


@functools.cache
def _within(folder: str) -> Path:
    """Every task asks."""
    return Path(folder, "dask-gpumr")


def built(folder: Path, recipe: Sequence[str], build: Callable[[Path], None]) -> Path:
    """The file that ``build`` writes, reused while ``recipe`` and the C++ sources are the same.

    ``recipe`` is everything else that affects the output: source text, compiler, flags, target.
    """
    name = hashlib.sha256(repr((_sources_digest(), *recipe)).encode()).hexdigest()[:40]
    path = folder / name
    if not (_is_private(folder) and (path.exists() or os.access(folder, os.W_OK))):
        path = _scratch() / name
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as work:
            build(Path(work, name))
            os.replace(Path(work, name), path)
    return path


def _is_private(folder: Path) -> bool:
    """Whether only this user can put files there. They are loaded as code."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return False
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


@functools.cache
def _scratch() -> Path:
    path = tempfile.mkdtemp(prefix="dask-gpumr-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)


@functools.cache
def _sources_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(SOURCES.glob("*/*.c*")):
        digest.update(path.read_bytes())
    return digest.hexdigest()

"""``os.path`` for strings, as on POSIX."""

from __future__ import annotations

import posixpath

from dask_gpumr.compiler.prelude.intrinsics import only_str
from dask_gpumr.compiler.registry import stands_for


@stands_for(posixpath.basename)
def _basename(p: str) -> str:
    return only_str(p).rpartition("/")[2]


@stands_for(posixpath.split)
def _split(p: str) -> tuple[str, str]:
    name = _basename(p)
    folder = p.removesuffix(name)
    return folder.rstrip("/") or folder, name


@stands_for(posixpath.dirname)
def _dirname(p: str) -> str:
    return _split(p)[0]


@stands_for(posixpath.splitext)
def _splitext(p: str) -> tuple[str, str]:
    if "." not in _basename(p).lstrip("."):
        return p, ""
    root = p.rpartition(".")[0]
    return root, p.removeprefix(root)

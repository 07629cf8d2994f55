"""C++ text to a shared library, with the host's compiler."""

from __future__ import annotations

import functools
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from dask_gpumr.engines import cache

# Contracting a * b + c into one instruction would change CPython's bits.
_FLAGS = (
    *("-std=c++17", "-O2", "-shared", "-fPIC", "-fno-semantic-interposition", "-fno-exceptions"),
    *("-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-fno-strict-aliasing", "-w"),
)


def find_compiler() -> tuple[str, ...] | None:
    """The command that compiles C++, or None on a machine without one."""
    command = tuple(shlex.split(os.environ.get("CXX") or "c++"))
    return command if shutil.which(command[0]) else None


def build_library(source: str, cache_dir: Path, flags: Sequence[str] = ()) -> Path:
    compiler = find_compiler()
    if compiler is None:
        raise RuntimeError("the cpu engine needs a C++ compiler: install g++, or name one in CXX")
    command = (*compiler, *_FLAGS, *flags)

    def build(target: Path) -> None:
        done = subprocess.run(
            [*command, f"-I{cache.SOURCES}", "-x", "c++", "-", "-o", str(target)],
            input=source,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{compiler[0]} failed:\n{done.stderr}")

    return cache.built(cache_dir, (source, *command, _version(compiler), platform.machine()), build)


@functools.cache
def _version(compiler: tuple[str, ...]) -> str:
    return subprocess.run([*compiler, "--version"], capture_output=True, text=True).stdout

"""C++ text to a cubin, with NVRTC. This needs no GPU and no driver."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from dask_gpumr.engines import cache

# Fusing a * b + c into one instruction would change CPython's bits.
_FLAGS = ("--std=c++17", "--device-as-default-execution-space", "--fmad=false")


def build_cubin(source: str, cache_dir: Path, capability: int) -> Path:
    """Compile for a compute capability such as 90."""
    from cuda.bindings import nvrtc

    flags = (*_FLAGS, f"--gpu-architecture=sm_{capability}")

    def build(target: Path) -> None:
        (program,) = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"job.cu", 0, [], []))
        try:
            options = [os.fsencode(flag) for flag in (*flags, f"-I{cache.SOURCES}")]
            (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
            if status:
                log = bytearray(*_checked(nvrtc.nvrtcGetProgramLogSize(program)))
                _checked(nvrtc.nvrtcGetProgramLog(program, log))
                raise RuntimeError(f"NVRTC failed:\n{log.decode(errors='replace')}")
            cubin = bytearray(*_checked(nvrtc.nvrtcGetCUBINSize(program)))
            _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
            target.write_bytes(cubin)
        finally:
            nvrtc.nvrtcDestroyProgram(program)

    return cache.built(cache_dir, (source, *flags, str(_checked(nvrtc.nvrtcVersion()))), build)


def _checked(returned: tuple[Any, ...]) -> list[Any]:
    status, *values = returned
    if status:
        raise RuntimeError(f"NVRTC failed: {status.name}")
    return values

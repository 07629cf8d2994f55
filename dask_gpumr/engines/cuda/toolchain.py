"""C++ text to a cubin, with NVRTC. This needs no GPU and no driver."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from dask_gpumr.engines import cache
from dask_gpumr.engines.cuda import nvrtc_command

# Fusing a * b + c into one instruction would change CPython's bits.
_FLAGS = ("--std=c++17", "--device-as-default-execution-space", "--fmad=false")

#: The least compute capability that the kernels are built for. CUDA 13 takes no less either.
OLDEST_CAPABILITY = 75


def build_cubin(source: str, cache_dir: Path, capability: int) -> Path:
    """Compile for a compute capability such as 90."""
    from cuda.bindings import nvrtc

    flags = (*_FLAGS, f"--gpu-architecture=sm_{capability}")

    def build(target: Path) -> None:
        done = subprocess.run(
            [sys.executable, "-P", nvrtc_command.__file__, target, *flags, f"-I{cache.SOURCES}"],
            input=source.encode(),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Out of reach of a terminal's Ctrl-C.
        )
        if done.returncode:
            raise RuntimeError(f"NVRTC failed:\n{done.stderr.decode(errors='replace')}")

    return cache.built(cache_dir, (source, *flags, str(nvrtc.nvrtcVersion()[1:])), build)

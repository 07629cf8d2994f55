"""Which engine runs in this process. Nothing here happens before a task asks."""

from __future__ import annotations

import functools
import glob
import os
import threading
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from dask_gpumr.engines.cpu.device import CpuDevice
from dask_gpumr.engines.cpu.toolchain import find_compiler
from dask_gpumr.engines.cuda.device import CudaDevice, SharedGpu
from dask_gpumr.engines.device import Device

ENGINES = ("auto", "cuda", "cpu", "python")
#: The engine that replaces any other in a helper process, which must leave the GPU alone.
stand_in: ContextVar[str | None] = ContextVar("stand_in", default=None)
_opening = threading.Lock()


class Choice(NamedTuple):
    device: Device | None  # None for the python engine.
    regret: str | None = None  # Why `auto` could not have a faster one.

    @property
    def name(self) -> str:
        return self.device.name if self.device else "python"


def choose(engine: str, cache_dir: Path) -> Choice:
    with _opening:
        return _choose(stand_in.get() or engine, cache_dir, os.getpid())


@functools.cache
def _choose(engine: str, cache_dir: Path, process: int) -> Choice:
    if engine == "python":
        return Choice(None)
    if engine == "cpu":
        return Choice(CpuDevice(cache_dir))
    if engine == "cuda":
        try:
            return Choice(CudaDevice(_shared_gpu(process), cache_dir))
        except Exception as error:
            raise RuntimeError(
                f"the cuda engine cannot start: {error}. It needs an NVIDIA GPU with its driver, "
                "and dask-gpumr's extra cuda12 or cuda13. Without a GPU, use engine='auto'."
            ) from error
    regret = None
    if has_gpu():
        try:
            return _choose("cuda", cache_dir, process)
        except RuntimeError as error:
            regret = f"this machine has a GPU, but {error}"
    if find_compiler():
        return _choose("cpu", cache_dir, process)._replace(regret=regret)
    return Choice(None, regret or "no C++ compiler was found. For speed, install g++ or set CXX.")


@functools.cache
def _shared_gpu(process: int) -> SharedGpu:
    from dask_gpumr.engines.cuda.runtime import CupyGpu

    return SharedGpu(CupyGpu())


def has_gpu() -> bool:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and bool(glob.glob("/dev/nvidia[0-9]*") or os.path.exists("/dev/dxg"))

"""Which engine runs in this process, and on which GPU. Nothing happens here before a task asks."""

from __future__ import annotations

import functools
import glob
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from dask_gpumr.engines import cache
from dask_gpumr.engines.cpu.device import CpuDevice
from dask_gpumr.engines.cpu.toolchain import find_compiler
from dask_gpumr.engines.cuda.device import CudaDevice
from dask_gpumr.engines.cuda.gpu import Gpu
from dask_gpumr.engines.cuda.shared import SharedGpu
from dask_gpumr.engines.cuda.startup import driver_starting
from dask_gpumr.engines.device import Device

ENGINES = ("auto", "cuda", "cpu", "python")
#: The engine that replaces any other in a helper process, which must leave the GPU alone.
stand_in: ContextVar[str | None] = ContextVar("stand_in", default=None)


class Gpus:
    """A process's GPUs, as one engine has them. All but the first open when there is work."""

    def __init__(self, open_device: Callable[[int], CudaDevice]) -> None:
        self._open_device = open_device
        self.first = open_device(0)
        self._devices = {0: self.first}
        self._unopened = list(range(1, self.first.gpu.limits.gpus))
        self._tasks: Counter[int] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def least_busy(self, near: int | None) -> Iterator[Device]:
        """For one task, or the GPU ``near``, which holds its input, if that is open."""
        with self._lock:
            index = (
                near if near in self._devices else min(self._devices, key=self._tasks.__getitem__)
            )
            assert index is not None
            if self._unopened and (self._tasks[index] or near in self._unopened):
                wanted = near if near in self._unopened else self._unopened[0]
                assert wanted is not None
                self._unopened.remove(wanted)
                threading.Thread(target=self._open, args=[wanted]).start()
            self._tasks[index] += 1
        try:
            yield self._devices[index]
        finally:
            with self._lock:
                self._tasks[index] -= 1

    def _open(self, index: int) -> None:
        with suppress(Exception):  # As when another process has it to itself. The others serve.
            device = self._open_device(index)
            with self._lock:
                self._devices[index] = device


class Choice(NamedTuple):
    device: Device | None  # None for the python engine.
    regret: str | None = None  # Why `auto` could not have a faster one.
    gpus: Gpus | None = None  # If `device` is the first of these.

    @property
    def name(self) -> str:
        return self.device.name if self.device else "python"


class _Process:
    """What is open. A forked child starts anew, since no thread or CUDA context comes along."""

    def __init__(self, parent: _Process | None = None) -> None:
        self.parent = parent  # Kept, so that nothing of it is handed to the driver.
        self.lock = threading.Lock()
        self.choose = functools.cache(self._choose)
        self.shared: dict[tuple[int, int | None], SharedGpu] = {}

    def _choose(self, engine: str, cache_dir: Path, limit: int | None) -> Choice:
        if engine == "python":
            return Choice(None)
        if engine == "cpu":
            return (
                Choice(CpuDevice(cache_dir))
                if limit is None
                else self.choose(engine, cache_dir, None)
            )
        if engine == "cuda":
            return self._cuda(cache_dir, limit)
        regret = None
        if has_gpu():
            try:
                return self.choose("cuda", cache_dir, limit)
            except RuntimeError as error:
                regret = f"this machine has a GPU, but {error}"
        if find_compiler():
            return self.choose("cpu", cache_dir, None)._replace(regret=regret)
        return Choice(
            None, regret or "no C++ compiler was found. For speed, install g++ or set CXX."
        )

    def _cuda(self, cache_dir: Path, limit: int | None) -> Choice:
        try:
            gpus = Gpus(lambda index: CudaDevice(self._shared_gpu(index, limit), cache_dir))
        except Exception as error:
            advice = _AFTER_FORK if self.parent else _NEEDS
            raise RuntimeError(f"the cuda engine cannot start: {error}. {advice}") from error
        return Choice(gpus.first, None, gpus)

    def _shared_gpu(self, index: int, limit: int | None) -> SharedGpu:
        """Jobs with one limit share a budget, and all share the GPU's feeder."""
        if (index, limit) not in self.shared:
            feeders = [s.feeder for (at, _), s in self.shared.copy().items() if at == index]
            made = SharedGpu(open_gpu(index), limit, feeders[0] if feeders else None)
            self.shared.setdefault((index, limit), made)
        return self.shared[index, limit]


_NEEDS = (
    "It needs an NVIDIA GPU with its driver, and dask-gpumr's extra cuda12 or cuda13. "
    "Without a GPU, use engine='auto'."
)
_AFTER_FORK = (
    "This process was forked, and CUDA cannot be used in the child of a process that has used it. "
    "Start processes with the method 'spawn'."
)
_process = _Process()


def _after_fork() -> None:
    global _process
    _process = _Process(_process)


os.register_at_fork(after_in_child=_after_fork)


def choose(engine: str, cache_dir: Path | None = None, limit: int | None = None) -> Choice:
    with _process.lock:
        return _process.choose(stand_in.get() or engine, cache.directory(cache_dir), limit)


def release_caches() -> None:
    """Give the drivers back all GPU memory that is not in use."""
    for shared in _process.shared.copy().values():
        shared.budget.release()


def open_gpu(index: int) -> Gpu:
    with driver_starting(index):
        from dask_gpumr.engines.cuda.runtime import CupyGpu

        return CupyGpu(index)


def has_gpu() -> bool:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and _has_device_file()


@functools.cache
def _has_device_file() -> bool:
    return bool(glob.glob("/dev/nvidia[0-9]*") or os.path.exists("/dev/dxg"))

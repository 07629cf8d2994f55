"""What this machine has, and how to mend what it lacks. Only `survey` and `trial` look at it."""

from __future__ import annotations

import ctypes
import platform
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np
from dask.utils import format_bytes

from dask_gpumr import settings
from dask_gpumr.api import map_reduce
from dask_gpumr.cli.failures import Failure
from dask_gpumr.engines import cache, select
from dask_gpumr.engines.cpu.toolchain import find_compiler
from dask_gpumr.engines.cuda.startup import DRIVER_LIBRARY
from dask_gpumr.engines.cuda.toolchain import OLDEST_CAPABILITY

_LIBRARIES = "dask-gpumr", "dask", "distributed", "numpy", "pyarrow", "fsspec", "cuda-bindings"
_CUPYS = {"cupy-cuda11x": 11, "cupy-cuda12x": 12, "cupy-cuda13x": 13, "cupy": None}
_CAPABILITY = 75, 76  # The driver's attributes for its two parts.
_NO_DEVICE = 100

Version = tuple[int, int]


class Card(NamedTuple):
    name: str
    memory: int
    capability: Version


class Driver(NamedTuple):
    cuda: Version  # The newest that it runs.
    release: str | None
    cards: list[Card]
    error: str | None = None  # Why it did not start.


class Machine(NamedTuple):
    has_gpu: bool
    driver: Driver | None
    libraries: dict[str, str]
    cupy_error: str | None  # Why it cannot be imported.
    nvrtc: Version | None
    compiler: str | None
    engine: str  # That would run, or why none would.


def survey() -> Machine:
    libraries = {}
    for name in *_LIBRARIES, *_CUPYS:
        with suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.version(name)
    compiler = find_compiler()
    return Machine(
        has_gpu=select.has_gpu(),
        driver=_driver(),
        libraries=libraries,
        cupy_error=_cupy_error(),
        nvrtc=_nvrtc(),
        compiler=shlex.join(compiler) if compiler else None,
        engine=_engine(),
    )


def _driver() -> Driver | None:
    """Asked directly, since CuPy may be what is missing."""
    try:
        cuda = ctypes.CDLL(DRIVER_LIBRARY)
    except OSError:
        return None

    def number(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        getattr(cuda, function)(ctypes.byref(answer), *arguments)
        return answer.value

    def card(device: int) -> Card:
        name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
        cuda.cuDeviceGetName(name, len(name), device)
        cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
        major, minor = (number("cuDeviceGetAttribute", part, device) for part in _CAPABILITY)
        return Card(name.value.decode(), memory.value, (major, minor))

    release = None
    with suppress(OSError):
        found = re.search(r" (\d+\.[\d.]+) ", Path("/proc/driver/nvidia/version").read_text())
        release = found[1] if found else None
    version = divmod(number("cuDriverGetVersion") // 10, 100)
    if status := cuda.cuInit(0):
        return Driver(version, release, [], None if status == _NO_DEVICE else f"error {status}")
    devices = (number("cuDeviceGet", index) for index in range(number("cuDeviceGetCount")))
    return Driver(version, release, [*map(card, devices)])


def _cupy_error() -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            import_module("cupy")
    except Exception as error:
        cause = error.__cause__ or error  # CuPy wraps it in a page of advice.
        return f"{type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}"
    return None


def _nvrtc() -> Version | None:
    with suppress(Exception):  # The bindings may be missing, or the library that they load.
        _, major, minor = import_module("cuda.bindings.nvrtc").nvrtcVersion()
        return major, minor
    return None


def _engine() -> str:
    if (wanted := settings.engine()) not in select.ENGINES:
        return f"none: gpumr.engine must be one of {', '.join(select.ENGINES)}"
    try:
        return select.choose(wanted, settings.cache_dir(), settings.memory_limit()).name
    except RuntimeError as error:
        return f"none: {error}"


def problems(machine: Machine) -> Iterator[str]:
    """Each with its remedy."""
    if machine.has_gpu and (problem := _gpu_problem(machine)):
        yield problem
    if not machine.compiler:
        yield (
            "There is no C++ compiler, so what does not run on a GPU runs in plain Python. "
            "For speed, install g++, or name a compiler in CXX."
        )


def _gpu_problem(machine: Machine) -> str | None:
    """The first, since the later ones may only follow from it."""
    if not (driver := machine.driver):
        return (
            "There is a GPU, but its driver's libcuda.so.1 cannot be loaded. Install NVIDIA's "
            "driver, or start the container with --gpus all."
        )
    if driver.cuda < (12, 0):
        return (
            f"The driver is too old: it runs CUDA {_dotted(driver.cuda)}, and 12 is needed. "
            "Install NVIDIA's driver 525 or later."
        )
    if not driver.cards:
        return (
            f"The driver finds no GPU{f' ({driver.error})' if driver.error else ''}. Check "
            "nvidia-smi and CUDA_VISIBLE_DEVICES, and restart the machine if the driver is new."
        )
    if (first := driver.cards[0]).capability < (oldest := divmod(OLDEST_CAPABILITY, 10)):
        return (
            f"The {first.name} is too old: compute capability {_dotted(oldest)} is needed. If "
            "there is a newer GPU, name it in CUDA_VISIBLE_DEVICES."
        )
    newest = 13 if driver.cuda >= (13, 0) else 12
    cupys = [name for name in _CUPYS if name in machine.libraries]
    built_for = _CUPYS[cupys[0]] if cupys else None
    extra = built_for if built_for in range(12, newest + 1) else newest
    install = f'pip install "dask-gpumr[cuda{extra}]"'
    again = f"pip uninstall {' '.join(cupys)}; {install}"
    if len(cupys) > 1:
        return f"Several builds of CuPy overwrite each other. Run: {again}"
    if built_for not in (None, extra):
        return f"{cupys[0]} does not suit this driver, which takes CUDA {extra}. Run: {again}"
    if machine.cupy_error and not cupys:
        return f"There is a GPU, but CuPy is not installed. Run: {install}"
    if machine.cupy_error:
        return f"CuPy cannot be imported ({machine.cupy_error}). Run: {again}"
    if not machine.nvrtc:
        return f"NVRTC, which compiles jobs for the GPU, is missing. Run: {install}"
    if not 12 <= machine.nvrtc[0] <= newest:
        return f"NVRTC {_dotted(machine.nvrtc)} does not suit this driver. Run: {install}"
    return None


def report(machine: Machine) -> str:
    driver, limit = machine.driver, settings.memory_limit()
    cards = [
        f"{index}: {name}, {format_bytes(memory)}, compute capability {_dotted(capability)}"
        for index, (name, memory, capability) in enumerate(driver.cards if driver else ())
    ]
    rows = [
        row("GPUs", *cards or ["none"]),
        row("Driver", _driver_text(driver) if driver else "none"),
        row("NVRTC", _dotted(machine.nvrtc) if machine.nvrtc else "none"),
        row("C++", machine.compiler or "none"),
        row("Python", platform.python_version()),
        row("Libraries", *map(" ".join, machine.libraries.items())),
        row(
            "Settings",
            f"gpumr.engine = {settings.engine()}",
            f"gpumr.memory-limit = {format_bytes(limit) if limit else 'auto'}",
            f"gpumr.cache-dir = {cache.directory(settings.cache_dir())}",
        ),
        row("Engine", machine.engine),
        row("To mend", *[*problems(machine)] or ["nothing"]),
    ]
    return "\n".join(rows)


def row(label: str, *lines: str) -> str:
    return "\n".join(f"{'' if at else label:11}{line}" for at, line in enumerate(lines))


def _driver_text(driver: Driver) -> str:
    return f"{driver.release or 'NVIDIA'}, for CUDA up to {_dotted(driver.cuda)}"


def _dotted(version: Version) -> str:
    return "{}.{}".format(*version)


def trial() -> str:
    """Runs a small job, which shows faults that no version does."""
    with warnings.catch_warnings(action="ignore"):
        pairs = map_reduce(np.arange(4), _parity, sort=True).compute()
    if pairs != [(0, 2), (1, 4)]:
        raise Failure(f"a test job gave the wrong answer {pairs}")
    return "passed"


def _parity(number: int) -> tuple[int, int]:
    return number % 2, number

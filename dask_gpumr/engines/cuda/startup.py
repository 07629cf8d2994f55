"""Importing CuPy and starting the driver each take tenths of a second, and can overlap."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec

DRIVER_LIBRARY = "libcuda.so.1"


@contextmanager
def driver_starting(index: int) -> Iterator[None]:
    """Makes a GPU's context meanwhile. It lasts only if CuPy has come to use it by the end."""
    if "cupy" in sys.modules or not find_spec("cupy"):
        yield
        return
    with ThreadPoolExecutor(1, "gpumr-driver") as thread:
        held = thread.submit(_hold_context, index)
        try:
            yield
        finally:
            if release := held.result():
                release()


def _hold_context(index: int) -> Callable[[], int] | None:
    """CuPy meets any failure again, and reports it. These calls release the GIL."""
    with suppress(OSError):
        cuda, device, context = ctypes.CDLL(DRIVER_LIBRARY), ctypes.c_int(), ctypes.c_void_p()
        if not (
            cuda.cuInit(0)
            or cuda.cuDeviceGet(ctypes.byref(device), index)
            or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        ):
            return partial(cuda.cuDevicePrimaryCtxRelease_v2, device)
    return None

"""CUB, built from ``cub.cu`` with nvcc. It is handed all its buffers before the clock starts."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy


@functools.cache
def _library() -> ctypes.CDLL:
    """CUB_LIBRARY may name one that is built already."""
    if "CUB_LIBRARY" in os.environ:
        return ctypes.CDLL(os.environ["CUB_LIBRARY"])
    with tempfile.TemporaryDirectory() as work:
        source, library = Path(__file__).with_suffix(".cu"), Path(work, "cub.so")
        flags = "-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC"
        subprocess.run(["nvcc", *flags, source, "-o", library], check=True)
        return ctypes.CDLL(str(library))


def _prepared(name: str, arguments: list[Any], result: Callable[[], Any]) -> Callable[[], Any]:
    scratch_bytes = ctypes.c_size_t()

    def call(scratch: Any) -> None:
        items = scratch, *arguments, cupy.cuda.get_current_stream().ptr
        words = [item.data.ptr if isinstance(item, cupy.ndarray) else item or 0 for item in items]
        first, *rest = map(ctypes.c_size_t, words)
        if error := getattr(_library(), name)(first, ctypes.byref(scratch_bytes), *rest):
            raise RuntimeError(f"CUB failed with CUDA error {error}")

    call(None)
    scratch = cupy.empty(scratch_bytes.value, "uint8")
    return lambda: call(scratch) or result()


def sort(keys: Any, values: Any) -> Callable[[], Any]:
    out = cupy.empty_like(keys), None if values is None else cupy.empty_like(values)
    arguments = [keys, out[0], values, out[1], keys.size, keys.itemsize, 8 * keys.itemsize]
    return _prepared("cub_sort", arguments, lambda: out)


def sum_by_key(keys: Any, values: Any) -> Callable[[], Any]:
    ordered, reduced = (cupy.empty((2, keys.size), "int64") for _ in range(2))
    distinct = cupy.empty(1, "int32")
    arguments = [keys, values, ordered, reduced, distinct, keys.size]
    return _prepared("cub_sum_by_key", arguments, lambda: reduced[:, : int(distinct[0])])

"""The driver's start, beside the import of CuPy."""

import subprocess
import sys

import pytest

from tests.conftest import needs_gpu

SCRIPT = """
import contextlib, ctypes, sys
from dask_gpumr.engines import select

if {is_broken}:
    sys.modules["dask_gpumr.engines.cuda.runtime"] = None
with contextlib.suppress(ImportError):
    select.open_gpu(0)
flags, is_active = ctypes.c_uint(), ctypes.c_int()
state = ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState
print(state(0, ctypes.byref(flags), ctypes.byref(is_active)), is_active.value)
"""


@needs_gpu
@pytest.mark.parametrize("is_broken", [False, True])
def test_the_driver_starts_and_keeps_only_a_context_that_is_used(is_broken):
    command = [sys.executable, "-c", SCRIPT.format(is_broken=is_broken)]
    assert subprocess.check_output(command, text=True).split() == ["0", str(int(not is_broken))]

"""Runs a function in a process whose cpu engine is built with AddressSanitizer and UBSan.

There, each allocation of the arena and each text that `oracle.check` passes has bounds of its own.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import dask
import pytest

_HEADERS = Path(__file__).with_name("sanitized_headers")
_FLAGS = (
    *("-fsanitize=address,undefined", "-fno-sanitize=signed-integer-overflow,shift-base"),
    *("-fno-sanitize-recover=all", "--param=asan-stack=0"),
)
IS_ACTIVE = str(_HEADERS) in os.environ.get("CXX", "")


def sanitized(function, *arguments):
    """Call a module's function on arguments that are literals."""
    if dask.config.get("gpumr.engine", None) == "cuda":
        pytest.skip("the cpu engine's turn covers it")
    asked = subprocess.run(["g++", "-print-file-name=libasan.so"], capture_output=True, text=True)
    if not Path(runtime := asked.stdout.strip()).is_absolute():
        pytest.skip("needs g++ with libasan")
    # Instrumented code is very slow to optimise, and the last -O counts.
    script = f'exec env -u LD_PRELOAD g++ "$@" -O0 {" ".join(_FLAGS)}'
    command = shlex.join(["sh", "-c", script, "g++", f"-I{_HEADERS}"])
    settings = {
        "CXX": command,
        "LD_PRELOAD": f"{runtime} libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0",
        "DASK_GPUMR__ENGINE": "cpu",
    }
    code = f"from {function.__module__} import {function.__name__} as f; f(*{arguments!r})"
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr[-6000:]

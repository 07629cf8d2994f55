"""Wherever a mapper is defined, it is compiled. Each script runs in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SETUP = """\
import math
import dask.bag as db
import dask_gpumr as mr

def run(mapper):
    result = db.from_sequence([4, 9], 1).map_reduce_gpu(mapper, engine="cpu", strict=True)
    assert result.stats().compute()["replayed"] == 0
    return result.compute()[0][1]
"""
SCRIPT = f"""{SETUP}
def root(n):
    return math.isqrt(n)

class Job:
    __scale = 10
    def __call__(self, n):
        yield 0, self.__scale * root(n)

print(run(Job()), run(lambda n: (0, root(n))), run(lambda n: (0, -root(n))))
"""
#: Each with what it adds to `found`.
CELLS = [
    (SETUP + "found = []", []),
    ("\n\ndef mapper(n):\n    return 0, math.isqrt(n)\n\nfound.append(run(mapper))", [5]),
    ("old = mapper\ndef mapper(n):\n    return 0, n\nfound += run(mapper), run(old)", [13, 5]),
    ("%xmode Plain\n_ = %pwd\nimport math\nfound.append(run(lambda n: (0, math.isqrt(n))))", [5]),
    ("import asyncio\nawait asyncio.sleep(0)\nfound.append(run(lambda n: (0, -n)))", [-13]),
    ("    def indented(n):\n        return 0, n + 1\n    found.append(run(indented))", [15]),
    (">>> def pasted(n):\n...     return 0, n + 2\n>>> found.append(run(pasted))", [17]),
    ("%%time\n\ndef timed(n):\n    return 0, n + 3\n\nfound.append(run(timed))", [19]),
    ("%%time\ndef timed(n):\n    return 0, n + 4\n\nfound.append(run(timed))", [21]),
    ("%time found.append(run(lambda n: (0, n + 5)))\nfound.append(run(timed))", [23, 21]),
    ("%timeit -n 1 -r1 -q found.append(run(lambda n: (0, n + 6)))", [25]),
    ("%%timeit -n1 -r1\nfound.append(run(lambda n: (0, n + 7)))", [27]),
    ("%%capture\nfound.append(run(lambda n: (0, n + 8)))", [29]),
    ("from __future__ import annotations", []),
    ("def typed(n: Later) -> Later:\n    return 0, n + 9\nfound.append(run(typed))", [31]),
]
FOUND = [number for _, numbers in CELLS for number in numbers]


@pytest.fixture
def python(tmp_path):
    """Runs the interpreter, and gives the last line that it prints."""

    def python(*arguments, **options):
        paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
        homes = dict.fromkeys(["IPYTHONDIR", "JUPYTER_RUNTIME_DIR"], str(tmp_path))
        options |= {"cwd": tmp_path, "env": os.environ | homes | {"PYTHONPATH": paths}}
        done = subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()[-1]

    return python


@pytest.mark.parametrize("arguments", [["job.py"], ["-m", "job"], ["-c", SCRIPT]], ids="fmc")
def test_scripts(python, tmp_path, arguments):
    (tmp_path / "job.py").write_text(SCRIPT)
    assert python(*arguments) == "50 5 -5"


@pytest.mark.skipif(sys.version_info < (3, 13), reason="the prompt keeps no source")
def test_the_interactive_prompt(python):
    assert python("-i", input=SCRIPT) == "50 5 -5"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="no syntax for type parameters")
def test_type_parameters(python):
    script = f"{SETUP}def mapper[T](n: T) -> tuple[int, T]:\n    return 0, n\nprint(run(mapper))"
    assert python("-c", script) == "13"


def test_a_pytest_module(python, tmp_path):
    test = """
def test_job():
    def mapper(n):
        assert n > 0, "positive"
        return 0, math.isqrt(n) + 1

    assert run(mapper) == 7
    assert run(lambda n: (0, n)) == 13 and run(lambda n: (0, -n)) == -13
"""
    (tmp_path / "test_job.py").write_text(SETUP + test)
    assert "1 passed" in python("-m", "pytest", "--verbosity=0", "--disable-plugin-autoload")


def test_ipython_cells(python):
    pytest.importorskip("IPython")
    script = f"""
from IPython import InteractiveShell
shell = InteractiveShell.instance()
for cell, _ in {CELLS!r}:
    shell.run_cell(cell, store_history=True).raise_error()
print(shell.user_ns["found"])
"""
    assert python("-c", script) == str(FOUND)


def test_jupyter_cells(python):
    pytest.importorskip("ipykernel")
    script = f"""
from jupyter_client import KernelManager
manager = KernelManager(transport="ipc")
manager.start_kernel()
try:
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=60)
    for cell, _ in [*{CELLS!r}, ("print(found)", [])]:
        assert client.execute_interactive(cell, timeout=60)["content"]["status"] == "ok"
finally:
    manager.shutdown_kernel(now=True)
"""
    assert python("-c", script) == str(FOUND)

"""setup.cfg lists by hand what a wheel holds."""

import configparser
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg", "utf-8")


def test_every_source_file_is_listed():
    packages = SETUP["options"]["packages"].split()
    patterns = ["*.py", *SETUP["options.package_data"]["*"].split(", ")]
    for folder, package in ("dask_gpumr", "dask_gpumr"), ("cuda", "dask_gpumr._cuda"):
        for path in (ROOT / folder).rglob("[!.]*"):
            if path.is_file() and "__pycache__" not in path.parts:
                assert (
                    ".".join([package, *path.parent.relative_to(ROOT / folder).parts]) in packages
                )
                assert any(map(path.match, patterns)), path


def test_the_entry_point_imports_the_package_only_when_called():
    module, name = SETUP["options.entry_points"]["dask_cli"].split(" = ")[1].split(":")
    assert module in SETUP["options"]["py_modules"].split()
    script = f"""
import sys, dask.cli, {module}
dask.cli.cli.add_command({module}.{name})
dask.cli.cli(["--help"], standalone_mode=False)
assert "dask_gpumr" not in sys.modules
dask.cli.cli(["gpumr", "run", "--help"], "dask")
"""
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert "MapReduce on the GPU" in shown
    assert "Usage: dask gpumr run [OPTIONS] JOB FILES..." in shown


@pytest.mark.parametrize("first", ["dask_gpumr", "dask.array"])
def test_arrays_have_the_method_whichever_is_imported_first(first):
    code = (
        f"import sys, {first}; assert ('dask.array' in sys.modules) == {first == 'dask.array'}\n"
        "import dask_gpumr, dask.array.core, pickle; pickle.dumps(dask.array.__spec__)\n"
        "assert dask.array.Array.map_reduce_gpu is dask_gpumr.map_reduce"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

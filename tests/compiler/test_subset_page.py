"""docs/subset.md lists exactly what compiles, and its examples do as it says."""

import pkgutil
import re
from pathlib import Path

import pytest

from dask_gpumr.compiler import capture, compile_mapper, registry
from dask_gpumr.compiler.types import STR
from dask_gpumr.errors import NotCompilable
from tests.compiler.oracle import define

PAGE = (Path(__file__).parents[2] / "docs" / "subset.md").read_text()


def rows(heading):
    """The names in backticks, for each cell of the table under a heading."""
    section = PAGE.partition(f" {heading}\n")[2].partition("\n#")[0]
    lines = section[section.index("|") :].partition("\n\n")[0].splitlines()[2:]
    return [[re.findall("`([^`]+)`", cell) for cell in line.split(" | ")] for line in lines]


def listed():
    for owners, names in rows("Library"):
        for owner in map(pkgutil.resolve_name, owners):
            yield from ((owner, name) for name in names)


def member(owner, name):
    found = getattr(owner, name)
    return found if registry.is_implemented(found) else vars(owner).get(name, found)


def test_each_listed_name_compiles():
    assert not [(o, name) for o, name in listed() if not registry.is_implemented(member(o, name))]


def test_each_name_that_compiles_is_listed():
    keys = {registry._key(member(*each)) for each in listed()}
    missing = [known.function for key, known in registry._ENTRIES.items() if key not in keys]
    ours = [f for f in missing if str(getattr(f, "__module__", "")).startswith("dask_gpumr")]
    public = [f for f in missing if f not in ours and registry.name_of(f)[:1] != "_"]
    assert not [f for f in public if not str(getattr(f, "__module__", "")).startswith("tests")]


def mapper_with(code):
    """It has the str `s`, the int `n` and the list `w`."""
    statements = code.replace(" ⏎ ", "\n    ")
    return define(
        f"def mapper(s):\n    n, w = len(s), s.split()\n    {statements}\n    yield s, n"
    )["mapper"]


@pytest.mark.parametrize("code", [code for row in rows("Syntax") for code in row[1]])
def test_syntax_that_compiles(code):
    assert "emit" in compile_mapper(capture(mapper_with(code)), STR).source


@pytest.mark.parametrize("code", [code for row in rows("What does not compile") for code in row[1]])
def test_what_does_not_compile(code):
    with pytest.raises(NotCompilable):
        compile_mapper(capture(mapper_with(code)), STR)


def test_the_first_examples():
    module = define(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[0])
    compile_mapper(capture(module["purchases"]), STR)
    with pytest.raises(NotCompilable) as caught:
        compile_mapper(capture(module["labels"]), STR)
    assert str(caught.value).partition(": ")[2] in PAGE

"""Bag steps between read_text and a job."""

import json

import dask
import dask.bag as db
import pytest

import dask_gpumr as mr

pytestmark = pytest.mark.filterwarnings("ignore::dask_gpumr.FallbackWarning")
TEXT = "Oslo;3 b\n# note;0\nÉvry;-4 c c\n\nİzmir;99999999999999999999\noslo;5\n" * 20


def one(item):
    return item, 1


def each(item):
    yield item, 1


def two(item):
    return [(item, 1), (item, 2)]


def field(line, separator, at=0):
    return line.split(separator)[at]


def rows(lines):
    return lines.filter(lambda line: ";" in line).remove(lambda line: line.startswith("#"))


def readings(lines):
    return rows(lines).map(lambda line: (field(line, ";"), int(field(line, ";", 1).split()[0])))


FUSED = {
    "map": lambda lines: lines.map(str.lower).map(len),
    "arguments": lambda lines: rows(lines).map(field, ";", at=1),
    "str": lambda lines: lines.str.strip().str.split(";").pluck(0),
    "truth": lambda lines: lines.str.strip().filter(None),
    "starmap": lambda lines: readings(lines).starmap(lambda name, n, by: n * by, by=2),
    "pluck": lambda lines: readings(lines).pluck(-1),
}
APART = {
    "not compiled": lambda lines: lines.map(json.dumps),
    "two bags": lambda lines: lines.map(max, lines.map(str.lower)),
    "one bag twice": lambda lines: lines.map(lambda a, b: len(a) + len(b), lines),
    "a bag by name": lambda lines: lines.map(lambda a, b: len(a) + len(b), b=lines),
    "an item": lambda lines: lines.map(lambda line, n: len(line) + n, lines.count()),
    "a default": lambda lines: lines.str.split(";").pluck(1, "none"),
    "several fields": lambda lines: readings(lines).pluck([1, 0]),
    "bytes": lambda lines: lines.map(lambda line: b" a ").str.strip(),
    "whole partitions": lambda lines: lines.map_partitions(sorted).map(len),
    "persisted": lambda lines: lines.map(len).persist(scheduler="sync").map(abs),
}


@pytest.fixture(params=[db.read_text, mr.read_text])
def lines(request, tmp_path):
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")
    return request.param(str(tmp_path / "a.txt"), blocksize=500, encoding="utf-8")


def is_fused(bag, mapper, reducer="list"):
    result = bag.map_reduce_gpu(mapper, reducer, sort=True)
    apart = db.from_sequence(bag.compute(scheduler="sync"))
    assert (
        result.compute()
        == apart.map_reduce_gpu(mapper, reducer, sort=True, engine="python").compute()
    )
    return "read as bytes" in result.explain()


@pytest.mark.parametrize("chain", FUSED)
@pytest.mark.parametrize("mapper", [one, each, two])
def test_steps_compile_with_the_mapper(compiled_engine, lines, chain, mapper):
    assert is_fused(FUSED[chain](lines), mapper)


@pytest.mark.parametrize("chain", APART)
def test_other_steps_are_left_to_dask(compiled_engine, lines, chain):
    assert not is_fused(APART[chain](lines), one)


@pytest.mark.parametrize("mapper", [one, each, two])
def test_flatten(compiled_engine, lines, mapper):
    words = lines.str.lower().str.split().flatten().filter(lambda word: word != "c")
    assert is_fused(words, mapper) == (mapper is each)


def test_an_error_in_a_step_names_the_line(compiled_engine, lines):
    with pytest.raises(IndexError) as caught:
        lines.map(field, ";", 1).map_reduce_gpu(one).compute()
    assert "a.txt, line" in caught.value.__notes__[0]


def test_a_fused_job_travels(lines):
    result = readings(lines).map_reduce_gpu(lambda pair: pair, "max", engine="cpu")
    pairs, stats = dask.compute(result, result.stats(), scheduler="processes", num_workers=1)
    assert dict(pairs) == {"Oslo": 3, "Évry": -4, "İzmir": 10**20 - 1, "oslo": 5}
    assert (stats["records"], stats["replayed"]) == (120, 20)

"""Bag steps between read_text and a job."""

import json
import re
import unicodedata

import dask
import dask.bag as db
import pytest

import dask_gpumr as mr
from dask_gpumr.compiler import capture, compile_mapper
from dask_gpumr.compiler.types import STR
from dask_gpumr.graph.chains import Chain
from tests import reference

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


def opaque(line):
    """Outside the compiled subset."""
    return unicodedata.name(line[0], "")


FUSED = {
    "map": lambda lines: lines.map(str.lower).map(len),
    "arguments": lambda lines: rows(lines).map(field, ";", at=1),
    "the Bag second": lambda lines: db.map(lambda a, b, c: a * len(b) + c, 2, lines, 3),
    "str": lambda lines: lines.str.strip().str.split(";", maxsplit=1).pluck(0),
    "match": lambda lines: lines.str.match("*[sz]*;?[!0-4]*"),
    "truth": lambda lines: lines.str.strip().filter(None),
    "starmap": lambda lines: readings(lines).starmap(lambda name, n, by: n * by, by=2),
    "pluck": lambda lines: readings(lines).pluck([1, 0, -1]),
    "a default": lambda lines: lines.str.split(";").pluck([1], "none").pluck(0),
    "bytes": lambda lines: lines.map(lambda line: b" a ").str.strip(),
}
APART = {
    "not compiled": lambda lines: lines.map(opaque),
    "two bags": lambda lines: lines.map(max, lines.map(str.lower)),
    "one bag twice": lambda lines: lines.map(lambda a, b: len(a) + len(b), lines),
    "a bag by name": lambda lines: lines.map(lambda a, b: len(a) + len(b), b=lines),
    "an item": lambda lines: lines.map(lambda line, n: len(line) + n, lines.count()),
    "a task": lambda lines: lines.map(lambda line, n: n, (len, "ab")),
    "whole partitions": lambda lines: lines.map_partitions(sorted).map(len),
    "persisted": lambda lines: lines.map(len).persist(scheduler="sync").map(abs),
    "joined to a list": lambda lines: db.concat([lines, db.from_sequence("ab")]),
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")
    return str(tmp_path / "a.txt")


@pytest.fixture(params=[db.read_text, mr.read_text], ids=["dask", "mr"])
def lines(request, path):
    return request.param(path, blocksize=500, encoding="utf-8")


def is_fused(bag, mapper, reducer=None):
    result = bag.map_reduce_gpu(mapper, reducer)
    want = reference.expected(bag.compute(scheduler="sync"), mapper, reducer)
    found = result.compute()
    assert reference.typed(dict(found) if reducer else found) == reference.typed(want)
    return "read as bytes" in result.explain()


@pytest.mark.parametrize("chain", FUSED)
def test_steps_compile_with_the_mapper(compiled_engine, lines, chain):
    assert is_fused(FUSED[chain](lines), one)


@pytest.mark.parametrize("chain", APART)
def test_other_steps_are_left_to_dask(compiled_engine, lines, chain):
    assert not is_fused(APART[chain](lines), one)


@pytest.mark.parametrize("mapper", [one, each, two, lambda word: (word, 1) if word < "c" else None])
def test_flatten(compiled_engine, lines, mapper):
    words = lines.str.lower().str.split().flatten().filter(lambda word: word != "c")
    assert is_fused(words, mapper)
    assert is_fused(words.flatten(), mapper)


@pytest.mark.parametrize("mapper", [one, each])
def test_a_word_count_stays_word_wise(lines, mapper):
    def words(line):
        for word in line.split():
            yield word, 1

    split = lines.str.lower().str.split().flatten().remove(lambda word: word == "c")
    for bag, last in (
        (split, mapper),
        (db.concat([split, split]), mapper),
        (lines.str.strip(), words),
    ):
        assert compile_mapper(capture(Chain(bag).around(last)), STR).is_word_wise


def test_json_records(compiled_engine, tmp_path):
    events = [{"tags": [{"name": "É"}, {}]}, {"tags": []}, {}, {"tags": [{"name": "b"}]}] * 9
    (tmp_path / "a.json").write_text("".join(json.dumps(event) + "\n" for event in events))
    tags = db.read_text(tmp_path / "a.json").map(json.loads).pluck("tags", ()).flatten()
    assert is_fused(tags.pluck("name", "none").str.lower(), one, "sum")


def test_a_chain_of_many_steps(compiled_engine, lines):
    for _ in range(10):
        lines = lines.str.strip("O").filter(len)
    assert is_fused(lines, each)


def test_a_mapper_that_could_not_take_lines(compiled_engine, lines):
    assert is_fused(readings(lines), lambda pair: (pair[0], pair[1] // 2), "sum")


@pytest.mark.parametrize("reducer", [None, "count"])
def test_concat_gives_each_file_its_own_steps(engine, tmp_path, path, reducer):
    (tmp_path / "b.txt").write_text("title$$1 é$$22\r\n$$99999999999999999999", "latin-1")
    options = {"encoding": "latin-1", "linedelimiter": "$$", "skiprows": 1, "include_path": True}
    numbers = mr.read_text(tmp_path / "b.txt", **options).starmap(
        lambda text, path: (path, int(text.strip("$é \r\n")))
    )
    lines = db.read_text(path, 500, encoding="utf-8")
    lengths = lines.str.split().flatten().map(lambda word: (word, len(word)))
    inner = db.concat([numbers, lengths]).filter(lambda pair: pair[1] != 1)
    joined = db.concat([readings(lines), inner, numbers]).starmap(lambda name, n: (name, n % 7))
    assert is_fused(joined, lambda pair: pair, reducer)


def test_branches_with_like_steps_share_their_code(compiled_engine, path):
    alike = [db.read_text(path).map(lambda line: line[:4]).str.strip("O") for _ in range(20)]
    assert not Chain(db.concat(alike)).files()[0].label
    assert is_fused(db.concat(alike), one)
    unlike = [db.read_text(path).map(lambda line, n=n: n) for n in range(20)]
    assert is_fused(db.concat(unlike[:3]), one)
    assert not is_fused(db.concat(unlike), one)


def test_an_error_in_a_step_names_the_line(compiled_engine, lines):
    with pytest.raises(IndexError) as caught:
        db.concat([lines, lines.map(field, ";", 1)]).map_reduce_gpu(one).compute()
    assert re.search(r"a.txt, line \d*[04682]$", caught.value.__notes__[0])


def stop(line):
    if line == "\n":
        raise StopIteration
    return line


FAULTS = {
    "str": lambda lines: lines.map(lambda line: line if line != "\n" else None).str.lower(),
    "flatten": lambda lines: lines.map(lambda line: line if line != "\n" else None).flatten(),
    "pluck": lambda lines: lines.str.split(";").pluck([0, 1]),
    "starmap": lambda lines: lines.str.partition(";").starmap(lambda a, b, c: 1 // len(b)),
}


@pytest.mark.parametrize("chain", FAULTS)
def test_errors_are_those_of_dasks_steps(compiled_engine, lines, chain):
    bag = FAULTS[chain](lines)
    with pytest.raises((AttributeError, TypeError, IndexError, ZeroDivisionError)) as dasks:
        bag.compute(scheduler="sync")
    with pytest.raises(dasks.type, match=re.escape(str(dasks.value))) as caught:
        bag.map_reduce_gpu(one).compute(scheduler="sync")
    assert caught.value.__notes__[0].startswith("while mapping the record '\\n', ")


def test_stop_iteration_in_a_step_loses_no_records(compiled_engine, lines):
    for bag in (
        lines.map(stop),
        lines.filter(stop).flatten(),
        lines.map(lambda x: [x]).flatten().map(stop),
    ):
        with pytest.raises(RuntimeError, match="raised StopIteration"):
            bag.map_reduce_gpu(one).compute()


def test_explain_names_the_step_that_is_not_compiled(lines):
    def explained(bag, mapper=one):
        return " ".join(bag.map_reduce_gpu(mapper).explain().split())

    line = opaque.__code__.co_firstlineno
    assert (
        f"steps run in CPython: step 3, map(opaque) of {__file__}:{line}, is not compiled: "
        f"{__file__}:{line + 2}: cannot compile `unicodedata.name"
    ) in explained(rows(lines).map(opaque).str.lower())
    text = explained(db.concat([lines, lines.str.strip().map(json.dumps)]))
    assert "step 2, map(dumps) of" in text
    assert "is not compiled: json.dumps() is not supported record" in text
    assert "the mapper is not compiled with them" in explained(
        lines.str.strip(), lambda x: (opaque(x), 1)
    )
    assert "sorted is not a step on one item" in explained(lines.map_partitions(sorted).map(len))
    assert "with the mapper: str.strip() pluck(0) record" in explained(lines.str.strip().pluck(0))
    for bag in lines, db.from_sequence("ab").map(opaque), lines.map_reduce_gpu(one).map(len):
        assert " steps " not in explained(bag)


def test_a_fused_job_travels(lines):
    result = db.concat([readings(lines), readings(lines.str.lower())])
    result = result.map_reduce_gpu(lambda pair: pair, "max", engine="cpu")
    pairs, stats = dask.compute(result, result.stats(), scheduler="processes", num_workers=1)
    assert dict(pairs) == reference.expected(
        [
            *readings(lines).compute(scheduler="sync"),
            *readings(lines.str.lower()).compute(scheduler="sync"),
        ],
        tuple,
        "max",
    )
    assert (stats["records"], stats["replayed"]) == (240, 40)

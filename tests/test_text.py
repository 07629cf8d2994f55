import gzip
import io
import os
import random
import warnings

import dask.bag as db
import fsspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dask_gpumr.graph import sizing, surroundings
from tests.reference import check

PIECES = st.sampled_from(
    ["\n", "\r", "\r\n", " ", "a", "É", "日本", "😀", "\f", "\u2028", "\0", "x" * 61]
)
TEXTS = st.lists(PIECES, max_size=60).map("".join)


def words(line):
    for word in line.lower().split():
        yield word, 1


def whole(line):
    return line, 1


def lines_of(*texts):
    return [line for text in texts for line in io.StringIO(text, newline=None)]


@pytest.fixture
def write(tmp_path):
    def write(*contents, suffix=".txt"):
        paths = [tmp_path / f"données 日本 {index}{suffix}" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(map(str, paths))

    return write


@given(texts=st.lists(TEXTS, min_size=1, max_size=4), share=st.integers(7, 300))
def test_lines_are_cpythons_however_files_are_divided(engine, write, monkeypatch, texts, share):
    monkeypatch.setattr(sizing, "share", lambda *_: share)
    stats = check(db.read_text(write(*texts)), lines_of(*texts), whole, None, strict=True)
    assert engine == "python" or not stats["replayed"]


@pytest.mark.parametrize(
    "options", [{}, {"blocksize": 4}, {"blocksize": "1MB"}, {"files_per_partition": 2}], ids=str
)
def test_read_text_is_read_as_bytes(engine, write, options):
    texts = "a b\r\nc\r\nd\re\n", "", "é\n日本\n😀", "\ufeffa\na\n"
    bag = db.read_text(write(*texts), **options)
    check(bag, lines_of(*texts), whole, None, strict=True)
    assert "read as bytes" in bag.map_reduce_gpu(whole).explain()


@pytest.mark.parametrize(
    "options",
    [
        {"linedelimiter": "$$"},
        {"linedelimiter": "\n"},
        {"encoding": "latin-1"},
        {"errors": "ignore"},
    ],
    ids=str,
)
def test_other_options_of_read_text_keep_their_meaning(engine, write, options):
    bag = db.read_text(write("a$$b\r\né$$c"), **options)
    check(bag, bag.compute(scheduler="sync"), whole, None)


def test_some_of_read_texts_blocks_are_not_the_whole_file(engine, write):
    blocks = db.read_text(write("a\nb\nc\nd\ne\nf\n"), blocksize=4, collection=False)
    for some in (blocks[:2], blocks[1:], blocks[::-1]):
        bag = db.from_delayed(some)
        check(bag, bag.compute(scheduler="sync"), whole, None)


def test_paths_and_upstream_steps(engine, write):
    paths = write("a\nb\n", "c\nd\ne\n")
    by_path = db.read_text(paths, include_path=True).map_reduce_gpu(lambda item: (item[1], 1))
    assert dict(by_path.compute()) == dict(zip(paths, (2, 3), strict=True))
    check(db.read_text(paths).map(str.strip).filter("b".__ne__), "acde", whole)


def test_many_chunks_and_tasks(engine, write, monkeypatch):
    monkeypatch.setattr(sizing, "share", lambda *_: 9000)
    pick = random.Random(1)
    vocabulary = ["".join(pick.choices("abÉ", k=pick.randint(1, 20))) for _ in range(150)]
    lines = [" ".join(pick.choices(vocabulary, k=pick.randint(0, 9))) + "\n" for _ in range(2500)]
    lines[1000] = "long " * 5000 + "\n"
    stats = check(db.read_text(write("".join(lines))), lines, words, strict=True)
    assert (stats["peak_device_bytes"] > 0) == (engine == "cuda")


def test_compressed_and_remote_files(engine, write):
    text = "one two\r\nTWO\n" * 900 + "three"
    check(db.read_text(write(gzip.compress(text.encode()), suffix=".gz")), lines_of(text), words)
    fsspec.filesystem("memory").pipe("/remote.txt", text.encode())
    for blocksize in (None, 5000):
        check(db.read_text("memory://remote.txt", blocksize), lines_of(text), words)


def test_a_missing_file_is_named(engine, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        db.read_text(str(tmp_path / "absent.txt")).map_reduce_gpu(words).compute()


@pytest.mark.parametrize("bad", [b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xc0\xaf"])
def test_bad_bytes(engine, write, bad):
    data = b"a\r\nb c" + bad + b"\nd"
    paths = write("fine\n", data)
    with pytest.raises(UnicodeDecodeError, match=f"at byte 6 of {paths[1]}") as caught:
        db.read_text(paths).map_reduce_gpu(words).compute()
    assert "line 2: byte 6 is not UTF-8" in caught.value.__notes__[0]
    for errors in ("replace", "surrogateescape"):
        lines = lines_of("fine\n", data.decode(errors=errors))
        check(db.read_text(paths, errors=errors), lines, words, None)


@pytest.mark.parametrize("reducer", ["sum", "list", None])
def test_a_record_that_is_given_up_counts_once_and_in_its_place(engine, write, reducer):
    def numbers(line):
        for word in line.split():
            yield len(word) % 3, int(word) % 1000

    lines = [f"{n} {10 ** (n % 23)} {-n}\n" for n in range(700)]
    stats = check(db.read_text(write("".join(lines))), lines, numbers, reducer, strict=True)
    assert engine == "python" or 0 < stats["replayed"] < 200


def test_an_error_names_the_file_and_line(engine, write):
    paths = write("2\n0\n4\n")
    with pytest.raises(ZeroDivisionError) as caught:
        db.read_text(paths).map_reduce_gpu(lambda line: (0, 1 / int(line))).compute()
    assert caught.value.__notes__ == [f"while mapping the record '0\\n', {paths[0]}, line 2"]
    assert caught.traceback[-1].name == "<lambda>"


@pytest.mark.parametrize("new", ["a\n", "c\nd\n", "a\nb\nc\n"])
def test_a_changed_file_is_an_error(engine, write, new):
    paths = write("a\nb\n")
    os.utime(paths[0], (0, 0))
    result = db.read_text(paths).map_reduce_gpu(words)
    write(new)
    with pytest.raises(OSError, match="changed while"):
        result.compute()


def test_many_replays_are_one_warning(compiled_engine, write):
    paths = write(f"{10**30}\n1\n" * 6000)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = db.read_text(paths).map_reduce_gpu(lambda line: (0, int(line) % 7)).compute()
    assert result == [(0, 12000)]
    (warning,) = caught
    assert "replayed 6,000 of 12,000 records" in str(warning.message)


def test_a_gpu_gets_few_tasks_and_the_cpu_one_for_each_core(write, monkeypatch):
    monkeypatch.setattr(surroundings, "CPU_COUNT", 4)
    lines = db.read_text(write(b"a b\n" * 2**22))
    tasks = [lines.map_reduce_gpu(words, None, engine=name).npartitions for name in ("cuda", "cpu")]
    assert tasks == [1, 4]
    archives = db.read_text(write(*[bytes(2**20)] * 4, suffix=".gz"))
    assert archives.map_reduce_gpu(words, None, engine="cuda").npartitions == 4

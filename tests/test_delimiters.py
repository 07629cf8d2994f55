"""Records that end in a linedelimiter, and records that come with their file's path."""

import gzip

import dask.bag as db
import fsspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.graph import sizing
from dask_gpumr.graph.read_text import text_files
from dask_gpumr.graph.text_bag import own_files
from dask_gpumr.sources import files, line_ends, stores, text
from tests.mappers import whole, words
from tests.reference import check

DELIMITERS = ["$$", "$", "\n\n", "\n>", "$a$", "$a$$a$", "é$", "\n", "\r", "\r\n", "", None]


@st.composite
def cases(draw):
    """A delimiter, and texts that are full of it and of its halves."""
    delimiter = draw(st.sampled_from(DELIMITERS))
    end = delimiter or "\n"
    pieces = st.sampled_from([end, end, end[1:], end[:-1], *"$a\n\ré", "x" * 61])
    texts = st.lists(st.lists(pieces, max_size=25).map("".join), min_size=1, max_size=3)
    return delimiter, draw(texts.filter(any))


@pytest.fixture
def write(tmp_path):
    def write(*texts, suffix=".txt"):
        paths = [str(tmp_path / f"{index}{suffix}") for index in range(len(texts))]
        for path, content in zip(paths, texts, strict=True):
            data = content.encode() if isinstance(content, str) else content
            with open(path, "wb") as file:
                file.write(gzip.compress(data) if suffix == ".gz" else data)
        return paths

    return write


@settings(max_examples=400)
@given(
    case=cases(),
    way=st.sampled_from(["whole", "blocks", "blocks", "stream", "own", "remote"]),
    skiprows=st.integers(0, 3),
    sizes=st.tuples(*[st.integers(1, most) for most in (99, 60, 12, 9, 40)]),
)
def test_any_division_gives_dasks_records(write, monkeypatch, case, way, skiprows, sizes):
    (delimiter, texts), (share, size, smaller, probe, blocksize) = case, sizes
    monkeypatch.setattr(files, "_PROBE_BYTES", probe)
    monkeypatch.setattr(line_ends, "_SMALLEST_READ", probe)
    monkeypatch.setattr(files, "_TINY_BYTES", 4 * probe)
    monkeypatch.setattr(stores, "_SMALL_BYTES", 0)
    paths = write(*texts, suffix=".gz" if way == "stream" else ".txt")
    if way == "remote":
        paths = [f"memory://delimited/{index}" for index in range(len(texts))]
        fsspec.filesystem("memory").pipe(dict(zip(paths, map(str.encode, texts), strict=True)))
    is_in_blocks = way == "blocks" or (way == "remote" and skiprows)
    if is_in_blocks and delimiter in ("", "\r", "\r\n"):
        assert text_files(db.read_text(paths, blocksize, linedelimiter=delimiter)) is None
        return
    options = {"linedelimiter": delimiter, "include_path": bool(probe % 2), "encoding": "utf-8"}
    if way == "own":
        found = own_files(mr.read_text(paths, skiprows=skiprows, **options))
        each = (db.read_text(path, **options).compute(scheduler="sync") for path in paths)
        want = [record for records in each for record in records[skiprows:]]
    else:
        bag = db.read_text(paths, blocksize if is_in_blocks else None, **options)
        found, want = text_files(bag), bag.compute(scheduler="sync")

    chunks = [chunk for source in text.divide(found, share) for chunk in source.chunks(size)]
    for made in chunks, [part for chunk in chunks for part in chunk.divided(smaller)]:
        assert [record for chunk in made for _, record in chunk.records()] == want


@settings(max_examples=40)
@given(
    case=cases(),
    blocksize=st.none() | st.integers(20, 99),
    share=st.integers(30, 999),
    include_path=st.booleans(),
)
def test_kernels_find_dasks_records(
    engine, write, monkeypatch, case, blocksize, share, include_path
):
    monkeypatch.setattr(sizing, "share", lambda *_: share)
    delimiter, texts = case
    blocksize = None if delimiter in ("", "\r", "\r\n") else blocksize
    bag = db.read_text(write(*texts), blocksize, linedelimiter=delimiter, include_path=include_path)
    assert "read as bytes" in bag.map_reduce_gpu(whole).explain()
    stats = check(bag, bag.compute(scheduler="sync"), whole, None, strict=True)
    assert engine == "python" or not stats["replayed"]


@pytest.mark.parametrize("delimiter", ["$$", "\n\n"])
def test_words_end_with_their_record(engine, write, delimiter):
    bag = db.read_text(write("a b$$c\n\n\nd$$$\r\n" * 30), linedelimiter=delimiter)
    check(bag, bag.compute(scheduler="sync"), words, strict=True)


def test_replayed_records_keep_their_path(engine, write):
    def powers(record):
        return record, 2 ** (70 if len(record[0]) in (0, 3) else 1)

    paths = write("a$$b\r\n$$", "$$", "c$$$", "d")
    bag = db.read_text(paths, linedelimiter="$$", include_path=True)
    stats = check(bag, bag.compute(scheduler="sync"), powers, None, strict=True)
    assert stats["replayed"] == (8 if engine == "python" else 4)


@pytest.mark.parametrize("skiprows", [0, 1])
def test_an_error_in_the_empty_last_record_names_its_file(engine, write, skiprows):
    paths = write("a$$", "b$$c")
    bag = mr.read_text(paths, linedelimiter="$$", skiprows=skiprows)
    with pytest.raises(IndexError) as caught:
        bag.map_reduce_gpu(lambda record: (record[0], 1)).compute()
    assert caught.value.__notes__ == [f"while mapping the record '', {paths[0]}, record 2"]


@pytest.mark.parametrize(
    ("errors", "delimiter"),
    [("replace", "\ufffd"), ("backslashreplace", "xf"), ("surrogateescape", "\udcff")],
    ids=ascii,
)
def test_bad_bytes_can_make_a_delimiter(engine, write, errors, delimiter):
    bag = db.read_text(write(b"a\xffb$$\xc3$$"), errors=errors, linedelimiter=delimiter)
    check(bag, bag.compute(scheduler="sync"), whole, None)


def test_a_long_run_of_delimiters_goes_to_cpython(compiled_engine, write):
    bag = db.read_text(write("a" + "$" * (2**20 + 999) + "b" + "$" * 64), linedelimiter="$" * 64)
    assert check(bag, bag.compute(scheduler="sync"), whole, "count")["replayed"]


def test_a_large_file_is_divided_among_tasks(write, monkeypatch):
    monkeypatch.setattr(sizing, "share", lambda *_: 1000)
    bag = db.read_text(write("one\ntwo\n\n\n" * 400), linedelimiter="\n\n")
    assert bag.map_reduce_gpu(whole, None, engine="cpu").npartitions == 4

"""Small inputs that have broken similar tools, with their answers written out."""

import gzip
import io
import itertools
from collections import Counter
from unittest import mock

import dask.bag as db
import fsspec
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.graph import sizing
from dask_gpumr.sources import files, line_ends

READERS = pytest.mark.parametrize("read_text", [db.read_text, mr.read_text], ids=["dask", "mr"])


@pytest.fixture
def write(tmp_path):
    def write(*contents):
        paths = [tmp_path / f"{index}.txt" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return list(map(str, paths))

    return write


@pytest.fixture(params=[3, 99], ids=["many tasks", "one task"])
def divided(request, monkeypatch):
    """A job divides files as it likes, whatever the blocksize."""
    monkeypatch.setattr(sizing, "share", lambda *_: request.param)


def records(bag):
    result = bag.map_reduce_gpu(lambda record: (record, 1), None, strict=True)
    assert "the lines of" in result.explain()
    return [record for record, _ in result.compute()]


def counts(bag):
    return dict(bag.map_reduce_gpu(lambda record: (record, 1), strict=True).compute())


@READERS
def test_newlines(engine, divided, write, read_text):
    assert records(read_text(write(b"a b\r\nc\r\nd\re\n"))) == ["a b\n", "c\n", "d\n", "e\n"]


@READERS
def test_no_block_cuts_a_character(engine, divided, write, read_text):
    lines = ["é\n", "日本\n", "😀\n"]
    assert records(read_text(write("".join(lines).encode()), blocksize=4)) == lines


@READERS
def test_a_bad_byte(engine, divided, write, read_text):
    (path,) = write(b"a\nb\xff\n")
    with pytest.raises(UnicodeDecodeError, match=f"at byte 3 of {path}"):
        records(read_text(path))
    assert records(read_text(path, errors="replace")) == ["a\n", "b\ufffd\n"]


def test_a_byte_order_mark(engine, divided, write):
    paths = write(b"\xef\xbb\xbfa\na\n")
    assert counts(db.read_text(paths)) == {"\ufeffa\n": 1, "a\n": 1}
    assert counts(mr.read_text(paths)) == {"a\n": 2}


@READERS
def test_a_delimiter(engine, divided, write, read_text):
    paths = write(b"a$$b$$c")
    for options in [{}, *({"blocksize": size} for size in range(1, 9))]:
        assert records(read_text(paths, linedelimiter="$$", **options)) == ["a$$", "b$$", "c"]


@READERS
@pytest.mark.parametrize("options", [{}, {"blocksize": 3}], ids=str)
def test_paths(engine, divided, write, read_text, options):
    paths = write(b"a\nb\n", b"c\nd\ne\n")
    bag = read_text(paths, include_path=True, **options)
    assert counts(bag.pluck(1)) == {paths[0]: 2, paths[1]: 3}
    assert records(bag)[1:3] == [("b\n", paths[0]), ("c\n", paths[1])]


@READERS
def test_lines_of_two_files_never_join(engine, divided, write, read_text):
    paths = write(b"a\nb", b"c\r", b"\nd$", b"$e")
    assert records(read_text(paths)) == ["a\n", "b", "c\n", "\n", "d$", "$e"]
    assert records(read_text(paths[2:], linedelimiter="$$")) == ["\nd$", "$e"]


def test_empty_partitions(engine, write):
    paths = write(*(b"".join(b"%d\n" % n for n in range(at, at + 10)) for at in range(0, 100, 10)))
    for numbers in db.from_sequence(range(100), npartitions=10), db.read_text(paths).map(int):
        assert counts(numbers.filter(lambda n: n < 50)) == dict.fromkeys(range(50), 1)
        assert counts(numbers.filter(lambda n: n < 0)) == {}


@settings(max_examples=400)
@given(
    st.text("a$\r\n", max_size=80).map(str.encode),
    st.sampled_from([line_ends.Newlines(), *map(line_ends.Delimiter, [b"$", b"$$", b"$a$"])]),
    st.integers(1, 30),
    st.integers(1, 12),
)
def test_a_streams_blocks_hold_whole_records(text, ends, size, uncopied):
    with mock.patch.multiple(
        line_ends, _UNCOPIED_BYTES=uncopied, _SMALLEST_READ=1, _EDGE_BYTES=uncopied + 4
    ):
        blocks = list(ends.blocks(io.BytesIO(text).read, size))
    assert [r for block, _ in blocks for r in ends.split(bytes(block))] == ends.split(text)
    assert [is_last for _, is_last in blocks][::-1] == [at == 0 for at in range(len(blocks))]


def test_zstd_without_its_package(tmp_path, monkeypatch):
    monkeypatch.delitem(fsspec.utils.compressions, "zst", raising=False)
    monkeypatch.delitem(fsspec.compression.compr, "zstd", raising=False)
    with pa.output_stream(path := str(tmp_path / "a.zst")) as file:
        file.write(b"a\nb\n")
    for compression in "infer", "zstd":
        assert mr.read_text(path, compression=compression).compute(scheduler="sync") == [
            "a\n",
            "b\n",
        ]
    with pytest.raises(UnicodeDecodeError, match="install the package zstandard"):
        records(db.read_text(path))


@READERS
@given(
    st.lists(st.sampled_from([*b"aB \r\n$\x80\x81\x85\xa0\xe9\xef\xbb\xbf"]), max_size=99).map(
        bytes
    ),
    st.sampled_from(["latin-1", "cp1252", "koi8-r", "ascii"]),
    st.sampled_from([{}, {"linedelimiter": "$"}, {"include_path": True}]),
)
def test_code_pages(engine, write, read_text, content, encoding, options):
    paths = write(content, b"\xef\xbb\xbf" + content)
    options = options | {"encoding": encoding, "errors": "replace"}
    lines = db.read_text(paths, **options).compute(scheduler="sync")
    for bag in read_text(paths, **options), mr.cache(read_text(paths, **options)):
        if not options.get("include_path"):
            assert dict(bag.map_reduce_gpu(words)) == Counter(" ".join(lines).split())
        assert records(bag) == lines


#: Some have the byte of a line end or of a space, on either side.
UNITS = [
    "a",
    "plain words",
    " ",
    "\r",
    "\n",
    "é",
    "\u0a00",
    "\u0d0a",
    "\u2000",
    "Ċ",
    "😀",
    "\ud83d",
]


@READERS
@given(
    st.lists(st.lists(st.sampled_from(UNITS), max_size=60).map("".join), min_size=1, max_size=3),
    st.sampled_from(["utf-16", "utf-16-le", "utf-16-be"]),
    st.sampled_from([7, 64, 999]),
)
def test_utf16(engine, write, monkeypatch, read_text, texts, encoding, share):
    monkeypatch.setattr(sizing, "share", lambda *_: share)
    monkeypatch.setattr(files, "_PROBE_BYTES", 4)
    mark, orders = "\ufeff" * (encoding == "utf-16"), itertools.cycle(["-be", "-le"])
    paths = write(
        *(
            (mark + text).encode(encoding + next(orders) * len(mark), "surrogatepass")
            for text in texts
        )
    )
    options = {"encoding": encoding, "errors": "replace"}
    lines = db.read_text(paths, **options).compute(scheduler="sync")
    assert read_text(paths, **options).compute(scheduler="sync") == lines
    for bag in read_text(paths, **options), mr.cache(read_text(paths, **options)):
        assert dict(bag.map_reduce_gpu(words)) == Counter(" ".join(lines).split())
        assert records(bag) == lines


def test_utf16_is_compiled_and_its_faults_are_named(compiled_engine, write):
    content = "title\r\né 😀\r\nb".encode("utf-16")
    whole, odd, bare, lone = write(content, content + b"c", content[2:], content + b"\x00\xdc")
    result = mr.read_text(whole, encoding="utf-16", skiprows=1).map_reduce_gpu(words, sort=True)
    assert result.compute() == [("b", 1), ("é", 1), ("😀", 1)]
    assert result.stats().compute()["replayed"] == 0
    for path, cause in (odd, "truncated data"), (bare, "BOM"), (lone, "line 3: byte 30 is not"):
        with pytest.raises((UnicodeError, OSError), match=cause):
            records(mr.read_text(path, encoding="utf-16"))


def test_utf16_made_from_a_file_with_a_mark(engine, write):
    (path,) = write("\ufeffa\n".encode("utf-16"))
    assert records(mr.read_text(path, encoding="utf-16")) == ["a\n"]
    assert records(db.read_text(path, encoding="utf-16")) == ["\ufeffa\n"]


def test_a_byte_that_a_code_page_lacks(engine, write):
    (path,) = write(b"caf\xe9\nb\x81\n")
    with pytest.raises(UnicodeDecodeError, match="line 2: byte 6 is not CP1252"):
        records(mr.read_text(path, encoding="cp1252"))


def words(line):
    for word in line.split():
        yield word, 1


@given(st.lists(st.tuples(st.integers(0, 40), st.booleans()), min_size=1), st.integers(5, 300))
def test_plain_and_compressed_files_share_tasks(tmp_path, sizes, blocksize):
    paths, lines = [], []
    for at, (count, is_packed) in enumerate(sizes):
        lines += (own := [f"{at} {n}\n" for n in range(count)])
        paths.append(path := tmp_path / f"{at}.txt{'.gz' * is_packed}")
        path.write_bytes((gzip.compress if is_packed else bytes)("".join(own).encode()))
    assert mr.read_text(paths, blocksize).compute(scheduler="sync") == lines


def test_a_listed_file_is_no_pattern(tmp_path):
    for name in "a[1].txt", "a1.txt", "b?.txt", "bb.txt":
        (tmp_path / name).write_text(name)
    listed = mr.read_text([tmp_path / "a[1].txt", f"{tmp_path}/b?.txt", f"{tmp_path}/bb*"])
    assert listed.compute(scheduler="sync") == ["a[1].txt", "b?.txt", "bb.txt"]

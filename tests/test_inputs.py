"""Files as they come: long lines, archives, URLs, many files, huge files and changing files."""

import gzip
import io

from hypothesis import given, settings
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.graph.text_bag import own_files
from dask_gpumr.sources import files, text

PIECES = st.sampled_from(["\ufeff", "\n", "\r", "\r\n", "a", "é", "x" * 23])


def lines_of(content):
    return list(io.StringIO(content.removeprefix("\ufeff"), newline=None))


def lines_in(chunk):
    return [line for _, line in chunk.records()]


@settings(max_examples=300)
@given(
    contents=st.lists(st.lists(PIECES, max_size=20).map("".join), min_size=1, max_size=2),
    suffix=st.sampled_from([".txt", ".gz"]),
    skiprows=st.integers(0, 2),
    sizes=st.tuples(st.integers(1, 99), st.integers(1, 60), st.integers(1, 12), st.integers(1, 9)),
)
def test_a_chunk_fits_its_size_or_is_one_line(
    tmp_path, monkeypatch, contents, suffix, skiprows, sizes
):
    share, size, smaller, probe = sizes
    monkeypatch.setattr(files, "_PROBE_BYTES", probe)
    monkeypatch.setattr(files, "_SMALLEST_READ", probe)
    paths = [tmp_path / f"{index}{suffix}" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(gzip.compress(content.encode()) if suffix == ".gz" else content.encode())
    want = [line for content in contents for line in lines_of(content)[skiprows:]]

    sources = text.divide(own_files(mr.read_text(paths, skiprows=skiprows)), share)
    chunks = [chunk for source in sources for chunk in source.chunks(size)]
    parts = [part for chunk in chunks for part in chunk.divided(smaller)]
    for made, limit in ((chunks, size), (parts, smaller)):
        assert [line for chunk in made for line in lines_in(chunk)] == want
        assert all(0 < chunk.nbytes <= limit or len(lines_in(chunk)) == 1 for chunk in made)

"""Files as they come: long lines, archives, URLs, many files, huge files and changing files."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import random
import re
import tarfile
import threading
import tracemalloc
import zipfile
import zlib
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dask.bag as db
import fsspec
import pyarrow as pa
import pytest
from fsspec.compression import compr
from hypothesis import given, settings
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.graph import sizing
from dask_gpumr.graph.read_text import text_files
from dask_gpumr.graph.text_bag import own_files
from dask_gpumr.sources import files, line_ends, stores, text
from tests.reference import check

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
    monkeypatch.setattr(line_ends, "_SMALLEST_READ", probe)
    monkeypatch.setattr(files, "_TINY_BYTES", 4 * probe)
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


READERS = pytest.mark.parametrize("read_text", [db.read_text, mr.read_text], ids=["dask", "mr"])
LINES = [f"{random.Random(n).random()} é\n" for n in range(3000)]
DATA = "".join(LINES).encode()


def whole(line):
    return line, 1


def run(bag):
    return [line for line, _ in bag.map_reduce_gpu(whole, None, engine="cpu").compute()]


def zipped(*contents):
    with zipfile.ZipFile(made := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for index, content in enumerate(contents):
            archive.writestr(f"{index:02}.txt", content)
    return made.getvalue()


def compressed(name, *members):
    if name not in compr:
        pytest.skip(f"no library for {name}")
    if name == "zip":
        return zipped(b"".join(members))
    if name == "snappy":
        import snappy

        return b"".join(snappy.StreamCompressor().add_chunk(member) for member in members)
    if name in ("zstd", "lz4"):
        return b"".join(pa.compress(member, name, asbytes=True) for member in members)
    return b"".join(map({"gzip": gzip, "bz2": bz2, "xz": lzma}[name].compress, members))


COMPRESSIONS = pytest.mark.parametrize(
    "name", ["gzip", "bz2", "xz", "zip", "zstd", "lz4", "snappy"]
)


@READERS
@COMPRESSIONS
def test_an_archive_is_read_whole_or_named(tmp_path, read_text, name):
    path, data = tmp_path / "archive", compressed(name, DATA[:9999], DATA[9999:])
    path.write_bytes(data)
    assert run(read_text(path, compression=name)) == LINES
    damages = [data[:-3], data[: len(data) * 2 // 3], b"not an archive" + data[:99]]
    if name != "zip":
        damages.append(data + b"\1" + data[1:])
    for damaged in damages:
        path.write_bytes(damaged)
        with pytest.raises(OSError, match=f"cannot read {path} as {name}"):
            run(read_text(path, compression=name))


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in ("gzip", "bz2", "zip", "zstd", "lz4", "snappy")]
    + [("gzip", {"encoding": "latin-1"}), ("gzip", {"linedelimiter": "$"})],
    ids=str,
)
def test_an_archive_is_never_held_whole(tmp_path, name, options):
    path, data = tmp_path / "archive", (b"a" * 1022 + b"$\n") * 2**13
    path.write_bytes(compressed(name, data))
    (source,) = text.divide(text_files(db.read_text(path, compression=name, **options)), 1)
    tracemalloc.start()
    try:
        assert sum(chunk.nbytes for chunk in source.chunks(2**16)) >= len(data)
        assert tracemalloc.get_traced_memory()[1] < len(data) // 2
    finally:
        tracemalloc.stop()


@settings(max_examples=150)
@given(
    content=st.lists(st.sampled_from(["\n", "\r", "$", "$$", "é", "aaaaa"]), max_size=12).map(
        "".join
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "latin-1"]),
    delimiter=st.sampled_from([None, "", "\n", "\r", "\r\n", "$$", "a"]),
    errors=st.sampled_from(["replace", "ignore", "surrogateescape"]),
    skiprows=st.integers(0, 2),
    step=st.integers(1, 9),
)
def test_encodings_and_delimiters_mean_what_they_do_to_dask(
    tmp_path, monkeypatch, content, encoding, delimiter, errors, skiprows, step
):
    monkeypatch.setattr(files, "_DECODED_BYTES", step)
    path = tmp_path / "a.txt"
    path.write_bytes(content.encode(encoding) + b"\xc3"[: step % 2])
    options = {"encoding": encoding, "errors": errors, "linedelimiter": delimiter}
    bag = db.read_text(path, **options)
    want = bag.compute(scheduler="sync")
    (source,) = text.divide(text_files(bag), 99)
    assert [line for chunk in source.chunks(step) for line in lines_in(chunk)] == want
    own = mr.read_text(path, skiprows=skiprows, **options)
    assert own.compute(scheduler="sync") == want[skiprows:]


@READERS
def test_transcoded_and_delimited_records_have_places(engine, tmp_path, read_text):
    path = tmp_path / "a.txt"
    path.write_bytes(b"1\n\xe9\n\x81")
    check(read_text(path, encoding="latin-1"), ["1\n", "é\n", "\x81"], whole, None, strict=True)
    with pytest.raises(UnicodeDecodeError, match=f"at byte 4 of {path}"):
        read_text(path, encoding="cp1252").map_reduce_gpu(whole).compute()
    for delimiter, place in ((None, "line 2"), ("\n", "record 2")):
        bag = read_text(path, encoding="latin-1", linedelimiter=delimiter)
        with pytest.raises(ValueError, match="invalid literal") as caught:
            bag.map_reduce_gpu(lambda line: (0, int(line))).compute()
        assert caught.value.__notes__[0].endswith(f"{path}, {place}")


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        server, start = self.server, 0
        server.requests += 1
        if (data := server.data) is None:
            return self.send_error(404)
        asked = server.has_ranges and re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        self.send_response(206 if asked else 200)
        self.send_header("ETag", str(zlib.crc32(data)))
        if asked:
            start = int(asked[1])
            data = data[start : int(asked[2]) + 1]
        if server.has_length:
            self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self):
        data = self.do_HEAD() or b""
        self.server.sent += len(data)
        with suppress(ConnectionError):
            self.wfile.write(data)

    def log_message(self, *args):
        pass


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(stores, "_SMALL_BYTES", 1000)
    monkeypatch.setattr(stores, "_PIECE_BYTES", 10_000)
    monkeypatch.setattr(files, "_PROBE_BYTES", 64)
    monkeypatch.setattr(sizing, "share", lambda *_: 20_000)


@pytest.fixture
def server():
    pytest.importorskip("aiohttp")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(data=DATA, has_ranges=True, has_length=True, requests=0, sent=0)
        server.url = f"http://127.0.0.1:{server.server_port}/a"
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()


@READERS
def test_a_remote_file_is_divided_and_fetched_once(server, small_pieces, read_text):
    def replayed(line):
        return line, 10 ** len(line) % 7 if line < "0.005" else 0

    stats = check(read_text(server.url), LINES, replayed, None, engine="cpu")
    assert stats["replayed"]
    assert server.requests < 25
    assert server.sent < 1.01 * len(DATA)
    assert read_text(server.url).map_reduce_gpu(whole, None).npartitions == 4


@READERS
@pytest.mark.parametrize("name", [None, "gzip", "zstd"])
@pytest.mark.parametrize(("ranges", "length"), [(True, True), (False, True), (False, False)])
def test_any_server_will_do(server, small_pieces, read_text, name, ranges, length):
    server.has_ranges, server.has_length = ranges, length
    server.data = compressed(name, DATA) if name else DATA
    assert run(read_text(server.url, compression=name)) == LINES


@READERS
def test_urls_and_chains(tmp_path, small_pieces, read_text):
    (tmp_path / "a.txt").write_bytes(DATA)
    (tmp_path / "a.zip").write_bytes(zipped(*[DATA] * 8))
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for index in range(8):
            archive.add(tmp_path / "a.txt", f"{index}.txt")
    memory = fsspec.filesystem("memory")
    memory.pipe({f"{tmp_path}/a.txt": DATA, f"{tmp_path}/a.gz": gzip.compress(DATA)})
    for url in (
        [f"file://{tmp_path}/a.txt"] * 8,
        [f"memory://{tmp_path}/a.txt"] * 8,
        [f"memory://{tmp_path}/a.gz"] * 8,
        f"zip://*.txt::{tmp_path}/a.zip",
        f"tar://*.txt::{tmp_path}/a.tar",
    ):
        assert run(read_text(url)) == LINES * 8
    memory.rm(str(tmp_path), recursive=True)


CHANGES = {
    "appended": DATA + b"more\n",
    "truncated": DATA[:999],
    "replaced": DATA.replace(b"1", b"2"),
    "deleted": None,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("store", ["local", "gzip", "zip", "memory", "ranges", "stream"])
def test_a_file_that_changes_under_a_task_is_named(request, tmp_path, small_pieces, store, change):
    url = str(tmp_path / "a")
    pack = {"gzip": partial(gzip.compress, compresslevel=1), "zip": zipped}.get(store, bytes)
    if store in ("ranges", "stream"):
        server = request.getfixturevalue("server")
        server.has_ranges, url = store == "ranges", server.url
        write = partial(setattr, server, "data")
    else:
        fs, path = fsspec.filesystem("memory" if store == "memory" else "file"), url
        url = {"zip": f"zip://00.txt::{path}", "memory": f"memory://{path}"}.get(store, path)

        def write(data):
            fs.rm(path) if data is None else fs.pipe(path, pack(data))

        write(DATA)
        if store != "memory":
            os.utime(path, (0, 0))

    bag = mr.read_text(url, 20_000, "gzip" if store == "gzip" else None)
    job = bag.map_reduce_gpu(whole, engine="cpu")
    source = text.divide(own_files(bag), 2**30)[0]
    next(source.chunks(999))
    source.verify()
    write(CHANGES[change])
    for use in (source.verify, job.compute, partial(bag.count().compute, scheduler="sync")):
        with pytest.raises(OSError, match=r"(/a|00\.txt) changed while"):
            use()


def test_a_huge_file_makes_small_tasks_on_demand(tmp_path):
    with open(path := tmp_path / "a.txt", "wb") as file:
        file.truncate(2**40)
    bag = mr.read_text(path, blocksize=2**8)
    assert bag.npartitions == 2**32
    assert len(pickle.dumps(bag.dask[bag.name, 2**31])) < 1000
    (file,) = own_files(bag)
    assert file.place(2**39) == f"{path}, the line at byte {2**39}"

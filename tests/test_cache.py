"""Records and arrays that stay on a device from job to job."""

import gc
import gzip
import random

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.columns import packed
from dask_gpumr.engines import driver
from dask_gpumr.engines.cuda.device import CudaDevice
from dask_gpumr.engines.cuda.feeder import Feeder
from dask_gpumr.engines.cuda.shared import SharedGpu
from dask_gpumr.engines.select import Choice
from dask_gpumr.graph import host_memory
from tests.conftest import CUDA
from tests.emulator import EmulatedGpu
from tests.reference import check

LIMIT = 10**6


def words(line):
    for word in line.split():
        yield word, 1


def whole(line):
    return line, 1


def same(pair):
    return pair


def digits(n):
    return n % 10, 1


@pytest.fixture
def shared(monkeypatch, cache_dir):
    """Without the garbage collector, which takes no notice of a device's memory."""
    shared = SharedGpu(EmulatedGpu(memory_bytes=1 << 24), LIMIT)
    device = CudaDevice(shared, cache_dir)
    monkeypatch.setattr(driver, "choose", lambda *_: Choice(device))
    gc.disable()
    with dask.config.set({"gpumr.engine": "cuda"}):
        yield shared
    gc.enable()


@pytest.fixture
def uploads(monkeypatch):
    """The sizes of what has gone through a feeder."""
    sizes, read = [], Feeder.read
    monkeypatch.setattr(
        Feeder,
        "read",
        lambda self, data, *a, **k: sizes.append(data.nbytes) or read(self, data, *a, **k),
    )
    return sizes


def test_any_text_gives_its_lines_to_every_job(engine, tmp_path):
    @given(st.lists(st.text("ab é\r\n", max_size=40), min_size=1, max_size=3), st.booleans())
    def run(texts, words_first):
        paths = [tmp_path / f"{at}.txt" for at in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        plain = db.read_text([*map(str, paths)])
        lines, cached = plain.compute(scheduler="sync"), mr.cache(plain)
        for mapper in [words] * words_first + [whole, whole, words, whole]:
            check(cached, lines, mapper)
        assert cached.compute(scheduler="sync") == lines

    run()


@pytest.mark.parametrize("options", [{"include_path": True}, {"linedelimiter": "$$"}])
def test_labels_and_delimiters(engine, tmp_path, options):
    for name, text in ("a", "x$$y\n$$" * 900), ("b", ""), ("c", "$$z"):
        (tmp_path / name).write_text(text)
    plain = mr.read_text(str(tmp_path / "*"), **options)
    lines, cached = plain.compute(scheduler="sync"), mr.cache(plain)
    for _ in range(2):
        check(cached, lines, whole)


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_a_second_job_on_text_reads_nothing(shared, uploads, tmp_path, name):
    text = b"a b\r\nc\r\n" * 9000
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    cached = mr.cache(mr.read_text(str(tmp_path / name)).map(str.strip))
    assert dict(cached.map_reduce_gpu(whole)) == {"a b": 9000, "c": 9000}
    assert sum(uploads) == len(text)
    later = cached.filter(lambda line: line != "c").map_reduce_gpu(whole)
    assert dict(later) == {"a b": 9000}
    assert sum(uploads) == len(text)
    assert "cached" in later.explain()


def test_a_changed_file_is_read_again(engine, tmp_path):
    (path := tmp_path / "a.txt").write_text("a a\n")
    cached = mr.cache(mr.read_text(str(path)))
    assert dict(cached.map_reduce_gpu(words)) == {"a": 2}
    path.write_text("b b b\n")
    assert dict(cached.map_reduce_gpu(words)) == {"b": 3}


def test_arrays_are_as_they_were(engine):
    numbers = np.arange(3000)
    cached, records = mr.cache(numbers), list(numbers)
    numbers[:] = 0
    for _ in range(2):
        check(cached, records, lambda n: (int(n % 10), 1))
    assert cached.compute() == records


@pytest.mark.parametrize("kind", [np.ndarray, np.ma.MaskedArray])
def test_no_change_to_a_row_reaches_the_cache(kind):
    rows = np.ones((2, 2)).view(kind)
    cached = mr.cache(rows)
    rows[1] = cached.take(1)[0][:] = 7
    assert [row.tolist() for row in cached] == [[1, 1], [1, 1]]


def test_chunked_arrays_keep_their_order_through_replay(engine):
    keys, rows = np.arange(900) % 7, np.arange(1800).astype(">i4").reshape(-1, 2)[::-1]
    cached = mr.cache((da.from_array(keys, 77), rows))
    for _ in range(2):
        stats = check(
            cached,
            list(zip(keys, rows, strict=True)),
            lambda r: (int(r[0]), 2 ** int(70 * (r[1][0] % 500 == 0)) + int(r[1][1])),
            "list",
        )
        assert stats["replayed"] == (900 if engine == "python" else 4)


def test_an_error_names_the_row(engine):
    cached = mr.cache(da.arange(-700, 300, chunks=90))
    with pytest.raises(ZeroDivisionError, match="row 700"):
        cached.map_reduce_gpu(lambda n: (0, 1 / int(n))).compute()


def test_items_of_changing_types_and_results(engine):
    items = [("a long key of some words", 1), ("b", 2)] * 40 + [(1, 2), (2, 2**70)] * 40
    cached = mr.cache(db.from_sequence(items, npartitions=4).map(same))
    for _ in range(2):
        check(cached, items, same)
    again = mr.cache(cached.map_reduce_gpu(same, "count"))
    assert dict(again.map_reduce_gpu(same)) == {key: 40 for key, _ in items}


def test_items_that_are_generators_serve_every_job():
    cached = mr.cache(db.range(4, 2).map(lambda n: (n for _ in "ab")))
    for _ in range(2):
        result = cached.map_reduce_gpu(lambda items: [(0, n) for n in items], engine="python")
        assert result.compute() == [(0, 12)]


def test_upstream_steps_run_once(engine, tmp_path):
    (tmp_path / "a.txt").write_text("a\nb\n")
    noisy = mr.cache(mr.read_text(str(tmp_path / "a.txt")).map(lambda _: (random.random(), 1)))
    assert dict(noisy.map_reduce_gpu(same)) == dict(noisy.map_reduce_gpu(same)) == dict(noisy)


def frame(count):
    rows = np.arange(count)
    names = pd.Series([f"a rather long name {n % 3}" for n in rows]).where(rows % 999 != 7)
    return pd.DataFrame({"name": names, "n": rows, "x": rows / 4, "when": rows.astype("M8[s]")})


def test_a_frame_under_several_projections(engine):
    table = dd.from_pandas(frame(1200), 5)
    cached, rows = mr.cache(table), list(table.compute().itertuples(index=False))
    for _ in range(2):
        check(cached, rows, lambda row: (str(row.name), row.n))
        check(cached, rows, lambda row: (row.n % 3, row.x))
    assert [row.n for row in cached] == list(range(1200))


def test_only_the_columns_in_use_are_kept(shared, uploads):
    cached = mr.cache(dd.from_pandas(frame(1200), 5))
    cached.map_reduce_gpu(lambda row: (row.n % 3, 1)).compute()
    assert shared.budget.shelf.nbytes == sum(uploads) == 1200 * 8
    cached.map_reduce_gpu(lambda row: (row.n % 3, row.x)).compute()
    assert shared.budget.shelf.nbytes == sum(uploads) == 1200 * 16


def categorical(names):
    return pd.DataFrame({"name": pd.Categorical(random.Random(1).choices(names, k=1200))})


@pytest.mark.parametrize("last", ["z", "z" * 40, None])
def test_large_dictionaries(engine, monkeypatch, last):
    monkeypatch.setattr(packed, "_LARGE_DICTIONARY", 3)
    table = categorical(["", "a", "née", "sixteen bytes ok", last])
    cached, rows = mr.cache(dd.from_pandas(table, 3)), list(table.itertuples(index=False))
    for _ in range(2):
        check(cached, rows, lambda row: (str(row.name), 1))


@pytest.mark.parametrize(
    ("count", "length", "size"),
    [(2, 16, 1200 * 4 + 2 * 24), (3, 16, 1200 * 24), (3, 17, 1200 * 4 + 3 * 25)],
)
def test_codes_are_kept_unless_their_strings_are_many_and_short(
    shared, monkeypatch, count, length, size
):
    monkeypatch.setattr(packed, "_LARGE_DICTIONARY", 3)
    cached = mr.cache(dd.from_pandas(categorical([c * length for c in "abc"[:count]]), 1))
    cached.map_reduce_gpu(lambda row: (row.name, 1)).compute()
    assert shared.budget.shelf.nbytes == size + 8


def test_the_memory_goes_with_the_bag(shared, tmp_path):
    (tmp_path / "a.txt").write_text("a\n" * 900)
    for make, mapper in (
        (lambda: np.arange(900), digits),
        (lambda: mr.read_text(str(tmp_path / "a.txt")), whole),
    ):
        cached = mr.cache(make())
        cached.map_reduce_gpu(mapper).compute()
        assert shared.gpu.used_bytes() >= 1800
        del cached
        assert shared.gpu.used_bytes() == 0


def test_what_fits_stays_and_the_rest_is_streamed(shared, uploads):
    numbers = np.arange(LIMIT // 8)
    cached = mr.cache(numbers)
    for _ in range(3):
        uploads.clear()
        assert dict(cached.map_reduce_gpu(digits)) == dict.fromkeys(range(10), LIMIT // 80)
    assert 0.3 * LIMIT < sum(uploads) < 0.6 * LIMIT

    newer = mr.cache(numbers[: LIMIT // 20])
    for _ in range(2):
        uploads.clear()
        assert newer.map_reduce_gpu(digits).count().compute() == 10
    assert not uploads


def test_a_job_takes_the_room_that_it_needs(shared):
    cached = mr.cache(np.arange(LIMIT // 16))
    cached.map_reduce_gpu(digits).compute()
    table = np.arange(LIMIT // 17)
    assert len(mr.map_reduce(np.arange(99), lambda n: digits(table[n])).compute()) == 10
    assert dict(cached.map_reduce_gpu(digits)) == dict.fromkeys(range(10), LIMIT // 160)


def test_refusals(monkeypatch):
    with pytest.raises(TypeError, match="cannot take records from a list"):
        mr.cache([1, 2])
    with pytest.raises(TypeError, match="as a whole"):
        mr.map_reduce((mr.cache(np.arange(2)), np.arange(2)), same)
    monkeypatch.setattr(host_memory, "_free", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"mr\.cache holds a copy"):
        mr.cache(da.zeros(10**9))
    for odd in [1, 2], np.array([{}]), np.ma.array([1]):
        with pytest.raises(TypeError, match="array"):
            mr.broadcast(odd)


def test_a_broadcast_is_a_copy_that_cannot_change(engine):
    original = np.arange(12.0).reshape(3, 4).T
    table = mr.broadcast(original)
    original[:] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        table.setflags(write=True)
    for view in table, table[::-1], table.reshape(3, 4):
        result = mr.map_reduce(np.arange(3), lambda n, view=view: (n, view[n, 1]))
        assert dict(result) == dict(enumerate(view[:3, 1]))
    assert table[0].tolist() == [0, 4, 8]


def test_a_broadcast_is_uploaded_once_and_freed(shared, uploads):
    table = mr.broadcast(np.arange(5000))
    for _ in range(3):
        assert len(mr.map_reduce(np.arange(99), lambda n, t=table: digits(t[n])).compute()) == 10
    assert uploads.count(table.nbytes) == 1
    del table
    gc.collect()  # The copy of a function is in a cycle with its globals.
    assert shared.gpu.used_bytes() == 0


@pytest.mark.skipif(not CUDA, reason="needs a GPU")
def test_cupy_arrays():
    import cupy

    numbers, table = cupy.arange(1000), mr.broadcast(cupy.arange(2000)[::2] * 0.5)
    for cached in mr.cache((numbers, numbers)), mr.cache((numbers, numbers.get())):
        assert cached.map_reduce_gpu(lambda r: (0, table[r[0]] + r[1])).compute() == [(0, 999_000)]

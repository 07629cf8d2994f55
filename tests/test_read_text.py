import gzip
import io
import shutil
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.graph import sizing
from tests.reference import check

TEXTS = st.lists(st.sampled_from(["\ufeff", "\n", "\r", "\r\n", "a", "é"]), max_size=12).map(
    "".join
)


def whole(line):
    return line, 1


def lines_of(texts, skiprows):
    files = (io.StringIO(text.removeprefix("\ufeff"), newline=None) for text in texts)
    return [line for file in files for line in list(file)[skiprows:]]


@pytest.mark.parametrize("suffix", [".txt", ".gz"])
@given(
    texts=st.lists(TEXTS, min_size=1, max_size=3),
    skiprows=st.integers(0, 3),
    size=st.integers(1, 30),
)
def test_marks_and_titles_go(engine, tmp_path, monkeypatch, suffix, texts, skiprows, size):
    monkeypatch.setattr(sizing, "share", lambda *_: size)
    paths = [tmp_path / f"{index}{suffix}" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(gzip.compress(text.encode()) if suffix == ".gz" else text.encode())
    want = lines_of(texts, skiprows)

    bag = mr.read_text(paths, size, skiprows=skiprows)
    assert bag.compute(scheduler="sync") == want
    check(bag, want, whole, None, strict=True)
    with_paths = mr.read_text(paths, skiprows=skiprows, include_path=True)
    assert with_paths.pluck(0).compute(scheduler="sync") == want


def test_a_job_reads_the_files_as_they_are_at_its_call(engine, tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old\n")
    bag = mr.read_text(path)
    kept = bag.persist(scheduler="sync")
    path.write_text("\ufeffa\na\n", "utf-8")
    assert "read as bytes" in bag.map_reduce_gpu(whole).explain()
    assert bag.map_reduce_gpu(whole).compute() == [("a\n", 2)]
    assert kept.map_reduce_gpu(whole).compute() == [("old\n", 1)]


def test_other_encodings_and_delimiters(tmp_path):
    (tmp_path / "a.txt").write_text("\ufefftitle$$é$$b", "utf-16-le")
    options = {"encoding": "utf-16-le", "linedelimiter": "$$"}
    lines = mr.read_text(tmp_path / "*.txt", **options).compute(scheduler="sync")
    assert lines == ["title$$", "é$$", "b"]


def test_an_error_counts_the_lines_that_were_skipped(engine, tmp_path):
    (tmp_path / "a.txt").write_text("title\n1\nx\n")
    numbers = mr.read_text(tmp_path / "a.txt", skiprows=1)
    with pytest.raises(ValueError, match="invalid literal") as caught:
        numbers.map_reduce_gpu(lambda line: (0, int(line))).compute()
    assert caught.value.__notes__[0].endswith("a.txt, line 3")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("count", [1, 20_000])
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_skipping_a_title_hides_no_wrong_encoding(engine, tmp_path, encoding, count, suffix):
    content = ("\ufefftitle\r\n" + "a\r\n" * count).encode(encoding)
    (path := tmp_path / f"a.txt{suffix}").write_bytes(gzip.compress(content) if suffix else content)
    with pytest.raises(UnicodeDecodeError, match=r"a\.txt"):
        mr.read_text(path, skiprows=1).map_reduce_gpu(whole).compute()


def write_zip(path, names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, "" if name.endswith("/") else f"{name}\n")
    return path


def test_a_zip_gives_its_one_file(engine, tmp_path):
    names = ["d/", "d/.DS_Store", "d/a.txt", "__MACOSX/d/._a.txt"]
    check(mr.read_text(write_zip(tmp_path / "a.zip", names)), ["d/a.txt\n"], whole)
    check(mr.read_text(write_zip(tmp_path / "b.zip", ["d/"])), [], whole)


def test_an_archive_of_several_files_says_how_to_name_them(tmp_path):
    zipped = write_zip(tmp_path / "a.zip", ["a.txt", "d/", "d/b.txt"])
    with pytest.raises(OSError, match=r"a\.zip.* holds 2.*zip://"):
        mr.read_text(zipped).map_reduce_gpu(whole).compute()
    shutil.unpack_archive(zipped, tmp_path / "files")
    tarred = shutil.make_archive(tmp_path / "a", "gztar", tmp_path / "files")
    with pytest.raises(ValueError, match=r"a\.tar\.gz.*tar://"):
        mr.read_text(tarred)
    for url in f"zip://**/*.txt::{zipped}", f"tar://**/*.txt::{tarred}":
        check(mr.read_text(url), ["a.txt\n", "d/b.txt\n"], whole)


def test_bad_arguments(tmp_path):
    with pytest.raises(FileNotFoundError, match="no file matches"):
        mr.read_text(tmp_path / "*.txt")
    with pytest.raises(ValueError, match="skiprows"):
        mr.read_text(__file__, skiprows=-1)
    with pytest.raises(ValueError, match="blocksize"):
        mr.read_text(__file__, 0)
    (tmp_path / "a.parquet").touch()
    with pytest.raises(ValueError, match="read_parquet"):
        mr.read_text(tmp_path / "a.parquet")


@pytest.mark.parametrize("given", [str, lambda name: [name]], ids=["alone", "listed"])
def test_local_names_mean_the_files_that_have_them(tmp_path, monkeypatch, given):
    odd = ["s*", "x::y", "file:k", "é[1]"]
    for name in *odd, "st", "é1", "u", "d[1]/f", "d[1]/in/g", "d[1]/u", "d1/f":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name, "utf-8")
    (tmp_path / "link").symlink_to("d[1]/in")
    monkeypatch.chdir(tmp_path)

    def read(name):
        return mr.read_text(given(name)).compute(scheduler="sync")

    assert [read(name) for name in odd] == [[name] for name in odd]
    assert read("s?") == ["s*", "st"]
    assert read("link/../u") == ["d[1]/u"]
    assert read("d[1]/*") == ["d[1]/f", "d[1]/u"]
    monkeypatch.chdir("d[1]")
    assert read("f*") == ["d[1]/f"]
    with pytest.raises(FileNotFoundError, match=r"no file matches 'z\*'"):
        mr.read_text(["f", "z*"])

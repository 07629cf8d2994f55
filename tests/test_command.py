import contextlib
import csv
import datetime
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from distributed import LocalCluster

from dask_gpumr.cli import gpumr, running
from dask_gpumr.graph import inputs

ROOT = Path(__file__).parents[1]
WORDS = "def mapper(line):\n    for word in line.split():\n        yield word, 1\n"
NUMBERS = "def mapper(line):\n    return 'total', int(line)\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("job.py").write_text(WORDS)
    Path("in.txt").write_text("a b a\nc a b\n")


def run(arguments, job=None, status=0):
    if job:
        Path("job.py").write_text(job)
    done = CliRunner().invoke(gpumr, ["run", "--engine", "python", *shlex.split(arguments)])
    assert done.exit_code == status, done.output
    assert not [*Path().glob(".gpumr*")]
    return done.output


def started(arguments, **streams):
    command = [sys.executable, "-m", "dask_gpumr", "run", "--engine", "python", *arguments.split()]
    paths = os.pathsep.join([str(ROOT), *sys.path])
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}, **streams)


def test_the_manuals_commands_print_what_it_says():
    page = (ROOT / "docs" / "command.md").read_text("utf-8")
    Path("in.txt").unlink()
    Path("words.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    steps = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert steps
    for command, expected in steps:
        shown = ""
        if command.startswith("dask gpumr "):
            ours, _, command = command.partition(" | ")
            shown = CliRunner().invoke(gpumr, ours.split()[2:]).stdout
        done = subprocess.run(command or "cat", shell=True, input=shown, text=True, stdout=-1)
        assert done.stdout == expected


def test_parquet_counts_a_file_as_often_as_it_is_listed(compiled_engine):
    run(f"job.py in.txt in.txt --engine {compiled_engine} --sort -o out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"key": [*"abc"], "value": [6, 4, 2]}


def test_what_is_printed():
    assert run("job.py in.txt") == "a\t3\nb\t2\nc\t1\n"
    Path("in.txt").write_text(" ".join(f"{n:02} " * n for n in range(1, 26)))
    assert run("job.py in.txt").splitlines()[19:] == [
        "06\t6",
        "... and 5 more. See --top, --sort and --output.",
    ]
    assert run("job.py in.txt --top 2 --sort") == "24\t24\n25\t25\n"
    assert len(run("job.py in.txt --sort").splitlines()) == 25


def test_values_without_an_order_are_printed_but_not_ranked():
    job = "mapper = lambda line: (line[0], {'n': len(line)})\nreducer = 'first'"
    assert sorted(run("job.py in.txt", job).splitlines()) == ["a\t{'n': 6}", "c\t{'n': 6}"]
    assert "can be compared" in run("job.py in.txt --top 1", status=1)


def test_odd_keys_survive_in_files_and_are_safe_on_screen():
    keys = ["", '"', "\\t", "a\tb", "a\nb\r", "\x1b[2J\x9b\u202e", "é"]
    shown = run("job.py in.txt --sort", f"mapper = lambda line: [(k, 1) for k in {keys!a}]")
    assert shown.replace("\t", "").replace("\n", "").isprintable()
    assert len(set(shown.splitlines())) == len(keys)
    for name in "out.tsv", "out.jsonl":
        run(f"job.py in.txt --sort -o {name}")
    with open("out.tsv", encoding="utf-8", newline="") as file:
        assert [row["key"] for row in csv.DictReader(file, dialect="excel-tab")] == sorted(keys)
    with open("out.jsonl", encoding="utf-8") as file:
        assert [json.loads(line)["key"] for line in file] == sorted(keys)


def test_files_as_people_save_them():
    Path("é [1].txt").write_bytes("Title\r\né b\r\né".encode("utf-16"))
    Path("empty.txt").touch()
    assert run("job.py 'é [1].txt' empty.txt --encoding utf-16 --skiprows 1") == "é\t2\nb\t1\n"
    assert re.search(r"é \[1\].txt.*--encoding", run("job.py 'é [1].txt'", status=1))
    run("job.py empty.txt -o out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"key": [], "value": []}


@pytest.mark.parametrize(
    ("arguments", "job", "status", "says"),
    [
        ("job.py", None, 2, "FILES"),
        ("no.py in.txt", None, 2, "no.py"),
        ("job.py in.txt --top 0", None, 2, "--top"),
        ("job.py in.txt --encoding hex", None, 2, "not a text encoding"),
        ("job.py in.txt no*.txt", None, 1, "no such file: no*.txt"),
        ("in.txt job.py", None, 1, "the job comes first"),
        ("job.py .", None, 1, "is a folder"),
        ("job.py in.txt -o out.xls", None, 1, ".parquet"),
        ("job.py in.txt -o no/out.tsv", None, 1, "cannot write no/out.tsv"),
        ("job.py in.txt --scheduler ''", None, 1, "needs an address"),
        ("job.py in.txt", "x = 1", 1, "has no mapper"),
        ("job.py in.txt", WORDS + "reducer = 'total'", 1, "'total'"),
        ("job.py in.txt -o out.parquet", WORDS + "reducer = 'set'", 1, ".jsonl"),
        ("job.py in.txt -o out.jsonl", "mapper = lambda line: (1, 1j)", 1, "complex"),
    ],
)
def test_a_mistake_gives_one_line(arguments, job, status, says):
    (line,) = run(arguments, job, status).splitlines()
    assert line.startswith("Error: ")
    assert says in line


@pytest.mark.parametrize("name", ["in.txt", "job.py"])
def test_what_is_read_is_not_overwritten(name):
    Path("out.tsv").symlink_to(name)
    assert "would overwrite" in run("job.py '*.txt' -o out.tsv", status=1)


def test_a_users_error_shows_their_line_and_keeps_the_old_output():
    Path("in.txt").write_text("1\nx\n")
    Path("out.tsv").write_text("old")
    shown = run("job.py in.txt -o out.tsv", NUMBERS, status=1)
    assert re.findall(r'File ".*/(.*)", line (\d+)', shown) == [("job.py", "2")]
    assert "in.txt, line 2" in shown
    assert Path("out.tsv").read_text() == "old"
    shown = run("job.py in.txt", "def mapper(:", status=1)
    assert re.findall(r'File ".*/(.*)", line (\d+)', shown) == [("job.py", "1")]


def test_strict_refuses_what_otherwise_warns():
    job = "import random\nmapper = lambda line: (1, int(random.random()))"
    with warnings.catch_warnings(action="default"):
        assert run("job.py in.txt --engine cpu", job).startswith("Warning: ")
    assert "job.py:2" in run("job.py in.txt --engine cpu --strict", status=1)


def test_partitions_are_written_in_order_even_if_the_first_have_no_type(monkeypatch):
    monkeypatch.setattr(inputs, "map_share", lambda *_: 8)
    monkeypatch.setattr(running, "CPU_COUNT", 2)
    Path("in.txt").write_text("".join(f"{n}\n" for n in range(30)))
    job = (
        "import datetime\nreducer = None\ndef mapper(line):\n    n = int(line)\n"
        "    return n, ([n] * (n > 20), datetime.date(2000, 1, n) if 9 < n < 15 else None)"
    )
    run("job.py in.txt -o out.parquet", job)
    days = [datetime.date(2000, 1, n) if 9 < n < 15 else None for n in range(30)]
    assert pq.read_table("out.parquet").to_pylist() == [
        {"key": n, "value": {"0": [n] * (n > 20), "1": days[n]}} for n in range(30)
    ]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_old_output(how):
    Path("out.tsv").write_text("old")
    Path("job.py").write_text("def mapper(line):\n    print(flush=True)\n    while True: pass")
    with started("job.py in.txt -o out.tsv", stdout=-1, stderr=-1) as process:
        process.stdout.readline()
        process.send_signal(how)
        assert process.wait() == 128 + how
        assert process.stderr.read() in (b"Interrupted.\n", b"")
    assert Path("out.tsv").read_text() == "old"
    assert not [*Path().glob(".gpumr*")]


def test_a_closed_pipe_is_quiet():
    with started("job.py in.txt", stdout=-1, stderr=-1) as process:
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")


def test_a_terminal_shows_bytes():
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stderr, contextlib.redirect_stderr(stderr):
        gpumr(["run", "job.py", "in.txt", "--engine", "python"], standalone_mode=False)
    shown = drained(screen)
    assert "  0%  0 B of 12 B" in shown
    assert "100%  12 B of 12 B" in shown
    assert shown.endswith("\r\x1b[K")


def drained(screen):
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as file:
        while data := file.read(4096):
            shown += data
    return shown.decode()


def test_a_cluster_needs_neither_the_job_nor_its_neighbours():
    Path("own").mkdir()
    Path("own/splitting.py").write_text("def words(line):\n    return line.split()\n")
    Path("own/job.py").write_text(
        "import splitting\nmapper = lambda line: [(word, 1) for word in splitting.words(line)]"
    )
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        address = cluster.scheduler_address
        screen, terminal = pty.openpty()
        arguments = f"own/job.py in.txt --scheduler {address}"
        with started(arguments, stdout=-1, stderr=terminal) as process:
            os.close(terminal)
            assert "100%  12 B of 12 B" in drained(screen)
            assert process.stdout.read() == b"a\t3\nb\t2\nc\t1\n"
        shown = run(f"job.py in.txt --scheduler {address}", NUMBERS, status=1)
    assert re.findall(r'File ".*/(.*)", line (\d+)', shown) == [("job.py", "2")]
    assert "in.txt, line 1" in shown

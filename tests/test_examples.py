"""The examples, run as a user runs them, against answers that are worked out here."""

import math
import os
import random
import subprocess
import sys
from collections import Counter, defaultdict
from fractions import Fraction
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(name, *arguments):
    return subprocess.run(
        [sys.executable, "-W", "error::UserWarning", EXAMPLES / name, *arguments],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )


def test_word_count(tmp_path):
    pick = random.Random(0)
    vocabulary = ["the", "The", "ÉTÉ", "été", "日本", "it’s", *"abcdefghij"]
    lines = [" ".join(pick.choices(vocabulary, k=pick.randint(0, 9))) for _ in range(300)]
    (tmp_path / "a.txt").write_bytes("\r\n".join([*lines[:100], ""]).encode())
    (tmp_path / "b.txt").write_bytes("\n".join([*lines[100:], ""]).encode())
    counts = Counter(" ".join(lines).lower().split())

    done = run("word_count.py", tmp_path / "a.txt", tmp_path / "b.txt")
    assert not done.stderr
    *rows, summary = done.stdout.splitlines()
    top = sorted(counts, key=lambda word: (-counts[word], word))[:10]
    assert [row.split() for row in rows] == [[str(counts[word]), word] for word in top]
    assert summary.startswith(f"300 lines and {len(counts)} distinct words")


def test_word_count_refuses_another_encoding(tmp_path):
    (tmp_path / "a.txt").write_text("one\ntwo\n", encoding="utf-16")
    done = run("word_count.py", tmp_path / "a.txt")
    assert done.returncode
    assert "a.txt, line 1: byte 0 is not UTF-8" in done.stderr


def test_stations(tmp_path):
    pick = random.Random(0)
    readings = [("Tie", -1), ("Tie", -2), ("Zero", -1), ("Zero", 0)]
    readings += [
        (pick.choice(["Oslo", "Zürich", "St. John's"]), pick.randint(-999, 999)) for _ in range(200)
    ]
    lines = [f"{name};{tenths / 10}" for name, tenths in readings]
    (tmp_path / "a.txt").write_bytes(
        "\r\n".join([*lines[:-1], " ", f" {lines[-1]} ", "", ""]).encode()
    )
    stations = defaultdict(list)
    for name, tenths in sorted(readings):
        stations[name].append(tenths)

    def entry(name, tenths):
        mean = math.floor(Fraction(sum(tenths), len(tenths)) + Fraction(1, 2))
        return f"{name}={tenths[0] / 10}/{mean / 10}/{tenths[-1] / 10}"

    done = run("stations.py", tmp_path / "a.txt")
    assert not done.stderr
    assert done.stdout == "{" + ", ".join(map(entry, stations, stations.values())) + "}\n"


def test_stations_names_a_line_that_it_cannot_read(tmp_path):
    (tmp_path / "a.txt").write_text("Oslo;1.0\nOslo;6,5\n")
    done = run("stations.py", tmp_path / "a.txt")
    assert done.returncode
    assert f"'Oslo;6,5\\n', {tmp_path / 'a.txt'}, line 2" in done.stderr

"""Time jobs with regular expressions end to end, by the method of ``text.py``.

    python -m benchmarks.access access --size 4GB --engine cuda cpu

The log is in the combined format. A line has about 220 bytes, and one in 200 is cut short.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import text, texts

_LINES = 1 << 16  # In a block.
_POOL = 1 << 14  # Of the values of each field.
_STATUSES = {"200": 0.8, "304": 0.08, "404": 0.06, "301": 0.04, "500": 0.02}
_SYSTEMS = "Windows NT 10.0; Win64; x64", "X11; Linux x86_64", "iPhone; CPU iPhone OS 17_4"


def access(seed: int, urls: int = 10**5) -> texts.Blocks:
    """The URLs are Zipf(1), and some are not ASCII."""
    rng = np.random.default_rng(seed)
    words = np.array(texts.spellings(rng, 5000, 3, 10).to_pylist(), object)
    words[::50] = [word.replace("e", "é") for word in words[::50]]
    names = words[rng.integers(len(words), size=(urls, 3))]
    ends = rng.choice([".html", ".png", "/", "?page=2"], urls)
    paths = [f"/{'/'.join(row[: 1 + n % 3])}-{n}{ends[n]}" for n, row in enumerate(names)]

    def client() -> str:
        user = rng.choice(words) if rng.random() < 0.05 else "-"
        return f"{'.'.join(map(str, rng.integers(1, 255, 4)))} - {user}"

    def moment() -> str:
        time = np.datetime64("2024-01-01T00:00:00") + rng.integers(365 * 86400)
        return f"[{time.item():%d/%b/%Y:%H:%M:%S} +0000]"

    def size() -> str:
        return "-" if rng.random() < 0.08 else str(int(rng.lognormal(8, 1.5)))

    def referrer() -> str:
        return "-" if rng.random() < 0.3 else f"https://example.com{paths[rng.integers(urls)]}"

    def agent() -> str:
        version = rng.integers(90, 130)
        engine = f"AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0 Safari/537.36"
        return f"Mozilla/5.0 ({rng.choice(_SYSTEMS)}) {engine}" if version % 8 else "curl/8.5.0"

    pool, targets = range(_POOL), pa.array(paths)
    before = [
        pa.array([client() for _ in pool]),
        pa.array([moment() for _ in pool]),
        pa.array(rng.choice(['"GET', '"POST', '"HEAD'], _POOL, p=[0.88, 0.1, 0.02])),
    ]
    after = [
        pa.array(rng.choice(['HTTP/1.1"', 'HTTP/2.0"'], _POOL)),
        pa.array(rng.choice([*_STATUSES], _POOL, p=[*_STATUSES.values()])),
        pa.array([size() for _ in pool]),
        pa.array([f'"{referrer()}"' for _ in pool]),
        pa.array([f'"{agent()}"' for _ in pool]),
    ]

    def block(rng: np.random.Generator) -> pa.Array:
        fields = [values.take(rng.integers(_POOL, size=_LINES)) for values in before + after]
        fields.insert(len(before), targets.take(texts.zipf(rng, _LINES, urls)))
        lines = pc.binary_join_element_wise(*fields, " ")
        lines = pc.if_else(
            rng.random(_LINES) < 1 / 200, pc.utf8_slice_codeunits(lines, 0, 36), lines
        )
        return pc.binary_join_element_wise(lines, "\n", "")

    return block


COMBINED = re.compile(
    r'(?P<host>\S+) \S+ \S+ \[(?P<time>[^\]]+)\] "(?P<method>[A-Z]+) (?P<url>\S+) [^"]*" '
    r'(?P<status>\d{3}) (?P<size>\d+|-) "(?P<referrer>.*?)" "(?P<agent>.*?)"'
)


def bytes_sent(line: str) -> Iterator[tuple[tuple[str, int], int]]:
    if match := COMBINED.match(line):
        url, status, size = match.group("url", "status", "size")
        yield (url, int(status)), 0 if size == "-" else int(size)


def count_words(line: str) -> Iterator[tuple[str, int]]:
    for word in re.findall(r"\w+", line.lower()):
        yield word, 1


_TOTALS = "SELECT (url, status::BIGINT), sum(coalesce(try_cast(size AS BIGINT), 0))::BIGINT"
# It captures only the groups that it needs.
_BY_PATTERN = rf"""{_TOTALS} FROM (
  SELECT unnest(regexp_extract(line,
    '^\S+ \S+ \S+ \[[^\]]+\] "[A-Z]+ (\S+) [^"]*" (\d{{3}}) (\d+|-) "[^"]*" "[^"]*"',
    ['url', 'status', 'size']))
  FROM read_csv($1, columns={{'line': 'VARCHAR'}}, delim='|', {text.CSV})
) WHERE url <> '' GROUP BY url, status"""
# DuckDB's fastest way. It checks less than the pattern, but gives the same answer on these files.
_BY_FIELDS = f"""{_TOTALS} FROM (
  SELECT split_part(request, ' ', 2) AS url, status, size
  FROM read_csv($1, delim=' ', quote='"', escape='', header=false, auto_detect=false,
    ignore_errors=true, columns={{
      'host': 'VARCHAR', 'identity': 'VARCHAR', 'user': 'VARCHAR', 'time': 'VARCHAR',
      'zone': 'VARCHAR', 'request': 'VARCHAR', 'status': 'SMALLINT', 'size': 'VARCHAR',
      'referrer': 'VARCHAR', 'agent': 'VARCHAR'}})
) GROUP BY url, status"""

ACCESS = text.Workload(access, bytes_sent, "sum", _BY_FIELDS)
WORKLOADS = {
    "access": ACCESS,
    "access-peer-uses-regex": replace(ACCESS, query=_BY_PATTERN),
    "words-findall": replace(text.WORDS, mapper=count_words),
}
main = partial(text.main, workloads=WORKLOADS)

if __name__ == "__main__":
    main()

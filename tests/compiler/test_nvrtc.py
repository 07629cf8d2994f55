"""Generated code compiles for the GPU, which takes no GPU to check."""

import csv
import html
import json
import math
import re
import subprocess
import unicodedata
from datetime import UTC, date, datetime, timedelta
from importlib.metadata import distributions
from urllib import parse

import numpy as np
import pytest

from dask_gpumr.compiler import capture, compile_mapper, numpy_type
from dask_gpumr.compiler.types import STR, TupleOf

KERNEL = """
struct Sink {
  f64* total;
  void operator()(const Mapper::Key& key, const Mapper::Value& value) {
    *total += key.word(0) + value;
  }
};
extern "C" __global__ void run(const u64* arguments, const Mapper::Record* record, f64* total) {
  Sink sink{total};
  py::Arena arena((py::ArenaPool*)total);
  Mapper::run(arguments, &arena, *record, sink);
}
"""


@pytest.fixture
def built(cubin):
    return lambda mapper, record=STR: cubin(compile_mapper(capture(mapper), record).source + KERNEL)


def test_a_mapper_that_uses_every_header(built):
    stop, weights = {"a", "the"}, np.ones((3, 2), "f4")

    def mapper(record):
        line, row = record
        for at, word in enumerate(line.lower().split()[1:]):
            if word.strip(".,") not in stop and line.find(word) % 2:
                x = float(word.split(";")[-1]) + int(word[:2]) / at
                total = sum(float(w * row["x"]) for w in weights[at])
                total += math.fsum((x, pow(at, 5, 7))) * math.dist((x, 1), (round(row["x"], 1), 2))
                yield word, round(math.log(x) ** 1.5, 2) + total // math.atan2(x, 2)

    record = TupleOf((STR, numpy_type(np.dtype([("flag", "?"), ("x", "f4")]), ())))
    built(mapper, record)


def test_a_mapper_that_builds_text(built):
    def mapper(line):
        text = ""
        for piece in line.splitlines():
            text += unicodedata.normalize("NFKD", piece.rsplit(";", 1)[0].title()).zfill(3) * 2
        data = html.unescape(text).expandtabs().encode("ascii", "ignore").upper()
        try:
            x = float(text) + int(data, 16) + text.istitle() + len(text.rsplit(None, 1))
        except ValueError:
            x = 0.0
        yield f"{x:>12,.2f} {len(text):#x} {data.decode(errors='replace')!a}", 1

    built(mapper)


def test_a_mapper_that_reads_json(built):
    def mapper(line):
        for key, value in json.loads(line.lower()).items():
            yield key, float(value[0]["k"] or len(value))

    built(mapper)


def test_a_mapper_that_reads_urls_csv_and_dates(built):
    start = datetime(2020, 1, 1, tzinfo=UTC)

    def mapper(line):
        url, first, second, day = next(csv.reader([line]))
        when = datetime.strptime(first, "%a %d/%b/%Y:%I:%M:%S.%f %p %z %Z")
        gap = (datetime.fromisoformat(second) - start) * 1.5 + timedelta(hours=len(day) / 7)
        for name, _ in parse.parse_qsl(parse.urlparse(url).query):
            yield f"{name} {when} {when:%A %Z} {gap}", date.fromisoformat(day).isocalendar().week

    built(mapper)


def test_a_pattern_with_every_kind_of_node(built):
    def mapper(line):
        for m in re.finditer(r"(?i)(?<!\d)(\w+?é|x.*1)+\b\1{2,3}$", line.lower()):
            yield re.sub(r"\s{2}", " ", m[1]), m.end()

    built(mapper)


def test_no_instruction_that_ptxas_gets_wrong(built):
    """See `distance_up_to` in base.cuh."""
    tools = [file for each in distributions(name="nvidia-cuda-nvdisasm") for file in each.files]
    tool = next((file.locate() for file in tools if file.name == "nvdisasm"), None)
    if tool is None:
        pytest.skip("needs nvdisasm")

    def mapper(line):
        for name, text, *_ in csv.reader([line]):
            found = re.search(r"(\w+).*(\d+);", json.loads(text)[name.lower()])
            yield f"{found[1]:>9} {float(found[2]):.2f}".replace(name, "") + repr(name), 1.0

    cubin = built(mapper)
    code = subprocess.run([tool, "-c", cubin], capture_output=True, text=True, check=True).stdout
    ours = code.partition("\n$__internal_")[0]  # CUDA's own routines follow.
    assert "VIADDMNMX" in ours
    assert not re.findall(r"VIADDMNMX.*-U?R.*", ours)

"""The engines' side of arenas, and of columns that are chosen from the records."""

import json

import dask
import dask.bag as db
import numpy as np
import pytest

import dask_gpumr as mr
from dask_gpumr.engines import launches, profile
from tests.reference import check

pytestmark = pytest.mark.filterwarnings("ignore:.*replayed:dask_gpumr.FallbackWarning")


def longest_words(line):
    for word in sorted(line.split(), key=len)[-2:]:
        yield word[::-1], len(line)


def text(folder, lines):
    (folder / "text").write_text("".join(f"{line}\n" for line in lines))
    return db.read_text(folder / "text"), [f"{line}\n" for line in lines]


@pytest.mark.parametrize("reducer", ["sum", "list"])
def test_records_of_any_length_get_room(engine, reducer, tmp_path):
    lines = [" ".join(f"w{n * at % 97}" for at in range(n * 7 % 50)) for n in range(300)]
    stats = check(*text(tmp_path, lines), longest_words, reducer)
    assert engine == "python" or not stats["replayed"]


@pytest.mark.parametrize("reducer", ["sum", "list"])
def test_a_record_beyond_the_pool_is_replayed_alone(engine, reducer, tmp_path, monkeypatch):
    monkeypatch.setattr(launches, "_MOST_POOL", 1 << 15)
    lines = ["a bb ccc"] * 200 + ["a " * 900] + ["dd e"] * 200
    stats = check(*text(tmp_path, lines), longest_words, reducer)
    assert engine == "python" or stats["replayed"] == 1


def reading(line):
    name, value = line.split(" ")
    return name or None, float(value) if "." in value else int(value)


@pytest.mark.parametrize("reducer", ["sum", "max", "list", None])
def test_columns_follow_the_records(engine, reducer, tmp_path):
    lines = [f"{'abc'[: n % 4]} {n if n % 3 else n + 0.5}" for n in range(90)]
    stats = check(*text(tmp_path, lines), reading, reducer)
    assert engine == "python" or not stats["replayed"]


@pytest.mark.parametrize("reducer", ["sum", "list"])
def test_columns_widen_for_what_the_sample_missed(compiled_engine, reducer, tmp_path, monkeypatch):
    monkeypatch.setattr(profile, "PLACES", 1)
    lines = [f"k{n % 7} {n}" for n in range(600)] + [f"k{n % 9} {n}.5" for n in range(500)]
    with dask.config.set(scheduler="sync"):
        assert not check(*text(tmp_path, lines), reading, reducer)["replayed"]


def test_the_sample_raises_nothing_of_its_own(compiled_engine, tmp_path):
    bag, _ = text(tmp_path, ["a 1", "b x"])
    with pytest.raises(ValueError, match="invalid literal") as caught:
        bag.map_reduce_gpu(reading).compute()
    assert "line 2" in caught.value.__notes__[0]


def test_a_reducer_is_judged_by_the_values_that_come(compiled_engine, tmp_path):
    def name(line):
        return 0, json.loads(line)["name"]

    def longer(a, b):
        return a if len(a) >= len(b) else b

    bag, lines = text(tmp_path, ['{"name": "a"}', '{"name": "bc"}'])
    check(bag, lines, name, longer, strict=True)
    assert "value    str" in bag.map_reduce_gpu(name, longer).explain()


def test_the_sample_sees_every_input_of_a_join(compiled_engine, tmp_path):
    def tagged(line):
        key, *rest = line.split()
        return key, ("L", rest) if len(rest) == 2 else ("R", float(rest[0]))

    files = {"left": [f"{n % 9} a b\n" for n in range(20_000)], "right": ["3 0.5\n"]}
    for name, lines in files.items():
        (tmp_path / name).write_text("".join(lines))
    lines = [*files["left"], *files["right"]]
    assert not check(db.read_text(tmp_path / "*"), lines, tagged, "list")["replayed"]


def test_pairs_that_mostly_fit_no_column_are_left_to_cpython(compiled_engine, tmp_path):
    bag, lines = text(tmp_path, ["a " * (n % 40) for n in range(200)])
    with pytest.warns(mr.FallbackWarning, match="most of its values fit no column"):
        assert check(bag, lines, lambda line: (0, line.split()), "list")["engines"] == {"python"}


def test_case_is_mapped_in_full_once_that_is_needed(engine, tmp_path):
    def cases(line):
        for word in line.lower().split():
            yield (word, word.upper()), 1

    stats = check(*text(tmp_path, ["İstanbul ΟΔΟΣ. Σ", "Straße ǅ ſ", "plain"] * 50), cases)
    assert engine == "python" or not stats["replayed"]


def test_a_worker_too_may_leave_the_pairs_to_cpython(compiled_engine):
    lines = ["a " * (n % 40) for n in range(200)]
    with pytest.warns(mr.FallbackWarning, match="most of its values fit no column"):
        check(db.from_sequence(lines, npartitions=2), lines, lambda s: (0, s.split()), "list")


def test_a_captured_object_that_recurs_is_held_once(compiled_engine):
    rows = dict.fromkeys(range(50_000), ("x" * 10**6, [*range(10**5)]))
    stats = check(np.arange(9), range(9), lambda n: (0, len(rows[n][0]) + rows[n][1][n]))
    assert not stats["replayed"]


def test_containers_beyond_the_memory_limit_stay_in_cpython(compiled_engine):
    squares = {n: n * n for n in range(50_000)}
    limited = dask.config.set({"gpumr.memory-limit": "1MB"})
    with limited, pytest.warns(mr.FallbackWarning, match="captured containers"):
        check(np.arange(9), range(9), lambda n: (0, squares[n]))

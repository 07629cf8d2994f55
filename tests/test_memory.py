"""State and input beyond a device's memory."""

import operator
import random
import threading

import dask
import dask.bag as db
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_gpumr as mr
from dask_gpumr.engines.cuda import budget
from dask_gpumr.engines.device import NoRoom
from tests.conftest import LIMIT, needs_gpu
from tests.mappers import same, words
from tests.reference import check


def last(a, b):
    return b


KEYS = {
    "ints": lambda n: n,
    "texts": lambda n: f"key {n} " * (n % 4),
    "tuples": lambda n: (f"{n:015}", n % 3, f"{n % 7}" * 9 * (n % 3)),
    "mixed": lambda n: [n, float(n - 1), n, n, n, 2**70 + n, None, n][n % 8],
}


@pytest.mark.parametrize("reducer", ["sum", ("min", "mean"), "list", last, ("list", "max")])
@pytest.mark.parametrize("key", KEYS)
@given(
    seed=st.integers(0, 99),
    distinct=st.sampled_from([1, 40, 200, 10**9]),
    hot=st.sampled_from([0, 0.6]),
    parts=st.integers(1, 6),
    split_out=st.integers(1, 3),
)
def test_state_in_many_runs(tiny_steps, key, reducer, seed, distinct, hot, parts, split_out):
    rng = random.Random(seed)
    numbers = [1 if rng.random() < hot else rng.randrange(distinct) for _ in range(seed * 8 + 6)]
    records = [(KEYS[key](n), rng.choice([1e-300] + [rng.random()] * 50)) for n in numbers]
    bag = db.from_sequence(records, npartitions=parts)
    with dask.config.set(scheduler="sync"):
        check(bag, records, same, reducer, split_out=split_out)


def test_repeated_keys_keep_the_state_small(tiny_steps, rows_at_finish):
    counts = mr.map_reduce(np.arange(40_000) % 500, lambda n: (n, 1), "count").compute()
    assert dict(counts) == dict.fromkeys(range(500), 80)
    assert rows_at_finish[0] < 4 * 500


@pytest.mark.parametrize("reducer", ["sum", "list", operator.xor])
def test_state_of_several_times_the_limit(limited, reducer):
    keys = np.random.default_rng(0).integers(2**62, size=120_000)
    keys[::3] = 7
    records = list(zip(keys.tolist(), range(len(keys)), strict=True))
    stats = check((keys, np.arange(len(keys))), records, same, reducer)
    assert (stats["replayed"], stats["engines"]) == (0, {"cuda"})
    assert 0 < stats["peak_device_bytes"] <= LIMIT


@pytest.mark.parametrize("line", ["a b\n", "{0} the_long_word_{0}\n"])
def test_input_of_several_times_the_limit(limited, tmp_path, line):
    lines = [line.format(n) for n in range(3 * LIMIT // len(line.format(99999)) // 2)]
    (tmp_path / "a.txt").write_text("".join(lines))
    stats = check(db.read_text(str(tmp_path / "a.txt")), lines, words)
    assert stats["replayed"] == 0
    assert stats["peak_device_bytes"] <= LIMIT


def test_a_line_beyond_the_limit_goes_to_the_host(limited, tmp_path):
    lines = ["a b\n", "c a " * 300_000 + "\n", "b\n"]
    (tmp_path / "a.txt").write_text("".join(lines))
    assert check(db.read_text(str(tmp_path / "a.txt")), lines, words)["replayed"] == 1


def test_a_record_with_output_beyond_the_limit_goes_to_the_host(limited):
    def many(n):
        for i in range(n):
            yield i % 3, i

    stats = check(np.array([2, 100_000, 3]), [2, 100_000, 3], many, "list")
    assert stats["replayed"] == 1


def test_one_key_with_a_few_long_values(limited, task_per_block):
    records = [(n, "") for n in range(30_000)] + [(-1, f"{n:2}" * 15_000) for n in range(50)]
    check(db.from_sequence(records, npartitions=600), records, same, "list")


def test_very_many_runs(tiny_steps):
    numbers = np.arange(9000) % 6000
    for reducer in "sum", "list":
        check(
            (numbers, np.arange(9000)),
            list(zip(numbers.tolist(), range(9000), strict=True)),
            same,
            reducer,
        )


def test_an_export_that_finds_no_room_is_done_again(emulated, monkeypatch):
    empty = emulated.gpu.empty

    def only_in_lanes(*arguments):
        if threading.current_thread().name.startswith("gpumr-export"):
            raise NoRoom("a test")
        return empty(*arguments)

    monkeypatch.setattr(emulated.gpu, "empty", only_in_lanes)
    records = [(f"key {n}", n) for n in range(20_000)]
    check(db.from_sequence(records, npartitions=2), records, same)


def test_memory_that_others_take_means_smaller_steps(emulated):
    assert emulated.budget.sizes.room == LIMIT
    emulated.gpu.taken_by_others = emulated.gpu.limits.memory_bytes - LIMIT // 6
    stats = check(np.arange(20_000), range(20_000), lambda n: (n // 2, n), "list")
    assert stats["replayed"] == 0
    assert stats["peak_device_bytes"] <= LIMIT // 6


@pytest.mark.parametrize("reducer", ["sum", "list", None])
def test_any_allocation_may_fail(emulated, monkeypatch, reducer):
    monkeypatch.setattr(budget, "_RECOVERY_SECONDS", 1e-6)
    rng, free_bytes = random.Random(0), emulated.gpu.free_bytes
    allocate = emulated.gpu._allocate

    def sometimes(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(emulated.gpu, "free_bytes", free_bytes if rng.random() > 0.003 else int)
            return allocate(*arguments)

    monkeypatch.setattr(emulated.gpu, "_allocate", sometimes)
    records = [(f"a rather long key {n % 3000}", n) for n in range(12_000)]
    with dask.config.set(scheduler="sync"):
        check(db.from_sequence(records, npartitions=5), records, same, reducer, split_out=2)
    assert emulated.gpu.used_bytes() == 0


def test_the_smallest_step_waits_for_what_other_tasks_hold(emulated, monkeypatch):
    monkeypatch.setattr(budget, "_PATIENCE_SECONDS", 0.01)
    allocate, refusals = emulated.gpu._allocate, iter(range(15))

    def at_last(*arguments):
        if next(refusals, None) is not None:
            raise NoRoom("another task holds it")
        return allocate(*arguments)

    monkeypatch.setattr(emulated.gpu, "_allocate", at_last)
    check(np.arange(3), range(3), lambda n: (n, 1))


def test_a_full_gpu_is_an_error(emulated, monkeypatch):
    monkeypatch.setattr(budget, "_PATIENCE_SECONDS", 0.01)
    emulated.gpu.taken_by_others = emulated.gpu.limits.memory_bytes
    with pytest.raises(MemoryError, match=r"no room for the job's smallest step.* 0 are free"):
        mr.map_reduce(np.arange(1000), lambda n: (n, 1)).compute()


def test_a_captured_array_beyond_the_limit_is_an_error(limited):
    table = np.zeros(LIMIT // 4)
    with pytest.raises(MemoryError, match="capture arrays of 2,000,000 bytes"):
        mr.map_reduce(np.arange(9), lambda n: (0, table[n])).compute()


@pytest.mark.parametrize("limit", [0, -1, 1000, "lots", "", 0.5, [], float("inf")])
def test_limits_that_are_no_sizes(limit):
    with dask.config.set({"gpumr.memory-limit": limit}), pytest.raises(ValueError, match="1 MB"):
        mr.map_reduce(np.arange(3), same)


@needs_gpu
class TestLarge:
    def computed(self, result, limit=None):
        with dask.config.set({"gpumr.memory-limit": limit}):
            result = result().persist()
        stats = result.stats().compute()
        assert stats["replayed"] == 0
        assert stats["peak_device_bytes"] <= (limit or 2**40)
        return result

    def test_short_lines_in_one_partition(self, tmp_path):
        with (tmp_path / "a.txt").open("wb") as file:
            file.writelines([b"a b\n" * 10**7] * 50)
        lines = db.read_text(str(tmp_path / "a.txt"))
        counts = self.computed(lambda: lines.map_reduce_gpu(words), 256 * 10**6)
        assert dict(counts) == {"a": 5 * 10**8, "b": 5 * 10**8}
        (tmp_path / "a.txt").unlink()

    def test_distinct_keys(self):
        keys = np.arange(5 * 10**7)
        result = self.computed(lambda: mr.map_reduce(keys, lambda n: (n, 1), "count"), 256 * 10**6)
        table = result.to_arrow()
        np.testing.assert_array_equal(np.sort(table["key"]), keys)
        np.testing.assert_array_equal(table["value"], 1)

    @pytest.mark.parametrize("reducer", ["count", operator.add])
    def test_more_pairs_of_one_key_than_32_bits_count(self, reducer):
        def many(n):
            for _ in range(n):
                yield 0, 1

        counts = np.full(5 * 10**6, 1000)
        assert list(self.computed(lambda: mr.map_reduce(counts, many, reducer))) == [(0, 5 * 10**9)]

    def test_more_bytes_of_keys_than_31_bits_count(self, tmp_path):
        text = np.full((2_400_000, 1000), ord("k"), np.uint8)
        text[:, -8:-1] = np.arange(len(text))[:, None] // 10 ** np.arange(7) % 10 + ord("0")
        text[:, -1] = ord("\n")
        text.tofile(tmp_path / "a.txt")
        lines = db.read_text([str(tmp_path / "a.txt")] * 2)
        table = self.computed(lambda: lines.map_reduce_gpu(lambda line: (line, 1))).to_arrow()
        (tmp_path / "a.txt").unlink()
        np.testing.assert_array_equal(table["value"], 2)
        keys = table["key"].combine_chunks()
        rows = np.frombuffer(keys.buffers()[2], np.uint8, text.size).reshape(text.shape)
        numbers = (rows[:, -8:-1] - ord("0")) @ 10 ** np.arange(7)
        assert (rows == text[numbers]).all()
        assert len(np.unique(numbers)) == len(text)

"""The device's radix sort against NumPy's stable sort, bit for bit."""

from dataclasses import replace

import numpy as np
import pytest

from dask_gpumr.engines.cuda.gpu import Limits
from dask_gpumr.engines.cuda.sort import Sorter, Variant
from dask_gpumr.engines.cuda.sort_tuning import choose_tuning
from tests.emulator import EmulatedGpu


@pytest.fixture
def sort(gpu, cache_dir):
    return Sorter(gpu, cache_dir)


@pytest.fixture
def tile(gpu):
    return choose_tuning(gpu.limits, 8).tile


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_bits(rng, size, dtype):
    return rng.integers(256, size=size * np.dtype(dtype).itemsize, dtype=np.uint8).view(dtype)


def assert_same(gpu, array, expected):
    assert array.dtype == expected.dtype
    bits = f"u{expected.itemsize}"
    np.testing.assert_array_equal(gpu.download(array).view(bits), expected.view(bits))


def check(gpu, sort, keys, values=None, **options):
    given = gpu.upload(keys), None if values is None else gpu.upload(values)
    found = sort(*given, **options)
    order = np.argsort(keys, kind="stable")
    assert_same(gpu, found[0], keys[order])
    assert_same(gpu, given[0], keys)
    assert not keys.size or gpu.address(found[0]) != gpu.address(given[0])
    if values is not None:
        assert_same(gpu, found[1], values[order])
        assert_same(gpu, given[1], values)
    elif options.get("number"):
        assert_same(gpu, found[1], order.astype(np.uint32))
    else:
        assert found[1] is None


@pytest.mark.parametrize(("tiles", "extra"), [(0, 0), (0, 1), (1, -1), (1, 0), (1, 1), (20, 33)])
@pytest.mark.parametrize("bits", [11, None])
def test_sizes(gpu, sort, rng, tile, tiles, extra, bits):
    keys = rng.integers(2**11, size=tiles * tile + extra, dtype=np.uint32)
    check(gpu, sort, keys, bits=bits, number=True)


@pytest.mark.parametrize("bits", [0, 1, 6, 7, 8, 9, 17, 24, 31, 32])
def test_bits_with_a_hot_key(gpu, sort, rng, tile, bits):
    keys = rng.integers(2**bits, size=4 * tile + 5, dtype=np.uint32)
    keys[rng.random(keys.size) < 0.6] = keys[0]
    keys[[3, 4]] = 2**bits - 1, 0
    check(gpu, sort, keys, bits=bits, number=True)


@pytest.mark.parametrize(
    ("key_type", "value_type"),
    [("u1", "f8"), ("i1", None), ("i2", "u1"), ("u4", None), ("i4", "f2"), ("i8", "u8")],
)
def test_integers(gpu, sort, rng, tile, key_type, value_type):
    keys = random_bits(rng, 3 * tile + 7, key_type)
    keys[:6] = [np.iinfo(key_type).max, np.iinfo(key_type).min, 0] * 2
    check(gpu, sort, keys, value_type and random_bits(rng, keys.size, value_type))


@pytest.mark.parametrize("key_type", ["f2", "f4", "f8"])
def test_floats(gpu, sort, rng, tile, key_type):
    info = np.finfo(key_type)
    special = np.array([0, np.nan, np.inf, info.max, info.smallest_subnormal], key_type)
    keys = np.concatenate([random_bits(rng, 2 * tile, key_type), *[special, -special] * 9])
    check(gpu, sort, rng.permutation(keys), number=True)


@pytest.mark.parametrize("number", [False, True])
def test_keys_in_order_already(gpu, sort, rng, tile, number):
    for keys in np.sort(random_bits(rng, 2 * tile + 1, "u4")), np.full(2 * tile, 2**32 - 1, "u4"):
        check(gpu, sort, keys, None if number else random_bits(rng, keys.size, "u4"), number=number)


def test_one_pair_out_of_order_is_noticed(gpu, sort):
    tuning = choose_tuning(gpu.limits, 4)
    tile = tuning.count_threads * tuning.count_items
    for at in 0, 31, tuning.count_threads - 1, tile - 1, 2 * tile - 1, 2 * tile:
        keys = np.ones(2 * tile + 2, np.uint32)
        keys[: at + 1] = 2
        check(gpu, sort, keys)


@pytest.mark.parametrize("varying", [0xFF, 0xFF000000, 0x00F0000F])
def test_digits_that_never_vary_are_skipped(gpu, sort, rng, tile, varying):
    check(gpu, sort, random_bits(rng, 3 * tile, "u4") & varying | 0x0100, number=True)


def test_a_slice_need_not_be_aligned(gpu, sort, rng, tile):
    keys = random_bits(rng, 2 * tile, "u4")
    assert_same(gpu, sort(gpu.upload(keys)[1:-2])[0], np.sort(keys[1:-2]))


def test_wide_offsets(gpu, cache_dir, rng, tile):
    sort = Sorter(gpu, cache_dir, lambda *job: replace(choose_tuning(*job), narrow_count=0))
    check(gpu, sort, random_bits(rng, 5 * tile + 1, "u4"), number=True)


def test_tiles_of_full_size_in_64_kb(cache_dir, rng):
    gpu = EmulatedGpu(threads=256, shared_bytes=64 * 1024)
    keys = rng.integers(2**16, size=15_000, dtype=np.uint32)
    check(gpu, Sorter(gpu, cache_dir), keys, number=True)


ROWS_BY_HASH = """
#include "kernels/block_partition.cuh"

struct Shape {
  using Offset = u32;
  static constexpr int THREADS = 64, ITEMS = 2, BITS = 6, WINDOW = 2;
};

struct ByHash {
  struct Item { u64 words[3]; };
  const Item* rows;
  Item* out;

  Item load(u64 index) const { return rows[index]; }
  u32 digit(const Item& row) const { return (row.words[0] ^ row.words[2]) * 0x9E3779B9 >> 58; }
  void store(u64 index, const Item& row) const { out[index] = row; }
};

KERNEL by_hash(i64 count, ByHash::Item* rows, ByHash::Item* out, u64* totals, u32* state) {
  __shared__ BlockPartition<Shape, ByHash> partition;
  partition.run({rows, out}, count, totals, state, state + 1, 0);
}
"""


def test_a_pass_can_partition_rows_by_a_hash(gpu, cache_dir, rng):
    rows = random_bits(rng, 3000, "u8").reshape(-1, 3)
    digits = ((rows[:, 0] ^ rows[:, 2]) * 0x9E3779B9 >> 58).astype(int)
    totals, tiles = gpu.upload(np.bincount(digits, minlength=64)), -(-len(rows) // 128)
    out, state = gpu.empty(rows.shape), gpu.zeros(1 + 64 * tiles, np.uint32)
    module = gpu.module(ROWS_BY_HASH, cache_dir)
    module.launch("by_hash", tiles, 64, len(rows), gpu.upload(rows), out, totals, state)
    assert_same(gpu, out, rows[np.argsort(digits, kind="stable")])


@pytest.mark.parametrize(
    ("keys", "values", "options", "error", "message"),
    [
        (np.zeros(2, "c8"), None, {}, TypeError, "integers or floats"),
        (np.zeros((2, 2)), None, {}, ValueError, "one dimension"),
        (np.zeros(2), None, {"bits": 3}, ValueError, "bits=3"),
        (np.zeros(2, "u1"), None, {"bits": 9}, ValueError, "bits=9"),
        (np.zeros(2), np.zeros(3), {}, ValueError, r"values have \(3,\)"),
        (np.zeros(2), np.zeros(2, "c16"), {}, TypeError, "1, 2, 4 or 8 bytes"),
        (np.zeros(2), np.zeros(2), {"number": True}, ValueError, "either"),
    ],
)
def test_bad_arguments(cache_dir, keys, values, options, error, message):
    with pytest.raises(error, match=message):
        Sorter(EmulatedGpu(), cache_dir)(keys, values, **options)


@pytest.mark.parametrize(("capability", "shared_kb"), [(75, 64), (90, 227)])
@pytest.mark.parametrize(
    ("key_type", "value_bytes", "item_bytes", "offset_bytes"), [("u4", 4, 8, 4), ("f8", 0, 16, 8)]
)
def test_nvrtc_compiles_it(
    cubin, capability, shared_kb, key_type, value_bytes, item_bytes, offset_bytes
):
    tuning = choose_tuning(Limits(1, shared_kb * 1024, 1 << 30), item_bytes)
    variant = Variant(np.dtype(key_type), value_bytes, offset_bytes, tuning)
    cubin(variant.source(), capability)

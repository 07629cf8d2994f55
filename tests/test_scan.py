"""The device's prefix sum against NumPy's."""

import numpy as np
import pytest

from dask_gpumr.engines.cuda.scan import Scanner, scan_source
from tests.emulator import EmulatedGpu


@pytest.fixture
def scan(gpu, cache_dir):
    return Scanner(gpu, lambda source: gpu.module(source, cache_dir))


def check(gpu, scan, items):
    array = gpu.upload(np.append(items, np.uint64(7)))
    scan(array[:-1])
    found = gpu.download(array)
    np.testing.assert_array_equal(found[:-1], np.cumsum(items) - items)
    assert found[-1] == 7


@pytest.mark.parametrize(("tiles", "extra"), [(0, 0), (0, 1), (1, -1), (1, 0), (1, 1), (70, 33)])
def test_sizes(gpu, scan, tiles, extra):
    size = tiles * scan.tile + extra
    check(gpu, scan, np.random.default_rng(size).integers(2**40, size=size, dtype=np.uint64))


def test_the_largest_total(gpu, scan):
    items = np.zeros(3 * scan.tile, np.uint64)
    items[[1, scan.tile + 1]] = 2**61, 2**61 - 1
    check(gpu, scan, items)


def test_looking_back_further_than_a_warp(cache_dir):
    gpu = EmulatedGpu(multiprocessors=100, threads=32)
    scan = Scanner(gpu, lambda source: gpu.module(source, cache_dir))
    check(gpu, scan, np.arange(200 * scan.tile, dtype=np.uint64))


@pytest.mark.parametrize("capability", [75, 90])
def test_nvrtc_compiles_it(cubin, capability):
    cubin(scan_source(256), capability)

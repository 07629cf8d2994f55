import math
import operator

import numpy as np
import pytest

import dask_gpumr as mr
from dask_gpumr.primitives import radix_sort, reduce_by_key
from tests.conftest import CUDA, needs_gpu
from tests.reference import expected, typed

cupy = pytest.importorskip("cupy") if CUDA else None
pick = np.random.default_rng(0)


def test_arrays_must_be_cupys():
    with pytest.raises(TypeError, match="CuPy arrays, not a ndarray"):
        radix_sort(np.arange(3))


@needs_gpu
def test_radix_sort_on_cuda():
    keys = pick.integers(-50, 50, 20_001).astype("i4")
    order = np.argsort(keys[1::2], kind="stable")
    with cupy.cuda.Stream():
        found = radix_sort(cupy.asarray(keys)[1::2], cupy.arange(10_000))
        assert [array.tolist() for array in found] == [keys[1::2][order].tolist(), order.tolist()]
        assert radix_sort(cupy.asarray(keys)[1:]).tolist() == sorted(keys[1:].tolist())


@needs_gpu
@pytest.mark.parametrize("count", [0, 5000])
@pytest.mark.parametrize(
    ("key_type", "value_type", "reducer"),
    [
        ("u8", "i4", "sum"),
        ("f4", "f8", "sum"),
        ("i2", "f4", ("min", "mean")),
        ("?", "i8", operator.xor),
    ],
)
def test_reduce_by_key_on_cuda(count, key_type, value_type, reducer):
    keys = pick.integers(-200, 200, count).astype(key_type)
    values = (pick.normal(size=count) * 1000).astype(value_type)
    if value_type == "f8":
        values[::100] *= 1e100
    distinct, results = reduce_by_key(cupy.asarray(keys), cupy.asarray(values), reducer)
    assert distinct.dtype == keys.dtype
    if isinstance(reducer, tuple):
        results = zip(*(field.tolist() for field in results), strict=True)
    else:
        results = results.tolist()
    want = expected(zip(keys.tolist(), values.tolist(), strict=True), lambda pair: pair, reducer)
    assert len(distinct) == len(want)
    assert typed(dict(zip(distinct.tolist(), results, strict=True))) == typed(want)


@needs_gpu
def test_what_arrays_cannot_hold_on_cuda():
    keys = cupy.zeros(2, int)
    with pytest.raises(OverflowError, match=str(2**63)):
        reduce_by_key(keys, cupy.full(2, 2**62), "sum")
    for reducer in "list", mr.top(2), mr.top(70), ("sum", mr.top(2)):
        with pytest.raises(TypeError, match=r"gives numbers, not .*('list'|mr\.top)"):
            reduce_by_key(keys, keys, reducer)
    with pytest.raises(ValueError, match="one length"):
        reduce_by_key(keys, keys[:1], "sum")
    assert reduce_by_key(keys, cupy.full(2, 1e308), "sum")[1].tolist() == [math.inf]

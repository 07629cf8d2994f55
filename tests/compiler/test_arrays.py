"""Whole-array operations against NumPy. Floats are multiples of 1/4, so sums have no order."""

import numpy as np
import pytest

import dask_gpumr as mr
from dask_gpumr.compiler import capture, compile_mapper, numpy_type
from dask_gpumr.errors import FallbackWarning, NotCompilable
from tests.compiler.oracle import check, define, lambdas, run

draw = np.random.default_rng(7)
CENTRES, WEIGHTS = draw.integers(-20, 20, (5, 3)) / 4, np.array([0.5, -2, 3], "f4")
NAMES = {"np": np, "centres": CENTRES, "w": WEIGHTS}
ROW = numpy_type(np.dtype("f4"), (3,))

ROWS = (draw.integers(-20, 20, (80, 3)) / 4).astype("f4")
ROWS[:6, 1], ROWS[1, 2] = [np.nan, np.nan, np.inf, -np.inf, 2.0**127, 0], np.nan
GRIDS = draw.integers(-9, 9, (80, 2, 3), "i2")
GRIDS[6] = 30_000
INPUTS = ROWS, GRIDS, draw.integers(-4, 4, 80)


def is_extreme(p, g, i):
    return g[0, 0] == 30_000 or p[1] == 2.0**127 or np.isinf(p[1])


def nearest(p):
    return int(np.argmin(((CENTRES - p) ** 2).sum(axis=1)))


@pytest.mark.usefixtures("compiled_engine")
def test_operations():
    expressions = [
        "int(np.argmin(((centres - p) ** 2).sum(axis=1)))",
        "[*np.linalg.norm(centres - p, axis=1)], np.linalg.norm(g), np.linalg.norm(p, np.inf)",
        "np.dot(w, p), p @ w, [*g @ p], [*[1, 2] @ g], (g @ g.T)[1, 0]",
        "np.abs(p).max(), p.min(), p.argmax(), g.argmin(), [*g.max(axis=0)]",
        "g.sum(), (g > 0).sum(), p.mean(), [*g.mean(-1)], np.std(g[0, 0] * np.array([1, 3]))",
        "(p > 0).any(), np.all(g), [*(1 < p) & ~(p == w)], (g * g).shape, g.size",
        "[*(g - g.min(axis=1, keepdims=True))[1]], (2 - p * 0.1).tolist(), (-g // 2)[0][i]",
        "[*np.where(p > 0, g[0], 0.5)], [*np.maximum(p, 1)], [*np.sqrt(abs(p))], np.abs(int(i))",
        "[*np.array([p[0], 1, True])], [*np.array([p, w]).sum(0)], [*(g / 4).astype(int)[0]]",
        "np.sum([x * 2 for x in range(i + 5)]), [*np.isnan(p)], [*[1, 2, 3] * p]",
        "[*(p * 2)[1:]], (g + 1)[-1:].sum(), [*np.array([*range(i + 9)])[i - 1 :][:4]]",
        # NumPy warns of elements that nothing reads, and raises for shapes.
        "(w / p)[0]",
        "len(1 // g)",
        "(w[:2] + p[: abs(i) + 2]).sum()",
    ]
    check(lambdas("p, g, i", expressions, **NAMES), INPUTS, gives_up=is_extreme)


@pytest.mark.usefixtures("compiled_engine")
def test_statements_and_inexact_functions():
    def leaves_early(p, g, i):
        ratios = WEIGHTS / p
        if i > 0:
            return 0
        return ratios.max()

    def copies(p, g, i):
        items = [1.0]
        items.append(float(i))
        array = np.array(items)
        items[0] = 5.0
        items += array
        return [*array], [*items]

    def catches(p, g, i):
        try:
            return (p + 1)[i]
        except IndexError:
            return None

    expressions = ["[*np.exp(p)], [*np.log(g[0] + 10.0)], [*p ** 3], np.tanh(p).argmax() < 3"]
    functions = [leaves_early, copies, catches, *lambdas("p, g, i", expressions, **NAMES)]
    check(functions, INPUTS, ulps=4, gives_up=is_extreme, most_given_up=0.1)


@pytest.mark.usefixtures("compiled_engine")
def test_signed_zeros_and_conversions():
    expressions = [
        "p.max()",
        "p.min()",
        "[*np.maximum(p, 0)]",
        "[*np.minimum(0, p)]",
        "np.dot(p[: i % 2 + 1], w[: i % 2 + 1])",
        "[*np.array([i, 0.5], dtype=int)]",
        "[*np.where(p > 9, p, int(i))]",
        "[*p.astype(None)]",
    ]
    rows = np.array([[0, -0.0], [-0.0, 0], [-0.0, -0.0], [1, 2], [0, 0], [3, 3]], "f4")
    inputs = rows, np.array([1, 1, 2, 2**60 + 2**36 + 1, 1, 3])
    functions = lambdas("p, i", expressions, **NAMES)
    check(functions, inputs, gives_up=lambda p, i: np.signbit(p).any() or i > 2**53)


@pytest.mark.usefixtures("compiled_engine")
def test_a_sum_hides_no_warning_of_its_terms():
    expressions = [
        "(p * q - q).sum()",
        "(1 / (p * q)).sum()",
        "np.minimum(p * q, 1).sum()",
        "(p * q > 0).sum()",
        "(-abs(p * q)).astype('f8').sum()",
        "(p.astype('f8') * q).astype('f4').sum()",
        "((p * q)[:1] * np.array([p, q])).sum(axis=1).argmax()",
        "p.argmin(), q.argmax(), (p > q).argmin(), (p > q).max(), (p > q).astype('i1').min()",
    ]
    numbers = np.array([1, -2, 0.5, 2.0**100, -(2.0**127), np.inf, -np.inf, np.nan], "f4")
    inputs = tuple(np.random.default_rng(8).choice(numbers, (2, 400, 2)))
    check(lambdas("p, q", expressions, **NAMES), inputs)


@pytest.mark.usefixtures("compiled_engine")
def test_rows_are_read_at_any_alignment():
    fields = np.dtype([("n", "i4"), ("grid", "f4", (2, 4)), ("row", "f4", 4), ("rest", "i4", 3)])
    records = np.arange(16 * 9, dtype="f4").view(fields)
    rows = np.arange(9 * 8 + 1, dtype="f4")[1:].reshape(9, 8)
    expressions = ["r['row'].sum(), [*r['grid'].sum(axis=1)], p[1:5] @ r['row'], p.sum()"]
    check(lambdas("r, p", expressions), (records, rows))


@pytest.mark.usefixtures("compiled_engine")
def test_vectors_are_summed_field_by_field():
    def mapper(record):
        p, grid = record
        yield nearest(p), (p, p * WEIGHTS, grid * 2, 1)

    records = ROWS[6:], GRIDS[6:]
    pairs, replayed = run(records, mapper, ("sum", "mean", "count"))
    with pytest.warns(FallbackWarning, match="except under 'sum' and 'mean'"):
        groups = dict(mr.map_reduce(records, mapper, "list").compute())
    assert replayed == 1  # Its grid wraps around.
    assert len(pairs) == len(groups) > 1
    for key, (total, mean, count) in pairs:
        fields = [np.array(field, "f8") for field in zip(*groups[key], strict=True)]
        assert [type(field) for field in total] == [tuple, tuple, tuple, int]
        assert [np.array(field).tolist() for field in total] == [x.sum(0).tolist() for x in fields]
        assert (mean[0], count) == (tuple(fields[0].mean(0)), len(groups[key]))
        assert groups[key][0][0].dtype == "f4"


@pytest.mark.usefixtures("compiled_engine")
def test_a_list_that_changes_after_it_is_emitted_is_replayed():
    def mapper(line):
        point = [float(x) for x in line.split()]
        yield int(np.argmin([np.linalg.norm(c - point) for c in CENTRES])), point
        point[0] = 0.0

    assert run(["1 2 3"], mapper, "mean")[1] == 1


@pytest.mark.parametrize(
    "code",
    [
        "p += 1",
        "q = p * 2; q -= 1",
        "q = p * 2; q[0] = 1",
        "s = 1 if p > 0 else 2",
        "s = p[p > 0]",
        "s = (p * 2)[None]",
        "s = np.sqrt(p > 0)",
        "s = (p > 0) ** len(w)",
        "s = p.sum(axis=1)",
        "s = np.abs(p, p)",
        "s = np.array(x for x in p)",
        "s = np.linalg.norm(centres, 2)",
        "q = p * 1\n    for c in centres: q = q + c\n    s = q[0]",
        "q = []\n    for c in centres: q.append(p - c)\n    s = q[0][0]; q.pop()",
    ],
)
def test_refusals(code):
    mapper = define(f"def mapper(p):\n    {code}\n    yield 0, 1", **NAMES)["mapper"]
    with pytest.raises(NotCompilable) as caught:
        compile_mapper(capture(mapper), ROW)
    assert "the compiler met" not in str(caught.value)


def test_the_nearest_centre_is_one_pass_and_builds_for_the_gpu(cubin):
    compiled = compile_mapper(capture(lambda p: (nearest(p), 1)), ROW)
    assert not compiled.has_arena
    assert compiled.source.count("for (;;)") == 3  # One is for a sum that is not finite.

    kernel = """
    extern "C" __global__ void run(const u64* arguments, const Mapper::Record* p, i64* counts) {
      auto emit = [=](i64 key, i64 value) { counts[key] += value; };
      Mapper::run(arguments, nullptr, *p, emit);
    }"""
    cubin(compiled.source + kernel)


def test_a_mean_that_numpy_would_add_in_pairs_stays_in_cpython():
    rows = np.random.default_rng(0).normal(size=(20, 9))
    with pytest.warns(FallbackWarning, match="order of its own"):
        found = mr.map_reduce(rows, lambda row: (0, row.mean()), "list").compute()
    assert found == [(0, [row.mean() for row in rows])]


def test_a_chain_of_products_grows_slowly_and_is_then_refused():
    def size(layers, layer="square @ p"):
        source = "def f(p):\n" + f"    p = {layer}\n" * layers + "    return 0, p[0]"
        mapper = define(source, np=np, square=CENTRES[:3])["f"]
        return len(compile_mapper(capture(mapper), ROW).source)

    assert size(4) < 3 * size(2)
    with pytest.raises(NotCompilable, match="more than 8 loops"):
        size(30)
    assert size(10, "np.array((square @ p).tolist())")

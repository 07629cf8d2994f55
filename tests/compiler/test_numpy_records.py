"""NumPy scalars, rows and structured records against NumPy."""

import math

import numpy as np
import pytest

from dask_gpumr.compiler import numpy_type
from dask_gpumr.errors import NotCompilable
from tests.compiler.oracle import check, lambdas, run

pytestmark = pytest.mark.usefixtures("compiled_engine")

DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
DTYPES += ["float32", "float64"]


def samples(dtype, seed, size=120):
    draw, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return draw.random(size) < 0.5
    if dtype.kind == "f":
        edges = [0.0, -0.0, 0.1, np.inf, np.nan, np.finfo(dtype).max, 2.0**24]
        pool = [*edges, *draw.normal(0, 9, 20)]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        pool = [low, high, high // 2, *range(max(low, -4), 12)]
    return draw.choice(np.array(pool, dtype), size)


def test_operators_on_each_type():
    names = [f"x{at}" for at in range(len(DTYPES))]
    others = [f"y{at}" for at in range(len(DTYPES))]
    expressions = []
    for dtype, x, y in zip(DTYPES, names, others, strict=True):
        expressions += [f"{x} < {y}", f"{x} + 1", f"0.1 * {x}", f"({x} == 300, {x} > -1, not {x})"]
        expressions += [f"(float({x}), {x}.item(), {x} / 300)", f"int({x})"]
        if dtype != "bool":
            expressions += [f"{x} {op} {y}" for op in ("-", "*", "/", "//", "%")]
            expressions += [f"-{x}", f"abs({x})"]
        if not dtype.startswith("float"):
            expressions += [f"({x} & {y}, {x} ^ {y}, ~{x})", f"{x} >> 3"]
    arrays = [samples(dtype, seed) for seed in (1, 2) for dtype in DTYPES]
    functions = lambdas(", ".join(names + others), expressions)
    check(functions, tuple(arrays), most_given_up=0.15)


def test_promotion():
    expressions = ["i + u", "i + big", "i * f", "n + f", "n + big", "f + d", "u + 1000", "u - n"]
    expressions += ["n < big", "big == n", "n == d", "f == 0.1", "f < 1e300", "f == 16777217"]
    expressions += ["f + 1e300", "(i > 0) + u", "True + i", "(i > 0) | (f > 0)", "0 < i < 5"]
    expressions += ["i ** 2", "u << 2", "i ** (i % 3 - 1)", "min(f, f / 2)", "round(f)"]
    expressions += ["math.floor(d)", "math.floor(n)", "math.ceil(big)", "math.fsum((n, f))"]
    expressions += ["i in (1, 2)", "f in {0.1, 0.0}", "(1, 2, 3)[i]", "sum((i, u, f))", "1.5 < d"]
    arrays = [
        samples(t, 3, 300) for t in ("int8", "uint8", "int64", "uint64", "float32", "float64")
    ]
    arrays = [np.random.default_rng(seed).permutation(x) for seed, x in enumerate(arrays)]
    check(lambdas("i, u, n, big, f, d", expressions), tuple(arrays), most_given_up=0.3)


def test_rounding_and_bools():
    draw = np.random.default_rng(6)
    values = np.append(draw.integers(-9999, 9999, 300) / 200, [np.inf, np.nan, -0.0, 3e38, 2.675])
    expressions = ["round(f, n)", "round(d, n)", "round(d ** 2, 1)", "round(n, 1)", "round(f, 12)"]
    expressions += ["(f > 0) + (n > 0)", "(f > 0) * True"]
    arrays = values.astype("f4"), values, draw.integers(-2, 5, len(values))
    check(lambdas("f, d, n", expressions), arrays, most_given_up=0.05)


def test_float_powers():
    values = np.random.default_rng(4).normal(0, 9, 200)
    expressions = ["f ** 2", "d ** 2", "abs(f) ** 1.5", "d ** 0.5", "math.exp(d) * f"]
    expressions += ["int(f ** 3)"]
    check(lambdas("f, d", expressions), (values.astype("f4"), values), ulps=6, most_given_up=0.02)


def test_rows_and_captured_arrays():
    draw = np.random.default_rng(5)
    centres, weights = draw.integers(0, 9, (5, 3)).astype("f4"), np.arange(20)[::3]

    def nearest(row, grid, i):
        best, least = -1, math.inf
        for number, centre in enumerate(centres):
            distance = float(sum((a - b) * (a - b) for a, b in zip(row, centre, strict=True)))
            if distance < least:
                best, least = number, distance
        return best, least

    def unpacked(row, grid, i):
        x, *rest = row
        (a, b), (c, d) = grid
        return x, rest, a * d - b * c

    expressions = ["row[i]", "row[-1]", "len(row)", "tuple(row)", "list(row[i:])", "sum(row)"]
    expressions += ["max(row)", "grid[i][0]", "grid[1, i]", "grid.shape", "[sum(r) for r in grid]"]
    expressions += ["weights[i]", "len(weights)", "i in weights", "centres[i, 1]", "tuple(row[1:])"]
    expressions += ["min(range(len(centres)), key=lambda k: abs(centres[k][0] - row[0]))"]
    expressions += ["tuple(x * 2 for x in row)", "round(sum(row) / len(row), 2)"]
    functions = lambdas("row, grid, i", expressions, centres=centres, weights=weights)
    rows, grids = draw.normal(4, 3, (99, 3)).astype("f4"), draw.integers(-9, 9, (99, 2, 2), "i2")
    check([*functions, nearest, unpacked], (rows, grids, draw.integers(-8, 8, 99)))


@pytest.mark.parametrize("align", [False, True])
def test_structured_records(align):
    fields = [("flag", "?"), ("x", "f8"), ("n", "i2"), ("at", [("u", "u1"), ("v", "f4")])]
    records = np.zeros(50, np.dtype([*fields, ("rgb", "u1", 3)], align=align))
    records["flag"], records["x"], records["n"] = (
        np.arange(50) % 2,
        np.arange(50) / 7,
        -np.arange(50),
    )
    records["at"]["v"], records["rgb"] = np.arange(50) / 3, np.arange(150).reshape(50, 3)

    def unpacked(r):
        flag, x, n, (u, v), (red, _, blue) = r
        return flag, x, n, u, v, red, blue

    expressions = ["r['x']", "r['n'] * 2", "r[0]", "r[-2]['v']", "len(r)", "r['rgb'][2]", "r[5]"]
    check([*lambdas("r", [*expressions, "r[name]"], name="x"), unpacked], (records,))


def test_emitted_scalars_are_items():
    keys = np.array([1, 2**63 - 1, 2**63], "u8")
    pairs, replayed = run((keys, np.full(3, 0.1, "f4")), lambda r: (r[0], (r[1], r[0] > 1)))
    tenth = float(np.float32(0.1))
    assert repr(pairs) == repr([(key, (tenth, key > 1)) for key in keys.tolist()])
    assert replayed == 1


@pytest.mark.parametrize("dtype", ["f2", "c16", "M8[s]", "U3", "O", ">i4"])
def test_unsupported_dtypes(dtype):
    with pytest.raises(NotCompilable, match="astype"):
        numpy_type(np.dtype(dtype), ())

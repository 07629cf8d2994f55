"""int, float, bool and math against CPython."""

import math
import random
import struct
from decimal import Decimal, localcontext
from itertools import product

import pytest
from hypothesis import strategies as st

from tests.compiler.oracle import check, examples, lambdas, run

pytestmark = pytest.mark.usefixtures("compiled_engine")

EDGE_INTS = [0, 1, -1, 2, -2, 3, -7, 10, 63, 64, 2**31, 2**32 + 1, 2**53 + 1, 2**63 - 1, -(2**63)]
EDGE_FLOATS = [0.0, -0.0, 0.1, 0.5, -1.0, 1.5, 2.5, -7.25, 2.0**53, 2.0**63, -(2.0**63), 1e308]
EDGE_FLOATS += [5e-324, math.inf, -math.inf, math.nan]
INTS = st.integers(-(2**63), 2**63 - 1) | st.integers(-1000, 1000)
FLOATS = st.floats() | st.floats(-1000, 1000)
ARITHMETIC = ["x + y", "x - y", "x * y", "x / y", "x // y", "x % y", "divmod(x, y)"]
COMPARISONS = ["x < y", "x <= y", "x == y", "x != y", "x > y", "x >= y", "0 < x <= y", "y < x"]


def test_ints():
    expressions = ARITHMETIC + COMPARISONS
    expressions += ["x & y", "x | y", "x ^ y", "~x", "-x", "+x", "abs(x)", "x >> y", "not x"]
    expressions += ["x << y % 70", "x << -1", "x ** (y % 70)", "x << min(y, 3)"]
    expressions += ["min(x, y)", "max(x, y, 3)", "round(x)", "round(x, -(y % 19))", "round(x, 2)"]
    expressions += ["float(x)", "bool(x)", "math.gcd(x, y)", "math.isqrt(x)", "math.floor(x)"]
    expressions += ["x % 10", "x // 1000", "x % (10**9 + 7)", "x in range(-5, 2**40, 3)", "1 // 0"]
    expressions += ["(x > 0) + (y > 0)", "(x > 0) & (y > 0)", "-(x > 0)", "(x > 0) is True"]
    expressions += ["(x, y) < (y, x)", "(x, 1) == (y, 1.0)", "x in (1, 2.0, 'a', None)"]
    expressions += ["x is None", "x and y", "x or y"]
    inputs = [*product(EDGE_INTS, EDGE_INTS), *examples(st.tuples(INTS, INTS), 200)]
    check(lambdas("x, y", expressions), inputs, gives_up=lambda x, y: (x, y) == (-(2**63), -1))


def test_floats():
    expressions = ARITHMETIC + COMPARISONS
    expressions += ["x * 10 - 1", "x * y + x", "-x", "abs(x)", "int(x)", "round(x)", "bool(x)"]
    expressions += ["min(x, y)", "max(x, y)", "x or y", "sum((x, y, 0.1, -x))", "sum([x, y], 0.3)"]
    expressions += [f"math.{name}(x)" for name in ("floor", "ceil", "trunc", "sqrt", "fabs")]
    expressions += [f"math.{name}(x)" for name in ("isnan", "isinf", "isfinite", "degrees")]
    expressions += ["math.radians(x) * math.pi", "x < math.inf", "x == float('-inf')"]
    inputs = [*product(EDGE_FLOATS, EDGE_FLOATS), *examples(st.tuples(FLOATS, FLOATS), 200)]
    check(lambdas("x, y", expressions), inputs)


def test_floats_that_give_up_on_nan():
    expressions = ["math.copysign(x, y)", "math.fmod(x, y)", "x in (y, 1)", "(x, 1) < (y, 2)"]
    expressions += ["(x,) == (x,)", "x in [math.nan]", "math.nan in (x, y)"]
    inputs = list(product(EDGE_FLOATS, EDGE_FLOATS))
    check(lambdas("x, y", expressions), inputs, gives_up=lambda x, y: x != x or y != y)


def test_ints_with_floats():
    swapped = [text.replace("x", "z").replace("y", "x").replace("z", "y") for text in ARITHMETIC]
    inputs = [*product(EDGE_INTS, EDGE_FLOATS), *((n, float(n)) for n in examples(INTS, 100))]
    check(lambdas("x, y", ARITHMETIC + swapped + COMPARISONS), inputs)


def test_functions_of_ints():
    expressions = ["math.lcm(x, y)", "math.gcd(x, y, 12)", "math.lcm()", "math.comb(x % 70, y)"]
    expressions += [
        "math.factorial(x % 30 - 2)",
        "pow(x, y % 99, 10**9 + 7)",
        "pow(x, 3, y % 9 - 4)",
    ]
    expressions += ["math.prod((x, y, 0.5))", "math.prod(range(1, x % 25), start=y % 3)"]
    inputs = [*product(EDGE_INTS, EDGE_INTS), *product(range(-2, 70, 3), range(-1, 40, 3))]
    check(lambdas("x, y", expressions), inputs, most_given_up=0.1)


def test_functions_of_several_floats():
    exact = ["math.fsum((x, 1e16, y, -1e16, 3))", "math.fsum([x])", "math.isclose(x, y)"]
    exact += ["math.isclose(x, x + y / 1e9)", "math.isclose(x, y, rel_tol=0.1, abs_tol=y)"]
    close = ["math.hypot(x, y, 1)", "math.hypot(x)", "math.dist((x, y, 2), [y, 1, x])"]
    close += ["math.dist((x,), (x, y))", "math.copysign(abs(x) ** 0.5, math.sin(y))"]
    draw = random.Random(5)
    inputs = [(draw.uniform(-9, 9), draw.uniform(-9, 9)) for _ in range(200)]
    inputs += product(EDGE_FLOATS, EDGE_FLOATS)
    is_edge = lambda x, y: x in EDGE_FLOATS  # noqa: E731
    check(lambdas("x, y", exact), inputs, gives_up=is_edge)
    check(lambdas("x, y", close), inputs, ulps=4, gives_up=is_edge)


def test_round_to_digits():
    draw = random.Random(1)
    numbers = [draw.randrange(-(10**6), 10**6) / draw.choice([2, 8, 200, 2000]) for _ in range(900)]
    numbers += [2.675, 0.5, -0.04, 25.0, 35.0, 1e300, math.inf, math.nan]
    inputs = list(product(numbers, [-2, -1, 0, 1, 2, 3, 8]))
    check([lambda x, n: round(x, n)], inputs, gives_up=lambda x, n: abs(x) > 1e15)


def test_transcendental_functions():
    names = "acos acosh asin asinh atan atanh cbrt cos cosh erf exp exp2 expm1 log log10 log1p log2"
    expressions = [f"math.{name}(x)" for name in f"{names} sin sinh tan tanh".split()]
    expressions += ["math.atan2(x, y)", "math.hypot(x, y)", "math.log(x, 10)", "math.pow(x, y)"]
    expressions += ["x ** y", "x ** 2", "x ** 0.5", "x ** -1", "2 ** y", "math.sqrt(x ** 2)"]
    draw = random.Random(2)
    inputs = [
        (draw.uniform(-9, 9) ** draw.choice([1, -1, 3]), draw.uniform(-9, 9)) for _ in range(200)
    ]
    inputs += product(EDGE_FLOATS, EDGE_FLOATS)
    is_extreme = lambda x, y: not (1e-100 < abs(x) < 1e100 and abs(y) < 1e100)  # noqa: E731
    check(lambdas("x, y", expressions), inputs, ulps=4, gives_up=is_extreme)


def test_what_hangs_on_the_last_places_is_exact_or_given_up():
    def digits(x):
        total = 0.0
        for _ in range(2):
            total += math.log10(x) / 2
        return int(total)

    expressions = ["int(math.log10(x))", "math.floor(math.log2(x))", "math.ceil(math.log(x, 3))"]
    expressions += ["round(x ** (1 / 3), 2)", "math.log10(x) // 1", "math.log10(x) >= 3"]
    expressions += ["int(math.exp(math.log(x) / 2))", "int(x ** 0.5)", "round(math.sin(x) * 100)"]
    expressions += ["int(sum(math.log2(v) for v in (x, x)))", "(x / 2) ** 2 == x * x / 4"]
    inputs = [(x,) for x in range(1, 1200)]
    check([*lambdas("x", expressions), digits], inputs, most_given_up=0.04)


def test_a_logarithm_at_a_step_is_replayed():
    pairs, replayed = run([999, 1000, 1001], lambda x: (x, int(math.log10(x))))
    assert (pairs, replayed) == ([(999, 2), (1000, 3), (1001, 3)], 1)


def _hard_decimals(draw):
    """Text at, just below and just above the midpoint of two floats."""
    x = math.ldexp(draw.random() + 1, draw.randrange(-70, 70))
    with localcontext(prec=200):
        middle = (Decimal(x) + Decimal(math.nextafter(x, math.inf))) / 2
    return [f"{middle:.{digits}e}" for digits in (15, 16, 17, 18)]


def test_float_of_text():
    draw = random.Random(3)
    texts = ["0.41718530654907227", "-122.33644763", "9007199254740993", "1.7976931348623157e308"]
    texts += ["inf", "-Infinity", "+nan", " 1.5\r\n", "-0.0", ".5", "5.", "-.5e+3", "0e999", "1E5"]
    texts += ["", ".", "-", "e5", "1e", "1e+", "--1", "1.2.3", "1 2", "0x10", "infinit", "1\0"]
    texts += ["\n"]
    texts += ["12345678", "-1234567", "1234567.", "0.1" + "0" * 40 + "1", "1" + "0" * 30, "\x1c1"]
    for _ in range(1500):
        texts += _hard_decimals(draw)
        texts += [repr(draw.random()), f"{draw.uniform(-999, 999):.{draw.randrange(7)}f}\n"]
        texts += [repr(struct.unpack("d", struct.pack("Q", draw.randrange(2**52, 2047 << 52)))[0])]
        texts += ["".join(draw.choices("0123456789.-+e ", k=draw.randrange(1, 6)))]
    odd = ["٣", "1\xa0", "5e-324", "1e-400", "1e400", "1e00000001"]
    is_odd = lambda text: text in odd or not (1e-300 < abs(float(text)) < math.inf or len(text) < 5)  # noqa: E731
    check([lambda text: float(text)], [(text,) for text in texts + odd], gives_up=is_odd)


def test_int_of_text():
    draw = random.Random(4)
    texts = [str(n) for n in (*EDGE_INTS, 2**63, -(2**63) - 1, 2**64 + 5, *examples(INTS, 100))]
    texts += [
        "".join(draw.choices("0123456789-+ \nafZ.", k=draw.randrange(5))) for _ in range(2000)
    ]
    odd = ["٣", "0" * 5000]
    functions = lambdas("s", ["int(s)", "int(s, 16)", "int(s, base=36)", "int(s, 1)"])
    check(functions, [(text,) for text in texts + odd], gives_up=lambda text: text in odd)

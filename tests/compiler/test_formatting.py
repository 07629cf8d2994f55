"""``str``, ``format``, f-strings and templates against CPython."""

import math
import random
import struct
from collections import namedtuple

import numpy as np
import pytest

from tests.compiler.oracle import check, lambdas
from tests.compiler.strings import texts

pytestmark = pytest.mark.usefixtures("compiled_engine")


def ints(seed, number):
    draw = random.Random(seed)
    edges = [0, 1, -1, 999, 1000, -(2**63), 2**63 - 1]
    return edges + [
        draw.choice([1, -1]) * draw.getrandbits(draw.randrange(63)) for _ in range(number)
    ]


def everyday_floats(seed, number):
    draw = random.Random(seed)
    found = [0.0, -0.0, math.inf, -math.inf, math.nan, 0.5, 2.5, -1e-9, 9.9999999, 1e-4, 1e5, 2.675]
    for _ in range(number // 3):
        x = draw.uniform(-1, 1) * 10 ** draw.randrange(-7, 9)
        found += (
            x,
            round(x, draw.randrange(5)),
            draw.randrange(-9999, 9999) / 2 ** draw.randrange(9),
        )
    return found


def any_floats(seed, number):
    draw = random.Random(seed)
    edges = [*(2.0**n for n in range(-1074, 1024)), *(float(f"1e{n}") for n in range(-323, 309))]
    near = [math.nextafter(x, side) for x in edges[::7] for side in (0, math.inf)]
    return [*edges, *near, *struct.unpack(f"{number}d", draw.randbytes(8 * number))]


def specs(seed, number, sample, types):
    """Formats that CPython takes for ``sample``."""
    draw, found = random.Random(seed), []
    parts = [
        ["", "", "", "<", ">", "^", "=", "*<", "é^", "0=", "0>", "日="],
        *(["", "", "+", "-", " "], ["", "", "z"], ["", "", "#"], ["", "0"]),
        *(["", "1", "8", "12", "13", "25"], ["", ",", "_"], ["", "", ".0", ".1", ".3", ".7"]),
        ["", *types],
    ]
    while len(found) < number:
        try:
            format(sample, spec := "".join(map(draw.choice, parts)))
            found.append(spec)
        except ValueError:
            continue
    return found


def formatting(found, each=8):
    """Functions that apply the formats, several at a time."""
    calls = [f"format(x, {spec!r})," for spec in found]
    return lambdas("x", ["".join(calls[at : at + each]) for at in range(0, len(calls), each)])


def test_ints():
    others = ["str(x), repr(x), hex(x), oct(x), bin(x)", "f'{x > 0} {x > 0:d} {x < 0!s:>6} {None}'"]
    others += ["f'{x % 50000:c}|{x % 300:^4c}|{x % 9999:.2f}|{x:e}|{x % 7:.0%}'"]
    functions = formatting(specs(1, 40, 0, "ddboxX")) + lambdas("x", others)
    check(functions, [(x,) for x in ints(1, 150)])


def test_floats():
    functions = formatting(specs(2, 64, 0.0, ["", *"fFeEgG%"]))
    check(functions, [(x,) for x in everyday_floats(2, 300)])


def test_the_digits_of_floats_of_any_size():
    functions = lambdas("x", ["str(x)", "f'{x:.17e}'", "f'{x:g}'", "f'{x:.0e}'", "f'{x:.16}'"])
    inputs = [(x,) for x in any_floats(3, 2000) + everyday_floats(3, 900)]
    check(functions, inputs, gives_up=lambda x: 0 < abs(x) < 1e-290)
    check(lambdas("x", ["f'{x:.3f}'", "f'{x:f}'"]), inputs, gives_up=lambda x: abs(x) > 2e12)


def test_strs():
    others = ["str(x), str(), f'<{x}|{x.lower():>{width}.{width}}>'"]
    functions = formatting(specs(4, 16, "", "s")) + lambdas("x", others, width=9)
    check(functions, [(s,) for s, _ in texts(4, 100)])


def test_inexact_floats_are_printed_only_where_their_error_cannot_show():
    inputs = [(x,) for x in [*everyday_floats(5, 300), 1000.0] if 0 < x < math.inf]
    check(lambdas("x", ["f'{math.log(x):.3f} {x ** 0.3:.4g}'"]), inputs, most_given_up=0.02)
    check(lambdas("x", ["str(math.log10(x))"]), inputs, most_given_up=1)


def test_numpy_scalars():
    draw = np.random.default_rng(6)
    arrays = draw.integers(-99, 99, 50, "i1"), draw.normal(size=50), draw.random(50, "f4")
    expressions = ["f'{i} {i:04d} {i > 0} {i > 0:d} {i:.1f}'", "f'{x} {x:.2f} {y:.9f} {y:9}'"]
    check(lambdas("i, x, y", [*expressions, "str(i) + str(x) + str(x > 0)"]), arrays)


def test_percent():
    draw = random.Random(7)

    def template(types):
        parts = ["", "5", "12"], ["", "", ".", ".2", ".6"], types
        flags = ("".join(draw.choices("-+ #00", k=draw.randrange(3))) for _ in range(6))
        return "%%|".join(f"%{each}{''.join(map(draw.choice, parts))}" for each in flags)

    kinds = {"i": "diuoxXs", "x": "feEgGFr", "s": "sra"}
    expressions = [f"{template(kinds[x])!r} % ({f'{x},' * 6})" for x in [*kinds] * 2]
    expressions += [
        *("'%s' % s, '%d' % x, '%3c' % (i % 999), '%s' % (i > 0), '%x' % (i > 0), '%%' % ()",),
        *("'%(a)s %(b)5.1f' % {'a': s, 'b': x}", "'%s-%s' % tuple(s.split())", "'%s' % [i, s]"),
    ]
    inputs = zip(ints(7, 150), everyday_floats(7, 150), texts(7, 150), strict=False)
    check(lambdas("i, x, s", expressions), [(i, x, s) for i, x, (s, _) in inputs])


def test_str_format_and_containers():
    expressions = [
        *("'{} {!r:>9} {{}}'.format(i, s)", "'{1.name}{0:,}{1[1]:.2f}'.format(i, Point(s, x))"),
        *("'{a:{b}.{c}f}|{d[0]}'.format(a=x, b=9, c=places, d=[s])", "template.format(s, n=i)"),
        *(
            "'{a}{b[k]!a}'.format_map({'a': i, 'b': {'k': s}})",
            "'{}:{}'.format(*s.partition(' ')[:2])",
        ),
        *("str((s, i)), str((x,)), str(()), f'{[i, None, (s, True)]}'", "str(s.split())"),
        *("str({c: i for c in s})", "str(tuple(s.split()))", "f'{i=} {s = }'"),
    ]
    captured = {"places": 2, "template": "{0}/{n:+}", "Point": namedtuple("Point", "name x")}
    inputs = zip(ints(8, 80), everyday_floats(8, 80), texts(8, 80), strict=False)
    check(lambdas("i, x, s", expressions, **captured), [(i, x, s) for i, x, (s, _) in inputs])

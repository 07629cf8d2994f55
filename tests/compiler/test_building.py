"""The operators and methods that make new strings, against CPython."""

import enum
import random
import re

import pytest

from dask_gpumr.compiler import capture, compile_mapper
from dask_gpumr.compiler.types import STR
from dask_gpumr.errors import NotCompilable
from tests.compiler.oracle import catching, check, lambdas, run
from tests.compiler.strings import texts, with_bounds

pytestmark = pytest.mark.usefixtures("compiled_engine")

SHARED = [
    *("s.rsplit()", "s.rsplit(None, i)", "s.rsplit(t[:1], i)", "s.rsplit(t, 1)[-1]"),
    *("s.count(t, i)", "s.count(t, i, j)", "s.expandtabs(i)"),
    *("s + t + s[i:]", "s * i", "i * t", "t.join(s.split())", "t.join([s, t, s[:j]])"),
    *("s.replace(t, s[:3])", "s.replace(t, t[1:], i)", "s.ljust(j)", "s.rjust(j, t)"),
    *(
        "s.center(j, t)",
        "s.zfill(j)",
        "s[::-1]",
        "s[i:j:2]",
        "s[j::i]",
        "[w + t for w in s.split()]",
    ),
]


def test_str():
    expressions = [
        *SHARED,
        *("''.join(c for c in s if c != t)", "'-'.join(s.lower())", "''.join(sorted(s))"),
        *("s.lower() + t.upper()", "s.upper().replace('A', t.lower())", "t.join(())"),
        *("('-' + t).zfill(i)", "chr(j * 40009)", "chr(j * 99)", "sign * 2 + s + ('a' + sign)"),
        "','.join([s, None if i > 5 else t])",
    ]
    check(lambdas("s, t, i, j", expressions, sign="é"), with_bounds(texts(11, 300)))


def test_bytes():
    pairs = [(s.encode(), t.encode()) for s, t in texts(12, 150)]
    check(lambdas("s, t, i, j", SHARED), with_bounds(pairs))


def test_lines_and_overlapping_separators():
    draw = random.Random(14)
    alphabet = "aaaaab\r\n\r\n\t\v\f\x1c\x1e\x1f\x85\u2028\u2029\u202aé"
    inputs = [("".join(draw.choices(alphabet, k=draw.randrange(30))),) for _ in range(400)]
    expressions = ["s.splitlines()", "s.upper().splitlines(True)", "s.encode().splitlines()"]
    check(lambdas("s", [*expressions, "s.expandtabs()", "s.rsplit('\\r\\n')"]), inputs)
    check(lambdas("s", ["s.rsplit('aa')"]), inputs, gives_up=lambda s: "aaa" in s)


def test_errors_are_caught_in_compiled_code():
    expressions = [
        *("s.split(t)", "s.rpartition(t)", "s.center(j, t)", "ord(t)", "chr(i * 300_000)"),
        *("s + (t or None)", "s.replace(t or i, '')", "t.join([s, t or i])", "f'{t or i:d}'"),
        *("'%d' % (t or i)", "'%c' % t", "f'{t or None:>3}'", "'{0[1]}'.format(t)"),
    ]
    check(catching("s, t, i, j", expressions), with_bounds(texts(15, 100)))


def grown(s, t, i, j):
    text, kept = "", []
    for at, c in enumerate(s):
        before = text
        text += c
        kept += [before + t, text[:-1] + "!", text.upper() + c, text[1:] + "?"][: (at + i) % 5]
        if at == j:
            text += text
    return text, kept


def test_a_text_that_grows_in_place_leaves_its_earlier_values_alone():
    check([grown], with_bounds(texts(13, 60, longest=60)))


def test_adding_to_a_text_in_a_loop_is_linear():
    def mapper(line):
        first = second = ""
        for c in line:
            first += c
        for at, c in enumerate(line):
            second += "," + str(at) + c
        return first, second

    lines = ["aé" * 40_000, "b"]
    assert run(lines, mapper) == ([*map(mapper, lines)], 0)


def test_a_huge_result_is_left_to_cpython():
    pairs, replayed = run([3, 20_000_000], lambda n: (len("ab" * n), len("".ljust(n))))
    assert (pairs, replayed) == ([(6, 3), (40_000_000, 20_000_000)], 1)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("Colour.RED + s", "is not supported for Colour"),
        ("f'{s:>{len(s)}}'", "must not depend on the record"),
        ("s % 1", "must not depend on the record"),
        ("'%s %s' % s", "takes 2 values, not 1"),
        ("f'{s:d}'", "'d' is not a format for str"),
        ("'{} {0}'.format(s)", "the field {0} is wrong"),
        ("s.encode('utf-16')", "the encoding 'utf-16' is not supported"),
    ],
)
def test_refusals(expression, reason):
    colours = enum.StrEnum("Colour", ["RED"])
    (mapper,) = lambdas("s", [f"{expression}, 1"], Colour=colours)
    with pytest.raises(NotCompilable, match=re.escape(reason)):
        compile_mapper(capture(mapper), STR)

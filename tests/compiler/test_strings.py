"""str and bytes against CPython."""

import random
import sys

import numpy as np
import pytest

from dask_gpumr.compiler.library import lookup_tables
from tests.compiler.oracle import check, lambdas, run
from tests.compiler.strings import texts, with_bounds

pytestmark = pytest.mark.usefixtures("compiled_engine")


SPLITS = [
    *("s.split()", "s.split(None, i)", "s.split(t)", "s.split(t, i)", "s.split(';')"),
    *("s.split(sep='; ', maxsplit=1)", "len(s.split())", "len(s.split(t))", "s.split(t)[i]"),
    *("s.split()[-1]", "s.split()[i:j]", "s.split(';')[1:][i]", "t in s.split()"),
    *("bool(s.split())", "[w.strip(t) for w in s.split() if len(w) > 1]"),
]
SEARCHES = [
    *("s.strip()", "s.lstrip()", "s.rstrip()", "s.strip(t)", "s.lstrip(t)", "s.rstrip(t)"),
    *("s.find(t)", "s.find(t, i)", "s.find(t, i, j)", "t in s", "t not in s", "s.startswith(t)"),
    *("s.endswith(t)", "s.endswith((t, s[:1]))", "s < t", "s >= t", "s == t", "s[:2] != t"),
    *("len(s)", "s[i]", "s[0]", "s[-1]", "s[i:]", "s[:j]", "s[i:j]", "[c for c in s]", "s or t"),
    *("max(s, t)", "s == 1", "s != None"),
    *("s.rfind(t)", "s.rfind(t, i, j)", "s.index(t, i)", "s.rindex(t)", "s.count(t)"),
    *("s.partition(t)", "s.rpartition(t)", "s.removeprefix(t)", "s.removesuffix(t)", "s.isascii()"),
]
KINDS = "alpha", "alnum", "decimal", "digit", "numeric", "space", "lower", "upper"
TESTS = [f"s.is{kind}()" for kind in KINDS]


def test_str():
    expressions = [*SPLITS, *SEARCHES, "s in ('a', 'é', '')", "s[:1] in {'a', '日'}"]
    check(lambdas("s, t, i, j", expressions), with_bounds(texts(1, 400)))


def test_bytes():
    expressions = [text.replace("';", "b';") for text in [*SPLITS[:7], *SEARCHES, "i * 12 in s"]]
    pairs = [(s.encode(), t.encode()) for s, t in texts(2, 200)]
    check(lambdas("s, t, i, j", expressions), with_bounds(pairs))


def test_affixes_within_bounds():
    functions = lambdas("s, t, i, j", ["s.startswith(t, i)", "s.endswith((t, 'a'), i, j)"])
    check(functions, with_bounds(texts(7, 400)), gives_up=lambda s, t, i, j: not t)


def test_lowered_and_uppered_views():
    expressions = [
        *("s.lower()", "s.upper()", "s.lower().lower()", "s.lower().split()", "s.upper()[i:j]"),
        *("s.lower().split(t.lower())", "s.lower().find(t)", "s.upper().strip(t.upper())"),
        *("s.lower() < s.upper()", "s.lower().endswith(t)", "len(s.lower().split('a'))"),
        *("[w.lower() for w in s.split()]", "list(map(str.upper, s))"),
        *("s.lower().rpartition(t)", "s.upper().count(t)", "s.lower().islower()", "ord(t.upper())"),
    ]
    check(lambdas("s, t, i, j", expressions), with_bounds(texts(3, 400, longest=40)))


def test_captured_sets_of_strings():
    known = [s for s, _ in texts(5, 300, longest=12)]
    captured = {"many": {*known, "\ud83d"}, "listed": known, "few": frozenset(["", "a"])}
    expressions = ["s in many", "s.lower() not in many", "s[:3] in listed", "t in few"]
    inputs = [*texts(5, 300, longest=12), *texts(6, 300)]
    check(lambdas("s, t", expressions, **captured), inputs)


def test_every_character():
    characters = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
    special = [c for c in characters if c.lower() != c or c.upper() != c or c.isspace()]
    inputs = [(f"a{c}b",) for c in special]
    rest = "".join(sorted(set(characters).difference(special)))
    inputs += [(rest[at : at + 5000],) for at in range(0, len(rest), 5000)]

    def changes_width(text):
        mapped = text.lower(), text.upper()
        return any((len(m), len(m.encode())) != (len(text), len(text.encode())) for m in mapped)

    functions = lambdas("s", ["s.lower()", "s.upper()", "s.split()", "s[1:-1].strip()"])
    check(functions, inputs, gives_up=changes_width)


def test_classes_of_characters():
    table = lookup_tables.character_classes()
    codes = np.arange(sys.maxunicode + 1)
    classes = table[table[codes >> 8] + codes % 256]
    changes = np.flatnonzero(np.diff(classes))
    edges = [chr(code) for code in {0, *changes, *(changes + 1)} if not 0xD800 <= code < 0xE000]
    draw = random.Random(8)
    mixed = ["".join(draw.choices("aA1²½٣ǅ日 \xa0.", k=draw.randrange(4))) for _ in range(600)]
    check(lambdas("s", [*TESTS, "ord(s)"]), [(text,) for text in edges + mixed])
    for name in "isalpha", "isdigit", "isspace", "isupper":
        wanted = [*map(getattr(str, name), map(chr, range(len(codes))))]
        np.testing.assert_array_equal(classes & lookup_tables.CLASSES[name] > 0, wanted)


def test_sigma_and_repeated_mappings_are_right_or_given_up():
    draw = random.Random(4)
    inputs = [
        ("".join(draw.choices("ΣΣσςΦaA .'\u0345ʰ", k=draw.randrange(6))),) for _ in range(900)
    ]
    functions = lambdas("s", ["s.lower()", "s.lower()[:2]", "s[1:].lower()", "s.upper().lower()"])
    check(functions, inputs, gives_up=lambda s: not s.isascii())


def test_special_casing():
    pairs, _ = run(["ΦΘΣ", "Σ", "İ"], lambda s: (s.lower(), len(s.lower())))
    assert pairs == [("φθς", 3), ("σ", 1), ("i\u0307", 2)]


def test_mixed_case_words_beyond_ascii_are_not_replayed():
    def words(line):
        for word in line.lower().split():
            yield word, 1

    lines = ["Élan ÜBER Σοφία ΜΈΣΑ Москва 東京 straße\n", "a\x01b\x1cc\xa0d\u200be", "X " * 50_000]
    assert run(lines, words) == ([pair for line in lines for pair in words(line)], 0)
    assert [word for word, _ in words(lines[1])] == ["a\x01b", "c", "d\u200be"]

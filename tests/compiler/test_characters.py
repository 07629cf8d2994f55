"""``translate``, case, codecs, ``unicodedata`` and ``html`` against CPython."""

import html
import random
import string
import sys
import unicodedata
from html.entities import html5

import pytest

from tests.compiler.oracle import catching, check, lambdas
from tests.compiler.strings import texts

pytestmark = pytest.mark.usefixtures("compiled_engine")

EVERYTHING = "".join(chr(c) for c in range(sys.maxunicode + 1) if not 0xD800 <= c < 0xE000)
ASSIGNED = "".join(c for c in EVERYTHING if unicodedata.category(c) not in ("Cn", "Co"))
SOME = ASSIGNED + EVERYTHING[::97]


def strings(seed, number, alphabet, longest=8):
    draw = random.Random(seed)
    return [("".join(draw.choices(alphabet, k=draw.randrange(longest))),) for _ in range(number)]


def runs(text, size=4000):
    return [(text[at : at + size],) for at in range(0, len(text), size)]


def test_translate():
    captured = {
        "made": str.maketrans("aé日", "é😀b", " ;"),
        "written": {97: "xyz" * 99, 0: None, 0x1F600: 65, 32: "", -1: "a", 59: ";"},
        "wrong": {97: 1.5, 98: "c"},
        "string": string,
    }
    expressions = [
        *("s.translate(made)", "s.lower().translate(written)", "s.translate({})"),
        *("s.translate(str.maketrans('', '', string.punctuation))", "s.translate(wrong)"),
        *("s.translate(str.maketrans({'a': 'AA', 'b': None}))", "s.translate('-' * 60)"),
        "s.translate(str.maketrans(string.punctuation, ' ' * len(string.punctuation)))",
        "s.translate({ord(c): None if c < 'a' else t for c in t})",
        "s.encode().translate(bytes.maketrans(b'ab', b'\\xff\\0'), t.encode())",
        "s.encode().translate(None, b' a').swapcase(), s.encode().lower(), s.encode().upper()",
    ]
    check(lambdas("s, t", expressions, **captured), [*texts(21, 200)])


def test_case_is_exact_for_every_character():
    inputs = runs(SOME) + runs("".join(f" {c}Σ a{c}Σ aΣ{c}" for c in ASSIGNED))
    inputs += strings(22, 1500, "ΣΣσςaA .'\u0345ʰßİǆǅﬁŉ1")
    expressions = ["s.title()", "s.capitalize()", "s.swapcase()", "s.casefold()"]
    check(lambdas("s", [*expressions, "string.capwords(s)"], string=string), inputs)


def test_repr_of_text_and_further_tests():
    inputs = runs(SOME) + strings(23, 900, "aA_1'\"\\\n\t\r\0\x1c\x7f\xa0é·ǅ😀 \u200d", 5)
    tests = ", ".join(f"s.encode().is{kind}()" for kind in ("alpha", "alnum", "digit", "space"))
    expressions = ["repr(s)", "ascii(s)", "repr(s.encode())", "s.istitle(), s.isprintable()"]
    expressions += [tests, "s.isidentifier(), s.encode().istitle(), s.encode().islower()"]
    check(lambdas("s", expressions), inputs)


def test_codecs():
    handlers = "strict", "ignore", "replace"
    codecs = [
        f"{name!r}, {errors!r}" for name in ("UTF8", "ascii", "latin-1") for errors in handlers
    ]
    expressions = [f"s.encode({codec}), s.upper().encode({codec})" for codec in codecs]
    expressions += [f"x.decode({codec})" for codec in codecs]
    expressions += ["str(x, encoding='utf-8'), bytes(s, 'utf-8'), ord(x[:1] or b'a')"]
    draw, pool = random.Random(24), b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe1\xed\xf0\xf4\xf5"
    inputs = [(s, bytes(draw.choices(pool, k=draw.randrange(7)))) for s, _ in texts(24, 600)]
    errors = "UnicodeDecodeError", "UnicodeEncodeError"
    check(catching("s, x", expressions, errors), inputs + [(s, s.encode()) for s, _ in inputs[:50]])


def test_unicodedata():
    forms = [f"u.normalize({form!r}, s)" for form in ("NFD", "NFKD", "NFC", "NFKC")]
    properties = ["''.join(map(u.category, s))", "''.join(chr(u.combining(c)) for c in s)"]
    check(lambdas("s", forms[:2] + properties, u=unicodedata), runs(" ".join(SOME)))
    special = [c for c in ASSIGNED if unicodedata.decomposition(c) or unicodedata.combining(c)]
    inputs = [(f"e{c}",) for c in special] + strings(25, 900, special + [*"aeiou가ᄀ"] * 400, 4)
    check(lambdas("s", forms, u=unicodedata), inputs, most_given_up=0.03)
    hard = strings(26, 900, "ae\u0301\u0323\u0334\u0f73\u1100\u1161\u11a8가é\u09c7\u09be\uff9eｶ", 5)
    check(lambdas("s", forms, u=unicodedata), hard, most_given_up=1)


def test_html():
    parts = [
        *"&&&##;;xX019aFé <'\"",
        "amp",
        "&lt",
        "&not",
        "in",
        "&#x",
        "&#",
        "128",
        "d800",
        "fffe",
    ]
    inputs = strings(27, 2000, parts) + runs("".join(f"&{name}a" for name in html5))
    inputs += runs("".join(f"&#{code}" for code in [*range(70_000), 0x10FFFF, 0x110000]), 4001)
    check(lambdas("s", ["html.unescape(s)", "html.escape(s)"], html=html), inputs)

"""The re module, against CPython's."""

import random
import re
from contextlib import suppress

import dask.bag as db
import pytest

import dask_gpumr as mr
from dask_gpumr.compiler import capture, compile_mapper
from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.library import regex_sets, regex_tree
from dask_gpumr.compiler.types import STR
from tests import reference
from tests.compiler.oracle import check, lambdas, run
from tests.compiler.sanitized import sanitized

TEXTS = [
    *("", "ab", "a=1, b=22;c=", "It's a Dog's LIFE\n", "één İki ſ K ٣4 日本語 😀x", "x\nab\n\nb"),
    *("10.0.0.1 - www.example.org", "the the ÉTÉ été", "a\\b", "1" * 30 + " " + "é" * 20),
]
PAIR = re.compile(r"(?P<key>\w+)=(?P<value>\d+)?")


def test_functions_and_methods(compiled_engine):
    expressions = [
        r"re.split(r'\b', s), re.split(r'\W+', s, maxsplit=2), re.split(r'(,)|;', s)",
        r"PAIR.split(s, len(s) % 3 - 1), len(PAIR.findall(s)), sorted(PAIR.findall(s))",
        r"re.findall(r'[a-z]+', s, re.I | re.A), re.findall(r'^ \w # first', s, flags=re.M | re.X)",
        r"[m.span() + m.span('value') + (m.start(1), m.end()) for m in PAIR.finditer(s)]",
        r"(m := PAIR.search(s)) and (m[0], m['key'], m.group(), m.group(2, 'key'), m.groups(0))",
        r"[(m.groupdict()['value'], m.lastindex, m.lastgroup) for m in PAIR.finditer(s)]",
        r"[m.group(len(s) % 5 - 1) for m in PAIR.finditer(s)]",
        r"PAIR.match(s)[3]",
        r"bool(re.fullmatch(r'(?s).*b', s)), re.match('a', s) != None, not re.search('b$', s)",
        r"re.compile(r'\b.').findall(s, 1, 9), bool(re.compile('^b').match(s, pos=1))",
        r"re.findall(re.escape('.'), s), find(s), re.findall(PAIR, s)",
        r"re.sub(r'\d+', '<n>', s), re.subn(r'x*', '-', s), re.sub('(?i)e', '', s, count=1)",
        r"PAIR.sub(r'\2:\g<key>\n\g<0>', s), PAIR.subn(lambda m: m[2], s, 2)",
        r"re.sub(r'\w+', lambda m: re.sub('[aeiou]', '_', m[0][::-1]), s)",
        r"re.sub('b', s[:1], s)",
    ]
    check(lambdas("s", expressions, re=re, PAIR=PAIR, find=PAIR.findall), [(s,) for s in TEXTS])


def test_exceptions_reach_the_users_handlers(compiled_engine):
    def group(text, number):
        try:
            return PAIR.match(text)[number]
        except IndexError:
            return "no such group"
        except TypeError:
            return "no match"

    def attribute(text, number):
        try:
            return PAIR.search(text if number else None).group(1)
        except AttributeError:
            return "no match"
        except TypeError:
            return "no text"

    check([group, attribute], [(text, number) for text in TEXTS for number in (-1, 0, 2, 3)])


ATOMS = [*"aaabbc é.", r"\w", r"\W", r"\s", r"\S", r"\d", "[ab]", "[^a]", "[b-é]", "K", "ab", r"\n"]
ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\Z", "(?<=a)", r"(?<!\w)", "(?<=[aé].)"]
COUNTS = ["*", "*", "+", "+", "?", "?", "{2}", "{1,2}", "{0,3}", "{2,}", "{9,10}"]
LETTERS = [*"aaaabbbc  \n1AéÉ\u212a_", "ab", "日", "😀", "a" * 9]


def random_pattern(rng, depth=3):
    def item():
        roll = rng.random()
        if roll < 0.1:
            return rng.choice(ANCHORS)
        if roll < 0.55 or not depth:
            text = rng.choice(ATOMS) if roll > 0.14 else rf"\{rng.choice('112')}"
        else:
            opening = rng.choice(["(", "(", "(", "(?:", "(?:", "(?>", "(?=", "(?!", "(?i:"])
            text = f"{opening}{random_pattern(rng, depth - 1)})"
        return text + (rng.choice(COUNTS) + rng.choice(["", "", "", "?", "+"])) * rng.randrange(2)

    options = range(rng.choice([1, 1, 1, 2, 2, 3]))
    return "|".join("".join(item() for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))) for _ in options)


def random_patterns(rng, count):
    found = []
    while len(found) < count:
        flags = rng.choice([0, 0, 0, re.I, re.M, re.S, re.A | re.I])
        with suppress(re.error, Refusal):
            pattern = re.compile(random_pattern(rng, rng.randint(1, 3)), flags)
            regex_tree.parse(pattern)
            found += [pattern] * (3 < len(pattern.pattern) < 50)
    return found


def digest(match, groups):
    """All that a match holds as one int, which is far quicker to compile than a tuple."""
    total = match.lastindex or 0
    for group in range(groups + 1):
        total = (total * 10**4 + match.start(group) * 100 + match.end(group)) % 10**14
    return total


def check_random_patterns(seed, count):
    rng = random.Random(seed)
    patterns, expressions = random_patterns(rng, count), []
    for at, pattern in enumerate(patterns):
        method = rng.choice(["finditer", "finditer", "search", "match", "fullmatch"])
        found = f"p{at}.{method}({rng.choice(['s', 's', 's[1:]', 's.lower()', 's.upper()'])})"
        seen = f"digest(m, {pattern.groups})"
        form = (
            f"[{seen} for m in {found}]" if method == "finditer" else f"(m := {found}) and {seen}"
        )
        expressions.append(f"{form}  # {pattern!r}\n")
    inputs = [("".join(rng.choices(LETTERS, k=rng.randrange(9))),) for _ in range(80)]
    names = {f"p{at}": pattern for at, pattern in enumerate(patterns)}
    # lower() gives the Kelvin sign up, and some patterns take exponential time.
    check(lambdas("s", expressions, digest=digest, **names), inputs, most_given_up=0.35)


def test_generated_patterns(compiled_engine):
    check_random_patterns(seed=0, count=16)


def test_generated_patterns_under_sanitizers():
    sanitized(check_random_patterns, 1, 32)


@pytest.mark.parametrize(
    "pattern",
    [r"\w", r"[^\d\s]", r"(?a)\W", "(?i)s", "(?i)[^k]", r"(?i)[Ā-ɏ\d𐐀]", "(?ia)[a-é]", r"(?i)\W"],
)
def test_sets_hold_what_re_matches(pattern):
    codes = [code for code in range(0x20000) if not 0xD800 <= code < 0xE000]
    parsed = regex_sets.parser.parse(pattern)
    bits = f"{regex_sets.members(*parsed[0], parsed.state.flags):0{0x110000}b}"[::-1]
    expected = re.findall(pattern, "".join(map(chr, codes)))
    assert [chr(code) for code in codes if bits[code] == "1"] == expected


def test_every_character(compiled_engine):
    text = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
    lines = [text[at : at + 5000] for at in range(0, len(text), 5000)]

    def runs(line):
        return [(m.span(), 1) for m in re.finditer(r"\d+|\w+|\s+", line)]

    assert run(lines, runs) == ([pair for line in lines for pair in runs(line)], 0)


ORDINARY = [
    r'^(\S+) \S+ \S+ \[(.*?)\] "(\S+) (\S+) \S+" (\d{3}) (\S+) "(.*?)" "(.*?)"',
    r"\w+(?:'\w+)*",
    r'"(?:[^"\\]|\\.)*"',
    r"\b(?:\d{1,3}\.){3}\d{1,3}\b",
    r"[\w.]+@\w+\.com",
    r".*error",
    r"(?i)(?:GET|POST|PUT) (\S+)",
]


def test_ordinary_patterns_need_no_arena_and_take_long_lines(compiled_engine):
    patterns = tuple(map(re.compile, ORDINARY))

    def counts(line):
        for number, pattern in enumerate(patterns):
            yield number, len(pattern.findall(line))

    assert not compile_mapper(capture(counts), STR).has_arena
    lines = ["a" * 10**6 + "@b.com error", '"' + "it's \\\" 1.2.3.4 get / " * 10**4 + 'error"']
    assert run(lines, counts) == ([pair for line in lines for pair in counts(line)], 0)


def test_a_long_list_of_words(compiled_engine):
    rng = random.Random(0)
    words = ["".join(rng.choices("abské", k=rng.randint(1, 9))) for _ in range(40)]
    patterns = tuple(re.compile(rf"\b(?:{'|'.join(words)})\b", flags) for flags in (0, re.I))
    lines = [" ".join(rng.choices(words, k=9)).title()[1:] for _ in range(20)]

    def found(line):
        return [(w, 1) for w in patterns[0].findall(line.lower()) + patterns[1].findall(line)]

    assert run(lines, found) == ([pair for line in lines for pair in found(line)], 0)


def test_a_spent_budget_gives_the_record_up(compiled_engine):
    lines = ["aab", "a" * 21, "ab" * 5000 + "c"]
    pairs, replayed = run(lines, lambda s: (bool(re.match(r"(?:a+b?)+[bc]$", s)), 1))
    assert (pairs, replayed) == ([(True, 1), (False, 1), (True, 1)], 1)


@pytest.mark.parametrize(
    ("expression", "is_word_wise"),
    [
        (r"[(w, 1) for w in re.findall(r'\b(?<!#)[\w-]+', s.lower())]", True),
        (r"[(w, 1) for w in re.findall(r'\w*', s)]", False),
        (r"[(w, 1) for w in re.findall(r'^\w+', s)]", False),
        (r"[(w, 1) for w in re.findall(r'\w+(?!\s)', s)]", False),
        (r"[(w, 1) for w in re.findall(r'(?a)\S+', s)]", False),
        (r"[(w, 1) for w in re.split(r'\w+', s)]", False),
        (r"[(w, 1) for w in re.compile(r'\w+').findall(s, 1)]", False),
        (r"[(m.start(), 1) for m in re.finditer(r'\w+', s)]", False),
    ],
)
def test_which_patterns_may_be_given_pieces_of_lines(expression, is_word_wise):
    (mapper,) = lambdas("s", [expression], re=re)
    assert compile_mapper(capture(mapper), STR).is_word_wise == is_word_wise


def test_words_of_a_file(engine, tmp_path):
    lines = [text.replace("\n", " ") + "\n" for text in TEXTS] * 9
    (tmp_path / "text").write_text("".join(lines), encoding="utf-8")

    def words(line):
        return [(word, 1) for word in re.findall(r"\b[\w']+", line.lower())]

    reference.check(db.read_text(str(tmp_path / "text")), lines, words, strict=True)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("re.match(s, s)", "must not depend on the record"),
        ("re.match('(', s)", "the pattern is not valid"),
        ("re.match(r'\\d' * 2000, s)", "the pattern is too large"),
        ("re.match(b'a', s)", "a bytes pattern"),
        ("re.match('(a)?(?(1)b)', s)", "a conditional"),
        ("re.match('(?!(a))', s)", "a capturing group in a negative lookahead"),
        (r"re.search(r'(?a:\W)', s)", "flag the whole pattern"),
        (r"re.sub('a', r'\1', s)", "the replacement is not valid"),
    ],
)
def test_refusals(expression, reason):
    (mapper,) = lambdas("s", [f"bool({expression}), 1"], re=re)
    with pytest.raises(mr.NotCompilable, match=reason):
        compile_mapper(capture(mapper), STR)

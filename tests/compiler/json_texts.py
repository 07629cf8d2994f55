"""Seeded JSON texts: spelled in every way that is allowed, and then broken."""

import json

_ATOMS = """null true false NaN Infinity -Infinity 0 -0 7 -12 12345678 123456789 1234567890123456
    9223372036854775807 -9223372036854775808 0.0 -0.0 0.1 2.5 -1.5e3 1E+2 1e-7 0e0
    123456789.123456789 3.141592653589793"""
_ESCAPES = r"\" \\ \/ \b \f \n \r \t \u0061 \u00e9 \u00E9 \u0000 \u20ac \ud83d\ude00 \\u0061"
_MISSES = r"""01 -01 - -- +1 1. .5 1.e1 1e 1e+ 1.5.2 0x10 1_0 -NaN nan inf -Inf Infinit Infinityy
    nul nulll True tru fals -true -null " "a "\" "\x" "\u12" "\u12g4" "\U0041" "\ud800\u12" 'a' "a"b
    [ ] { } [,] [1,] [,1] [1,,2] [1:2] [} {] [[] []] {,} {"a"} {"a":} {"a",1} {"a":1,} {a:1}
    {1:1} {"a":1"b":2} {"a"::1} {"a":1}} {}{} [1]x 1,2 ["a":1] ３"""
ATOMS = _ATOMS.split()
PIECES = [*"aAbk 1,:[]{}/é€😀\x7f", "created_", *_ESCAPES.split()]
NEAR_MISSES = [
    *_MISSES.split(),
    *["", " ", "\n", "1 2", "[1 2]", "- 1", "\ufeff{}", "\ufeff", '"\t"', '"\n"', '"\0"', '"\x1f"'],
    *["1\0", "\0", "\x0c1", "1\x0b", "\xa01", "[1,\x1f2]", '"\\', '"\\u00\x101"', '"\\\0"'],
]
_STRAYS = '"\\,:[]{} \t\0\x1f-+.0e1Eué'


def _string(rng):
    return f'"{"".join(rng.choices(PIECES, k=rng.choice([0, 1, 1, 2, 3, 9])))}"'


def document(rng, depth=3):
    """Its dicts repeat no key."""

    def spaced(text):
        before, after = rng.choices(["", " ", "  ", "\t\r\n"], [20, 8, 1, 1], k=2)
        return before + text + after

    kind = rng.randrange(6 if depth else 2)
    if kind < 2:
        return spaced(_string(rng) if kind else rng.choice(ATOMS))
    items = [document(rng, depth - 1) for _ in range(rng.choice([0, 1, 2, 3, 5]))]
    if kind < 4:
        return spaced(f"[{','.join(items) or spaced('')}]")
    keys = {json.loads(key): key for key in (_string(rng) for _ in items)}.values()
    pairs = (f"{spaced(key)}:{item}" for key, item in zip(keys, items, strict=False))
    return spaced(f"{{{','.join(pairs) or spaced('')}}}")


def damaged(rng, text):
    at, stray = rng.randrange(len(text)), rng.choice(_STRAYS)
    head, tail = text[:at], text[at:]
    return rng.choice([head, head + tail[1:], head + stray + tail, head + stray + tail[1:]])

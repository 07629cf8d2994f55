"""``int(text)`` and ``float(text)`` on dirty text, and all the C++ for text under sanitizers."""

import random
import sys

from tests.compiler import test_building, test_formatting
from tests.compiler.oracle import catching, check, lambdas
from tests.compiler.sanitized import sanitized
from tests.compiler.strings import texts, with_bounds

PARSERS = ["int(s)", "int(s, 16)", "int(s, 2)", "int(s, 8)", "float(s)"]
PARSERS += ["int(s.encode())", "float(s.encode())"]


def dirty_numbers(seed, number):
    """Numbers with a few characters changed, added or cut off."""
    draw = random.Random(seed)
    valid = "1", "-10", " 1_0 ", "0x_1f", "0B11", "0o17", "1_1.0_1e+0_1", ".5", "inf", "-nan", "N/A"
    junk = [*"0011__..eE+- \n\0\x1c\x1fxbof,$", "é", "€", "日本", "нет", "—", "", ""]
    for _ in range(number):
        text = draw.choice(valid)
        for _ in range(draw.randrange(3)):
            at = draw.randrange(len(text) + 1)
            text = text[:at] + draw.choice(junk) + text[at + draw.choice([0, 0, 1, 99]) :]
        yield (text,)


def test_what_is_no_number_raises_in_compiled_code(compiled_engine):
    check(catching("s", PARSERS), [*dirty_numbers(1, 3000)], most_given_up=0.002)


def test_digits_and_spaces_beyond_ascii_are_never_taken_for_errors(compiled_engine):
    characters = map(chr, range(128, sys.maxunicode + 1))
    inputs = [(f"1{c}",) for c in characters if c.isdecimal() or c.isspace()]
    check(catching("s", ["int(s)", "float(s)", "int('f' + s, 16)"]), inputs, most_given_up=1)


def fuzz(seed, number):
    numbers = [
        *dirty_numbers(seed, number),
        *((repr(x),) for x in test_formatting.any_floats(seed, number)),
    ]
    check(catching("s", PARSERS), numbers, most_given_up=1)

    specs = test_formatting.specs(seed, 24, 0.0, ["", *"fFeEgG%"])
    floats = test_formatting.everyday_floats(seed, number) + test_formatting.any_floats(
        seed, number
    )
    functions = test_formatting.formatting([*specs, "", "#", ".400f", "#.400g"], each=1)
    check(functions, [(x,) for x in floats[::7]], most_given_up=1)

    expressions = [
        *test_building.SHARED,
        *("s.title(), s.swapcase(), s.splitlines(), ascii(s), s.translate(table)",),
        "s.encode()[i:j].decode(errors='replace'), s.encode('ascii', 'replace')",
        "f'{i << 59:#_b} {j << 58:030,} {i:+#o}', '%.70d' % i, grown(s, t, i, j)",
    ]
    captured = {"table": {97: "é" * 3, 59: None}, "grown": test_building.grown}
    check(
        lambdas("s, t, i, j", expressions, **captured),
        with_bounds(texts(seed, number)),
        most_given_up=0.2,
    )


def test_under_sanitizers():
    sanitized(fuzz, 1, 200)

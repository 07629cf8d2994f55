"""Seeded strings to try functions on."""

import random
import re

ALPHABETS = ["ab ", "aAzZ@[`{;, \t\n\0", "aÉé;  日😀\xa0\u2003\u3000あ\x1c\x85©", "ab;", "Жж𐐀Ｑ a"]


def texts(seed, number, longest=24):
    draw = random.Random(seed)
    for _ in range(number):
        alphabet = draw.choice(ALPHABETS)
        yield tuple(
            "".join(draw.choices(alphabet, k=draw.randrange(size + 1))) for size in (longest, 2)
        )


def with_bounds(pairs):
    draw = random.Random(0)
    return [(*pair, draw.randrange(-12, 13), draw.randrange(-12, 30)) for pair in pairs]


def mutated(draw, text, noise):
    for _ in range(draw.choice([0, 1, 1, 1, 2, 3])):
        at, kind = draw.randrange(len(text) + 1), draw.randrange(8)
        if kind < 5:
            text = text[:at] + draw.choice(noise) * (kind > 0) + text[at + (kind < 4) :]
        else:
            text = [text[:at], text.swapcase(), re.sub(r"\b0", draw.choice(["", " "]), text)][
                kind - 5
            ]
    return text

"""Random programs against CPython."""

import random

import pytest

from tests.compiler.oracle import check, define

pytestmark = pytest.mark.usefixtures("compiled_engine")

VARIABLES = {"int": "ijk", "float": "xy", "str": "st", "mixed": "mn", "list": "uv"}
#: For each kind of expression, its forms. A field names the kind that fills it.
FORMS = {
    "int": [
        *("({int} + {int})", "({int} - {int})", "({int} * {int} % 97)", "({int} // {int})"),
        *("({int} ^ {int})", "len({str})", "len({words})", "{str}.find({str})", "int({float})"),
        *("({int} if {test} else {int})", "min({int}, {int})", "({int} or {int})", "(k := {int})"),
        *("sum(len(s) + {pure} for s in {words})", "clamp({int}, high={int})", "round({float})"),
        *("len({list})", "{list}[{int}]", "{list}.count({int})", "d[{str}]", "d.get({str}, {int})"),
        *("sum({list})", "d.pop({str}, 0)", "{list}.pop()", "len(set({words}))", "int({str})"),
    ],
    "list": [
        *(
            "sorted({list})",
            "{list}[{int}:]",
            "({list} + {list})",
            "[{int}, {int}]",
            "[*d.values()]",
        ),
        *("[z + {pure} for z in {list}]", "({list} if {test} else {list})", "({list} or {list})"),
        *("[len(w) for w in {words}]", "grown({list}, {int})", "{list}[::-1]"),
    ],
    "float": [
        *("({float} + {int})", "({float} * 0.3 - {float})", "({int} / 7)", "({float} % 2.5)"),
        *("max({float}, {float})", "({float} if {test} else {float})", "abs({float})"),
    ],
    "mixed": [
        *("({mixed} + {mixed})", "({mixed} * {int})", "max({mixed}, {int})", "({mixed} // 2)"),
        *("({mixed} if {test} else {float})", "({mixed} or 0.5)", "sum(({mixed}, {mixed}))"),
        "(half({int}) or {mixed})",
    ],
    "str": [
        *("{str}.strip()", "{str}.lower()", "{str}[{int} % 3:]", "{str}[:{int}]", "{words}[0]"),
        *("({str} or {str})", "({str} if {test} else {str})", "max({words}, default={str})"),
    ],
    "words": [
        *(
            "s.split()",
            "{str}.split(',')",
            "t.split(' ', {int})",
            "[t[{pure} % 2:] for t in s.split()]",
        ),
        *("[w for w in t.split() if len(w) != {pure}]", "list(pieces(s, {pure}))"),
    ],
    "test": [
        *("{int} < {int}", "{float} >= {int}", "{str} == {str}", "{str} in {str}", "{int} % 2"),
        *("({test} and {test})", "({test} or {test})", "(not {test})", "{int} <= {int} < {float}"),
        *("({int}, {str}) < ({int}, {str})", "any(len(w) > {pure} for w in s.split())"),
        *("{mixed} < {mixed}", "half({int}) is None", "{int} in {list}", "{str} in d", "{list}"),
        "{list} < {list}",
    ],
    "pure": ["i", "j", "(i - j)", "(6 // j)", "2"],
}
LEAVES = {
    "int": [*"ijkij", "1", "3", "-2"],
    "float": [*"xy", "0.5"],
    "mixed": [*"mnmnix", "0"],
    "str": [*"stst", "'a'", "'É b'"],
    "list": [*"uvuv", "[]", "[i]"],
    "words": ["s.split()", "t.split('a')"],
    "test": ["i", "s", "j > 2"],
    "pure": FORMS["pure"],
}
CHANGES = [
    *("{list}.append({int})", "{list}[{int}] = {int}", "u += {list}[:3]", "{list}.sort()"),
    *("d[{str}] = {int}", "d[{str}] += 1", "del d[{str}]", "u, v = v, u", "{list}.reverse()"),
]
CAUGHT = ["ZeroDivisionError", "IndexError", "KeyError", "ValueError", "LookupError", "Exception"]
HELPERS = """
def clamp(n, low=-5, high=5):
    if n < low:
        return low
    return high if n > high else n

def half(n):
    if n % 3:
        return n / 2 if n % 2 else n // 2

def grown(items, item):
    items.append(item)
    return items

def pieces(text, size):
    while text:
        yield text[:size % 4 + 1]
        text = text[size % 4 + 1:]

def digest(results):
    whole, real, most = 0, 0, ""
    for i, x, s in results:
        whole, real, most = (whole * 31 + i + len(s)) % 1_000_003, x - real, max(s, most[1:])
        whole += x * 0 + 2**53 + 1 > 2**53  # Only if x is an int.
    return whole, real, most
"""


class Writer:
    def __init__(self, seed):
        self.draw = random.Random(seed)

    def expression(self, kind, depth=2):
        writer = self

        class Fields(dict):
            def __missing__(self, field):
                return writer.expression(field, depth - 1)

        forms = FORMS if depth and self.draw.random() < 0.8 else LEAVES
        return self.draw.choice(forms[kind]).format_map(Fields())

    def block(self, depth, in_loop):
        for _ in range(self.draw.randint(1, 3)):
            yield from (f"    {line}" for line in self.statement(depth, in_loop))

    def statement(self, depth, in_loop):
        draw, expression = self.draw, self.expression
        simple = ["assign", "assign", "swap", "yield", "exit", "change", "change"]
        form = draw.choice(simple + ["if", "for", "while", "kept", "try"] * 2 * bool(depth))
        if form == "assign":
            kind = draw.choice(list(VARIABLES))
            yield f"{draw.choice(VARIABLES[kind])} = {expression(kind)}"
        elif form == "swap":
            yield draw.choice(["i, j, k = j, k, i", "s, t = t, s", "x, y = y, x + 1", "j += 1"])
        elif form == "change":
            yield draw.choice(CHANGES).format(
                **{kind: expression(kind, 1) for kind in ("int", "str", "list")}
            )
        elif form == "try":
            yield "try:"
            yield from self.block(depth - 1, in_loop)
            for caught in draw.sample(CAUGHT, draw.randint(1, 2)):
                yield f"except {caught}:"
                yield from self.block(0, in_loop)
        elif form == "yield":
            real = expression(draw.choice(["float", "mixed"]))
            yield f"yield {expression('int')}, {real}, {expression('str')}"
        elif form == "exit":
            yield f"if {expression('test')}:"
            yield f"    {draw.choice(['break', 'continue'] * in_loop + ['return'])}"
        elif form == "kept":
            name = f"kept{depth}"
            yield f"{name} = {expression('words')}"
            yield from self.statement(depth - 1, in_loop)
            yield f"for t in {name}:"
            yield from self.block(depth - 1, True)
        else:
            yield from self.header(form, depth)
            yield from self.block(depth - 1, in_loop or form != "if")
            if draw.random() < 0.4:
                yield "else:"
                yield from self.block(depth - 1, in_loop)

    def header(self, form, depth):
        expression = self.expression
        if form == "if":
            yield f"if {expression('test')}:"
        elif form == "while":
            yield f"fuel{depth} = 4"
            yield f"while (fuel{depth} := fuel{depth} - 1) and {expression('test')}:"
        else:
            loops = [
                f"i in range({expression('int')} % 5)",
                f"j, t in enumerate({expression('words')})",
                f"s, i in zip(pieces(t, j), range({expression('int')}))",
                f"k in {expression('list')}[:4]",
                "t, k in list(d.items())",
                "t in (w[i % 2:] for w in s.split() if len(w) != j)",
            ]
            yield f"for {self.draw.choice(loops)}:"

    def program(self, name):
        while True:
            body = "\n".join(self.block(2, False))
            source = f"def {name}(i, j, k, x, y, s, t, m=0, n=0.5):\n"
            source += f"    u, v, d = [i, j], [len(c) for c in s], {{s: k, 'a': 1}}\n{body}\n"
            source += "    yield sum(u) + len(v), sum(v), min(d, default='')\n"
            source += "    yield i + j + k, x - y, s\n    yield i, m - n, t\n"
            try:
                compile(source, "", "exec")
            except SyntaxError:  # A walrus cannot stand everywhere.
                continue
            return source


def check_programs(seed, number):
    writer = Writer(seed)
    source = HELPERS + "".join(writer.program(f"program{n}") for n in range(number))
    source += "".join(f"run{n} = lambda *a: digest(program{n}(*a))\n" for n in range(number))
    print(source)
    module, draw = define(source), writer.draw

    def text():
        return "".join(draw.choices("aabÉé  ,", k=draw.randrange(12)))

    inputs = [
        (*draw.choices(range(-3, 9), k=3), draw.uniform(-9, 9), draw.random(), text(), text())
        for _ in range(40)
    ]
    check([module[f"run{n}"] for n in range(number)], inputs)


@pytest.mark.parametrize("seed", range(8))
def test_generated_programs(seed):
    check_programs(seed, 3)

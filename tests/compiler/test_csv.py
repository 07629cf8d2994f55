"""csv.reader and csv.DictReader against CPython."""

import csv
import io
import json
import random

import pytest

import dask_gpumr as mr
from tests.compiler.oracle import check, lambdas, run
from tests.compiler.sanitized import sanitized

pytestmark = pytest.mark.usefixtures("compiled_engine")

DIALECTS = [
    "",
    "'excel-tab'",
    "dialect=csv.unix_dialect, skipinitialspace=True",
    "delimiter=' ', skipinitialspace=True",
    "delimiter=';', quotechar=\"'\", doublequote=False",
    "escapechar='\\\\'",
    "escapechar='\\\\', doublequote=False, skipinitialspace=True",
    "quoting=csv.QUOTE_NONE, escapechar='\\\\'",
    "quotechar=None",
    "strict=True",
]
ALPHABETS = ['a,"', 'ab,,"" \\', "a;' ", 'aÉ日\0,"\t', 'a,"\r\n', "abcdefgh,\t "]


def lines(seed, number):
    """Noise, and what a writer makes of it."""
    draw = random.Random(seed)
    for _ in range(number):
        alphabet, ending = draw.choice(ALPHABETS), draw.choice(["", "\n", "\r\n"])
        fields = ["".join(draw.choices(alphabet, k=draw.randrange(9))) for _ in range(5)]
        fields = fields[: draw.randrange(6)]
        if draw.random() < 0.5:
            yield "".join(fields) + ending
            continue
        quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text := io.StringIO(), quoting=quoting).writerow(fields)
        line = text.getvalue().removesuffix("\r\n")
        yield line[: draw.choice([None, None, draw.randrange(40)])] + ending


def guarded(function):
    """The oracle knows the built-in exceptions."""
    try:
        return function()
    except (csv.Error, StopIteration):
        raise ValueError from None


def functions(expressions):
    expressions = [f"guarded(lambda: ({expression}))" for expression in expressions]
    return lambdas("s", expressions, csv=csv, io=io, guarded=guarded, NAMES=[*"abca"])


def check_dialects(number):
    def is_unusual(line):  # It may escape a line end.
        return "\\" in line.rstrip("\r\n")[-1:]

    expressions = [f"next(csv.reader([s], {dialect}))" for dialect in DIALECTS]
    expressions += ["next(csv.reader([s.lower()], delimiter='a'))"]
    check(functions(expressions), [(s,) for s in lines(1, number)], gives_up=is_unusual)


def test_dialects():
    check_dialects(3000)


def test_dialects_under_sanitizers():
    sanitized(check_dialects, 300)


def changed(row):
    row.append("more")
    return row


def test_ways_to_read_a_row():
    expressions = [
        "list(csv.reader([s]))[0], [len(row) for row in csv.reader((s,))]",
        "next(csv.reader([s]))[1], next(csv.reader([s]))[-1], next(csv.reader([s]))[1:3]",
        "[b + a for a, b in csv.reader([s])], dict(zip(NAMES, next(csv.reader([s]), []))).get('b')",
    ]
    rows = [(s,) for s in lines(2, 1000)]
    check(
        [*functions(expressions), lambda s: guarded(lambda: changed(next(csv.reader([s]))))], rows
    )


def test_several_lines():
    def may_be_open(text):
        return '"' in text

    expressions = ["list(csv.reader(io.StringIO(s)))", "list(csv.reader(s.splitlines()))"]
    expressions += ["next(csv.reader(io.StringIO(s)))", "list(io.StringIO(s))"]
    rows = [(s,) for s in lines(3, 1000)]
    check(functions(expressions), rows, gives_up=may_be_open)
    check(functions(expressions), [('a,"b,""c"""\r\n\n"d"',)])


def test_dict_reader():
    expressions = [
        "[list(row.items()) for row in csv.DictReader([s], fieldnames=NAMES)]",
        "next(csv.DictReader([s], ('x', 'y', 'z', 'w'), restval='?', dialect='excel'))['y']",
    ]
    rows = [(s,) for s in lines(4, 1000) if not {*"\r\n"} & {*s.rstrip("\r\n")}]
    short = [(s,) for (s,) in rows if len(next(csv.reader([s]))) <= 4]
    check(functions(expressions), short)
    pairs, replayed = run(
        ["1,2", "1,2,3"], lambda s: (s, len(next(csv.DictReader([s], ["a", "b"]))))
    )
    assert (pairs, replayed) == ([("1,2", 2), ("1,2,3", 3)], 1)


def test_a_line_within_json():
    def mapper(line):
        for row in csv.reader([json.loads(line)["row"]]):
            yield row[0], row[1]

    assert run([json.dumps({"row": 'a,"b,c"'})], mapper) == ([("a", "b,c")], 0)


def test_the_limit_on_a_field():
    with pytest.raises(csv.Error, match="field limit"):
        run(["a" * (csv.field_size_limit() + 1)], lambda s: (0, len(next(csv.reader([s])))))


@pytest.mark.parametrize(
    ("reader", "message"),
    [
        ("csv.reader([s], quoting=csv.QUOTE_NONNUMERIC)", "quoting"),
        ("csv.reader([s], delimiter='§')", "ASCII"),
        ("csv.reader([s], delimiter=s[0])", "depend on the record"),
        ("csv.DictReader([s])", "fieldnames"),
    ],
)
def test_refusals(reader, message):
    (mapper,) = lambdas("s", [f"0, len(next({reader}))"], csv=csv)
    with pytest.raises(mr.NotCompilable, match=message):
        run(["a"], mapper)

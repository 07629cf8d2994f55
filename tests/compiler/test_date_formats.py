"""strptime, fromisoformat, strftime and isoformat against CPython."""

import random
import re
from datetime import datetime, timedelta, timezone

import pytest

import dask_gpumr as mr
from tests.compiler.oracle import check, run
from tests.compiler.sanitized import sanitized
from tests.compiler.strings import mutated
from tests.compiler.test_dates import functions, moments

pytestmark = [
    pytest.mark.usefixtures("compiled_engine"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]

#: Those that never need a second try at a field.
SEPARATED = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%d/%b/%Y:%H:%M:%S %z",
    "%m/%d/%y %I:%M %p",
    "%A, %B %d,%Y  %H:%M:%S.%f",
    "%b %d %I (%a) [%w.%u] 100%%",
    "%Y%j,%H",
]
OTHERS = ["%Y%m%d%H%M%S", "%y%m%d%f0", "%Y年%m月%d日", "%a, %d %b %Y %H:%M:%S %Z", "%Y %z%H"]
NOISE = [*"0123456789" * 2, *" \t\x1c:-+.,/TZzW\0", "  ", "00", "60", "24", "٣", "ſ", "\xa0", "日"]


def aware_moments(draw, number):
    for moment in moments(draw, number, first=366_000):
        minutes = draw.choice([0, 60, -330, draw.randrange(-1439, 1440)])
        yield moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))


def check_strptime(forms, number, clean=False, **allowances):
    draw = random.Random(number)
    texts = [
        (at, moment.strftime(form.replace("%Z", "GMT")))
        for at, form in enumerate(forms)
        for moment in aware_moments(draw, number)
    ]
    read = "".join(f"datetime.strptime(s, {x!r}) if n == {at} else " for at, x in enumerate(forms))
    rows = texts * clean + [(at, mutated(draw, text, NOISE)) for at, text in texts]
    gives_up = allowances.pop("gives_up", None)
    check(
        functions("n, s", [f"attempt(lambda: shown({read} datetime.min))"]),
        rows,
        gives_up=gives_up(set(texts)),
        **allowances,
    )


def check_parsers(number):
    """Only digits of other scripts, seconds in an offset and the like are given up."""
    has_seconds = re.compile(r"[Z+-].*\d\d:?\d\d:?\d\d|Z:?\d\d").search
    check_strptime(
        SEPARATED,
        number,
        gives_up=lambda _: lambda n, s: not s.isascii() or (n == 1 and has_seconds(s)),
    )
    check_strptime(
        OTHERS,
        number,
        True,
        gives_up=lambda clean: lambda *row: row not in clean or row[0] in (1, 4),
    )

    draw, clean = random.Random(number), set()
    for moment in aware_moments(draw, 4 * number):
        moment = draw.choice([moment, moment.replace(tzinfo=None)])
        spec = draw.choice(["auto", "hours", "minutes", "milliseconds"])
        text = moment.isoformat(draw.choice("T "), spec)
        variants = text.replace("+00:00", "Z"), re.sub(r"(\.\d+)", r"\g<1>789", text), text[:10]
        clean.add(draw.choice([text, *variants]))
    texts = [
        *sorted(clean),
        *(mutated(draw, text, NOISE) for text in sorted(clean) for _ in range(3)),
    ]
    texts += [mutated(draw, text.replace("-", "", 2), NOISE) for text in sorted(clean)]
    clean |= {"", "null", "N/A", "2020/01/01", "01-02-2020", "2020-02-30", "2020-1-1"}
    expressions = [
        "attempt(lambda: shown(datetime.fromisoformat(s)))",
        "attempt(lambda: shown(datetime.fromisoformat(s.upper())))",
        "attempt(lambda: date.fromisoformat(s).toordinal())",
    ]
    rows = [(text,) for text in (*texts, *sorted(clean))]
    check(functions("s", expressions), rows, gives_up=lambda s: s not in clean)


def test_parsers():
    check_parsers(400)


def test_parsers_under_sanitizers():
    sanitized(check_parsers, 40)


def test_writing():
    draw = random.Random(0)
    rows = [(s, draw.choice([0, 1, -3, 330, -1437])) for s in moments(draw, 400)]
    forms = [
        "%Y-%m-%d %H:%M:%S.%f%z|%Z",
        "%a %A %b %B %I%p %j %y, é and a long run of letters %%d",
        "%G-W%V-%u %U %W %w %F %T %D %R %e %-d/%-m %_H %x %X",
        "",
    ]
    expressions = [f"zoned(s, i).strftime({form!r})" for form in forms]
    expressions += [
        f"s.date().strftime({forms[0]!r})",
        "f'{s:%Y-%m} {zoned(s, i)} {s.date()}', str(s), '%s' % s.date(), '{:%H}'.format(s)",
        "s.replace(tzinfo=timezone(timedelta(seconds=i))).strftime('%z %Z')",
    ]
    check(functions("s, i", expressions), rows, gives_up=lambda s, _: s.year <= 1000)
    specs = "hours", "minutes", "seconds", "milliseconds", "microseconds"
    expressions = [f"zoned(s, i).isoformat('é', {spec!r})" for spec in specs]
    expressions += ["zoned(s, i).isoformat(), s.date().isoformat(), s.isoformat(sep='%')"]
    check(functions("s, i", expressions), rows)


def test_the_name_of_a_zone_is_left_to_cpython():
    expression = "datetime.strptime(s, '%Y %z %Z').strftime('%Z')"
    check(functions("s", [expression]), [("2020 +0000 GMT",)], most_given_up=1)


@pytest.mark.parametrize(
    ("form", "message"),
    [("'%Y %U %w'", "'%U' is not supported"), ("'%Y %y'", "twice"), ("s", "depend on the record")],
)
def test_refused_formats(form, message):
    (mapper,) = functions("s", [f"datetime.strptime(s, {form}), 1"])
    with pytest.raises(mr.NotCompilable, match=message):
        run([str(datetime.min)], mapper)

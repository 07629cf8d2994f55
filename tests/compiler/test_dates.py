"""Dates, datetimes and timedeltas against CPython."""

import operator
import random
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

import pytest

import dask_gpumr as mr
from dask_gpumr.compiler import capture, compile_mapper
from dask_gpumr.compiler.types import INT
from tests.compiler.oracle import check, lambdas, run

pytestmark = [
    pytest.mark.usefixtures("compiled_engine"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]

INDIA = timezone(timedelta(hours=5, minutes=30), "IST")
WEST = timezone(-timedelta(hours=7))
LAST_DAY = date.max.toordinal()


def attempt(function):
    try:
        return function()
    except ValueError:
        return "ValueError"
    except TypeError:
        return "TypeError"
    except ZeroDivisionError:
        return "ZeroDivisionError"


def ticks(duration):
    return duration // timedelta(microseconds=1)


def shown(moment):
    offset = moment.utcoffset()
    return ticks(moment.replace(tzinfo=None) - datetime.min), offset is not None and ticks(offset)


def zoned(moment, minutes):
    return moment.replace(tzinfo=None if minutes % 3 else timezone(timedelta(minutes=minutes)))


def functions(parameters, expressions, **more):
    names = date, datetime, timedelta, timezone, attempt, ticks, shown, zoned
    zones = {"UTC": UTC, "INDIA": INDIA, "WEST": WEST}
    return lambdas(parameters, expressions, **{x.__name__: x for x in names}, **zones, **more)


def moments(draw, number, first=400, last=LAST_DAY - 400):
    for _ in range(number):
        day = draw.randrange(*draw.choice([(first, last), (730_000, 731_000)]))
        if draw.random() < 0.3:  # Near the turn of a year.
            day = date.fromordinal(day).replace(month=1, day=1).toordinal() + draw.randrange(-7, 7)
        time = draw.randrange(86400) * 10**6 + draw.choice([0, draw.randrange(10**6)])
        yield datetime.fromordinal(day) + timedelta(microseconds=time)


def test_every_day_of_four_centuries_and_of_both_ends():
    def calendar(start):
        total = 0
        for ordinal in range(start, min(start + 500, LAST_DAY + 1)):
            day = date.fromordinal(ordinal)
            again = date(day.year, day.month, day.day).toordinal()
            for part in day.year, day.month, day.day, day.weekday(), again, *day.isocalendar():
                total = (31 * total + part) % 1_000_000_007
        return total

    check([calendar], [(start,) for start in (1, *range(620_000, 767_000, 500), LAST_DAY - 400)])


def test_constructors():
    draw = random.Random(0)
    limits = (0, 1, 1900, 2000, 2024, 9999, 10000), range(14), range(27, 33), (-1, 0, 12, 23, 24)
    expressions = [
        "attempt(lambda: date(y, m, d).toordinal())",
        "attempt(lambda: shown(datetime(y, m, d, h, h + 36, second=d + 30, tzinfo=WEST)))",
        "attempt(lambda: shown(datetime(2020, 1, 1, microsecond=y * 100 - h)))",
        "attempt(lambda: date(2020, 2, 29).replace(y, day=d).toordinal())",
        "attempt(lambda: shown(datetime(2020, 1, 31, tzinfo=UTC).replace(month=m, hour=h)))",
        "attempt(lambda: date(*map(int, f'{y}-{m}-{d}'.split('-'))).toordinal())",
        "attempt(lambda: shown(datetime.fromordinal(y * 366 + h)))",
    ]
    check(functions("y, m, d, h", expressions), [(*map(draw.choice, limits),) for _ in range(600)])


def test_fields_arithmetic_and_comparison():
    draw = random.Random(1)
    rows = [
        (s, draw.choice([s, t, s + timedelta(minutes=3)]), draw.choice([0, 1, 3, -300, 1437]), k)
        for s, t in zip(moments(draw, 300), moments(draw, 300), strict=True)
        for k in [draw.choice([0, 1, 3, 6])]
    ]
    expressions = [
        "s.year, s.month, s.day, s.hour, s.minute, s.second, s.microsecond, s.isoweekday()",
        "s.isocalendar().week, s.date().toordinal(), bool(s), zoned(s, i).tzinfo is None",
        "tuple(zoned(s, i).timetuple()), s.date().timetuple().tm_yday",
        "ticks(s - t), (s.date() - t.date()).days, shown(timedelta(hours=i) + zoned(s, k))",
        "[(s.date() + d).day + 99 * (s.date() - d).day for d in [timedelta(hours=i)]]",
        "attempt(lambda: ticks(zoned(s, i) - zoned(t, k)))",
        "attempt(lambda: zoned(s, i) < zoned(t, k)), zoned(s, i) == zoned(t, k), s >= t, s != t",
        "s.date() <= t.date(), s.date() == s, s == 1, s != None",
        "len({zoned(s, i), zoned(t, k)}), shown(max(s, t)), shown(sorted([s, t])[0])",
        "zoned(s, i).tzinfo == UTC, zoned(s, 3 * i).timestamp()",
        "shown(zoned(s, 3 * i).astimezone(INDIA)), shown(s - timedelta(weeks=k))",
    ]
    check(functions("s, t, i, k", expressions), rows)


def test_the_ends_of_the_calendar():
    def moved(moment, days):
        try:
            return (moment + timedelta(days)).year
        except OverflowError:
            return None

    rows = [(end, days) for end in (datetime.min, datetime.max) for days in (-1, 0, 1, 10**7)]
    check([moved, lambda moment, days: moved(moment.date(), -days)], rows)
    expressions = ["shown(s.replace(tzinfo=WEST).astimezone(INDIA))"]
    expressions += ["shown(s.replace(tzinfo=INDIA).astimezone(INDIA))"]
    check(functions("s, days", expressions), rows, gives_up=lambda s, _: s.year == 1)


def test_timestamps():
    draw = random.Random(2)
    numbers = [draw.uniform(-1, 1) * 10 ** draw.randrange(-6, 13) for _ in range(400)]
    numbers += [n / 128 for n in range(-9, 9)] + [-5e-7, 0.9999995, 1e300, float("nan")]
    expressions = [
        "shown(datetime.fromtimestamp(x, UTC))",
        "shown(datetime.fromtimestamp(int(x), tz=WEST))",
        "shown(datetime.utcfromtimestamp(x))",
    ]
    check(functions("x", expressions), [(x,) for x in numbers])


def test_timedeltas():
    draw = random.Random(3)

    def whole():
        return draw.randrange(-(limit := 10 ** draw.randrange(13)), limit + 1)

    def real():
        return draw.choice(
            [draw.randrange(-9, 9) / 2, draw.uniform(-9, 9), draw.randrange(99) / 10]
        )

    rows = [
        (timedelta(0, 0, whole()), timedelta(0, 0, whole()), draw.randrange(-4, 5), real(), real())
        for _ in range(600)
    ]
    expressions = [
        "a.days, a.seconds, a.microseconds, a.total_seconds(), bool(a), a < b, a == b, a == 0",
        "ticks(a + b), ticks(a - b), ticks(-a), ticks(abs(a)), ticks(n * a), ticks(a * x)",
        "ticks(timedelta(x, y, n)), ticks(timedelta(microseconds=x, milliseconds=y / 1000))",
        "ticks(timedelta(0, 0, x, n, y, x, y)), ticks(sum([a, b], timedelta()))",
        "attempt(lambda: (a / b, a // b, ticks(a % b)))",
        "attempt(lambda: (ticks(a / n), ticks(a // n)))",
        "attempt(lambda: ticks(a / x))",
        "str(a), f'{b * 999}', str(timedelta(n))",
    ]
    check(functions("a, b, n, x, y", expressions), rows, most_given_up=0.01)


def test_captured_values():
    start = datetime(2000, 6, 1, 12, tzinfo=WEST)
    captured = {
        "START": start,
        "WEEK": timedelta(7),
        "DAYS": {date(2000, 1, 1) + timedelta(n) for n in range(0, 900, 2)},
        "NAMES": {start + timedelta(hours=n): n for n in range(-9000, 9000, 5)},
        "SPANS": {timedelta(n): date(2000, 1, n) for n in range(1, 20)},
        "ZONES": {0: UTC, 1: INDIA, 2: WEST},
    }
    expressions = [
        "s.replace(tzinfo=UTC) < START + WEEK, s.date() in DAYS, s in DAYS, s < datetime.max",
        "NAMES.get(s.replace(minute=0, second=0, microsecond=0, tzinfo=timezone.utc))",
        "SPANS.get(timedelta(s.day), date.min).day, shown(START.astimezone(ZONES[s.day % 3]))",
    ]
    check(functions("s", expressions, **captured), [(s,) for s in moments(random.Random(4), 300)])


def test_new_captured_values_need_no_new_code():

    def source(start, step, zone):
        def mapper(n):
            return n, datetime.fromtimestamp(n, zone) + step < start

        return compile_mapper(capture(mapper), INT).source

    first = source(datetime(2020, 1, 1, tzinfo=UTC), timedelta(1), UTC)
    assert first == source(datetime(1999, 2, 3, tzinfo=WEST), timedelta(hours=-1), INDIA)


def test_keys_and_values():
    def mapper(n):
        moment = datetime.fromtimestamp(n * 40_000, WEST if n % 2 else UTC)
        naive = moment.replace(tzinfo=None)
        return (moment.date(), naive), (
            moment,
            naive - datetime(1970, 2, 1),
            naive.isocalendar()[1],
        )

    numbers = [*range(-200, 200)]
    pairs, replayed = run(numbers, mapper)
    assert (repr(pairs), replayed) == (repr([*map(mapper, numbers)]), 0)


def test_a_named_zone_comes_back_with_its_name():
    pairs, _ = run([0, 1], lambda n: (n, datetime.fromtimestamp(n, INDIA if n else UTC)))
    assert [moment.tzname() for _, moment in pairs] == ["UTC", "IST"]


def test_reducers():
    rows = [s.replace(tzinfo=WEST) for s in moments(random.Random(5), 100)]
    latest, _ = run(rows, lambda s: (0, s), lambda a, b: a if a > b else b)
    total, _ = run(rows, lambda s: (0, timedelta(s.day)), operator.add)
    assert repr(latest) == repr([(0, max(rows))])
    assert total == [(0, timedelta(sum(s.day for s in rows)))]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("datetime.fromtimestamp(n).hour", r"(?s)local time zone.*timezone\.utc"),
        ("datetime(2020, 1, n).timestamp()", r"(?s)local time zone.*tzinfo=timezone\.utc"),
        ("datetime.fromtimestamp(n, UTC).astimezone().hour", "local time zone"),
        ("datetime.fromtimestamp(n, OWN).hour", "fixed offset"),
        ("timedelta(n)", "a key of type timedelta"),
    ],
)
def test_refusals(expression, message):
    (mapper,) = functions("n", [f"{expression}, 1"], OWN=tzinfo())
    with pytest.raises(mr.NotCompilable, match=message):
        run([1], mapper)

"""Seeded, invented inputs. Each generator writes one file in a folder and returns its path."""

import csv
import functools
import io
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

WORDS = (  # noqa: SIM905
    "the the the a and and of to in is was it we river market train station night garden letter "
    "good great lovely bad awful slow listen silent stone notes night thing don't it's well-known "
    "London Maria 1984 café naïve Zürich Straße señor Москва 東京 she’s"
).split()
NAMES = ["Ana", "Björn", "Chloé", "Dev", "Emma", "François", "Grace", "Hiro", "Łukasz", "Omar"]
CITIES = ["Berlin", "São Paulo", "Kraków", "New York", "Zürich", "Lagos", "Osaka"]
COUNTRIES = ["DE", "BR", "PL", "US", "CH", "NG", "JP"]
PRODUCTS = ["tea", "coffee", "crème fraîche", "bread", "jalapeños", "milk", "rice", "müsli"]
TAGS = ["python", "Python", "data", "GPU", "travel", "fútbol", "music", "日本"]
PATHS = [
    "/",
    "/index.html",
    "/static/app.js",
    "/img/logo.PNG",
    "/api/v1/users/17",
    "/api/v1/users/204/orders",
    "/search?q=green+tea&page=2",
    "/search?q=caf%C3%A9",
    "/wiki/Z%C3%BCrich",
]
AGENTS = [
    "Mozilla/5.0 (X11; Linux x86_64) Firefox/121.0",
    "Mozilla/5.0 (Windows NT 10.0) Chrome/120.0 Safari/537.36",
    "Mozilla/5.0 (iPhone) Mobile Safari/604.1",
    "ExampleBot/2.1",
    "curl/8.4.0",
]
REFERRERS = [
    "-",
    "https://www.example.com/a?b=1",
    "http://news.example.org/",
    "https://example.net",
]


def save(path, head, rows, lines):
    path.write_text("\n".join(head + rows(lines or 300)) + "\n", encoding="utf-8")
    return str(path)


def generator(name, header=None, junk=()):
    """Makes a file's writer from `line(rng, index)`. With dirty=True, 4% of lines are spoiled."""

    def decorate(line):
        def rows(dirty, count, seed=""):
            rng, made = random.Random(f"{name}{seed}"), []
            for index in range(count):
                row = line(rng, index)
                if dirty and rng.random() < 0.04:
                    row = rng.choice(["", row[: len(row) // 4], *junk])
                made.append(row)
            return made

        @functools.wraps(line)
        def write(folder, dirty=False, lines=None):
            head = [header] if header else []
            return save(Path(folder) / name, head, functools.partial(rows, dirty), lines)

        return write

    return decorate


def sentence(rng):
    words = [
        word + rng.choice([""] * 11 + [","]) for word in rng.choices(WORDS, k=rng.randint(3, 11))
    ]
    text = " ".join(words).rstrip(",")
    return text[0].upper() + text[1:] + rng.choice("....!?")


def moment(rng):
    return datetime(2024, 2, 20) + timedelta(seconds=rng.randrange(20 * 86400))


def address(rng):
    return f"{rng.choice(['192.0.2', '198.51.100', '203.0.113'])}.{rng.randint(1, 9)}"


def csv_line(*fields):
    out = io.StringIO()
    csv.writer(out, lineterminator="").writerow(fields)
    return out.getvalue()


@generator("book.txt")
def prose(rng, index):
    return "" if rng.random() < 0.05 else sentence(rng)


@generator("documents.tsv")
def documents(rng, index):
    return f"doc{index:03}\t{sentence(rng)} {sentence(rng)}"


@generator("access.log", junk=["\\x16\\x03\\x01 400"])
def access_log(rng, index):
    status = rng.choice([200] * 7 + [301, 304, 404, 404, 500])
    size = "-" if status == 304 else rng.randint(90, 50000)
    return (
        f"{address(rng)} - - [{moment(rng):%d/%b/%Y:%H:%M:%S} +0000] "
        f'"{rng.choice(["GET", "GET", "GET", "POST"])} {rng.choice(PATHS)} HTTP/1.1" '
        f'{status} {size} "{rng.choice(REFERRERS)}" "{rng.choice(AGENTS)}"'
    )


@generator("auth.log", junk=["-- MARK --"])
def syslog(rng, index):
    user = rng.choice(["root", "admin", "deploy", "rené"])
    program, message = rng.choice(
        [
            ("sshd", f"Failed password for {user} from {address(rng)} port 50122 ssh2"),
            ("sshd", f"Failed password for invalid user {user} from {address(rng)} port 4410 ssh2"),
            ("sshd", f"Accepted publickey for {user} from {address(rng)} port 39001 ssh2"),
            ("CRON", f"session opened for user {user}"),
        ]
    )
    host = f"web{rng.randint(1, 3)}"
    return f"{moment(rng):%b %d %H:%M:%S} {host} {program}[{rng.randint(100, 9999)}]: {message}"


@generator("app.log", junk=["Traceback (most recent call last):", '  File "app.py", line 12'])
def app_log(rng, index):
    level = rng.choice(["INFO", "INFO", "DEBUG", "WARNING", "ERROR"])
    message = rng.choice(
        [
            f"request {rng.randint(1, 9999)} took {rng.randint(2, 900)}ms",
            f"no account {rng.randint(1, 99)} for {rng.choice(NAMES)}",
            f"retry {rng.randint(1, 5)} of 5",
        ]
    )
    logger = rng.choice(["shop.db", "shop.http", "shop.auth"])
    return f"{moment(rng)},{rng.randrange(1000):03} - {logger} - {level} - {message}"


@generator("router.log", junk=["at=error code=H12"])
def logfmt(rng, index):
    return (
        f"at=info dyno=web.{rng.randint(1, 4)} path={rng.choice(PATHS)} "
        f"service={rng.randint(1, 1500)}ms status={rng.choice([200, 200, 200, 404, 503])}"
    )


@generator(
    "sales.csv",
    header="order_id,date,customer_id,city,product,quantity,price",
    junk=["9999,2024-03-01,4,Berlin,tea,N/A,", "9998,2024-03-02,7,Osaka,rice,2,"],
)
def sales(rng, index):
    return csv_line(
        1000 + index,
        moment(rng).date(),
        rng.randrange(45),
        rng.choice(CITIES),
        rng.choice(PRODUCTS),
        rng.randint(1, 9),
        f"{rng.uniform(0.5, 40):.2f}",
    )


@generator("customers.csv", header="customer_id,name,country")
def customers(rng, index):
    return csv_line(index, rng.choice(NAMES), rng.choice(COUNTRIES))


@generator("staff.csv", header="name,department,salary", junk=["Omar,Sales,undisclosed"])
def staff(rng, index):
    name = f"{rng.choice(['Müller', 'Okafor', 'Nuñez', 'Smith'])}, {rng.choice(NAMES)}"
    department = rng.choice(["Sales", "R&D", "Legal, EMEA", " sales "])
    return csv_line(name, department, f"${rng.randint(30000, 140000):,}.00")


@generator("movies.csv", header="movieId,title,genres")
def movies(rng, index):
    genres = rng.sample(["Drama", "Comedy", "Sci-Fi", "Horror", "Romance"], rng.randint(1, 3))
    year = f" ({rng.randint(1950, 2023)})" if rng.random() < 0.96 else ""
    return csv_line(index, sentence(rng)[:-1].title() + year, "|".join(genres))


@generator("ratings.tsv")
def ratings(rng, index):
    when = 1700000000 + rng.randrange(10**7)
    return f"{rng.randrange(30)}\t{rng.randrange(25)}\t{rng.randint(1, 10) / 2}\t{when}"


@generator("weather.dat")
def weather(rng, index):
    tenths = 9999 if rng.random() < 0.04 else rng.randint(-250, 380)
    day = f"{rng.randint(2015, 2023)}{rng.randint(1, 12):02}{rng.randint(1, 28):02}"
    return f"ST{rng.randrange(8):04}{day}{tenths:+05}{rng.choice('011111459 2')}"


@generator("edges.txt", header="# from to")
def edges(rng, index):
    return f"{rng.randrange(40)} {rng.randrange(40)}"


@generator("friends.txt")
def friends(rng, index):
    return f"u{index}: " + ", ".join(f"u{n}" for n in rng.sample(range(50), rng.randint(1, 5)))


@generator("baskets.txt")
def baskets(rng, index):
    return ",".join(rng.choices(PRODUCTS, k=rng.randint(1, 6)))


@generator("points.txt")
def points(rng, index):
    return " ".join(f"{rng.gauss(index % 3 * 4, 1.5):.4f}" for _ in range(3))


@generator("trips.csv", junk=["2024-03-01 10:00:00,,0,0,0,0"])
def trips(rng, index):
    start = moment(rng)
    end = start + timedelta(seconds=rng.randint(60, 4000))
    return csv_line(start, end, *(round(x + rng.random() / 3, 5) for x in [40.6, -74.1] * 2))


@generator("reads.txt")
def reads(rng, index):
    if index % 2 == 0:
        return f">read{index // 2}"
    return "".join(rng.choices("ACGTN", [25, 25, 25, 25, 1], k=30))


@generator("events.jsonl", junk=["{}", '{"type": "view"}'])
def events(rng, index):
    event = {
        "ts": moment(rng).isoformat() + "Z",
        "type": rng.choice(["view", "view", "click", "purchase"]),
        "user": {"id": rng.randrange(30), "name": rng.choice(NAMES)},
        "url": "https://shop.example.com" + rng.choice(PATHS),
        "variant": rng.choice("AB"),
    }
    if rng.random() < 0.9:
        event["geo"] = {"country": rng.choice(COUNTRIES), "city": rng.choice(CITIES)}
    if event["type"] == "purchase":
        event["currency"] = rng.choice(["USD", "EUR", "JPY"])
        event["items"] = [
            {"sku": sku, "qty": rng.randint(1, 4), "price": round(rng.uniform(1, 60), 2)}
            for sku in rng.sample(PRODUCTS, rng.randint(1, 3))
        ]
    return json.dumps(event, ensure_ascii=False)


@generator("posts.jsonl", junk=['{"delete": {"id": 5}}'])
def posts(rng, index):
    tags = "".join(f" #{tag}" for tag in rng.sample(TAGS, rng.randrange(4)))
    extra = rng.choice(["", "", " 🎉", f" @{rng.choice(NAMES)}", " https://example.com/x1"])
    return json.dumps(
        {
            "id": index,
            "author": rng.choice(NAMES),
            "lang": rng.choice(["en", "en", "en", "es", None]),
            "created_utc": 1708000000 + rng.randrange(10**6),
            "text": sentence(rng) + extra + tags,
            "likes": int(rng.expovariate(0.02)),
        }
    )


@generator("reviews.jsonl")
def reviews(rng, index):
    name = rng.choice(["ana", "Dev.K", "josé", "omar+shop"])
    return json.dumps(
        {
            "product": rng.choice(PRODUCTS),
            "stars": rng.randint(1, 5),
            "text": sentence(rng) + rng.choice(["", "", " <br/>", " <b>Salt &amp; pepper</b>"]),
            "email": rng.choice(
                [None, *(f"{name}@Example.{end}" for end in ("com", "org", "net"))]
            ),
            "verified": rng.random() < 0.7,
        },
        ensure_ascii=False,
    )

"""Jobs as dask.bag users write them: JSON records through map, filter, pluck and flatten."""

import csv
import html
import json
import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import dask.bag as db

import dask_gpumr as mr
from tests.corpus import inputs

HASHTAG = re.compile(r"#(\w+)")
USD_RATES = {"USD": 1.0, "EUR": 1.08, "JPY": 0.0067}


@dataclass
class LogEntry:
    time: str
    logger: str
    level: str
    message: str


def load_json(line):
    try:
        return json.loads(line)
    except json.JSONDecodeError:
        return None


def job_events_by_country(folder):
    def mapper(event):
        return (event.get("geo", {}).get("country", "unknown"), event["type"]), 1

    return db.read_text(inputs.events(folder)).map(json.loads), mapper, "count"


def job_revenue_by_sku(folder):
    items = (
        db.read_text(inputs.events(folder))
        .map(json.loads)
        .filter(lambda event: event["type"] == "purchase")
        .pluck("items")
        .flatten()
    )
    return items, lambda item: (item["sku"], (item["qty"], item["qty"] * item["price"])), "sum"


def job_daily_revenue_in_dollars(folder):
    def mapper(event):
        if event.get("type") != "purchase":
            return None
        day = datetime.fromisoformat(event["ts"].replace("Z", "+00:00")).date()
        total = sum(item["qty"] * item["price"] for item in event["items"])
        return day, round(total * USD_RATES[event["currency"]], 2)

    events = db.read_text(inputs.events(folder, dirty=True)).map(load_json)
    return events.filter(lambda event: event is not None), mapper, ("count", "sum")


def job_search_terms(folder):
    def terms(url):
        for query in parse_qs(urlsplit(url).query).get("q", []):
            for term in query.casefold().split():
                yield term, 1

    return db.read_text(inputs.events(folder)).map(json.loads).pluck("url"), terms, "sum"


def job_sessions_per_user(folder):
    def count_sessions(user, times):
        times = sorted(times)
        gaps = [b - a for a, b in zip(times, times[1:])]  # noqa: B905, RUF007
        return 1 + sum(gap > timedelta(hours=12) for gap in gaps)

    def mapper(event):
        return event["user"]["id"], datetime.strptime(event["ts"], "%Y-%m-%dT%H:%M:%SZ")

    events = db.read_text(inputs.events(folder), blocksize="16kB").map(json.loads)
    return events, mapper, mr.per_group(count_sessions)


def job_hashtags(folder):
    texts = (
        db.read_text(inputs.posts(folder, dirty=True))
        .map(load_json)
        .filter(lambda post: post and post.get("lang") == "en")
        .pluck("text")
    )
    return texts, lambda text: [(tag.lower(), 1) for tag in HASHTAG.findall(text)], "sum"


def job_top_post_by_weekday(folder):
    def mapper(post):
        created = datetime.fromtimestamp(post["created_utc"], tz=UTC)
        return created.strftime("%A"), (post["likes"], f"{post['author']}: {post['text'][:30]}")

    return db.read_text(inputs.posts(folder)).map(json.loads), mapper, "max"


def job_review_vocabulary(folder):
    def clean(text):
        text = html.unescape(re.sub(r"<[^>]+>", " ", text))
        text = unicodedata.normalize("NFKD", text)
        return "".join(c for c in text if not unicodedata.combining(c)).lower()

    def mapper(record):
        stars, text = record
        label = "positive" if stars >= 4 else "negative" if stars <= 2 else "neutral"
        for word in set(re.findall(r"[a-z]{3,}", clean(text))):
            yield (label, word), 1

    reviews = db.read_text(inputs.reviews(folder)).map(json.loads)
    return reviews.map(lambda r: (r["stars"], r["text"])), mapper, "sum"


def job_stars_by_email_domain(folder):
    reviews = db.read_text(inputs.reviews(folder)).map(json.loads).remove(lambda r: not r["email"])
    return (
        reviews,
        lambda r: ((r["email"].rsplit("@", 1)[-1].lower(), r["verified"]), r["stars"]),
        "mean",
    )


def job_field_types(folder):
    def mapper(record):
        for field, value in record.items():
            yield (field, type(value).__name__), 1

    records = db.read_text(inputs.posts(folder, dirty=True)).map(load_json)
    return records.filter(lambda r: isinstance(r, dict)), mapper, "count"


def job_error_templates(folder):
    entries = (
        db.read_text(inputs.app_log(folder, dirty=True))
        .str.strip()
        .str.split(" - ", 3)
        .filter(lambda parts: len(parts) == 4)
        .starmap(LogEntry)
        .filter(lambda entry: entry.level in ("WARNING", "ERROR"))
    )
    return (
        entries,
        lambda e: ((e.logger, re.sub(r"\d+", "<n>", e.message)), e.time),
        ("count", "max"),
    )


def job_latency_histogram(folder):
    def parse(line):
        return dict(part.split("=", 1) for part in line.split() if "=" in part)

    def mapper(fields):
        if (service := fields.get("service")) and service.endswith("ms"):
            low = int(service.removesuffix("ms")) // 250 * 250
            yield (fields["dyno"], f"{low:04d}-{low + 249:04d}"), 1

    return db.read_text(inputs.logfmt(folder, dirty=True)).map(parse), mapper, "sum"


def job_genres_by_decade(folder):
    def mapper(row):
        _, title, genres = row
        year = re.search(r"\((\d{4})\)$", title)
        decade = f"{int(year[1]) // 10 * 10}s" if year else None
        return [((decade, genre), 1) for genre in genres.split("|")]

    rows = db.read_text(inputs.movies(folder)).map_partitions(lambda part: list(csv.reader(part)))
    return rows.filter(lambda row: row[0] != "movieId"), mapper, "sum"


def job_clean_sales_by_week(folder):
    def to_record(line, columns):
        return dict(zip(columns, line.strip().split(",")))  # noqa: B905

    def mapper(row):
        if not row.get("price") or not row["quantity"].isdigit():
            return None
        day = date.fromisoformat(row["date"])
        monday = day - timedelta(days=day.weekday())
        return monday.isoformat(), {"product": row["product"], "quantity": int(row["quantity"])}

    columns = ["id", "date", "customer", "city", "product", "quantity", "price"]
    rows = db.read_text(inputs.sales(folder, dirty=True)).map(to_record, columns=columns)
    return rows, mapper, None

"""Jobs as PySpark users write them: chains of lambdas, parse helpers and reduceByKey functions."""

import csv
import json
import math
import re
from collections import namedtuple
from datetime import datetime
from itertools import combinations
from operator import add
from urllib.parse import urlparse

import dask.bag as db
import numpy as np

import dask_gpumr as mr
from tests.corpus import inputs

Rating = namedtuple("Rating", ["user", "movie", "rating", "timestamp"])
Request = namedtuple("Request", "ip time method endpoint status size referrer agent")
COMBINED = r'^(\S+) \S+ \S+ \[(.*?)\] "(\S+) (\S+) \S+" (\d{3}) (\S+) "(.*?)" "(.*?)"'


def parse_request(line):
    match = re.search(COMBINED, line)
    if match is None:
        return None
    return Request(
        ip=match.group(1),
        time=match.group(2),
        method=match.group(3),
        endpoint=match.group(4),
        status=int(match.group(5)),
        size=0 if match.group(6) == "-" else int(match.group(6)),
        referrer=match.group(7),
        agent=match.group(8),
    )


def parse_rating(line):
    fields = line.split("\t")
    return Rating(int(fields[0]), int(fields[1]), float(fields[2]), int(fields[3]))


def job_word_count(folder):
    lines = db.read_text(inputs.prose(folder))
    words = lines.map(lambda x: re.split(r"\W+", x.lower())).flatten().filter(lambda w: w != "")
    return words, lambda w: (w, 1), add


def job_trigrams(folder):
    def ngrams(tokens, n):
        return zip(*[tokens[i:] for i in range(n)])  # noqa: B905

    tokens = db.read_text(inputs.prose(folder)).map(lambda line: line.strip().split(" "))
    return tokens, lambda t: [(" ".join(gram), 1) for gram in ngrams(t, 3)], lambda a, b: a + b


def job_rating_sum_and_count(folder):
    ratings = db.read_text(inputs.ratings(folder)).map(parse_rating)
    return ratings, lambda r: (r.movie, (r.rating, 1)), lambda x, y: (x[0] + y[0], x[1] + y[1])


def job_broadcast_titles(folder):
    with open(inputs.movies(folder, lines=22), encoding="utf-8") as f:
        titles = {int(row["movieId"]): row["title"] for row in csv.DictReader(f)}
    liked = db.read_text(inputs.ratings(folder)).map(parse_rating).filter(lambda r: r.rating >= 3.5)
    return liked, lambda r: (titles.get(r.movie, "Unknown"), 1), add


def job_not_found_endpoints(folder):
    logs = db.read_text(inputs.access_log(folder, dirty=True)).map(parse_request)
    missing = logs.filter(lambda log: log is not None and log.status == 404)
    return missing, lambda log: (log.endpoint.split("?")[0], 1), lambda a, b: a + b


def job_referrer_domains(folder):
    def domain(url):
        host = urlparse(url).netloc
        return host[4:] if host.startswith("www.") else host or "(direct)"

    logs = db.read_text(inputs.access_log(folder, dirty=True)).map(parse_request).filter(bool)
    humans = logs.filter(lambda r: not any(bot in r.agent.lower() for bot in ("bot", "curl")))
    return humans, lambda r: (domain(r.referrer), 1), add


def job_revenue_by_month(folder):
    lines = db.read_text(inputs.sales(folder))
    header = lines.take(1)[0]
    rows = lines.filter(lambda line: line != header).map(lambda line: line.split(","))
    return rows, lambda x: ((x[1][:7], x[3]), int(x[5]) * float(x[6])), "sum"


def job_biggest_order(folder):
    def parse(line):
        try:
            order_id, _, customer, _, product, quantity, price = line.strip().split(",")
            return [(int(customer), (order_id, product, round(int(quantity) * float(price), 2)))]
        except Exception:
            return []

    lines = db.read_text(inputs.sales(folder, dirty=True))
    return lines, parse, lambda a, b: a if a[2] >= b[2] else b


def job_pagerank_step(folder):
    path = inputs.friends(folder, lines=300)
    ranks = {f"u{i}": 1.0 + i % 7 / 10 for i in range(300)}

    def parse_links(line):
        parts = re.split(r"[:,]\s*", line.strip())
        return parts[0], parts[1:]

    def contributions(page_links):
        page, links = page_links
        return ((link, 0.85 * ranks[page] / len(links)) for link in links)

    return db.read_text(path).map(parse_links), contributions, "sum"


def job_adjacency_lists(folder):
    lines = db.read_text(inputs.edges(folder)).filter(lambda line: not line.startswith("#"))
    edges = lines.map(lambda line: tuple(map(int, line.split()))).filter(lambda e: e[0] != e[1])
    return edges, lambda e: [(e[0], [e[1]]), (e[1], [e[0]])], lambda a, b: a + b


def job_kmeans_step(folder):
    centers = np.array([[0.0, 0.5, 0.0], [4.0, 3.0, 4.0], [7.0, 8.0, 9.0]])

    def closest(point):
        return int(np.argmin([np.sum((np.array(point) - c) ** 2) for c in centers]))

    points = db.read_text(inputs.points(folder)).map(lambda s: [float(x) for x in s.split(" ")])
    return points, lambda p: (closest(p), p), "mean"


def job_bought_together(folder):
    baskets = db.read_text(inputs.baskets(folder)).map(lambda s: set(s.strip().split(",")))
    return baskets, lambda items: [(pair, 1) for pair in combinations(sorted(items), 2)], add


def job_taxi_speed(folder):
    def haversine(lat1, lon1, lat2, lon2):
        lat1, lon1, lat2, lon2 = map(math.radians, [lat1, lon1, lat2, lon2])
        a = math.sin((lat2 - lat1) / 2) ** 2
        a += math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
        return 2 * 6371 * math.asin(math.sqrt(a))

    def speed(row):
        pickup = datetime.strptime(row[0], "%Y-%m-%d %H:%M:%S")
        dropoff = datetime.strptime(row[1], "%Y-%m-%d %H:%M:%S")
        hours = (dropoff - pickup).total_seconds() / 3600
        return pickup.hour, round(haversine(*map(float, row[2:])) / hours, 1)

    rows = db.read_text(inputs.trips(folder, dirty=True)).map(lambda s: s.strip().split(","))
    return rows.filter(lambda row: len(row) == 6 and all(row)), speed, ("count", "mean")


def job_join_spend_with_customers(folder):
    def rows(path):
        lines = db.read_text(path).filter(lambda line: line[0].isdigit())
        return lines.map(lambda line: line.rstrip().split(","))

    def left_join(key, values):
        country = next((v for side, v in values if side == "R"), None)
        return country, sum(v for side, v in values if side == "L")

    left = rows(inputs.sales(folder)).map(lambda x: (x[2], "L", int(x[5])))
    right = rows(inputs.customers(folder, lines=40)).map(lambda x: (x[0], "R", x[2]))
    return db.concat([left, right]), lambda x: (x[0], x[1:]), mr.per_group(left_join)


def job_first_and_last_seen(folder):
    def safe_parse(line):
        try:
            return json.loads(line)
        except ValueError:
            return {}

    events = db.read_text(inputs.events(folder, dirty=True)).map(safe_parse)
    return (
        events.filter(lambda e: "user" in e and "ts" in e),
        lambda e: (e["user"]["id"], (e["ts"], e["ts"])),
        lambda a, b: (min(a[0], b[0]), max(a[1], b[1])),
    )

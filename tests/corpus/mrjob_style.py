"""Jobs as mrjob and Hadoop Streaming users write them: generators over raw lines."""

import csv
import itertools
import json
import re
import string
from collections import Counter
from datetime import datetime

import dask.bag as db

import dask_gpumr as mr
from tests.corpus import inputs

WORD_RE = re.compile(r"[\w']+")
STOP_WORDS = {"the", "a", "and", "of", "to", "in", "is", "was", "it"}
LOG_RE = re.compile(
    r'(?P<host>\S+) \S+ \S+ \[(?P<time>[^\]]+)\] "(?P<method>[A-Z]+) (?P<path>\S+) [^"]*" '
    r"(?P<status>\d{3}) (?P<size>\d+|-)"
)


def job_word_frequency(folder):
    def mapper(line):
        for word in WORD_RE.findall(line):
            if word.lower() not in STOP_WORDS:
                yield word.lower(), 1

    return db.read_text(inputs.prose(folder)), mapper, "sum"


def job_wc(folder):
    def mapper(line):
        yield "chars", len(line)
        yield "words", len(line.split())
        yield "lines", 1

    return db.read_text(inputs.prose(folder)), mapper, "sum"


def job_next_word(folder):
    def mapper(line):
        line = line.translate(str.maketrans("", "", string.punctuation))
        previous = None
        for word in line.lower().split():
            if previous is not None:
                yield (previous, word), 1
            previous = word

    return db.read_text(inputs.prose(folder)), mapper, "sum"


def job_anagrams(folder):
    def mapper(line):
        for word in line.split():
            word = word.strip(".,!?").lower()
            if word.isalpha():
                yield "".join(sorted(word)), word

    def reducer(letters, words):
        distinct = sorted(set(words))
        if len(distinct) > 1:
            yield distinct

    return db.read_text(inputs.prose(folder)), mapper, mr.per_group(reducer)


def job_inverted_index(folder):
    def mapper(line):
        doc_id, text = line.rstrip("\n").split("\t", 1)
        counts = Counter(word.lower() for word in WORD_RE.findall(text))
        for word, count in counts.items():
            yield word, (doc_id, count)

    return db.read_text(inputs.documents(folder)), mapper, "list"


def job_max_temperature(folder):
    def mapper(line):
        value = line.strip()
        year, temperature, quality = value[6:10], value[14:19], value[19:20]
        if temperature != "+9999" and re.match("[01459]", quality):
            yield year, int(temperature) / 10.0

    return db.read_text(inputs.weather(folder)), mapper, "max"


def job_hits_per_hour(folder):
    def mapper(line):
        match = LOG_RE.match(line)
        if not match:
            return
        when = datetime.strptime(match.group("time"), "%d/%b/%Y:%H:%M:%S %z")
        yield when.strftime("%Y-%m-%d %H:00"), 1

    return db.read_text(inputs.access_log(folder, dirty=True)), mapper, "sum"


def job_bytes_per_host(folder):
    def mapper(line):
        fields = line.split()
        if len(fields) < 10:
            yield "malformed", 1
            return
        try:
            size = int(fields[9])
        except ValueError:
            size = 0
        yield fields[0], size

    return db.read_text(inputs.access_log(folder, dirty=True)), mapper, "sum"


def job_failed_logins(folder):
    def mapper(line):
        if "Failed password" in line:
            m = re.search(r"for (?:invalid user )?(\w+) from (\d+\.\d+\.\d+\.\d+)", line)
            if m:
                user, ip = m.groups()
                yield (ip, user), 1

    return db.read_text(inputs.syslog(folder, dirty=True)), mapper, "count"


def job_salaries(folder):
    columns = ["name", "department", "salary"]

    def mapper(line):
        row = dict(zip(columns, next(csv.reader([line]), [])))  # noqa: B905
        try:
            salary = float(row["salary"].lstrip("$").replace(",", ""))
        except (KeyError, ValueError):
            return
        yield row["department"].strip().title(), salary

    return db.read_text(inputs.staff(folder, dirty=True)), mapper, ("min", "mean", "max")


def job_reduce_side_join(folder):
    def mapper(line):
        fields = line.strip().split(",")
        if not fields[0].isdigit():
            return
        if len(fields) == 3:
            yield fields[0], ("customer", fields[1])
        else:
            yield fields[2], ("order", fields[4])

    def reducer(customer_id, values):
        names = [value for tag, value in values if tag == "customer"]
        for tag, product in values:
            if tag == "order":
                for name in names:
                    yield name, product

    paths = [inputs.customers(folder, lines=40), inputs.sales(folder)]
    return db.read_text(paths), mapper, mr.per_group(reducer)


def job_friend_suggestions(folder):
    def mapper(line):
        user, _, rest = line.partition(":")
        friends = [friend.strip() for friend in rest.split(",")]
        for friend in friends:
            yield tuple(sorted((user, friend))), 0
        for pair in itertools.combinations(sorted(friends), 2):
            yield pair, 1

    def reducer(pair, flags):
        return 0 if 0 in flags else sum(flags)

    return db.read_text(inputs.friends(folder)), mapper, mr.per_group(reducer)


def job_sentiment(folder):
    class SentimentJob:
        def __init__(self):
            self.scores = {"good": 2, "great": 3, "lovely": 3, "bad": -2, "awful": -3, "slow": -1}

        def tokenize(self, text):
            return re.sub(r"[^a-z\s]", " ", text.lower()).split()

        def mapper(self, line):
            try:
                review = json.loads(line)
            except json.JSONDecodeError:
                return
            words = self.tokenize(review["text"])
            yield review["product"], sum(self.scores.get(word, 0) for word in words)

    return db.read_text(inputs.reviews(folder, dirty=True)), SentimentJob().mapper, "mean"


def job_canonical_kmers(folder):
    k = 4
    complement = {"A": "T", "C": "G", "G": "C", "T": "A"}

    def mapper(line):
        if line.startswith(">"):
            return
        sequence = line.strip().upper()
        for i in range(len(sequence) - k + 1):
            kmer = sequence[i : i + k]
            if "N" in kmer:
                continue
            yield min(kmer, "".join(complement[base] for base in reversed(kmer))), 1

    return db.read_text(inputs.reads(folder)), mapper, "sum"


def job_word_cooccurrence(folder):
    window = 2

    def mapper(line):
        words = [word.strip(string.punctuation) for word in line.lower().split()]
        for i, word in enumerate(words):
            for j in range(max(0, i - window), min(len(words), i + window + 1)):
                if i != j:
                    yield "%s,%s" % (word, words[j]), 1  # noqa: UP031

    return db.read_text(inputs.prose(folder)), mapper, "sum"

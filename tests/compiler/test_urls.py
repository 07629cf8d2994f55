"""urllib.parse against CPython."""

import json
import random
from datetime import date
from urllib import parse

from tests.compiler.oracle import check, lambdas, run
from tests.compiler.sanitized import sanitized
from tests.compiler.strings import mutated

PARTS = [
    ["http://", "https://", "HTTP://", "ftp://", "//", "", ""],
    ["www.Example.com", "u:p@a.b:8080", "localhost:80", "h:", ""],
    ["", "/", "/a/b.html", "/a;x/b;y=1;z", "/é/%20:;"],
    ["", "?", "?q=a+b&q=%C3%A9&n=&&z", "?to=http://x/y;z"],
    ["", "#", "#top?a#b", "\n"],
]
NOISE = [*":/?#;@[]%+. \t\r\n\0a1Z", "//", "℀", "日", "git+ssh:", "99999"]


def check_urls(number):
    draw = random.Random(number)
    ordinary = {"".join(map(draw.choice, PARTS)) for _ in range(number)}
    ordinary = {url for url in ordinary if parse.urlsplit(url).scheme in ("", "http", "https")}
    urls = [*sorted(ordinary), *(mutated(draw, url, NOISE) for url in sorted(ordinary) * 3)]
    expressions = [
        "tuple(parse.urlsplit(s))",
        "tuple(parse.urlparse(s))",
        "parse.urlparse(s).hostname, parse.urlsplit(s.lower()).path",
        "parse.urlsplit(s).port",
    ]
    functions = lambdas("s", expressions, parse=parse)
    check(functions, [(url,) for url in urls], gives_up=lambda url: url not in ordinary)


def check_queries(number):
    draw = random.Random(number)
    pieces = [*"aab==&&;+%4Gé", "%41", "%2b", "%26", "%25", "%C3%A9", "%c3", "%F0%9F%98%80", "%00"]
    texts = ["".join(draw.choices(pieces, k=draw.randrange(12))) for _ in range(number)]
    expressions = [
        "parse.unquote(s), parse.unquote_plus(s.upper(), errors='strict')",
        "parse.parse_qsl(s), parse.parse_qsl(s, True, separator=';')",
        "list(parse.parse_qs(s, keep_blank_values=True).items()), parse.parse_qs(s).get('a', [])",
    ]
    functions = lambdas("s", expressions, parse=parse)
    check(functions, [(s,) for s in texts], gives_up=lambda s: "\ufffd" in parse.unquote(s))


def test_urls(compiled_engine):
    check_urls(1000)


def test_queries(compiled_engine):
    check_queries(1500)


def test_queries_under_sanitizers():
    sanitized(check_queries, 200)


def test_no_url_is_not_an_error(compiled_engine):
    def mapper(line):
        try:
            return line, len(parse.urlparse(json.loads(line)).path)
        except (AttributeError, TypeError):
            return line, -1

    assert run(['"/a"', "null"], mapper) == ([('"/a"', 2), ("null", 0)], 1)


def test_results_come_back_as_their_classes(compiled_engine):
    def mapper(url):
        return 0, (parse.urlsplit(url), date(2020, 1, len(url)).isocalendar())

    assert repr(run(["//a/b?c"], mapper)[0]) == repr([mapper("//a/b?c")])

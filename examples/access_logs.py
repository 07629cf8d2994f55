"""Reads the web server logs of the examples beside it, in the common or the combined format."""

import re

import dask.bag as db

import dask_gpumr as mr

ENTRY = re.compile(r'(\S+) \S+ \S+ \[[^]]+\] "([^"]*)"')
SAMPLE = [
    f'192.0.2.{visitor} - - [01/May/2024:12:00:00 +0000] "GET {page} HTTP/1.1" 200 512'
    for visitor, page in [(1, "/"), (1, "/?lang=fr"), (2, "/"), (2, "/shop"), (2, "/shop")]
]


def views(line):
    """The page and the visitor's address, unless the line is blank or requests no page."""
    if not line.strip():
        return
    entry = ENTRY.match(line.strip())
    if not entry:
        raise ValueError("not a line of an access log")
    request = entry[2].split()
    if len(request) > 1:
        yield request[1].partition("?")[0], entry[1]


def read_logs(paths):
    return mr.read_text(paths) if paths else db.from_sequence(SAMPLE)

"""String match: the lines that hold a text, in their order. A job with no reducer.

Takes the text and then files, or with no arguments searches a few lines of its own.
"""

import sys

import dask.bag as db

import dask_gpumr as mr

SAMPLE = ["the tide comes in", "boats leave at dawn", "the tide goes out"]


def search(text, lines):
    def match(record):
        line, path = record
        if text in line:
            yield path, line.rstrip("\n")

    return lines.map_reduce_gpu(match, None)


def main(text="tide", *paths):
    if paths:
        lines = mr.read_text(paths, include_path=True)
    else:
        lines = db.from_sequence([(line, "sample") for line in SAMPLE])
    for path, line in search(text, lines).compute():
        print(f"{path}:{line}")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    if len(sys.argv) == 2:
        sys.exit("usage: string_match.py [TEXT FILE...]")
    main(*sys.argv[1:])

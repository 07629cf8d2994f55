"""An inverted index: for each word, the files that hold it.

Takes text files, or with no arguments a few documents of its own.
"""

import re
import sys

import dask.bag as db

import dask_gpumr as mr

SAMPLE = [("The tide comes in.", "sea"), ("In come the boats.", "port"), ("Boats, tide.", "log")]


def postings(record):
    line, path = record
    for word in re.findall(r"\w+", line.lower()):
        yield word, path


def main(paths):
    lines = mr.read_text(paths, include_path=True) if paths else db.from_sequence(SAMPLE)
    for word, files in lines.map_reduce_gpu(postings, "set", sort=True).compute():
        print(word, *sorted(files), sep="\t")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    main(sys.argv[1:])

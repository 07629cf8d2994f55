"""An inner join: rows are tagged with their side and grouped by key, and each group is paired up.

Takes two CSV files with a row on each line, or with no arguments two tables of its own.
The key is the first column of the left header that the right header also names.
"""

import csv
import sys

import dask.bag as db

import dask_gpumr as mr

SAMPLE = [
    (["id", "name"], db.from_sequence(["1,Ada", "2,Grace", "3,Edsger"])),
    (["item", "id"], db.from_sequence(["pen,2", '"ink, blue",1', "paper,2", "stamp,4"])),
]


def cells(line):
    return [cell.strip() for cell in next(csv.reader([line.strip()], strict=True))]


def read_table(path):
    with open(path, encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                return cells(line), mr.read_text(path, skiprows=number)
    sys.exit(f"{path}: there is no header")


def join(left, right):
    headers = left[0], right[0]
    shared = [name for name in headers[0] if name in headers[1]]
    if not shared:
        sys.exit("the two headers have no column in common")
    places = [header.index(shared[0]) for header in headers]

    def keyed(record):
        side, line = record
        if line.strip():
            row = cells(line)
            if len(row) != len(headers[side]):
                raise ValueError("the row and its header differ in length")
            yield row[places[side]], (side, line)

    def combine(ours, theirs):
        return ours + theirs[: places[1]] + theirs[places[1] + 1 :]

    def pair_up(_key, rows):
        lefts, rights = ([cells(line) for side, line in rows if side == s] for s in (0, 1))
        return [combine(ours, theirs) for ours in lefts for theirs in rights]

    tagged = db.concat([left[1].map(lambda line: (0, line)), right[1].map(lambda line: (1, line))])
    groups = tagged.map_reduce_gpu(keyed, mr.per_group(pair_up), sort=True)
    return [combine(*headers), *groups.pluck(1).flatten().compute()]


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    if len(sys.argv) not in (1, 3):
        sys.exit("usage: join.py [LEFT RIGHT]")
    tables = [read_table(path) for path in sys.argv[1:]] or SAMPLE
    csv.writer(sys.stdout, lineterminator="\n").writerows(join(*tables))

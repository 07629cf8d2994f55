"""Page view count: how many different visitors each page had. One job's result feeds the next.

Takes a web server's access logs, or with no arguments a few lines of its own.
The reducer "nunique" gives the same answer in a single job.
"""

import sys

from access_logs import read_logs, views


def visits(line):
    for page, visitor in views(line):
        yield (page, visitor), 1


def visitors(visit):
    (page, _visitor), _times = visit
    return page, 1


def main(paths):
    distinct = read_logs(paths).map_reduce_gpu(visits, "count")
    for page, count in distinct.map_reduce_gpu(visitors, "sum", sort=True).compute():
        print(f"{count:12,}  {page}")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    main(sys.argv[1:])

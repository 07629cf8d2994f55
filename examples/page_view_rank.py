"""Page view rank: the ten pages that were asked for most often.

Takes a web server's access logs, or with no arguments a few lines of its own.
"""

import sys

from access_logs import read_logs, views


def main(paths):
    counts = read_logs(paths).map_reduce_gpu(views, "count")
    for page, count in counts.topk(10, key=1).compute():
        print(f"{count:12,}  {page}")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    main(sys.argv[1:])

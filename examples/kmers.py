"""Count the k-mers of DNA sequences. A record is a whole sequence, however its lines are wrapped.

Takes k and then FASTA files, or with no arguments two sequences of its own.
A k-mer that holds anything but A, C, G and T, in either case, is left out.
"""

import sys

import dask.bag as db

import dask_gpumr as mr

SAMPLE = ["first\nGATTACA\nGATT\n", "second\nttacNNgatt\n"]


def count_kmers(records, k):
    def kmers(record):
        # The first line is the name. If that holds a ">", each part is some record's first line.
        _name, _, lines = record.replace("\r", "\n").partition("\n")
        window = ""
        for line in lines.upper().split():
            for base in line:
                window = (window + base)[-k:] if base in "ACGT" else ""
                if len(window) == k:
                    yield window, 1

    return records.map_reduce_gpu(kmers, "sum", sort=True)


def read_fasta(paths):
    for path in paths:
        first = mr.read_text(path).filter(str.strip).take(1, warn=False, compute=False)
        if not all(line.lstrip().startswith(">") for line in first.compute(scheduler="sync")):
            sys.exit(f"{path}: a FASTA file starts with '>'")
    return mr.read_text(paths, linedelimiter=">")


def main(k="4", *paths):
    if len(sys.argv) == 2 or not k.isdecimal() or int(k) < 1:
        sys.exit("usage: kmers.py [K FILE...], where K is at least 1")
    records = read_fasta(paths) if paths else db.from_sequence(SAMPLE)
    for kmer, count in count_kmers(records, int(k)).compute():
        print(kmer, count)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Similarity score: for each document, the three whose features have the largest cosine with its.

Takes a file with a document's features on each line, or with no arguments makes a few.
Documents are numbered from 1. One whose features are all zero scores 0 with every other.
"""

import sys

import dask.array as da
import numpy as np
from matrix_files import read_matrix

import dask_gpumr as mr

SAMPLE = np.random.default_rng(0).random((6, 4))


def most_similar(features):
    count, width = features.shape
    lengths = np.linalg.norm(features, axis=1, keepdims=True)
    units = features / np.where(lengths, lengths, 1)

    def score(pair):
        i, j = divmod(pair, count)
        if i < j:
            cosine = sum(units[i, k] * units[j, k] for k in range(width))
            yield i + 1, (cosine, j + 1)
            yield j + 1, (cosine, i + 1)

    return mr.map_reduce(da.arange(count * count), score, mr.top(3), sort=True)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        sys.exit("usage: similarity_score.py [FEATURES]")
    features = read_matrix(sys.argv[1]) if sys.argv[1:] else SAMPLE
    for document, nearest in most_similar(features).compute():
        print(f"{document}:", ", ".join(f"{other} ({cosine:.4f})" for cosine, other in nearest))

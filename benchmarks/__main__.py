"""Every table of docs/performance.md, with peers and ceilings in the same run, answers checked.

    python -m benchmarks --seed 1

It needs a GPU, nvcc, duckdb, polars, SciPy, PyTorch and matplotlib, and 14 GB in the temporary
folder, and takes about an hour.
"""

from __future__ import annotations

import argparse

from benchmarks import (
    access,
    cached,
    corpus,
    events,
    graph,
    h2o,
    kmeans,
    latency,
    pairs,
    products,
    python_paths,
    scale,
    scheduler,
    sort,
    text,
    width,
)

VARIANTS = " ".join(name for name in text.WORKLOADS if "-" in name)
RUNS = [
    (text, "words --size 12GB"),
    (text, "stations --size 13.8GB"),
    (text, "words stations --size 4GB --engine cuda cpu --repeats 3"),
    (text, "words stations --size 4GB --peer Polars"),
    (text, f"{VARIANTS} --size 4GB --peer-repeats 1"),
    (text, "words stations --size 100kB 1MB 10MB 100MB --engine cuda cpu"),
    (events, "events events-shuffled --size 4GB --engine cuda cpu --repeats 3"),
    (access, f"{' '.join(access.WORKLOADS)} --size 4GB --engine cuda cpu --repeats 3"),
    (corpus, "--size 96MB --peer-repeats 1"),
    (pairs, "--plot docs/keys.png"),
    (sort, ""),
    (cached, ""),
    (kmeans, ""),
    (graph, ""),
    (h2o, ""),
    (products, ""),
    (width, "--repeats 1 --peer-repeats 1"),
    (latency, ""),
    (python_paths, ""),
    (scale, "large spill limit workers"),
    (scheduler, ""),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="0")
    seed = parser.parse_args().seed
    for module, arguments in RUNS:
        print("python -m", module.__name__, arguments, flush=True)
        module.main([*arguments.split(), "--seed", seed])

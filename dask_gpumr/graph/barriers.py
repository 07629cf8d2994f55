"""The barriers of "p2p" shuffles and rechunks, which a Bag's optimiser turns into plain tasks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dask.bag import Bag


def barriers(graph: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: node for key, node in graph.items() if getattr(node, "block_fusion", False)}


def optimiser(graph: Any) -> Any:
    """A Bag's own where it serves: collections share tasks only if they share their optimiser."""
    layers = getattr(graph, "layers", {}).values()
    has_any = any(barriers(layer) for layer in layers if layer.is_materialized())
    return _keeping_barriers if has_any else Bag.__dask_optimize__


def _keeping_barriers(graph: Any, keys: Any, **options: Any) -> Any:
    optimised = dict(Bag.__dask_optimize__(graph, keys, **options))
    return optimised | {key: node for key, node in barriers(graph).items() if key in optimised}

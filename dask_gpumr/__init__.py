"""GPU MapReduce for Dask. Importing this gives Bag and Array the method ``map_reduce_gpu``."""

from typing import TYPE_CHECKING, Any

from dask_gpumr import primitives
from dask_gpumr.api import broadcast, map_reduce
from dask_gpumr.errors import FallbackWarning, NotCompilable
from dask_gpumr.graph.cache import cache
from dask_gpumr.graph.text_bag import read_text
from dask_gpumr.methods import add_method
from dask_gpumr.reducers import per_field, per_group, top

if TYPE_CHECKING:
    from dask_gpumr.cluster import LocalGPUCluster

__all__ = [
    "FallbackWarning",
    "LocalGPUCluster",
    "NotCompilable",
    "broadcast",
    "cache",
    "map_reduce",
    "per_field",
    "per_group",
    "primitives",
    "read_text",
    "top",
]

add_method("map_reduce_gpu", map_reduce)


def __getattr__(name: str) -> Any:
    if name != "LocalGPUCluster":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from dask_gpumr.cluster import LocalGPUCluster  # Importing distributed takes a while.

    return LocalGPUCluster

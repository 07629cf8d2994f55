"""GPU MapReduce for Dask."""

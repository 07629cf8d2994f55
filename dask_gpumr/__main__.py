"""``python -m dask_gpumr``, which is ``dask gpumr``."""

from dask_gpumr_command import imported

if __name__ == "__main__":
    imported()()

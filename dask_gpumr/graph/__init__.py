"""Jobs as Dask graphs: recognising inputs, planning tasks, and the Bag that holds the result."""

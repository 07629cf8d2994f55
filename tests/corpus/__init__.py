"""MapReduce jobs in the styles of mrjob, PySpark and dask.bag users.

The jobs are model-written, without knowledge of the compiled subset, to measure how much ordinary
Python compiles. Never reword a job so that it compiles: that would spoil the measure.

Each job takes a folder, writes its seeded input there, and returns (bag, mapper, reducer).
"""

import inspect

from tests.corpus import bag_style, mrjob_style, pyspark_style

JOBS = {
    f"{module.__name__.rpartition('.')[2].removesuffix('_style')}-{name.removeprefix('job_')}": job
    for module in (mrjob_style, pyspark_style, bag_style)
    for name, job in inspect.getmembers(module, inspect.isfunction)
    if name.startswith("job_")
}

"""Python functions to C++.

``capture`` freezes a function on the client. ``compile_mapper`` and ``compile_reducer`` run where
the types are known, in these layers:

=========================================  ======================================================
``expressions``, ``statements``, ``world``  walk the syntax tree, inlining every call
``library_*``                               one entry for each supported function or method
``arithmetic``, ``comparison``,             the meaning of each operation, for the types at hand
``iteration``, ``subscripts``
``builder``, ``merging``, ``cases``         control flow, and the types of variables across it
``ir``, ``outlining``, ``render``           the typed IR, and its C++, which calls cuda/semantics
=========================================  ======================================================
"""

# Importing these fills the table in library.py.
from dask_gpumr.compiler import library_iterables, library_math, library_numbers, library_text  # noqa: F401
from dask_gpumr.compiler.captured import Captured, capture
from dask_gpumr.compiler.numeric_types import numpy_type
from dask_gpumr.compiler.program import Compiled, compile_mapper, compile_reducer

__all__ = ["Captured", "Compiled", "capture", "compile_mapper", "compile_reducer", "numpy_type"]

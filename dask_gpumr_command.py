"""The entry point of ``dask gpumr``.

Dask imports every entry point for each of its commands, and importing ``dask_gpumr`` takes longer
than most of those do. So this module lies outside the package, and imports it only when called.
"""

from __future__ import annotations

import gc
from typing import Any

import click


def imported() -> click.Command:
    """Modules are never garbage, and looking through them would take a fifth of a small job."""
    gc.disable()
    from dask_gpumr.cli import gpumr

    gc.freeze()
    gc.enable()
    return gpumr


class _Deferred(click.Command):
    def make_context(self, *arguments: Any, **named: Any) -> click.Context:
        return imported().make_context(*arguments, **named)


gpumr = _Deferred("gpumr", help="MapReduce on the GPU, with plain Python mappers.")

"""The commands ``dask gpumr run`` and ``dask gpumr info``, and their arguments."""

from __future__ import annotations

import codecs
import os
import runpy
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
from dask.bag import Bag

from dask_gpumr.api import map_reduce
from dask_gpumr.cli import machine, outputs, running, screen
from dask_gpumr.cli.failures import Failure, reported
from dask_gpumr.columns.pairs import Pairs
from dask_gpumr.engines.select import ENGINES
from dask_gpumr.graph.text_bag import own_files, read_text
from dask_gpumr.sources.names import is_local, local_paths

_USUAL_TOP = 20
_HANDLERS = "strict", "replace", "ignore", "backslashreplace", "surrogateescape"


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:  # Without a context, it is shown as one line.
            raise click.UsageError(error.format_message()) from None


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def gpumr() -> None:
    """MapReduce on the GPU, with plain Python mappers."""


@gpumr.command(cls=_Command)
def info() -> None:
    """Show GPUs, versions, the engine, and what to mend."""
    with reported():
        found = machine.survey()
        click.echo(machine.report(found))
        click.echo(machine.row("Test job", machine.trial()))


def _encoding(context: click.Context, option: click.Parameter, name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise click.BadParameter(f"{name!r} is not a text encoding.") from None
    return codecs.lookup(name).name


@gpumr.command(cls=_Command)
@click.argument("job", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help=f"Write the pairs to a file: {', '.join(outputs.FORMATS)}.",
)
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="Keep the N pairs with the largest values."
)
@click.option("--sort", is_flag=True, help="Put the pairs in key order.")
@click.option("--encoding", default="utf-8", callback=_encoding, help="Of FILES. Default: utf-8.")
@click.option(
    "--errors",
    type=click.Choice(_HANDLERS),
    default="strict",
    help="What becomes of bytes that are not in the encoding.",
)
@click.option(
    "--skiprows", type=click.IntRange(0), default=0, metavar="N", help="Skip N lines of each file."
)
@click.option("--engine", type=click.Choice(ENGINES), help="Default: the setting gpumr.engine.")
@click.option("--strict", is_flag=True, help="Fail if the job cannot be compiled.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def run(
    job: Path,
    files: tuple[str, ...],
    output: Path | None,
    top: int | None,
    sort: bool,
    engine: str | None,
    strict: bool,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Run a mapper and a reducer on the lines of files.

    JOB is a Python file that defines `mapper`, and `reducer` unless that is "sum". FILES are
    paths, patterns or URLs. Without --output, --top or --sort, this prints the 20 pairs with the
    largest values.
    """
    with reported(job):
        if job.suffix not in ("", ".py") and files[-1].endswith(".py"):
            raise Failure(f"the job comes first, and {job} is no Python file")
        lines = read_text([path for name in files for path in _paths(name)], **reading)
        if output and output.exists():
            _check_apart(output, job, lines)
        with outputs.writing(output) if output else nullcontext(screen.show) as write:
            mapper, reducer = _load(job)
            with running.connected(scheduler) as client:
                result = map_reduce(
                    lines, mapper, reducer, engine=engine, strict=strict, sort=sort and not top
                )
                with running.Run(result, client, reducer is None and not sort) as started:
                    parts: Iterable[Pairs]
                    left = 0
                    if top:
                        best = started.top(top, must_rank=True)[0]
                        parts = [Pairs([best.sorted()]) if sort else best]
                    elif output or sort:
                        parts = started.partitions()
                    else:
                        best, count = started.top(_USUAL_TOP, must_rank=False)
                        parts, left = [best], count - len(best)
                    for part in parts:
                        write(part)
        if left:
            screen.say(f"... and {left:,} more. See --top, --sort and --output.")


def _paths(name: str) -> list[str]:
    """Unlike ``read_text``, the command takes no local file that only workers have."""
    if os.path.isdir(name):
        raise Failure(f"{name} is a folder: name its files, as in {os.path.join(name, '*.txt')}")
    if not is_local(name):
        return [name]
    if not any(map(os.path.exists, paths := local_paths(name))):
        raise Failure(f"no such file: {name}")
    return paths


def _check_apart(output: Path, job: Path, lines: Bag) -> None:
    for path in str(job), *(file.path for file in own_files(lines) or ()):
        if os.path.exists(path) and output.samefile(path):
            raise Failure(f"the output would overwrite {path}, which this job reads")


def _load(job: Path) -> tuple[Any, Any]:
    """The module is not importable afterwards, so what it defines goes to workers by value."""
    sys.path.insert(0, str(job.resolve().parent))  # As for a script.
    names = runpy.run_path(str(job.absolute()), run_name="__job__")
    if "mapper" not in names:
        raise Failure(f"{job} has no mapper: define mapper(line), which yields (key, value) pairs")
    return names["mapper"], names.get("reducer", "sum")

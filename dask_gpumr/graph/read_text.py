"""Recognises a Bag that is ``dask.bag.read_text`` and nothing more, so that its files can be read
as bytes. Dask's functions are matched by identity, and any other Bag takes the general path."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import tlz
from dask.bag import Bag
from dask.bag.core import reify
from dask.bag.text import attach_path, decode, file_to_blocks
from dask.bytes.core import read_block_from_file
from fsspec.core import OpenFile

from dask_gpumr.sources.files import TextFile, inspect, with_paths
from dask_gpumr.sources.text_format import TextFormat


class _Unrecognised(Exception):
    pass


class _Block(NamedTuple):
    file: OpenFile
    format: TextFormat
    has_path: bool
    start: int = 0
    size: int | None = None  # None for the whole file.


def text_files(bag: Bag) -> list[TextFile] | None:
    """The files whose lines, in order, are the items of ``bag``, if that is all it is."""
    if not bag.name.startswith("bag-from-delayed"):
        return None
    graph: Mapping[Any, Any] = bag.dask
    try:
        blocks = [block for key in bag.__dask_keys__() for block in _blocks(graph, graph[key])]
        if len({(block.format, block.has_path) for block in blocks}) != 1:
            raise _Unrecognised
        files = _whole_files(blocks)
        return with_paths(files) if blocks[0].has_path else files
    except _Unrecognised:
        return None


def _call(graph: Mapping[Any, Any], node: Any) -> tuple[Any, ...]:
    """A task's function and arguments, in either of Dask's notations, with references followed."""
    if isinstance(node, tuple) and node and callable(node[0]):
        return node
    if hasattr(node, "func") and hasattr(node, "key") and not node.kwargs:
        return node.func, *node.args
    key = getattr(node, "target", None) or getattr(node, "key", node)
    if isinstance(key, str) and key in graph and graph[key] is not node:
        return _call(graph, graph[key])
    raise _Unrecognised


def _blocks(graph: Mapping[Any, Any], node: Any) -> list[_Block]:
    match _call(graph, node):
        case (function, inner) if function in (reify, list):
            return _blocks(graph, inner)
        case (function, inner) if function is tlz.concat:
            match _call(graph, inner):
                case (mapper, reader, files) if mapper is map:
                    return [_whole(reader, file) for file in getattr(files, "args", files)]
        case (function, inner, path) if function is attach_path:
            match _blocks(graph, inner):
                case [block] if block.file.path == path and not block.has_path:
                    return [block._replace(has_path=True)]
        case (function, inner, encoding, errors, delimiter) if function is decode:
            # With the other newlines, Dask's blocks split lines or change them.
            if delimiter in ("", "\r", "\r\n") or not isinstance(delimiter, str | None):
                raise _Unrecognised
            format = _format(encoding, errors, delimiter, True)
            match _call(graph, inner):
                case (reader, file, start, size, end) if reader is read_block_from_file:
                    if format.is_raw and end == (delimiter or "\n").encode():
                        return [_Block(file, format, False, start, size)]
        case (reader, file):
            return [_whole(reader, file)]
    raise _Unrecognised


def _whole(reader: Any, file: Any) -> _Block:
    if not (
        isinstance(reader, partial)
        and (reader.func, len(reader.args), [*reader.keywords])
        == (file_to_blocks, 1, ["delimiter"])
        and isinstance(file, OpenFile)
    ):
        raise _Unrecognised
    delimiter = reader.keywords["delimiter"] or file.newline
    return _Block(file, _format(file.encoding, file.errors, delimiter, False), bool(reader.args[0]))


@lru_cache(maxsize=1)
def _format(
    encoding: str | None, errors: str | None, delimiter: str | None, is_in_blocks: bool
) -> TextFormat:
    if encoding is None:  # It is then the worker's locale that decides.
        raise _Unrecognised
    return TextFormat(encoding, errors or "strict", delimiter, is_in_blocks=is_in_blocks)


def _whole_files(blocks: list[_Block]) -> list[TextFile]:
    opened: list[OpenFile] = []
    starts: list[list[int]] = []  # Of each file's blocks.
    ends: list[int | None] = []  # Of each file's last block, or None if that is the whole file.
    for block in blocks:
        if block.start == 0:
            opened.append(block.file)
            starts.append([0])
            ends.append(block.size)
        elif (
            opened and block.size and (block.start, block.file.path) == (ends[-1], opened[-1].path)
        ):
            starts[-1].append(block.start)
            ends[-1] = block.start + block.size
        else:
            raise _Unrecognised
    files = inspect(opened, blocks[0].format)
    if any(end not in (None, file.size) for end, file in zip(ends, files, strict=True)):
        raise _Unrecognised
    if not blocks[0].format.has_seams:
        return files
    if not all(file.is_seekable for file in files):
        raise _Unrecognised
    return [replace(file, seams=tuple(seams)) for file, seams in zip(files, starts, strict=True)]

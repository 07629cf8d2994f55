"""``json.loads``."""

from __future__ import annotations

import json
from functools import partial

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.builder import Builder
from dask_gpumr.compiler.custom import class_of
from dask_gpumr.compiler.library.json_values import DICT, Json
from dask_gpumr.compiler.mappings import new_table
from dask_gpumr.compiler.registry import implements
from dask_gpumr.compiler.types import BYTES, STR
from dask_gpumr.compiler.values import Value, unsupported


@implements(json.loads)
def _loads(b: Builder, /, s: Value) -> Value:
    if not (isinstance(s, ir.Operand) and s.type in (STR, BYTES)):
        is_mistake = class_of(s) in (type(None), bool, int, float, list, dict)
        raise unsupported("json.loads()", s, raises=TypeError if is_mistake else None)
    b.include("json.cuh")
    b.scan(s)
    site = b.site("document")
    site.is_optional = True
    document = b.attempt("py::json::loads", Json(site), b.arena, s)
    b.insist("py::json::is_valid", document, raises=json.JSONDecodeError)
    if not site.is_stored:
        return document
    b.insist("py::json::is_dict", document)
    return new_table(b, dict, partial(DICT.each_item, b, document))

"""Drops the statements whose results nothing reads, which C++ compilers would take long over."""

from __future__ import annotations

from collections import defaultdict

from dask_gpumr.compiler import ir


def prune(statements: list[ir.Statement]) -> None:
    sources: dict[ir.Operand, list[ir.Operand]] = defaultdict(list)
    waiting: list[ir.Operand] = []
    for statement in ir.walk(statements):
        target = _only_effect(statement)
        (sources[target] if target else waiting).extend(ir.operands_of(statement))
    read: set[ir.Operand | None] = {None}
    while waiting:
        read.add(operand := waiting.pop())
        waiting += sources.pop(operand, ())
    _keep(statements, read)


def _only_effect(statement: ir.Statement) -> ir.Variable | None:
    match statement:
        case ir.Assign(ir.Variable() as target):
            return target
        case ir.Call(_, operands, result, False, False) if ir.ARENA not in operands:
            return result
    return None


def _keep(statements: list[ir.Statement], read: set[ir.Operand | None]) -> None:
    statements[:] = [statement for statement in statements if _only_effect(statement) in read]
    for statement in statements:
        if isinstance(statement, ir.If):
            _keep(statement.then, read)
            _keep(statement.otherwise, read)
        else:
            _keep(ir.nested(statement), read)

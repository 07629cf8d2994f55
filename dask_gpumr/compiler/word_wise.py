"""Whether a mapper treats each word of a text by itself, as ``for word in line.split()`` can.

Such a mapper gives the same pairs however a text is cut at whitespace. An engine may then map even
pieces instead of lines, so that no thread is left alone with a long line.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from dask_gpumr.compiler import ir
from dask_gpumr.compiler.stored_lists import is_mutable

_KEEP_WORDS_APART = "py::lower", "py::upper"  # Cutting before these or after comes to the same.
_DROP_SPACES = "py::strip_left", "py::strip_right"
_ONLY_BUDGET = "py::extend_budget", "py::weight"
# The matches of a pattern that keeps within words serve as words do, if only their text is read.
_WORD_MATCHES, _TEXT_OF_MATCH = "py::re::unmatched_words", "py::re::group_of"


def is_word_wise(statements: list[ir.Statement], record: ir.Operand, budget: ir.Variable) -> bool:
    """The text must go only into loops over its words, which alone emit and which share nothing."""
    texts: set[ir.Operand] = {record}
    word_lists: set[ir.Operand] = set()
    mentions = Counter(_mentioned(statements))

    def allows(statement: ir.Statement) -> bool:
        match statement:
            case ir.Assign(target, value):
                for known in texts, word_lists:
                    if value in known:
                        known.add(target)
                return True
            case ir.Call(function, (text, *others), result) if text in texts and result:
                if function in _KEEP_WORDS_APART or (function in _DROP_SPACES and not others):
                    texts.add(result)
                    return True
                is_split = function == "py::split_words" and _is_minus_one(others[0])
                if is_split or _is_call(statement, _WORD_MATCHES):
                    word_lists.add(result)
                    return True
            case ir.Loop([ir.Call(_, (cursor, _, *_), in_place=True) as step, *body]) if (
                cursor in word_lists
            ):
                return is_independent(step, [s for s in body if not isinstance(s, ir.Spend)])
            case ir.Loop() | ir.If():
                return False  # What is known of variables here holds only in straight-line code.
            case ir.Block() | ir.Leave():
                return all(map(allows, ir.nested(statement)))
        return not (_is_call(statement, "emit") or reads_text(statement))

    def reads_text(statement: ir.Statement) -> bool:
        reads = any(
            operand in texts or operand in word_lists for operand in ir.operands_of(statement)
        )
        return reads and not _is_call(statement, *_ONLY_BUDGET, _TEXT_OF_MATCH)

    def is_independent(step: ir.Call, rest: list[ir.Statement]) -> bool:
        match rest:
            case [ir.Call("py::is_false") as test, ir.If(_, [ir.Leave(_, [])], []) as end, *body]:
                inside = list(ir.walk(body))
                own = Counter(_mentioned([step, test, end, *body]))
                changed = {step.operands[1], *(v for s in inside for v in _changed(s))}
                changed = (changed | {*filter(is_mutable, own)}) - {budget}
                return (
                    all(own[variable] == mentions[variable] for variable in changed)
                    and not ir.escapes(body)
                    and not any(map(reads_text, inside))
                )
        return False

    assigned: Counter[ir.Operand] = Counter(
        s.target for s in ir.walk(statements) if isinstance(s, ir.Assign)
    )
    return all(map(allows, statements)) and all(assigned[v] <= 1 for v in texts | word_lists)


def _is_minus_one(operand: ir.Operand) -> bool:
    return isinstance(operand, ir.Constant) and operand.value == -1


def _is_call(statement: ir.Statement, *functions: str) -> bool:
    return isinstance(statement, ir.Call) and statement.function.partition("<")[0] in functions


def _changed(statement: ir.Statement) -> Iterable[ir.Operand]:
    match statement:
        case ir.Assign(target):
            return [target]
        case ir.Call(_, operands, result, _, in_place):
            passed = (x for x in operands if in_place and isinstance(x, ir.Variable))
            return [*passed, *([result] if result else [])]
    return []


def _mentioned(statements: list[ir.Statement]) -> Iterator[ir.Operand]:
    for statement in ir.walk(statements):
        yield from (*ir.operands_of(statement), *_changed(statement))

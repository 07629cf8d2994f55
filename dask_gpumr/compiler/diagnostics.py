"""Why code cannot be compiled, and where."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from dask_gpumr.errors import NotCompilable

_USUAL_ADVICE = "keep to what docs/subset.md lists, or do this step before or after the job"


class Refusal(Exception):
    """A ``NotCompilable`` that has no place yet. The innermost expression or statement adds it."""

    def __init__(
        self, reason: str, advice: str = _USUAL_ADVICE, *, raises: type[Exception] | None = None
    ) -> None:
        super().__init__(reason, advice)
        self.reason, self.advice = reason, advice
        #: What CPython is sure to raise here, if the operation is no good for these types at all.
        self.raises = raises

    def about(self, location: str, subject: str, excerpt: str = "") -> NotCompilable:
        return NotCompilable(
            f"{location}: cannot compile `{subject}`: {self.reason}\n"
            f"{excerpt}Instead: {self.advice}."
        )


@dataclass(frozen=True)
class Source:
    """The definition of one function."""

    node: ast.FunctionDef | ast.Lambda
    filename: str
    lines: dict[int, str]
    #: If not, it is the prelude's, and a refusal is placed where the user calls it.
    is_users: bool = True

    def place(self, refusal: Refusal, node: ast.expr | ast.stmt) -> NotCompilable:
        line = self.lines[node.lineno].rstrip().encode()  # The columns count bytes.
        stop = node.end_col_offset if node.end_lineno == node.lineno else None
        before = line[: node.col_offset].decode().lstrip()
        subject = line[node.col_offset : stop].decode()
        excerpt = f"    {line.decode().lstrip()}\n    {' ' * len(before)}{'^' * len(subject)}\n"
        return refusal.about(f"{self.filename}:{node.lineno}", subject, excerpt)

"""How a job says that some of it cannot run as compiled code."""

from __future__ import annotations


class FallbackWarning(UserWarning):
    """Part of a job runs in CPython: the answer is the same, but it comes slowly."""


class NotCompilable(Exception):
    """Code that is outside the compiled subset. It reaches the user under ``strict=True``.

    The message gives the file, the line, the reason and what to write instead.
    """

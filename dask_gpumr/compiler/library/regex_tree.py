"""A pattern as a tree, and the proofs that parts of it never need to be tried a second way."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.library import regex_sets as sets
from dask_gpumr.compiler.library.regex_sets import END, EVERY, NEWLINE, parser

UNLIMITED = 2**31 - 1
ANYTHING = EVERY | END


class Mode(Enum):
    GREEDY = "MAX_REPEAT"
    LAZY = "MIN_REPEAT"
    POSSESSIVE = "POSSESSIVE_REPEAT"


@dataclass(frozen=True)
class Rest:
    """What is known of all that remains to be matched from some point on."""

    #: It fails unless the next character is one of these.
    first: int = ANYTHING
    never_fails: bool = True
    #: It fails unless the text goes on with these, which are at most 8.
    prefix: bytes = b""


@dataclass(frozen=True)
class Run:
    """A repeat of one character."""

    characters: int
    least: int = 1
    most: int = 1
    mode: Mode = Mode.POSSESSIVE
    then: Rest = Rest(never_fails=False)


@dataclass(frozen=True)
class Mark:
    """Sets one of a match's marks, to the position unless there is a ``value``."""

    number: int
    value: int | None = None


@dataclass(frozen=True)
class Anchor:
    #: In C++.
    test: str
    then: int = ANYTHING


@dataclass(frozen=True)
class Boundary:
    word: int
    is_negated: bool


@dataclass(frozen=True)
class Reference:
    group: int
    ignores_case: bool


@dataclass(frozen=True)
class Branch:
    options: tuple[Nodes, ...]


@dataclass(frozen=True)
class Loop:
    body: Nodes
    least: int
    most: int
    mode: Mode


@dataclass(frozen=True)
class Atomic:
    body: Nodes


@dataclass(frozen=True)
class Look:
    body: Nodes
    #: How many characters before the position the body starts.
    behind: int
    is_negated: bool


Node = Run | Mark | Anchor | Boundary | Reference | Branch | Loop | Atomic | Look
Nodes = tuple[Node, ...]

AT_START, AT_END = Anchor("!at"), Anchor("at == text.size", END)


def walk(nodes: Nodes) -> Iterator[Node]:
    for node in nodes:
        yield node
        for inner in node.options if isinstance(node, Branch) else [getattr(node, "body", ())]:
            yield from walk(inner)


def literal_of(node: Node) -> bytes:
    """The UTF-8 of the one character that it matches, or else nothing."""
    if isinstance(node, Run) and node.least == node.most == node.characters.bit_count() == 1:
        return chr(node.characters.bit_length() - 1).encode()
    return b""


def marks_in(nodes: Nodes) -> list[int]:
    return sorted({node.number for node in walk(nodes) if isinstance(node, Mark)})


def sure_marks(nodes: Nodes) -> Iterator[int]:
    """Those that every match sets."""
    for node in nodes:
        if isinstance(node, Mark):
            yield node.number
        elif isinstance(node, Atomic | Look) or (isinstance(node, Loop) and node.least):
            yield from sure_marks(node.body)


# Parsing


def parse(pattern: re.Pattern[str]) -> tuple[Nodes, bool]:
    """The tree, and whether a match can be empty."""
    if not isinstance(pattern.pattern, str):
        raise Refusal("a bytes pattern is not supported", "decode the text, and use a str pattern")
    parsed = parser.parse(pattern.pattern, pattern.flags & ~re.DEBUG)
    return _nodes(parsed, parsed.state.flags), not parsed.getwidth()[0]


def _nodes(parsed: Any, flags: int) -> Nodes:
    return tuple(node for item in parsed for node in _item(parsed.state, item, flags))


def _item(state: Any, item: tuple[Any, Any], flags: int) -> Nodes:
    match item[0].name, item[1]:
        case (("LITERAL" | "NOT_LITERAL" | "IN" | "ANY"), _):
            return (Run(sets.members(*item, flags)),)
        case "FAILURE", _:
            return (Run(0),)
        case "AT", place:
            return (_anchor(place.name, flags),)
        case "BRANCH", (_, options):
            return (Branch(tuple(_nodes(option, flags) for option in options)),)
        case "SUBPATTERN", (group, added, removed, body):
            if added & ~flags & (re.ASCII | re.UNICODE):  # CPython's search() can overlook it.
                raise Refusal("(?a:...) and (?u:...) are not supported", "flag the whole pattern")
            inner = _nodes(body, (flags | added) & ~removed)
            if not group:
                return inner
            return Mark(2 * group), *inner, Mark(2 * group + 1), Mark(2 * state.groups, group)
        case (("MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT") as name, (least, most, body)):
            bounds = min(least, UNLIMITED), min(most, UNLIMITED)
            return (_repeat(_nodes(body, flags), *bounds, Mode(name)),)
        case "ATOMIC_GROUP", body:
            return (Atomic(_nodes(body, flags)),)
        case (("ASSERT" | "ASSERT_NOT") as name, (direction, body)):
            inner, behind = _nodes(body, flags), body.getwidth()[0] if direction < 0 else 0
            if name == "ASSERT_NOT":
                _refuse_groups(inner, "a negative lookahead or lookbehind")
            return (Look(inner, min(behind, UNLIMITED), name == "ASSERT_NOT"),)
        case "GROUPREF", group:
            return (Reference(group, bool(flags & re.IGNORECASE)),)
    raise Refusal("a conditional (?(group)...) is not supported", "write it as an alternation")


def _anchor(name: str, flags: int) -> Node:
    if name in ("AT_BOUNDARY", "AT_NON_BOUNDARY"):
        return Boundary(sets.category("CATEGORY_WORD", flags), name == "AT_NON_BOUNDARY")
    if name == "AT_BEGINNING" and flags & re.MULTILINE:
        return Anchor("is_line_start(text, at)")
    if name == "AT_END":
        test = "is_line_end" if flags & re.MULTILINE else "is_last_end"
        return Anchor(f"{test}(text, at)", NEWLINE | END)
    return AT_END if name == "AT_END_STRING" else AT_START


def _repeat(body: Nodes, least: int, most: int, mode: Mode) -> Node:
    match body:
        case (Run(characters, 1, 1),):
            return Run(characters, least, most, mode)
    if mode is Mode.POSSESSIVE:
        if sys.version_info < (3, 11, 5):
            raise Refusal("this Python mismatches a possessive repeat of a group", "use (?>...)")
        _refuse_groups(body, "a possessive repeat")
        return Loop((Atomic(body),), least, most, mode)
    if (least, most) == (0, 1):
        return Branch((body, ()) if mode is Mode.GREEDY else ((), body))
    return Loop(body, least, most, mode)


def _refuse_groups(body: Nodes, where: str) -> None:
    """There CPython keeps some marks of attempts that failed, and which depends on the release."""
    if marks_in(body):
        raise Refusal(f"a capturing group in {where} is not supported", "write it as (?:...)")


# Analysis


def preceded(nodes: Nodes, rest: Rest) -> Rest:
    for node in reversed(nodes):
        rest = _preceded(node, rest)
    return rest


def _preceded(node: Node, rest: Rest) -> Rest:
    match node:
        case Mark():
            return rest
        case Run(characters, 0):
            return Rest(characters | rest.first, rest.never_fails)
        case Run(characters):
            literal = literal_of(node)
            return Rest(characters, False, literal and (literal + rest.prefix)[:8])
        case Branch(options):
            first, never_fails = 0, False
            for each in (preceded(option, rest) for option in options):
                first, never_fails = first | each.first, never_fails or each.never_fails
            return Rest(first, never_fails)
        case Loop(body, least):
            first = preceded(body, rest).first
            return Rest(first, False) if least else Rest(first | rest.first, rest.never_fails)
        case Atomic(body):
            return preceded(body, rest)
        case Anchor(_, then):
            return Rest(rest.first & then, False)
        case Look(body, 0, False):
            return Rest(rest.first & first_of(body), False)
        case Reference():
            return Rest(ANYTHING, False)
    return Rest(rest.first, False)


def first_of(nodes: Nodes) -> int:
    return preceded(nodes, Rest()).first


def can_retry(nodes: Nodes) -> bool:
    """Whether they may match in another way when what follows has failed."""
    return any(
        isinstance(node, Branch)
        or (isinstance(node, Run | Loop) and node.mode is not Mode.POSSESSIVE)
        for node in nodes
    )


def needs_stack(node: Node) -> bool:
    return isinstance(node, Loop) and (node.mode is Mode.GREEDY or can_retry(node.body))


def settled(nodes: Nodes, rest: Rest) -> Nodes:
    """The same pattern, possessive or atomic wherever a second try cannot succeed or come."""
    done = []
    for node in reversed(nodes):
        new = _settled(node, rest)
        done.append(Atomic((new,)) if rest.never_fails and can_retry((new,)) else new)
        rest = _preceded(node, rest)
    return tuple(reversed(done))


def _settled(node: Node, rest: Rest) -> Node:
    match node:
        case Run(characters, least, most, mode):
            is_fixed = least == most or not characters & rest.first
            return replace(node, mode=Mode.POSSESSIVE if is_fixed else mode, then=rest)
        case Branch(options):
            branch, later = Branch(tuple(settled(option, rest) for option in options)), 0
            for option in reversed(branch.options):
                if can_retry(option) or first_of(option) & later:
                    return branch
                later |= preceded(option, rest).first
            return Atomic((branch,))
        case Loop(body, least, most, mode):
            first = preceded(body, rest).first | rest.first
            body = settled(body, Rest(first, rest.never_fails and least <= 1))
            is_last = rest.never_fails and mode is Mode.GREEDY
            is_fixed = least == most or is_last or not first_of(body) & rest.first
            mode = Mode.POSSESSIVE if is_fixed and not can_retry(body) else mode
            return Loop(body, least, most, mode)
        case Atomic(body) | Look(body):
            return replace(node, body=settled(body, Rest()))
    return node

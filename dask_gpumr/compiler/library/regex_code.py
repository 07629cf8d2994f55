"""A backtracking matcher for one pattern, as a C++ function that holds only numbers.

The code for a node is given a label to go to if it fails, and gives the label at which what follows
may ask it for another way to match. What it must remember for that is in local variables, its
slots. Only a loop that can go back into an earlier turn saves them on a stack.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, groupby
from typing import Literal

from dask_gpumr.compiler.diagnostics import Refusal
from dask_gpumr.compiler.library import regex_sets as sets
from dask_gpumr.compiler.library import regex_tree as tree
from dask_gpumr.compiler.library.regex_tree import UNLIMITED, Mode, Node, Nodes, Rest, Run

#: "next" is a search that takes no empty match where the last one was empty.
Method = Literal["match", "fullmatch", "search", "next"]

# Compilers take ever longer for each line of a large function: about 10 s with this many tests.
_MOST_TESTS = 1500
_MOST_INLINED_NODES = 150
_SPEND = "if (--steps < 0) return false;"
_ADVANCES = tree.Anchor("at != barred")
_FUNCTION = """\
(py::re::Match<{groups}>& match, i64& steps{arena}) {{
  using namespace py::re;
  const Str text = match.text;
  const i32 barred = match.marks[0] == match.marks[1] ? match.marks[1] : -1;
  i32 start = match.marks[1], {variables};
  {lines}
}}"""


@dataclass(frozen=True)
class Matcher:
    """``name(match, steps)`` says whether it found a match. If it leaves ``steps`` negative, that
    means nothing, and the record must be given up."""

    name: str
    definitions: tuple[str, ...]
    #: Whether the arena is a third argument.
    needs_arena: bool
    #: The groups that may take no part in a match.
    optional: frozenset[int]


@functools.lru_cache(256)
def matcher(pattern: re.Pattern[str], method: Method) -> Matcher:
    nodes, may_be_empty = tree.parse(pattern)
    if method == "fullmatch":
        nodes += (tree.AT_END,)
    if method == "next" and may_be_empty:
        nodes += (_ADVANCES,)
    code = _Code(pattern.groups, is_large=len([*tree.walk(nodes)]) > _MOST_INLINED_NODES)
    code.attempts(nodes, method in ("search", "next"))
    function = code.function()
    name, sure = sets.unique_name("matcher", function), {*tree.sure_marks(nodes)}
    return Matcher(
        name,
        (*filter(None, code.tables), f"static inline bool {name}{function}"),
        code.has_stack,
        frozenset(group for group in range(1, pattern.groups + 1) if 2 * group not in sure),
    )


@functools.lru_cache(256)
def keeps_to_words(pattern: re.Pattern[str]) -> bool:
    """Whether cutting a text at whitespace changes none of its matches."""
    nodes, may_be_empty = tree.parse(pattern)
    spaces = sets.category("CATEGORY_SPACE", re.UNICODE)
    return not may_be_empty and not any(
        isinstance(node, tree.Anchor) or (isinstance(node, Run) and node.characters & spaces)
        for node in tree.walk(nodes)
    )


def _bytes(data: bytes) -> str:
    return f"{len(data)}, {int.from_bytes(data, 'little'):#x}"


class _Code:
    def __init__(self, groups: int, is_large: bool) -> None:
        self._groups, self._is_large = groups, is_large
        self._marks = [f"mark{number}" for number in range(2, 2 * groups + 3)]
        self._variables = ["at", *self._marks]
        #: Those that a second try may read.
        self._slots: list[str] = []
        self._numbers, self._tests = count(), count()
        self.lines: list[str] = []
        #: Code that is reached only by a jump.
        self._aside: list[str] = []
        self.tables: dict[str, None] = {}
        self.has_stack = False

    def function(self) -> str:
        stack = ["Stack stack{arena};"] * self.has_stack
        return _FUNCTION.format(
            groups=self._groups,
            arena=", py::Arena* arena" * self.has_stack,
            variables=", ".join(f"{name} = -1" for name in self._variables),
            lines="\n  ".join([*stack, *self.lines, *self._aside]),
        )

    def attempts(self, nodes: Nodes, searches: bool) -> None:
        lead = next((node for node in nodes if not isinstance(node, tree.Mark)), None)
        if searches and lead is not tree.AT_START:
            self._seek(tree.first_of(nodes))
            failed = self._apart("if (start == text.size) return false;", _SPEND, "at = start;")
            has_references = any(isinstance(node, tree.Reference) for node in tree.walk(nodes))
            if isinstance(lead, Run) and lead.most == UNLIMITED and not has_references:
                # A match from later in the same run would have matched from here too.
                self._aside.append(self._take_all(lead.characters))
            self._aside.append("start = at > start ? at : at + utf8_width(text.data[at]);")
            self._aside.append("goto seek;")
        else:
            self._add("at = start;")
            failed = self._apart("return false;")
        self._sequence(tree.settled(nodes, Rest()), failed)
        self._add(f"match = {{text, {{start, at, {', '.join(self._marks)}}}}};", "return true;")

    def _seek(self, first: int) -> None:
        self._add("seek: at = start;")
        if others := sets.EVERY & ~sets.rough(first):
            self._add(self._take_all(others), "start = at;")
        if not first & sets.END:
            self._add("if (at == text.size) return false;")

    # Pieces of code

    def _add(self, *lines: str) -> None:
        self.lines += lines

    def _label(self) -> str:
        return f"label{next(self._numbers)}"

    def _apart(self, *lines: str) -> str:
        label = self._label()
        self._aside += f"{label}:", *lines
        return label

    def _slot(self, value: str) -> str:
        name = f"slot{next(self._numbers)}"
        self._variables.append(name)
        self._slots.append(name)
        self._add(f"{name} = {value};")
        return name

    def _set(self, characters: int) -> str:
        name, definition = sets.set_type(characters & sets.EVERY)
        self.tables[definition] = None
        return name

    def _take_all(self, characters: int) -> str:
        return f"take_all<{self._set(characters)}>(text, at, steps);"

    def _take_one(self, characters: int) -> str:
        if self._is_large:
            return f"(at = after_one<{self._set(characters)}>(text, at)) >= 0"
        return f"take_one<{self._set(characters)}>(text, at)"

    def _take_bytes(self, data: bytes) -> str:
        if self._is_large:
            return f"(at = after_bytes(text, at, {_bytes(data)})) >= 0"
        return f"take_bytes<{_bytes(data)}>(text, at)"

    def _require(self, test: str, failed: str) -> None:
        if next(self._tests) > _MOST_TESTS:
            raise Refusal("the pattern is too large", "find words, and look them up in a set")
        self._add(f"if (!({test})) goto {failed};")

    def _undoing(self, nodes: Nodes, failed: str) -> str:
        """A label that fails after it has put the marks of ``nodes`` back as they are now."""
        undo = [f"mark{n} = {self._slot(f'mark{n}')};" for n in tree.marks_in(nodes)]
        return self._apart(*undo, f"goto {failed};") if undo else failed

    @contextmanager
    def _without_retry(self, body: Nodes) -> Iterator[None]:
        """Forget what the code within would need for a second try."""
        kept = len(self._slots)
        top = self._slot("stack.size") if any(map(tree.needs_stack, tree.walk(body))) else None
        yield
        del self._slots[kept:]
        if top:
            self._add(f"stack.size = {top};")

    # Nodes

    def _sequence(self, nodes: Nodes, failed: str) -> str:
        for is_literal, alike in groupby(nodes, lambda node: bool(tree.literal_of(node))):
            if is_literal:
                data = b"".join(map(tree.literal_of, alike))
                for at in range(0, len(data), 8):
                    self._require(self._take_bytes(data[at : at + 8]), failed)
            else:
                for node in alike:
                    failed = self._node(node, failed)
        return failed

    def _node(self, node: Node, failed: str) -> str:
        match node:
            case Run():
                return self._run(node, failed)
            case tree.Branch(options):
                return self._branch(options, failed)
            case tree.Loop():
                return self._loop(node, failed)
            case tree.Look():
                return self._look(node, failed)
            case tree.Atomic(body):
                failed = self._undoing(body, failed)
                with self._without_retry(body):
                    self._sequence(body, failed)
            case tree.Mark(number, value):
                failed = self._undoing((node,), failed)
                self._add(f"mark{number} = {value or 'at'};")
            case tree.Anchor(test):
                self._require(test, failed)
            case tree.Boundary(word, is_negated):
                if is_negated and not re.match(r"\B", ""):
                    self._require("text.size", failed)
                self._require(f"{'!' * is_negated}is_boundary<{self._set(word)}>(text, at)", failed)
            case tree.Reference(group, ignores_case):
                marks = f"mark{2 * group}, mark{2 * group + 1}"
                self._require(f"take_again<{int(ignores_case)}>(text, at, {marks}, steps)", failed)
        return failed

    def _run(self, run: Run, failed: str) -> str:
        members, least, more = self._set(run.characters), run.least, run.most - run.least
        if least > 1 or (least and (not more or run.mode is Mode.LAZY)):
            exactly = f"take<{members}>(text, at, {least}, steps) == {least}"
            self._require(exactly if least > 1 else self._take_one(run.characters), failed)
            least = 0
        if not more:
            return failed
        if run.mode is Mode.LAZY:
            return self._lazy_run(run, failed)
        floor = self._slot(f"at + {least}")
        if run.most == UNLIMITED:
            self._add(self._take_all(run.characters))
        else:
            self._add(f"take<{members}>(text, at, {least + more}, steps);")
        if least:
            self._require(f"at >= {floor}", failed)
        if run.mode is Mode.POSSESSIVE:
            return failed
        back, then = self._label(), run.then
        stops = f"{self._set(sets.rough(then.first & run.characters))}, {_bytes(then.prefix)}"
        # Going back comes before the first try too, so that a warp's threads go on together.
        is_ready = self._slot(f"begins<{_bytes(then.prefix)}>(text, at)")
        self._add(f"{back}:")
        self._require(f"{is_ready} || give_back<{stops}>(text, {floor}, at, steps)", failed)
        end = self._slot("at")
        return self._apart(f"at = {end}; {is_ready} = 0; {_SPEND}", f"goto {back};")

    def _lazy_run(self, run: Run, failed: str) -> str:
        onward, test = self._label(), self._take_one(run.characters)
        if run.most < UNLIMITED:
            test = f"{self._slot(str(run.most - run.least))}-- && {test}"
        self._add(f"{onward}:;")
        if run.most == UNLIMITED and (passed := run.characters & ~sets.rough(run.then.first)):
            self._add(self._take_all(passed))
        end = self._slot("at")
        return self._apart(
            f"at = {end}; {_SPEND}", f"if ({test}) goto {onward};", f"goto {failed};"
        )

    def _branch(self, options: tuple[Nodes, ...], failed: str) -> str:
        start, chosen, done = self._slot("at"), self._slot("0"), self._label()
        lead, retries = self._slot("lead_bit(text, at)"), []
        for number, option in enumerate(options):
            other = self._label()
            if options[2:]:
                self._require(f"{lead} & {sets.lead_bits(tree.first_of(option)):#x}", other)
            retries.append(f"case {number}: goto {self._sequence(option, other)};")
            self._add(f"{chosen} = {number}; goto {done};", f"{other}: at = {start};")
        self._add(f"steps -= {len(options) // 16}; goto {failed};", f"{done}:;")
        return self._apart(_SPEND, f"switch ({chosen}) {{ default:", *retries, "}")

    def _look(self, look: tree.Look, failed: str) -> str:
        failed = self._undoing(look.body, failed)
        missed = self._label() if look.is_negated else failed
        with self._without_retry(look.body):
            start = self._slot("at")
            if look.behind:
                self._add(f"steps -= {look.behind // 8};")
                self._require(f"step_back(text, at, {look.behind})", missed)
            self._sequence(look.body, missed)
        if look.is_negated:
            self._add(f"goto {failed};", f"{missed}:;")
        self._add(f"at = {start};")
        return failed

    def _loop(self, loop: tree.Loop, failed: str) -> str:
        """As in CPython, no turn beyond the least number follows such a turn that was empty."""
        is_stacked, is_lazy = tree.needs_stack(loop), loop.mode is Mode.LAZY
        self.has_stack |= is_stacked
        back = failed = self._undoing(loop.body, failed)
        head, turn, missed, done = (self._label() for _ in range(4))
        turns, last, start = self._slot("0"), self._slot("-1"), self._slot("at")
        is_due, may_turn = f"{turns} < {loop.least}", f"{turns} < {loop.most} && at != {last}"
        self._add(f"{head}: {start} = at;")
        self._require(is_due if is_lazy else f"{is_due} || ({may_turn})", done)
        self._add(f"{turn}: {_SPEND}")
        top, kept = len(self.lines), len(self._slots)
        self._add(f"if ({turns}++ >= {loop.least}) {last} = at;")
        retry = self._sequence(loop.body, missed)
        self._add(f"goto {head};", f"{missed}: --{turns};")
        if is_stacked:
            frame = ", ".join(["at", last, *self._slots[kept:]])
            self.lines.insert(top, f"if (!stack.push({frame})) return steps = -1, false;")
            self._add(f"stack.pop({frame});")
            back = self._apart(f"if ({turns}) goto {retry};", f"goto {failed};")
        else:
            del self._slots[kept:]
            self._add(f"at = {start};")
        self._add(f"goto {back};" if is_lazy else f"if ({is_due}) goto {back};", f"{done}:;")
        if not is_lazy:
            return back
        return self._apart(f"at = {start};", f"if ({may_turn}) goto {turn};", f"goto {back};")

"""What is learned about the lists, sets and dicts that each expression makes.

A container stays a matter for the compiler alone until something needs it in memory, and its items
have the types of all that is ever put in it. Both show only after the code that makes it, so a
function is lowered again until nothing new is learned.
"""

from __future__ import annotations

from collections.abc import Hashable

from dask_gpumr.compiler.values import UNSET, Value


class Sites:
    def __init__(self) -> None:
        self._sites: dict[Hashable, Site] = {}
        #: Whether something was learned since lowering began. Its code is then of no use.
        self.have_changed = False
        #: Whether the function changes any container after making it.
        self.are_changeable = False
        #: Once this is stored, all are.
        self.every = Site(self)

    def at(self, place: Hashable) -> Site:
        return self._sites.get(place) or self._sites.setdefault(place, Site(self))

    def forget_items(self) -> None:
        for site in self._sites.values():
            site.holders = [UNSET, UNSET]


class Site:
    def __init__(self, sites: Sites) -> None:
        self._sites, self._is_stored = sites, False
        self._same_as: Site | None = None
        #: Whether it stays as it is when all others are stored, as a container that is data can.
        self.is_optional = False
        #: How many loops were open when it last made a container.
        self.loop_depth = 0
        #: Holders, as ``merging.py`` makes them, for a list's items, or for keys and for values.
        self.holders: list[Value] = [UNSET, UNSET]

    @property
    def root(self) -> Site:
        return self._same_as.root if self._same_as else self

    @property
    def is_stored(self) -> bool:
        return self._is_stored or (self._sites.every._is_stored and not self.is_optional)

    def store(self) -> None:
        if not self.is_stored:
            self._is_stored = self._sites.have_changed = True
            self._sites.forget_items()  # They may include this one's earlier form.

    def widen(self, part: int, holder: Value) -> None:
        self.root.holders[part] = holder
        self._sites.have_changed = True

    def join(self, other: Site) -> None:
        """For containers that meet in one variable."""
        if self.root is not other.root:
            other.root._same_as = self.root
            self._sites.have_changed = True

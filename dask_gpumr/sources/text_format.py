"""How the bytes of a text file become records, and which of that a device can do."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dask_gpumr.sources.code_pages import code_page
from dask_gpumr.sources.line_ends import Delimiter, Ends, Newlines, WideNewlines

NEWLINES = ("", "\n", "\r", "\r\n")  # The delimiters that `open` knows. The first means any.
# The error handlers under which no byte vanishes, and what they put in the place of bad ones.
_SUBSTITUTES = {
    "strict": "",
    "replace": "\ufffd",
    "backslashreplace": "\\x0123456789abcdef",
    "surrogateescape": "",
}
_MARK = "\ufeff"
_UTF16 = {"little": "utf-16-le", "big": "utf-16-be"}
_WIDE_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE  # UTF-32-LE's too.


@dataclass(frozen=True)
class TextFormat:
    """How bytes become records. Without a delimiter, they are lines with universal newlines."""

    encoding: str = "utf-8"
    errors: str = "strict"
    delimiter: str | None = None
    drops_bom: bool = False
    skiprows: int = 0
    #: Whether Dask reads the file with a blocksize, which changes what a delimiter means.
    is_in_blocks: bool = False
    #: "little" or "big", for one file whose lines are found in its UTF-16. See `starting_with`.
    byte_order: str | None = None

    def __post_init__(self) -> None:
        if self._codec == "utf-8-sig" and not self.is_in_blocks:  # Dask decodes each block anew.
            vars(self).update(encoding="utf-8", drops_bom=True)
        elif self.code_page is not None:  # It has no mark.
            vars(self).update(drops_bom=False)

    @property
    def _codec(self) -> str:
        return codecs.lookup(self.encoding).name

    @property
    def may_be_wide(self) -> bool:
        is_plain = self.delimiter is None and not self.is_in_blocks
        return is_plain and self._codec.startswith("utf-16") and self.errors in _SUBSTITUTES

    def starting_with(self, head: bytes) -> TextFormat:
        """If it `may_be_wide`: for a file of whole code units with these first two, or else b"".

        A second mark is left to the decoder, after which one more may be dropped.
        """
        for order, codec in _UTF16.items():
            mark = _MARK.encode(codec)
            is_marked = self._codec == "utf-16" and head[:2] == mark != head[2:]
            if head and (is_marked or self._codec == codec):
                return replace(self, byte_order=order)
        return replace(self, byte_order=None)

    def is_refuted_by(self, head: bytes) -> bool:
        """Whether a file's first bytes show another encoding, and raise if they are decoded."""
        return (self._codec, self.errors) == ("utf-8", "strict") and head.startswith(_WIDE_MARKS)

    @cached_property
    def mark(self) -> bytes:
        """What is left out if the first Extent starts with it."""
        is_dropped = self.drops_bom or (self.byte_order and self._codec == "utf-16")
        return _MARK.encode(self.extent_codec[0]) if is_dropped else b""

    @property
    def code_page(self) -> NDArray[np.uint32] | None:
        """If an Extent is in one."""
        return code_page(self.encoding) if self.is_raw else None

    @cached_property
    def is_raw(self) -> bool:
        """Whether a file's own bytes can be divided into its lines before they are decoded."""
        if self.byte_order:
            return True
        is_paged = code_page(self.encoding) is not None and (self.delimiter or "").isascii()
        if not (is_paged or self._codec == "utf-8") or self.errors not in _SUBSTITUTES:
            return False
        unencoded = f"[\ud800-\udfff{re.escape(_SUBSTITUTES[self.errors])}]"
        return not re.search(unencoded, self.delimiter or "")

    @cached_property
    def ends(self) -> Ends:
        if self.byte_order:
            return WideNewlines(self.byte_order)
        text = (self.delimiter or "").encode("utf-8", "surrogatepass")
        return Delimiter(text) if text else Newlines()

    @property
    def has_empty_last(self) -> bool:
        """Whether an empty line follows a delimiter that ends a file."""
        return self.delimiter not in (None, *NEWLINES) and not self.is_in_blocks

    @property
    def has_seams(self) -> bool:
        """Whether the lines depend on where Dask's blocks start."""
        return self.is_in_blocks and isinstance(self.ends, Delimiter) and self.ends.overlaps_itself

    @property
    def extent_codec(self) -> tuple[str, str]:
        """How to decode an Extent, which has been transcoded unless it is raw."""
        if self.byte_order:
            return _UTF16[self.byte_order], self.errors
        return (self.encoding, self.errors) if self.is_raw else ("utf-8", "surrogatepass")

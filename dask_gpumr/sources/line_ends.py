"""Where the records of a text end, in bytes. ``cuda/kernels/lines.cu`` finds the same places."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise

import numpy as np

_SMALLEST_READ = _EDGE_BYTES = 1 << 16
_UNCOPIED_BYTES = 1 << 20

Block = bytes | memoryview


class Ends(ABC):
    """`first` and `last` find *cuts*: ends that can be told from the bytes around them.

    Their ``data`` starts with a record, or has `context` bytes before ``start``.
    """

    context = 0
    unit = 1  # All offsets and lengths are multiples of so many bytes.

    @abstractmethod
    def first(self, data: bytes | bytearray, start: int) -> int:
        """The first cut after ``start``, or 0. One at the end of ``data`` may be missed."""

    @abstractmethod
    def last(self, data: bytes | bytearray, start: int, limit: int) -> int:
        """The last cut after ``start`` and up to ``limit``, or 0. ``data`` must go on if it can."""

    @abstractmethod
    def split(self, block: bytes) -> list[bytes]:
        """Whole records, with their ends. None is empty."""

    @abstractmethod
    def count(self, block: bytes) -> int:
        """How many ends these whole records have."""

    def blocks(self, read: Callable[[int], Block], size: int) -> Iterator[tuple[Block, bool]]:
        r"""All that ``read`` gives, in blocks of at most ``size`` bytes or up to the next cut.

        Each comes with whether it is the last.

        >>> import io
        >>> list(Newlines().blocks(io.BytesIO(b"a\nb\rlong\r\nc").read, 4))
        [(b'a\nb\r', False), (b'long\r\n', False), (b'c', True)]
        """
        held, size = bytearray(), size + -size % self.unit
        searched = 0  # There is no cut up to here.
        while more := read(max(size + self.unit - len(held), _SMALLEST_READ)):
            is_large = _UNCOPIED_BYTES <= len(more) <= size + self.unit - len(held)
            if is_large and (inner := self._inner_cuts(more)):  # A copy would hold the GIL.
                yield bytes(held) + more[: inner.start], False
                yield memoryview(more)[inner.start : inner.stop], False
                held, searched = bytearray(more[inner.stop :]), 0
                continue
            held += more
            while len(held) > size:
                end = 0 if searched else self.last(held, 0, size)
                if (end := end or self.first(held, searched)) in (0, len(held)):
                    searched = len(held) - self.unit
                    break
                block, searched = bytes(memoryview(held)[:end]), 0
                del held[:end]
                yield block, False
        if held:
            yield bytes(held), True

    def _inner_cuts(self, data: Block) -> range:
        """From its first cut to its last, if each is near its end."""
        head, tail = bytes(data[:_EDGE_BYTES]), bytes(data[-_EDGE_BYTES:])
        first = self.first(head, self.context)
        last = self.last(tail, self.context, len(tail) - self.unit)
        return range(first, len(data) - len(tail) + last) if first and last else range(0)


class Newlines(Ends):
    """After a line feed, a carriage return, or the two together."""

    def first(self, data: bytes | bytearray, start: int) -> int:
        feed = data.find(b"\n", start)
        return data.find(b"\r", start, max(feed - 1, 0) if feed >= 0 else -1) + 1 or feed + 1

    def last(self, data: bytes | bytearray, start: int, limit: int) -> int:
        feed = data.rfind(b"\n", start, limit) + 1
        return data.rfind(b"\r", feed or start, limit - data.startswith(b"\n", limit)) + 1 or feed

    def split(self, block: bytes) -> list[bytes]:
        return block.splitlines(keepends=True)

    def count(self, block: bytes) -> int:
        returns = block.count(b"\r") - block.count(b"\r\n") if b"\r" in block else 0
        return block.count(b"\n") + returns


class WideNewlines(Newlines):
    r"""The same in UTF-16.

    >>> WideNewlines("big").split("\u0a00\r\nb".encode("utf-16-be"))
    [b'\n\x00\x00\r\x00\n', b'\x00b']
    """

    unit = 2

    def __init__(self, byte_order: str) -> None:
        self._dtype = np.dtype("<u2" if byte_order == "little" else ">u2")

    def _narrow(self, data: bytes | bytearray, start: int = 0) -> bytes:
        """A byte for each code unit."""
        return np.minimum(np.frombuffer(data[start:], self._dtype), 128).astype(np.uint8).tobytes()

    def first(self, data: bytes | bytearray, start: int) -> int:
        found = super().first(self._narrow(data, start), 0)
        return found and start + 2 * found

    def last(self, data: bytes | bytearray, start: int, limit: int) -> int:
        found = super().last(self._narrow(data, start), 0, (limit - start) // 2)
        return found and start + 2 * found

    def split(self, block: bytes) -> list[bytes]:
        bounds = accumulate(map(len, super().split(self._narrow(block))), initial=0)
        return [block[2 * start : 2 * stop] for start, stop in pairwise(bounds)]

    def count(self, block: bytes) -> int:
        return super().count(self._narrow(block))


class Delimiter(Ends):
    """After each occurrence that ``str.split`` takes.

    Of occurrences that overlap, only the first is a cut: whether a later one is taken depends on
    how many came before it.

    >>> dollars = Delimiter(b"$$")
    >>> dollars.split(b"a$$$$$b$$"), dollars.first(b"a$$$$$b$$", 3)
    ([b'a$$', b'$$', b'$b$$'], 9)
    """

    def __init__(self, text: bytes) -> None:
        self.text, self.context = text, 2 * len(text) - 2
        shifts = [at for at in range(1, len(text)) if text.startswith(text[at:])]
        self.overlaps_itself = bool(shifts)
        alone = b"".join(b"(?<!%b)" % re.escape(text[:shift] + text) for shift in shifts)
        self._first = re.compile(re.escape(text) + alone)
        self._last = re.compile(b"(?s).*" + self._first.pattern)

    def first(self, data: bytes | bytearray, start: int) -> int:
        found = self._first.search(data, start + 1 - len(self.text))
        return found.end() if found else 0

    def last(self, data: bytes | bytearray, start: int, limit: int) -> int:
        found = self._last.match(data, start + 1 - len(self.text), limit)
        return found.end() if found else 0

    def split(self, block: bytes) -> list[bytes]:
        *ended, rest = block.split(self.text)
        return [record + self.text for record in ended] + [rest] * bool(rest)

    def count(self, block: bytes) -> int:
        return block.count(self.text)

    def unended(self, block: bytes) -> int:
        """The length of what follows the last end."""
        return len(block.split(self.text)[-1])

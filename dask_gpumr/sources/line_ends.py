"""Where lines end, in bytes: after a line feed, a carriage return, or the two together."""

from __future__ import annotations

from collections.abc import Callable, Iterator

_SMALLEST_READ = 1 << 16


def first_line_end(data: bytes | bytearray, start: int = 0) -> int:
    """Or 0 if there is none. A carriage return that comes last may be half of one."""
    feed = data.find(b"\n", start)
    return data.find(b"\r", start, max(feed - 1, 0) if feed >= 0 else -1) + 1 or feed + 1


def last_line_end(data: bytes | bytearray, limit: int) -> int:
    """Up to ``limit``, or 0 if there is none. ``data`` must go on after ``limit``."""
    feed = data.rfind(b"\n", 0, limit) + 1
    return data.rfind(b"\r", feed, limit - data.startswith(b"\n", limit)) + 1 or feed


def line_blocks(read: Callable[[int], bytes], size: int) -> Iterator[bytes]:
    r"""All that ``read`` gives, in blocks of whole lines: at most ``size`` bytes, or one line.

    >>> import io
    >>> list(line_blocks(io.BytesIO(b"a\nb\rlong\r\nc").read, 4))
    [b'a\nb\r', b'long\r\n', b'c']
    """
    held = bytearray()
    searched = 0  # No line ends before here.
    while more := read(max(size + 1 - len(held), _SMALLEST_READ)):
        held += more
        while len(held) > size:
            end = 0 if searched else last_line_end(held, size)
            if not (end := end or first_line_end(held, searched)):
                searched = len(held) - 1
                break
            block, searched = bytes(memoryview(held)[:end]), 0
            del held[:end]
            yield block
    if held:
        yield bytes(held)

"""The sizes that the radix sort's kernels are compiled with. None of them changes a result."""

from __future__ import annotations

from dataclasses import dataclass, replace

from dask_gpumr.engines.cuda.gpu import Limits


@dataclass(frozen=True)
class Tuning:
    threads: int  # In a block that partitions a tile; at least one for each digit.
    items: int  # For each of those threads.
    blocks: int  # On a multiprocessor at once, which bounds a thread's registers.
    bits: int = 8  # In a digit.
    window: int = 2  # Earlier tiles that a thread looks back at in one go.
    # The same three for the kernel that counts digits.
    count_threads: int = 1024
    count_items: int = 8
    count_blocks: int = 2
    count_bytes: int = 64 * 1024  # Shared memory that copies of the histogram may fill.
    narrow_count: int = 2**30 - 1  # The most items for which offsets have 32 bits.

    @property
    def tile(self) -> int:
        return self.threads * self.items

    def shape(self, item_bytes: int, offset_bytes: int) -> str:
        """The members of a Shape for BlockPartition, in C++."""
        return f"""
            using Offset = u{8 * offset_bytes};
            static constexpr int THREADS = {self.threads}, ITEMS = {self.items},
              BLOCKS = {self.blocks}, BITS = {self.bits}, WINDOW = {self.window},
              SHARED_BYTES = {self.shared_bytes(item_bytes)};
        """

    def shared_bytes(self, item_bytes: int) -> int:
        """An upper bound of the size of BlockPartition."""
        warps, digits = self.threads // 32, 1 << self.bits
        return self.tile * item_bytes + digits * (8 + 4 * warps) + 12 * warps + 64


# By the bytes of an item. Writing long runs matters more than many threads do, so tiles are large.
_MEASURED = {
    4: Tuning(threads=256, items=72, blocks=2),
    8: Tuning(threads=384, items=56, blocks=1),
    16: Tuning(threads=384, items=28, blocks=1),
}
_RESERVED_BYTES = 2048  # Of each block's shared memory: static variables and the driver's part.


def _for_rows(item_bytes: int) -> Tuning:
    """As many bytes for each thread as the widest measured items have."""
    return Tuning(threads=384 if item_bytes <= 64 else 256, items=448 // item_bytes, blocks=1)


def choose_tuning(limits: Limits, item_bytes: int) -> Tuning:
    """What was fastest on an H100, cut down to what this device holds."""
    if limits.threads < 256:  # Too few for 8-bit digits: an emulator, which wants tiny tiles.
        threads = limits.threads
        bits = threads.bit_length() - 1
        return Tuning(threads, 3, 1, bits, count_threads=threads, count_items=2, count_bytes=8192)
    tuning = _MEASURED.get(item_bytes) or _for_rows(item_bytes)
    while tuning.shared_bytes(item_bytes) + _RESERVED_BYTES > limits.shared_bytes // tuning.blocks:
        tuning = replace(tuning, items=tuning.items - 1)
    return replace(tuning, count_bytes=min(tuning.count_bytes, limits.shared_bytes))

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
    window: int = 4  # Earlier tiles that a thread looks back at in one go.
    count_threads: int = 1024
    count_items: int = 8
    count_blocks: int = 2
    count_bytes: int = 64 * 1024  # Shared memory that copies of the histogram may fill.
    narrow_count: int = 2**30 - 1  # The most items for which offsets have 32 bits.

    @property
    def tile(self) -> int:
        return self.threads * self.items

    def shared_bytes(self, item_bytes: int) -> int:
        """An upper bound of the size of BlockPartition."""
        warps, digits = self.threads // 32, 1 << self.bits
        return self.tile * item_bytes + digits * (8 + 4 * warps) + 12 * warps + 16


# By the bytes in a key and its value, padded.
_MEASURED = {
    4: Tuning(threads=512, items=24, blocks=2),
    8: Tuning(threads=512, items=16, blocks=2),
    16: Tuning(threads=512, items=8, blocks=2),
}
_STATIC_SHARED_BYTES = 64


def choose_tuning(limits: Limits, item_bytes: int) -> Tuning:
    """What was fastest on an H100, cut down to what this device holds."""
    if limits.threads < 256:
        bits = limits.threads.bit_length() - 1
        return Tuning(limits.threads, 3, 1, bits, 2, limits.threads, 2, count_bytes=8192)
    tuning = _MEASURED[max(item_bytes, 4)]
    while tuning.shared_bytes(item_bytes) + _STATIC_SHARED_BYTES > limits.shared_bytes:
        tuning = replace(tuning, items=tuning.items - 1)
    return replace(tuning, count_bytes=min(tuning.count_bytes, limits.shared_bytes))

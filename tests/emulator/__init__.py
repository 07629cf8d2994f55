"""A GPU for machines without one: the real kernel sources, run on fibers.

Threads and blocks take turns in a seeded random order, and switch at every barrier, warp operation,
atomic and fence. That shows missing barriers and wrong protocols, but not weak memory ordering.
"""

from tests.emulator.gpu import EmulatedGpu, KernelError

__all__ = ["EmulatedGpu", "KernelError"]

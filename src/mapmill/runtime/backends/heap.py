"""Keep malloc from returning each batch's memory to Linux, only to fault it in again for the next batch.

A page fault takes longer than most kernels spend on a page. Nothing here writes to the memory that it
reserves, and with another allocator than glibc's it has no effect.
"""

from __future__ import annotations

import numpy as np

from mapmill.kernels.kernel import U8
from mapmill.runtime.planning.memory import MIB, Limits

_STRETCH = 30 * MIB  # Two fit in one of glibc's heaps.
_MOST_STRETCHES = 16


def reserve_heap(limits: Limits) -> list[U8]:
    """Reserve stretches of huge pages for the calling thread. They stay while the result is alive."""
    count = min(limits.budget // (8 * limits.workers * _STRETCH), _MOST_STRETCHES)
    # Once a large block has been freed, malloc takes smaller ones from its heaps, and keeps some at hand.
    np.empty(_STRETCH + MIB if count else 16 * MIB, np.uint8)
    # NumPy asks for huge pages for a large array. That holds for its addresses, whatever is put there later.
    stretches = [np.empty(_STRETCH, np.uint8) for _ in range(count)]
    for stretch in stretches:
        stretch.resize(1, refcheck=False)  # The byte that is left keeps malloc from giving up the heap.
    return stretches

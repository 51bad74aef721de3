"""Java's hash of a string of bytes."""

from __future__ import annotations

import numpy as np

from mapmill.columns.strings import Strings
from mapmill.kernels.kernel import I64, U8, kernel


@kernel
def _hash_strings(data: U8, starts: I64, ends: I64, seed: int, hashes: I64) -> int:
    for row in range(len(starts)):
        hashed = seed
        for at in range(starts[row], ends[row]):
            hashed = (31 * hashed + (data[at] ^ 128) - 128) & 0xFFFFFFFF  # Java's bytes are signed.
        hashes[row] = hashed
    return 0


def hash_strings(strings: Strings, seed: int = 1) -> I64:
    """h = 31 h + byte, in 32 bits. With the seed 1, it is the hash of Hadoop's Text."""
    hashes = np.empty(len(strings), np.int64)
    _hash_strings(strings.data, strings.starts, strings.ends, seed, hashes)
    return hashes

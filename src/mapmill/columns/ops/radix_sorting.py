"""Sort integers that hold a short key above their own position."""

from __future__ import annotations

import numpy as np

from mapmill.kernels.kernel import I64, kernel

#: With more bits, a pass would write to more places than the processor's first cache holds.
_DIGIT_BITS = 11
#: With more passes or fewer words, NumPy's sort is the quicker.
_MOST_PASSES, _FEWEST_WORDS = 4, 4096


@kernel
def _sort_by_digit(words: I64, shift: int, places: I64, out: I64) -> int:
    """`places` arrives zeroed, with an entry for each digit."""
    mask, total = len(places) - 1, 0
    for i in range(len(words)):
        places[words[i] >> shift & mask] += 1
    for digit in range(len(places)):
        total, places[digit] = total + places[digit], total
    for i in range(len(words)):
        word = words[i]
        at = places[word >> shift & mask]
        out[at], places[word >> shift & mask] = word, at + 1
    return 0


def sort_words(words: I64, low: int, high: int) -> I64:
    """The words in order. They are used up. Their bits below `low` ascend, and none is set from `high` on."""
    passes = -(-(high - low) // _DIGIT_BITS)
    if passes > _MOST_PASSES or len(words) < _FEWEST_WORDS:
        words.sort()
    elif passes:
        bits, spare = -(-(high - low) // passes), np.empty_like(words)
        for shift in range(low, high, bits):
            _sort_by_digit(words, shift, np.zeros(1 << bits, np.int64), spare)
            words, spare = spare, words
    return words

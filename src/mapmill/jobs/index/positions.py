"""Write where each word stands in its file, in the form that `mapmill.jobs.search.phrases` reads."""

from __future__ import annotations

import numpy as np

from mapmill.kernels.kernel import I64, U8, kernel


@kernel
def _scatter(codes: I64, file_bounds: I64, first_position: int, cursors: I64, out: U8) -> int:
    """A counting sort. `cursors` must be all zeros, and has one entry more than there are codes."""
    for row in range(len(codes)):
        if codes[row] >= 0:
            cursors[codes[row] + 1] += 4
    for code in range(1, len(cursors)):
        cursors[code] += cursors[code - 1]
    position = first_position
    for file in range(len(file_bounds) - 1):
        for row in range(file_bounds[file], file_bounds[file + 1]):
            if codes[row] >= 0:
                at = cursors[codes[row]]
                cursors[codes[row]] = at + 4
                out[at] = position & 127 | 128
                out[at + 1] = position >> 7 & 127 | 128
                out[at + 2] = position >> 14 & 127 | 128
                out[at + 3] = position >> 21 & 127 | 128
            position += 1
        position = 0
    return int(cursors[len(cursors) - 1])


def positions_by_word(codes: I64, distinct_words: int, file_bounds: I64, first_position: int) -> U8:
    """Each word's position in its file, in order of code, then of file, then of position.

    A stop word has the code -1: it takes up a position, but is not written. The first file may have begun
    in an earlier batch, so its words count from `first_position`.
    """
    out = np.empty(4 * len(codes), np.uint8)
    return out[: _scatter(codes, file_bounds, first_position, np.zeros(distinct_words + 1, np.int64), out)]

"""Turn a batch's words, file by file, into postings, word by word. It is a counting sort in two passes.

Words are given as codes. A stop word has the code -1: it takes up a position, but is not counted.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mapmill.kernels.kernel import I64, U8, kernel


class Inverted(NamedTuple):
    """A row for each word in each file, in order of code and then of file."""

    codes: I64
    #: The file's place in the batch.
    files: I64
    counts: I64
    #: The rows' positions, in the form that `mapmill.jobs.search.phrases` reads.
    positions: U8
    #: Each file's number of words, less its stop words.
    lengths: I64


@kernel
def _count(codes: I64, file_bounds: I64, state: I64, lengths: I64) -> int:
    """Fills three words of `state` for each code: 0, its first row and its first byte of positions."""
    for file in range(len(lengths)):
        length = 0
        for mention in range(file_bounds[file], file_bounds[file + 1]):
            own = 3 * codes[mention]
            if own >= 0:
                state[own + 1] += int(state[own] != file + 1)
                state[own] = file + 1
                state[own + 2] += 4
                length += 1
        lengths[file] = length
    rows = 0
    size = 0
    for code in range(len(state) // 3):
        own = 3 * code
        rows += state[own + 1]
        size += state[own + 2]
        state[own] = 0
        state[own + 1] = rows - state[own + 1]
        state[own + 2] = size - state[own + 2]
    return rows


@kernel
def _scatter(
    codes: I64,
    file_bounds: I64,
    first_position: int,
    state: I64,
    words: I64,
    files: I64,
    counts: I64,
    out: U8,
) -> int:
    """Positions are written unless `out` is empty."""
    position = first_position
    for file in range(len(file_bounds) - 1):
        for mention in range(file_bounds[file], file_bounds[file + 1]):
            own = 3 * codes[mention]
            if own >= 0:
                state[own + 1] += int(state[own] != file + 1)
                state[own] = file + 1
                row = state[own + 1] - 1
                words[row] = codes[mention]
                files[row] = file
                counts[row] += 1
                if len(out):
                    at = state[own + 2]
                    state[own + 2] = at + 4
                    out[at] = position & 127 | 128
                    out[at + 1] = position >> 7 & 127 | 128
                    out[at + 2] = position >> 14 & 127 | 128
                    out[at + 3] = position >> 21 & 127 | 128
            position += 1
        position = 0
    return 0


def inverted(codes: I64, distinct_words: int, file_bounds: I64, first_position: int | None) -> Inverted:
    """The first file may have begun in an earlier batch, so its words count from `first_position`.

    If that is None, no positions are written.
    """
    state, lengths = np.zeros(3 * distinct_words, np.int64), np.empty(len(file_bounds) - 1, np.int64)
    rows = _count(codes, file_bounds, state, lengths)
    words, files, counts = np.zeros((3, rows), np.int64)
    positions = np.empty(0 if first_position is None else 4 * int(lengths.sum()), np.uint8)
    _scatter(codes, file_bounds, first_position or 0, state, words, files, counts, positions)
    return Inverted(words, files, counts, positions, lengths)

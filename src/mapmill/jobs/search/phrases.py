"""Find the files in which a phrase's words stand in turn.

A file of positions has a line for each line of its part: the word, a tab, and the word's positions in each
of its files, in the order of the postings. A position is 4 bytes, the lowest first. Each byte holds 7 bits
and has its top bit set, so it is never a tab or a line end, and the file can be bisected as a part is.
Read as 32-bit numbers, positions keep their order, so they are compared without being decoded.
"""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain, count
from typing import NamedTuple

from mapmill.jobs.search.parts import Part, Postings, lines_for, lookups
from mapmill.jobs.search.query import Word

POSITION_BYTES = 4
MOST_POSITIONS = 1 << 28
_TOP_BITS = 0x80808080


class Positions(NamedTuple):
    """Where a word stands in each file that has it."""

    #: For each file's name, its row.
    rows: dict[str, int]
    #: Where each row starts and ends in `stored`.
    bounds: list[int]
    stored: Sequence[int]


def _of_line(postings: Postings, line: bytes) -> Positions:
    stored, bounds = array("I", line[:-1]), [0, *accumulate(postings.counts)]
    if len(stored) != bounds[-1]:
        raise ValueError("the positions do not fit the postings")
    if sys.byteorder == "big":
        stored.byteswap()
    return Positions(dict(zip(postings.names, count())), bounds, stored)


def read_positions(parts: Sequence[Part], word: Word, postings: Sequence[Postings]) -> Positions:
    """`postings` are those of each line that the word matches."""
    lines = (
        line
        for part in parts
        for each in lookups(part, word)
        for line in lines_for(str(part.positions), each)
    )
    each = [_of_line(*both) for both in zip(postings, lines, strict=True)]
    if len(each) == 1:
        return each[0]
    by_name: dict[str, list[int]] = defaultdict(list)
    for rows, bounds, stored in each:
        for name, row in rows.items():
            by_name[name] += stored[bounds[row] : bounds[row + 1]]
    bounds = [0, *accumulate(map(len, by_name.values()))]
    return Positions(dict(zip(by_name, count())), bounds, list(chain(*map(sorted, by_name.values()))))


def _step(distance: int) -> int:
    """The number that moves a stored position by `distance`, as `position + step | _TOP_BITS`.

    A carry runs through top bits that are set, and a borrow through top bits that are clear.
    """
    spread = sum((abs(distance) >> 7 * byte & 127) << 8 * byte for byte in range(POSITION_BYTES))
    return spread if distance >= 0 else -spread - _TOP_BITS


def files_with_phrase(words: Sequence[Positions], distances: Sequence[int]) -> list[str]:
    """Each position of the rarest word is tried, by bisecting the positions of the others."""
    (rarest, origin), *others = sorted(zip(words, distances), key=lambda each: len(each[0].stored))
    names = list(rarest.rows)
    for word, _ in others:
        names = list(filter(word.rows.__contains__, names))
    second, *rest = [(*word, _step(distance - origin)) for word, distance in others]
    rows, bounds, stored, step = second
    found = []
    for name in names:
        row, other_row = rarest.rows[name], rows[name]
        at, last = bounds[other_row], bounds[other_row + 1] - 1
        for position in rarest.stored[rarest.bounds[row] : rarest.bounds[row + 1]]:
            wanted = position + step | _TOP_BITS
            at = bisect_left(stored, wanted, at, last)
            if stored[at] == wanted and (not rest or _have_all(rest, name, position)):
                found.append(name)
                break
    return found


def _have_all(
    words: list[tuple[dict[str, int], list[int], Sequence[int], int]], name: str, position: int
) -> bool:
    for rows, bounds, stored, step in words:
        row, wanted = rows[name], position + step | _TOP_BITS
        if stored[bisect_left(stored, wanted, bounds[row], bounds[row + 1] - 1)] != wanted:
            return False
    return True

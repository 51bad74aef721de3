"""Escape the cells of a text column, for CSV and JSON."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mapmill.columns import Strings
from mapmill.kernels.intrinsics import WINDOW, append_bytes, bytes_between, count_bits, lowest_bit, store_word
from mapmill.kernels.kernel import I64, U8, helper, kernel


@helper
def _special_bytes(data: U8, at: int, count: int, low: int, high: int, other: int) -> int:
    marks = bytes_between(data, at, count, low, high) | bytes_between(data, at, count, 34, 34)
    return marks | bytes_between(data, at, count, other, other)


@kernel
def _count_special(data: U8, starts: I64, ends: I64, low: int, high: int, other: int, counts: I64) -> int:
    total = 0
    for row in range(len(starts)):
        at, count = starts[row], 0
        while at < ends[row]:
            count += count_bits(_special_bytes(data, at, min(ends[row] - at, WINDOW), low, high, other))
            at += WINDOW
        counts[row] = count
        total += count
    return total


@kernel
def _write_escaped(
    data: U8,
    starts: I64,
    ends: I64,
    low: int,
    high: int,
    other: int,
    spellings: I64,
    adds_quotes: int,
    out: U8,
    offsets: I64,
) -> int:
    to = offsets[0] = 0
    for row in range(len(starts)):
        copied, end = starts[row], ends[row]
        out[to] = 34
        to += adds_quotes
        for at in range(copied, end, WINDOW):
            marks = _special_bytes(data, at, min(end - at, WINDOW), low, high, other)
            while marks:
                mark = at + lowest_bit(marks)
                to = append_bytes(out, to, data, copied, mark - copied)
                spelling = spellings[data[mark]]
                store_word(out, to, spelling >> 8)
                to, copied, marks = to + (spelling & 255), mark + 1, marks & (marks - 1)
        to = append_bytes(out, to, data, copied, end - copied)
        out[to] = 34
        to = offsets[row + 1] = to + adds_quotes
    return to


class Escaping:
    """The special characters are the quote, some control codes and one other. `spell` rewrites each."""

    def __init__(self, controls: range, other: str, spell: Callable[[str], str], adds_quotes: bool) -> None:
        self._special, self._adds_quotes = (controls[0], controls[-1], ord(other)), adds_quotes
        spelled = [spell(chr(code)).encode() for code in range(128)]
        self._longest = max(map(len, spelled))
        #: For each ASCII code, the length of its spelling and then the spelling's bytes, lowest first.
        self._spellings = np.array([int.from_bytes(each, "little") << 8 | len(each) for each in spelled])

    def where_needed(self, cells: Strings) -> Strings:
        """Escape the cells that hold a special character."""
        counts = np.empty(len(cells), np.int64)
        if not (total := _count_special(cells.data, cells.starts, cells.ends, *self._special, counts)):
            return cells
        return self._escaped(cells, np.flatnonzero(counts > 0), total)

    def of_rows(self, cells: Strings, rows: I64) -> Strings:
        return self._escaped(cells, rows, cells.take(rows).total_length()) if len(rows) else cells

    def _escaped(self, cells: Strings, rows: I64, most_special: int) -> Strings:
        chosen = cells.take(rows)
        most = chosen.total_length() + (self._longest - 1) * most_special + 2 * len(rows)
        out, offsets = np.empty(most + 32, np.uint8), np.empty(len(rows) + 1, np.int64)
        rules = *self._special, self._spellings, self._adds_quotes
        _write_escaped(chosen.data, chosen.starts, chosen.ends, *rules, out, offsets)
        return cells.replace_rows(rows, cells.from_offsets(out, offsets))

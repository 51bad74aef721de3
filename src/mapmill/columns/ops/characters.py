"""Operations that look at each character: finding runs of a class of characters, and lower case.

Python decides each character's properties. They are kept in a table that is filled lazily, one page of 256
code points at a time.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mapmill.columns.nested import Lists
from mapmill.columns.strings import Text
from mapmill.kernels.intrinsics import WINDOW, bytes_between, lowest_bit
from mapmill.kernels.kernel import I64, U8, helper, kernel

# A table starts with a directory that holds each page's position, or 0 if the page is missing, or _ASKED if
# a kernel needs it. The ASCII page comes next, followed by the other pages.
_ASKED = 1
_PAGES = 0x110000 >> 8
_STARTS, _CONTINUES = 1, 2


@helper
def decode_character(data: U8, at: int) -> tuple[int, int]:
    """Decode the multi-byte character at `at`, and return its code point and its length in bytes."""
    lead, second = data[at] + 0, data[at + 1] & 63
    if lead < 0xE0:
        return (lead & 31) << 6 | second, 2
    if lead < 0xF0:
        return (lead & 15) << 12 | second << 6 | (data[at + 2] & 63), 3
    return (lead & 7) << 18 | second << 12 | (data[at + 2] & 63) << 6 | (data[at + 3] & 63), 4


@helper
def _look_up(table: I64, code: int) -> int:
    """Return the character's entry. If its page is missing, mark the page as needed and return -1."""
    page = table[code >> 8]
    if page <= _ASKED:
        table[code >> 8] = _ASKED
        return -1
    entry: int = table[page + (code & 255)]
    return entry


@kernel
def _find_runs(data: U8, starts: I64, ends: I64, table: I64, firsts: I64, lasts: I64, offsets: I64) -> int:
    """Count the runs, or return -1 if the table lacks a character."""
    opened = offsets[0] = 0
    is_complete = True
    for row in range(len(starts)):
        at, stop, inside = starts[row], ends[row], 0
        while at < stop:
            if data[at] < 128:
                roles, width = table[_PAGES + data[at]], 1
            else:
                code, width = decode_character(data, at)
                roles = _look_up(table, code)
                is_complete &= roles >= 0
            # Both edges are written for every character, and an edge is kept by advancing its index. This
            # avoids a branch that the processor would often mispredict.
            firsts[opened] = lasts[opened - inside] = at
            continues = inside & roles >> 1
            opens = roles & ~continues & 1
            opened += opens
            inside = continues | opens
            at += width
        lasts[opened - inside] = stop
        offsets[row + 1] = opened
    return opened if is_complete else -1


@kernel
def _lower_wide(data: U8, starts: I64, ends: I64, table: I64, out: U8, irregular: U8) -> int:
    """Write the lower case of each character of several bytes; -1 if the table lacks one."""
    is_complete = True
    for row in range(len(starts)):
        window = starts[row]
        while window < ends[row]:
            leads = bytes_between(data, window, min(ends[row] - window, WINDOW), 0xC0, 0xFF)
            while leads:
                at = window + lowest_bit(leads)
                leads &= leads - 1
                code, width = decode_character(data, at)
                encoded = _look_up(table, code)
                if encoded < 0:
                    is_complete = False
                elif encoded:
                    for i in range(width):
                        out[at + i] = encoded >> (8 * i) & 255
                else:
                    irregular[row] = 1
            window += WINDOW
    return 0 if is_complete else -1


class _Table:
    """Caches a function of characters for kernels. Threads may share it; at worst a page is filled twice."""

    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function
        self._entries = self._with_pages(np.zeros(_PAGES, np.int64), [0])

    def _with_pages(self, entries: I64, pages: list[int]) -> I64:
        answers = [self._function(chr(page << 8 | low)) for page in pages for low in range(256)]
        grown = np.concatenate([entries, np.array(answers, np.int64)])
        grown[pages] = range(len(entries), len(grown), 256)
        return grown

    def run(self, attempt: Callable[[I64], int]) -> int:
        entries = self._entries
        while (result := attempt(entries)) < 0:
            asked = np.flatnonzero(entries[:_PAGES] == _ASKED).tolist()
            entries = self._entries = self._with_pages(entries, asked)
        return result


class CharacterRuns:
    """Finds runs: a character that `starts` one, and all that follow while each `continues` it.

    >>> CharacterRuns(str.isalpha, str.isalnum).find(Text.from_list(["1st, naïve2"])).to_list()
    [['st', 'naïve2']]
    """

    def __init__(self, starts: Callable[[str], object], continues: Callable[[str], object]) -> None:
        self._table = _Table(lambda c: _STARTS * bool(starts(c)) | _CONTINUES * bool(continues(c)))

    def find(self, text: Text) -> Lists[Text]:
        firsts, lasts = np.empty((2, text.total_length() + 1), np.int64)
        spans, offsets = (text.data, text.starts, text.ends), np.empty(len(text) + 1, np.int64)
        count = self._table.run(lambda table: _find_runs(*spans, table, firsts, lasts, offsets))
        return Lists(offsets, Text(text.data, firsts[:count], lasts[:count]))


def _lower_in_place(character: str) -> int:
    """The lower case's bytes as an integer, or 0 if it cannot be replaced in place.

    That is so when its length differs, and for sigma, whose lower case depends on what follows.
    """
    encoded = character.lower().encode()
    fits = len(encoded) == len(character.encode()) and character != "Σ"
    return int.from_bytes(encoded, "little") if fits else 0


_LOWER_CASE = _Table(_lower_in_place)


def lowered(text: Text) -> Text:
    """Each row as str.lower() gives it."""
    data = text.data
    out = (data - np.uint8(ord("A")) < 26).view(np.uint8) * np.uint8(32) | data
    irregular = np.zeros(len(text), np.uint8)
    if data.max(initial=0) > 127:
        _LOWER_CASE.run(lambda table: _lower_wide(data, text.starts, text.ends, table, out, irregular))
    result, rows = Text(out, text.starts, text.ends, text.offsets), np.flatnonzero(irregular)
    if not len(rows):
        return result
    return result.replace_rows(rows, Text.from_list([row.lower() for row in text.take(rows)]))

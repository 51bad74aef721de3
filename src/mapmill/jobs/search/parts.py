"""Look a word up in the index's part files. Their lines are sorted, so a binary search finds it."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import add
from typing import NamedTuple

from mapmill.jobs.search.query import Word
from mapmill.storage import block_checksums

_COUNT = re.compile("-([0-9]+)[ \n]")


class Postings(NamedTuple):
    """The escaped names of the files that have a word, and its count in each.

    They are two lists and not a dict, so that a query of one word need not hash any name.
    """

    names: list[str]
    counts: list[int]

    def counts_in(self, names: list[str]) -> Iterable[int]:
        return self.counts if names == self.names else map(dict(zip(*self)).get, names, repeat(0))


def _parsed(line: bytes) -> Postings:
    fields = _COUNT.split(line.decode())
    if fields.pop():
        raise ValueError("a line does not end with a count")
    return Postings(fields[::2], list(map(int, fields[1::2])))


def _added(lines: Iterator[Postings]) -> Postings:
    first = next(lines, Postings([], []))
    if (second := next(lines, None)) is None:
        return first
    totals = dict(zip(*first))
    for names, counts in chain([second], lines):
        totals.update(zip(names, map(add, counts, map(totals.get, names, repeat(0)))))
    return Postings(list(totals), list(totals.values()))


def read_postings(parts: Sequence[str], word: Word) -> Postings:
    """All the words that start with a prefix count as one word."""
    return _added(_parsed(line) for path in parts for line in _lines_for(path, word))


def _lines_for(path: str, word: Word) -> Iterator[bytes]:
    """The postings on each line of a part whose word matches."""
    wanted = word.text.encode(errors="surrogatepass")
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(open(path, "rb"))
        if not os.fstat(file.fileno()).st_size:
            block_checksums.check(path, b"", 0, 0)
            return
        part = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if part[-1:] != b"\n":
            raise ValueError("not whole lines")
        start, high = 0, len(part)
        while start < high:  # Both are always at the start of a line.
            middle = part.rfind(b"\n", 0, (start + high) // 2) + 1
            tab, end = _tab_and_end(part, middle)
            start, high = (end + 1, high) if part[middle:tab] < wanted else (start, middle)
        before, end = part.rfind(b"\n", 0, max(start - 1, 0)) + 1, start - 1
        while start < len(part):
            tab, end = _tab_and_end(part, start)
            if not (part[start:tab].startswith(wanted) if word.is_prefix else part[start:tab] == wanted):
                break
            yield part[tab + 1 : end + 1]
            start = end + 1
        # The lines before and after are checked too. If they are intact, no match was missed.
        block_checksums.check(path, part, before, end + 1)


def _tab_and_end(part: mmap.mmap, start: int) -> tuple[int, int]:
    """The last tab of the line, and the line's end. A word may contain tabs, but postings never do."""
    end = part.find(b"\n", start)
    if (tab := part.rfind(b"\t", start, end)) < 0:
        raise ValueError("not a line of an index")
    return tab, end

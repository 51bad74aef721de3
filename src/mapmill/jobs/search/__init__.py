"""Search the index job's output in place: bisect its sorted parts, and rank the files by BM25.

A search is over in less time than NumPy takes to import, so nothing here may need it.
"""

from __future__ import annotations

import contextlib
import functools
import math
import mmap
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, filterfalse, repeat
from operator import add
from typing import NamedTuple

from mapmill import UsageError
from mapmill.jobs.search.catalog import Catalog, unescape
from mapmill.jobs.search.query import Query, Term, Word, parse
from mapmill.storage import block_checksums

_K1, _B = 1.2, 0.75  # Lucene's.
_COUNT = re.compile("-([0-9]+)[ \n]")


class Postings(NamedTuple):
    """The escaped names of the files that have a word, and its count in each.

    They are lists because a query of one word, however common, then hashes nothing.
    """

    names: list[str]
    counts: list[int]

    def counts_in(self, names: list[str]) -> Iterable[int]:
        return self.counts if names == self.names else map(dict(zip(*self)).get, names, repeat(0))


class Hit(NamedTuple):
    #: The file's path below its input folder.
    path: str
    score: float


class Index:
    """An output folder of the index job, opened once for any number of searches."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = os.fspath(folder)
        self._open()

    def _open(self) -> None:
        folder = self._folder
        catalog = Catalog(folder)
        parts = [os.path.join(folder, f"part-r-{number:05}") for number in range(catalog.parts)]
        if missing := next(filterfalse(os.path.isfile, parts), None):
            raise UsageError(
                f"{missing} is missing: an index must hold all its parts, uncompressed, in the text format"
            )
        self.catalog, self._parts = catalog, parts

    def search(self, query: str, top: int | None = None) -> list[Hit]:
        """The matching files, best first, and equal scores by path."""
        return list(map(Hit, *self.rank(query, top)))

    def rank(self, query: str, top: int | None = None) -> tuple[list[str], list[float]]:
        """The same as two lists, which are sooner made when there are many."""
        if top is not None and top < 1:
            raise UsageError(f"top must be 1 or more, not {top}")
        if not self.catalog.is_current():  # It was built again: the new parts need their own catalog.
            self._open()
        parsed, postings_of = parse(query, self.catalog.words), functools.cache(self._postings)
        try:
            names = _matching(parsed, postings_of)
            scores = self._scores(names, map(postings_of, parsed.wanted_words()))
        except OSError as error:
            raise UsageError(f"cannot read {error.filename or self._folder}: {error.strerror}") from None
        except (ValueError, LookupError):
            raise UsageError(
                f"{self._folder} is damaged, or not in the text format: build it again"
            ) from None
        order = sorted(range(len(names)), key=scores.__getitem__, reverse=True)[:top]
        paths = [unescape(name) if "%" in name else name for name in names]
        return list(map(paths.__getitem__, order)), list(map(scores.__getitem__, order))

    def _postings(self, word: Word) -> Postings:
        """All the words that start with a prefix count as one."""
        lines = (line for path in self._parts for line in _lines_for(path, word))
        return _added(map(_parsed, lines))

    def _scores(self, names: list[str], words: Iterable[Postings]) -> list[float]:
        catalog, scores = self.catalog, [0.0] * len(names)
        base, slope = _K1 * (1 - _B), _K1 * _B / (catalog.mean_length or 1)
        damping = [base + slope * length for length in catalog.lengths_of(names)]
        for postings in words:
            having, counts = len(postings.names), postings.counts_in(names)
            rarity = math.log(1 + (catalog.files - having + 0.5) / (having + 0.5))
            scores = [score + rarity * n / (n + damped) for score, n, damped in zip(scores, counts, damping)]
        return scores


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


def _matching(query: Query, postings_of: Callable[[Word], Postings]) -> list[str]:
    """Sorted. Postings are in order already, so keeping it leaves the sort little to do."""

    def in_all(groups: Iterable[list[str]]) -> list[str]:
        return functools.reduce(lambda a, b: list(filter(set(a).__contains__, b)), sorted(groups, key=len))

    def having(terms: list[Term]) -> list[str]:
        each = [in_all(postings_of(word).names for word in term) for term in terms]
        return each[0] if len(each) == 1 else list(dict.fromkeys(chain(*each)))

    names = in_all(map(having, query.required))
    return sorted(filterfalse(set(having(query.excluded)).__contains__, names) if query.excluded else names)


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
        while start < high:  # Both are always where a line starts.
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
        # If the lines on both sides are whole too, no damage elsewhere can have hidden a match.
        block_checksums.check(path, part, before, end + 1)


def _tab_and_end(part: mmap.mmap, start: int) -> tuple[int, int]:
    """A pattern's words may hold tabs, and postings never do, so it is the line's last tab."""
    end = part.find(b"\n", start)
    if (tab := part.rfind(b"\t", start, end)) < 0:
        raise ValueError("not a line of an index")
    return tab, end


def search(index: str | os.PathLike[str], query: str, top: int | None = None) -> list[Hit]:
    """The files of an index that match the query, best first."""
    return Index(index).search(query, top)

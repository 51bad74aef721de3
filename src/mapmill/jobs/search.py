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
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import NamedTuple

from mapmill import UsageError
from mapmill.jobs.catalog import Catalog, unescape
from mapmill.jobs.query import Query, Term, Word, parse

_K1, _B = 1.2, 0.75  # Lucene's.

#: A word's count in each file that has it, by escaped name.
Postings = dict[bytes, int]


class Hit(NamedTuple):
    #: The file's path below its input folder.
    path: str
    score: float


class Index:
    """An output folder of the index job, opened once for any number of searches."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = folder = os.fspath(folder)
        self.catalog = Catalog(folder)
        names = sorted(name for name in os.listdir(folder) if re.match(r"part-r-\d+", name))
        if not names or names != [f"part-r-{number:05}" for number in range(len(names))]:
            raise UsageError(
                f"{folder} cannot be searched: it must hold all its parts, from part-r-00000 on, uncompressed"
            )
        self._parts = [os.path.join(folder, name) for name in names]

    def search(self, query: str, top: int | None = None) -> list[Hit]:
        """The matching files, best first, and equal scores by path."""
        if top is not None and top < 1:
            raise UsageError(f"top must be 1 or more, not {top}")
        parsed = parse(query, self.catalog.words)
        try:
            scores = self._scores(parsed, functools.cache(self._postings))
        except OSError as error:
            raise UsageError(f"cannot read {error.filename or self._folder}: {error.strerror}") from None
        except ValueError:
            raise UsageError(f"{self._folder} is damaged: build the index again") from None
        ranked = sorted(scores.items())
        ranked.sort(key=itemgetter(1), reverse=True)
        return [Hit(unescape(name), score) for name, score in ranked[:top]]

    def _postings(self, word: Word) -> Postings:
        """All the words that start with a prefix count as one."""
        postings: Postings = {}
        for path in self._parts:
            for line in _lines_for(path, word):
                for posting in line.split():
                    name, _, count = posting.rpartition(b"-")
                    postings[name] = postings.get(name, 0) + int(count)
        return postings

    def _scores(self, query: Query, postings_of: Callable[[Word], Postings]) -> dict[bytes, float]:
        def having(terms: list[Term]) -> set[bytes]:
            each = (set.intersection(*(set(postings_of(word)) for word in term)) for term in terms)
            return set[bytes]().union(*each)

        files = set.intersection(*map(having, query.required)) - having(query.excluded)
        catalog = self.catalog
        damping = {
            name: _K1 * (1 - _B + _B * catalog.length_of(name) / catalog.mean_length) for name in files
        }
        scores = dict.fromkeys(damping, 0.0)
        for postings in map(postings_of, query.wanted_words()):
            rarity = math.log(1 + (catalog.files - len(postings) + 0.5) / (len(postings) + 0.5))
            for name, count in postings.items():
                if name in scores:
                    scores[name] += rarity * count / (count + damping[name])
        return scores


def _lines_for(path: str, word: Word) -> Iterator[bytes]:
    """The postings on each line of a part whose word matches."""
    wanted = word.text.encode(errors="surrogatepass")
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(open(path, "rb"))
        if not os.fstat(file.fileno()).st_size:
            return
        part = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        start, high = 0, len(part)
        while start < high:  # Both are always where a line starts.
            middle = part.rfind(b"\n", 0, (start + high) // 2) + 1
            tab, end = _tab_and_end(part, middle)
            start, high = (end + 1, high) if part[middle:tab] < wanted else (start, middle)
        while start < len(part):
            tab, end = _tab_and_end(part, start)
            if not (part[start:tab].startswith(wanted) if word.is_prefix else part[start:tab] == wanted):
                return
            yield part[tab + 1 : end]
            start = end + 1


def _tab_and_end(part: mmap.mmap, start: int) -> tuple[int, int]:
    """A pattern's words may hold tabs, and postings never do, so it is the line's last tab."""
    end = part.find(b"\n", start)
    if end < 0 or (tab := part.rfind(b"\t", start, end)) < 0:
        raise ValueError("not a line of an index")
    return tab, end


def search(index: str | os.PathLike[str], query: str, top: int | None = None) -> list[Hit]:
    """The files of an index that match the query, best first."""
    return Index(index).search(query, top)

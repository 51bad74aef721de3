"""Search the index job's output in place: bisect its sorted parts, and rank the files by BM25.

A whole search takes less time than importing NumPy would, so no module of this package may import it.
"""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterable
from itertools import chain, filterfalse
from typing import NamedTuple

from mapmill import UsageError
from mapmill.jobs.search.catalog import Catalog, unescape
from mapmill.jobs.search.parts import Postings, read_postings
from mapmill.jobs.search.query import Query, Term, Word, parse

_K1, _B = 1.2, 0.75  # The parameters of BM25, as Lucene sets them.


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
        """The same result as a list of paths and a list of scores, which is faster for many hits."""
        if top is not None and top < 1:
            raise UsageError(f"top must be 1 or more, not {top}")
        if not self.catalog.is_current():  # The index was rebuilt, so its catalog must be read again.
            self._open()
        parsed, postings_of = (
            parse(query, self.catalog.words),
            functools.cache(functools.partial(read_postings, self._parts)),
        )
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

    def _scores(self, names: list[str], words: Iterable[Postings]) -> list[float]:
        catalog, scores = self.catalog, [0.0] * len(names)
        base, slope = _K1 * (1 - _B), _K1 * _B / (catalog.mean_length or 1)
        damping = [base + slope * length for length in catalog.lengths_of(names)]
        for postings in words:
            having, counts = len(postings.names), postings.counts_in(names)
            rarity = math.log(1 + (catalog.files - having + 0.5) / (having + 0.5))
            scores = [score + rarity * n / (n + damped) for score, n, damped in zip(scores, counts, damping)]
        return scores


def _matching(query: Query, postings_of: Callable[[Word], Postings]) -> list[str]:
    """The matching files' names, sorted. The postings' order is kept, so the sort is quick."""

    def in_all(groups: Iterable[list[str]]) -> list[str]:
        return functools.reduce(lambda a, b: list(filter(set(a).__contains__, b)), sorted(groups, key=len))

    def having(terms: list[Term]) -> list[str]:
        each = [in_all(postings_of(word).names for word in term) for term in terms]
        return each[0] if len(each) == 1 else list(dict.fromkeys(chain(*each)))

    names = in_all(map(having, query.required))
    return sorted(filterfalse(set(having(query.excluded)).__contains__, names) if query.excluded else names)


def search(index: str | os.PathLike[str], query: str, top: int | None = None) -> list[Hit]:
    """The files of an index that match the query, best first."""
    return Index(index).search(query, top)

"""Search the index job's output in place: bisect its sorted parts, and rank the files by BM25.

A whole search takes less time than importing NumPy would, so no module of this package may import it.
"""

from __future__ import annotations

import functools
import math
import os
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain, filterfalse
from typing import NamedTuple

from mapmill.jobs.search.catalog import Catalog, unescape
from mapmill.jobs.search.parts import Part, Postings, added, parts_of, postings_by_line, reading
from mapmill.jobs.search.query import AnyOf, Phrase, Query, Word, parse, wanted_words
from mapmill.jobs.search.sources import deleted_among
from mapmill.model.errors import UsageError

_K1, _B = 1.2, 0.75  # The parameters of BM25, as Lucene sets them.


class Hit(NamedTuple):
    #: The file's path below its input folder.
    path: str
    score: float


class StaleIndexWarning(UserWarning):
    """Some of the hits are files that have been deleted or moved since they were indexed."""


class Index:
    """An output folder of the index job, opened once for any number of searches."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = os.fspath(folder)
        self._open()

    def _open(self) -> None:
        catalog = Catalog(self._folder)
        self.catalog, self._parts = catalog, parts_of(self._folder, catalog)

    def parse(self, query: str) -> Query:
        catalog = self.catalog
        return parse(query, catalog.words, catalog.has_positions, catalog.has_vocabulary)

    def search(self, query: str, top: int | None = None) -> list[Hit]:
        """The matching files, best first, and equal scores by path. It warns if one has been deleted."""
        paths, scores = self.rank(query, top)
        if notice := self.stale_notice(paths):
            warnings.warn(notice, StaleIndexWarning, stacklevel=2)
        return list(map(Hit, paths, scores))

    def stale_notice(self, paths: list[str]) -> str | None:
        """What to tell the user who is shown these hits, if any of them is no longer there."""
        with reading(self._folder):
            if not (deleted := deleted_among(self.catalog, paths)):
                return None
        some = ", ".join(deleted[:3]) + f" and {len(deleted) - 3:,} more" * (len(deleted) > 3)
        cure = f"Run mapmill index --update {self._folder}" if self.catalog.version > 1 else "Build it again"
        return f"the index is stale: {some} {'have' if deleted[1:] else 'has'} been deleted or moved. {cure}"

    def rank(self, query: str, top: int | None = None) -> tuple[list[str], list[float]]:
        """The same result as a list of paths and a list of scores, which is faster for many hits."""
        if top is not None and top < 1:
            raise UsageError(f"top must be 1 or more, not {top}")
        if not self.catalog.is_current():  # The index was rebuilt, so its catalog must be read again.
            self._open()
        parsed, matcher = self.parse(query), _Matcher(self._parts)
        with reading(self._folder):
            names = sorted(matcher.files(parsed))  # The postings' order is kept, so this sort is quick.
            scores = self._scores(names, map(matcher.postings, wanted_words(parsed)))
        order = sorted(range(len(names)), key=scores.__getitem__, reverse=True)[:top]
        paths = list(map(names.__getitem__, order))
        if self.catalog.has_escapes:
            paths = [unescape(path) if "%" in path else path for path in paths]
        return paths, list(map(scores.__getitem__, order))

    def _scores(self, names: list[str], words: Iterable[Postings]) -> list[float]:
        catalog, scores = self.catalog, [0.0] * len(names)
        base, slope = _K1 * (1 - _B), _K1 * _B / (catalog.mean_length or 1)
        lengths = list(catalog.lengths_of(names))
        for postings in words:
            having, counts = len(postings.names), postings.counts_in(names)
            rarity = math.log(1 + (catalog.files - having + 0.5) / (having + 0.5))
            each = zip(scores, counts, lengths)
            scores = [score + rarity * n / (n + (base + slope * length)) for score, n, length in each]
        return scores


class _Matcher:
    """Finds the files that match one query. It reads each word's lines once."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._lines = lines = functools.cache(functools.partial(postings_by_line, parts))
        self.postings = functools.cache(lambda word: added(lines(word)))

    def files(self, query: Query) -> list[str]:
        """Their escaped names."""
        if isinstance(query, Word):
            return self.postings(query).names
        if isinstance(query, Phrase):
            from mapmill.jobs.search.phrases import files_with_phrase, read_positions

            positions = {
                word: read_positions(self._parts, word, self._lines(word)) for word in set(query.words)
            }
            return files_with_phrase([positions[word] for word in query.words], query.distances)
        if isinstance(query, AnyOf):
            each = list(map(self.files, query.choices))
            return each[0] if len(each) == 1 else list(dict.fromkeys(chain(*each)))
        names, *others = sorted(map(self.files, query.required), key=len)
        for other in others:
            names = list(filter(set(names).__contains__, other))
        for excluded in query.excluded:
            names = list(filterfalse(set(self.files(excluded)).__contains__, names))
        return names


def search(index: str | os.PathLike[str], query: str, top: int | None = None) -> list[Hit]:
    """The files of an index that match the query, best first."""
    return Index(index).search(query, top)

"""Inverted index: word<TAB>a.html-4 b.html-4.

Files go through the shuffle as their ranks among the sorted names, and become text only at the end.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mapmill import Job, Mapper, Reducer
from mapmill.columns import Column, Lists, Numbers, Text, distinct, join_lists, runs
from mapmill.formats import TextInput

# A posting is one integer: the file's rank above these many bits of count.
_COUNT_BITS = 36


def escape(name: str) -> str:
    """Percent-escape whitespace, `%`, and the bytes of a name that is not Unicode."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))

    return re.sub(r"[\s%\udc80-\udcff]", escaped, name)


class _Documents(NamedTuple):
    names: Text  # Sorted and escaped.
    ranks: np.ndarray  # Of each input file, among the names.


@functools.lru_cache(maxsize=1)
def _documents(input_names: Sequence[str]) -> _Documents:
    ranks = {name: rank for rank, name in enumerate(sorted(set(input_names)))}
    return _Documents(
        Text.from_list(list(map(escape, ranks))).pack(), np.array([ranks[n] for n in input_names])
    )


class Postings(Mapper):
    """Counts each word in each file of a batch."""

    independent_records = True

    def setup(self) -> None:
        self._ranks = _documents(self.context.input_names).ranks

    def map_batch(self, keys: Numbers, values: Text) -> Iterator[tuple[Column, Column]]:
        lines = values.composed().split()
        words, codes = distinct(lines.items)
        file_bounds = runs(keys.array)
        files = self._ranks.take(keys.array.take(file_bounds[:-1]))
        word_counts = np.diff(lines.offsets.take(file_bounds))
        bits = (len(files) - 1).bit_length()
        narrow: Any = np.int32 if len(words) << bits < 2**31 else np.int64  # Sorts twice as fast.
        mentions = codes.astype(narrow) << bits | np.repeat(np.arange(len(files), dtype=narrow), word_counts)
        mentions.sort()
        bounds = runs(mentions)
        postings = mentions.take(bounds[:-1]).astype(np.int64)
        counted = files.take(postings & (1 << bits) - 1) << _COUNT_BITS | np.diff(bounds)
        yield words.take(postings >> bits), Numbers(counted)


class PostingLists(Reducer):
    independent_keys = True

    def setup(self) -> None:
        self._names = _documents(self.context.input_names).names

    def reduce_batch(self, keys: Text, groups: Lists[Numbers]) -> Iterator[tuple[Column, Column]]:
        words, postings = groups.parents(), groups.items.array
        places = words << (63 - _COUNT_BITS) | postings >> _COUNT_BITS
        if (places[1:] < places[:-1]).any():  # Inputs were not given in the order of their names.
            order = places.argsort()
            places, postings = places.take(order), postings.take(order)
        # A file that spans batches has a count from each.
        bounds = runs(places)
        counts = np.add.reduceat(postings & (1 << _COUNT_BITS) - 1, bounds[:-1])
        names = self._names.take(postings.take(bounds[:-1]) >> _COUNT_BITS)
        lists = Lists(np.searchsorted(bounds, groups.offsets), names)
        yield keys, join_lists(lists, " ", Numbers(counts), between="-")


def index() -> Job:
    return Job(mapper=Postings, reducer=PostingLists, input_format=TextInput(key="file"), name="index")

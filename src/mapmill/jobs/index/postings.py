"""The mapper and the reducer of the index job.

In the shuffle, a file is a number: its rank among the sorted names. Only the reducer writes the names.
Each file's length in words travels as its count of the empty word. The reducer that gets that key
writes the catalog.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mapmill import Reducer
from mapmill.columns import Column, Lists, Numbers, Text, distinct, join_lists, runs
from mapmill.jobs.search import catalog
from mapmill.jobs.tables import Batches, table
from mapmill.jobs.words import Words
from mapmill.jobs.words.tokenizing import WordMapper

# A posting is one integer. Its low 36 bits hold the count, and the 27 bits above them the file's rank.
_COUNT_BITS = 36
_COUNT = (1 << _COUNT_BITS) - 1


class _Documents(NamedTuple):
    #: The files' names, sorted and then escaped.
    names: Text
    #: For each input file, the place of its name in `names`.
    ranks: np.ndarray


@functools.lru_cache(maxsize=1)
def _documents(input_names: Sequence[str], as_table: bool) -> _Documents:
    ranks = {name: rank for rank, name in enumerate(sorted(set(input_names)))}
    names = [catalog.escape(name, "") if as_table else catalog.escape(name) for name in ranks]
    return _Documents(Text.from_list(names).pack(), np.array([ranks[name] for name in input_names]))


def _as_seen_from(index_folder: str | None, folder: str) -> str:
    """A relative path lets an index move with its input, and keeps the owner's home folder private."""
    with contextlib.suppress(ValueError):  # On Windows, no relative path leads to another drive.
        if index_folder:
            return os.path.relpath(os.path.realpath(folder), index_folder).replace(os.sep, "/")
    return folder


class Postings(WordMapper):
    """Each word with (file, count). The empty word counts all of a file's words, which search needs."""

    def __init__(self, words: Words, as_table: bool) -> None:
        super().__init__(words)
        self._as_table = as_table

    def setup(self) -> Batches:
        self._ranks = _documents(self.context.input_names, self._as_table).ranks
        yield from self._lengths(np.zeros(1, np.int64))  # Even an index with no words needs a catalog.

    def value_for_trace(self, value: int) -> tuple[str, int]:
        return _documents(self.context.input_names, self._as_table).names[
            value >> _COUNT_BITS
        ], value & _COUNT

    def _lengths(self, postings: np.ndarray) -> Batches:
        if not self._as_table:
            yield Text.repeat("", len(postings)), Numbers(postings)

    def map_batch(self, keys: Numbers, values: Column) -> Batches:
        lines = self.split(values)
        words, codes = distinct(lines.items)
        file_bounds = runs(keys.array)
        files = self._ranks.take(keys.array.take(file_bounds[:-1])) << _COUNT_BITS
        word_bounds = lines.offsets.take(file_bounds)
        if self.words.stop_words:
            kept = np.flatnonzero(self.are_wanted(words).take(codes))
            codes, word_bounds = codes.take(kept), np.searchsorted(kept, word_bounds)
        lengths = np.diff(word_bounds)
        bits = (len(files) - 1).bit_length()
        narrow: Any = np.int32 if len(words) << bits < 2**31 else np.int64  # int32 sorts twice as fast.
        mentions = codes.astype(narrow) << bits | np.repeat(np.arange(len(files), dtype=narrow), lengths)
        mentions.sort()
        bounds = runs(mentions)
        postings = mentions.take(bounds[:-1]).astype(np.int64)
        yield words.take(postings >> bits), Numbers(files.take(postings & (1 << bits) - 1) | np.diff(bounds))
        yield from self._lengths(files | lengths)


class PostingLists(Reducer):
    """Each word with the files that have it, and how often each does."""

    independent_keys = True

    def __init__(self, words: Words, as_table: bool) -> None:
        self._words, self._as_table = words, as_table

    def setup(self) -> None:
        self._names = _documents(self.context.input_names, self._as_table).names

    def reduce_batch(self, keys: Text, groups: Lists[Numbers]) -> Batches:
        if not keys[0]:
            self._write_catalog(groups[:1].items.array)
            keys, groups = keys[1:], groups[1:]
        if not len(keys):
            return
        words, postings = groups.parents(), groups.items.array
        places = words << (63 - _COUNT_BITS) | postings >> _COUNT_BITS
        if (places[1:] < places[:-1]).any():  # Inputs were not given in the order of their names.
            order = places.argsort()
            places, postings = places.take(order), postings.take(order)
        # A file that spans batches has a count from each.
        bounds = runs(places)
        counts = Numbers(np.add.reduceat(postings & _COUNT, bounds[:-1]))
        names = self._names.take(postings.take(bounds[:-1]) >> _COUNT_BITS)
        if self._as_table:
            yield table(word=keys.take(words.take(bounds[:-1])), file=names, count=counts)
        else:
            lists = Lists(np.searchsorted(bounds, groups.offsets), names)
            yield keys, join_lists(lists, " ", counts, between="-")

    def _write_catalog(self, postings: np.ndarray) -> None:
        context, lengths = self.context, np.zeros(len(self._names), np.int64)
        np.add.at(lengths, postings >> _COUNT_BITS, postings & _COUNT)
        folders = {
            path[: -len(name)]
            for path, name in zip(context.input_paths, context.input_names)
            if os.path.isabs(path) and path.endswith(os.sep + name.replace("/", os.sep))
        }
        places = sorted({_as_seen_from(context.output_path, folder) for folder in folders})
        by_name = dict(zip(self._names, lengths.tolist()))
        context.attach(
            catalog.ATTACHMENT,
            catalog.encode(self._words, by_name, context.reducers, places, context.encoding),
        )

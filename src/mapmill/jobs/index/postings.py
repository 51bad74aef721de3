"""The mapper and the reducer of the index job.

In the shuffle, a file is a number: its rank among the sorted names. Only the reducer writes the names.
Each file's length in words travels as its count of the empty word. The reducer that gets that key
writes the side files that describe the index.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mapmill import InputError, Reducer
from mapmill.columns import Bytes, Column, Lists, Numbers, Strings, Text, Tuples, join_lists, runs
from mapmill.columns.base import offsets_of
from mapmill.jobs.index.inverting import inverted
from mapmill.jobs.index.side_files import Description
from mapmill.jobs.search import catalog
from mapmill.jobs.search.catalog import POSITIONS, VOCABULARY
from mapmill.jobs.search.phrases import MOST_POSITIONS, POSITION_BYTES
from mapmill.jobs.tables import Batches, table
from mapmill.jobs.words import Words
from mapmill.jobs.words.tokenizing import WordMapper
from mapmill.kernels.kernel import I64, U8, kernel
from mapmill.model.options import AUTO

# A posting is one integer. Its low 36 bits hold the count, and the 27 bits above them the file's rank.
_COUNT_BITS = 36
_COUNT = (1 << _COUNT_BITS) - 1
_NO_FILE = -1


class _Documents(NamedTuple):
    #: The files' names, sorted and then escaped.
    names: Text
    #: For each input file, the place of its name in `names`.
    ranks: np.ndarray


@functools.lru_cache(maxsize=1)
def _documents(input_names: Sequence[str], as_table: bool) -> _Documents:
    ranks = {name: rank for rank, name in enumerate(sorted(set(input_names)))}
    names = [catalog.escape(name, "") for name in ranks] if as_table else catalog.escape_all(ranks)
    return _Documents(Text.from_list(names).pack(), np.array([ranks[name] for name in input_names]))


def lines_of(words: Strings, values: Strings) -> Bytes:
    return Bytes(words.data, words.starts, words.ends).joined_with(values, "\t", "\n")


def vocabulary_of(words: Strings) -> U8:
    """A line for each word that is not ASCII. Search scans these for a Chinese word inside a longer one."""
    return words.take(words.rows_with_bytes(0x80, 0xFF)).suffixed("\n").data


class Postings(WordMapper):
    """Each word with (file, count). The empty word counts all of a file's words, which search needs."""

    def __init__(self, words: Words, as_table: bool, positions: bool) -> None:
        super().__init__(words)
        self._as_table, self._has_positions = as_table, positions
        # With positions, no file is cut, so one copy of this mapper sees all of a file's lines in order.
        self._last_file, self._next_position = -1, 0

    def setup(self) -> Batches:
        documents = _documents(self.context.input_names, self._as_table)
        if self._has_positions and len(documents.names) < len(documents.ranks):
            twice = documents.names[int(np.bincount(documents.ranks).argmax())]
            raise InputError(f"{twice} is among the inputs twice, so its words have no one position")
        self._ranks = documents.ranks
        yield from self._lengths(np.array([_NO_FILE]))  # Even an index with no words needs a catalog.

    def value_for_trace(self, value: Any) -> tuple[str, int]:
        posting = value[0] if self._has_positions else value
        names = _documents(self.context.input_names, self._as_table).names
        return ("", 0) if posting == _NO_FILE else (names[posting >> _COUNT_BITS], posting & _COUNT)

    def _lengths(self, postings: I64) -> Batches:
        values: Column = Numbers(postings)
        if self._has_positions:
            values = Tuples(values, Bytes.repeat(b"", len(postings)))
        if not self._as_table:
            yield Text.repeat("", len(postings)), values

    def map_batch(self, keys: Numbers, values: Column) -> Batches:
        lines = self.split(values)
        words, codes, wanted = self.numbered(lines.items)
        file_bounds = runs(keys.array)
        file_numbers, word_bounds = keys.array.take(file_bounds[:-1]), lines.offsets.take(file_bounds)
        if wanted is not None:
            codes = np.where(wanted.take(codes), codes, -1)
        first_position = self._count_on(file_numbers, np.diff(word_bounds)) if self._has_positions else None
        rows = inverted(codes, len(words), word_bounds, first_position)
        files = self._ranks.take(file_numbers) << _COUNT_BITS
        postings: Column = Numbers(files.take(rows.files) | rows.counts)
        if self._has_positions:
            offsets = offsets_of(rows.counts * POSITION_BYTES)
            postings = Tuples(postings, Bytes.from_offsets(rows.positions, offsets))
        yield words.take(rows.codes), postings
        yield from self._lengths(files | rows.lengths)

    def _count_on(self, file_numbers: I64, lengths: I64) -> int:
        """Note how far the batch's last file has come. Returns the position of the batch's first word."""
        first_position = self._next_position if file_numbers[0] == self._last_file else 0
        lengths[0] += first_position
        if lengths.max() > MOST_POSITIONS:
            name = self.context.input_names[file_numbers[lengths.argmax()]]
            raise InputError(f"{name} has more than {MOST_POSITIONS:,} words, the limit with --positions")
        self._last_file, self._next_position = int(file_numbers[-1]), int(lengths[-1])
        return first_position


@kernel
def _add_up(postings: I64, bounds: I64, files: I64, counts: I64, offsets: I64) -> int:
    """Give each file of a word one count, since a file that spans batches has a posting from each.

    Returns how many are left, or -1 if a word's files are not in order.
    """
    total = offsets[0] = 0
    for word in range(len(bounds) - 1):
        last = -1
        for at in range(bounds[word], bounds[word + 1]):
            file, count = postings[at] >> _COUNT_BITS, postings[at] & _COUNT
            if file < last:
                return -1
            if file == last:
                counts[total - 1] += count
            else:
                files[total], counts[total] = file, count
                total += 1
            last = file
        offsets[word + 1] = total
    return total


class PostingLists(Reducer):
    """Each word with the files that have it, and how often each does."""

    built_in = True
    independent_keys = True

    def __init__(self, words: Words, as_table: bool, positions: bool) -> None:
        self._words, self._as_table, self._has_positions = words, as_table, positions
        self._has_vocabulary = words.tokens == "chinese" and not as_table

    def setup(self) -> None:
        self._names = _documents(self.context.input_names, self._as_table).names
        for kind, is_kept in (POSITIONS, self._has_positions), (VOCABULARY, self._has_vocabulary):
            if is_kept:  # A part with no words has its side files too.
                self._attach(kind, b"")

    def _attach(self, kind: str, data: Any) -> None:
        self.context.attach(catalog.beside_part(kind, self.context.partition), data)

    def reduce_batch(self, keys: Text, groups: Lists[Any]) -> Batches:
        if not keys[0]:
            self._write_side_files(self._postings_in(groups[:1].items))
            keys, groups = keys[1:], groups[1:]
        if not len(keys):
            return
        items, offsets = groups.items, np.empty_like(groups.offsets)
        files, counts = np.empty((2, len(items)), np.int64)
        while (total := _add_up(self._postings_in(items), groups.offsets, files, counts, offsets)) < 0:
            # The inputs were not given in the order of their names.
            places = groups.parents() << (63 - _COUNT_BITS) | self._postings_in(items) >> _COUNT_BITS
            items = items.take(places.argsort(kind="stable"))
        if self._has_positions:
            data, bounds = items.fields[1].contiguous()
            self._attach(
                POSITIONS, lines_of(keys, Bytes.from_offsets(data, bounds.take(groups.offsets))).data
            )
        if self._has_vocabulary:
            self._attach(VOCABULARY, vocabulary_of(keys))
        lists = Lists[Text].unchecked(offsets, self._names.take(files[:total]))
        if self._as_table:
            yield table(word=keys.take(lists.parents()), file=lists.items, count=Numbers(counts[:total]))
        else:
            yield keys, join_lists(lists, " ", Numbers(counts[:total]), between="-")

    def _postings_in(self, values: Any) -> I64:
        postings: I64 = (values.fields[0] if self._has_positions else values).array
        return postings

    def _write_side_files(self, postings: I64) -> None:
        postings = postings[postings != _NO_FILE]
        context, lengths = self.context, np.zeros(len(self._names), np.int64)
        np.add.at(lengths, postings >> _COUNT_BITS, postings & _COUNT)
        names = sorted(set(context.input_names))
        by_name = dict(zip(names, lengths.tolist()))
        if context.encoding == AUTO:  # A file that has bytes, but gave no line, was left out as not text.
            read = {names[rank] for rank in (postings >> _COUNT_BITS).tolist()}
            sizes = dict(zip(context.input_names, context.listing.sizes))
            by_name = {name: length for name, length in by_name.items() if name in read or not sizes[name]}
        description = Description(
            self._words,
            self._has_positions,
            context.reducers,
            context.output_path,
            context.input_names,
            context.input_paths,
            context.listing,
        )
        for name, content in description.side_files(by_name).items():
            context.attach(name, content)

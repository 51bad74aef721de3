"""Word count: word<TAB>count."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from mapmill import Job, Mapper, Reducer, Sum, UsageError
from mapmill.columns import Column, Lists, Numbers, Text, Tuples
from mapmill.jobs.html.input import PageInput
from mapmill.jobs.tables import Batches, for_rows_like, has_columns, table
from mapmill.jobs.words import Words
from mapmill.jobs.words.tokenizing import WordMapper


class WordCounts(WordMapper):
    """Each word with a count."""

    def map_batch(self, keys: Column, values: Column) -> Batches:
        words = self.split(values).items
        if not self.words.stop_words and not self.words.changes_words:
            yield words, Numbers(np.ones(len(words), np.int64))
        elif len(words):
            forms, codes, wanted = self.numbered(words)
            counts = Numbers(np.bincount(codes))
            yield (forms, counts) if wanted is None else (forms.filter(wanted), counts.filter(wanted))


class SumTable(Sum):
    """Each word and its total, as a row of a table."""

    def reduce(self, key: Any, values: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        yield None, {"word": key, "count": sum(values)}

    def reduce_batch(self, keys: Column, groups: Lists[Any]) -> Batches:
        for words, counts in super().reduce_batch(keys, groups):
            yield table(word=words, count=counts)


class Candidates(Mapper):
    """The words that may be among the most frequent, keyed by (count, word)."""

    built_in = True
    independent_records = True

    def __init__(self, top: int) -> None:
        self._top = top

    def map_batch(self, keys: Text, values: Numbers) -> Batches:
        # A word that `top` others beat within this batch cannot be in the result. Ties are kept.
        counts, cutoff = values.array, max(len(values) - self._top, 0)
        rows = np.flatnonzero(counts >= np.partition(counts, cutoff)[cutoff])
        yield Tuples(values.take(rows), keys.take(rows)), values.take(rows)


class MostFrequent(Reducer):
    """The first words that arrive, since the highest counts come first."""

    built_in = True

    def __init__(self, top: int, as_table: bool) -> None:
        self._left, self._as_table = top, as_table

    def reduce_batch(self, keys: Tuples, groups: Lists[Any]) -> Batches:
        counts, words = keys[: self._left].fields
        self._left -= len(words)
        yield table(word=words, count=counts) if self._as_table else (words, counts)


def wordcount(words: Words | None = None, *, top: int | None = None, output_format: Any = None) -> Job:
    """With `top`, the output is only that many words, most frequent first. Ties are sorted by word."""
    words, as_table = words or Words(), has_columns(output_format)
    output_format = for_rows_like(output_format, word="", count=0)
    counting: dict[str, Any] = {"name": "wordcount", "input_format": PageInput() if words.html else None}
    if top is None:
        total = SumTable if as_table else Sum
        return Job(WordCounts(words), reducer=total, output_format=output_format, **counting)
    if top < 1:
        raise UsageError(f"top must be 1 or more, not {top}")
    ranking = Job(
        Candidates(top),
        reducer=MostFrequent(top, as_table),
        reducers=1,
        descending=(True, False),
        name="top",
        output_format=output_format,
    )
    return Job(WordCounts(words), reducer=Sum, **counting).then(ranking)

"""The words of whole columns of lines: the same that `Words.cut` gives for each line."""

from __future__ import annotations

import functools
from typing import Any

from mapmill import Mapper
from mapmill.columns import Bytes, CharacterRuns, Column, Lists, Text, concat, distinct, lowered
from mapmill.jobs.patterns import find_matches, has_short_cut, split_each
from mapmill.jobs.records import as_lines
from mapmill.jobs.words import RUNS, Words

_RUNS = {tokens: functools.cache(functools.partial(CharacterRuns, *roles)) for tokens, roles in RUNS.items()}


def _segments(lines: Text) -> Lists[Text]:
    import rjieba

    segments = split_each(lines, rjieba.cut)
    return segments.filter_items(_RUNS["words"]().find(segments.items).lengths())


class WordMapper(Mapper):
    independent_records = True

    def __init__(self, words: Words) -> None:
        self.words = words
        is_slow_pattern = words.pattern is not None and not has_short_cut(words.pattern)
        self.needs_process = is_slow_pattern or words.tokens == "chinese"

    def split(self, values: Column) -> Lists[Text]:
        """Each line's words, stop words included."""
        words, lines = self.words, as_lines(values)
        lines = (lowered(lines) if words.lower else lines).composed()
        if words.pattern is not None:
            return find_matches(lines, words.pattern)
        if words.tokens in _RUNS:
            return _RUNS[words.tokens]().find(lines)
        if words.tokens == "chinese":
            return _segments(lines)
        if words.tokens == "ascii":
            raw = Bytes(lines.data, lines.starts, lines.ends).split()
            return Lists(raw.offsets, Text(lines.data, raw.items.starts, raw.items.ends))
        return lines.split()

    @functools.cached_property
    def _stop_words(self) -> Text:
        return Text.from_list(list(self.words.stop_words)).pack()

    def are_wanted(self, words: Text) -> Any:
        """For each word, whether it is no stop word."""
        count = len(self._stop_words)
        return distinct(concat([self._stop_words, words]))[1][count:] >= count

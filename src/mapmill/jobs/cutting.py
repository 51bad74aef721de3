"""The words of whole columns of lines: the same that `Words.cut` gives for each line."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from mapmill import Mapper
from mapmill.columns import Bytes, Column, Lists, Text, concat, distinct
from mapmill.columns.characters import CharacterRuns, lowered
from mapmill.jobs.records import as_lines
from mapmill.jobs.words import RUNS, Words

_CLASS = r"\\[dDsSwW]|\[\^?(?:[^][\\]|\\[^N])+\]"
# Patterns such as [a-z']+, [A-Z]\w* and \b\w+\b, which say no more than what starts and continues a word.
_RUN_PATTERN = re.compile(rf"({_CLASS})(?:\+|({_CLASS})\*)|\\b(\\w)\+\\b")


@functools.cache
def _character_runs(tokens: str, pattern: str | None) -> CharacterRuns | None:
    if classes := _RUN_PATTERN.fullmatch(pattern or ""):
        first = classes[1] or classes[3]
        return CharacterRuns(re.compile(first).match, re.compile(classes[2] or first).match)
    return CharacterRuns(*RUNS[tokens]) if tokens in RUNS else None


def _line_by_line(lines: Text, split: Callable[[str], list[str]]) -> Lists[Text]:
    lists = list(map(split, lines))
    return Lists(np.cumsum([0, *map(len, lists)]), Text.from_list(list(chain.from_iterable(lists))))


def _matches(lines: Text, words: Words, pattern: re.Pattern[str]) -> Lists[Text]:
    found = _line_by_line(lines, words.split if pattern.groups else pattern.findall)
    return found if (lengths := found.items.lengths()).all() else found.filter_items(lengths)


def _segments(lines: Text) -> Lists[Text]:
    import rjieba

    segments, runs = _line_by_line(lines, rjieba.cut), _character_runs("words", None)
    assert runs
    return segments.filter_items(runs.find(segments.items).lengths())


class WordMapper(Mapper):
    independent_records = True

    def __init__(self, words: Words) -> None:
        self.words = words
        self.needs_process = words.tokens == "chinese" or (
            words.pattern is not None and not _RUN_PATTERN.fullmatch(words.pattern)
        )

    def split(self, values: Column) -> Lists[Text]:
        """Each line's words, stop words included."""
        words, lines = self.words, as_lines(values)
        lines = (lowered(lines) if words.lower else lines).composed()
        if runs := _character_runs(words.tokens, words.pattern):
            return runs.find(lines)
        if words.pattern is not None:
            return _matches(lines, words, re.compile(words.pattern))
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

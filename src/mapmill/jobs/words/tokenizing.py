"""Tokenize whole columns of lines. The words are the same that `Words.cut` gives for each line."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from mapmill import Mapper
from mapmill.columns import Bytes, CharacterRuns, Column, Lists, Text, concat, cut_by_size, distinct, lowered
from mapmill.jobs.lines import as_lines
from mapmill.jobs.words import RUNS, Words
from mapmill.kernels.kernel import I64

_RUNS = {tokens: functools.cache(functools.partial(CharacterRuns, *roles)) for tokens, roles in RUNS.items()}
_letters_and_digits = functools.cache(functools.partial(CharacterRuns, str.isalnum, str.isalnum))
# Enough bytes that calls of the segmenter are few, while its strings still fit the processor's cache.
_SEGMENTED_AT_ONCE = 1 << 15
_FEW_CORES = 3
_REMEMBERED_FORMS = 1 << 16


def _segments(lines: Text) -> Lists[Text]:
    """Segment many lines in one call.

    No segment spans a line end, and the segments add up to the text. So their lengths tell where they lie.
    """
    import rjieba

    if not len(lines):
        return Lists(np.zeros(1, np.int64), lines)
    data, offsets = lines.suffixed("\n").contiguous()
    cuts = cut_by_size(np.diff(offsets), _SEGMENTED_AT_ONCE)
    texts = (str(data[offsets[start] : offsets[stop]].data, "utf-8") for start, stop in cuts)
    bounds = np.cumsum(np.concatenate([[0], *(Text.from_list(rjieba.cut(text)).lengths() for text in texts)]))
    segments = Lists(np.searchsorted(bounds, offsets), Text.from_offsets(data, bounds))
    return segments.filter_items(_letters_and_digits().find(segments.items).lengths())


def _needs_process(words: Words) -> bool:
    """Whether the work holds the GIL so much that threads would wait for each other."""
    has_many_cores = (os.cpu_count() or 1) > _FEW_CORES
    if words.pattern is None:
        return (words.tokens == "chinese" or words.changes_words) and has_many_cores
    from mapmill.jobs.words.by_pattern import rarely_calls_re, spares_re_most_lines

    pattern = re.compile(words.pattern)
    return not rarely_calls_re(pattern) and (has_many_cores or not spares_re_most_lines(pattern))


class WordMapper(Mapper):
    """The base of the mappers of word count and index. It cuts lines into words as `words` says."""

    built_in = True
    independent_records = True

    def __init__(self, words: Words) -> None:
        self.words = words
        self.needs_process = _needs_process(words)
        # A pattern may backtrack for long. The engine keeps Ctrl-C working for a mapper that holds one.
        self._pattern = None if words.pattern is None else re.compile(words.pattern)

    def split(self, values: Column) -> Lists[Text]:
        """Each line's words, stop words included."""
        words, lines = self.words, as_lines(values)
        lines = (lowered(lines) if words.lower else lines).composed()
        if self._pattern:
            # Imported here, so that jobs without a pattern need not compile the matcher's kernel.
            from mapmill.jobs.words.by_pattern import find_matches

            return find_matches(lines, self._pattern)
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

    @functools.cached_property
    def _form(self) -> Callable[[str], str]:
        return functools.lru_cache(_REMEMBERED_FORMS)(self.words.form)

    def numbered(self, words: Text) -> tuple[Text, I64, Any]:
        """The words' distinct forms, each word's place among them, and which forms are not stop words.

        The last is None if there are no stop words.
        """
        forms, codes = distinct(words)
        if self.words.changes_words:
            forms, merged = distinct(Text.from_list(list(map(self._form, forms))))
            return forms, merged.take(codes), forms.lengths() > 0 if self.words.stop_words else None
        if not (count := len(self.words.stop_set)):
            return forms, codes, None
        return forms, codes, distinct(concat([self._stop_words, forms]))[1][count:] >= count

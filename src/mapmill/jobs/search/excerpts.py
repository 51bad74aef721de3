"""A line of an indexed file that shows why it matched."""

from __future__ import annotations

import dataclasses
import functools
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mapmill.jobs.search.catalog import Catalog
from mapmill.jobs.search.originals import lines_of
from mapmill.jobs.search.query import Phrase, Word
from mapmill.jobs.words import Words

_MOST_LINES_COMPARED = 200
_BEFORE = 30

Span = tuple[int, int]
#: Stretches of text, and whether each is a matching word.
Excerpt = list[tuple[str, bool]]


def excerpt(catalog: Catalog, name: str, wanted: Sequence[Word | Phrase], width: int) -> Excerpt:
    """From the first line with the most wanted terms. It is empty if the file has gone or changed."""
    best: tuple[int, str, list[Span]] = 0, "", []
    matches = _Passages(lines_of(catalog, name), catalog.words).matching(wanted)
    has_phrase = any(isinstance(term, Phrase) for term in wanted)
    for compared, (count, text, spans) in enumerate(matches, 1):
        best = (count, text, spans) if count > best[0] else best
        if count == sum(map(_weight, wanted)) or (compared >= _MOST_LINES_COMPARED and not has_phrase):
            break
    return _marked(best[1], best[2], width) if best[0] else []


def _weight(term: Word | Phrase) -> int:
    return len(term.words) if isinstance(term, Phrase) else 1


class _Passages:
    """A file's lines. A passage is one line, with any further lines that a phrase runs on into."""

    def __init__(self, lines: list[str], words: Words) -> None:
        self._lines, self._words = lines, words
        self._form = functools.cache(words.form)
        self._keeping_case = dataclasses.replace(words, lower=False, stop_words=())

    def matching(self, wanted: Sequence[Word | Phrase]) -> Iterator[tuple[int, str, list[Span]]]:
        """For each passage that has a term: the weight of its terms, its text, and where their words lie."""
        phrases = {term: term if isinstance(term, Phrase) else Phrase((term,), (0,)) for term in wanted}
        firsts = [phrase.words[0] for phrase in phrases.values()]
        reach = max(phrase.distances[-1] for phrase in phrases.values())
        for number, line in enumerate(self._lines):
            if not self._may_have(self._words.normalized(line), firsts):
                continue
            text, spans, forms, own, line_ends = self._passage(number, reach)
            hits = [
                (term, spans[at + distance])
                for term, phrase in phrases.items()
                for at in range(min(own, len(forms) - phrase.distances[-1]))
                if all(word.matches(forms[at + d]) for word, d in zip(phrase.words, phrase.distances))
                for distance in phrase.distances
            ]
            if hits:
                marked = sorted({span for _, span in hits})
                end = next(end for end in line_ends if end >= marked[-1][1])
                yield sum(map(_weight, dict(hits))), text[:end], marked

    def _may_have(self, line: str, wanted: Sequence[Word]) -> bool:
        """A quick test. A stem need not be part of its word, so with stems every line has to be cut."""
        return self._words.stem is not None or any(word.text in self._words.folded(line) for word in wanted)

    def _passage(self, first: int, more_words: int) -> tuple[str, list[Span], list[str], int, list[int]]:
        """The text, its words' spans and forms, how many are in the first line, and where each line ends."""
        text, spans, forms, own, line_ends = "", list[Span](), list[str](), 0, []
        for number in range(first, len(self._lines)):
            line = self._lines[number]
            normal, original = self._words.normalized(line), self._keeping_case.normalized(line)
            found = list(self._words.spans(normal))
            # Lower case changes a few letters' length, and with it where the words lie.
            shown = original if len(original) == len(normal) else normal
            indent = (
                min([len(shown) - len(shown.lstrip()), *(start for start, _ in found[:1])]) if text else 0
            )
            spans += [(len(text) + start - indent, len(text) + end - indent) for start, end in found]
            forms += [self._form(normal[start:end]) for start, end in found]
            text += f"{shown[indent:]} " if shown[indent:] else ""
            line_ends.append(len(text) - 1)
            own = len(found) if number == first else own
            if not own or len(forms) >= own + more_words:
                break
        return text, spans, forms, own, line_ends


def _marked(line: str, spans: list[Span], width: int) -> Excerpt:
    indent = min(len(line) - len(line.lstrip()), spans[0][0])
    # A phrase is shown whole if it fits, so the test is on the last of the words that stand close together.
    close = max(end for _, end in spans if end <= max(spans[0][0] - _BEFORE + width, spans[0][1]))
    first = indent if close - indent <= width else max(spans[0][0] - _BEFORE, indent)
    last = min(first + width, max(len(line.rstrip()), spans[-1][1]))
    edges = [first, *(min(edge, last) for span in spans for edge in span), last]
    # A control character in a file must not reach the terminal as a command.
    shown = "".join(" " if unicodedata.category(c) == "Cc" else c for c in line[first:last])
    stretches = [(shown[a - first : b - first], i % 2 == 1) for i, (a, b) in enumerate(pairwise(edges))]
    return [("…" * (first > indent), False), *stretches, ("…" * (last < len(line.rstrip())), False)]

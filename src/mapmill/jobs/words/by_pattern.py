"""Find the matches of a regular expression in a column of lines, calling `re` as little as possible.

There are three fast paths. Each is taken only where the pattern's syntax proves that it gives what
`re.finditer` gives:

1. A pattern that is one run of characters, such as `\\w+`, needs no matcher at all.
2. Lines that lack a text which every match must contain are skipped.
3. Lines are cut at the characters that the pattern never looks at, and the matcher sees only the
   fragments. Fragments repeat far more often than lines do, and `re` gets each distinct one once.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from mapmill.columns import CharacterRuns, Lists, Text
from mapmill.columns.patterns import find_all, has_kernel, syntax
from mapmill.columns.patterns.syntax import Character, Repeat, WordBoundary


@functools.cache
def _as_runs(pattern: re.Pattern[str]) -> CharacterRuns | None:
    """For patterns such as `[a-z']+`, `[A-Z]\\w*` and `\\b\\w+\\b`. None for any other."""
    match syntax.parse(pattern):
        case (Repeat((Character() as letter,), 1, None, True),):
            return CharacterRuns(letter.alone().match, letter.alone().match)
        case Character() as first, Repeat((Character() as rest,), 0, None, True):
            return CharacterRuns(first.alone().match, rest.alone().match)
        case WordBoundary(word, False), Repeat(body, 1, None, True), WordBoundary(_, False) if body == (
            word,
        ):
            return CharacterRuns(word.alone().match, word.alone().match)
    return None


@functools.cache
def _fragment_finder(pattern: re.Pattern[str]) -> CharacterRuns | None:
    """Finds runs of the characters that the pattern looks at. Any other character acts as a line's end.

    None if the pattern can tell the two apart, as an anchor can. Also None if it looks at spaces,
    since its fragments would then seldom repeat.
    """
    nodes = list(syntax.walk(syntax.parse(pattern)))
    if any(isinstance(node, syntax.Start | syntax.End | syntax.Unsupported) for node in nodes):
        return None
    classes = (node.word if isinstance(node, WordBoundary) else node for node in nodes)
    matchers = [node.alone().match for node in classes if isinstance(node, Character)]

    def is_looked_at(character: str) -> bool:
        return any(matches(character) for matches in matchers)

    return None if is_looked_at(" ") else CharacterRuns(is_looked_at, is_looked_at)


@functools.cache
def _required_text(pattern: re.Pattern[str]) -> str:
    """The longest text that is part of every match, such as "://" in `\\w+://\\S+`. It may be empty."""

    def literals(nodes: syntax.Nodes) -> Iterator[str]:
        """Each node's character, or "" if it is not a fixed one that UTF-8 can hold."""
        for node in nodes:
            if isinstance(node, syntax.Group):
                yield from literals(node.body)
            else:
                literal = (node.literal if isinstance(node, Character) else None) or ""
                yield "" if "\ud800" <= literal <= "\udfff" else literal

    return max(
        ("".join(run) for _, run in groupby(literals(syntax.parse(pattern)), bool)), key=len, default=""
    )


def rarely_calls_re(pattern: re.Pattern[str]) -> bool:
    """Whether the first or the third fast path applies."""
    return bool(_as_runs(pattern) or _fragment_finder(pattern))


def spares_re_most_lines(pattern: re.Pattern[str]) -> bool:
    """Whether most lines are likely to be skipped, or to be ASCII and so matched by the kernel."""
    skips_most_lines = len(_required_text(pattern).strip().encode()) >= 3
    return skips_most_lines or (pattern.pattern.isascii() and has_kernel(pattern, "findall"))


def _find_in_fragments(lines: Text, pattern: re.Pattern[str]) -> Lists[Text]:
    if not (finder := _fragment_finder(pattern)):
        return find_all(lines, pattern)
    fragments = finder.find(lines)
    matches = find_all(fragments.items, pattern)
    return Lists(matches.offsets.take(fragments.offsets), matches.items)


def find_matches(lines: Text, pattern: re.Pattern[str]) -> Lists[Text]:
    """Each line's matches that are not empty."""
    if runs := _as_runs(pattern):
        return runs.find(lines)
    if not (required := _required_text(pattern)):
        return _find_in_fragments(lines, pattern)
    # Splitting once at the text gives two pieces for a line that has it, and one piece for any other line.
    kept_before = lines.split(required, 1).offsets - np.arange(len(lines) + 1)
    matches = _find_in_fragments(lines.filter(kept_before[1:] > kept_before[:-1]), pattern)
    return Lists(matches.offsets.take(kept_before), matches.items)

"""The matches of a regular expression in columns of lines, with as little as possible left to `re`.

Three short cuts are taken, where the pattern's text shows that they give what `re.finditer` gives.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from itertools import groupby
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from mapmill.columns import CharacterRuns, Lists, Text
from mapmill.columns.patterns import find_all, has_kernel

_CLASS = r"\\[dDsSwW]|\[\^?+(?:[^][\\]|\\[^N])+\]"
# Such as [a-z']+, [A-Z]\w* and \b\w+\b: they say no more than what starts a word and what continues it.
_RUN = re.compile(rf"({_CLASS})(?:\+|({_CLASS})\*)|\\b(\\w)\+\\b")
_CHARACTER = rf"{_CLASS}|\\u[0-9a-fA-F]{{4}}|\\[^\w]|[^][\\(){{}}|?*+^$]"
_STRUCTURE = r"\(\?(?::|<?[=!])|\((?!\?)|[)|?*+]|\{[0-9,]+\}"
_PIECE = re.compile(rf"({_CHARACTER})|(\\[bB])|{_STRUCTURE}")
_FLAGS = re.compile(r"^(\(\?[aiu]+\))?")


@functools.cache
def _as_runs(pattern: str) -> CharacterRuns | None:
    if not (classes := _RUN.fullmatch(pattern)):
        return None
    first = classes[1] or classes[3]
    return CharacterRuns(re.compile(first).match, re.compile(classes[2] or first).match)


@functools.cache
def _stretches(pattern: str) -> CharacterRuns | None:
    """Finds stretches of the characters that the pattern looks at. To it, any other is like a line's end.

    None if the pattern has anchors or rarer syntax, or looks at spaces, so that few stretches would repeat.
    """
    _, flags, body = _FLAGS.split(pattern, 1)
    pieces = list(_PIECE.finditer(body))
    if "".join(piece[0] for piece in pieces) != body:
        return None
    # Braces that are no valid repeat stand for themselves, so those that are count as characters too.
    characters = [
        piece[1] or (r"\w" if piece[2] else f"[{piece[0]}]")
        for piece in pieces
        if piece.lastindex or piece[0].startswith("{")
    ]
    looks_at = re.compile((flags or "") + "|".join(characters)).match
    return None if looks_at(" ") else CharacterRuns(looks_at, looks_at)


@functools.cache
def _required_text(pattern: str) -> str:
    """The longest text that is part of every match, such as "://" in `\\w+://\\S+`. It may be empty."""

    def characters(parsed: Any) -> Iterator[str | None]:
        for operation, argument in parsed:
            if operation is _parser.SUBPATTERN and not argument[1] & re.IGNORECASE:
                yield from characters(argument[-1])
            else:
                is_text = operation is _parser.LITERAL and not 0xD800 <= argument <= 0xDFFF
                yield chr(argument) if is_text else None

    if re.compile(pattern).flags & re.IGNORECASE:
        return ""
    runs = groupby(characters(_parser.parse(pattern)), bool)
    return max(("".join(filter(None, run)) for _, run in runs), key=len, default="")


def has_short_cut(pattern: str) -> bool:
    return bool(_as_runs(pattern) or _stretches(pattern))


def leaves_little_to_re(pattern: str) -> bool:
    """Whether most lines are likely to be skipped, or to be ASCII and so matched by the kernel."""
    skips_most_lines = len(_required_text(pattern).strip().encode()) >= 3
    return skips_most_lines or (pattern.isascii() and has_kernel(re.compile(pattern), "findall"))


def _by_stretches(lines: Text, pattern: str) -> Lists[Text]:
    if not (runs := _stretches(pattern)):
        return find_all(lines, re.compile(pattern))
    stretches = runs.find(lines)
    matches = find_all(stretches.items, re.compile(pattern))
    return Lists(matches.offsets.take(stretches.offsets), matches.items)


def find_matches(lines: Text, pattern: str) -> Lists[Text]:
    """Each line's matches that are not empty."""
    if runs := _as_runs(pattern):
        return runs.find(lines)
    if not (required := _required_text(pattern)):
        return _by_stretches(lines, pattern)
    # Cutting a line once at the text gives it one more piece if it has the text.
    passed = lines.split(required, 1).offsets - np.arange(len(lines) + 1)
    matches = _by_stretches(lines.filter(passed[1:] > passed[:-1]), pattern)
    return Lists(matches.offsets.take(passed), matches.items)

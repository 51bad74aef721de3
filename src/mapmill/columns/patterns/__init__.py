"""Regular expressions on columns. `re` parses the pattern and says what is in each class.

A kernel matches the ASCII rows. Other rows, and patterns with rarer syntax, are for `re` itself.
"""

from __future__ import annotations

import functools
import re
import warnings
from itertools import chain
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mapmill.columns.base import replacing
from mapmill.columns.building import concat
from mapmill.columns.nested import Lists
from mapmill.columns.ops.grouping import distinct
from mapmill.columns.patterns.interruptible import interruptibly
from mapmill.columns.patterns.matching import (
    DONE,
    EDGE,
    END,
    FORK,
    JUMP,
    MARK,
    RUN,
    START,
    WIDTH,
    find_matches,
)
from mapmill.columns.strings import Text
from mapmill.kernels.kernel import I64

_ASCII = list(map(chr, range(128)))
_CLASSES = "LITERAL", "NOT_LITERAL", "ANY", "IN"
_MOST_STEPS, _STACK = 1000, 3000


class _UnusualError(Exception):
    """The pattern is for `re`."""


class _Steps:
    """A pattern as `find_matches` takes it."""

    def __init__(self, pattern: re.Pattern[str], method: str) -> None:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when it compiled the pattern.
            self._tree = _parser.parse(pattern.pattern, pattern.flags)
        self._steps: list[list[int]] = []
        self._classes = [[True] * len(_ASCII)]
        self.may_be_empty = not self._tree.getwidth()[0]
        if method in ("match", "fullmatch"):
            self._add(START)
        self._sequence(self._tree, repeats=False)
        if method == "fullmatch":
            self._add(END)
        self._add(DONE)
        kind, first, least, _ = next(step for step in self._steps if step[0] not in (MARK, EDGE))
        if kind == RUN and least:
            self._classes[0] = self._classes[first // len(_ASCII)]
        self.steps, self.classes = np.array(self._steps).ravel(), np.array(self._classes, np.uint8).ravel()

    def _add(self, kind: int, a: int = 0, b: int = 0, c: int = 0) -> list[int]:
        if len(self._steps) > _MOST_STEPS:
            raise _UnusualError
        self._steps.append(step := [kind, a, b, c])
        return step

    def _here(self) -> int:
        return len(self._steps) * WIDTH

    def _class(self, item: Any) -> int:
        alone = _compiler.compile(_parser.SubPattern(self._tree.state, [item]))
        self._classes.append([bool(alone.match(character)) for character in _ASCII])
        return (len(self._classes) - 1) * len(_ASCII)

    def _sequence(self, items: Any, repeats: bool) -> None:
        """`re` has its own rules for a group that `repeats`, and for repeating what may be empty."""
        for item in items:
            match str(item[0]), item[1]:
                case kind, _ if kind in _CLASSES:
                    self._add(RUN, self._class(item), 1, 1)
                case "MAX_REPEAT", (least, most, body) if len(body) == 1 and str(body[0][0]) in _CLASSES:
                    self._add(RUN, self._class(body[0]), least, int(most))
                case "MAX_REPEAT" | "MIN_REPEAT" as kind, (least, most, body) if body.getwidth()[0]:
                    self._repeat(body, least, most, kind == "MAX_REPEAT", repeats or most > 1)
                case "SUBPATTERN", (None, 0, 0, body):
                    self._sequence(body, repeats)
                case "SUBPATTERN", (group, 0, 0, body) if not repeats:
                    self._add(MARK, 2 * group)
                    self._sequence(body, repeats)
                    self._add(MARK, 2 * group + 1)
                case "BRANCH", (_, ways):
                    self._branch(ways, repeats)
                case "AT", place if not self._tree.state.flags & re.MULTILINE:
                    self._anchor(str(place))
                case _:
                    raise _UnusualError

    def _repeat(self, body: Any, least: int, most: int, is_greedy: bool, repeats: bool) -> None:
        for _ in range(least):
            self._sequence(body, repeats)
        is_endless, forks = most == _parser.MAXREPEAT, []
        for _ in range(1 if is_endless else most - least):
            forks.append((self._add(FORK), entry := self._here()))
            self._sequence(body, repeats)
            if is_endless:
                self._add(JUMP, entry - WIDTH)
        for fork, entry in forks:
            fork[1:3] = (entry, self._here()) if is_greedy else (self._here(), entry)

    def _branch(self, ways: list[Any], repeats: bool) -> None:
        jumps = []
        for way in ways[:-1]:
            fork = self._add(FORK, self._here() + WIDTH)
            self._sequence(way, repeats)
            jumps.append(self._add(JUMP))
            fork[2] = self._here()
        self._sequence(ways[-1], repeats)
        for jump in jumps:
            jump[1] = self._here()

    def _anchor(self, place: str) -> None:
        if place in ("AT_BEGINNING", "AT_BEGINNING_STRING"):
            self._add(START)
        elif place in ("AT_END", "AT_END_STRING"):
            self._add(END, place == "AT_END")
        elif place == "AT_BOUNDARY":
            self._add(EDGE, self._class(_parser.parse(r"\w")[0]))
        else:
            raise _UnusualError


@functools.lru_cache(maxsize=64)
def _steps(pattern: re.Pattern[Any], method: str) -> _Steps | None:
    try:
        return _Steps(pattern, method) if isinstance(pattern.pattern, str) else None
    except _UnusualError:
        return None


class Found(NamedTuple):
    #: The bounds of each row's matches.
    offsets: I64
    #: Where each group starts and ends, with a column for each match and a last one of -1.
    spans: I64
    #: The rows that are for `re`.
    unsettled: NDArray[np.bool_]


def has_kernel(pattern: re.Pattern[str], method: str) -> bool:
    steps = _steps(pattern, method)
    return steps is not None and not (method == "findall" and (steps.may_be_empty or pattern.groups > 3))


def by_kernel(text: Text, pattern: re.Pattern[str], method: str) -> Found | None:
    """For search, match, fullmatch or findall. None if most of the work would be left to `re`."""
    if not has_kernel(pattern, method):
        return None
    unsettled = np.zeros(len(text), np.bool_)
    unsettled[text.rows_with_bytes(0x80, 0xFF)] = True
    if 2 * np.count_nonzero(unsettled) > len(text):
        return None
    steps, finds_all = _steps(pattern, method), method == "findall"
    assert steps
    room = 1 + (text.total_length() if finds_all else len(text))
    spans, offsets = np.empty((2 * pattern.groups + 2, room), np.int64), np.empty(len(text) + 1, np.int64)
    given = text.data, text.starts, text.ends, steps.steps, steps.classes, finds_all
    scratch = np.empty(_STACK, np.int64), np.empty(len(spans), np.int64), np.empty(1, np.int64)
    count = find_matches(*given, *scratch, spans.ravel(), room, offsets, unsettled.view(np.uint8))
    spans[:, count] = -1  # For the rows with no match.
    return Found(offsets, spans[:, : count + 1], unsettled)


def _by_re(text: Text, pattern: re.Pattern[str]) -> Lists[Text]:
    """`re` sees each distinct row once."""

    def whole_matches(row: str) -> list[str]:
        return [match[0] for match in pattern.finditer(row)]

    unique, codes = distinct(text)
    lists: list[list[str]] = interruptibly(
        list, map(whole_matches if pattern.groups else pattern.findall, unique)
    )
    lengths = np.fromiter(map(len, lists), np.int64)
    found = Lists.from_lengths(lengths, Text.from_list(list(chain.from_iterable(lists))))
    return (found if (sizes := found.items.lengths()).all() else found.filter_items(sizes)).take(codes)


def find_all(text: Text, pattern: re.Pattern[str]) -> Lists[Text]:
    """Each row's whole matches that are not empty.

    >>> find_all(Text.from_list(["a1 b22", "é3"]), re.compile(r"\\w\\d+")).to_list()
    [['a1', 'b22'], ['é3']]
    """
    if not (found := by_kernel(text, pattern, "findall")):
        return _by_re(text, pattern)
    matches = Lists(found.offsets, Text.of_spans(text.data, found.spans[0, :-1], found.spans[1, :-1]))
    if not len(rows := np.flatnonzero(found.unsettled)):
        return matches
    both: Lists[Text] = concat([matches, _by_re(text.take(rows), pattern)])
    return both.take(replacing(len(text), rows))

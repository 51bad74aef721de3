"""Regular expressions on ASCII rows. `re` parses the pattern and says what is in each class."""

from __future__ import annotations

import functools
import re
import warnings
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from mapmill.columns import Column, Numbers, Text, Tuples
from mapmill.columns.kernel import I64
from mapmill.vectorize.operations import matching
from mapmill.vectorize.operations.matching import DONE, EDGE, END, FORK, JUMP, MARK, RUN, START, WIDTH
from mapmill.vectorize.operations.table import Mask, Partly, Result, operation
from mapmill.vectorize.operations.text import joined, rows_not_ascii
from mapmill.vectorize.values import Matches, Ranges, within_bounds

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
        if method != "search":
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


def _found(pattern: re.Pattern[str], method: str, text: Text) -> tuple[I64, I64, Mask] | None:
    """The bounds of each row's matches; the marks of the matches; the rows that are for Python."""
    finds_all = method == "findall"
    steps = _steps(pattern, "search" if finds_all else method)
    if steps is None or (finds_all and (steps.may_be_empty or pattern.groups > 3)):
        return None
    unsettled = rows_not_ascii(text)
    if 2 * np.count_nonzero(unsettled) > len(text):
        return None
    room = 1 + (within_bounds(text).total_length() if finds_all else len(text))
    spans, offsets = np.empty((2 * pattern.groups + 2, room), np.int64), np.empty(len(text) + 1, np.int64)
    given = text.data, text.starts, text.ends, steps.steps, steps.classes, finds_all
    scratch = np.empty(_STACK, np.int64), np.empty(len(spans), np.int64)
    count = matching.find_matches(*given, *scratch, spans.ravel(), room, offsets, unsettled.view(np.uint8))
    spans[:, count] = -1  # For the rows with no match.
    return offsets, spans[:, : count + 1], unsettled


def _texts(text: Text, spans: I64, group: int) -> Text:
    """Empty where the group took no part."""
    return Text.of_spans(text.data, np.maximum(spans[2 * group], 0), np.maximum(spans[2 * group + 1], 0))


def _matches(method: str, pattern: re.Pattern[str], text: Text) -> Result:
    if not (found := _found(pattern, method, text)):
        return None
    offsets, spans, unsettled = found
    firsts = np.where(offsets[1:] > offsets[:-1], offsets[:-1], -1)
    return Matches(pattern, method, text, spans.take(firsts, axis=1), unsettled)


for _method in "search", "match", "fullmatch":
    operation(f".{_method}", (re.Pattern,), Text)(functools.partial(_matches, _method))


@operation("bool", Matches)
def _truth(matches: Matches) -> Result:
    return Partly(Numbers(matches.spans[0] >= 0), matches.unsettled.copy())


@operation("is_", Matches, (type(None),))
def _is_none(matches: Matches, _: None) -> Result:
    return Partly(Numbers(matches.spans[0] < 0), matches.unsettled.copy())


@operation(".group", Matches)
@operation(".group getitem", Matches, (int, str))
def _group(matches: Matches, name: Any = 0) -> Partly | None:
    group = matches.pattern.groupindex.get(name, name)
    if group not in range(matches.pattern.groups + 1):
        return None
    return Partly(_texts(matches.text, matches.spans, group), matches.spans[2 * group] < 0)


@operation(".groups", Matches)
def _groups(matches: Matches) -> Result:
    fields = [_texts(matches.text, matches.spans, group + 1) for group in range(matches.pattern.groups)]
    return Partly(Tuples(*fields), matches.spans.min(axis=0) < 0) if fields else None


@operation(".findall", (re.Pattern,), Text)
def _find_all(pattern: re.Pattern[str], text: Text) -> Result:
    if not (found := _found(pattern, "findall", text)):
        return None
    offsets, spans, unsettled = found
    fields = [_texts(text, spans[:, :-1], group) for group in range(1, pattern.groups + 1) or [0]]
    items: Column = Tuples(*fields) if len(fields) > 1 else fields[0]
    return Partly(Ranges.of(offsets, items), unsettled)


def _between(pattern: re.Pattern[str], text: Text) -> tuple[Ranges, Mask] | None:
    if not (found := _found(pattern, "findall", text)):
        return None
    offsets, spans, unsettled = found
    starts = np.insert(spans[1, :-1], offsets[:-1], text.starts)
    ends = np.insert(spans[0, :-1], offsets[1:], text.ends)
    return Ranges.of(offsets + np.arange(len(offsets)), Text.of_spans(text.data, starts, ends)), unsettled


@operation(".split", (re.Pattern,), Text)
def _split(pattern: re.Pattern[str], text: Text) -> Result:
    parts = None if pattern.groups else _between(pattern, text)
    return parts and Partly(*parts)


@operation(".sub", (re.Pattern,), (str,), Text)
def _substituted(pattern: re.Pattern[str], new: str, text: Text) -> Result:
    if "\\" in new or not (parts := _between(pattern, text)):
        return None
    whole = joined(new, parts[0])
    return None if whole is None else Partly(whole, parts[1])

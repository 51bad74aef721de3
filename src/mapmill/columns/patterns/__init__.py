"""Regular expressions on columns. `re` parses the pattern and says what is in each class.

A kernel matches the ASCII rows. Other rows, and patterns with rarer syntax, are matched by `re`.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mapmill.columns.base import replacing
from mapmill.columns.building import concat
from mapmill.columns.nested import Lists
from mapmill.columns.ops.grouping import distinct
from mapmill.columns.patterns import syntax
from mapmill.columns.patterns.matching import (
    BACK,
    CUT,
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
from mapmill.model.interruptible import interruptibly

_ASCII = "".join(map(chr, range(128)))
_MOST_STEPS, STACK_WORDS = 1000, 3000
#: A class has an entry for each byte. Those beyond ASCII are for callers that transliterate their text.
_CLASS_WIDTH = 256
_UNLIMITED = 1 << 32


class _UnusualError(Exception):
    """The kernel cannot match this pattern, so `re` must."""


def _sure_groups(nodes: syntax.Nodes) -> Iterator[int]:
    for node in nodes:
        if isinstance(node, syntax.Group):
            yield node.number
            yield from _sure_groups(node.body)


class Steps:
    """A pattern compiled to the steps that the kernel `find_matches` executes."""

    def __init__(self, pattern: re.Pattern[str], method: str) -> None:
        nodes = syntax.parse(pattern)
        self._steps: list[list[int]] = []
        #: For each class but the first, the pattern of one of its characters.
        self._matchers: list[re.Pattern[str]] = []
        #: The groups that take part in every match.
        self.sure_groups = {0, *_sure_groups(nodes)}
        #: Only `re` can say what these hold: they are inside a repeat or a look-around.
        self.unmarked_groups: set[int] = set()
        self.may_be_empty = syntax.may_be_empty(nodes)
        if method in ("match", "fullmatch"):
            self._add(START)
        self._sequence(nodes, repeats=False)
        if method == "fullmatch":
            self._add(END)
        self._add(DONE)
        self._firsts = self._first_classes()
        classes = np.zeros((1 + len(self._matchers), _CLASS_WIDTH), np.uint8)
        classes[:, : len(_ASCII)] = self.memberships(_ASCII)
        self.steps, self.classes = np.array(self._steps, np.int64).ravel(), classes.ravel()

    def memberships(self, characters: str) -> NDArray[np.bool_]:
        """Which of the characters each class holds. Every match starts with one of the first class."""
        every, found = list(characters), np.ones((1 + len(self._matchers), len(characters)), np.bool_)
        for row, alone in zip(found[1:], self._matchers):
            if (members := alone.findall(characters)) != every:
                row[:] = list(map(set(members).__contains__, every)) if members else False
        if self._firsts:
            found[0] = found[list(self._firsts)].any(axis=0)
        return found

    def _first_classes(self) -> set[int] | None:
        """Every match starts with a character of one of these classes. None if that is not known."""
        pending, seen, classes = [0], set(), set()
        while pending:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            kind, a, b, _ = self._steps[place // WIDTH]
            if kind == RUN:
                classes.add(a // _CLASS_WIDTH)
            elif kind not in (MARK, EDGE, FORK, JUMP):
                return None
            if kind in (FORK, JUMP):
                pending += [a, b] if kind == FORK else [a]
            elif not (kind == RUN and b):
                pending.append(place + WIDTH)
        return classes

    def _add(self, kind: int, a: int = 0, b: int = 0, c: int = 0) -> list[int]:
        if len(self._steps) > _MOST_STEPS:
            raise _UnusualError
        self._steps.append(step := [kind, a, b, c])
        return step

    def _here(self) -> int:
        return len(self._steps) * WIDTH

    def _class(self, character: syntax.Character) -> int:
        self._matchers.append(character.alone())
        return len(self._matchers) * _CLASS_WIDTH

    def _sequence(self, nodes: syntax.Nodes, repeats: bool) -> None:
        """Compile nodes in order. A repeat that may be empty is left to `re`."""
        for node in nodes:
            match node:
                case syntax.Character():
                    self._add(RUN, self._class(node), 1, 1)
                case syntax.Repeat((syntax.Character() as character,), least, most, True):
                    self._add(RUN, self._class(character), least, _UNLIMITED if most is None else most)
                case syntax.Repeat(body, least, most, is_greedy) if not syntax.may_be_empty(body):
                    self._repeat(body, least, most, is_greedy, repeats or most is None or most > 1)
                case syntax.Group(body, number) if not repeats:
                    self._add(MARK, 2 * number)
                    self._sequence(body, repeats)
                    self._add(MARK, 2 * number + 1)
                case syntax.Group(body, number):
                    self.unmarked_groups.add(number)
                    self._sequence(body, repeats)
                case syntax.Alternatives(branches):
                    self._branch(branches, repeats)
                case syntax.Start():
                    self._add(START)
                case syntax.End(allows_line_feed):
                    self._add(END, allows_line_feed)
                case syntax.WordBoundary(word, False):
                    self._add(EDGE, self._class(word))
                case syntax.LookAround():
                    self._look_around(node)
                case _:
                    raise _UnusualError

    def _look_around(self, node: syntax.LookAround) -> None:
        """A fork tries its body. The fork's other way is taken if that fails."""
        fork = self._add(FORK, self._here() + WIDTH)
        self._add(BACK, node.behind)
        self._sequence(node.body, repeats=True)
        cut = self._add(CUT)
        fork[2] = cut[1] = self._here()
        if not node.is_negated:
            self._add(BACK, _UNLIMITED)  # This always fails.
            cut[2] = self._here()

    def _repeat(
        self, body: syntax.Nodes, least: int, most: int | None, is_greedy: bool, repeats: bool
    ) -> None:
        for _ in range(least):
            self._sequence(body, repeats)
        forks = []
        for _ in range(1 if most is None else most - least):
            forks.append((self._add(FORK), entry := self._here()))
            self._sequence(body, repeats)
            if most is None:
                self._add(JUMP, entry - WIDTH)
        for fork, entry in forks:
            fork[1:3] = (entry, self._here()) if is_greedy else (self._here(), entry)

    def _branch(self, ways: tuple[syntax.Nodes, ...], repeats: bool) -> None:
        jumps = []
        for way in ways[:-1]:
            fork = self._add(FORK, self._here() + WIDTH)
            self._sequence(way, repeats)
            jumps.append(self._add(JUMP))
            fork[2] = self._here()
        self._sequence(ways[-1], repeats)
        for jump in jumps:
            jump[1] = self._here()


@functools.lru_cache(maxsize=64)
def steps_of(pattern: re.Pattern[Any], method: str) -> Steps | None:
    try:
        return Steps(pattern, method) if isinstance(pattern.pattern, str) else None
    except _UnusualError:
        return None


class Found(NamedTuple):
    #: The bounds of each row's matches.
    offsets: I64
    #: Where each group starts and ends, with a column for each match and a last one of -1.
    spans: I64
    #: The rows that the kernel could not decide. The caller must match them with `re`.
    unsettled: NDArray[np.bool_]


def has_kernel(pattern: re.Pattern[str], method: str) -> bool:
    steps = steps_of(pattern, method)
    if steps is None or steps.unmarked_groups:
        return False
    return not (method == "findall" and (steps.may_be_empty or pattern.groups > 3))


def by_kernel(text: Text, pattern: re.Pattern[str], method: str) -> Found | None:
    """Run search, match, fullmatch or findall. Returns None if most rows would have to go to `re`."""
    if not has_kernel(pattern, method):
        return None
    unsettled = np.zeros(len(text), np.bool_)
    unsettled[text.rows_with_bytes(0x80, 0xFF)] = True
    if 2 * np.count_nonzero(unsettled) > len(text):
        return None
    steps, finds_all = steps_of(pattern, method), method == "findall"
    assert steps
    room = 1 + (text.total_length() if finds_all else len(text))
    spans, offsets = np.empty((2 * pattern.groups + 2, room), np.int64), np.empty(len(text) + 1, np.int64)
    given = text.data, text.starts, text.ends, steps.steps, steps.classes, finds_all
    scratch = np.empty(STACK_WORDS, np.int64), np.empty(len(spans), np.int64), np.empty(1, np.int64)
    count = find_matches(*given, *scratch, spans.ravel(), room, offsets, unsettled.view(np.uint8))
    spans[:, count] = -1  # For the rows with no match.
    return Found(offsets, spans[:, : count + 1], unsettled)


def _by_re(text: Text, pattern: re.Pattern[str]) -> Lists[Text]:
    """Match with `re`, calling it once for each distinct row."""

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

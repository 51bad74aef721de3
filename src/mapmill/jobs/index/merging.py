"""Merge a part of an index with the same part of an index of the files that are new or have changed.

All the files involved are sorted by word, so they are read side by side, a block at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mapmill.columns import Bytes
from mapmill.jobs.index import splicing
from mapmill.jobs.search.catalog import escape_all
from mapmill.jobs.search.parts import first_line_from, tab_and_end

_BLOCK_BYTES = 1 << 20


class _Lines:
    """What has been read of a file, and not yet taken. Its last line may be incomplete."""

    def __init__(self, read_into: Callable[[memoryview], int]) -> None:
        self._read_into, self._held, self._start = read_into, bytearray(), 0
        self._end_of_lines, self.has_more = 0, True

    def fill(self) -> bool:
        """Returns whether any line is left."""
        while self.has_more and self._end_of_lines - self._start < _BLOCK_BYTES // 2:
            rest = memoryview(self._held)[self._start :]
            self._held, self._start = bytearray(2 * len(rest) + _BLOCK_BYTES), 0
            self._held[: len(rest)] = rest
            del self._held[len(rest) + self._read_into(memoryview(self._held)[len(rest) :]) :]
            self._end_of_lines, self.has_more = self._held.rfind(b"\n") + 1, len(self._held) > len(rest)
        if not self.has_more and self._end_of_lines < len(self._held):
            raise ValueError("not whole lines")
        return self._start < self._end_of_lines

    def last_word(self) -> bytes:
        start = self._held.rfind(b"\n", 0, self._end_of_lines - 1) + 1
        return bytes(self._held[start : tab_and_end(self._held, start)[0]])

    def take_through(self, word: bytes | None) -> memoryview:
        """The lines up to that of the word, or all of them."""
        start, end = self._start, self._end_of_lines
        self._start = end if word is None else first_line_from(self._held, word + b"\0", start, end)
        return memoryview(self._held)[start : self._start]


def aligned_blocks(readers: Sequence[Callable[[memoryview], int]]) -> Iterator[list[memoryview]]:
    """Whole lines of each file in turn, such that all the lines of one word come together."""
    files = list(map(_Lines, readers))
    while sum(file.fill() for file in files):
        # Any word up to the lowest of the last words that were read is here in full.
        limit = min((file.last_word() for file in files if file.has_more), default=None)
        if not any(blocks := [file.take_through(limit) for file in files]):
            raise ValueError("the lines are not sorted")
        yield blocks


class Merged(NamedTuple):
    """The lines for the part and for its file of positions, and the words that they are for."""

    postings: Any
    positions: Any
    words: Bytes


class Merger:
    """Merges blocks of lines. Damaged lines may raise ValueError. Several threads may use it at once."""

    def __init__(self, names: Collection[str], outdated: Collection[str]) -> None:
        """`names` are those of the old files and the new. The old postings of the `outdated` are dropped."""
        ordered = sorted(names)
        escaped = list(map(str.encode, escape_all(ordered)))
        ranks = np.array(sorted(range(len(escaped)), key=escaped.__getitem__), np.int64)
        is_outdated = np.array([name in outdated for name in ordered], np.bool_).take(ranks)
        data, offsets = Bytes.from_encoded(escaped).take(ranks).contiguous()
        facts, suspects = 2 * ranks + is_outdated, np.zeros(splicing.SUSPECTS, np.uint8)
        splicing.mark_suspects(data, offsets, facts, suspects)
        self._files = data, offsets, facts, suspects

    def merge(self, blocks: Sequence[Any]) -> Merged:
        """The blocks are the old postings and the new, and then, if there are any, their positions."""
        old, new, old_positions, new_positions = (
            np.frombuffer(block, np.uint8) for block in (*blocks, b"", b"")[:4]
        )
        out = np.empty(len(old) + len(new) + splicing.SLACK, np.uint8)
        out_positions = np.empty(len(old_positions) + len(new_positions) + splicing.SLACK, np.uint8)
        starts, ends = np.empty((2, len(out) // 2), np.int64)
        sizes, inputs = np.zeros(2, np.int64), (old, new, old_positions, new_positions)
        lines = splicing.merge_lines(
            *inputs, int(len(blocks) > 2), *self._files, out, out_positions, starts, ends, sizes
        )
        if lines < 0:
            raise ValueError("the lines are not those of an index")
        return Merged(
            out[: sizes[0]], out_positions[: sizes[1]], Bytes.of_spans(out, starts[:lines], ends[:lines])
        )
